"""The pilot, the link and the keys on their own, with time stepped by hand."""

import math
from dataclasses import replace

import pytest

from skytile_capture.control.keys import KeyBindings
from skytile_capture.control.link import TICK_S, Link
from skytile_capture.control.pilot import AbortError
from skytile_capture.processes.clock import Clock
from skytile_capture.sim.airframe import Airframe
from skytile_capture.sim.faults import Faults
from skytile_capture.tello.state import parse_state
from skytile_flightcards.sticks import Sticks
from tests.flights import Bench


@pytest.mark.parametrize("faults", [(), ("wind",), ("tof-dropouts",), ("wind", "tof-dropouts")])
@pytest.mark.parametrize("height", [60, 240, 700])
def test_a_height_and_a_heading_are_held(tmp_path, faults, height):
    bench = Bench(tmp_path, f"{{climb: {height}}}, {{turn: 270}}, {{hover: 60}}", faults)
    bench.fly()
    held = [pose for step, pose in bench.path if step.startswith("hover")]
    assert max(abs(pose.height_cm - height) for pose in held) <= 25
    assert max(abs(pose.heading_deg - 270) for pose in held) <= 6


def test_moves_follow_the_heading(tmp_path):
    end = Bench(
        tmp_path, "{move: {forward_cm: 200}}, {turn: -90}, {move: {forward_cm: 100, right_cm: 50}}"
    ).fly()
    assert (end.x_cm, end.y_cm) == pytest.approx((250, -100), abs=10)


@pytest.mark.parametrize("direction", ["left", "right"])
def test_an_orbit_keeps_the_target_ahead_at_its_distance(tmp_path, direction):
    bench = Bench(tmp_path, f"{{orbit: {{radius_cm: 300, laps: 2, direction: {direction}}}}}")
    assert bench.fly().reach_cm < 20
    for _, pose in bench.path:
        bearing = math.degrees(math.atan2(-pose.y_cm, 300 - pose.x_cm))
        assert math.hypot(300 - pose.x_cm, pose.y_cm) == pytest.approx(300, abs=20)
        assert abs((bearing - pose.heading_deg + 180) % 360 - 180) < 10


def test_a_far_orbit_is_flown_to_its_end_and_back(tmp_path):
    arc = "{{orbit: {{radius_cm: 1300, laps: 0.2, direction: {}}}}}"
    bench = Bench(tmp_path, f"{{climb: 400}}, {arc.format('right')}, {arc.format('left')}")
    assert bench.fly().reach_cm < 30
    assert max(pose.reach_cm for _, pose in bench.path) == pytest.approx(1528, abs=40)


def test_a_pause_stops_a_move_which_then_goes_only_the_rest_of_the_way(tmp_path):
    bench = Bench(tmp_path, "{move: {forward_cm: 300}}")
    bench.fly(10)
    bench.pilot.hold(take_over=False)
    paused = bench.fly(3)
    assert 50 < paused.x_cm == pytest.approx(bench.fly(20).x_cm, abs=1)
    bench.pilot.hold(take_over=False)
    assert bench.fly().x_cm == pytest.approx(300, abs=10)


def test_a_nudge_moves_the_height_that_is_held_and_cannot_reach_the_ground(tmp_path):
    bench = Bench(tmp_path, "{hover: 100}")
    bench.fly(10)
    bench.fly(3, Sticks(ud=40))
    assert bench.fly(10).height_cm == pytest.approx(80 + 3 * 28, abs=25)
    bench.fly(30, Sticks(ud=-40))
    assert min(pose.height_cm for _, pose in bench.path[100:]) > 15


def test_a_replay_sends_its_sticks_once(tmp_path):
    (tmp_path / "a.csv").write_text(
        "t_rel,lr,fb,ud,yaw\n"
        + "".join(f"{t / 60:.3f},{40 * (t < 120)},0,0,{40 * (180 < t < 360)}\n" for t in range(400))
    )
    end = Bench(tmp_path, "{replay: a.csv}, {hover: 3}").fly()
    assert (end.y_cm, end.heading_deg) == pytest.approx((80, 74), abs=10)


