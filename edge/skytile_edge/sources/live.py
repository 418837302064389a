"""Cameras, network streams and GStreamer pipelines. Frames are stamped as they arrive."""

import re
import threading
import time
from collections.abc import Callable, Generator
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import datetime, timezone
from functools import partial

import av
import cv2
from av.container import InputContainer

from skytile_edge.boxes import Image
from skytile_edge.errors import DamagedSourceError, InputError
from skytile_edge.frame import Frame
from skytile_edge.sensors.device import l4t_release
from skytile_edge.sources import pipelines
from skytile_edge.sources.source import Frames, FrameSource, frame_name
from skytile_edge.sources.video import DEFAULT_FPS, decode, upright
from skytile_edge.tiling.pixels import as_bgr

TIMEOUT_S = 10.0
_RETRY_S = 0.5

Images = Generator[Image, None, None]


@dataclass
class _Connection:
    images: Images
    release: Callable[[], None]
    fps: float
    is_endless: bool = True
    """False where the end of the images is the end of the source, and no fault."""
    note: str = ""


def open_camera(index: int, reconnect_s: float) -> FrameSource:
    failure = f"Camera {index} did not open. Check that it is plugged in and that nothing else uses it."
    connect = partial(_capture, index, cv2.CAP_ANY, failure)
    return _source(f"camera {index}", f"camera{index}", connect, reconnect_s)


def open_csi(address: str, reconnect_s: float) -> FrameSource:
    failure = f"{address} did not start. Check the ribbon, the mode, and that nvargus-daemon is running."
    return _source(address, "csi", partial(_pipeline, pipelines.csi_pipeline(address), failure), reconnect_s)


def open_gstreamer(pipeline: str, reconnect_s: float) -> FrameSource:
    name = without_secrets(pipeline)
    failure = f"The GStreamer pipeline did not start: {name}. Try it with gst-launch-1.0 to see why."
    whole = pipeline if "appsink" in pipeline else pipeline + pipelines.TO_BGR
    source = _source(name, "stream", partial(_pipeline, whole, failure), reconnect_s)
    source.is_live = "filesrc" not in pipeline  # one that reads a file must not lose frames
    return source


def open_stream(address: str, reconnect_s: float) -> FrameSource:
    return _source(without_secrets(address), "stream", partial(_stream, address), reconnect_s)


def without_secrets(address: str) -> str:
    address = re.sub(r"://\S*@", "://", address)
    return re.sub(r"(?i)\b(user-pw|password|passphrase|pass|pwd|token)=[^\s&]+", r"\1=...", address)


def _source(name: str, stem: str, connect: Callable[[], _Connection], reconnect_s: float) -> FrameSource:
    first, cancelled = connect(), threading.Event()

    def frames() -> Frames:
        connection, start, count = first, 0.0, 0
        last = time.monotonic()
        while True:
            is_again = count > 0
            with closing(connection.images) as images:
                for image in images:
                    last = time.monotonic()
                    start = start if count else last
                    utc = datetime.now(timezone.utc)
                    yield Frame(
                        count, frame_name(stem, count), last - start, image, utc=utc, reconnected=is_again
                    )
                    count, is_again = count + 1, False
            if count and not connection.is_endless:
                return
            again = _retry(connect, last + reconnect_s, cancelled) if connection.is_endless else None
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
        container = av.open(address, options=options, timeout=TIMEOUT_S, metadata_errors="replace")
    except av.FFmpegError as error:
        raise InputError(
            f"{name} did not open ({error.strerror}). Check the address and the camera."
        ) from None
    if not container.streams.video:
        container.close()
        raise InputError(f"{name} sends no video.")
    note = "The hardware decoder did not start, so the CPU decodes. `skytile doctor` may say why."
    fps = float(container.streams.video[0].average_rate or DEFAULT_FPS)
    return _Connection(
        _receive(container), container.close, fps, not container.duration, note if wants_hardware else ""
    )


def _pipeline(pipeline: str, failure: str) -> _Connection:
    if not cv2.videoio_registry.hasBackend(cv2.CAP_GSTREAMER):
        raise InputError(
            "This OpenCV has no GStreamer, like every build from PyPI. Use JetPack's or your distribution's "
            "(python3-opencv), from an environment made with --system-site-packages."
        )
    connection = _capture(pipeline, cv2.CAP_GSTREAMER, failure)
    connection.is_endless = pipelines.is_endless(pipeline)
    return connection


def _capture(what: int | str, api: int, failure: str) -> _Connection:
    # OpenCV prints a warning for each back end that it tries; our own message says it once.
    logging = getattr(cv2.utils, "logging", cv2)  # where these calls live changed after OpenCV 4.8
    level = logging.getLogLevel()
    logging.setLogLevel(0)
    try:
        capture = cv2.VideoCapture(what, api)
    finally:
        logging.setLogLevel(level)
    if not capture.isOpened():
        raise InputError(failure)
    fps = capture.get(cv2.CAP_PROP_FPS)
    return _Connection(_grab(capture), capture.release, fps if 0 < fps < 1000 else DEFAULT_FPS)


def _grab(capture: cv2.VideoCapture) -> Images:
    try:
        while (read := capture.read())[0]:
            yield as_bgr(read[1])
    finally:
        capture.release()


def _receive(container: InputContainer) -> Images:
    with container:  # a packet that does not decode is normal on a radio link
        yield from (upright(picture) for picture in decode(container) if picture is not None)
