"""A photo's pose, from its EXIF and its maker's XMP."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from PIL.ExifTags import GPS, Base

from skytile_edge.errors import DamagedSourceError
from skytile_edge.frame import Frame
from skytile_edge.pose import Lens, Pose
from skytile_edge.sizes import Size
from skytile_ground.geometry.earth import wrapped
from skytile_ground.geometry.errors import GPS_M
from skytile_ground.pose.makers import HEIGHTS
from skytile_ground.pose.photo_angles import aim_of
from skytile_ground.pose.photo_lenses import is_pinhole, stated_lens, thermal_lens, zoom_of
from skytile_ground.pose.tags import Tags, number, text
from skytile_ground.pose_source import PoseSource
from skytile_ground.series import is_place

_RTK_FIXED, _RTK_M, _NO_FIX_M = 50, 0.1, 100.0
_QUARTER_TURNS = {1: 0, 6: 1, 3: 2, 8: 3}  # clockwise, by EXIF's orientation; the others mirror


class PhotoPoses(PoseSource):
    def __init__(self, source: Path) -> None:
        super().__init__()
        self._root = source if source.is_dir() else source.parent

    def pose_of(self, frame: Frame) -> Pose | None:
        pose = self.read(frame)
        if frame.utc is None and frame.taken and frame.taken.tzinfo:
            frame.utc = frame.taken
        return pose if pose and pose.lat is not None else None

    def read(self, frame: Frame) -> Pose | None:
        """The frame is given the time too. It has a zone only where the tags give one."""
        try:
            tags = Tags(self._root / frame.name)
        except Exception as error:  # Pillow raises many kinds
            if frame.picture and isinstance(error, OSError) and error.errno:
                raise DamagedSourceError(
                    f"{self._root / frame.name} went while it was being read ({error.strerror}), as when a "
                    "card is pulled out. It and the photos after it were not searched."
                ) from None
            return None  # the log already says if the pixels are unreadable
        frame.taken = tags.taken
        camera = tags.model or tags.make or None
        photos = f"photos of {camera}" if camera else "photos"
        if tags.is_damaged:
            self.warn(f"Some {photos} have damaged XMP tags. What follows the damage is not read.")
        turns = _QUARTER_TURNS.get(tags.exif.get(Base.Orientation) or 1)
        if turns is None or not is_pinhole(tags):
            self.warn(f"Some {photos} are fisheye pictures, panoramas or mirrored. They give no direction.")
            return _placed(Pose(camera=camera), tags)
        aim = aim_of(tags)
        if aim is None and any("pitch" in name for name in tags.xmp):
            self.warn(
                f"The {photos} state angles in a convention that skytile does not know, so those are not "
                "used. docs/cameras.md says how to add a camera."
            )
        size = (frame.size[::-1] if turns % 2 else frame.size) if frame.size else tags.size
        pose = _with_lens(replace(aim or Pose(), camera=camera), tags, size)
        for _ in range(turns):  # as the pixels were, when they were read
            lens = _turned(pose.lens, size) if pose.lens else None
            pose = replace(pose, lens=lens, roll_deg=wrapped((pose.roll_deg or 0) - 90))
            size = size[::-1]
        return _placed(pose, tags)


def _with_lens(pose: Pose, tags: Tags, size: Size) -> Pose:
    zoom = zoom_of(tags)
    pose = replace(pose, lens=stated_lens(tags, size), zoom=zoom if zoom > 1 else None)
    if pose.lens is None and (lens := thermal_lens(tags, size)):
        return replace(pose, lens=lens, supplied=("lens",))
    return pose


def _placed(pose: Pose, tags: Tags) -> Pose:
    gps = tags.gps
    # The maker's own has more decimals, and outlasts a conversion.
    places = [
        (_own(tags, "GpsLatitude", "Latitude"), _own(tags, "GpsLongitude", "GpsLongtitude", "Longitude")),
        (
            _degrees(gps.get(GPS.GPSLatitude), gps.get(GPS.GPSLatitudeRef)),
            _degrees(gps.get(GPS.GPSLongitude), gps.get(GPS.GPSLongitudeRef)),
        ),
        (_xmp_degrees(tags.get("exif:GPSLatitude")), _xmp_degrees(tags.get("exif:GPSLongitude"))),
    ]
    lat, lon = next((place for place in places if is_place(*place)), (None, None))
    stated_m = tags.number("Camera:GPSXYAccuracy") or 0
    is_void = text(gps.get(GPS.GPSStatus)) == "V" or tags.get("drone-dji:GpsStatus") == "Invalid"
    if is_void or stated_m > _NO_FIX_M:
        lat = lon = None
    altitude = _own(tags, "AbsoluteAltitude")
    if altitude is None:
        altitude = number(gps.get(GPS.GPSAltitude, tags.get("exif:GPSAltitude")))
        if altitude and gps.get(GPS.GPSAltitudeRef, tags.get("exif:GPSAltitudeRef")) in (1, b"\1", "1"):
            altitude = -altitude
    error_m = stated_m if stated_m > GPS_M else None  # a plain receiver thinks too well of itself
    if _own(tags, "RtkFlag") == _RTK_FIXED or 0 < stated_m <= _RTK_M:
        error_m = _RTK_M
    return replace(
        pose, lat=lat, lon=lon, height_m=tags.number(*HEIGHTS), altitude_m=altitude, position_error_m=error_m
    )


def _own(tags: Tags, *names: str) -> float | None:
    makers = "drone-dji", "drone", "drone-skydio"
    return tags.number(*(f"{maker}:{name}" for maker in makers for name in names))


def _turned(lens: Lens, size: Size) -> Lens:
    """A quarter turn clockwise."""
    bend = lens.distortion
    if bend:
        k1, k2, p1, p2, k3 = bend
        bend = k1, k2, p2, -p1, k3
    return Lens(lens.fy, lens.fx, size[1] - lens.cy, lens.cx, bend)


def _xmp_degrees(value: str | None) -> float | None:
    """Such as 48,21.1367N."""
    parts = re.fullmatch(r"([\d.,]+)([NSEW])", value or "")
    return _degrees(tuple(parts[1].split(",")), parts[2]) if parts else None


def _degrees(parts: Any, side: Any) -> float | None:
    """With no hemisphere, there is no telling where it is."""
    letter = text(side)[:1].upper()
    numbers = [number(part) for part in (parts if isinstance(parts, tuple) else [parts])]
    if None in numbers or letter not in ("N", "S", "E", "W"):
        return None
    return (-1 if letter in "SW" else 1) * sum(abs(part or 0) / 60**at for at, part in enumerate(numbers))
