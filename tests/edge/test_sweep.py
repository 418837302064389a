"""The sweep's promise, held against the true geometry, and what it finds."""

from dataclasses import replace

import av
import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

import skytile
from benchmarks.surveys import ORIGIN
from skytile_edge.planning.sweep.deadline import Deadline
from skytile_edge.planning.sweep.lattice import fewest_windows
from skytile_edge.tiling.plan import place, plan_tiles
from skytile_edge.warps import warped
from skytile_ground.geometry.earth import Plane
from tests.swept import Flight, Leg, looks_at, points_shown
from tests.toys import toy_segmenter, toy_yolo
from tests.videos import write_video

AS_LIVE = {"deadline_ms": 1e6}
"""It cannot read ahead, and no frame is dropped."""
CRUISE = Leg(8, ahead_m=12)
STILL_TARGETS = [(-20, 5, 0.9), (10, 30, 0.6), (0, 52, 0.4), (22, 75, 0.9)]


def rate(most):
    return st.one_of(st.just(0), st.floats(-most, most))


LEGS = st.builds(
    Leg,
    st.floats(1, 3),
    rate(25),
    rate(10),
    rate(8),
    rate(120),
    rate(15),
    rate(0.3),
    st.sampled_from([False] * 5 + [True]),
)


def sweep(detector, flight, out, has_poses=False, **options):
    return skytile.run(detector, flight.frames(has_poses), out, sweep=True, force=True, **options)


def promise(flight, log):
    """Of the ground in view for a second, the share with two looks well apart; and the longest wait."""
    is_shown, is_looked_at = looks_at(flight, log, points_shown(flight))
    t, longest_s = np.arange(len(flight)) / flight.fps, 0
    in_view = waited = np.zeros(is_shown.shape[1])
    is_promised = np.zeros(is_shown.shape[1], bool)
    for index, (shown, looked) in enumerate(zip(is_shown, is_looked_at, strict=True)):
        goes_on = flight.shot[index] == flight.shot[index - 1]
        in_view, waited = (in_view * goes_on + 1) * shown, (waited * goes_on + 1) * shown
        is_promised |= in_view > flight.fps
        longest_s, waited = max(longest_s, waited.max() / flight.fps), waited * ~looked
    kept = [np.ptp(t[looks]) >= 0.19 if looks.any() else False for looks in is_looked_at.T[is_promised]]
    return np.mean(kept) if kept else 1, longest_s


def passes(log):
    return sum(len(line.tiles) for line in log)


@settings(max_examples=20)
@given(st.lists(LEGS, min_size=2, max_size=3), st.sampled_from([90, 90, 60]))
def test_a_camera_that_moves_at_random_keeps_the_promise_and_the_coverage_is_true(
    spotter, tmp_path_factory, legs, pitch_deg
):
    flight = Flight(legs, pitch_deg=pitch_deg)
    log = sweep(spotter, flight, tmp_path_factory.getbasetemp() / "random", has_poses=True)
    twice, longest_s = promise(flight, log)
    assert (twice >= 0.98, longest_s <= 2.3) == (True, True), (twice, longest_s)
    assert log.info.sweep.looked_twice in (None, pytest.approx(twice, abs=0.05))

    points = points_shown(flight)
    points = np.vstack([points, points + np.random.default_rng(0).normal(0, 20, points.shape)])
    is_shown, is_looked_at = looks_at(flight, log, points, rim=0.08)
    covered = shapely.union_all([band.outline for band in skytile.objects(log).coverage])
    is_covered = shapely.contains_xy(covered, *Plane(*ORIGIN).to_lon_lat(points).T)
    assert (is_covered & ~is_looked_at.any(axis=0)).mean() <= 0.003
    assert is_covered[is_shown.sum(axis=0) >= 3].mean() >= 0.95


