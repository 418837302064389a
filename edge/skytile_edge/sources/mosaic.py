"""An orthomosaic: one raster that says where it lies, or a folder of them. It is read by window."""

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from skytile_edge.boxes import Floats, Image, Ints
from skytile_edge.errors import InputError
from skytile_edge.formats.runlog import matrix_of
from skytile_edge.libraries import library
from skytile_edge.phrases import some
from skytile_edge.sizes import Range, Size
from skytile_edge.sources.images import is_stills, list_images
from skytile_edge.sources.rasters import corners_of, is_on_earth, open_raster
from skytile_edge.warps import warped

_GEO_KEYS, _ALIGNED_PX, _OPEN_FILES = 34735, 1e-3, 32
_CACHE_BYTES, _MOST_CACHE_BYTES = 64 << 20, 640 << 20
_SAMPLES, _SAMPLE_PX, _SAMPLED_FILES = 5, 256, 8


class Part(NamedTuple):
    name: str
    size: Size
    to_crs: Floats
    bands: list[int]
    """Blue, green and red; or the only one."""
    alpha: int | None
    palette: Image | None

    @property
    def is_colour(self) -> bool:
        return len(self.bands) == 3 or self.palette is not None


def states_a_crs(path: Path) -> bool:
    """As far as can be told without GDAL, which a plain install lacks."""
    if path.with_name(f"{path.name}.aux.xml").is_file():
        with suppress(OSError):
            return b"<SRS" in path.with_name(f"{path.name}.aux.xml").read_bytes() or _has_geo_keys(path)
    return _has_geo_keys(path)


def _has_geo_keys(path: Path) -> bool:
    if path.suffix.lower() in (".tif", ".tiff"):
        with suppress(Exception), library("tifffile").TiffFile(path) as file:  # it raises many kinds
            return _GEO_KEYS in file.pages.first.tags
    return False


