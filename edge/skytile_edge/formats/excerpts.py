"""What a search keeps of each picture, so that its finds can be reviewed once the card is out.

A frame's excerpt is a ZIP file. It holds a preview of the whole frame, and a patch of the frame's own pixels
around each box.
"""

import io
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from skytile_edge.boxes import Floats, Image
from skytile_edge.formats.frame_record import FrameRecord
from skytile_edge.sizes import Size, fitted

EXCERPTS, PREVIEW_PX = "excerpts", 800
SURE_MARGIN_PX = 80
"""So much ground on each side of a box is always in its patch."""

_MARGIN_PX, _PREVIEW = 128, "preview.jpg"
_QUALITY = cv2.IMWRITE_JPEG_QUALITY, 90

_Window = tuple[int, int, int, int]


def excerpt_name(index: int) -> str:
    return f"{index:06d}.zip"


def preview_of(image: Image) -> Image:
    """OpenCV averages squares of 2×2 pixels many times faster than any others."""
    size = fitted((image.shape[1], image.shape[0]), PREVIEW_PX)
    while image.shape[1] >= 2 * size[0] and image.shape[0] >= 2 * size[1]:
        height, width = image.shape[0] // 2, image.shape[1] // 2
        even = image[: 2 * height, : 2 * width]
        image = np.asarray(cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA), np.uint8)
    return np.asarray(cv2.resize(image, size), np.uint8)


def decoded(jpeg: bytes) -> Image:
    return np.asarray(cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR), np.uint8)


@dataclass(frozen=True, eq=False)
class Excerpt:
    size: Size
    """The frame's."""
    preview: bytes
    patches: dict[_Window, bytes]
    """These and the preview are JPEGs."""
    _decoded: dict[bytes, Image] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, image: Image, xyxy: Floats) -> "Excerpt":
        size, windows = (image.shape[1], image.shape[0]), list[_Window]()
        for box in xyxy if max(size) > PREVIEW_PX else ():
            if not any(_holds(each, _grown(box, SURE_MARGIN_PX, size)) for each in windows):
                windows.append(_grown(box, _MARGIN_PX, size))
        patches = {
            (x1, y1, x2, y2): _jpeg(image[y1:y2, x1:x2]) for x1, y1, x2, y2 in windows if x1 < x2 and y1 < y2
        }
        return cls(size, _jpeg(preview_of(image)), patches)

    @classmethod
    def read(cls, run: Path, record: FrameRecord) -> "Excerpt | None":
        """None if there is none of this frame, or it is damaged."""
        path = run / EXCERPTS / excerpt_name(record.index)
        with suppress(OSError, KeyError, ValueError, zipfile.BadZipFile), zipfile.ZipFile(path) as file:
            if record.size and file.comment == _label(record):
                names = (name for name in file.namelist() if name != _PREVIEW)
                patches = {_window_of(name): file.read(name) for name in names}
                return cls(record.size, file.read(_PREVIEW), patches)
        return None

    def to_bytes(self, record: FrameRecord) -> bytes:
        content = io.BytesIO()
        with zipfile.ZipFile(content, "w") as file:
            file.comment = _label(record)
            file.writestr(zipfile.ZipInfo(_PREVIEW), self.preview)
            for window, jpeg in self.patches.items():
                file.writestr(zipfile.ZipInfo("{}_{}_{}_{}.jpg".format(*window)), jpeg)
        return content.getvalue()

    def pixels(self, window: Sequence[int] | None = None) -> Image:
        """Of this part of the frame, or of all of it, at the frame's size. Only the patches are sharp."""
        x1, y1, x2, y2 = window = window or (0, 0, *self.size)
        if whole := next((each for each in self.patches if _holds(each, window)), None):
            left, top = whole[:2]
            return self._image(self.patches[whole])[y1 - top : y2 - top, x1 - left : x2 - left]
        preview = self._image(self.preview)
        if size_of(preview) == self.size:
            return preview[y1:y2, x1:x2]
        across, down = np.divide(preview.shape[1::-1], self.size)
        warp = np.array([[across, 0, (x1 + 0.5) * across - 0.5], [0, down, (y1 + 0.5) * down - 0.5]])
        flags = cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
        image = cv2.warpAffine(preview, warp, (x2 - x1, y2 - y1), None, flags, cv2.BORDER_REPLICATE)
        for (left, top, right, bottom), jpeg in self.patches.items():
            a, b, c, d = max(left, x1), max(top, y1), min(right, x2), min(bottom, y2)
            if a < c and b < d:
                image[b - y1 : d - y1, a - x1 : c - x1] = self._image(jpeg)[
                    b - top : d - top, a - left : c - left
                ]
        return np.asarray(image, np.uint8)

    def _image(self, jpeg: bytes) -> Image:
        if jpeg not in self._decoded:
            self._decoded[jpeg] = decoded(jpeg)
        return self._decoded[jpeg]


def size_of(picture: Excerpt | Image) -> Size:
    return picture.size if isinstance(picture, Excerpt) else (picture.shape[1], picture.shape[0])


def part_of(picture: Excerpt | Image, window: Sequence[int]) -> Image:
    x1, y1, x2, y2 = window
    return picture.pixels(window) if isinstance(picture, Excerpt) else picture[y1:y2, x1:x2]


def _label(record: FrameRecord) -> bytes:
    """It tells the frame from another run's that had its index."""
    return ascii((record.frame, record.size, list(record.signature or ()))).encode()


def _window_of(name: str) -> _Window:
    x1, y1, x2, y2 = map(int, name.removesuffix(".jpg").split("_"))
    return x1, y1, x2, y2


def _grown(box: Floats, margin_px: int, size: Size) -> _Window:
    box = np.round(box[:4].astype(float), 2)  # as the log has it
    x1, y1, x2, y2 = (
        (box + margin_px * np.array([-1, -1, 1, 1])).round().clip(0, size * 2).astype(int).tolist()
    )
    return x1, y1, x2, y2


def _holds(outer: Sequence[int], inner: Sequence[int]) -> bool:
    return outer[0] <= inner[0] and outer[1] <= inner[1] and inner[2] <= outer[2] and inner[3] <= outer[3]


def _jpeg(image: Image) -> bytes:
    return cv2.imencode(".jpg", image, _QUALITY)[1].tobytes()
