"""Photos with a drone's tags."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import PIL.Image
from PIL.ExifTags import GPS, IFD, Base

from skytile_edge.boxes import Image

DJI = {
    "RelativeAltitude": "+40.0",
    "AbsoluteAltitude": "+490.0",
    "GimbalYawDegree": "-135.0",
    "GimbalPitchDegree": "-60.0",
    "GimbalRollDegree": "+0.0",
}


def attributes(prefix: str, values: Mapping[str, object]) -> str:
    return (
        "<rdf:Description " + " ".join(f'{prefix}:{name}="{value}"' for name, value in values.items()) + "/>"
    )


def write_photo(
    path: Path,
    xmp: str | None = None,
    place: tuple[float, float] | None = (47.0, 8.0),
    pixels: Image | None = None,
    orientation: int = 1,
    quality: int = 75,
    **tags: object,
) -> Path:
    """`pixels` are grey or RGB."""
    exif = PIL.Image.Exif()
    exif[Base.Orientation] = orientation
    exif.update({Base[name]: tags.pop(name) for name in ("Make", "Model") if name in tags})
    exif[IFD.Exif] = {Base[name]: value for name, value in ({"FocalLengthIn35mmFilm": 24} | tags).items()}
    if place:
        lat, lon = place
        exif[IFD.GPSInfo] = {
            **{GPS.GPSLatitudeRef: "NS"[bool(lat < 0)], GPS.GPSLatitude: _parts(abs(lat))},
            **{GPS.GPSLongitudeRef: "EW"[bool(lon < 0)], GPS.GPSLongitude: _parts(abs(lon))},
        }
    path.parent.mkdir(parents=True, exist_ok=True)
    PIL.Image.fromarray(np.full((144, 192), 90, np.uint8) if pixels is None else pixels).save(
        path, exif=exif, quality=quality
    )
    xmp = attributes("drone-dji", DJI) if xmp is None else xmp
    packet = f"http://ns.adobe.com/xap/1.0/\0<rdf:RDF>{xmp}</rdf:RDF>".encode()
    return with_segments(path, packet)


def _parts(angle: float) -> tuple[int, int, float]:
    return int(angle), int(angle * 60 % 60), round(angle * 3600 % 60, 5)


def with_segments(path: Path, *segments: bytes) -> Path:
    content = path.read_bytes()
    marked = (b"\xff\xe1" + (len(each) + 2).to_bytes(2, "big") + each for each in segments)
    path.write_bytes(content[:2] + b"".join(marked) + content[2:])
    return path
