"""Objects, their paths, the flight and the coverage, as GeoJSON, KML and GPX. None gives a height."""

import html
import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np
import shapely
from shapely.geometry import mapping
from shapely.geometry.polygon import orient

from skytile_ground.objects.coverage import Coverage, line_through
from skytile_ground.objects.summary import TrackedObject
from skytile_ground.outputs.markup import xml_text

RADIUS_MEANS = "An object is within its radius 19 times in 20."
_DECIMALS = 7
_STYLES = {
    "path": ("ff0080ff", "00000000"),
    "flight": ("ffffffff", "00000000"),
    "covered": ("8000c000", "3000c000"),
}


@dataclass(frozen=True)
class Map:
    objects: Sequence[TrackedObject]
    """Each has a position."""
    coverage: Sequence[Coverage]
    flight: Any
    warnings: Sequence[str] = ()

    @property
    def paths(self) -> Iterable[tuple[TrackedObject, Any]]:
        lines = ((each, line_through(np.array(each.path)[:, 1:])) for each in self.objects if each.path)
        return ((each, line) for each, line in lines if not line.is_empty)


def geojson(chart: Map) -> bytes:
    """Only an object is a Point."""
    features = [
        _feature(shapely.Point(each.lon, each.lat), "object", {"name": _name(each), **_facts(each)})
        for each in chart.objects
    ]
    features += [_feature(line, "path", {"object": each.id}) for each, line in chart.paths]
    features += [] if chart.flight.is_empty else [_feature(chart.flight, "flight", {})]
    for band in chart.coverage:
        outline = shapely.MultiPolygon([orient(part) for part in band.outline.geoms])
        features.append(_feature(outline, "coverage", {"cm_per_px": band.cm_per_px, "area_m2": band.area_m2}))
    start = json.dumps({"type": "FeatureCollection", "warnings": list(chart.warnings)})[:-1]
    return (start + ', "features": [\n' + ",\n".join(features) + "\n]}\n").encode()


def kml(chart: Map) -> bytes:
    """A description is read as HTML, so users' text is escaped there."""
    root = Element("kml", xmlns="http://www.opengis.net/kml/2.2")
    document = SubElement(root, "Document")
    if chart.warnings:
        _text(document, "description", "<br>".join(map(html.escape, chart.warnings)))
    for name, (line, fill) in _STYLES.items():
        style = SubElement(document, "Style", id=name)
        _text(SubElement(style, "LineStyle"), "color", line)
        _text(SubElement(style, "PolyStyle"), "color", fill)
    folder = _named(document, "Folder", "Objects")
    for each in chart.objects:
        mark = _named(folder, "Placemark", _name(each))
        _text(mark, "description", _summary(each))
        data = SubElement(mark, "ExtendedData")
        for key, value in _facts(each).items():
            _text(SubElement(data, "Data", name=key), "value", str(value))
        _coordinates(SubElement(mark, "Point"), shapely.Point(each.lon, each.lat))
    lines = [("path", f"Path of {_name(each)}", line) for each, line in chart.paths]
    lines += [] if chart.flight.is_empty else [("flight", "Flight", chart.flight)]
    areas = [("covered", f"Seen at {band.cm_per_px:g} cm a pixel", band.outline) for band in chart.coverage]
    for title, shapes in (("Paths", lines), ("Coverage", areas)):
        folder = _named(document, "Folder", title)
        for style_name, name, shape in shapes:
            mark = _named(folder, "Placemark", name)
            _text(mark, "styleUrl", f"#{style_name}")
            _kml_parts(SubElement(mark, "MultiGeometry"), shape)
    return _xml(root)


def gpx(chart: Map) -> bytes:
    root = Element("gpx", version="1.1", creator="skytile", xmlns="http://www.topografix.com/GPX/1/1")
    if chart.warnings:
        _text(SubElement(root, "metadata"), "desc", html.escape("\n".join(chart.warnings), quote=False))
    for each in chart.objects:
        point = SubElement(root, "wpt", lat=f"{each.lat:.7f}", lon=f"{each.lon:.7f}")
        for tag, text in (("name", _name(each)), ("desc", _summary(each)), ("type", each.class_name)):
            _text(point, tag, text)
    for each, line in chart.paths:
        track = _named(root, "trk", f"Path of {_name(each)}")
        for part in line.geoms:
            segment = SubElement(track, "trkseg")
            for lon, lat in part.coords:
                SubElement(segment, "trkpt", lat=f"{lat:.7f}", lon=f"{min(lon, 179.9999999):.7f}")
    return _xml(root)


WRITERS: dict[str, Callable[[Map], bytes]] = {".geojson": geojson, ".kml": kml, ".gpx": gpx}


def _facts(each: TrackedObject) -> dict[str, Any]:
    values = each.to_dict()
    return {key: values[key] for key in ("id", "class", "score", "sightings", "radius_m", "frame")} | {
        "moving": bool(each.path),
        **({"review": each.review} if each.review else {}),
    }


def _name(each: TrackedObject) -> str:
    return f"{each.class_name} {each.id}"


def _summary(each: TrackedObject) -> str:
    where = (
        f"Moving; last seen within {each.radius_m:.1f} m" if each.path else f"Within {each.radius_m:.1f} m"
    )
    review = " Accepted in review." * bool(each.review)
    return f"{where}. Score {each.score:.2f}, sightings {each.sightings}.{review}"


def _feature(shape: Any, kind: str, properties: dict[str, Any]) -> str:
    geometry = mapping(shapely.transform(shape, lambda points: points.round(_DECIMALS)))
    return json.dumps({"type": "Feature", "geometry": geometry, "properties": {"kind": kind, **properties}})


def _kml_parts(parent: Element, shape: Any) -> None:
    for part in shape.geoms:
        element = SubElement(parent, part.geom_type)
        _text(element, "tessellate", "1")
        if part.geom_type == "LineString":
            _coordinates(element, part)
            continue
        for side, ring in (("outer", part.exterior), *(("inner", each) for each in part.interiors)):
            _coordinates(SubElement(SubElement(element, f"{side}BoundaryIs"), "LinearRing"), ring)


def _coordinates(parent: Element, shape: Any) -> None:
    _text(parent, "coordinates", " ".join(f"{lon:.7f},{lat:.7f}" for lon, lat in shape.coords))


def _named(parent: Element, tag: str, name: str) -> Element:
    element = SubElement(parent, tag)
    _text(element, "name", name)
    return element


def _text(parent: Element, tag: str, text: str) -> None:
    SubElement(parent, tag).text = xml_text(text)


def _xml(root: Element) -> bytes:
    indent(root, " ")
    return tostring(root, "utf-8", xml_declaration=True) + b"\n"
