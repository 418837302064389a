"""Objects, their paths, the flight and the coverage, as GeoJSON, KML and GPX. None gives a height."""

import html
import json
from collections.abc import Callable
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np
import shapely
from shapely.geometry import mapping
from shapely.geometry.polygon import orient

from skytile_ground.markup import xml_text
from skytile_ground.objects.count import Count
from skytile_ground.objects.coverage import line_through
from skytile_ground.objects.summary import TrackedObject

RADIUS_MEANS = "An object is within its radius 19 times in 20."
SIZE = "length_m", "width_m"
_DECIMALS = 8  # a mosaic may have pixels of a centimetre
_STYLES = {
    "path": ("ff0080ff", "00000000"),
    "flight": ("ffffffff", "00000000"),
    "covered": ("8000c000", "3000c000"),
}


def paths_of(count: Count) -> list[tuple[TrackedObject, Any]]:
    lines = ((each, line_through(np.array(each.path)[:, 1:])) for each in count.mapped if each.path)
    return [(each, line) for each, line in lines if not line.is_empty]


def geojson(count: Count) -> bytes:
    """Only an object is a Point."""
    features = [
        _feature(shapely.Point(each.lon, each.lat), "object", {"name": each.name, **_facts(each)})
        for each in count.mapped
    ]
    features += [_feature(line, "path", {"object": each.id}) for each, line in paths_of(count)]
    if not count.flight.is_empty:
        features.append(_feature(count.flight, "flight", {}))
    for band in count.coverage:
        outline = shapely.MultiPolygon([orient(part) for part in band.outline.geoms])
        features.append(_feature(outline, "coverage", {"cm_per_px": band.cm_per_px, "area_m2": band.area_m2}))
    start = json.dumps({"type": "FeatureCollection", "warnings": count.warnings})[:-1]
    return (start + ', "features": [\n' + ",\n".join(features) + "\n]}\n").encode()


def kml(count: Count) -> bytes:
    """A description is read as HTML, so users' text is escaped there."""
    root = Element("kml", xmlns="http://www.opengis.net/kml/2.2")
    document = SubElement(root, "Document")
    if count.warnings:
        _text(document, "description", "<br>".join(map(html.escape, count.warnings)))
    for name, (line, fill) in _STYLES.items():
        style = SubElement(document, "Style", id=name)
        _text(SubElement(style, "LineStyle"), "color", line)
        _text(SubElement(style, "PolyStyle"), "color", fill)
    folder = _named(document, "Folder", "Objects")
    for each in count.mapped:
        mark = _named(folder, "Placemark", each.name)
        _text(mark, "description", _summary(each))
        data = SubElement(mark, "ExtendedData")
        for key, value in _facts(each).items():
            _text(SubElement(data, "Data", name=key), "value", str(value))
        _coordinates(SubElement(mark, "Point"), shapely.Point(each.lon, each.lat))
    lines = [("path", f"Path of {each.name}", line) for each, line in paths_of(count)]
    if not count.flight.is_empty:
        lines.append(("flight", "Flight", count.flight))
    areas = [("covered", f"Seen at {band.rounded_cm:g} cm a pixel", band.outline) for band in count.coverage]
    for title, shapes in (("Paths", lines), ("Coverage", areas)):
        folder = _named(document, "Folder", title)
        for style_name, name, shape in shapes:
            mark = _named(folder, "Placemark", name)
            _text(mark, "styleUrl", f"#{style_name}")
            _kml_parts(SubElement(mark, "MultiGeometry"), shape)
    return _xml(root)


def gpx(count: Count) -> bytes:
    root = Element("gpx", version="1.1", creator="skytile", xmlns="http://www.topografix.com/GPX/1/1")
    if count.warnings:
        _text(SubElement(root, "metadata"), "desc", html.escape("\n".join(count.warnings), quote=False))
    for each in count.mapped:
        point = SubElement(root, "wpt", lat=f"{each.lat:.8f}", lon=f"{each.lon:.8f}")
        for tag, text in (("name", each.name), ("desc", _summary(each)), ("type", each.class_name)):
            _text(point, tag, text)
    for each, line in paths_of(count):
        track = _named(root, "trk", f"Path of {each.name}")
        for part in line.geoms:
            segment = SubElement(track, "trkseg")
            for lon, lat in part.coords:
                SubElement(segment, "trkpt", lat=f"{lat:.7f}", lon=f"{min(lon, 179.9999999):.7f}")
    return _xml(root)


WRITERS: dict[str, Callable[[Count], bytes]] = {".geojson": geojson, ".kml": kml, ".gpx": gpx}


def _facts(each: TrackedObject) -> dict[str, Any]:
    values = each.to_dict()
    facts = {key: values[key] for key in ("id", "class", "score", "sightings", "radius_m", "frame")}
    facts["moving"] = bool(each.path)
    if each.length_m is not None:
        facts |= {key: values[key] for key in SIZE}
    if each.review:
        facts["review"] = each.review
    return facts


def _summary(each: TrackedObject) -> str:
    within = "Moving; last seen within" if each.path else "Within"
    text = f"{within} {each.radius_m:.1f} m. Score {each.score:.2f}, sightings {each.sightings}."
    return f"{text} Accepted in review." if each.review else text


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
    _text(parent, "coordinates", " ".join(f"{lon:.8f},{lat:.8f}" for lon, lat in shape.coords))


def _named(parent: Element, tag: str, name: str) -> Element:
    element = SubElement(parent, tag)
    _text(element, "name", name)
    return element


def _text(parent: Element, tag: str, text: str) -> None:
    SubElement(parent, tag).text = xml_text(text)


def _xml(root: Element) -> bytes:
    indent(root, " ")
    return tostring(root, "utf-8", xml_declaration=True) + b"\n"
