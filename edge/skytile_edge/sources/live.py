"""Cameras, network streams and GStreamer pipelines, as sources that are opened again when they go silent."""

import re
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from functools import partial

import av
from av.container import InputContainer
from av.format import Flags
from av.video.stream import VideoStream

from skytile_edge.errors import DamagedSourceError, InputError
from skytile_edge.frame import Frame
from skytile_edge.sensors.device import l4t_release
from skytile_edge.sizes import Range
from skytile_edge.sources import pipelines
from skytile_edge.sources.captures import connect_camera, connect_pipeline, parse_camera
from skytile_edge.sources.clocks import TICK_S, ArrivalClock, StreamClock
from skytile_edge.sources.connection import TIMEOUT_S, Connection, Images, Received
from skytile_edge.sources.copying import Copier
from skytile_edge.sources.decoded import DecodedPictures
from skytile_edge.sources.hardware import NOT_STARTED
from skytile_edge.sources.source import Frames, FrameSource, frame_name
from skytile_edge.sources.video import DEFAULT_FPS, decode, length_s, main_stream, open_container, stamp_of
from skytile_edge.tiling.pixels import stretched
from skytile_edge.tiling.stretch import Stretch

_RETRY_S = 0.5
_SAME_LENGTH_S = 0.5
_Reconnect = Callable[[float], Connection | None]
"""Keeps trying until this time."""


def open_live(address: str, reconnect_s: float, stretch: Range | None, records: bool = False) -> FrameSource:
    """A camera, a stream or a GStreamer pipeline."""
    name, stem, is_live = without_secrets(address), "stream", True
    connect: Callable[[], Connection]
    if camera := parse_camera(address):
        name, stem = f"camera {camera.number}", f"camera{camera.number}"
        connect = partial(connect_camera, camera)
    elif address.lower().startswith("csi://"):
        failure = (
            f"{address} did not start. Check the ribbon, the mode, and that nvargus-daemon is running. "
            "In Docker, add -v /tmp/argus_socket:/tmp/argus_socket."
        )
        stem = "csi"
        connect = partial(connect_pipeline, pipelines.csi_pipeline(address), "bgrx", failure)
    elif re.match(r"(?i)(rtsps?|rtmp|rtp|udp|tcp|srt|https?)://", address):
        connect = partial(_connect_stream, address, records)
    elif " ! " in address:
        failure = f"The GStreamer pipeline did not start: {name}. Try it with gst-launch-1.0 to see why."
        connect = partial(connect_pipeline, *pipelines.with_sink(address), failure)
        is_live = not pipelines.reads_a_file(address)  # one that reads a file must not lose frames
    else:
        raise InputError(
            f"{name or 'The source'} does not exist. Give an image, a folder, a video, a camera's index, "
            "a csi:// or rtsp:// address or a GStreamer pipeline."
        )
    first, cancelled = connect(), threading.Event()
    reconnect = partial(_retry, connect, cancelled)
    return FrameSource(
        name,
        _frames(first, reconnect, reconnect_s, name, stem, Stretch(stretch, is_video=True)),
        fps=first.fps,
        is_live=is_live,
        keeps_packets=first.keeps_packets,
        warnings=first.warnings,
        release=first.release,
        cancelled=cancelled,
    )


def without_secrets(address: str) -> str:
    address = re.sub(r"://\S*@", "://", address)
    return re.sub(r"(?i)\b(user-pw|password|passphrase|pass|pwd|token)=[^\s&]+", r"\1=...", address)


