"""Zoom from `export` to the log, on the bundled detector and simulated frames."""

import json
from unittest import mock

import cv2
import numpy as np
import onnx
import pytest

import skytile
from skytile_capture.sim.scene import climbing_views
from skytile_edge.boxes import class_iou, iou
from skytile_edge.detectors.crowding import Crowded, scattered_hints
from skytile_export.self_test.stand_in import write_stand_in
from skytile_export.zoom import search
from skytile_export.zoom.settings import Setting
from tests.paths import SHARED_ONNX, TINY_YOLO
from tests.toys import position_embedding, scene, toy_segmenter, toy_yolo
from tests.videos import write_video

BACKENDS = ["onnxruntime", pytest.param("openvino", marks=pytest.mark.openvino)]
SETTINGS = {"frame": "960x720", "tiles": "2x2", "imgsz": 640, "zoom": True}


@pytest.fixture(scope="module")
def views():
    return climbing_views(16)


@pytest.fixture(scope="module")
def calibration(views, tmp_path_factory):
    folder = tmp_path_factory.mktemp("views")
    for index, view in enumerate(views):
        cv2.imwrite(str(folder / f"{index}.jpg"), view)
    return folder


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    """With the usual setting, which an export takes only after it has judged many frames."""
    with mock.patch.object(Setting, "careful", property(lambda setting: setting)):
        return skytile.export(TINY_YOLO, tmp_path_factory.mktemp("zoom") / "b", **SETTINGS)


def share_kept(zoomed, tiled, images):
    pairs = [(zoomed(image), tiled(image)) for image in images]
    kept = np.concatenate([(class_iou(b.rows, a.rows) >= 0.5).any(axis=1)[b.score > 0.5] for a, b in pairs])
    assert len(kept) >= 10
    assert all(a.zoom.sheets and b.zoom is None for a, b in pairs)
    return kept.mean()


@pytest.mark.parametrize("backend", BACKENDS)
def test_zoom_finds_what_the_tiles_find(bundle, views, backend):
    zoomed, tiled = (skytile.load(bundle, backend=backend, zoom=zoom) for zoom in (True, False))
    assert share_kept(zoomed, tiled, views[3::6]) >= 0.9
    assert "No frames were given" in bundle.manifest.notes[0]


@pytest.mark.slow
@pytest.mark.openvino
def test_every_variant_zooms_behind_the_gate(calibration, views, tmp_path, cli):
    done = cli(
        *("export", TINY_YOLO, "--out", tmp_path / "b", "--zoom", "--calib", calibration),
        *("--precision", "fp32,fp16,int8", "--tolerance", 0.1, "--imgsz", 640),
    )
    assert (done.code, "zoomed" in done.out) == (0, True), done.err
    assert "judged without labels" in done.err
    variants = skytile.Bundle.open(tmp_path / "b").manifest.variants
    assert all(variant.zoom.gate.passed for variant in variants.values())
    tiled = skytile.load(tmp_path / "b", zoom=False)
    for backend in ("onnxruntime", "openvino"):
        for precision, screen in (("fp32", False), ("fp32", True), ("fp16", True), ("int8", True)):
            zoomed = skytile.load(tmp_path / "b", backend=backend, precision=precision, screen=screen)
            assert share_kept(zoomed, tiled, views[3::6]) >= 0.85


@pytest.mark.slow
def test_a_zoom_that_loses_targets_leaves_no_bundle(calibration, tmp_path, monkeypatch):
    ladder = search.affordable
    monkeypatch.setattr(
        search, "affordable", lambda *given: [each._replace(scale=0.08) for each in ladder(*given)]
    )
    with pytest.raises(skytile.CheckFailedError, match=r"zoom does not pass the accuracy gate.*fell from"):
        skytile.export(TINY_YOLO, tmp_path / "b", calib=calibration, screen=False, **SETTINGS)
    assert not (tmp_path / "b").exists()


def test_the_log_of_a_video_says_which_windows_ran(bundle, views, cli, tmp_path):
    video = write_video(tmp_path / "a.mp4", 2, size=(960, 720), draw=lambda index, size: views[5 + index])
    for name, flags in (("zoomed", []), ("tiled", ["--no-zoom"])):
        assert cli("run", bundle.folder, video, "--out", tmp_path / name, *flags).code == 0
    zoomed, tiled = skytile.RunLog(tmp_path / "zoomed"), skytile.RunLog(tmp_path / "tiled")
    assert (zoomed.info.settings.zoom, tiled.info.settings.zoom) == (True, False)
    assert not any("zoom" in line.extra for line in tiled)
    line = json.loads((tmp_path / "zoomed/predictions.jsonl").read_text().splitlines()[1])
    assert line["zoom"]["hints"] >= len(line["tiles"]) >= line["zoom"]["sheets"] >= 1
    assert {"scout", "pack", "infer", "merge"} < line["ms"].keys()
    assert list(zoomed)[1].detections.tiles == tuple(map(tuple, line["tiles"]))


