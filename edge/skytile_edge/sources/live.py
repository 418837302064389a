"""Cameras, network streams and GStreamer pipelines, as sources that are opened again when they go silent."""

import re
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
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
from skytile_edge.sources.captures import CameraMode, connect_camera, connect_pipeline
from skytile_edge.sources.clocks import TICK_S, ArrivalClock, StreamClock
from skytile_edge.sources.connection import TIMEOUT_S, Connection, Images, Received
from skytile_edge.sources.containers import open_container
from skytile_edge.sources.decoded import DecodedPictures
from skytile_edge.sources.source import Frames, FrameSource, frame_name
from skytile_edge.sources.video import DEFAULT_FPS, decode, main_stream, stamp_of
from skytile_edge.tiling.pixels import stretched
from skytile_edge.tiling.stretch import Stretch

_RETRY_S = 0.5
_SAME_LENGTH_S = 0.5


def open_camera(
    index: int, mode: CameraMode | None, reconnect_s: float, stretch: Range | None
) -> FrameSource:
    connect = partial(connect_camera, index, mode)
    return _source(f"camera {index}", f"camera{index}", connect, reconnect_s, stretch)


def open_csi(address: str, reconnect_s: float, stretch: Range | None) -> FrameSource:
    failure = (
        f"{address} did not start. Check the ribbon, the mode, and that nvargus-daemon is running. "
        "In Docker, add -v /tmp/argus_socket:/tmp/argus_socket."
    )
    connect = partial(connect_pipeline, pipelines.csi_pipeline(address), "bgrx", failure)
    return _source(address, "csi", connect, reconnect_s, stretch)


def open_gstreamer(pipeline: str, reconnect_s: float, stretch: Range | None) -> FrameSource:
    name = without_secrets(pipeline)
    failure = f"The GStreamer pipeline did not start: {name}. Try it with gst-launch-1.0 to see why."
    connect = partial(connect_pipeline, *pipelines.with_sink(pipeline), failure)
    source = _source(name, "stream", connect, reconnect_s, stretch)
    source.is_live = not pipelines.reads_a_file(pipeline)  # one that reads a file must not lose frames
    return source


def open_stream(address: str, reconnect_s: float, stretch: Range | None) -> FrameSource:
    return _source(without_secrets(address), "stream", partial(_stream, address), reconnect_s, stretch)


def without_secrets(address: str) -> str:
    address = re.sub(r"://\S*@", "://", address)
    return re.sub(r"(?i)\b(user-pw|password|passphrase|pass|pwd|token)=[^\s&]+", r"\1=...", address)


def _source(
    name: str, stem: str, connect: Callable[[], Connection], reconnect_s: float, stretch: Range | None
) -> FrameSource:
    first, cancelled = connect(), threading.Event()

    def frames() -> Frames:
        connection, count, give_up_t = first, 0, None
        t = last_taken = 0.0
        to_8_bits = Stretch(stretch, is_video=True)
        while True:
            first_index, first_t, asked_t = count, t, time.monotonic()
            stamps: list[float] = []  # the first and the last
            with closing(connection.images) as images:
                for pixels, stamp, damaged in images:
                    now = time.monotonic()
                    moment, is_again = connection.clock(stamp, now), 0 < count == first_index
                    if stamp is not None:
                        stamps[1:] = [stamp]
                    if is_again:
                        first_t += max(now - last_taken, TICK_S)
                    t, (image, applied) = first_t + moment.t, stretched(pixels, to_8_bits)
                    frame = Frame(count, frame_name(stem, count), t, image, damaged=damaged, stretch=applied)
                    frame.reconnected, frame.time_unknown = is_again, not moment.is_known
                    if moment.monotonic is not None:
                        frame.arrived = last_taken = moment.monotonic
                        frame.utc = datetime.now(timezone.utc) - timedelta(
                            seconds=time.monotonic() - last_taken
                        )
                    yield frame
                    count, give_up_t, asked_t = count + 1, None, time.monotonic()
            has_timed_out = time.monotonic() - asked_t > 0.9 * TIMEOUT_S
            may_end, is_whole = _ending(connection, stamps)
            if count and is_whole and not has_timed_out:
                return
            give_up_t = give_up_t or time.monotonic() + reconnect_s
            again = None if may_end else _retry(connect, give_up_t, cancelled)
            if again is None:
                raise DamagedSourceError(f"{name} stopped sending after {count} frames. All were logged.")
            connection = again

    return FrameSource(
        name,
        frames(),
        fps=first.fps,
        is_live=True,
        warnings=[first.note] if first.note else [],
        release=first.release,
        cancelled=cancelled,
    )


def _ending(connection: Connection, stamps: list[float]) -> tuple[bool, bool]:
    """Whether the source has an end, so that opening it again would repeat it; and whether it got there."""
    if connection.length_s is None or not stamps:
        return not connection.is_endless, not connection.is_endless
    short_s = connection.length_s - (stamps[-1] - stamps[0] + 1 / connection.fps)
    # A camera that sends MP4 in fragments states only the first one's length.
    return short_s > -_SAME_LENGTH_S, abs(short_s) < _SAME_LENGTH_S


def _retry(connect: Callable[[], Connection], until: float, cancelled: threading.Event) -> Connection | None:
    while time.monotonic() < until and not cancelled.wait(_RETRY_S):
        with suppress(InputError):
            return connect()
    return None


def _stream(address: str) -> Connection:
    wants_hardware = address.lower().startswith("rtsp") and l4t_release()
    for pipeline in pipelines.rtsp_pipelines(address) if wants_hardware else ():
        with suppress(InputError):
            return connect_pipeline(pipeline, "bgrx", "")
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
    note = "The hardware decoder did not start, so the CPU decodes. `skytile doctor` may say why."
    is_bare = Flags.no_timestamps in Flags(container.format.flags) or container.format.name.endswith("_pipe")
    rate = stream.codec_context.framerate if is_bare else stream.average_rate  # FFmpeg makes up the other
    fps = float(rate or DEFAULT_FPS)
    is_stated = rate and stream.codec_context.name in ("h264", "hevc")
    return Connection(
        _receive(container, stream),
        container.close,
        fps,
        ArrivalClock(fps if is_stated else None) if is_bare else StreamClock(fps),
        length_s=_length_s(container, stream),
        note=note if wants_hardware else "",
    )


def _length_s(container: InputContainer, stream: VideoStream) -> float | None:
    if stream.duration and stream.time_base:
        return stream.duration * float(stream.time_base)
    return container.duration / av.time_base if container.duration else None


def _receive(container: InputContainer, stream: VideoStream) -> Images:
    with container, closing(DecodedPictures(stream)) as pixels_of:
        for picture in decode(container):
            if picture is not None:  # a packet that does not decode is normal on a radio link
                yield Received(pixels_of(picture), stamp_of(picture, stream), picture.is_corrupt)
