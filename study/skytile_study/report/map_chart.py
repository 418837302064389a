"""A map as a figure for a paper."""

import warnings
from collections import defaultdict
from typing import Any

import shapely
from shapely.geometry.polygon import orient

from skytile_edge.boxes import Floats
from skytile_edge.libraries import library
from skytile_ground.geometry.earth import Plane
from skytile_ground.objects.count import Findings
from skytile_ground.objects.summary import TrackedObject
from skytile_ground.outputs.maps import paths_of
from skytile_study.report.figures import Plot, as_label, new_figure, with_legend
from skytile_study.report.parts import Chart

_CROWD = 600
_CLASS_COLOURS = "#d93025", "#1a73e8", "#9334e6", "#202124", "#b06000", "#e52592"
_CORNERS = (
    (2, 2, "left", "bottom"),
    (-2, 2, "right", "bottom"),
    (2, -2, "left", "top"),
    (-2, -2, "right", "top"),
)


def map_chart(name: str, count: Findings, best: list[TrackedObject]) -> Chart:
    """The `best` get their radii and their ids."""
    points = [shapely.Point(each.lon, each.lat) for each in count.mapped]
    shapes = [*points, count.flight, *(band.outline for band in count.coverage)]
    lon, lat = shapely.get_coordinates(shapes)[0].tolist()
    plane = Plane(lat, lon)

    def metres(shape: Any) -> Floats:
        return plane.to_xy(*shapely.get_coordinates(shape).T[::-1])

    figure, axes = new_figure("metres east", "metres north", height=7)
    path, patches = library("matplotlib.path").Path, library("matplotlib.patches")
    for index, band in enumerate(count.coverage):
        rings = shapely.get_rings([orient(part) for part in band.outline.geoms])  # holes must run clockwise
        outline = path.make_compound_path(*(path(metres(ring), closed=True) for ring in rings))
        shade = 0.4 * (1 - index / (len(count.coverage) + 0.5))
        label = f"up to {band.rounded_cm:g} cm a pixel"
        axes.add_patch(patches.PathPatch(outline, facecolor="#188038", alpha=shade, linewidth=0, label=label))
    for line in count.flight.geoms:
        axes.plot(*metres(line).T, color="#5f6368", linewidth=1, label="flight")
    for line in shapely.get_parts([lines for _, lines in paths_of(count)]):
        axes.plot(*metres(line).T, color="#e37400", linewidth=1, label="a moving object")

    xy = dict(zip((each.id for each in count.mapped), metres(points).tolist(), strict=True))
    by_class, colours = defaultdict(list), {}
    for each in count.mapped:
        by_class[each.class_name].append(xy[each.id])
    for index, (class_name, own) in enumerate(by_class.items()):
        colours[class_name] = _CLASS_COLOURS[index % len(_CLASS_COLOURS)]
        style = {"color": colours[class_name], "rasterized": len(own) > _CROWD}
        axes.scatter(*zip(*own, strict=True), s=8, label=as_label(class_name), zorder=3, **style)
    for each in best:
        colour = colours[each.class_name]
        axes.add_patch(patches.Circle(xy[each.id], each.radius_m, fill=False, color=colour, linewidth=0.6))
    axes.autoscale_view()
    axes.set_aspect("equal", "datalim")
    with_legend(figure, columns=4)
    _write_ids(axes, {each.id: xy[each.id] for each in best})

    rows = [(each.class_name, *xy[each.id], each.radius_m, each.id) for each in count.mapped]
    caption = (
        f"Metres from {lat:.6f}, {lon:.6f}. North is up, and a circle is an object's radius. "
        "An id is left out where there is no room for it."
    )
    return Chart(name, Plot(figure, ("class", "east_m", "north_m", "radius_m", "id"), rows), caption)


def _write_ids(axes: Any, places: dict[int, list[float]]) -> None:
    """Each at the first corner of its point where it covers no earlier one."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # as when it is saved
        axes.figure.draw_without_rendering()  # which settles the layout and the scale
    taken: list[Any] = []
    for object_id, xy in places.items():
        for right, up, ha, va in _CORNERS:
            style = {"ha": ha, "va": va, "fontsize": 7, "in_layout": False}
            text = axes.annotate(object_id, xy, (right, up), textcoords="offset points", **style)
            extent = text.get_window_extent().padded(2)  # or two ids would read as one
            if not extent.count_overlaps(taken):
                taken.append(extent)
                break
            text.remove()
