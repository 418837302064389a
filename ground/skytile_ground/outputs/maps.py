"""Objects, their paths, the flight, the coverage and the gaps, as GeoJSON, KML, KMZ and GPX. No heights."""

import html
import io
import json
import zipfile
from collections.abc import Callable, Collection
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np
import shapely
from shapely.geometry import mapping
from shapely.geometry.polygon import orient

from skytile_ground.markup import xml_text
from skytile_ground.objects.count import Findings
from skytile_ground.objects.coverage import Coverage, line_through
from skytile_ground.objects.gaps import SEARCHED_MEANS
from skytile_ground.objects.summary import TrackedObject

RADIUS_MEANS = "An object is within its radius 19 times in 20."
SIZE = "length_m", "width_m"
_DECIMALS = 8  # a mosaic may have pixels of a centimetre
_STYLES = {
    "path": ("ff0080ff", "00000000"),
    "flight": ("ffb0b0b0", "00000000"),
    "covered": ("8000c000", "3000c000"),
    "area": ("ffff6000", "00000000"),
    "gap": ("ff0000ff", "500000ff"),
}
_MOST_PICTURES = 2000


def paths_of(count: Findings) -> list[tuple[TrackedObject, Any]]:
    lines = ((each, line_through(np.array(each.path)[:, 1:])) for each in count.mapped if each.path)
    return [(each, line) for each, line in lines if not line.is_empty]


def geojson(count: Findings) -> bytes:
    """Only an object is a Point."""
    features = [
        _feature({"type": "Point", "coordinates": (each.lon, each.lat)}, "object", each.name, _marker(each))
        for each in count.mapped
    ]
    features += [
        _shape(line, "path", f"Path of {each.name}", object=each.id) for each, line in paths_of(count)
    ]
    if not count.flight.is_empty:
        features.append(_shape(count.flight, "flight", "Flight"))
    for band in count.coverage:
        outline = shapely.MultiPolygon([orient(part) for part in band.outline.geoms])
        facts: dict[str, Any] = {"cm_per_px": band.cm_per_px, "area_m2": band.area_m2}
        features.append(_shape(outline, "coverage", _title(band), "covered", **facts))
    if area := count.area:
        outline = shapely.MultiPolygon([orient(part) for part in area.outline.geoms])
        facts = {"searched_share": area.searched_share, "area_m2": area.area_m2}
        about = f"{area.summary} {SEARCHED_MEANS}"
        features.append(_shape(outline, "area", "Assigned area", description=about, **facts))
        features += [_shape(gap.outline, "gap", name, area_m2=gap.area_m2) for name, gap in area.named_gaps]
    start = json.dumps({"type": "FeatureCollection", "warnings": count.warnings})[:-1]
    return (start + ', "features": [\n' + ",\n".join(features) + "\n]}\n").encode()


def kmz(count: Findings) -> bytes:
    """With the pictures of the first objects, which in a search are the likeliest."""
    content, crops = io.BytesIO(), {each.id: each.crop for each in count.mapped[:_MOST_PICTURES] if each.crop}
    with zipfile.ZipFile(content, "w") as file:
        file.writestr(zipfile.ZipInfo("doc.kml"), kml(count, crops.keys()), zipfile.ZIP_DEFLATED, 1)
        for object_id, path in crops.items():
            file.writestr(zipfile.ZipInfo(f"files/{object_id}.jpg"), path.read_bytes())
    return content.getvalue()


def kml(count: Findings, pictured: Collection[int] = ()) -> bytes:
    """A description is read as HTML, so users' text is escaped there."""
    root = Element("kml", xmlns="http://www.opengis.net/kml/2.2")
    document = SubElement(root, "Document")
    if remarks := _remarks(count):
        _text(document, "description", "<br>".join(map(html.escape, remarks)))
    for name, (line, fill) in _STYLES.items():
        style = SubElement(document, "Style", id=name)
        _text(SubElement(style, "LineStyle"), "color", line)
        _text(SubElement(style, "PolyStyle"), "color", fill)
    folder = _named(document, "Folder", "Objects")
    for each in count.mapped:
        mark = _named(folder, "Placemark", each.name)
        picture = f'<img src="files/{each.id}.jpg" width="320"><br>' if each.id in pictured else ""
        _text(mark, "description", picture + _as_html(_summary(each)))
        data = SubElement(mark, "ExtendedData")
        for key, value in _facts(each).items():
            _text(SubElement(data, "Data", name=key), "value", str(value))
        _text(SubElement(mark, "Point"), "coordinates", f"{each.lon:.8f},{each.lat:.8f}")
    lines = [("path", f"Path of {each.name}", line) for each, line in paths_of(count)]
    if not count.flight.is_empty:
        lines.append(("flight", "Flight", count.flight))
    areas = [("covered", _title(band), band.outline) for band in count.coverage]
    folders = {"Paths": lines, "Coverage": areas}
    if area := count.area:
        gaps = (("gap", name, gap.outline) for name, gap in area.named_gaps)
        folders["Not searched"] = [("area", "Assigned area", area.outline), *gaps]
    for title, shapes in folders.items():
        folder = _named(document, "Folder", title)
        for style_name, name, shape in shapes:
            mark = _named(folder, "Placemark", name)
            _text(mark, "styleUrl", f"#{style_name}")
            _kml_parts(SubElement(mark, "MultiGeometry"), shape)
    return _xml(root)


