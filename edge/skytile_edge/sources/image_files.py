"""Decodes one image: a TIFF with tifffile, which knows its bands and codecs, and the rest with Pillow."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import cv2
import numpy as np
import PIL.Image
import PIL.ImageFile
import PIL.ImageOps
from numpy.typing import NDArray

from skytile_edge.boxes import Image
from skytile_edge.errors import InputError
from skytile_edge.libraries import library
from skytile_edge.sizes import MAX_FRAME_PX, Size
from skytile_edge.tiling.pixels import as_bgr, check_frame_size

_GREY, _RGB, _YCBCR, _JPEG = 1, 2, 6, 7  # TIFF's photometric interpretations, and a compression
_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_ORIENTATION = 274
_JPEG_END, _PADDING = b"\xff\xd9", 1 << 16

logging.getLogger("tifffile").addHandler(logging.NullHandler())  # it remarks on every odd tag
if PIL.Image.MAX_IMAGE_PIXELS:  # Pillow refuses twice this, which by default is under our own limit
    PIL.Image.MAX_IMAGE_PIXELS = max(PIL.Image.MAX_IMAGE_PIXELS, MAX_FRAME_PX**2 // 2)


def read_image(path: Path) -> Image:
    """In 8-bit BGR."""
    return as_bgr(read_pixels(path))


def read_pixels(path: Path) -> NDArray[Any]:
    """Grey or BGR, in 8 or 16 bits, the way up that its tag says. Alpha and further bands are left out."""
    if _is_tiff(path) and (pixels := _read_tiff(path)) is not None:
        return pixels
    with open_picture(path) as picture:
        if (pixels := _read_plain_jpeg(path, picture)) is not None:
            return pixels
        # Pillow keeps only the high byte of 16-bit colour.
        may_be_deep = ";16" in repr(picture.tile) or picture.format in ("PPM", "JPEG2000")
        PIL.ImageOps.exif_transpose(picture, in_place=True)
        if picture.mode.startswith("I") or picture.mode == "F":
            return _as_counts(np.asarray(picture))
        if picture.mode == "L":
            return np.asarray(picture)
        rgb = np.asarray(picture if picture.mode == "RGB" else picture.convert("RGB"))
    if may_be_deep:
        deep = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)
        if deep is not None and deep.dtype == np.uint16:
            return deep
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)


def upright_size(path: Path) -> Size:
    """From its header alone."""
    if _is_tiff(path):
        with library("tifffile").TiffFile(path) as file:
            page = file.pages.first
            size, orientation = (page.imagewidth, page.imagelength), page.tags.valueof(_ORIENTATION, 1)
    else:
        with open_picture(path) as picture:
            size, orientation = picture.size, picture.getexif().get(_ORIENTATION, 1)
    return size[::-1] if orientation > 4 else size


@contextmanager
def open_picture(path: Path) -> Iterator[PIL.ImageFile.ImageFile]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about large images and odd tags; the size is checked here
        try:
            picture = PIL.Image.open(path)
        except PIL.Image.DecompressionBombError:
            raise InputError(f"{path.name} is over the limit of {MAX_FRAME_PX} px a side.") from None
        with picture:
            check_frame_size(*picture.size)
            yield picture


def _read_plain_jpeg(path: Path, picture: PIL.Image.Image) -> Image | None:
    """OpenCV gives Pillow's pixels with three copies fewer. But it says nothing of a file that was cut."""
    if (
        picture.format not in ("JPEG", "MPO")
        or picture.mode != "RGB"
        or picture.getexif().get(_ORIENTATION, 1) != 1
    ):
        return None
    content = np.fromfile(path, np.uint8)
    if not content[-_PADDING:].tobytes().rstrip(b"\0").endswith(_JPEG_END):
        return None
    return cast("Image | None", cv2.imdecode(content, cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION))


def _is_tiff(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) in _TIFF_STARTS


def _read_tiff(path: Path) -> NDArray[Any] | None:
    """The first page. None for a palette, a bitmap or CMYK, whose colours Pillow works out."""
    with library("tifffile").TiffFile(path) as file:
        page = file.pages.first
        check_frame_size(page.imagewidth, page.imagelength)
        is_jpeg = (page.photometric, page.compression) == (_YCBCR, _JPEG)
        if not (page.photometric in (_GREY, _RGB) or is_jpeg) or np.min(page.bitspersample) < 8:
            return None
        pixels, orientation = page.asarray(maxworkers=1), page.tags.valueof(_ORIENTATION, 1)
    if "S" in page.axes:
        pixels = np.moveaxis(pixels, page.axes.index("S"), -1)
        pixels = pixels[..., 2::-1] if pixels.shape[-1] >= 3 else pixels[..., 0]
    pixels = pixels.swapaxes(0, 1) if orientation > 4 else pixels
    pixels = pixels[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]
    return np.ascontiguousarray(pixels if pixels.dtype == np.uint8 else _as_counts(pixels))


def _as_counts(pixels: NDArray[Any]) -> NDArray[np.uint16]:
    """One negative value stands for no data."""
    if pixels.dtype.kind not in "iu":
        raise InputError("its pixels are floating-point; save it with 8 or 16 bits")
    if pixels.max() > 65535 or len(np.unique(pixels[pixels < 0])) > 1:
        raise InputError(f"its values run from {pixels.min()} to {pixels.max()}; save it with 0 to 65535")
    return np.maximum(pixels, 0).astype(np.uint16)
