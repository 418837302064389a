"""The product's build code against NVIDIA's real builder, in the one form that needs no GPU."""

import importlib

import pytest

import skytile
from benchmarks.untrained import untrained_checkpoint
from export.engine import build_plan
from study.training.with_ultralytics import architecture
from tests.paths import HIT_UAV, SHARED_ONNX, lacking
from tests.toys import toy_yolov5

pytestmark = pytest.mark.slow


@pytest.fixture
def build(tmp_path):
    try:
        trt = importlib.import_module("tensorrt_rtx_bindings")
    except ModuleNotFoundError:
        lacking("NVIDIA's builder is not installed: pip install --group builder")

    def engine(bundle, precision="fp32", screen=True, batch=4):
        variant = bundle.variant_for("tensorrt", precision, screen)
        return build_plan(trt, bundle, variant, batch, 1 << 30, tmp_path / "timings", lambda text: None)

    return engine


@pytest.mark.shared
def test_every_precision_of_a_real_model(build, tmp_path):
    bundle = skytile.export(
        SHARED_ONNX,
        tmp_path / "b",
        frame="640x512",
        tiles="1x1",
        precision="fp32,fp16,int8",
        calib=HIT_UAV / "calibration",
        tolerance=0.1,
        target="tensorrt",
    )
    assert bundle.manifest.variants["int8-tensorrt"].screened
    sizes = [len(build(bundle, precision)) for precision in ("fp32", "fp16", "int8")]
    assert min(*sizes, len(build(bundle, screen=False))) > 2e6
    assert sizes[0] > max(sizes[1:])


@pytest.mark.torch
@pytest.mark.parametrize("name", ["yolov8n", "yolov8n-cbam", "yolo11n", "yolo26n", "rtdetr-l"])
def test_each_family(build, tmp_path, name):
    checkpoint = untrained_checkpoint(architecture(name), tmp_path / "a.pt", 3, 320)
    bundle = skytile.export(checkpoint, tmp_path / "b", frame="480x360", candidates=60, target="tensorrt")
    assert len(build(bundle)) > 2e6


def test_classic_yolov5(build, tmp_path):
    bundle = skytile.export(
        toy_yolov5(tmp_path / "a.onnx"), tmp_path / "b", frame="192x144", target="tensorrt"
    )
    assert len(build(bundle)) > 1e4
