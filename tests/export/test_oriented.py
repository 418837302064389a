"""Oriented detectors, from `export` to the log."""

import shutil

import cv2
import numpy as np
import pytest

import skytile
from benchmarks.untrained import untrained_checkpoint
from skytile_edge.detectors.crowding import time_crowding
from skytile_edge.libraries import offline_ultralytics, onnxruntime
from skytile_edge.polygons import hulls
from tests.export.makers import assert_agreement
from tests.oriented import corners, rectangle, row_iou
from tests.paths import HIT_UAV, fetched, slow_but
from tests.toys import scene, toy_yolo
from tests.videos import write_video


@pytest.mark.parametrize("form", [{}, {"metadata": {}}, {"names": ["ship"], "bins": 1}, {"box_scale": 0.9}])
def test_the_candidates_are_the_sources_own(tmp_path, form):
    """The last has a decoding of its own, which is kept."""
    size = (128, 128) if "box_scale" in form else (256, 192)
    model, twin = (
        toy_yolo(tmp_path / f"{n}.onnx", is_oriented=True, size=s, **form)
        for n, s in (("a", (128, 128)), ("b", size))
    )
    bundle, image = skytile.export(model, tmp_path / "bundle", imgsz=256, candidates=12), scene(0, size)
    assert (bundle.manifest.oriented, bundle.manifest.head) == (
        True,
        "dense" if "box_scale" in form else "sparse",
    )
    (rows,), _ = onnxruntime().InferenceSession(bundle.model()).run(None, {"tiles": image[None]})
    planes = np.float32(image[None, ..., ::-1].transpose(0, 3, 1, 2) / 255)
    cells = onnxruntime().InferenceSession(twin).run(None, {"images": planes})[0][0].T
    boxes = [corners(rectangle(*cell[:4], cell[-1])) for cell in cells]
    expected = np.column_stack(
        [cells[:, :4], cells[:, 4:-1].max(axis=1), cells[:, 4:-1].argmax(axis=1), boxes]
    )
    assert np.ptp(cells[:, -1]) > 1
    assert (row_iou(rows, expected).max(axis=1) > 0.999).all()
    np.testing.assert_allclose(rows[:, :4], hulls(rows[:, 6:]), atol=1e-3)


@pytest.fixture(scope="module")
def flight(tmp_path_factory):
    """A bundle with zoom, and a video."""
    folder = tmp_path_factory.mktemp("oriented")
    skytile.export(
        toy_yolo(folder / "a.onnx", is_oriented=True), folder / "b", frame="384x288", imgsz=256, zoom=True
    )
    write_video(folder / "a.mp4", 6, size=(384, 288))
    return folder / "b", folder / "a.mp4"


@pytest.mark.parametrize(
    "options",
    [
        "--deadline-ms 1 --no-zoom",
        *slow_but(["--no-zoom --merge nms", "--track --annotate", "--deadline-ms 1000"]),
        pytest.param("--backend openvino --no-zoom", marks=[pytest.mark.openvino, pytest.mark.slow]),
    ],
)
def test_every_box_of_a_run_has_its_corners(cli, flight, tmp_path, options):
    done = cli("run", *flight, "--out", tmp_path, "--conf", 0.5, *options.split())
    assert done.code == 0, done.err
    found = [line.detections for line in skytile.RunLog(tmp_path)]
    points, xyxy = (np.vstack([getattr(each, name) for each in found]) for name in ("corners", "xyxy"))
    np.testing.assert_allclose(xyxy, hulls(points), atol=0.02)
    assert np.mean(np.abs(points[:, 2:4] - points[:, :2]).min(axis=1) > 1) > 0.5  # most are turned
    assert "--deadline-ms 1 " not in options or any(each.carried.any() for each in found)
    assert cli("objects", tmp_path).code == 0


@pytest.mark.slow
def test_zoom_is_timed_on_planted_hints(flight):
    with skytile.load(flight[0]) as detector:
        timing = time_crowding(detector, scene(0, (384, 288)), detector.zoom_plan((384, 288)))
    assert any(each["sheets"] for each in timing["by_hints"])


def ultralytics_rows(model, frame, **options):
    found = model.predict(frame, verbose=False, rect=False, max_det=1000, **options)[0].obb
    points = found.xyxyxyxy.numpy().reshape(-1, 8)
    return np.column_stack([hulls(points), found.conf, found.cls, points])


@pytest.mark.slow
@pytest.mark.torch
@pytest.mark.shared
@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("yolov8n-obb", None),
        ("yolo26n-obb", {}),
        ("yolo26n-obb", {"nms": False}),
        ("yolov8n-obb", {"nms": True}),
    ],
)
@pytest.mark.usefixtures("gate_without_boxes", "one_core")
def test_trained_checkpoints_on_real_images(tmp_path, build_engine, name, form):
    yolo, checkpoint = offline_ultralytics().YOLO, shutil.copy(fetched(f"{name}.pt"), tmp_path)
    model = checkpoint if form is None else yolo(checkpoint).export(format="onnx", imgsz=256, **form)
    for_a_gpu = {} if form else {"precision": "fp32,fp16", "target": "tensorrt"}
    bundle = skytile.export(
        model, tmp_path / "b", frame="640x512", tiles="1x1", imgsz=320, candidates=120, **for_a_gpu
    )
    assert (bundle.manifest.input_size, bundle.manifest.head) == ((320, 256), "sparse")
    frames = (cv2.imread(str(path)) for path in sorted((HIT_UAV / "images").iterdir())[:: 3 if form else 1])
    ours, theirs = skytile.load(bundle, conf=0.09), yolo(checkpoint)
    options = {"imgsz": (256, 320), "conf": 0.09} | (form if form == {"nms": False} else {})
    pairs = ((ours(frame).rows_with_corners, ultralytics_rows(theirs, frame, **options)) for frame in frames)
    assert_agreement(pairs, fewest=30, conf=0.1, overlap=row_iou)
    for precision in () if form else ("fp32", "fp16"):
        assert len(build_engine(bundle, precision)) > 2e6


@pytest.mark.slow
@pytest.mark.torch
@pytest.mark.usefixtures("one_core")
def test_an_untrained_yolo11(tmp_path):
    checkpoint, frame = (
        untrained_checkpoint("yolo11n-obb.yaml", tmp_path / "a.pt", 3, 320),
        scene(0, (320, 256)),
    )
    bundle = skytile.export(checkpoint, tmp_path / "b", frame="320x256", tiles="1x1")
    theirs = ultralytics_rows(offline_ultralytics().YOLO(checkpoint), frame, imgsz=(256, 320), conf=1e-6)
    assert_agreement([(skytile.load(bundle, conf=1e-6)(frame).rows_with_corners, theirs)], overlap=row_iou)
