"""The product's build code against NVIDIA's real builder. test_families.py has the other families."""

import subprocess
import sys
from itertools import product
from unittest import mock

import pytest

import skytile
from skytile_export.precision.variants import Variants
from tests.paths import HIT_UAV, SHARED_ONNX
from tests.toys import toy_segmenter, toy_yolov5

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("gate_without_boxes", "one_core")]


@pytest.fixture(scope="module")
def real_bundle(tmp_path_factory):
    """With rival heads in FP32 alone, since no other is built here. The self-test has them all."""
    add_rivals = Variants._add_tensorrt_rivals

    def in_fp32_alone(variants, precision):
        if precision == "fp32":
            add_rivals(variants, precision)

    with mock.patch.object(Variants, "_add_tensorrt_rivals", in_fp32_alone):
        return skytile.export(
            SHARED_ONNX,
            tmp_path_factory.mktemp("real") / "b",
            frame="640x512",
            imgsz=384,
            precision="fp32,fp16,int8",
            calib=HIT_UAV / "calibration",
            tolerance=0.1,
            target="tensorrt",
            zoom=True,
        )


@pytest.mark.shared
def test_every_precision_of_a_real_model(build_engine, real_bundle):
    assert real_bundle.manifest.variants["int8-tensorrt"].screened
    sizes = [len(build_engine(real_bundle, precision)) for precision in ("fp32", "fp16", "int8")]
    assert min(*sizes, len(build_engine(real_bundle, screen=False))) > 2e6
    assert sizes[0] > max(sizes[1:])


@pytest.mark.shared
def test_each_zoom_graph_at_each_precision(build_engine, real_bundle):
    for precision, role in product(("fp32", "fp16", "int8"), ("scout", "sheet")):
        assert len(build_engine(real_bundle, precision, role=role)) > 1e6


def test_a_segmenter(build_engine, tmp_path):
    bundle = skytile.export(toy_segmenter(tmp_path / "a.onnx"), tmp_path / "b", target="tensorrt")
    assert len(build_engine(bundle)) > 1e3


def test_classic_yolov5(build_engine, tmp_path):
    model = toy_yolov5(tmp_path / "a.onnx")
    bundle = skytile.export(model, tmp_path / "b", frame="192x144", precision="fp32,fp16", target="tensorrt")
    assert min(len(build_engine(bundle, precision)) for precision in ("fp32", "fp16")) > 1e4


INTERRUPTED_BUILD = """
import signal, sys
from pathlib import Path

import pytest
import tensorrt_rtx_bindings as trt

import skytile
from skytile_edge.backends.base import BackendConfig
from skytile_export import engine

heard = []


def log(self, severity, message):
    heard.append(message)
    if len(heard) == 20:
        signal.raise_signal(signal.SIGINT)


type(engine.logger(trt)).log = log
signal.signal(signal.SIGINT, signal.default_int_handler)  # a suite in the background has it switched off
bundle = skytile.Bundle.open(sys.argv[1])
config = BackendConfig(bundle, bundle.variant_for("tensorrt", "fp32", True), 4)
with pytest.raises(KeyboardInterrupt):
    engine.build_plan(trt, config, 1 << 30, Path(sys.argv[2]), print)
assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
"""


@pytest.mark.usefixtures("build_engine")
def test_ctrl_c_inside_the_loggers_callback_stops_the_build(toy_bundle, tmp_path):
    """In a process of its own, since the suite's holds many other native libraries and their threads."""
    command = [
        sys.executable,
        "-X",
        "faulthandler",
        "-c",
        INTERRUPTED_BUILD,
        toy_bundle,
        tmp_path / "timings",
    ]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
