"""A map to print and carry: the ground that was seen, the gaps, the flight and the finds. It is an SVG."""

import math
from collections.abc import Sequence
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
import shapely

from skytile_edge.boxes import Floats
from skytile_ground.geometry.earth import Plane
from skytile_ground.objects.count import Findings
from skytile_ground.objects.coverage import PERSON_CM
from skytile_ground.objects.summary import TrackedObject
from skytile_ground.outputs.maps import paths_of
from skytile_study.report.parts import Picture, embedded

_WIDTH, _TALLEST, _MARGIN, _LETTER = 900, 800, 40, 13
_SEEN, _GAP, _ACCEPTED, _OPEN = "#188038", "#d93025", "#1a73e8", "#202124"
_CAPTION = (
    "North is up. Green was searched, and pale green was seen too coarsely to show a person. {}A circle is a "
    "find's radius, and blue finds were accepted. A number is left out where there is no room for it."
)


def sketch(findings: Findings, best: Sequence[TrackedObject]) -> Picture:
    """The `best` get their radii and their numbers."""
    area, mapped = findings.area, findings.mapped
    places = np.reshape([(each.lon, each.lat) for each in mapped], (-1, 2))
    shapes = [
        findings.flight,
        *(band.outline for band in findings.coverage),
        *([area.outline] if area else []),
    ]
    every = np.vstack([places, shapely.get_coordinates(shapes)])
    plane = Plane(*every[0, ::-1].tolist())
    metres = plane.to_xy(*every.T[::-1]) * (1, -1)
    middle, span = (metres.min(axis=0) + metres.max(axis=0)) / 2, np.ptp(metres, axis=0).clip(30)
    scale = float(((np.array([_WIDTH, _TALLEST]) - 2 * _MARGIN) / span).min())
    height = round(span[1] * scale) + 2 * _MARGIN

    def on_paper(lon_lat: Floats) -> Floats:
        return ((plane.to_xy(*lon_lat.T[::-1]) * (1, -1) - middle) * scale + (_WIDTH / 2, height / 2)).round(
            1
        )

    svg = Element("svg", xmlns="http://www.w3.org/2000/svg", viewBox=f"0 0 {_WIDTH} {height}")
    svg.attrib |= {"font-family": "sans-serif", "font-size": str(_LETTER), "fill-rule": "evenodd"}

    def draw(shape: Any, style: str) -> None:
        parts = shapely.get_parts(shapely.simplify(shapely.transform(shape, on_paper), 0.3))
        lines = (line for part in parts for line in (shapely.get_rings(part) if part.area else [part]))
        points = (" ".join(map(str, shapely.get_coordinates(line).ravel().tolist())) for line in lines)
        SubElement(svg, "path", d=" ".join(f"M{each}" for each in points), style=style)

    for band in findings.coverage:
        draw(band.outline, f"fill:{_SEEN};opacity:{0.3 if band.cm_per_px <= PERSON_CM else 0.1}")
    if area:
        draw(
            shapely.MultiPolygon([gap.outline for gap in area.gaps]),
            f"fill:{_GAP};fill-opacity:.35;stroke:{_GAP}",
        )
        draw(area.outline, f"fill:none;stroke:{_OPEN};stroke-width:2;stroke-dasharray:8 4")
    draw(findings.flight, "fill:none;stroke:#5f6368")
    for _, line in paths_of(findings):
        draw(line, "fill:none;stroke:#e37400")

    spots = dict(zip((each.id for each in mapped), on_paper(places).tolist(), strict=True))
    dots = " ".join(f"M{x} {y}h0" for x, y in spots.values())
    SubElement(svg, "path", d=dots, style=f"stroke:{_OPEN};stroke-width:4;stroke-linecap:round")
    taken: list[tuple[float, float, float]] = []
    for each in best:
        (x, y), colour, wide = (
            spots[each.id],
            _ACCEPTED if each.review else _OPEN,
            0.65 * _LETTER * len(str(each.id)),
        )
        radius = f"{max((each.radius_m or 0) * scale, 3):.1f}"
        style = f"fill:none;stroke:{colour};stroke-width:{2 if each.review else 0.4}"
        SubElement(svg, "circle", cx=str(x), cy=str(y), r=radius, style=style)
        if not any(x < right and left < x + wide and abs(y - line) < _LETTER for left, right, line in taken):
            taken.append((x, x + wide + 3, y))
            SubElement(svg, "text", x=str(x + 3), y=str(y - 3), fill=colour).text = str(each.id)

    power = 10 ** math.floor(math.log10(150 / scale))
    bar_m = next(each * power for each in (5, 2, 1) if each * power * scale <= 150)
    SubElement(svg, "path", d=f"M10 {height - 8}h{bar_m * scale:.1f}", style=f"stroke:{_OPEN};stroke-width:3")
    SubElement(svg, "text", x="10", y=str(height - 14)).text = f"{bar_m:g} m"
    caption = _CAPTION.format("Red is in the assigned area, and was not searched. " if area else "")
    return embedded(tostring(svg), "svg+xml", caption)
