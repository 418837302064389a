"""What a card says it will collect, and the room that it needs."""

import math

import pytest

from skytile_capture.control.mission import load_plan
from skytile_capture.sim import scene
from skytile_flightcards.forecast import forecast, seconds_by_size, target_px, warnings_of
from skytile_flightcards.plan import cleared
from tests.flights import write_card
from tests.paths import SHARED

FAR = "target_cm: 1000\nsteps: [takeoff, {climb: 300}, {orbit: {radius_cm: 1000, laps: 0.3}}, land]"


@pytest.mark.parametrize("name", ["far-orbit", "hover-pairs", "multi-target", "paired-orbit", "size-sweep"])
def test_predicted_sizes_are_within_15_percent_of_the_simulators(name):
    plan = load_plan(name)
    car, errors = scene.line_up(1, plan.card.setup.target_cm), []
    for pose in plan.path[:: max(1, len(plan.path) // 10)]:
        if predicted := target_px(plan.card, pose):
            (box,) = scene.render(pose, car)[1]
            errors.append(predicted / math.sqrt((box.x2 - box.x1) * (box.y2 - box.y1)) - 1)
    assert len(errors) >= 5
    assert max(map(abs, errors)) <= 0.15
    assert not list(warnings_of(plan))


def test_each_second_is_in_one_band_or_out_of_view():
    plan = load_plan("far-orbit")
    seconds = seconds_by_size(plan)
    assert sum(seconds.values()) + sum(s.unseen_s for s in forecast(plan)) == pytest.approx(
        plan.seconds, abs=1
    )
    assert max(step.max_px for step in forecast(plan) if step.step.startswith("orbit")) < 12


@pytest.mark.parametrize("size", ["21.6", "216 mm", "21,6 x 9 x 6", "0.216×0.09×0.06 m", "[21.6, 9, 6]"])
def test_a_targets_size_as_people_type_it(tmp_path, size):
    plan = load_plan(write_card(tmp_path, f"target_size_cm: {size}\nsteps: [takeoff, land]"))
    assert plan.card.setup.target_size_cm == pytest.approx((21.6, 9, 6))


@pytest.mark.shared
def test_a_blind_card_warns_and_a_far_one_is_drawn(cli):
    blind = cli("cards", SHARED / "faults" / "yaml" / "blind.yaml")
    assert (blind.code, "step 3 (hover): the target is out of view for 5 of its 5 s" in blind.err) == (
        0,
        True,
    )
    far = cli("cards", SHARED / "faults" / "yaml" / "far-orbit.yaml")
    assert (far.code, "needs room: 2500 cm" in far.out, "*S*" in far.out) == (0, True, True)


def test_fly_refuses_a_far_card_until_its_room_is_stated(cli, tmp_path):
    card = write_card(tmp_path, FAR)
    for more, message in (([], "state it with --room-cm"), (["--room-cm", 2000], "needs 2100 cm")):
        done = cli("fly", card, "--sim", "--yes", "--out", tmp_path / "flights", *more)
        assert (done.code, message in done.err, (tmp_path / "flights").exists()) == (2, True, False)
    plan = cleared(load_plan(card), 2100)
    assert plan.reach_cm < plan.abort_reach_cm <= 2100
