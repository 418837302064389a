"""Imports a library that a device may lack, with its telemetry off, and tells absent from broken."""

import contextlib
import io
import logging
import os
import sys
from contextlib import AbstractContextManager
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

from skytile_edge.errors import NotInstalledError, UnavailableError, gist
from skytile_edge.sensors.device import l4t_release

_EXTRA = 'pip install ".[{}]" in skytile\'s folder, or with its wheel in place of the dot'
_TORCH = _EXTRA.format("torch") + ". A model in .onnx form needs no torch"
_JETPACK = "sudo apt install nvidia-jetpack, and make the environment with --system-site-packages"
_INSTALL = {
    "cuda": "pip install cuda-bindings",
    "cv2": "pip install opencv-python-headless",
    "djitellopy": "pip install --no-deps djitellopy==2.5.0",
    "matplotlib": _EXTRA.format("report"),
    "openvino": _EXTRA.format("openvino"),
    "PIL": "pip install pillow",
    "pycuda": "PATH=/usr/local/cuda/bin:$PATH pip install pycuda",
    "pymavlink": _EXTRA.format("ground"),
    "pyulog": _EXTRA.format("ground"),
    "rasterio": _EXTRA.format("ground"),
    "serial": _EXTRA.format("ground"),
    "tensorrt": _EXTRA.format("tensorrt"),
    "torch": _TORCH,
    "transformers": _EXTRA.format("transformers"),
    "ultralytics": _TORCH,
}
_ON_A_JETSON = {"cv2": _JETPACK, "tensorrt": _JETPACK}
_NO_DLA = (
    " On the board itself, outside any container: sudo apt install nvidia-l4t-dla-compiler. "
    "In Docker, also use --runtime nvidia, and an image for the board's own JetPack."
)
_FATAL_ONLY = 4  # onnxruntime's errors also arrive as exceptions, which we explain


def install_line(package: str) -> str:
    lines = _INSTALL | (_ON_A_JETSON if l4t_release() else {})
    return lines.get(package, f"pip install {package}")


def library(name: str) -> ModuleType:
    package = name.partition(".")[0]
    if package == "onnxruntime":
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    elif package == "openvino":  # it reports home, unless its telemetry package cannot be imported
        sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    try:
        return import_module(name)
    except (ImportError, OSError) as error:
        if isinstance(error, ModuleNotFoundError) and error.name in (name, package):
            line = install_line(package)
            raise NotInstalledError(f"{package} is not installed. Install it: {line}") from None
        advice = _NO_DLA if "libnvdla" in str(error) else ""
        raise UnavailableError(f"{package} is installed but did not load ({gist(error)}).{advice}") from None


def onnxruntime() -> ModuleType:
    runtime = library("onnxruntime")
    runtime.disable_telemetry_events()
    runtime.set_default_logger_severity(_FATAL_ONLY)
    return runtime


def torch_alone() -> ModuleType:
    """For the speck network's trainer, which needs no Ultralytics."""
    try:
        return library("torch")
    except NotInstalledError:
        raise NotInstalledError(f"torch is not installed. Install it: {_EXTRA.format('learn')}") from None


def offline_ultralytics() -> ModuleType:
    """Ultralytics with its analytics, update checks and auto-install off."""
    os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false")
    onnxruntime()  # Ultralytics would load it with its telemetry on
    with contextlib.redirect_stdout(io.StringIO()):  # it greets a first-time user
        ultralytics = library("ultralytics")
    logging.getLogger("ultralytics").setLevel(logging.CRITICAL)
    return ultralytics


def one_blas_thread() -> AbstractContextManager[object]:
    """After each small product, BLAS's other threads spin for a while, on cores that have other work."""
    return _thread_pools().limit(limits=1, user_api="blas")


@cache
def _thread_pools() -> Any:
    return library("threadpoolctl").ThreadpoolController()
