"""A photo's pose, from its EXIF and its maker's XMP."""

import math
import re
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from PIL.ExifTags import GPS, IFD, Base

from skytile_edge.frame import Frame
from skytile_edge.pose import Lens, Pose
from skytile_edge.sources.image_files import open_picture
from skytile_edge.tiling.plan import Size
from skytile_ground.geometry.earth import wrapped
from skytile_ground.pose.lenses import focal_px, pinhole
from skytile_ground.pose.series import is_place
from skytile_ground.pose.source import PoseSource

Tags = dict[Any, Any]

# A value is an attribute or an element. Skydio nests the camera's angles in an element of their own.
_XMP_VALUE = re.compile(r"""([\w-]{1,40}:\w{1,60})(?:\s*=\s*["']([^"']*)["']|>([^<]+)</)""")
_XMP_NESTED = re.compile(r"<drone-skydio:CameraOrientationNED(.*?)</drone-skydio:CameraOrientationNED", re.S)
_ANGLES = (
    # The names of yaw, pitch and roll; and the pitch that is level.
    ("drone-dji:gimbal{}degree", 0),
    ("drone:gimbal{}degree", 0),
    ("drone-parrot:camera{}degree", 0),
    ("ned/drone-skydio:{}", 0),
    ("camera:{}", 90),
)
_HEIGHTS = "relativealtitude", "abovegroundaltitude"
_THREE_BY_TWO = "FC6310", "FC3411", "FC6540", "L1D-20", "ZenmuseP1", "XT705"
_RTK_FIXED, _RTK_M = 50, 0.1
_QUARTER_TURNS = {1: 0, 6: 1, 3: 2, 8: 3}  # clockwise, by EXIF's orientation; the others mirror
_PLAUSIBLE = 1.25


class PhotoPoses(PoseSource):
    def __init__(self, source: Path) -> None:
        super().__init__()
        self._root = source if source.is_dir() else source.parent

    def pose_of(self, frame: Frame) -> Pose | None:
        pose, taken = self.read(frame)
        frame.taken = taken
        frame.utc = frame.utc or (taken if taken and taken.tzinfo else None)
        return pose if pose and pose.lat is not None else None

    def read(self, frame: Frame) -> tuple[Pose | None, datetime | None]:
        """The time has a zone only where the tags give one."""
        try:
            exif, gps, xmp, stored = _tags(self._root / frame.name)
        except Exception:  # Pillow raises many kinds, and the log already says if the pixels are unreadable
            return None, None
        size = frame.size or stored
        turns = _QUARTER_TURNS.get(exif.get(Base.Orientation) or 1)
        if turns is None:
            return _place(gps, xmp), _taken(exif)
        yaw, pitch, roll = _angles(xmp)
        lens = _lens(exif, xmp, size[::-1] if frame.size and turns % 2 else size)
        for _ in range(turns):  # as the pixels were, when they were read
            lens, stored = lens and _turned(lens, stored), stored[::-1]
            roll = None if pitch is None else wrapped((roll or 0) - 90)
        return replace(_place(gps, xmp), yaw_deg=yaw, pitch_deg=pitch, roll_deg=roll, lens=lens), _taken(exif)


def _tags(path: Path) -> tuple[Tags, Tags, dict[str, str], Size]:
    with open_picture(path) as picture:
        info, exif, gps = picture.info, dict[Any, Any](), dict[Any, Any]()
        if "exif" in info or picture.format == "TIFF":  # otherwise Pillow decodes a PNG in search of it
            whole = picture.getexif()
            exif, gps = {**whole, **whole.get_ifd(IFD.Exif)}, dict(whole.get_ifd(IFD.GPSInfo))
        segments = [content for _, content in getattr(picture, "applist", ()) if b"<rdf:" in content]
        packets = segments or [info.get("xmp") or info.get("XML:com.adobe.xmp") or exif.get(Base.XMLPacket)]
        text = "".join(
            each.decode(errors="replace") if isinstance(each, bytes) else str(each) for each in packets
        )
        size = picture.size
    xmp = {name.lower(): (a or b).strip() for name, a, b in _XMP_VALUE.findall(text)}
    if nested := _XMP_NESTED.search(text):
        xmp |= {f"ned/{name.lower()}": a or b for name, a, b in _XMP_VALUE.findall(nested[1])}
    return exif, gps, xmp, size


