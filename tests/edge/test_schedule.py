from contextlib import nullcontext
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import skytile
from skytile_edge.boxes import area, iou
from skytile_edge.detections import Detections
from skytile_edge.planning.latency import LatencyModel
from skytile_edge.planning.selector import TileSelector
from skytile_edge.pose import Lens, Pose
from skytile_edge.sizes import parse_grid
from skytile_edge.sources.source import FrameSource
from skytile_edge.tiling.merge import merge_seams
from skytile_edge.tiling.plan import grid_windows, plan_tiles
from tests.paths import SHARED
from tests.videos import write_video

FRAME = (480, 360)
GROUND = cv2.resize(np.random.default_rng(0).integers(0, 255, (80, 120, 3), np.uint8), (1200, 800))


class Oracle:
    """A perfect detector of `targets`, each of whose tiles claims to take 100 ms."""

    bundle = SimpleNamespace(manifest=SimpleNamespace(tiling=SimpleNamespace(frame=FRAME)))
    class_names, conf, single_passes, max_in_flight = ("a",), 0.25, nullcontext, 1

    def expect(self, frame):
        pass

    def __init__(self, *targets):
        self.targets, self.tile_ms = np.array(targets, float).reshape(-1, 4), 100

    def plan(self, size, tiles="2x2"):
        return plan_tiles(size, parse_grid(tiles), 0.15, FRAME, "letterbox")

    def with_faint(self):
        return self

    def zoom_plan(self, size):
        return None

    def in_windows(self, frame, windows):
        parts = [self.targets.clip(window[:2] * 2, window[2:] * 2) for window in windows]
        rows = [np.column_stack([p, np.full(len(p), 0.9), np.zeros(len(p))])[area(p) > 0] for p in parts]
        ms = {"merge": 0, "total": self.tile_ms * len(windows)}
        return Detections.from_rows(merge_seams(rows, windows), ("a",), False, ms)


def view(x=0):
    return GROUND[200:560, 100 + x : 580 + x]


def test_boxes_follow_a_panning_camera_and_keep_their_ids():
    start = np.array([[130.0, 30, 140, 40], [440, 300, 452, 310], [200, 120, 400, 250]])
    oracle = Oracle(*start)
    scheduler, ids = skytile.Scheduler(oracle, 150), set()
    for frame in range(20):
        oracle.targets = start - np.array([5, 0, 5, 0]) * frame
        found = scheduler(view(5 * frame))
        assert len(found.tiles) == 1
        if frame >= 8:
            assert (len(found), found.carried.any()) == (3, True)
            assert iou(oracle.targets, found.xyxy).max(axis=1).min() > 0.8
            ids |= set(found.track_id.tolist())
    assert len(ids) == 3


def test_a_target_that_moves_by_itself_is_followed():
    oracle = Oracle([20, 20, 40, 40], [440, 320, 460, 340])
    scheduler = skytile.Scheduler(oracle, 150)
    for _ in range(30):
        oracle.targets[0] += [2, 1, 2, 1]
        found = scheduler(view())
    assert iou(oracle.targets, found.xyxy).max(axis=1).min() > 0.6
    assert sorted(found.track_id) == [1, 2]


def test_one_window_moves_to_cover_targets_of_several_tiles():
    oracle = Oracle(*([x, y, x + 8, y + 8] for x in (150, 170, 300, 320) for y in (120, 235)))
    scheduler = skytile.Scheduler(oracle, 150, revisit=16)
    seen_at_once = [(~scheduler(view()).carried).sum() for _ in range(16)]
    assert seen_at_once[4:].count(8) >= 3


def test_a_target_that_has_gone_expires_and_a_cut_forgets_all():
    oracle = Oracle([20, 20, 40, 40])
    scheduler = skytile.Scheduler(oracle, 150)
    assert [len(scheduler(view())) for _ in range(8)][-1] == 1
    oracle.targets = oracle.targets[:0]
    assert [len(scheduler(view())) for _ in range(8)][-1] == 0

    oracle.targets = np.array([[20.0, 20, 40, 40], [440, 320, 460, 340]])
    assert [len(scheduler(view())) for _ in range(8)][-1] == 2
    oracle.targets += [[150], [-150]]
    assert not scheduler(np.sort(view(), axis=0)).carried.any()


@given(st.integers(1, 4), st.integers(1, 3), st.integers(0, 6), st.lists(st.integers(1, 5), min_size=40))
def test_every_tile_runs_within_the_stated_frames_however_strong_the_pull(columns, rows, slack, budgets):
    tiles = grid_windows(FRAME, (columns, rows), 0.15)
    revisit = len(tiles) + slack
    selector = TileSelector(FRAME, tiles, revisit)

    def pull(windows):
        return 1e6 / (1 + np.abs(windows[:, :2] - 90).sum(axis=1, keepdims=True))

    ran = [selector.choose(count, np.eye(3), pull) for count in budgets]
    assert [len(set(windows)) for windows in ran] == [min(count, len(tiles)) for count in budgets]
    for first in range(len(ran) - revisit + 1):
        assert set(tiles) <= {window for windows in ran[first : first + revisit] for window in windows}


