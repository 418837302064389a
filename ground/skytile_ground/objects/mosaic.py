"""The count of a mosaic: its chips' boxes are joined across their seams, as those of a frame's tiles are."""

from dataclasses import replace

import numpy as np
import shapely

from skytile_edge.boxes import Floats, Ints
from skytile_edge.formats.predictions import Predictions
from skytile_edge.tiling.plan import Window
from skytile_edge.tiling.seams import join_at_seams
from skytile_ground.alignment.marks import members
from skytile_ground.geometry.earth import Plane
from skytile_ground.geometry.georeference import Georeference, in_grid
from skytile_ground.objects.count import Count
from skytile_ground.objects.coverage import Coverage, areas_of, on_earth
from skytile_ground.objects.projection import Projection
from skytile_ground.objects.sightings import Sightings
from skytile_ground.objects.summary import summarise

_SMOOTH_PX, _STRAIGHT_PX = 24, 2000


def count_mosaic(run: Predictions, views: Floats, gps_error_m: float | None) -> Count:
    """`views` are the windows that ran, as `coverage` takes them."""
    assert run.info.mosaic
    earth = Georeference(run.info.mosaic, gps_error_m)
    windows = np.array([run.chips[name].window if name in run.chips else (0,) * 4 for name in run.frames])
    boxes = run.boxes[(run.boxes.score >= run.conf - 1e-5) & windows[run.boxes.frame].any(axis=1)]
    rows = in_grid(boxes.rows_with_corners, windows[boxes.frame, :2])
    first: Ints = np.arange(len(rows))
    shown, chip = np.unique(boxes.frame, return_inverse=True)
    if len(shown) > 1:
        tiles = [rows[own] for own in members(chip, len(shown))]
        rows, first = join_at_seams(tiles, [Window(*each) for each in windows[shown].tolist()])
    firsts, ids = np.unique(first, return_inverse=True)
    seen = replace(run, boxes=replace(boxes, track_id=ids + 1))
    objects, best = summarise(seen, has_voted=False)
    ground, sizes_m = earth.of_boxes(rows[firsts])
    objects = [
        replace(each, lat=lat, lon=lon, radius_m=radius_m, length_m=length_m, width_m=width_m)
        for each, (lat, lon, radius_m), (length_m, width_m) in zip(
            objects, ground.round(8).tolist(), sizes_m.round(3).tolist(), strict=True
        )
    ]
    projection = Projection.of_mosaic(run.info.mosaic, windows, earth.radius_m, run)
    coverage = _coverage(run, views, windows, earth)
    return Count(objects, best, Sightings.of(seen), None, projection, coverage=coverage)


def _coverage(run: Predictions, views: Floats, windows: Floats, earth: Georeference) -> list[Coverage]:
    grid, parts = run.info.mosaic, []
    assert grid
    frames, frame = np.unique(views[:, 0].astype(int), return_inverse=True)
    for at, own in zip(frames.tolist(), members(frame, len(frames)), strict=False):
        if chip := run.chips.get(run.frames[at]):
            ran, empty = (
                shapely.union_all(shapely.box(*(np.reshape(each, (-1, 4)) + np.tile(windows[at, :2], 2)).T))
                for each in (views[own, 1:5], chip.empty)
            )
            parts.append(shapely.difference(ran, empty))
    if (searched := shapely.union_all(parts)).is_empty:
        return []
    outline = shapely.segmentize(shapely.simplify(searched, _SMOOTH_PX), _STRAIGHT_PX)
    plane = Plane(*earth.lon_lat(np.divide([grid.size], 2))[0, ::-1].tolist())
    flat = areas_of(
        shapely.make_valid(shapely.transform(outline, lambda xy: plane.to_xy(*earth.lon_lat(xy).T[::-1])))
    )
    cm_per_px = 100 * max(grid.px_m / min(views[:, 5].min(), 1), grid.own_px_m)
    return [Coverage(round(float(cm_per_px), 2), round(flat.area), areas_of(on_earth(flat, plane)))]
