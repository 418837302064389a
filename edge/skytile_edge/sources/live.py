"""Cameras, network streams and GStreamer pipelines. Frames are stamped as they arrive."""

import re
import threading
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import datetime, timezone
from functools import partial
from typing import Any

import av
import cv2
import numpy as np
from av.container import InputContainer
from av.video.stream import VideoStream
from numpy.typing import NDArray

from skytile_edge.errors import DamagedSourceError, InputError
from skytile_edge.frame import Frame
from skytile_edge.picture import BufferPool, Picture, PixelFormat
from skytile_edge.sensors.device import l4t_release
from skytile_edge.sources import pipelines
from skytile_edge.sources.containers import open_container
from skytile_edge.sources.decoded import DecodedPictures
from skytile_edge.sources.source import Frames, FrameSource, frame_name
from skytile_edge.sources.video import DEFAULT_FPS, decode, main_stream
from skytile_edge.tiling.pixels import stretched
from skytile_edge.tiling.stretch import Range, Stretch

TIMEOUT_S = 10.0
_RETRY_S = 0.5
_POOLED_FROM_BYTES = 2 << 20  # a smaller frame is copied in no time

Images = Generator[tuple[Picture | NDArray[Any], bool], None, None]
"""Each picture, and whether its decoder patched over missing data."""


@dataclass
class _Connection:
    images: Images
    release: Callable[[], None]
    fps: float
    is_endless: bool = True
    """False where the end of the images is the end of the source, and no fault."""
    note: str = ""


def open_camera(index: int, reconnect_s: float, stretch: Range | None) -> FrameSource:
    failure = f"Camera {index} did not open. Check that it is plugged in and that nothing else uses it."
    connect = partial(_capture, index, cv2.CAP_ANY, failure)
    return _source(f"camera {index}", f"camera{index}", connect, reconnect_s, stretch)


def open_csi(address: str, reconnect_s: float, stretch: Range | None) -> FrameSource:
    failure = (
        f"{address} did not start. Check the ribbon, the mode, and that nvargus-daemon is running. "
        "In Docker, add -v /tmp/argus_socket:/tmp/argus_socket."
    )
    return _source(
        address, "csi", partial(_pipeline, pipelines.csi_pipeline(address), failure), reconnect_s, stretch
    )


def open_gstreamer(pipeline: str, reconnect_s: float, stretch: Range | None) -> FrameSource:
    name = without_secrets(pipeline)
    failure = f"The GStreamer pipeline did not start: {name}. Try it with gst-launch-1.0 to see why."
    whole = pipeline if "appsink" in pipeline else pipeline + pipelines.TO_BGR
    source = _source(name, "stream", partial(_pipeline, whole, failure), reconnect_s, stretch)
    source.is_live = "filesrc" not in pipeline  # one that reads a file must not lose frames
    return source


def open_stream(address: str, reconnect_s: float, stretch: Range | None) -> FrameSource:
    return _source(without_secrets(address), "stream", partial(_stream, address), reconnect_s, stretch)


def without_secrets(address: str) -> str:
    address = re.sub(r"://\S*@", "://", address)
    return re.sub(r"(?i)\b(user-pw|password|passphrase|pass|pwd|token)=[^\s&]+", r"\1=...", address)


def _source(
    name: str, stem: str, connect: Callable[[], _Connection], reconnect_s: float, stretch: Range | None
) -> FrameSource:
    first, cancelled = connect(), threading.Event()

    def frames() -> Frames:
        connection, start, count, give_up_t = first, 0.0, 0, None
        to_8_bits = Stretch(stretch, is_video=True)
        while True:
            is_again, asked_t = count > 0, time.monotonic()
            with closing(connection.images) as images:
                for pixels, damaged in images:
                    now, utc = time.monotonic(), datetime.now(timezone.utc)
                    start, (image, applied) = start if count else now, stretched(pixels, to_8_bits)
                    frame = Frame(
                        count, frame_name(stem, count), now - start, image, utc=utc, stretch=applied
                    )
                    frame.damaged, frame.reconnected, frame.arrived = damaged, is_again, now
                    yield frame
                    count, is_again, give_up_t, asked_t = count + 1, False, None, time.monotonic()
            has_timed_out = time.monotonic() - asked_t > 0.9 * TIMEOUT_S
            if count and not (connection.is_endless or has_timed_out):
                return
            give_up_t = give_up_t or time.monotonic() + reconnect_s
            again = _retry(connect, give_up_t, cancelled) if connection.is_endless else None
            if again is None:
                raise DamagedSourceError(f"{name} stopped sending after {count} frames. All were logged.")
            connection = again

    return FrameSource(
        name,
        frames(),
        fps=first.fps,
        is_live=True,
        notes=[first.note] * bool(first.note),
        release=first.release,
        cancelled=cancelled,
    )