def test_an_operator_who_never_answers_ends_the_flight(tmp_path):
    waiting = Bench(tmp_path, "{wait: {seconds: 5}}", unattended=False)
    waiting.pilot.confirm()  # too early to count
    with pytest.raises(AbortError, match="nobody pressed Enter within 5 s"):
        waiting.fly()
    paused = Bench(tmp_path, "{hover: 9}")
    paused.fly(10)
    paused.pilot.hold(take_over=True)
    with pytest.raises(AbortError, match="held for over 120 s"):
        paused.fly()


def test_a_manual_step_gives_the_operator_the_sticks_until_enter(tmp_path):
    bench = Bench(tmp_path, "manual", unattended=False)
    bench.fly(10)
    bench.fly(2, Sticks(lr=-40))
    assert bench.fly(5).y_cm == pytest.approx(-80, abs=10)
    bench.pilot.confirm()
    bench.fly(0.3)
    assert bench.pilot.is_finished


def test_keys():
    keys = KeyBindings()
    assert keys.press("xxxx", 0) == keys.press("y", 3) == keys.press("xwy", 4) == []
    assert keys.press("\x1b[D\x1bOP\x1b[15~E", 10) == []  # left, F1, F5 and E
    assert (keys.sticks(10.29), keys.sticks(10.31)) == (Sticks(lr=-40, yaw=40), Sticks())
    assert keys.press("X", 20) + keys.press("Y", 21) + keys.press("ML\r", 22) == [
        "cut",
        "mark",
        "land",
        "confirm",
    ]


GROUND = parse_state(0, Airframe(Faults(), 100).state_packet())


def drive(until_s, state_at, mode_at):
    """Returns what the link sent, and when and how it ended."""
    sent, t = [], 0.0
    link = Link(lambda text: sent.append((t, text)), lambda *_, **__: None, Clock(), 0)
    for tick in range(round(until_s / TICK_S)):
        t = tick * TICK_S
        if state := state_at(t):
            link.monitor.add(replace(GROUND, **{"t": t, "pulse": (str(t),)} | state))
        if mode := mode_at(t):
            link.obey({"mode": mode, "sticks": [0, 40, 0, 0], "has_video": True, "reason": ""}, t)
        if ending := link.tick(t):
            return sent, t, ending
    return sent, t, None


def test_with_no_heartbeat_the_sticks_centre_and_then_it_lands():
    sent, _, _ = drive(12, lambda t: {"motor_s": int(t)}, lambda t: t <= 5 and "fly")
    assert max(t for t, text in sent if text == "rc 0 40 0 0") == pytest.approx(5.3, abs=0.06)
    assert min(t for t, text in sent if text == "land") == pytest.approx(8, abs=0.06)
    assert [text for t, text in sent if t > 8.1] == ["land"] * 3


@pytest.mark.parametrize(
    ("state_at", "end_s", "ending"),
    [
        pytest.param(
            lambda t: {"motor_s": min(9, int(t))}, 12, "down", id="three seconds after the motors stop"
        ),
        pytest.param(lambda t: {"motor_s": int(t), "tof_cm": 10}, 32, "unconfirmed", id="tof proves nothing"),
        pytest.param(
            lambda t: {"motor_s": min(4, int(t))} | ({"pulse": ()} if t > 4 else {}),
            32,
            "unconfirmed",
            id="frozen",
        ),
        pytest.param(lambda t: t < 4 and {"motor_s": int(t)}, 32, "unconfirmed", id="silent"),
        pytest.param(
            lambda t: not 4 < t < 15 and {"motor_s": min(4, int(t))},
            18,
            "down",
            id="silence is not stillness",
        ),
        pytest.param(lambda t: {"motor_s": 0}, 10, "down", id="a takeoff stays pending for ten seconds"),
        pytest.param(lambda t: {"motor_s": max(0, min(5, int(t - 7)))}, 15, "down", id="a late takeoff"),
    ],
)
def test_what_counts_as_down(state_at, end_s, ending):
    _, t, outcome = drive(60, state_at, lambda t: "fly" if t < 2 else "land")
    assert (t, outcome) == (pytest.approx(end_s, abs=0.15), ending)