def _place(gps: Tags, xmp: dict[str, str]) -> Pose:
    plain = {name.partition(":")[2]: value for name, value in xmp.items()}
    lat = _degrees(gps.get(GPS.GPSLatitude), gps.get(GPS.GPSLatitudeRef))
    lon = _degrees(gps.get(GPS.GPSLongitude), gps.get(GPS.GPSLongitudeRef))
    # The XMP's has more decimals, and outlasts a conversion.
    own = _number(plain.get("gpslatitude")), _number(plain.get("gpslongitude", plain.get("gpslongtitude")))
    lat, lon = own if is_place(*own) else (lat, lon)
    has_fix = is_place(lat, lon) and str(gps.get(GPS.GPSStatus, "A"))[:1] != "V"
    altitude = _number(plain.get("absolutealtitude"))
    if altitude is None and (altitude := _number(gps.get(GPS.GPSAltitude))):
        altitude *= -1 if gps.get(GPS.GPSAltitudeRef) in (1, b"\1") else 1
    heights = (_number(plain[name]) for name in _HEIGHTS if name in plain)
    return Pose(
        lat=lat if has_fix else None,
        lon=lon if has_fix else None,
        height_m=next(heights, None),
        altitude_m=altitude,
        position_error_m=_RTK_M if _number(plain.get("rtkflag")) == _RTK_FIXED else None,
    )


def _angles(xmp: dict[str, str]) -> tuple[float | None, float | None, float | None]:
    for name, level in _ANGLES:
        yaw, pitch, roll = (_number(xmp.get(name.format(axis))) for axis in ("yaw", "pitch", "roll"))
        # Some aircraft write three zeros whatever the gimbal does.
        if pitch is not None and (yaw or pitch or roll or level):
            return None if yaw is None else yaw % 360, level - pitch, roll
    return None, None, None


def _lens(exif: Tags, xmp: dict[str, str], size: Size) -> Lens | None:
    """For the picture as it is stored. DJI's lens data is in pixels of the full size, which may be gone."""
    zoom = max(_number(exif.get(Base.DigitalZoomRatio)) or 1, 1)
    focal_35mm = _number(exif.get(Base.FocalLengthIn35mmFilm))
    aspect = 1.5 if str(exif.get(Base.Model)).startswith(_THREE_BY_TWO) else None
    nominal = focal_px(focal_35mm * zoom, size, aspect) if focal_35mm else None
    numbers = [_number(each) for each in xmp.get("drone-dji:dewarpdata", "").rpartition(";")[2].split(",")]
    dewarp = [each for each in numbers if each is not None]
    is_raw = len(dewarp) == 9 and not _number(xmp.get("drone-dji:dewarpflag"))
    calibrated = dewarp[0] if is_raw else _number(xmp.get("drone-dji:calibratedfocallength"))
    if not calibrated or calibrated < 0 or zoom > 1:
        return pinhole(nominal, size) if nominal else None
    centre = _number(xmp.get("drone-dji:calibratedopticalcenterx"))
    widths = centre and 2 * centre, _number(exif.get(Base.ExifImageWidth)), size[0]
    scales = [size[0] / width for width in widths if width]
    if nominal:
        scales = [each for each in scales if 1 / _PLAUSIBLE < each * calibrated / nominal < _PLAUSIBLE]
    scale = scales[0] if scales else (nominal or 0) / calibrated
    if not is_raw:
        return pinhole(calibrated * scale, size)
    fx, fy, dx, dy = (each * scale for each in dewarp[:4])
    return Lens(fx, fy, size[0] / 2 + dx, size[1] / 2 + dy, tuple(dewarp[4:]))


def _turned(lens: Lens, size: Size) -> Lens:
    """A quarter turn clockwise."""
    bend = lens.distortion and (
        *lens.distortion[:2],
        lens.distortion[3],
        -lens.distortion[2],
        lens.distortion[4],
    )
    return Lens(lens.fy, lens.fx, size[1] - lens.cy, lens.cx, bend)


def _taken(exif: Tags) -> datetime | None:
    with suppress(ValueError):
        taken = datetime.strptime(str(exif.get(Base.DateTimeOriginal))[:19], "%Y:%m:%d %H:%M:%S")
        fraction = re.match(r"\d*", str(exif.get(Base.SubsecTimeOriginal, "")).strip())
        taken = taken.replace(microsecond=int((fraction[0] if fraction else "").ljust(6, "0")[:6]))
        with suppress(ValueError):
            zone = datetime.strptime(str(exif.get(Base.OffsetTimeOriginal))[:6], "%z").tzinfo
            taken = taken.replace(tzinfo=zone).astimezone(timezone.utc)
        return taken
    return None


def _degrees(parts: Any, side: Any) -> float | None:
    """With no hemisphere, there is no telling where it is."""
    letter = (side.decode(errors="replace") if isinstance(side, bytes) else str(side or ""))[:1].upper()
    numbers = [_number(part) for part in (parts if isinstance(parts, tuple) else [parts])]
    if None in numbers or letter not in ("N", "S", "E", "W"):
        return None
    return (-1 if letter in "SW" else 1) * sum(abs(part or 0) / 60**at for at, part in enumerate(numbers))


def _number(value: Any) -> float | None:
    """XMP may give a fraction."""
    with suppress(TypeError, ValueError, ZeroDivisionError):
        top, _, bottom = value.partition("/") if isinstance(value, str) else (value, "", "")
        number = float(top) / float(bottom or 1)
        return number if math.isfinite(number) else None
    return None
