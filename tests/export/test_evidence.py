"""Too little evidence is no pass."""

import cv2
import numpy as np
import pytest

import skytile
from benchmarks.zoom_recall import labelled, true_finds
from skytile_capture.sim.scene import climbing_views
from skytile_edge.formats.manifest import Gate, GateRow
from skytile_export.verify.gates import on_its_evidence
from skytile_export.zoom.search import loses_little
from tests.paths import SHARED, SHARED_ONNX, TINY_YOLO, fetched


def gate(n, found):
    row = GateRow(n=n, reference=n, found=found, verdict="thin")
    return Gate(frames=8, labelled=False, slices={"all": row}, reference_boxes=n, boxes=found, problems=[])


@pytest.mark.parametrize(
    ("n", "found", "passes"), [(0, 0, False), (9, 9, False), (10, 10, True), (40, 39, True), (40, 37, False)]
)
def test_few_boxes_excuse_no_loss(n, found, passes):
    assert on_its_evidence(gate(n, found), 0.02).passed == passes


@pytest.mark.parametrize(
    ("n", "found", "shows"), [(25, 21, False), (60, 60, True), (120, 108, False), (120, 114, True)]
)
def test_a_loss_that_chance_might_explain_is_still_a_loss(n, found, shows):
    assert loses_little([gate(n, found)], 0.02) == shows


def test_a_precision_that_was_judged_on_empty_ground_is_not_written(cli, tmp_path):
    cv2.imwrite(str(tmp_path / "empty.png"), np.full((240, 320, 3), 90, np.uint8))
    done = cli(
        "export", TINY_YOLO, "--out", tmp_path / "b", "--precision", "fp16", "--check", tmp_path / "empty.png"
    )
    assert (done.code, "0 boxes" in done.err, (tmp_path / "b").exists()) == (1, True, False)
    assert "layers in float" not in done.err


@pytest.mark.slow
@pytest.mark.parametrize(("with_targets", "is_careful"), [(8, True), (16, False)])
def test_zoom_on_few_boxes_takes_the_careful_setting(tmp_path, with_targets, is_careful):
    """The held-out quarter alone has too few either way."""
    for index, view in enumerate(climbing_views(16)):
        empty = np.full_like(view, 10 * index)
        cv2.imwrite(str(tmp_path / f"{index}.jpg"), view if index < with_targets else empty)
    zoom = skytile.export(
        TINY_YOLO, tmp_path / "b", imgsz=640, zoom=True, calib=tmp_path, screen=False
    ).manifest.zoom
    assert ((zoom.hint_conf, zoom.margin_px) == (0.002, 64)) == is_careful


def test_zoom_on_no_frames_takes_the_careful_setting(tmp_path):
    zoom = skytile.export(TINY_YOLO, tmp_path / "b", imgsz=640, zoom=True).manifest.zoom
    assert (zoom.hint_conf, zoom.margin_px) == (0.002, 64)


@pytest.mark.slow
@pytest.mark.shared
@pytest.mark.torch
@pytest.mark.parametrize("name", ["yolov8n.pt", "yolov8n-obb.pt"])
def test_zoom_keeps_the_true_finds_on_colour_frames_with_no_labels(tmp_path, name):
    images = SHARED / "data/aerial-cars/images"
    bundle = skytile.export(fetched(name), tmp_path / "b", frame="1920x1080", calib=images, zoom=True)
    sample, truth = labelled(images, images.with_name("labels"))
    tiled, zoomed = (
        true_finds(list(map(skytile.load(bundle, zoom=zoom), sample.images)), truth) for zoom in (False, True)
    )
    assert zoomed >= 0.96 * tiled > 100
    assert not bundle.manifest.variants["fp32"].zoom.gate.labelled


@pytest.mark.slow
@pytest.mark.shared
def test_a_model_whose_hints_are_clear_keeps_the_quick_setting(tmp_path):
    options = {"frame": "640x512", "imgsz": 640, "calib": SHARED / "data/hit-uav/calibration", "zoom": True}
    zoom = skytile.export(SHARED_ONNX, tmp_path / "b", **options).manifest.zoom
    assert (zoom.scale, zoom.hint_conf) == (0.43, 0.04)