def _frames(
    connection: Connection, reconnect: _Reconnect, reconnect_s: float, name: str, stem: str, stretch: Stretch
) -> Frames:
    count, give_up_t = 0, None
    t = last_taken = 0.0
    while True:
        first_index, first_t, asked_t = count, t, time.monotonic()
        stamps: list[float] = []  # the first and the last
        with closing(connection.images) as images:
            for pixels, stamp, damaged, arrivals in images:
                now = time.monotonic()
                moment = connection.clock(stamp, now)
                is_reconnected = 0 < count == first_index
                if stamp is not None:
                    stamps[1:] = [stamp]
                if is_reconnected:
                    first_t += max(now - last_taken, TICK_S)
                last_t, t = t, first_t + moment.t
                if arrivals and count:  # a recording finds each frame by its millisecond
                    t = round(max(t, last_t + TICK_S), 3)
                image, applied = stretched(pixels, stretch)
                frame = Frame(count, frame_name(stem, count), t, image, damaged=damaged, stretch=applied)
                frame.reconnected, frame.time_unknown = is_reconnected, not moment.is_known
                frame.arrivals = arrivals
                if moment.monotonic is not None:
                    frame.arrived = last_taken = moment.monotonic
                    frame.utc = datetime.now(timezone.utc) - timedelta(seconds=time.monotonic() - last_taken)
                yield frame
                count += 1
                give_up_t, asked_t = None, time.monotonic()
        has_timed_out = time.monotonic() - asked_t > 0.9 * TIMEOUT_S
        may_end, is_whole = _ending(connection, stamps)
        if count and is_whole and not has_timed_out:
            return
        give_up_t = give_up_t or time.monotonic() + reconnect_s
        again = None if may_end else reconnect(give_up_t)
        if again is None:
            raise DamagedSourceError(f"{name} stopped sending after {count} frames. All were logged.")
        connection = again


def _ending(connection: Connection, stamps: list[float]) -> tuple[bool, bool]:
    """Whether the source has an end, so that opening it again would repeat it; and whether it got there."""
    if connection.length_s is None or not stamps:
        return not connection.is_endless, not connection.is_endless
    short_s = connection.length_s - (stamps[-1] - stamps[0] + 1 / connection.fps)
    # A camera that sends MP4 in fragments states only the first one's length.
    return short_s > -_SAME_LENGTH_S, abs(short_s) < _SAME_LENGTH_S


def _retry(connect: Callable[[], Connection], cancelled: threading.Event, until: float) -> Connection | None:
    while time.monotonic() < until and not cancelled.wait(_RETRY_S):
        with suppress(InputError):
            return connect()
    return None


def _connect_stream(address: str, records: bool = False) -> Connection:
    """On a Jetson, through the hardware decoder. But what a web server gives a length is a file.

    That decoder does not say which packet a picture is from, so a stream that is recorded does without it.
    """
    if records or not l4t_release():
        return _through_ffmpeg(address, records)
    if address.lower().startswith("http"):
        if (connection := _through_ffmpeg(address)).length_s is not None:
            return connection
        connection.release()
    with suppress(ValueError):  # FFmpeg says what is wrong with an address
        for pipeline in pipelines.stream_pipelines(address):
            with suppress(InputError):
                return connect_pipeline(pipeline, "bgrx", "")
    return replace(_through_ffmpeg(address), warnings=[NOT_STARTED])


def _through_ffmpeg(address: str, records: bool = False) -> Connection:
    name = without_secrets(address)
    options = {"rtsp_flags": "prefer_tcp", "analyzeduration": "1000000"}
    try:
        container = open_container(address, options, TIMEOUT_S)
    except av.FFmpegError as error:
        raise InputError(
            f"{name} did not open ({error.strerror}). Check the address and the camera."
        ) from None
    if (stream := main_stream(container)) is None or not stream.codec_context:
        container.close()
        raise InputError(f"{name} sends no video.")
    is_bare = Flags.no_timestamps in Flags(container.format.flags) or container.format.name.endswith("_pipe")
    rate = stream.codec_context.framerate if is_bare else stream.average_rate  # FFmpeg makes up the other
    fps = float(rate or DEFAULT_FPS)
    is_stated = rate and stream.codec_context.name in ("h264", "hevc")
    copier = Copier.of(stream) if records else None
    return Connection(
        _receive(container, stream, copier),
        container.close,
        fps,
        ArrivalClock(fps if is_stated else None) if is_bare else StreamClock(fps),
        length_s=length_s(stream),
        keeps_packets=bool(copier),
    )


def _receive(container: InputContainer, stream: VideoStream, copier: Copier | None) -> Images:
    with container, closing(DecodedPictures(stream)) as pixels_of:
        for picture in decode(container, stream, on_packet=copier.take if copier else None):
            if picture is not None:  # a packet that does not decode is normal on a radio link
                arrivals = copier.arrivals(picture) if copier else None
                yield Received(pixels_of(picture), stamp_of(picture, stream), picture.is_corrupt, arrivals)
