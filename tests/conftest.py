import importlib.util
import json
import os
import runpy
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import cv2
import pytest
from hypothesis import settings

import skytile
from tests.paths import SHARED, lacking
from tests.toys import scene, toy_yolo

_GUARD = Path(__file__).parent / "loopback"
_SCRATCH = tempfile.TemporaryDirectory(prefix="skytile-tests-")
_TRAFFIC_LOG = Path(_SCRATCH.name) / "traffic.log"
_TRAFFIC_LOG.touch()

os.environ.update(
    SKYTILE_TEST_TRAFFIC_LOG=str(_TRAFFIC_LOG),
    PYTHONPATH=os.pathsep.join(filter(None, [str(_GUARD), os.environ.get("PYTHONPATH")])),
    SKYTILE_CACHE=str(Path(_SCRATCH.name) / "cache"),
    SKYTILE_GAINS=str(Path(_SCRATCH.name) / "gains.yaml"),
    YOLO_CONFIG_DIR=_SCRATCH.name,
    YOLO_OFFLINE="true",
    YOLO_AUTOINSTALL="false",
    HF_HUB_OFFLINE="1",
    HF_HUB_DISABLE_TELEMETRY="1",
    ORT_DISABLE_TELEMETRY="1",
    COLUMNS="200",
)
runpy.run_path(str(_GUARD / "sitecustomize.py"))

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    reasons = {
        "shared": not SHARED.is_dir() and "../shared is missing",
        "torch": not importlib.util.find_spec("ultralytics") and "the torch extra is not installed",
        "learn": not importlib.util.find_spec("torch") and "the learn extra is not installed",
        "openvino": not importlib.util.find_spec("openvino") and "the openvino extra is not installed",
        "report": not importlib.util.find_spec("matplotlib") and "the report extra is not installed",
        "supervision": not importlib.util.find_spec("supervision") and "the interop group is not installed",
        "trackeval": not importlib.util.find_spec("trackeval") and "the interop group is not installed",
        "ground": not importlib.util.find_spec("pymavlink") and "the ground extra is not installed",
        "browser": not (importlib.util.find_spec("playwright") and shutil.which("chromium"))
        and "the browser group or chromium is not installed",
        "mavsdk": not importlib.util.find_spec("mavsdk") and "the interop group is not installed",
        "mediamtx": not shutil.which("mediamtx") and "mediamtx is not installed: see .ci/run",
        "gst_launch": not shutil.which("gst-launch-1.0")
        and "GStreamer's tools are not installed: see .ci/run",
        "taky": not shutil.which("taky") and "taky is not installed: see .ci/run",
        "rosbags": not importlib.util.find_spec("rosbags") and "the interop group is not installed",
        "transformers": not importlib.util.find_spec("timm") and "the transformers extra is not installed",
        "makers": not importlib.util.find_spec("rfdetr") and "the makers group is not installed",
    }
    for marker, reason in reasons.items():
        if reason and item.get_closest_marker(marker):
            lacking(reason)


@pytest.fixture(autouse=True)
def traffic_stays_on_loopback():
    yield
    refused = _TRAFFIC_LOG.read_text()
    _TRAFFIC_LOG.write_text("")
    assert not refused, f"traffic was aimed beyond loopback:\n{refused}"


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def cli(capfd):
    """Runs the command line in this process: `cli("score", run, "--json").json`."""
    from skytile.cli import main

    def call(*arguments):
        capfd.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Outcome(stop.value.code or 0, *capfd.readouterr())

    return call


@pytest.fixture(scope="session")
def toy_onnx(tmp_path_factory):
    return toy_yolo(tmp_path_factory.mktemp("toy") / "toy.onnx")


@pytest.fixture(scope="session")
def toy_bundle(toy_onnx):
    """For 192×144 frames in 2×2 tiles, which larger frames get too. Tests must not change it."""
    return skytile.export(toy_onnx, toy_onnx.parent / "bundle", frame="192x144", tiles="2x2").folder


@pytest.fixture(scope="session")
def spotter(tmp_path_factory):
    """A loaded bundle that finds the red targets of `tests.swept`."""
    from tests.swept import export_spotter

    with skytile.load(export_spotter(tmp_path_factory.mktemp("spotter")), backend="onnxruntime") as detector:
        yield detector


@pytest.fixture(scope="module")
def gate_without_boxes():
    """For a model that is sure of no box in the drawn pattern, whose precisions a test checks itself."""
    with mock.patch("skytile_export.verify.gates.FEWEST_BOXES", 0):
        yield


@pytest.fixture
def build_engine(tmp_path):
    """Through NVIDIA's real builder, in the one form that needs no GPU."""
    from skytile_edge.backends.base import BackendConfig
    from skytile_export.engine import build_plan

    if not importlib.util.find_spec("tensorrt_rtx_bindings"):
        lacking("NVIDIA's builder is not installed: pip install --group builder")
    trt = importlib.import_module("tensorrt_rtx_bindings")

    def engine(bundle, precision="fp32", screen=True, role="tile"):
        config = BackendConfig(bundle, bundle.variant_for("tensorrt", precision, screen), 4, role=role)
        return build_plan(trt, config, 1 << 30, tmp_path / "timings", lambda text: None)

    return engine


@pytest.fixture
def scenes(tmp_path):
    """A folder of three frames."""
    folder = tmp_path / "scenes"
    folder.mkdir()
    for index in range(3):
        cv2.imwrite(str(folder / f"{index}.png"), scene(index))
    return folder
