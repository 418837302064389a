"""A photo's EXIF and XMP, as numbers and text."""

import math
import re
from collections import ChainMap
from contextlib import suppress
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from PIL.ExifTags import IFD, Base

from skytile_edge.sources.image_files import open_picture
from skytile_ground.pose.xmp import Packet, jpeg_packets

_DATE = re.compile(r"(\d{4})\D(\d\d)\D(\d\d)\D(\d\d):?(\d\d):?(\d\d)(?:\.(\d+))?(Z|[-+]\d\d:?\d\d)?")


class Tags:
    def __init__(self, path: Path) -> None:
        self.exif: dict[Any, Any] = {}
        self.gps: dict[Any, Any] = {}
        with open_picture(path) as picture:
            info, self.size = picture.info, picture.size
            if "exif" in info or picture.format == "TIFF":  # otherwise Pillow decodes a PNG in search of it
                whole = picture.getexif()
                self.exif, self.gps = {**whole, **whole.get_ifd(IFD.Exif)}, dict(whole.get_ifd(IFD.GPSInfo))
            packets = jpeg_packets(content for _, content in getattr(picture, "applist", ()))
        packet = info.get("xmp") or info.get("XML:com.adobe.xmp") or self.exif.get(Base.XMLPacket)
        parsed = [Packet(each) for each in packets]
        if not parsed and isinstance(packet, bytes | str):
            parsed = [Packet(packet)]
        self.xmp = ChainMap(*(each.values for each in parsed))
        self.is_damaged = not all(each.is_whole for each in parsed)
        self.make, self.model = text(self.get("Make")), text(self.get("Model"))

    def get(self, name: str) -> Any:
        """An XMP property, by `prefix:Name`; or an EXIF tag, which a converted copy may keep in XMP."""
        key = name.lower()
        if ":" in name:
            return self.xmp.get(key)
        return self.exif.get(Base[name]) or self.xmp.get(f"exif:{key}") or self.xmp.get(f"tiff:{key}")

    def number(self, *names: str) -> float | None:
        """Of the first that has one."""
        return next((value for name in names if (value := number(self.get(name))) is not None), None)

    def numbers(self, name: str, count: int) -> list[float] | None:
        """A list of just so many. DJI puts a date and a semicolon first."""
        values = [number(each) for each in text(self.get(name)).rpartition(";")[2].split(",")]
        return [each or 0.0 for each in values] if len(values) == count and None not in values else None

    @property
    def taken(self) -> datetime | None:
        """It has a zone only where the tags give one."""
        for kind in ("Original", "Digitized"):
            if date := _DATE.match(text(self.get(f"DateTime{kind}"))):
                fraction = date[7] or re.split(r"\D", text(self.get(f"SubsecTime{kind}")))[0]
                with suppress(ValueError):
                    taken = datetime.strptime("".join(date.groups()[:6]), "%Y%m%d%H%M%S")
                    taken = taken.replace(microsecond=int(fraction.ljust(6, "0")[:6]))
                    with suppress(ValueError, OverflowError):
                        zone = datetime.strptime(date[8] or text(self.get(f"OffsetTime{kind}")), "%z").tzinfo
                        taken = taken.replace(tzinfo=zone).astimezone(timezone.utc)
                    return taken
        return None


def text(value: Any) -> str:
    """Cameras pad theirs with NULs."""
    whole = value.decode(errors="replace") if isinstance(value, bytes) else str(value or "")
    return whole.partition("\0")[0].strip()


def number(value: Any) -> float | None:
    """XMP may give a fraction."""
    with suppress(TypeError, ValueError, ZeroDivisionError):
        top, _, bottom = value.partition("/") if isinstance(value, str) else (value, "", "")
        result = float(top) / float(bottom or 1)
        return result if math.isfinite(result) else None
    return None
