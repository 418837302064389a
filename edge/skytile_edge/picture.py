"""A frame's pixels in the form that its camera or decoder gave. A GPU reads them as they are."""

import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import cv2
import numpy as np

from skytile_edge.boxes import Floats, Image
from skytile_edge.sizes import Size

PixelFormat = Literal["bgr", "bgrx", "nv12", "i420"]
_TO_BGR = {"bgrx": cv2.COLOR_BGRA2BGR, "nv12": cv2.COLOR_YUV2BGR_NV12, "i420": cv2.COLOR_YUV2BGR_I420}


class Colorimetry(NamedTuple):
    """What turns YUV into BGR. The default is OpenCV's only one: BT.601, from 16 to 235."""

    is_bt709: bool = False
    is_full_range: bool = False

    @property
    def to_bgr(self) -> Floats:
        """The affine map from Y, U and V."""
        red, blue = (0.2126, 0.0722) if self.is_bt709 else (0.299, 0.114)
        u, v, green = 2 - 2 * blue, 2 - 2 * red, 1 - red - blue
        gains = (1, 1, 1) if self.is_full_range else (255 / 219, 255 / 224, 255 / 224)
        matrix = np.array([[1, u, 0], [1, -u * blue / green, -v * red / green], [1, 0, v]]) * gains
        return np.column_stack([matrix, -matrix @ (0 if self.is_full_range else 16, 128, 128)])


class BufferPool:
    """Stands for memory that a source fills again and again, so that a GPU need page-lock it only once.

    The source closes the pool before any of that memory is freed.
    """

    def __init__(self) -> None:
        self.is_open = True
        self.on_close: list[Callable[[], None]] = []
        self._idle: list[Image] = []

    def lease(self, shape: tuple[int, ...]) -> Image:
        """For a source with no buffers of its own. The memory comes back when the last view of it goes."""
        memory = self._idle.pop() if self._idle else np.empty(shape, np.uint8)
        leased = np.asarray(memory.data)
        weakref.finalize(leased, self._idle.append, memory)
        return leased

    def close(self) -> None:
        self.is_open = False
        while self.on_close:
            self.on_close.pop()()


@dataclass(eq=False, repr=False)
class Picture:
    form: PixelFormat
    planes: Sequence[Image]
    """Arrays of bytes, by rows, which may be longer than the picture is wide."""
    size: Size
    convert: Callable[[], Image]
    pool: BufferPool | None
    colorimetry: Colorimetry
    _bgr: Image | None = field(default=None, init=False)

    @classmethod
    def of(
        cls,
        pixels: Image,
        form: PixelFormat = "bgr",
        pool: BufferPool | None = None,
        colorimetry: Colorimetry | None = None,
    ) -> "Picture":
        """From an array as OpenCV holds it. There, NV12 and I420 have their colour below their brightness."""
        height, width = pixels.shape[:2]
        planes = [pixels]
        if form in ("nv12", "i420"):
            height = height * 2 // 3
            luma, chroma = pixels[:height], pixels[height:]
            planes = [luma, chroma] if form == "nv12" else [luma, *chroma.reshape(2, height // 2, -1)]

        def to_bgr() -> Image:
            if colorimetry and form in ("nv12", "i420"):  # OpenCV knows only BT.601
                return _from_yuv(planes, (0, 0, width, height), (width, height), colorimetry)
            return pixels if form == "bgr" else np.asarray(cv2.cvtColor(pixels, _TO_BGR[form]), np.uint8)

        return cls(form, planes, (width, height), to_bgr, pool, colorimetry or Colorimetry())

    def bgr(self) -> Image:
        """Converted when it is first asked for."""
        if self._bgr is None:
            self._bgr = self.convert()
            if self.form == "bgr" and self._bgr is not self.planes[0]:  # a copy's, which may be drawn on
                self.planes, self.pool = [self._bgr], None
        return self._bgr

    def excerpt(self, window: Sequence[int], size: Size) -> Image:
        """A part in BGR at this size, for showing. It converts only those pixels, so it is quick at 4K."""
        x1, y1, x2, y2 = window
        if self._bgr is not None or self.form in ("bgr", "bgrx"):
            packed = self.planes[0] if self._bgr is None else self._bgr
            return np.asarray(cv2.resize(packed[y1:y2, x1:x2], size), np.uint8)[..., :3]
        return _from_yuv(self.planes, window, size, self.colorimetry)

    @property
    def first_plane(self) -> Image:
        """Without the rows' padding."""
        return self.planes[0][: self.size[1], : self.size[0]]

    def copy(self) -> "Picture":
        """One whose BGR pixels are its own. They too are made only when asked for."""
        return replace(self, convert=lambda: self.bgr().copy())


def _from_yuv(planes: Sequence[Image], window: Sequence[int], size: Size, colorimetry: Colorimetry) -> Image:
    (x1, y1, x2, y2), (luma, *chroma) = window, planes
    if len(chroma) == 1:  # NV12 has U and V by turns
        chroma = [chroma[0][:, : chroma[0].shape[1] // 2 * 2].reshape(len(chroma[0]), -1, 2)]
    halved = np.s_[y1 // 2 : -(-y2 // 2), x1 // 2 : -(-x2 // 2)]
    parts = luma[y1:y2, x1:x2], *(plane[halved] for plane in chroma)
    yuv = cv2.merge([cv2.resize(part, size) for part in parts])
    return np.asarray(cv2.transform(yuv, colorimetry.to_bgr), np.uint8)