@pytest.mark.parametrize("options", [{}, AS_LIVE], ids=["file", "live"])
@pytest.mark.parametrize(
    ("legs", "world"),
    [
        ([Leg(7)], {}),
        ([Leg(2, 10), Leg(2, 10, yaw_deg=150), Leg(2, 10)], {}),
        ([Leg(3, up_m=12), Leg(3, up_m=-20)], {}),
        ([Leg(6, 15)], {"pitch_deg": 18}),
        ([Leg(3, zoom=0.25), Leg(3, zoom=-0.3)], {}),
        ([Leg(2.5, 10), Leg(3, 10, is_cut=True)], {}),
        ([Leg(6, 25)], {"is_sea": True}),
    ],
    ids=["hover", "yaw", "climb", "horizon", "zoom", "cut", "sea"],
)
def test_the_promise_holds_with_no_pose(spotter, tmp_path, legs, world, options):
    flight = Flight(legs, **world)
    log = sweep(spotter, flight, tmp_path, **options)
    twice, longest_s = promise(flight, log)
    assert (twice >= 0.98, longest_s <= 2.3) == (True, True), (twice, longest_s)
    assert passes(log) < 9 * len(flight) / (2.5 if options else 4)
    assert (log.info.sweep.blind_s > 5) == ("is_sea" in world)


def test_over_sea_a_pose_saves_looks(spotter, tmp_path):
    flight = Flight([CRUISE], is_sea=True)
    blind, posed = (sweep(spotter, flight, tmp_path / str(has), has) for has in (False, True))
    assert (promise(flight, posed)[0] >= 0.98, posed.info.sweep.blind_s) == (True, 0)
    assert passes(posed) < 0.7 * passes(blind)


def test_the_cost_follows_the_ground_and_not_the_frames(spotter, tmp_path):
    slow, fast = (passes(sweep(spotter, Flight([CRUISE], fps), tmp_path / str(fps))) for fps in (10, 30))
    assert fast < 1.2 * slow < 9 * 80 / 7


@pytest.mark.parametrize("options", [{}, AS_LIVE], ids=["file", "live"])
def test_an_object_stands_on_all_of_its_looks(spotter, tmp_path, options):
    def targets(t):
        glint, faint = [(-8, -10, 0.5)] * (t < 0.05), (25, 0, 0.18)
        return [*STILL_TARGETS, faint, (-25, 40, 0.07), *glint]

    flight = Flight([CRUISE], targets=targets)
    found = skytile.objects(sweep(spotter, flight, tmp_path, **options))
    places = [
        warped(np.reshape(each.box, (2, 2)), flight.to_ground[each.index]).mean(axis=0) for each in found
    ]
    truth = sorted([*STILL_TARGETS, (25, 0, 0.18)])
    rows = sorted((*place, each.score) for place, each in zip(places, found, strict=True))
    np.testing.assert_allclose(np.array(rows)[:, :2], np.array(truth)[:, :2], atol=1)
    np.testing.assert_allclose(np.array(rows)[:, 2], np.array(truth)[:, 2], rtol=0.35)
    (glint,) = found.unconfirmed
    assert (glint.sightings, glint.score < 0.2) == (1, True)


@pytest.mark.parametrize("options", [{}, AS_LIVE], ids=["file", "live"])
def test_a_target_that_moves_keeps_its_id(spotter, tmp_path, options):
    flight = Flight([Leg(10, 4)], targets=lambda t: [(-22 + 4 * t, 5 * t - 8, 0.9), (20, 20, 0.9)])
    found = skytile.objects(sweep(spotter, flight, tmp_path, **options))
    assert [(each.first_t < 2, each.last_t > 7.8) for each in found] == [(True, True)] * 2


def test_under_a_deadline_the_ground_that_was_missed_is_shown_as_missed(spotter, tmp_path, monkeypatch):
    monkeypatch.setattr(Deadline, "room", lambda deadline: 1)
    flight = Flight([Leg(12, 40)], fps=3)
    log = sweep(spotter, flight, tmp_path, True, **AS_LIVE)
    points = points_shown(flight)
    is_shown, is_looked_at = looks_at(flight, log, points)
    is_missed = ~is_looked_at.any(axis=0)
    assert max(len(line.tiles) for line in log) == 1
    assert log.info.sweep.unseen == pytest.approx(is_missed[is_shown.any(axis=0)].mean(), abs=0.1)
    found = skytile.objects(log)
    covered = shapely.union_all([band.outline for band in found.coverage])
    assert is_missed.mean() > 0.1
    assert shapely.contains_xy(covered, *Plane(*ORIGIN).to_lon_lat(points[is_missed]).T).mean() < 0.02
    assert any("got no look" in each for each in found.warnings)


