"""Draws a run's boxes on its frames, and saves them as images or as one video."""

import colorsys
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from av.container import OutputContainer
from av.video.stream import VideoStream

from skytile_edge.boxes import Floats, Image
from skytile_edge.formats.runlog import FrameRecord
from skytile_edge.sources import Frame

IMAGES = "annotated"
VIDEO = "annotated.mp4"
_LABELLED_FROM_PX = 32  # a caption on anything smaller would hide its neighbours
_FONT = cv2.FONT_HERSHEY_SIMPLEX


def draw(image: Image, rows: Floats, class_names: Sequence[str]) -> Image:
    """A copy of the image with its boxes, and a key to their colours."""
    canvas = image.copy()
    weight = max(1, round(max(image.shape) / 1280))
    scale = 0.4 * weight
    for x1, y1, x2, y2, score, class_id in rows[::-1].tolist():
        colour = _colour(int(class_id))
        # The line goes outside the box: a speck would vanish under it.
        corner = round(x1) - weight, round(y1) - weight
        cv2.rectangle(canvas, corner, (round(x2) + weight - 1, round(y2) + weight - 1), colour, weight)
        if x2 - x1 >= _LABELLED_FROM_PX * weight:
            cv2.putText(
                canvas, f"{score:.2f}", (corner[0], corner[1] - 3), _FONT, scale, colour, weight, cv2.LINE_AA
            )
    for line, class_id in enumerate(sorted({int(value) for value in rows[:, 5]})):
        text = f"{class_names[class_id]}: {int((rows[:, 5] == class_id).sum())}"
        top, width = 16 * weight * line, cv2.getTextSize(text, _FONT, scale, weight)[0][0]
        cv2.rectangle(canvas, (0, top), (width + 8 * weight, top + 16 * weight), (0, 0, 0), cv2.FILLED)
        cv2.putText(
            canvas,
            text,
            (4 * weight, top + 12 * weight),
            _FONT,
            scale,
            _colour(class_id),
            weight,
            cv2.LINE_AA,
        )
    return canvas


class AnnotatedImages:
    """A listener that writes `annotated/<frame>` as JPEG."""

    def __init__(self, run_folder: Path, class_names: Sequence[str]) -> None:
        self.path, self._class_names = run_folder / IMAGES, class_names

    def __call__(self, frame: Frame, record: FrameRecord) -> None:
        if frame.image is not None:
            # a.png and a.jpg may both exist, so the suffix is added, not swapped.
            path = self.path / (frame.name if frame.name.lower().endswith(".jpg") else f"{frame.name}.jpg")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(
                cv2.imencode(".jpg", _annotated(frame.image, record, self._class_names))[1].tobytes()
            )


class AnnotatedVideo:
    """A listener that writes `annotated.mp4` at the frames' own times, in fragments that outlive a kill."""

    def __init__(self, run_folder: Path, class_names: Sequence[str], fps: float) -> None:
        self.path, self._class_names, self._fps = run_folder / VIDEO, class_names, fps
        self._output: tuple[OutputContainer, VideoStream] | None = None
        self._last_ms = -1

    def __call__(self, frame: Frame, record: FrameRecord) -> None:
        if frame.image is None:
            return
        container, stream = self._output = self._output or self._open(frame.image)
        picture = av.VideoFrame.from_ndarray(
            _annotated(frame.image, record, self._class_names), format="bgr24"
        )
        self._last_ms = picture.pts = max(self._last_ms + 1, round(frame.t * 1000))
        picture.time_base = Fraction(1, 1000)
        container.mux(stream.encode(picture))

    def close(self) -> None:
        if self._output:
            container, stream = self._output
            with container:
                container.mux(stream.encode(None))

    def _open(self, image: Image) -> tuple[OutputContainer, VideoStream]:
        container = av.open(
            f"file:{self.path.absolute()}", "w", options={"movflags": "frag_keyframe+empty_moov"}
        )
        options = {"preset": "ultrafast", "tune": "zerolatency", "crf": "20", "g": "30"}
        stream = container.add_stream("libx264", Fraction(self._fps).limit_denominator(1001), options)
        stream.height, stream.width = (side + side % 2 for side in image.shape[:2])  # 4:2:0 needs even sides
        stream.pix_fmt = "yuv420p"
        stream.codec_context.time_base = Fraction(1, 1000)
        return container, stream


def _annotated(image: Image, record: FrameRecord, class_names: Sequence[str]) -> Image:
    if record.mask is None:
        return draw(image, record.boxes, class_names)
    colours = np.array([_colour(class_id) for class_id in range(len(class_names))], np.uint8)
    return np.asarray(cv2.addWeighted(image, 0.5, colours[record.mask], 0.5, 0), np.uint8)


def _colour(class_id: int) -> tuple[int, ...]:
    """BGR. Steps of the golden ratio keep neighbouring classes' hues apart."""
    return tuple(
        round(255 * part) for part in colorsys.hsv_to_rgb((0.3 + class_id * 0.618) % 1, 0.75, 1.0)[::-1]
    )