def test_fewer_passes_fit_as_the_device_heats_up_or_stutters_and_more_as_it_settles():
    cost = LatencyModel(lambda count: 10.0 * count, 100)
    assert (cost.max_within(100, 16), cost.max_within(100, 4), cost.max_within(12, 4)) == (6, 4, 0)
    for took_ms in (10, 10, 10, 18, 10, 18):
        cost.observe(1, took_ms)
    assert cost.max_within(100, 16) == 5
    for took_ms, fit in ((20, 3), (10, 6)):
        for _ in range(110):
            cost.observe(1, took_ms)
        assert cost.max_within(100, 16) == fit


def test_the_grid_follows_the_height_and_does_not_flip_in_a_hover():
    scheduler = skytile.Scheduler(Oracle(), None, optics=skytile.Optics(20, fov_deg=90, pitch_deg=90))
    heights_cm = [50, 110, 118, 110, 90, None]  # a target is 42 px at 114 cm
    assert [len(scheduler(view(), height).tiles) for height in heights_cm] == [1, 1, 4, 4, 1, 4]


@pytest.mark.parametrize("optics", [(0,), (20, 171), (20, 60, -5), (float("nan"),)])
def test_optics_out_of_range_are_refused(optics):
    with pytest.raises(skytile.InputError, match="Give a number above 0"):
        skytile.Optics(*optics)


def searched(scheduler, frame):
    return scheduler.look(frame, FrameSource("a video", iter(()))).pending.result()


def posed(telemetry=None, **pose):
    return skytile.Frame(0, "a", 0.0, view(), pose=Pose(height_m=10, **pose), telemetry=telemetry)


@pytest.mark.parametrize(
    ("fx", "pitch_deg", "tiles"), [(500, 90, 1), (240, 90, 4), (500, 20, 4), (5000, -5, 4)]
)
def test_the_grid_follows_the_poses_own_lens_and_pitch(fx, pitch_deg, tiles):
    scheduler = skytile.Scheduler(Oracle(), None, optics=skytile.Optics(100))
    frame = posed(lens=Lens(fx, fx, 240, 180), pitch_deg=pitch_deg)
    assert len(searched(scheduler, frame).tiles) == tiles
    assert len(searched(scheduler, posed(lens=frame.pose.lens)).tiles) == 4


def test_only_a_tellos_frames_get_a_tellos_optics():
    scheduler = skytile.Scheduler(Oracle(), None, optics=skytile.Optics(500))
    for frame, lacks in ((posed(), "--fov-deg"), (posed(lens=Lens(500, 500, 240, 180)), "--pitch-deg")):
        with pytest.raises(skytile.InputError, match=lacks):
            searched(skytile.Scheduler(Oracle(), None, optics=skytile.Optics(500)), frame)
    assert len(searched(scheduler, posed(telemetry=object())).tiles) == 1


@pytest.mark.shared
@pytest.mark.ground
def test_photos_need_no_option_for_their_camera(cli, toy_bundle, scenes, tmp_path):
    photo = min((SHARED / "data" / "geo" / "brighton").rglob("*.[jJ][pP][gG]"))
    for name, target_cm, tiles in (("large", 10_000, 1), ("small", 10, 4)):
        log = skytile.run(toy_bundle, photo, tmp_path / name, target_cm=target_cm, fov_deg="XT2=32")
        assert [len(line.extra["tiles"]) for line in log] == [tiles]
    done = cli("run", toy_bundle, scenes, "--out", tmp_path / "run", "--target-cm", 20)
    assert (done.code, "height" in done.err) == (2, True)


def test_a_run_logs_windows_and_tracks_and_warns_of_a_deadline_out_of_reach(cli, toy_bundle, tmp_path):
    video, run = write_video(tmp_path / "a.mkv", frames=10), tmp_path / "run"
    done = cli("run", toy_bundle, video, "--out", run, "--deadline-ms", "0.001")
    assert "no frame can keep the deadline" in done.err
    assert "at least once in 8 frames" in done.out
    lines = list(skytile.RunLog(run))
    assert all(len(line.extra["tiles"]) == 1 for line in lines)
    assert all(len(line.boxes) == len(line.extra["track_id"]) == len(line.extra["carried"]) for line in lines)
    carried = sum(sum(line.extra["carried"]) for line in lines)
    (tmp_path / "labels").mkdir()
    for line in lines:
        (tmp_path / "labels" / line.frame).with_suffix(".txt").write_text("0 0.5 0.5 0.1 0.1")
    scores = [
        cli("score", run, "--labels", tmp_path / "labels", "--json", *more).json
        for more in ([], ["--no-carried"])
    ]
    assert scores[0]["boxes"] - scores[1]["boxes"] == carried > 0


def test_with_time_to_spare_the_boxes_are_those_of_full_tiling(toy_bundle):
    from tests.toys import scene

    detector = skytile.load(toy_bundle)
    scheduler = skytile.Scheduler(detector, 1e6)
    for index in range(4):
        found = scheduler(scene(index))
        sure = found[~found.carried & (found.score > detector.conf)]
        np.testing.assert_allclose(sure.xyxy, detector(scene(index)).xyxy, atol=1e-3)


@pytest.mark.parametrize(
    "options", [["--deadline-ms", "0"], ["--deadline-ms", "nan"], ["--revisit", "4"], ["--target-cm", "20"]]
)
def test_wrong_options_are_refused(cli, toy_bundle, scenes, tmp_path, options):
    done = cli("run", toy_bundle, scenes, "--out", tmp_path / "run", *options)
    assert (done.code, done.err.startswith(f"error: {options[0]} ")) == (2, True)
