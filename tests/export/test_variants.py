"""The screen and the lower precisions, on the bundled detector and simulated frames."""

import cv2
import numpy as np
import onnx
import pytest
from onnx import TensorProto, numpy_helper

import skytile
from skytile_capture.sim import scene
from skytile_edge.boxes import class_iou
from skytile_export.precision import int8
from skytile_export.samples import split_calibration
from skytile_flightcards.sticks import LocalPose
from tests.paths import HIT_UAV, SHARED_ONNX, TINY_YOLO

SETTINGS = {"frame": "960x720", "tiles": "1x1", "imgsz": 640}


@pytest.fixture(scope="module")
def frames(tmp_path_factory):
    folder = tmp_path_factory.mktemp("frames")
    for index in range(20):
        image = scene.render(
            LocalPose(height_cm=60 + 6 * index, heading_deg=index - 10), scene.line_up(7, 400)
        )[0]
        cv2.imwrite(str(folder / f"{index}.jpg"), image)
    return folder


@pytest.fixture(scope="module")
def bundle(frames):
    out = frames.parent / "variants"
    return skytile.export(TINY_YOLO, out, precision="int8,fp16", calib=frames, tolerance=0.1, **SETTINGS)


def shared_boxes(ours, theirs, iou):
    return (class_iou(theirs.rows, ours.rows) >= iou).any(axis=1)[theirs.score > 0.5]


@pytest.mark.parametrize("backend", ["onnxruntime", pytest.param("openvino", marks=pytest.mark.openvino)])
@pytest.mark.parametrize(("precision", "iou"), [("fp32", 0.98), ("fp16", 0.9), ("int8", 0.5)])
def test_each_variant_finds_the_exact_models_boxes(bundle, frames, backend, precision, iou):
    exact = skytile.load(bundle, backend="onnxruntime", precision="fp32", screen=False)
    variant = skytile.load(bundle, backend=backend, precision=precision)
    images = [cv2.imread(str(frames / f"{index}.jpg")) for index in (3, 11, 19)]
    kept = np.concatenate([shared_boxes(variant(image), exact(image), iou) for image in images])
    assert len(kept) >= 10
    assert kept.mean() >= 0.9
    assert variant.settings.backend == backend


def test_the_first_precision_runs_by_default_and_each_variant_has_its_verdict(bundle):
    assert skytile.load(bundle, backend="onnxruntime").settings.variant == "int8-onnxruntime"
    gates = [variant.gate for name, variant in bundle.manifest.variants.items() if name != "fp32"]
    assert len(gates) >= 3
    assert all(gate.passed and gate.frames == 5 for gate in gates)


@pytest.mark.openvino
def test_without_the_screen_the_exact_graph_runs(bundle):
    for options in ({"precision": "fp32"}, {}):
        exact = skytile.load(bundle, screen=False, **options).settings
        assert (exact.backend, exact.variant) == ("openvino", "fp32")


def test_tensorrts_int8_is_symmetric_with_float_biases(bundle):
    graph = onnx.load_from_string(bundle.model("int8-tensorrt")).graph
    constants = {entry.name: entry for entry in graph.initializer}
    zeros = [constants[node.input[2]] for node in graph.node if node.op_type == "DequantizeLinear"]
    assert len(zeros) > 10
    assert all(zero.data_type == TensorProto.INT8 and not numpy_helper.to_array(zero).any() for zero in zeros)


def test_calibration_and_the_gate_share_no_frame_even_from_one_folder(frames):
    calibration, judged = split_calibration(frames, frames, None)
    assert len(judged.frames) == 5
    assert not {frame.name for frame in calibration.frames} & {frame.name for frame in judged.frames}


def test_too_few_frames_are_refused(cli, toy_onnx, scenes, tmp_path):
    done = cli("export", toy_onnx, "--out", tmp_path / "b", "--precision", "int8", "--calib", scenes)
    assert (done.code, "3 different frames, and 16 are needed" in done.err) == (2, True)
    assert "needs --calib" in cli("export", toy_onnx, "--out", tmp_path / "b", "--precision", "int8").err


def spoil(monkeypatch, which):
    """Makes calibration give some tensors a range so wide that all their values round to zero."""
    calibrate = int8.calibrate

    def spoiled(model, tiles):
        ranges = calibrate(model, tiles)
        return ranges | dict.fromkeys(list(ranges)[which], (0.0, 1e6))

    monkeypatch.setattr(int8, "calibrate", spoiled)
    monkeypatch.setattr(int8, "SCHEMES", {"tensorrt": int8.SCHEMES["tensorrt"]})


def test_a_sensitive_layer_is_left_in_float(frames, tmp_path, monkeypatch):
    spoil(monkeypatch, slice(1))
    made = skytile.export(
        TINY_YOLO, tmp_path / "b", precision="int8", calib=frames, tolerance=0.1, screen=False, **SETTINGS
    )
    assert 1 <= made.manifest.variants["int8-tensorrt"].float_layers <= 6


def test_a_variant_that_cannot_pass_leaves_no_bundle(frames, tmp_path, monkeypatch):
    spoil(monkeypatch, slice(None))
    lower = int8.to_int8
    monkeypatch.setattr(int8, "to_int8", lambda model, ranges, scheme, in_float: lower(model, ranges, scheme))
    with pytest.raises(
        skytile.CheckFailedError, match=r"does not pass the accuracy gate, even with.*fell from"
    ):
        skytile.export(TINY_YOLO, tmp_path / "b", precision="int8", calib=frames, screen=False, **SETTINGS)
    assert not (tmp_path / "b").exists()


@pytest.mark.shared
@pytest.mark.slow
def test_the_screen_keeps_a_real_models_boxes_in_a_crowd_too(tmp_path):
    made = skytile.export(
        SHARED_ONNX, tmp_path / "b", frame="640x512", tiles="1x1", calib=HIT_UAV / "calibration"
    )
    screened, exact = skytile.load(made), skytile.load(made, screen=False)
    assert (screened.settings.variant, exact.settings.variant) == ("fp32-screened", "fp32")
    images = [cv2.imread(str(path)) for path in sorted((HIT_UAV / "images").iterdir())[::20]]
    kept = np.concatenate([shared_boxes(screened(image), exact(image), 0.99) for image in images])
    assert len(kept) >= 20
    assert kept.mean() >= 0.97
    crowd = max(images, key=lambda image: len(exact(image)))
    screened, exact = (skytile.load(made, conf=0.001, screen=screen) for screen in (True, False))
    with screened.single_passes():
        assert screened(crowd).saturated
    assert (screened(crowd).saturated, len(screened(crowd))) == (False, len(exact(crowd)))
