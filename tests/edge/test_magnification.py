"""No frame is shrunk unless a grid was chosen, and the log says what reached the network."""

import json
import shutil
import tracemalloc

import cv2
import numpy as np
import pytest

import skytile
from skytile_capture.sim.scene import climbing_views
from skytile_edge.detectors.segmenter import blend
from skytile_edge.formats.frame_record import FrameRecord
from skytile_edge.frame import Frame
from tests.paths import TINY_YOLO
from tests.toys import scene, toy_segmenter

PHOTOS = [(3840, 2160), (4000, 3000), (3000, 4000), (8000, 6000), (16384, 300)]


@pytest.fixture(scope="module")
def unasked(toy_onnx, tmp_path_factory):
    return skytile.export(toy_onnx, tmp_path_factory.mktemp("unasked") / "b", frame="192x144").folder


@pytest.fixture(scope="module")
def zoomed(tmp_path_factory):
    return skytile.load(
        skytile.export(TINY_YOLO, tmp_path_factory.mktemp("zoom") / "b", imgsz=640, zoom=True)
    )


@pytest.fixture
def mixed(tmp_path):
    (tmp_path / "card").mkdir()
    for index, size in enumerate([(192, 144), (500, 380), (300, 520), (100, 80)]):
        cv2.imwrite(str(tmp_path / "card" / f"{index}.png"), scene(index, size))
    return tmp_path / "card"


def logged(found):
    frame = Frame(0, "a", 0.0, np.zeros((720, 960, 3), np.uint8))
    return FrameRecord.from_line(FrameRecord.of(frame, found).to_line())


@pytest.mark.parametrize("size", PHOTOS)
def test_no_size_of_photo_is_shrunk(unasked, zoomed, size):
    assert skytile.load(unasked).plan(size).magnification >= 1
    assert zoomed.plan(size).magnification >= 1
    assert zoomed.zoom_plan(size).scout.magnification >= 0.9 * zoomed.bundle.manifest.zoom.scale


def test_small_frames_keep_the_studys_grid(unasked, toy_bundle):
    found, then = skytile.load(unasked)(scene()), skytile.load(toy_bundle, tiles="2x2")(scene())
    assert found.rows.tolist() == then.rows.tolist() != []
    assert skytile.load(unasked).plan((64, 48)).grid == (2, 2)


def test_the_input_is_shaped_for_the_tiles_that_will_run(toy_onnx, tmp_path):
    plan = skytile.export(toy_onnx, tmp_path / "b", frame="1000x250").manifest.plan
    assert (plan.grid, plan.magnification >= 1) == ((10, 3), True)


@pytest.mark.parametrize("is_bare", [True, False])
def test_each_frame_of_a_folder_gets_its_own_grid(cli, toy_onnx, unasked, mixed, tmp_path, is_bare):
    done = cli("run", toy_onnx if is_bare else unasked, mixed, "--out", tmp_path / "run")
    log = skytile.RunLog(tmp_path / "run")
    assert "192x144 frames: 2x2 tiles" in done.out
    assert "500x380 frames: 5x5 tiles" in done.out
    assert (log.info.warnings, log.info.settings.tiles) == ([], "auto")
    assert [line.magnification for line in log] == [None] * 4


def test_bench_times_the_grid_that_a_run_takes(unasked):
    report = skytile.bench(unasked, [scene(0, (500, 380))], frames=1)
    assert (report["tiles"], report["warnings"]) == ("5x5", [])


def test_a_grid_that_was_asked_for_stays_and_is_logged_as_shrinking(unasked, toy_bundle, tmp_path):
    for name, model, tiles in (("run", unasked, "2x2"), ("export", toy_bundle, None)):
        log = skytile.run(model, [scene(0, (768, 576)), scene()], tmp_path / name, tiles=tiles)
        assert [line.magnification for line in log] == [pytest.approx(0.29, abs=0.005), None]
        assert log.info.settings.tiles == "2x2"


