"""From FFmpeg's decoded frames to pictures, converting only those that a GPU cannot read as they are."""

from functools import partial
from typing import Any

import av
import numpy as np
from av.video.stream import VideoStream
from numpy.typing import NDArray

from skytile_edge.picture import BufferPool, Colorimetry, Picture, PixelFormat
from skytile_edge.tiling.pixels import check_frame_size

_FORMS: dict[str, PixelFormat] = {"yuv420p": "i420", "yuvj420p": "i420", "nv12": "nv12"}
_BT709, _LIKE_BT601, _FULL_RANGE = 1, (2, 5, 6), 2  # FFmpeg's numbers; 2 is a colour space that is not stated
_THUMBNAIL_PX = 128
_POOLED = ("h264", "hevc")
"""These decoders keep their buffers until the picture's size or format changes."""


class DecodedPictures:
    """For one stream's frames. Close it before the stream."""

    def __init__(self, stream: VideoStream) -> None:
        self._is_pooled = stream.codec_context.name in _POOLED
        self._pool, self._shape = BufferPool(), (0, 0, "")

    def __call__(self, frame: av.VideoFrame) -> Picture | NDArray[Any]:
        """An array is BGR; or, from a thermal camera, grey with all its bits."""
        if (shape := (frame.width, frame.height, frame.format.name)) != self._shape:
            self.close()
            self._pool, self._shape = BufferPool(), shape
        return picture_of(frame, frame.rotation, self._pool if self._is_pooled else None)

    def close(self) -> None:
        self._pool.close()


def picture_of(frame: av.VideoFrame, rotation: int, pool: BufferPool | None = None) -> Picture | NDArray[Any]:
    form, colorimetry = _FORMS.get(frame.format.name), _colorimetry(frame)
    if not form or not colorimetry or rotation or frame.width % 2 or frame.height % 2:
        return to_pixels(frame, rotation)
    check_frame_size(frame.width, frame.height)
    buffers: Any = frame.planes  # PyAV's stubs do not say that they are buffers
    planes = [np.frombuffer(plane, np.uint8).reshape(plane.height, -1) for plane in buffers]
    return Picture(form, planes, (frame.width, frame.height), partial(upright, frame), pool, colorimetry)


def to_pixels(frame: av.VideoFrame, rotation: int | None = None, **scaling: Any) -> NDArray[Any]:
    form = "gray16le" if frame.format.name.startswith("gray1") else "bgr24"
    return upright(frame, form, rotation, **scaling)


def thumbnail(frame: av.VideoFrame) -> NDArray[Any]:
    return to_pixels(frame, width=_THUMBNAIL_PX, height=_THUMBNAIL_PX, interpolation="AREA")


def upright(
    frame: av.VideoFrame, form: str = "bgr24", rotation: int | None = None, **scaling: Any
) -> NDArray[Any]:
    """The picture, turned the way that a player shows it."""
    tags: dict[str, Any] = {}
    if frame.format.name in _FORMS and (colorimetry := _colorimetry(frame)):  # PyAV 15 does not read them
        tags = {
            "src_colorspace": "ITU709" if colorimetry.is_bt709 else "ITU601",
            "src_color_range": "JPEG" if colorimetry.is_full_range else "MPEG",
            # BGR has one range, but PyAV 15 heeds none of this unless the two differ.
            "dst_color_range": "MPEG" if colorimetry.is_full_range else "JPEG",
        }
    pixels = frame.to_ndarray(format=form, **tags, **scaling)
    return np.ascontiguousarray(
        np.rot90(pixels, round((frame.rotation if rotation is None else rotation) / 90))
    )


def _colorimetry(frame: av.VideoFrame) -> Colorimetry | None:
    if frame.colorspace not in (_BT709, *_LIKE_BT601):
        return None
    is_full_range = frame.color_range == _FULL_RANGE or frame.format.name.startswith("yuvj")
    return Colorimetry(frame.colorspace == _BT709, is_full_range)
