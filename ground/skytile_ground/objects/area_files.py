"""Reads an assigned area from GeoJSON, KML, KMZ or GPX, as CalTopo and Google Earth write them."""

import json
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import shapely

from skytile_edge.boxes import Floats
from skytile_edge.declaration import StrPath
from skytile_edge.errors import InputError, gist
from skytile_edge.formats.text import read_text
from skytile_ground.geometry.earth import Plane
from skytile_ground.objects.coverage import areas_of, on_earth

MAX_BYTES, MAX_SPAN_KM = 32 << 20, 500
_CLOSED_SHARE, _SMALLEST_M2 = 0.02, 1.0

_Shape = tuple[bool, list[Any]]
"""Whether it is a polygon and no line; and its rings of longitudes and latitudes, the outer one first."""


def area_wkt(given: StrPath) -> str | None:
    """Of what `--area` names, as a count or a search keeps it."""
    return None if str(given) == "none" else read_area(Path(given)).wkt


def read_area(path: Path) -> Any:
    """All of the file's polygons, as one shapely geometry in longitude and latitude.

    GPX has no polygons. So in a file with none, the closed lines count; or else its only line, closed.
    """
    try:
        text = _text(path).strip()
        found = (
            _of_json(json.loads(text)) if text[:1] in ("{", "[") else _of_xml(ElementTree.fromstring(text))
        )
        shapes = [(is_polygon, [_ring(path, each) for each in rings]) for is_polygon, rings in found if rings]
    except InputError:
        raise
    except (ValueError, TypeError, LookupError, SyntaxError, RecursionError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is not whole GeoJSON, KML, KMZ or GPX ({gist(error)}).") from None
    if not (shapes := [shape for shape in shapes if len(shape[1][0]) >= 3]):
        raise InputError(f"{path} holds no polygon or closed line. Export the area itself, and not a marker.")

    plane = Plane(*shapes[0][1][0][0, ::-1].tolist())
    flat = [(is_polygon, [plane.to_xy(*ring.T[::-1]) for ring in rings]) for is_polygon, rings in shapes]
    polygons = [rings for is_polygon, rings in flat if is_polygon]
    polygons = polygons or [rings for _, rings in flat if _is_closed(rings[0])]
    if not polygons and len(flat) == 1 and shapely.LinearRing(flat[0][1][0]).is_simple:
        polygons = [flat[0][1]]
    if not polygons:
        raise InputError(f"{path} holds only lines that do not close. Export the area alone, as a polygon.")
    parts = [shapely.Polygon(outer, [each for each in holes if len(each) >= 3]) for outer, *holes in polygons]
    area = areas_of(shapely.union_all([areas_of(part) for part in shapely.make_valid(parts)]))
    if area.area < _SMALLEST_M2:
        raise InputError(f"The outline in {path} holds no ground.")
    if np.ptp(np.reshape(area.bounds, (2, 2)), axis=0).max() > 1000 * MAX_SPAN_KM:
        raise InputError(f"The area in {path} spans over {MAX_SPAN_KM} km, which is the limit.")
    return areas_of(on_earth(area, plane))


def _text(path: Path) -> str:
    if not zipfile.is_zipfile(path):
        return read_text(path, MAX_BYTES)
    with zipfile.ZipFile(path) as file:
        inner = next((each for each in file.infolist() if each.filename.lower().endswith(".kml")), None)
        if not inner or inner.file_size > MAX_BYTES:
            raise InputError(f"{path} holds no KML file of up to {MAX_BYTES >> 20} MiB.")
        return file.read(inner).decode("utf-8-sig", "replace")


def _ring(path: Path, points: list[Any]) -> Floats:
    """CalTopo adds a height and a time to each point."""
    ring = np.array([point[:2] for point in points], float).reshape(len(points), 2)
    if not (np.abs(ring) <= (360, 90)).all():
        raise InputError(
            f"{path} has coordinates that are not a longitude and a latitude, in that order. Export it in "
            "degrees, on WGS 84."
        )
    return ring


def _is_closed(xy: Floats) -> bool:
    return bool(np.hypot(*(xy[0] - xy[-1])) <= _CLOSED_SHARE * np.hypot(*np.diff(xy, axis=0).T).sum())


def _of_json(value: Any) -> Iterator[_Shape]:
    if isinstance(value, list):
        for each in value:
            yield from _of_json(each)
    elif isinstance(value, dict):
        kind = str(value.get("type")).lower()
        if kind.endswith(("polygon", "linestring")):
            for part in value["coordinates"] if kind.startswith("multi") else [value["coordinates"]]:
                yield (True, part) if kind.endswith("polygon") else (False, [part])
        else:
            yield from _of_json([value.get(key) for key in ("features", "geometry", "geometries")])


def _of_xml(root: ElementTree.Element) -> Iterator[_Shape]:
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    for polygon in root.iter("polygon"):
        sides = (f"{side}boundaryis//coordinates" for side in ("outer", "inner"))
        yield True, [_kml_points(each) for side in sides for each in polygon.iterfind(side)]
    for line in (*root.iterfind(".//linestring"), *root.iterfind(".//placemark/linearring")):
        yield False, [_kml_points(each) for each in line.iterfind("coordinates")]
    for line in (*root.iter("trkseg"), *root.iter("rte")):
        points = (each.attrib for each in line if each.tag in ("trkpt", "rtept"))
        yield False, [[(each["lon"], each["lat"]) for each in points]]


def _kml_points(coordinates: ElementTree.Element) -> list[list[str]]:
    points = [each.split(",") for each in re.sub(r"\s*,\s*", ",", coordinates.text or "").split()]
    if any(len(each) not in (2, 3) for each in points):
        raise ValueError("a point is not longitude,latitude,height, with decimal points")
    return points