class Mosaic:
    """Where its files overlap, the first one that shows the ground counts. One thread may read at a time."""

    def __init__(self, root: Path, names: Sequence[str], stretch: Range | None = None) -> None:
        self.root, self._stretch = root, stretch
        self.crs: Any = None
        self._open: dict[str, Any] = {}
        self.warnings: list[str] = []
        self.unreadable: list[str] = []
        parts = list(self._parts(names))
        if not parts:
            self.close()
            raise InputError(
                f"{root / names[0]} is damaged, or does not say where it lies. Give a GeoTIFF with its CRS."
            )
        # Mapping programs write the surface's heights beside the picture.
        is_colour = any(each.is_colour for each in parts)
        self.parts = [each for each in parts if each.is_colour == is_colour]
        if others := [each.name for each in parts if each.is_colour != is_colour]:
            self.warnings.append(
                f"Rasters of one band are not searched beside those in colour: {some(others)}"
            )
        corners = np.array([corners_of(each.to_crs, each.size) for each in self.parts])
        self.bounds: Floats = np.hstack([corners.min(axis=1), corners.max(axis=1)])
        """Each part's, in the CRS."""

    @classmethod
    def at(cls, path: Path, stretch: Range | None = None) -> "Mosaic | None":
        """None unless most of the pictures there say where they lie."""
        if not os.path.exists(path) or not is_stills(path):  # noqa: PTH110 - Path raises on a long pipeline
            return None
        with suppress(InputError):  # it may hold no picture, or have a CRS with no place on Earth
            folder = list_images(path)
            placed = [name for name in folder.photos if states_a_crs(folder.root / name)]
            if 2 * len(placed) < len(folder.photos):
                return None
            mosaic = cls(folder.root, placed, stretch)
            mosaic.warnings += folder.warnings
            if others := sorted(set(folder.photos) - set(placed)):
                mosaic.warnings.append(f"Pictures with no CRS are not searched with a mosaic: {some(others)}")
            return mosaic
        return None

    def read(self, to_crs: Floats, size: Size, is_quick: bool = False) -> tuple[Image, Image]:
        """BGR pixels on any grid, and a mask of those that show the ground. A quick one is for showing."""
        image, mask = np.zeros((*size[::-1], 3), np.uint8), np.zeros(size[::-1], np.uint8)
        for part in self.parts_in(corners_of(to_crs, size)):
            with library("rasterio").Env(GDAL_CACHEMAX=_cache_bytes(self._file(part.name), size)):
                piece = self._piece(part, np.linalg.solve(part.to_crs, to_crs), size, is_quick)
            if piece:
                place, pixels, shown = piece
                is_new = cv2.subtract(shown, mask[place])
                image[place] = cv2.copyTo(pixels, is_new, image[place].copy())
                mask[place] |= shown
        return image, mask

    def parts_in(self, corners: Floats) -> list[Part]:
        meets = (self.bounds[:, :2] < corners.max(axis=0)) & (self.bounds[:, 2:] > corners.min(axis=0))
        return [self.parts[at] for at in np.flatnonzero(meets.all(axis=1))]

    @cached_property
    def stretch(self) -> Range | None:
        """The values of black and white, which are the same everywhere. None for 8 bits."""
        if self._file(self.parts[0].name).dtypes[0] == "uint8":
            return None
        if self._stretch:
            return self._stretch
        values = np.concatenate([np.zeros(0), *self._samples()])
        low, high = np.percentile(values, (0.05, 99.95)).tolist() if len(values) else (0, 255)
        if not self.parts[0].is_colour:  # a warm speck is rarer than that
            high += (high - low) / 4
        return low, max(high, low + 1e-6)

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1].close()

    def _parts(self, names: Sequence[str]) -> Iterator[Part]:
        for name in names:
            try:
                file = self._file(name)
            except InputError:
                self.unreadable.append(name)
                continue
            self.crs = self.crs or file.crs
            yield Part(
                name, (file.width, file.height), matrix_of(file.transform), *_bands(file), _palette(file)
            )

    def _file(self, name: str) -> Any:
        """In the first one's CRS."""
        if (file := self._open.pop(name, None)) is None:
            file = open_raster(self.root / name)
            if not is_on_earth(file):
                file.close()
                raise InputError(f"{self.root / name} does not say where it lies.")
            if self.crs and file.crs != self.crs:
                _, alpha = _bands(file)
                file = library("rasterio.vrt").WarpedVRT(file, crs=self.crs, add_alpha=not alpha)
        if len(self._open) >= _OPEN_FILES:
            self._open.pop(next(iter(self._open))).close()
        self._open[name] = file
        return file

    def _piece(
        self, part: Part, to_file: Floats, size: Size, is_quick: bool
    ) -> tuple[Any, Image, Image] | None:
        """The slices of the picture that a file has some of, with its pixels and its mask there."""
        whole, to_picture = part.size, np.linalg.inv(to_file)
        first, last = _span(corners_of(to_picture, whole), size)
        shift = to_file[:2, 2].round()
        is_aligned = (
            np.abs(corners_of(to_file, size) - corners_of(np.eye(3), size) - shift).max() < _ALIGNED_PX
        )
        low, high = _span(corners_of(to_file, size), whole, 0 if is_aligned else 1)
        if (first >= last).any() or (low >= high).any():
            return None
        place = np.s_[first[1] : last[1], first[0] : last[0]]
        shrink = np.maximum(np.hypot(*to_picture[:2, :2]) ** -1, 1)
        shape = np.maximum(((high - low) / shrink).round().astype(int), 1)
        pixels, shown = self._window(part, low, high, (int(shape[1]), int(shape[0])), is_quick)
        if is_aligned:
            return place, pixels, shown
        # OpenCV counts from the first pixel's middle.
        scale = shape / (high - low)
        origin = (warped(first[None] + 0.5, to_file)[0] - low) * scale - 0.5
        warp, own = np.column_stack([to_file[:2, :2] * scale[:, None], origin]), (last - first).tolist()
        smooth, nearest = (cv2.WARP_INVERSE_MAP | each for each in (cv2.INTER_LINEAR, cv2.INTER_NEAREST))
        pixels = np.asarray(cv2.warpAffine(pixels, warp, own, flags=smooth, borderMode=cv2.BORDER_REPLICATE))
        return place, pixels, np.asarray(cv2.warpAffine(shown, warp, own, flags=nearest))

    def _window(
        self, part: Part, low: Ints, high: Ints, shape: tuple[int, int], is_quick: bool
    ) -> tuple[Image, Image]:
        where = {"window": tuple(zip(low.tolist(), high.tolist(), strict=True))[::-1], "out_shape": shape}
        file, resampling = self._file(part.name), library("rasterio.enums").Resampling
        how = resampling.nearest if is_quick or part.palette is not None else resampling.average
        bands = file.read(part.bands, resampling=how, **where)
        shown = _shown(file, part.alpha, bands, where)
        if part.palette is not None:
            return part.palette.take(bands[0], axis=0, mode="clip"), shown
        if bands.dtype != np.uint8:
            shown[~np.isfinite(bands).all(axis=0)] = 0
            black, white = self.stretch or (0, 255)
            with np.errstate(over="ignore"):
                levels = (bands.astype(np.float32) - black) * (255 / (white - black))
            bands = np.nan_to_num(levels).clip(0, 255).round().astype(np.uint8)
        return np.asarray(cv2.merge(list(bands) * (3 // len(bands))), np.uint8), shown

    def _samples(self) -> Iterator[NDArray[Any]]:
        for part in self.parts[:: len(self.parts) // _SAMPLED_FILES + 1]:
            file = self._file(part.name)
            xs, ys = (
                np.unique(np.linspace(0, max(side - _SAMPLE_PX, 0), _SAMPLES + 2).astype(int))
                for side in part.size
            )
            for x, y in ((x, y) for y in ys.tolist() for x in xs.tolist()):
                window = (y, min(y + _SAMPLE_PX, file.height)), (x, min(x + _SAMPLE_PX, file.width))
                with suppress(OSError):
                    values = np.ma.masked_invalid(
                        file.read(part.bands, window=window, masked=True)
                    ).compressed()
                    yield values[values != 0][::7]


def _shown(file: Any, alpha: int | None, bands: NDArray[Any], where: dict[str, Any]) -> Image:
    """GDAL's own mask of a dataset would make one for each band, and crowd the pixels out of its cache."""
    kinds = {each.name for each in file.mask_flag_enums[0]}
    if alpha:  # GDAL takes it for the mask only as the second band or the fourth
        is_shown = file.read(alpha, **where) > 0
    elif "per_dataset" in kinds:
        is_shown = file.read_masks(1, **where) > 0
    elif "nodata" in kinds:
        is_shown = (bands != file.nodata).any(axis=0)
    else:
        return np.full(bands.shape[1:], 255, np.uint8)
    return is_shown.view(np.uint8) * np.uint8(255)


def _bands(file: Any) -> tuple[list[int], int | None]:
    """Those of the picture, and the alpha."""
    numbers = {each.name: number for number, each in enumerate(file.colorinterp, 1)}
    if {"blue", "green", "red"} <= numbers.keys():
        return [numbers["blue"], numbers["green"], numbers["red"]], numbers.get("alpha")
    return [3, 2, 1] if file.count >= 3 else [1], numbers.get("alpha")


def _palette(file: Any) -> Image | None:
    if file.colorinterp[0].name != "palette":
        return None
    return np.array([colour[2::-1] for colour in file.colormap(1).values()], np.uint8)


def _span(corners: Floats, size: Size, margin: int = 0) -> tuple[Ints, Ints]:
    low, high = np.floor(corners.min(axis=0) + _ALIGNED_PX), np.ceil(corners.max(axis=0) - _ALIGNED_PX)
    return (low - margin).clip(0, size).astype(int), (high + margin).clip(0, size).astype(int)


def _cache_bytes(file: Any, size: Size) -> int:
    """GDAL would take a twentieth of the memory. A file in strips needs a whole row of windows at hand."""
    rows, columns = file.block_shapes[0]
    row_bytes = file.width * (file.count + 1) * np.dtype(file.dtypes[0]).itemsize
    return min(
        _CACHE_BYTES + math.prod((columns >= file.width, row_bytes, size[1] + rows)), _MOST_CACHE_BYTES
    )
