"""The user's own GeoTIFF, drawn for the part of the map that a page shows."""

import threading
import warnings
from pathlib import Path
from typing import Annotated, Any

import cv2
import numpy as np
from aiohttp import web
from pydantic import Field

from skytile_edge.errors import InputError, gist
from skytile_edge.libraries import library
from skytile_viewer.server import get_route

MAX_SIDE_PX = 2048
_DEGREES, _SAMPLE_PX = "EPSG:4326", 512
_Side = Annotated[int, Field(ge=1, le=MAX_SIDE_PX)]
_Lon = Annotated[float, Field(ge=-180, le=180)]
_Lat = Annotated[float, Field(ge=-90, le=90)]


class Basemap:
    def __init__(self, path: Path) -> None:
        self._rasterio, self._warp = library("rasterio"), library("rasterio.warp")
        self._lock = threading.Lock()
        self.route = get_route("/api/basemap", self._png)
        if not path.is_file():
            raise InputError(f"--basemap is {path}, which is not a file. Give a GeoTIFF.")
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # that it has no CRS, which is said below
                file = self._file = self._rasterio.open(path.absolute(), driver="GTiff")
            if not file.crs or file.transform.is_identity:
                file.close()
                raise InputError(f"{path} does not say where it lies. Give a GeoTIFF with its CRS.")
            self.bounds = self._warp.transform_bounds(file.crs, _DEGREES, *file.bounds)
            """West, south, east and north."""
            self._to_crs = np.reshape(tuple(file.transform), (3, 3))  # affine's releases multiply differently
            self._bands, self._range = [1, 2, 3] if file.count >= 3 else [1], (0.0, 255.0)
            is_indexed = file.colorinterp[0].name == "palette"
            self._palette = np.array([*file.colormap(1).values()], np.uint8)[:, :3] if is_indexed else None
            if file.dtypes[0] != "uint8":
                sample = file.read(self._bands, out_shape=(_SAMPLE_PX, _SAMPLE_PX), masked=True)
                values = np.ma.masked_invalid(sample).compressed()
                self._range = tuple(np.percentile(values, (1, 99))) if values.size else self._range
        except (self._rasterio.errors.RasterioError, OSError) as error:
            raise InputError(f"{path} is not a GeoTIFF that can be read ({gist(error)}).") from None

    def close(self) -> None:
        self._file.close()

    def _png(
        self, west: _Lon, south: _Lat, east: _Lon, north: _Lat, width: _Side, height: _Side
    ) -> web.Response:
        if west >= east or south >= north:
            raise web.HTTPBadRequest(text="The bounds hold no ground.")
        canvas = np.zeros((4, height, width), np.uint8)
        to_degrees = (east - west) / width, 0, west, 0, (south - north) / height, north
        with self._lock:
            if window := self._window((west, south, east, north)):
                shrink = min(1, 1.5 * max(canvas.shape) / max(window.width, window.height))
                shape = max(1, round(window.height * shrink)), max(1, round(window.width * shrink))
                across, down = window.width / shape[1], window.height / shape[0]
                to_file = np.array([[across, 0, window.col_off], [0, down, window.row_off], [0, 0, 1]])
                self._warp.reproject(
                    self._bgra(window, shape),
                    canvas,
                    src_transform=self._rasterio.Affine(*(self._to_crs @ to_file)[:2].ravel()),
                    src_crs=self._file.crs,
                    dst_transform=self._rasterio.Affine(*to_degrees),
                    dst_crs=_DEGREES,
                )
        png = cv2.imencode(".png", np.dstack(list(canvas)))[1].tobytes()
        return web.Response(body=png, content_type="image/png")

    def _window(self, bounds: tuple[float, ...]) -> Any:
        """The file's pixels within these bounds, if it has any."""
        low, high = np.maximum(bounds[:2], self.bounds[:2]), np.minimum(bounds[2:], self.bounds[2:])
        if (low >= high).any():
            return None
        left, bottom, right, top = self._warp.transform_bounds(_DEGREES, self._file.crs, *low, *high)
        points = np.array([(x, y, 1) for x in (left, right) for y in (bottom, top)])
        corners = points @ np.linalg.inv(self._to_crs)[:2].T
        size = self._file.width, self._file.height
        first, last = np.floor(corners.min(axis=0)).clip(0, size), np.ceil(corners.max(axis=0)).clip(0, size)
        return self._rasterio.windows.Window(*first, *(last - first)) if (first < last).all() else None

    def _bgra(self, window: Any, shape: tuple[int, int]) -> Any:
        pixels = self._file.read(self._bands, window=window, out_shape=shape)
        alpha = self._file.read_masks(self._bands, window=window, out_shape=shape).max(axis=0)
        if self._palette is not None:
            levels = np.moveaxis(self._palette[pixels[0]], 2, 0)
        else:
            low, high = self._range
            levels = np.nan_to_num((pixels.astype(np.float32) - low) * (255 / (high - low or 1))).clip(0, 255)
        return np.array([*np.broadcast_to(levels, (3, *shape))[::-1], alpha], np.uint8)
