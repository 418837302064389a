"""Which camera took a picture: the wide one, the zoom, or the thermal one."""

import re
from collections.abc import Iterable
from typing import Literal

from skytile_edge.boxes import Image
from skytile_edge.detectors.heat import heat_of, is_dark, is_thermal
from skytile_edge.errors import InputError
from skytile_edge.sizes import Size
from skytile_ground.pose.tags import Tags, text

Camera = Literal["wide", "zoom", "thermal"]

LARGEST_THERMAL_PX = 2100
"""A larger picture is thermal only if its name or its tags say so."""

_TELE_35MM = 70
_BY_SOURCE: dict[str, Camera] = {"infraredcamera": "thermal", "zoomcamera": "zoom", "widecamera": "wide"}
_BY_NAME: dict[Camera, str] = {
    "thermal": r"\d_[tr](_[^/]*)?\.\w+$|(^|/)irx?_\d+[^/]*$|(^|/)(thermal|infrared|ir)/[^/]*$",
    "zoom": r"\d_z(_[^/]*)?\.\w+$",
    "wide": r"\d_[wv](_[^/]*)?\.\w+$",
}


def stated_camera(name: str, tags: Tags | None = None) -> Camera | None:
    """By the maker's tag, or by the ending that it gives the file's name."""
    if tags and (camera := _BY_SOURCE.get(text(tags.get("drone-dji:ImageSource")).lower())):
        return camera
    return next((camera for camera, pattern in _BY_NAME.items() if re.search(pattern, name.lower())), None)


def is_in_doubt(stated: Camera | None, size: Size) -> bool:
    """Its pixels must be looked at."""
    return stated == "thermal" or (stated is None and max(size) <= LARGEST_THERMAL_PX)


def camera_of(
    stated: Camera | None, samples: Iterable[Image] = (), tags: Tags | None = None
) -> Camera | None:
    """None for a thermal picture whose palette is unknown."""
    if stated == "thermal":
        try:
            for image in samples:
                heat_of(image)
        except InputError:
            return None
    if stated:
        return stated
    lit = [is_thermal(image) for image in samples if not is_dark(image)]
    if lit and all(lit):
        return "thermal"
    return "zoom" if tags and (tags.number("FocalLengthIn35mmFilm") or 0) >= _TELE_35MM else "wide"
