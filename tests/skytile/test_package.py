import subprocess
import sys
from importlib.metadata import requires

import pytest
from packaging.requirements import Requirement

import skytile


def modules_after(code):
    script = f"import sys\ntry:\n    {code}\nfinally:\n    print(*sys.modules, file=sys.stderr)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    return set(done.stderr.split())


def test_help_imports_nothing_heavy():
    assert not modules_after("from skytile.cli import main; main(['--help'])") & {
        "numpy",
        "cv2",
        "pydantic",
        "av",
    }


def test_a_run_imports_nothing_that_a_board_lacks(toy_bundle, scenes, tmp_path):
    arguments = ["run", str(toy_bundle), str(scenes), "--out", str(tmp_path / "run")]
    loaded = modules_after(f"from skytile.cli import main; main({arguments})")
    assert "onnxruntime" in loaded
    assert not loaded & {"torch", "ultralytics", "pandas", "matplotlib", "onnx", "pymavlink", "rasterio"}


def test_scoring_boxes_loads_no_detector_and_no_video_decoder(cli, toy_bundle, scenes, tmp_path):
    cli("run", toy_bundle, scenes, "--out", tmp_path / "run")
    arguments = ["score", str(tmp_path / "run"), "--coco-out", str(tmp_path / "boxes.json")]
    loaded = modules_after(f"from skytile.cli import main; main({arguments})")
    assert (tmp_path / "boxes.json").exists()
    assert not loaded & {"av", "skytile_edge.backends"}


@pytest.mark.parametrize("name", skytile.__all__)
def test_every_public_name_exists_and_is_documented(name):
    assert getattr(skytile, name).__doc__


@pytest.mark.parametrize(
    ("release", "installed"), [("5.15.148-tegra", False), ("6.8.0-45-generic", True), ("23.6.0", True)]
)
def test_a_jetson_keeps_its_own_opencv_and_gets_onnxruntime(release, installed):
    needs = [Requirement(line) for line in requires("skytile")]
    chosen = {
        need.name
        for need in needs
        if not need.marker or need.marker.evaluate({"platform_release": release, "extra": ""})
    }
    own = {"opencv-python", "djitellopy"}
    assert chosen & own == (own if installed else set())
    assert "onnxruntime" in chosen
