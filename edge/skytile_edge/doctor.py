"""Looks at what a device has. It imports little, since any library may be the broken one."""

import re
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from types import ModuleType
from typing import Literal

from skytile_edge.child import Child, ChildDiedError
from skytile_edge.errors import NotInstalledError, SkytileError, UnavailableError
from skytile_edge.gpu.context import Gpu
from skytile_edge.gpu.nvcc import find_nvcc
from skytile_edge.libraries import install_line, library, onnxruntime
from skytile_edge.sensors.device import l4t_release
from skytile_edge.sensors.monitor import Monitor, power_mode

_FIRST_READING_S, _READING_EVERY_S = 1.3, 0.25
_ONE_FRAME_H264 = bytes.fromhex(
    "0000016764000aacd95e84000003000400000300f03c48965800000168ebe3cb22c0"
    "0000016588840027fffed469f32c6f8ea95d0a6ca515c1"
)
_ITS_BGR, _LOSS = (20, 50, 200), 8
_OFFLINE_CORES = (
    " It does so where some cores are offline, as in a Jetson's low power modes (onnxruntime issue 24221). "
    "Choose a mode with all cores on (sudo nvpmodel -m), or install another version of onnxruntime."
)


@dataclass(frozen=True)
class Finding:
    name: str
    state: Literal["ok", "missing", "broken"]
    detail: str
    is_needed: bool = False
    """Nothing runs without it."""


def attempt(name: str, check: Callable[[], str], is_needed: bool = False) -> Finding:
    try:
        return Finding(name, "ok", check(), is_needed)
    except NotInstalledError as error:
        return Finding(name, "missing", str(error), is_needed)
    except SkytileError as error:
        return Finding(name, "broken", str(error), is_needed)
    except Exception as error:  # the report must be written whatever a library does
        return Finding(name, "broken", f"{type(error).__name__}: {error}", is_needed)


def examine() -> list[Finding]:
    needed = {
        "numpy": lambda: _loaded("numpy"),
        "OpenCV": _opencv,
        "onnxruntime": lambda: _loaded("onnxruntime"),
        "onnx": lambda: _loaded("onnx"),
        "PyAV": _video,
        "Pillow": _photos,
    }
    optional = {
        "OpenVINO, the faster CPU back end": lambda: _loaded("openvino"),
        "imagecodecs, for compressed TIFFs": lambda: _loaded("imagecodecs"),
        "TensorRT": _tensorrt,
        "A GPU, through pycuda": _gpu,
        "nvcc, for the tile kernels": find_nvcc,
        "onnxruntime's CUDA provider": _cuda_provider,
        "GStreamer, for CSI cameras and hardware decoding": _gstreamer,
        "Power and temperature": _sensors,
        "djitellopy, to fly": lambda: _installed("djitellopy"),
        "Ultralytics, for .pt checkpoints": lambda: _installed("ultralytics"),
        "transformers, for its folders": lambda: _installed("transformers"),
        "pymavlink, for an autopilot's pose": lambda: _installed("pymavlink"),
        "pyulog, for PX4's logs": lambda: _installed("pyulog"),
        "rasterio, for terrain and mosaics": lambda: _installed("rasterio"),
        "matplotlib, for plots": lambda: _installed("matplotlib"),
    }
    return [attempt(name, check, name in needed) for name, check in (needed | optional).items()]


def _load(name: str) -> ModuleType:
    """A native library can end its process as it loads, so another process goes first."""
    if name not in sys.modules:
        try:
            Child(_try_import, name).result()
        except ChildDiedError as death:
            advice = _OFFLINE_CORES if name == "onnxruntime" else ""
            raise UnavailableError(f"{name} aborts as it is imported. {death}{advice}") from None
    return library(name)


def _try_import(name: str) -> None:
    with suppress(Exception):  # it is safe to meet in the parent too
        library(name)


def _loaded(name: str) -> str:
    return str(_load(name).__version__)


def _installed(name: str) -> str:
    """For a library that is slow to import, or does things as it loads."""
    try:
        return version(name)
    except PackageNotFoundError:
        raise NotInstalledError(f"Install it: {install_line(name)}") from None


def _opencv() -> str:
    try:
        # A self-test's file is sent to others, and a path may hold the user's name.
        return f"{_loaded('cv2')}, from {library('cv2').__file__}".replace(sys.prefix, "<prefix>")
    except UnavailableError as error:
        if "shared object" in str(error):
            raise UnavailableError(
                f"{error} Mend it: python scripts/mend_opencv.py in skytile's folder; or, on Debian or "
                "Ubuntu, sudo apt install libgl1 libglib2.0-0"
            ) from None
        if re.search("(?i)numpy|_ARRAY_API", str(error)):
            raise UnavailableError(f'{error} Mend it: pip install "numpy<2"') from None
        raise


def _video() -> str:
    found = _loaded("av")
    _decode("a.h264", lambda path: path.write_bytes(_ONE_FRAME_H264))
    return f"{found}; it decoded a video's frame"


def _photos() -> str:
    found = _loaded("PIL")
    _decode("a.jpg", library("PIL.Image").new("RGB", (16, 16), _ITS_BGR[::-1]).save)
    return f"{found}; it decoded a photo"


def _decode(name: str, write: Callable[[Path], object]) -> None:
    """By the way that a run takes, since a library may load and yet not take our calls."""
    _load("cv2")
    from skytile_edge.sources import sample_frames

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, name)
        write(path)
        [image] = sample_frames(path, 1)
    if abs(image.astype(int) - _ITS_BGR).max() > _LOSS:
        raise UnavailableError(f"It decoded the colour {list(_ITS_BGR)} as {image[0, 0].tolist()}.")


def _gstreamer() -> str:
    cv2 = _load("cv2")
    if cv2.videoio_registry.hasBackend(cv2.CAP_GSTREAMER):
        return "in OpenCV"
    system = "JetPack's" if l4t_release() else "your distribution's (python3-opencv)"
    raise NotInstalledError(
        f"This OpenCV has none. To use {system}, in an environment made with --system-site-packages: "
        "pip uninstall opencv-python opencv-python-headless"
    )


def _tensorrt() -> str:
    _load("tensorrt")
    from skytile_edge.gpu.engine import tensorrt

    return str(tensorrt().__version__)


def _gpu() -> str:
    gpu = Gpu()
    gpu.close()
    return "{}, capability {}.{}, {:.1f} GB".format(gpu.name, *gpu.capability, gpu.total_bytes / 2**30)


def _cuda_provider() -> str:
    _load("onnxruntime")
    if "CUDAExecutionProvider" in onnxruntime().get_available_providers():
        return "present"
    wheel = "onnxruntime-gpu"
    if (l4t_release() or "").startswith("36."):
        wheel = "the onnxruntime-gpu wheel from Jetson AI Lab (jp6/cu126), since PyPI has none for JetPack 6"
    raise NotInstalledError(
        f"Needed only for a GPU with no TensorRT: pip uninstall onnxruntime, then pip install {wheel}"
    )


def _sensors() -> str:
    with Monitor(_READING_EVERY_S) as monitor:
        time.sleep(_FIRST_READING_S)
        now = (monitor.take() or [{}])[-1]
    values = [f"{name} {value:g}" for name, value in now.items()]
    if "watts" not in now:
        fix = "Run as root, or put tegrastats on the PATH." if l4t_release() else "Only a Jetson's are read."
        raise NotInstalledError(f"{', '.join(['No power rail can be read', *values])}. {fix}")
    return ", ".join([*values, f"power mode {power_mode()}"])
