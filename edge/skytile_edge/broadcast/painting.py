"""The picture that is sent. It stays in I420 from the decoder to the encoder, since converting is slow."""

from functools import lru_cache

import cv2
import numpy as np

from skytile_edge.boxes import Image
from skytile_edge.broadcast.following import Marks
from skytile_edge.picture import Colorimetry, Picture
from skytile_edge.sinks.drawing import class_colour
from skytile_edge.sinks.lettering import FONT
from skytile_edge.sizes import Size, fitted

_MOST_BOXES, _SMALLEST_PX, _MARGIN_PX = 200, 14, 3
_BLACK, _WHITE, _NO_COLOUR = 16, 235, 128


def sent_size(size: Size, side_px: int) -> Size:
    """GStreamer pads rows of any other width."""
    width, height = fitted(size, side_px)
    return max(16, round(width / 8) * 8), max(16, round(height / 2) * 2)


class Canvas:
    def __init__(self, size: Size) -> None:
        self.size, (width, height) = size, size
        self.colorimetry = Colorimetry()
        self.pixels: Image = np.empty((height * 3 // 2, width), np.uint8)
        self._planes = [self.pixels[:height], *self.pixels[height:].reshape(2, height // 2, width // 2)]
        self._scale = np.ones(4)
        self._text_scale = max(0.4, width / 2000)

    def clear(self) -> None:
        self.pixels[:], self._planes[0][:] = _NO_COLOUR, _BLACK

    def fill(self, picture: Picture) -> None:
        (width, height), own = picture.size, picture.first_plane
        self._scale = np.tile(np.divide(self.size, picture.size), 2)
        self.colorimetry = picture.colorimetry if own.ndim == 2 else Colorimetry()
        if own.ndim == 3:
            code = cv2.COLOR_BGR2YUV_I420 if own.shape[2] == 3 else cv2.COLOR_BGRA2YUV_I420
            cv2.cvtColor(own if picture.size == self.size else cv2.resize(own, self.size), code, self.pixels)
            return
        if picture.form == "nv12":
            pairs = picture.planes[1][: height // 2, :width]
            chroma = [pairs[:, 0::2], pairs[:, 1::2]]
        else:
            chroma = [plane[: height // 2, : width // 2] for plane in picture.planes[1:]]
        for source, plane in zip((own, *chroma), self._planes, strict=True):
            cv2.resize(source, plane.shape[::-1], plane)

    def draw(self, marks: Marks) -> None:
        """The line goes well outside a speck, which the encoder would else smear away."""
        xyxy = marks.rows[:_MOST_BOXES, :4] * self._scale
        middles = (xyxy[:, :2] + xyxy[:, 2:]) / 2
        halves = np.maximum((xyxy[:, 2:] - xyxy[:, :2]) / 2 + _MARGIN_PX, _SMALLEST_PX / 2)
        corners = (np.hstack([middles - halves, middles + halves]).clip(-9999, 9999) / 2).round().astype(int)
        luma, *chroma = self._planes
        for at, (x1, y1, x2, y2) in enumerate(corners.tolist()):
            level, *tints = _yuv(int(marks.rows[at, 5]), self.colorimetry)
            for inset in (0,) if marks.carried[at] else (0, 1):
                ends = (2 * x1 - 2 + inset, 2 * y1 - 2 + inset), (2 * x2 + 1 - inset, 2 * y2 + 1 - inset)
                cv2.rectangle(luma, *ends, (level,))
            for plane, tint in zip(chroma, tints, strict=True):
                cv2.rectangle(plane, (x1 - 1, y1 - 1), (x2, y2), (tint,))
            if label := marks.labels[at]:
                for shade, weight in ((_BLACK, 4), (_WHITE, 1)):
                    cv2.putText(
                        luma, label, (2 * x2 + 5, 2 * y1 + 4), FONT, self._text_scale, (shade,), weight
                    )

    def write_status(self, text: str) -> None:
        strip = _strip(text, self._text_scale)[: self.size[1], : self.size[0]]
        height, width = strip.shape
        self._planes[0][-height:, :width] = strip
        for plane in self._planes[1:]:
            plane[-height // 2 :, : width // 2] = _NO_COLOUR


@lru_cache(maxsize=2)
def _strip(text: str, scale: float) -> Image:
    (width, height), below = cv2.getTextSize(text, FONT, scale, 1)
    strip = np.full(((height + below + 8) // 2 * 2, (width + 16) // 2 * 2), _BLACK, np.uint8)
    cv2.putText(strip, text, (8, height + 4), FONT, scale, (_WHITE,), 1, cv2.LINE_AA)
    return strip


@lru_cache(maxsize=1024)
def _yuv(class_id: int, colorimetry: Colorimetry) -> list[int]:
    to_bgr = colorimetry.to_bgr
    return np.linalg.solve(to_bgr[:, :3], class_colour(class_id) - to_bgr[:, 3]).round().astype(int).tolist()
