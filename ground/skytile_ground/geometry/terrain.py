"""The ground's heights, in any CRS and of any size. Only the patch about the aircraft is in memory."""

import math
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from skytile_edge.boxes import Floats, Ints
from skytile_edge.sources.rasters import WGS_84, reprojected
from skytile_ground.geometry.earth import Plane, metres_per_degree, wrapped
from skytile_ground.geometry.elevation import Elevation

REACH_M = 2000.0
"""No ray is followed farther."""
_PATCH_DEG, _PATCH_M, _PATCH_PX = 0.01, REACH_M + 600, 2048
_FEWEST_STEPS, _MAX_STEPS, _RAYS_AT_ONCE = 8, 256, 8192


class _Grid(NamedTuple):
    heights: Floats
    low: float
    high: float


class _Patch(NamedTuple):
    grid: _Grid
    plane: Plane
    origin: Floats
    steps: Floats
    """From metres east and north on the plane to columns and rows: `origin + xy @ steps`."""


class Terrain:
    def __init__(self, path: Path) -> None:
        self.path, self._file = path, Elevation(path)
        self._patch, self._grid = lru_cache(16)(self._patch_at), lru_cache(4)(self._read)
        self.cell_m = 0.0
        """The coarsest that has been read."""

    def height_at(self, lat: float, lon: float) -> float:
        return float(self.heights_at(np.array([lat]), np.array([lon]))[0])

    def heights_at(self, lat: Floats, lon: Floats) -> Floats:
        """NaN in a hole, or off the edge."""
        heights = np.full(len(lat), np.nan)
        for patch, own, start in self._by_patch(lat, lon, np.isfinite(lat + lon)):
            heights[own] = _sampled(patch.grid, start[:, :1], start[:, 1:])[:, 0]
        return heights

    def meet(self, lat: Floats, lon: Floats, altitude_m: Floats, slope: Floats) -> tuple[Floats, Floats]:
        """How far each ray drops until it first meets the ground, and how fast it closes: 1 on the flat."""
        drop, closing = np.full(len(lat), np.nan), np.ones(len(lat))
        for patch, own, start in self._by_patch(lat, lon, np.isfinite(lat + lon + altitude_m + slope[:, 0])):
            drop[own], closing[own] = _march(patch, start, altitude_m[own], slope[own])
        return drop, closing

    def _by_patch(self, lat: Floats, lon: Floats, is_known: Any) -> Iterator[tuple[_Patch, Ints, Floats]]:
        """The places that lie in each patch, with their columns and rows."""
        (known,) = np.nonzero(is_known)
        if not len(known):
            return
        keys = (lat[known] / _PATCH_DEG).round() + 1j * (lon[known] / _PATCH_DEG).round()
        order = np.argsort(keys, kind="stable")
        for own in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
            if patch := self._patch(int(keys[own[0]].real), int(keys[own[0]].imag)):
                for part in np.array_split(known[own], -(-len(own) // _RAYS_AT_ONCE)):
                    yield patch, part, patch.origin + patch.plane.to_xy(lat[part], lon[part]) @ patch.steps

    def _patch_at(self, row: int, column: int) -> _Patch | None:
        plane, file = Plane(row * _PATCH_DEG, column * _PATCH_DEG), self._file
        east_m, north_m = metres_per_degree(plane.lat)
        lon, lat = plane.lon + np.array([0, 1, 0]) / east_m, plane.lat + np.array([0, 0, 1]) / north_m
        try:
            x, y = reprojected(WGS_84, file.crs, lon, lat)
        except Exception:  # GDAL raises classes of its own for a place far outside a projection
            return None
        if file.crs.is_geographic:  # the file may count its longitudes on past 180
            x = file.middle_x + wrapped(x[0] - file.middle_x) + wrapped(x - x[0])
        a, b, c, d, e, f = (~file.transform)[:6]
        places = np.column_stack([a * x + b * y + c, d * x + e * y + f])
        origin, steps = places[0], places[1:] - places[0]
        if not np.isfinite(places).all():
            return None
        reach, size = _PATCH_M * np.abs(steps).sum(axis=0) + 2, file.size
        low, high = (np.clip(end, 0, size).astype(int) for end in (origin - reach, origin + reach))
        shape = np.minimum(high - low, _PATCH_PX)
        if not shape.all() or not (grid := self._grid(*low.tolist(), *high.tolist(), *shape.tolist())):
            return None
        scale = shape / (high - low)
        self.cell_m = max(self.cell_m, abs(np.linalg.det(steps * scale)) ** -0.5)
        return _Patch(grid, plane, (origin - low) * scale - 0.5, steps * scale)

    def _read(self, left: int, top: int, right: int, bottom: int, width: int, height: int) -> _Grid | None:
        heights = self._file.read(left, top, right, bottom, width, height)
        if np.isnan(heights).all():
            return None
        return _Grid(heights, float(np.nanmin(heights)), float(np.nanmax(heights)))


def _march(patch: _Patch, start: Floats, altitude_m: Floats, slope: Floats) -> tuple[Floats, Floats]:
    """A ray has no answer unless the ground is known both just before it goes under, and just after."""
    way, run = slope @ patch.steps, np.hypot(slope[:, 0], slope[:, 1])
    near = np.maximum(altitude_m - patch.grid.high - 0.1, 0)
    far = np.minimum(altitude_m - patch.grid.low + 0.1, REACH_M / np.maximum(run, 1e-6))
    far = np.maximum(far, near + 0.1)
    cells = (np.hypot(way[:, 0], way[:, 1]) * (far - near)).max()
    count = int(np.clip(cells + 2, _FEWEST_STEPS, _MAX_STEPS))
    origin, rates = np.vstack([start.T, altitude_m]), np.vstack([way.T, -np.ones(len(start))])
    step = (far - near) / (count - 1)
    drop, closing = _crossing(patch.grid, origin + rates * near, rates * step, count)
    drop, closing = near + step * drop, closing / step
    if cells > _MAX_STEPS:  # the steps were longer than a cell, so look again about the crossing
        near, step = np.nan_to_num(drop) - step, 2 * step / (_FEWEST_STEPS - 1)
        finer = near + step * _crossing(patch.grid, origin + rates * near, rates * step, _FEWEST_STEPS)[0]
        drop = np.where(np.isnan(drop), np.nan, finer)
    return drop, np.nan_to_num(closing, nan=1.0).clip(0.3, 1.5)


def _crossing(grid: _Grid, origin: Floats, step: Floats, count: int) -> tuple[Floats, Floats]:
    """After how many steps each line of column, row and level goes under; and how far it closes in one."""
    steps, lines = np.arange(count, dtype=np.float32), np.arange(origin.shape[1])
    columns, rows, level = origin.astype(np.float32)[:, :, None] + step.astype(np.float32)[:, :, None] * steps
    clearance = level - _sampled(grid, columns, rows)
    under = (clearance <= 0).argmax(axis=1)
    before, after = np.where(under > 0, clearance[lines, under - 1], np.nan), clearance[lines, under]
    return under - 1 + before / (before - after), before - after


def _sampled(grid: _Grid, columns: Floats, rows: Floats) -> Floats:
    places = columns.astype(np.float32, copy=False), rows.astype(np.float32, copy=False)
    return np.asarray(cv2.remap(grid.heights, *places, cv2.INTER_LINEAR, borderValue=(math.nan,)))