def gpx(count: Findings) -> bytes:
    root = Element("gpx", version="1.1", creator="skytile", xmlns="http://www.topografix.com/GPX/1/1")
    if remarks := _remarks(count):
        _text(SubElement(root, "metadata"), "desc", _as_html("\n".join(remarks)))
    for each in count.mapped:
        point = SubElement(root, "wpt", lat=f"{each.lat:.8f}", lon=f"{each.lon:.8f}")
        # A handheld shows the comment, as plain text. Programs read the description as HTML.
        texts = {
            "name": each.name,
            "cmt": each.note,
            "desc": _as_html(_summary(each)),
            "type": each.class_name,
        }
        for tag in filter(texts.get, texts):
            _text(point, tag, texts[tag] or "")
    tracks = [(f"Path of {each.name}", line.geoms) for each, line in paths_of(count)]
    if count.area:
        tracks += [(name, shapely.get_rings(gap.outline)) for name, gap in count.area.named_gaps]
    for name, parts in tracks:
        track = _named(root, "trk", name)
        for part in parts:
            segment = SubElement(track, "trkseg")
            for lon, lat in part.coords:
                SubElement(segment, "trkpt", lat=f"{lat:.7f}", lon=f"{min(lon, 179.9999999):.7f}")
    return _xml(root)


WRITERS: dict[str, Callable[[Findings], bytes]] = {".gpx": gpx, ".kml": kml, ".kmz": kmz, ".geojson": geojson}


def _facts(each: TrackedObject) -> dict[str, Any]:
    facts = {"id": each.id, "class": each.class_name, "score": each.score, "sightings": each.sightings}
    facts |= {"radius_m": each.radius_m, "frame": each.frame, "moving": bool(each.path)}
    if each.length_m is not None:
        facts |= {key: getattr(each, key) for key in SIZE}
    return facts | {key: getattr(each, key) for key in ("review", "taken") if getattr(each, key)}


def _marker(each: TrackedObject) -> dict[str, Any]:
    """With the keys that CalTopo draws."""
    style = {"marker-symbol": "point", "marker-color": "#FF0000" if each.review else "#FFAA00"}
    note = {"note": each.note} if each.note else {}
    return {"name": each.name, **_facts(each), **note, "description": _as_html(_summary(each)), **style}


def _summary(each: TrackedObject) -> str:
    within = "Moving; last seen within" if each.path else "Within"
    found = "Marked in review." if each.marked else f"Score {each.score:.2f}, sightings {each.sightings}."
    parts = [
        f"{within} {each.radius_m:.1f} m.",
        found,
        each.taken and f"Seen {each.taken}.",
        each.review and not each.marked and "Accepted in review.",
        each.pinned and "Its pin was moved in review.",
        each.note and f"Note: {each.note}",
    ]
    return " ".join(part for part in parts if isinstance(part, str))


def _remarks(count: Findings) -> list[str]:
    return [*([count.area.summary, SEARCHED_MEANS] if count.area else []), *count.warnings]


def _title(band: Coverage) -> str:
    return f"Seen at {band.rounded_cm:g} cm a pixel"


def _as_html(text: str) -> str:
    return html.escape(text, quote=False)


def _shape(shape: Any, kind: str, title: str, style: str | None = None, **properties: Any) -> str:
    """KML's colours are opacity, blue, green and red."""
    for key, colour in zip(("stroke", "fill"), _STYLES[style or kind], strict=True):
        opacity, *bgr = bytes.fromhex(colour)
        properties |= {key: f"#{bytes(bgr[::-1]).hex().upper()}", f"{key}-opacity": round(opacity / 255, 2)}
    return _feature(
        mapping(shapely.transform(shape, lambda points: points.round(_DECIMALS))), kind, title, properties
    )


def _feature(geometry: Any, kind: str, title: str, properties: dict[str, Any]) -> str:
    properties = {"kind": kind, "title": title, **properties}
    return json.dumps({"type": "Feature", "geometry": geometry, "properties": properties})


def _kml_parts(parent: Element, shape: Any) -> None:
    for part in shapely.get_parts(shape):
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
