"""A terrain's files: one raster of heights in any form that GDAL reads, or a folder of such tiles."""

import math
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from skytile_edge.boxes import Floats
from skytile_edge.errors import InputError
from skytile_edge.formats.runlog import matrix_of
from skytile_edge.libraries import library
from skytile_edge.sources.rasters import corners_of, is_on_earth, open_raster
from skytile_edge.warps import warped

_ADVICE = "Give a raster of heights with its CRS, such as a GeoTIFF, an .hgt or DTED, or a folder of those."
_LOWEST_M, _HIGHEST_M = -500, 9000  # beyond these, a value stands for no data
_FOOT_M, _MAX_TILES = 0.3048, 5000
_NOT_HEIGHTS = ".ovr", ".msk", ".xml", ".prj", ".tfw", ".hdr", ".txt", ".aux", ".num"


class _Tile(NamedTuple):
    path: Path
    crs: Any
    transform: Any
    size: tuple[int, int]
    bounds: Floats
    """Left, bottom, right and top, in the first tile's CRS."""


class Elevation:
    """Tiles are read as one raster, on the grid of the finest. No file is kept open."""

    def __init__(self, path: Path) -> None:
        self._tiles = _tiles_of(path)
        first = self._tiles[0]
        self.crs, self.transform, self.size = first.crs, first.transform, first.size
        corners = np.array([tile.bounds for tile in self._tiles])
        (left, bottom), (right, top) = corners[:, :2].min(axis=0), corners[:, 2:].max(axis=0)
        self.middle_x = (left + right) / 2
        if len(self._tiles) > 1:
            width, height = (math.hypot(*first.transform[at:5:3]) for at in (0, 1))
            self.transform = library("rasterio").Affine(width, 0, left, 0, -height, top)
            self.size = round((right - left) / width), round((top - bottom) / height)

    def read(self, left: int, top: int, right: int, bottom: int, width: int, height: int) -> Floats:
        """Metres, in so many cells. NaN in a hole; and in a damaged part, which must not end a run."""
        heights = np.full((height, width), np.nan, np.float32)
        if len(self._tiles) == 1:
            with suppress(OSError, InputError), open_raster(self._tiles[0].path) as file:
                window = (top, bottom), (left, right)
                return _metres(file, file.read(1, window=window, out_shape=heights.shape, masked=True))
            return heights
        (west, north), (east, south) = warped(
            np.array([(left, top), (right, bottom)]), matrix_of(self.transform)
        )
        grid = library("rasterio").Affine((east - west) / width, 0, west, 0, (south - north) / height, north)
        for tile in self._tiles:
            if (tile.bounds[:2] < (east, north)).all() and (tile.bounds[2:] > (west, south)).all():
                with suppress(OSError, InputError), open_raster(tile.path) as file:
                    heights = np.where(np.isnan(heights), self._warped(file, grid, width, height), heights)
        return heights

    def _warped(self, file: Any, grid: Any, width: int, height: int) -> Floats:
        bilinear = library("rasterio.enums").Resampling.bilinear
        onto = {"crs": self.crs, "transform": grid, "width": width, "height": height, "resampling": bilinear}
        with library("rasterio.vrt").WarpedVRT(file, nodata=np.nan, dtype="float32", **onto) as regridded:
            return _metres(file, regridded.read(1, masked=True))


def _tiles_of(path: Path) -> list[_Tile]:
    """The finest first."""
    if path.is_file():
        return [_tile(path, None)]
    if not path.is_dir():
        raise InputError(f"--terrain is {path}, which is not a file or a folder. {_ADVICE}")
    tiles: list[_Tile] = []
    for each in sorted(path.rglob("[!.]*")):
        if each.is_file() and each.suffix.lower() not in _NOT_HEIGHTS:
            with suppress(InputError):  # a download has its notes and previews too
                tiles.append(_tile(each, tiles[0].crs if tiles else None))
        if len(tiles) > _MAX_TILES:
            raise InputError(f"{path} has over {_MAX_TILES} tiles. Give a folder of those about the flight.")
    if not tiles:
        raise InputError(f"{path} holds no terrain. {_ADVICE}")
    finest = min(tiles, key=lambda tile: np.prod(tile.bounds[2:] - tile.bounds[:2]) / math.prod(tile.size))
    if any(tile.crs != finest.crs for tile in tiles):
        tiles = [_tile(tile.path, finest.crs) for tile in tiles]
    return sorted(tiles, key=lambda tile: (tile.path != finest.path, abs(tile.transform.determinant)))


def _tile(path: Path, crs: Any) -> _Tile:
    with open_raster(path) as file:
        if file.count >= 3:
            raise InputError(f"{path} has {file.count} bands, so it is a picture. {_ADVICE}")
        if not file.count or not is_on_earth(file):
            raise InputError(f"{path} does not say where on Earth it lies. {_ADVICE}")
        corners = corners_of(matrix_of(file.transform), (file.width, file.height))
        bounds = *corners.min(axis=0), *corners.max(axis=0)
        if crs and crs != file.crs:
            bounds = library("rasterio.warp").transform_bounds(file.crs, crs, *bounds)
        return _Tile(path, file.crs, file.transform, (file.width, file.height), np.array(bounds))


def _metres(file: Any, read: Any) -> Floats:
    with np.errstate(over="ignore"):
        heights = read.astype(np.float32).filled(np.nan) * file.scales[0] + file.offsets[0]
    if any(word in (file.units[0] or "").lower() for word in ("ft", "foot", "feet")):
        heights *= _FOOT_M
    heights[~((heights > _LOWEST_M) & (heights < _HIGHEST_M))] = np.nan
    return heights
