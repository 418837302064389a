"""Cameras, network streams and GStreamer pipelines. Frames are stamped as they arrive."""

import re
import time
from collections.abc import Generator
from contextlib import closing

import av
import cv2
from av.container import InputContainer

from edge.boxes import Image
from edge.errors import DamagedSourceError, InputError
from edge.pixels import as_bgr
from edge.sources.frame import Frame, Frames, FrameSource, frame_name
from edge.sources.video import DEFAULT_FPS, decode, upright

TIMEOUT_S = 10.0
_TO_BGR = " ! videoconvert ! video/x-raw,format=BGR ! appsink sync=false max-buffers=2"

Images = Generator[Image, None, None]


def open_camera(index: int) -> FrameSource:
    capture = _quiet_capture(index, cv2.CAP_ANY)
    if not capture.isOpened():
        raise InputError(
            f"Camera {index} did not open. Check that it is plugged in and that nothing else uses it."
        )
    name = f"camera {index}"
    return FrameSource(name, _stamp(_grab(capture), f"camera{index}", name), fps=_fps(capture), is_live=True)


def open_gstreamer(pipeline: str) -> FrameSource:
    if not cv2.videoio_registry.hasBackend(cv2.CAP_GSTREAMER):
        raise InputError(
            "This OpenCV has no GStreamer, like every build from PyPI. Use JetPack's or your distribution's "
            "(python3-opencv), from an environment made with --system-site-packages."
        )
    name = without_secrets(pipeline)
    capture = _quiet_capture(pipeline if "appsink" in pipeline else pipeline + _TO_BGR, cv2.CAP_GSTREAMER)
    if not capture.isOpened():
        raise InputError(
            f"The GStreamer pipeline did not start: {name}. Try it with gst-launch-1.0 to see why."
        )
    # A pipeline may end by design, and one that reads a file must not lose frames.
    frames = _stamp(_grab(capture), "stream", lost=None)
    return FrameSource(name, frames, fps=_fps(capture), is_live="filesrc" not in pipeline)


def open_stream(address: str) -> FrameSource:
    name = without_secrets(address)
    options = {"rtsp_flags": "prefer_tcp", "analyzeduration": "1000000"}
    try:
        container = av.open(address, options=options, timeout=TIMEOUT_S, metadata_errors="replace")
    except av.FFmpegError as error:
        raise InputError(
            f"{name} did not open ({error.strerror}). Check the address and the camera."
        ) from None
    if not container.streams.video:
        container.close()
        raise InputError(f"{name} sends no video.")
    fps = float(container.streams.video[0].average_rate or DEFAULT_FPS)
    return FrameSource(name, _stamp(_receive(container), "stream", name), fps=fps, is_live=True)


def without_secrets(address: str) -> str:
    address = re.sub(r"://\S*@", "://", address)
    return re.sub(r"(?i)\b(user-pw|password|passphrase|pass|pwd|token)=[^\s&]+", r"\1=...", address)


def _stamp(images: Images, stem: str, lost: str | None) -> Frames:
    """`lost` names a source that is not meant to end."""
    start, count = 0.0, 0
    with closing(images):
        for image in images:
            now = time.monotonic()
            start = start if count else now
            yield Frame(count, frame_name(stem, count), now - start, image)
            count += 1
    if lost or not count:
        raise DamagedSourceError(
            f"{lost or 'The pipeline'} stopped sending after {count} frames. All were logged."
        )


def _grab(capture: cv2.VideoCapture) -> Images:
    try:
        while (read := capture.read())[0]:
            yield as_bgr(read[1])
    finally:
        capture.release()


def _receive(container: InputContainer) -> Images:
    with container:  # a packet that does not decode is normal on a radio link
        yield from (upright(picture) for picture in decode(container) if picture is not None)


def _quiet_capture(what: int | str, api: int) -> cv2.VideoCapture:
    """OpenCV prints a warning for each back end that it tries; our own message says it once."""
    logging = getattr(cv2.utils, "logging", cv2)  # where these calls live changed after OpenCV 4.8
    level = logging.getLogLevel()
    logging.setLogLevel(0)
    try:
        return cv2.VideoCapture(what, api)
    finally:
        logging.setLogLevel(level)


def _fps(capture: cv2.VideoCapture) -> float:
    fps = capture.get(cv2.CAP_PROP_FPS)
    return fps if 0 < fps < 1000 else DEFAULT_FPS
