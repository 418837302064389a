"""A lens from a field of view, a 35 mm focal length or a calibration file."""

import math
import re
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from skytile_edge.errors import InputError, gist
from skytile_edge.formats.text import read_text
from skytile_edge.pose import Lens
from skytile_edge.sizes import Size
from skytile_ground.pose.makers import PRIMES_35MM

_FULL_FRAME_MM = 43.27
_WIDEST_SENSOR, _USUAL_SENSOR = 1.55, 4 / 3
_SAME_SHAPE, _SAME_PRIME, _PLAUSIBLE = 0.01, 0.015, 1.25
_MAX_CALIBRATION_BYTES = 4 << 20


class Calibration(NamedTuple):
    lens: Lens
    size: Size

    def at(self, size: Size) -> Lens | None:
        """None for a frame of another shape, which is a crop of unknown size."""
        x, y = size[0] / self.size[0], size[1] / self.size[1]
        return None if abs(x / y - 1) > _SAME_SHAPE else scaled(self.lens, x, y)


def scaled(lens: Lens, x: float, y: float) -> Lens:
    return replace(lens, fx=lens.fx * x, fy=lens.fy * y, cx=lens.cx * x, cy=lens.cy * y)


def zoomed(lens: Lens, zoom: float, size: Size) -> Lens:
    """A digital zoom enlarges the middle of the frame."""
    lens = scaled(lens, zoom, zoom)
    return replace(lens, cx=lens.cx - (zoom - 1) * size[0] / 2, cy=lens.cy - (zoom - 1) * size[1] / 2)


def agrees(lens: Lens, other: Lens) -> bool:
    """They may be a fine and a rough figure for one lens."""
    return other.fx / _PLAUSIBLE < lens.fx < other.fx * _PLAUSIBLE


def is_prime(focal_35mm: float) -> bool:
    return any(abs(focal_35mm / each - 1) < _SAME_PRIME for each in PRIMES_35MM)


def pinhole(focal_px: float, size: Size, focal_error: float | None = None) -> Lens:
    return Lens(focal_px, focal_px, size[0] / 2, size[1] / 2, (), focal_error)


def of_fov(fov_deg: float, size: Size) -> Lens:
    return pinhole(size[0] / 2 / math.tan(math.radians(fov_deg / 2)), size)


def focal_px(focal_35mm: float, size: Size, sensor_aspect: float | None = None) -> float:
    """The 35 mm figure is of the whole sensor's diagonal, and a 16:9 picture is a crop of that."""
    long, short = max(size), min(size)
    aspect = sensor_aspect or (long / short if long / short <= _WIDEST_SENSOR else _USUAL_SENSOR)
    return focal_35mm * max(long / aspect, short) * math.hypot(aspect, 1) / _FULL_FRAME_MM


def read_calibration(path: Path) -> Calibration:
    """As OpenCV's or ROS's calibration writes it, in YAML or JSON."""
    import yaml  # slow to load, and every run imports this module

    if not path.is_file():
        raise InputError(f"--calibration is {path}, which is not a file.")
    text = read_text(path, _MAX_CALIBRATION_BYTES).expandtabs()
    try:
        # Every value stays text, which gets past OpenCV's own tags.
        loaded = yaml.load(re.sub(r"(?m)^%YAML.*", "", text), yaml.BaseLoader)
        keys = {key.lower(): value for key, value in loaded.items()}
        (fx, _, cx), (_, fy, cy), _ = _numbers(keys["camera_matrix"]).reshape(3, 3).tolist()
        bend = _numbers(keys.get("distortion_coefficients", keys.get("dist_coeffs", []))).tolist()
        size = int(keys["image_width"]), int(keys["image_height"])
        if min(fx, fy, *size) <= 0:
            raise ValueError("a size or a focal length is not above 0")
    except (yaml.YAMLError, AttributeError, KeyError, TypeError, ValueError, RecursionError) as error:
        problem = f"it has no {error}" if isinstance(error, KeyError) else gist(error)
        raise InputError(
            f"{path} is not a camera's calibration ({problem}). Give YAML or JSON with image_width, "
            "image_height, camera_matrix and distortion_coefficients."
        ) from None
    model = keys.get("distortion_model")
    if model in ("equidistant", "fisheye") or keys.get("fisheye_model") == "1" or any(bend[5:]):
        raise InputError(
            f"{path} has a fisheye or rational model. Calibrate with k1, k2, p1, p2 and k3 alone."
        )
    distortion = (*bend, 0, 0, 0, 0, 0)[:5] if any(bend) else ()
    # OpenCV counts from the first pixel's centre.
    return Calibration(Lens(fx, fy, cx + 0.5, cy + 0.5, distortion), size)


def _numbers(matrix: Any) -> Any:
    values = np.array(matrix["data"] if isinstance(matrix, dict) else matrix, float).ravel()
    if not np.isfinite(values).all():
        raise ValueError("a value is not a number")
    return values