def _retry(
    connect: Callable[[], _Connection], until: float, cancelled: threading.Event
) -> _Connection | None:
    while time.monotonic() < until and not cancelled.wait(_RETRY_S):
        with suppress(InputError):
            return connect()
    return None


def _stream(address: str) -> _Connection:
    wants_hardware = address.lower().startswith("rtsp") and l4t_release()
    for pipeline in pipelines.rtsp_pipelines(address) if wants_hardware else ():
        with suppress(InputError):
            return _pipeline(pipeline, "")
    name = without_secrets(address)
    options = {"rtsp_flags": "prefer_tcp", "analyzeduration": "1000000"}
    try:
        container = open_container(address, options, TIMEOUT_S)
    except av.FFmpegError as error:
        raise InputError(
            f"{name} did not open ({error.strerror}). Check the address and the camera."
        ) from None
    if (stream := main_stream(container)) is None:
        container.close()
        raise InputError(f"{name} sends no video.")
    note = "The hardware decoder did not start, so the CPU decodes. `skytile doctor` may say why."
    fps = float(stream.average_rate or DEFAULT_FPS)
    return _Connection(
        _receive(container, stream),
        container.close,
        fps,
        not container.duration,
        note if wants_hardware else "",
    )


def _pipeline(pipeline: str, failure: str) -> _Connection:
    if not cv2.videoio_registry.hasBackend(cv2.CAP_GSTREAMER):
        raise InputError(
            "This OpenCV has no GStreamer, like every build from PyPI. Use JetPack's or your distribution's "
            "(python3-opencv), from an environment made with --system-site-packages."
        )
    # OpenCV's own limits are 30 s. Before 4.7, as in Ubuntu 22.04, it refuses a capture that sets them.
    is_recent = tuple(map(int, cv2.__version__.split(".")[:2])) >= (4, 7)
    ms = round(TIMEOUT_S * 1000)
    timeouts = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, ms, cv2.CAP_PROP_READ_TIMEOUT_MSEC, ms] if is_recent else []
    connection = _capture(pipeline, cv2.CAP_GSTREAMER, failure, timeouts, pipelines.pixel_format(pipeline))
    connection.is_endless = pipelines.is_endless(pipeline)
    return connection


def _capture(
    what: int | str, api: int, failure: str, settings: Sequence[int] = (), form: PixelFormat = "bgr"
) -> _Connection:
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
    fps = capture.get(cv2.CAP_PROP_FPS)
    return _Connection(_grab(capture, form), capture.release, fps if 0 < fps < 1000 else DEFAULT_FPS)


def _grab(capture: cv2.VideoCapture, form: PixelFormat) -> Images:
    """Large frames are read into buffers that are used again, from which a GPU takes them directly."""
    pool, shape = BufferPool(), None
    try:
        while True:
            buffer = pool.lease(shape) if shape else None
            has_read, pixels = capture.read() if buffer is None else capture.read(buffer)
            if not has_read:
                return
            if pixels is not buffer:
                pool.close()
                pool, shape = BufferPool(), None
            channels = {"bgr": (3,), "bgrx": (4,)}.get(form, ())
            if pixels.dtype != np.uint8 or pixels.shape[2:] != channels:  # grey, or 16 bits
                yield pixels, False
                continue
            shape = pixels.shape if pixels.nbytes >= _POOLED_FROM_BYTES else None
            yield Picture.of(np.asarray(pixels, np.uint8), form, pool if pixels is buffer else None), False
    finally:
        pool.close()
        capture.release()


def _receive(container: InputContainer, stream: VideoStream) -> Images:
    with container, closing(DecodedPictures(stream)) as pixels_of:
        for picture in decode(container):
            if picture is not None:  # a packet that does not decode is normal on a radio link
                yield pixels_of(picture), picture.is_corrupt
