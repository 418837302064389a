"""A mosaic, drawn for the part of the map that a page shows."""

import threading
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Annotated

import cv2
import numpy as np
from aiohttp import web
from pydantic import Field

from skytile_edge.boxes import Floats, Image
from skytile_edge.errors import InputError
from skytile_edge.formats.runlog import matrix_of
from skytile_edge.libraries import library
from skytile_edge.sources.mosaic import Mosaic
from skytile_edge.sources.rasters import WGS_84, reprojected
from skytile_edge.warps import warped
from skytile_viewer.server import get_route

MAX_SIDE_PX = 2048
_OVERVIEW_PX = 4096
_Side = Annotated[int, Field(ge=1, le=MAX_SIDE_PX)]
_Lon = Annotated[float, Field(ge=-180, le=180)]
_Lat = Annotated[float, Field(ge=-90, le=90)]


Bounds = tuple[float, float, float, float]
"""West, south, east and north."""


def basemap_route(draw: Callable[[Bounds, int, int], Image]) -> web.RouteDef:
    """`draw` gives BGRA pixels of that width and height."""

    def png(west: _Lon, south: _Lat, east: _Lon, north: _Lat, width: _Side, height: _Side) -> web.Response:
        if west >= east or south >= north:
            raise web.HTTPBadRequest(text="The bounds hold no ground.")
        canvas = draw((west, south, east, north), width, height)
        content = cv2.imencode(".png", canvas, [cv2.IMWRITE_PNG_COMPRESSION, 1])[1].tobytes()
        return web.Response(body=content, content_type="image/png")

    return get_route("/api/basemap", png)


class Basemap:
    def __init__(self, mosaic: Mosaic) -> None:
        self._mosaic, self._lock = mosaic, threading.Lock()
        self.route = basemap_route(self._drawn)
        self._extent = np.hstack([mosaic.bounds[:, :2].min(axis=0), mosaic.bounds[:, 2:].max(axis=0)])
        self.bounds: Bounds = library("rasterio.warp").transform_bounds(mosaic.crs, WGS_84, *self._extent)
        self._overview_step = float((self._extent[2:] - self._extent[:2]).max() / _OVERVIEW_PX)

    @classmethod
    def of(cls, path: Path) -> "Basemap":
        if not (mosaic := Mosaic.at(path)):
            raise InputError(
                f"--basemap is {path}, which is not a GeoTIFF with its CRS, or a folder of them."
            )
        return cls(mosaic)

    def close(self) -> None:
        with self._lock:
            self._mosaic.close()

    def _drawn(self, bounds: Bounds, width: int, height: int) -> Image:
        west, south, east, north = bounds
        low, high = np.maximum((west, south), self.bounds[:2]), np.minimum((east, north), self.bounds[2:])
        if not (low < high).all():
            return np.zeros((height, width, 4), np.uint8)
        # The ground that both have is small, so one affine map takes it from degrees to the CRS.
        degrees = np.array([(x, y) for x in (low[0], high[0]) for y in (low[1], high[1])])
        pixels = (degrees - (west, north)) / (east - west, south - north) * (width, height)
        places = np.column_stack(reprojected(WGS_84, self._mosaic.crs, *degrees.T))
        to_crs = np.linalg.lstsq(np.column_stack([pixels, np.ones(4)]), places, rcond=None)[0]
        with self._lock:
            return self._bgra(matrix_of(to_crs.T.ravel().tolist()), width, height)

    def _bgra(self, to_crs: Floats, width: int, height: int) -> Image:
        if np.hypot(*to_crs[:2, :2]).min() < self._overview_step:
            return np.dstack(self._mosaic.read(to_crs, (width, height), is_quick=True))
        overview, own_to_crs = self._overview
        warp = np.linalg.solve(own_to_crs, to_crs)
        warp[:2, 2] = warped(np.full((1, 2), 0.5), warp)[0] - 0.5  # OpenCV counts from a pixel's middle
        flags = cv2.WARP_INVERSE_MAP | cv2.INTER_NEAREST
        return np.asarray(cv2.warpAffine(overview, warp[:2], (width, height), flags=flags), np.uint8)

    @cached_property
    def _overview(self) -> tuple[Image, Floats]:
        """Kept, since a file that has no overviews of its own must be read whole for it."""
        (left, bottom, right, top), step = self._extent.tolist(), self._overview_step
        to_crs = matrix_of((step, 0, left, 0, -step, top))
        size = max(round((right - left) / step), 1), max(round((top - bottom) / step), 1)
        return np.dstack(self._mosaic.read(to_crs, size, is_quick=True)), to_crs