@pytest.mark.parametrize(
    ("stored", "grid"),
    [
        ({}, (5, 5)),
        ({"tuned": {"device": "a", "backend": "onnxruntime"}}, (2, 2)),
        ({"tiling": {"frame": [192, 144], "tiles": "3x3", "overlap": 0.15}}, (3, 3)),
    ],
)
def test_an_earlier_bundles_2x2_was_only_the_default_unless_tune_chose_it(toy_bundle, tmp_path, stored, grid):
    path = shutil.copytree(toy_bundle, tmp_path / "b") / "bundle.json"
    tiling = {"tiling": {"frame": [192, 144], "tiles": "2x2", "overlap": 0.15}}
    path.write_text(json.dumps(json.loads(path.read_text()) | tiling | stored))
    assert skytile.load(tmp_path / "b").plan((500, 380)).grid == grid


def test_a_stage_cannot_hide_that_a_frame_was_shrunk(toy_bundle, tmp_path):
    def anew(frame, found):
        return skytile.Detections(found.xyxy, found.score, found.class_id)

    (line,) = skytile.run(toy_bundle, [scene(0, (768, 576))], tmp_path / "run", stages=[anew])
    assert line.magnification == pytest.approx(0.29, abs=0.005)


def test_a_deadlines_windows_shrink_nothing_unasked(unasked, toy_bundle):
    for bundle, size, magnification in ((unasked, (124, 94), None), (toy_bundle, (287, 218), 0.44)):
        line = logged(skytile.Scheduler(skytile.load(bundle), 0.001)(scene(0, (500, 380))))
        ((x1, y1, x2, y2),) = line.extra["tiles"]
        assert (x2 - x1, y2 - y1) == pytest.approx(size, abs=1)
        assert line.magnification == pytest.approx(magnification, abs=0.005)


def test_zoom_logs_its_scout_apart_from_its_patches(zoomed):
    line = logged(zoomed(climbing_views(2)[1]))
    assert (line.magnification, line.detections.scout.magnification) == pytest.approx((1.16, 0.49), abs=0.02)
    assert line.views == [
        *((tuple(patch), line.magnification) for patch in line.extra["tiles"]),
        ((0, 0, 960, 720), line.detections.scout.magnification),
    ]
    empty = logged(zoomed(np.full((720, 960, 3), 90, np.uint8)))
    assert (empty.extra["tiles"], empty.views) == (
        [],
        [((0, 0, 960, 720), line.detections.scout.magnification)],
    )


def test_a_scout_that_had_time_for_a_part_claims_only_that(zoomed):
    scheduler, blank = skytile.Scheduler(zoomed, 0.001), np.full((720, 1920, 3), 90, np.uint8)
    line, windows = logged(scheduler(blank)), zoomed.zoom_plan((1920, 720)).scout.windows
    assert (len(windows) > 1, line.detections.scout.tiles, line.extra["tiles"]) == (True, windows[:1], [])
    assert [window for window, _ in line.views] == [windows[0]]
    assert logged(scheduler(blank[:, :960])).detections.scout == (pytest.approx(0.49, abs=0.02), None)


def test_a_segmenter_holds_only_some_rows_of_a_large_frames_scores(tmp_path):
    model = toy_segmenter(tmp_path / "a.onnx", (64, 64), [f"class {index}" for index in range(16)])
    segmenter = skytile.load(skytile.export(model, tmp_path / "b", frame="96x96"), backend="onnxruntime")
    frame, held = scene(0, (400, 1200)), []
    tracemalloc.start()
    found, peak = segmenter(frame), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    plan, infer = segmenter.plan((400, 1200)), segmenter.backend.infer
    segmenter.backend.infer = lambda *given: held.append(infer(*given)) or held[-1]
    segmenter(frame)
    scores = np.concatenate([outputs[0] for outputs in held])
    assert (len(scores), found.magnification >= 1) == (len(plan.windows), True)
    assert peak < scores.nbytes / 2
    assert np.mean(found.mask == blend(scores, plan.windows, (400, 1200))[0]) > 0.9999
    assert logged(segmenter(frame, "1x1")).magnification == pytest.approx(64 / 1200, abs=0.001)