@pytest.mark.parametrize("deadline_ms", [0.001, 1e6])
def test_under_a_deadline_sheets_follow_the_known_targets(bundle, views, deadline_ms):
    detector, ids, passes = skytile.load(bundle), set(), []
    scheduler, whole = skytile.Scheduler(detector, deadline_ms), detector(views[6])
    targets = whole.rows[whole.score > 0.5]
    for index in range(9):
        found = scheduler(np.roll(views[6], 5 * index, axis=1), t=index / 10)
        passes.append(("scout" in found.ms, found.zoom.sheets > 0))
        if index >= 3:
            fit = class_iou(targets + 5 * index * np.array([1, 0, 1, 0, 0, 0]), found.rows)
            assert fit.max(axis=1).min() > 0.5
            ids |= set(found.track_id[fit.argmax(axis=1)].tolist())
    assert len(ids) == len(targets) > 1
    one_at_a_time = [(index % 4 == 0, index % 4 > 0) for index in range(9)]
    assert passes == (one_at_a_time if deadline_ms < 1 else [(True, True)] * 9)


def test_empty_ground_costs_the_scout_alone_and_a_crowd_gets_the_tiles(bundle, views):
    detector = skytile.load(bundle)
    empty = detector(np.full((720, 960, 3), 90, np.uint8))
    assert (len(empty), empty.zoom, empty.tiles, "infer" in empty.ms) == (0, (0, 0), (), False)
    detector = Crowded(detector, scattered_hints(detector.zoom_plan((960, 720)), 500))
    crowded, tiled = detector(views[9]), detector(views[9], "2x2")
    assert (crowded.zoom, crowded.tiles) == ((500, None), bundle.manifest.plan.windows)
    assert crowded.rows.tolist() == tiled.rows.tolist()


def test_a_frame_of_another_size_has_its_own_scout(bundle, views):
    detector = skytile.load(bundle, tiles="auto")
    assert detector(views[9][:300, :400]).zoom is None
    wide = detector(np.hstack([views[9]] * 2))
    assert len(detector.zoom_plan((1920, 720)).scout.windows) > 1
    assert {int(x // 960) for x in wide.xyxy[wide.score > 0.5, 0]} == {0, 1}


def test_a_graph_of_fixed_size_uses_that_size_for_the_scout_and_the_sheets(tmp_path):
    model = toy_yolo(tmp_path / "a.onnx", batch=3, middle=position_embedding)
    made = skytile.export(model, tmp_path / "b", frame="480x480", tiles="4x4", zoom=True)
    assert made.manifest.zoom.scout_size == made.manifest.zoom.sheet_size == made.manifest.input_size
    detector = skytile.load(made)
    detector = Crowded(detector, np.array([[200, 200, 220, 220, 0.1, 0]]))
    found = detector(scene(0, (480, 480)))
    assert (found.zoom, len(found) > 0) == ((1, 1), True)


def test_zoom_is_refused_where_it_cannot_pay(cli, toy_onnx, tmp_path):
    done = cli("export", toy_onnx, "--out", tmp_path / "b", "--tiles", "1x1", "--imgsz", 64, "--zoom")
    assert (done.code, "--zoom cannot pay here" in done.err) == (2, True)
    done = cli("export", toy_segmenter(tmp_path / "a.onnx"), "--out", tmp_path / "b", "--zoom")
    assert (done.code, "--zoom" in done.err) == (2, True)


@pytest.mark.slow
def test_bench_shows_the_cost_of_a_crowd(cli, toy_onnx, tmp_path):
    made = skytile.export(toy_onnx, tmp_path / "b", frame="640x512", tiles="3x3", imgsz=256, zoom=True)
    zoom = cli("bench", made.folder, "--frames", 1, "--json").json["zoom"]
    sheets = [row["sheets"] for row in zoom["by_hints"]]
    assert (sheets[0], sheets[-1], sheets[:-1]) == (0, None, sorted(sheets[:-1]))
    assert zoom["worst_case_ms"] == max(row["ms"] for row in zoom["by_hints"])
    assert "worst case" in cli("bench", made.folder, "--frames", 1).out.lower()


@pytest.mark.shared
def test_the_self_tests_stand_in_has_a_real_yolov8n_p2s_convolutions(tmp_path):
    def kernels(path):
        graph = onnx.load(path).graph
        shapes = {entry.name: tuple(entry.dims) for entry in graph.initializer}
        return sorted(shapes[node.input[1]][1:] for node in graph.node if node.op_type == "Conv")

    assert kernels(write_stand_in(tmp_path / "a.onnx")) == kernels(SHARED_ONNX)


@pytest.mark.parametrize("deadline_ms", [None, 0.001])
def test_a_sweep_scouts_a_few_times_and_finds_what_every_frame_does(bundle, views, tmp_path, deadline_ms):
    detector = skytile.load(bundle)
    whole, frames = detector(views[6]), [np.roll(views[6], 3 * index, axis=1) for index in range(24)]
    log = skytile.run(detector, frames, tmp_path, sweep=True, deadline_ms=deadline_ms)
    found, targets = skytile.objects(log), whole.xyxy[whole.score > 0.5]
    boxes = np.array([np.subtract(each.box, (3 * each.index, 0) * 2) for each in found])
    assert iou(targets, boxes).max(axis=1).min() > 0.5
    assert len(found) <= len(whole)
    assert 2 <= sum("scout" in line.ms for line in log) <= 4