def test_a_deadline_with_one_window_a_frame_spreads_the_work_and_keeps_the_promise(
    spotter, tmp_path, monkeypatch
):
    monkeypatch.setattr(Deadline, "room", lambda deadline: 1)
    flight = Flight([CRUISE], fps=30)
    log = sweep(spotter, flight, tmp_path, **AS_LIVE)
    twice, longest_s = promise(flight, log)
    assert (max(len(line.tiles) for line in log), twice > 0.95, longest_s <= 2.3) == (1, True, True)


def test_a_damaged_frame_searches_no_ground(spotter, tmp_path):
    flight = Flight([Leg(5)])
    frames = (replace(frame, damaged=frame.index < 5) for frame in flight.frames())
    log = skytile.run(spotter, frames, tmp_path, sweep=True)
    assert next(line.index for line in log if line.is_searched_whole and not line.damaged) == 5


@pytest.mark.parametrize("lost", [0, 1, 20])
def test_the_last_ground_is_looked_at_though_the_last_frames_are_lost(spotter, tmp_path, lost):
    flight = Flight([Leg(3.3, 20)])
    last = (skytile.Frame(at, f"{at}.jpg", at / 10, None, "unreadable") for at in range(33, 33 + lost))
    log = skytile.run(spotter, [*flight.frames(), *last], tmp_path, sweep=True)
    assert (log.info.sweep.unseen, log.info.sweep.looked_twice) == (0, 1)


def test_oriented_boxes_keep_their_corners(tmp_path):
    model = toy_yolo(tmp_path / "a.onnx", is_oriented=True)
    log = skytile.run(
        model, write_video(tmp_path / "a.mp4"), tmp_path / "run", sweep=True, backend="onnxruntime"
    )
    looked = [line for line in log if len(line.boxes)]
    assert looked and all(line.corners.shape == (len(line.boxes), 8) for line in looked)


def test_the_command_says_how_it_went_and_what_it_cannot_sweep(cli, spotter, scenes, tmp_path):
    video = Flight([CRUISE], targets=lambda t: STILL_TARGETS).film(tmp_path / "a.mp4")
    command = "run", spotter.bundle.folder, video, "--sweep", "--backend", "onnxruntime"
    done = cli(*command, "--out", tmp_path / "a", "--annotate")
    assert (done.code, "fell short" in done.err) == (0, False)
    assert all(words in done.out for words in ("80 frames", "skipped", "x real time", "got two looks"))
    assert "4 objects" in cli("objects", tmp_path / "a").out
    with av.open(tmp_path / "a/annotated.mp4") as annotated:
        assert len(list(annotated.decode())) == 80

    done = cli("run", spotter.bundle.folder, scenes, "--sweep", "--out", tmp_path / "b")
    assert (done.code, "searched whole" in done.err) == (0, True)
    assert {line.status for line in skytile.RunLog(tmp_path / "b")} == {"ok"}
    done = cli("run", toy_segmenter(tmp_path / "a.onnx"), video, "--sweep", "--out", tmp_path / "c")
    assert (done.code, "segmenter" in done.err) == (2, True)


def test_bench_says_how_fast_a_video_is_swept(cli, spotter, scenes, tmp_path):
    video = Flight([Leg(4, 10)]).film(tmp_path / "a.mp4")
    report = skytile.bench(spotter, video, frames=1)["sweep"]
    assert report["video_s"] > 3
    assert report["times_real_time"] == pytest.approx(report["video_s"] / report["seconds"], rel=0.05)
    assert skytile.bench(spotter, scenes, frames=1)["sweep"] is None
    assert "x real time" in cli("bench", spotter.bundle.folder, video, "--frames", 1).out


@given(st.tuples(st.integers(200, 4000), st.integers(200, 3000)), st.sampled_from([None, (2, 2), (5, 3)]))
def test_the_windows_cover_the_frame_at_nearly_the_tiles_magnification(frame, grid):
    plan = plan_tiles(frame, grid, 0.15, (640, 576), "letterbox")
    windows = fewest_windows(plan, (640, 576))
    assert shapely.union_all([shapely.box(*each) for each in windows]).equals(shapely.box(0, 0, *frame))
    assert len(windows) <= len(plan.windows)
    least = min(place(each.size, (640, 576), "letterbox").scale_x for each in windows)
    assert least >= 0.99 * max(min(plan.magnification, 1), plan.magnification / 1.08)
