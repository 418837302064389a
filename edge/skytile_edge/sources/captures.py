"""What OpenCV reads: USB cameras and GStreamer pipelines."""

import os
import re
import sys
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from skytile_edge.errors import InputError
from skytile_edge.picture import BufferPool, Colorimetry, Picture, PixelFormat
from skytile_edge.sizes import Size, format_size
from skytile_edge.sources import pipelines
from skytile_edge.sources.clocks import ArrivalClock, PipelineClock
from skytile_edge.sources.connection import TIMEOUT_S, Connection, Images, Received
from skytile_edge.sources.video import DEFAULT_FPS

_POOLED_FROM_BYTES = 2 << 20  # a smaller frame is copied in no time
_LARGEST = 10_000, 10_000  # a driver gives the nearest size that it has
_AS_ASKED = Colorimetry(is_bt709=True)  # by `pipelines.with_sink`


class Camera(NamedTuple):
    number: int
    size: Size | None = None
    fps: int | None = None


def parse_camera(text: str) -> Camera | None:
    """`0`, `/dev/video0` or a link to that; each also with a mode, as in `0/1280x720@30`."""
    mode = re.fullmatch(r"(?i)(.+)/(\d{2,5})x(\d{2,5})(?:@(\d{1,3}))?", text)
    device = mode[1] if mode else text
    if os.path.islink(device):  # noqa: PTH114 - Path raises on a long pipeline
        device = os.path.realpath(device)
    if not (number := re.fullmatch(r"(?:/dev/video)?(\d{1,4})", device)):
        return None
    if not mode:
        return Camera(int(number[1]))
    return Camera(int(number[1]), (int(mode[2]), int(mode[3])), int(mode[4]) if mode[4] else None)


def connect_camera(camera: Camera) -> Connection:
    """At its largest size, unless one is given. Left alone, OpenCV asks for 640×480."""
    index, size, fps = camera
    failure = f"Camera {index} did not open. Check that it is plugged in and that nothing else uses it."
    # On Linux OpenCV would try GStreamer first, which takes no size but an exact one.
    capture = _opened(index, cv2.CAP_V4L2 if sys.platform == "linux" else cv2.CAP_ANY, failure)
    # USB carries large frames at a useful rate only as JPEG. A camera that has none keeps its format.
    capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
    sides = cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT
    for side, px in zip(sides, size or _LARGEST, strict=True):
        capture.set(side, px)
    if fps:
        capture.set(cv2.CAP_PROP_FPS, fps)
    width, height = (round(capture.get(side)) for side in sides)
    if size and (width, height) != size:
        capture.release()
        raise InputError(
            f"Camera {index} has no {format_size(size)}. Its nearest size is {index}/{width}x{height}."
        )
    return _connection(capture, "bgr")


def connect_pipeline(pipeline: str, form: PixelFormat, failure: str) -> Connection:
    if not cv2.videoio_registry.hasBackend(cv2.CAP_GSTREAMER):
        raise InputError(
            "This OpenCV has no GStreamer, like every build from PyPI. Use JetPack's or your distribution's "
            "(python3-opencv), from an environment made with --system-site-packages."
        )
    # OpenCV's own limits are 30 s. Before 4.7, as in Ubuntu 22.04, it refuses a capture that sets them.
    is_recent = tuple(map(int, cv2.__version__.split(".")[:2])) >= (4, 7)
    ms = round(TIMEOUT_S * 1000)
    timeouts = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, ms, cv2.CAP_PROP_READ_TIMEOUT_MSEC, ms] if is_recent else []
    capture = _opened(pipeline, cv2.CAP_GSTREAMER, failure, timeouts)
    connection = _connection(capture, form, pipelines.reads_a_file(pipeline))
    connection.is_endless = pipelines.is_endless(pipeline)
    return connection


def _opened(what: int | str, api: int, failure: str, settings: Sequence[int] = ()) -> cv2.VideoCapture:
    # OpenCV prints a warning for each back end that it tries; our own message says it once.
    logging = getattr(cv2.utils, "logging", cv2)  # where these calls live changed after OpenCV 4.8
    level = logging.getLogLevel()
    logging.setLogLevel(0)
    try:
        capture = cv2.VideoCapture(what, api, settings)
    finally:
        logging.setLogLevel(level)
    if not capture.isOpened():
        raise InputError(failure)
    return capture


def _connection(capture: cv2.VideoCapture, form: PixelFormat, is_file: bool = False) -> Connection:
    """OpenCV gives no timestamps that can be trusted from a live pipeline, so those frames go by arrival."""
    stated = capture.get(cv2.CAP_PROP_FPS)
    rate = stated if 0 < stated < 1000 else None
    fps = rate or DEFAULT_FPS
    clock = PipelineClock(fps) if is_file else ArrivalClock(rate)
    return Connection(_grab(capture, form, is_file), capture.release, fps, clock)


def _grab(capture: cv2.VideoCapture, form: PixelFormat, is_file: bool) -> Images:
    """Large frames are read into buffers that are used again, from which a GPU takes them directly."""
    pool = BufferPool()
    shape: tuple[int, ...] | None = None
    try:
        while True:
            buffer = pool.lease(shape) if shape else None
            has_read, pixels = capture.read() if buffer is None else capture.read(buffer)
            if not has_read:
                return
            stamp = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000 if is_file else None
            if pixels is not buffer:
                pool.close()
                pool, shape = BufferPool(), None
            channels = {"bgr": (3,), "bgrx": (4,)}.get(form, ())
            if pixels.dtype != np.uint8 or pixels.shape[2:] != channels:  # grey, or 16 bits
                yield Received(pixels, stamp)
                continue
            shape = pixels.shape if pixels.nbytes >= _POOLED_FROM_BYTES else None
            leased_from = pool if pixels is buffer else None
            yield Received(Picture.of(np.asarray(pixels, np.uint8), form, leased_from, _AS_ASKED), stamp)
    finally:
        pool.close()
        capture.release()
