"""From a caller's array to the network's input, and from the input's coordinates back to the frame's."""

from collections.abc import Iterator, Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from skytile_edge.boxes import Floats, Image, area
from skytile_edge.errors import InputError
from skytile_edge.picture import Picture
from skytile_edge.polygons import CORNERS, is_oriented
from skytile_edge.sizes import MAX_FRAME_PX, Range, Size, format_size
from skytile_edge.tiling.plan import Job, Placement, TilePlan, Window
from skytile_edge.tiling.stretch import Stretch

PAD_LEVEL = 114


def as_bgr(image: NDArray[Any]) -> Image:
    """Accept grey, BGR or BGRA, in 8 or 16 bits. An 8-bit BGR array is not copied."""
    return stretched_bgr(image, Stretch())[0]


def as_picture(image: Picture | NDArray[Any]) -> Picture:
    return image if isinstance(image, Picture) else Picture.of(as_bgr(image))


def stretched(pixels: Picture | NDArray[Any], stretch: Stretch) -> tuple[Picture | Image, Range | None]:
    """As `stretched_bgr`. A picture has 8 bits already."""
    return (pixels, None) if isinstance(pixels, Picture) else stretched_bgr(pixels, stretch)


def stretched_bgr(image: NDArray[Any], stretch: Stretch) -> tuple[Image, Range | None]:
    """As `as_bgr`, with the range that a 16-bit image was stretched from."""
    if not isinstance(image, np.ndarray):
        raise InputError(f"Expected an image as a numpy array in BGR order, and got {type(image).__name__}.")
    channels = image.shape[2] if image.ndim == 3 else 1
    if image.ndim not in (2, 3) or channels not in (1, 3, 4) or not image.size:
        raise InputError(
            f"The image has shape {image.shape}. Expected height × width, with 1, 3 or 4 channels."
        )
    check_frame_size(image.shape[1], image.shape[0])
    applied = None
    if image.dtype.kind == "u" and image.dtype.itemsize == 2:
        image, applied = stretch(image[..., :3] if channels == 4 else image)
        channels = min(channels, 3)
    if image.dtype != np.uint8:
        raise InputError(f"The image is {image.dtype}. Expected uint8 (0 to 255) or uint16.")
    if channels == 3:
        return image, applied
    conversion = cv2.COLOR_GRAY2BGR if channels == 1 else cv2.COLOR_BGRA2BGR
    return np.asarray(cv2.cvtColor(image, conversion), np.uint8), applied


def check_frame_size(width: int, height: int) -> None:
    if max(width, height) > MAX_FRAME_PX:
        raise InputError(
            f"The frame is {format_size((width, height))}; the limit is {MAX_FRAME_PX} px a side."
        )


def write_slot(frame: Image, jobs: Sequence[Job], out: Image) -> None:
    """Crop, resize and pad straight into `out`, one input of the network: a tile, or a sheet of patches."""
    if len(jobs) == 1:
        left, top, width, height, *_ = jobs[0][1]
        for margin in (out[:top], out[top + height :], out[:, :left], out[:, left + width :]):
            margin.fill(PAD_LEVEL)
    else:
        out.fill(PAD_LEVEL)
    for window, place in jobs:
        cv2.resize(
            frame[window.y1 : window.y2, window.x1 : window.x2],
            (place.width, place.height),
            dst=out[place.top : place.top + place.height, place.left : place.left + place.width],
            interpolation=cv2.INTER_LINEAR,
        )


def slot_image(frame: Image, jobs: Sequence[Job], input_size: Size) -> Image:
    """As `write_slot`, into an array of its own."""
    slot = np.empty((input_size[1], input_size[0], 3), np.uint8)
    write_slot(frame, jobs, slot)
    return slot


def tile_images(frame: Image, plan: TilePlan, input_size: Size, max_tiles: int) -> Iterator[Image]:
    """Up to `max_tiles` of a frame's tiles, spread over it, each as a network input of its own."""
    for index in np.unique(np.linspace(0, len(plan.windows) - 1, max_tiles).round().astype(int)):
        yield slot_image(frame, plan.slots[index], input_size)


def to_frame(rows: Floats, window: Window, place: Placement) -> Floats:
    """Move rows from input pixels to frame pixels, clipped to their tile. Those in the padding go.

    An oriented box's corners are not clipped.
    """
    moved = rows.astype(np.float64)
    xs, ys = moved[:, 0:4:2], moved[:, 1:4:2]
    xs[:] = np.clip((xs - place.left) / place.scale_x + window.x1, window.x1, window.x2)
    ys[:] = np.clip((ys - place.top) / place.scale_y + window.y1, window.y1, window.y2)
    if is_oriented(rows):
        xs, ys = moved[:, CORNERS][:, 0::2], moved[:, CORNERS][:, 1::2]
        xs[:] = (xs - place.left) / place.scale_x + window.x1
        ys[:] = (ys - place.top) / place.scale_y + window.y1
    return moved[(area(moved) > 0) & (moved[:, 2] > moved[:, 0])]
