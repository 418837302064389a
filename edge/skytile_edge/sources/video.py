"""Video files and raw H.264. No frame is dropped, and a file that ends early says so."""

from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from itertools import dropwhile
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.stream import Disposition
from av.video.stream import VideoStream

from skytile_edge.errors import DamagedSourceError, InputError
from skytile_edge.frame import Frame
from skytile_edge.sensors.device import usable_cores
from skytile_edge.sizes import Range
from skytile_edge.sources.clocks import TICK_S, Timeline
from skytile_edge.sources.decoded import DecodedPictures, thumbnail
from skytile_edge.sources.packets import Inspector
from skytile_edge.sources.signature import signature
from skytile_edge.sources.source import Bookmark, Frames, FrameSource, frame_name
from skytile_edge.sources.truncation import is_cut_short
from skytile_edge.tiling.pixels import stretched
from skytile_edge.tiling.stretch import Stretch

DEFAULT_FPS = 30.0  # raw H.264 has no clock, and a Tello sends 30 frames a second
MAX_THREADS, _THREADED_PX = 8, 900_000
_RAW_FORMATS, _INDEXED = ("h264", "hevc"), ("mov", "matroska")
# Before 19, PyAV refuses a file with a tag that is not UTF-8, unless it is told otherwise.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}


def open_container(
    source: Path | str, options: dict[str, str] | None = None, timeout_s: float | None = None
) -> InputContainer:
    """A `Path` is a file, and a `str` is a stream's address. Raises `av.FFmpegError`."""
    # The prefix keeps a colon in a file's name from being read as a protocol.
    address = f"file:{source.absolute()}" if isinstance(source, Path) else source
    return av.open(address, "r", options=options, timeout=timeout_s, **_ANY_TAGS)


def open_video_stream(path: Path) -> tuple[InputContainer, VideoStream]:
    try:
        container = open_container(path)
    except av.FFmpegError as error:
        with path.open("rb") as file:
            if file.read(8)[4:] == b"ftyp":
                raise DamagedSourceError(
                    f"{path} was cut short before its index was written, so no frame of it can be read. "
                    "A repair tool such as untrunc may recover it."
                ) from None
        raise InputError(f"{path} is not an image or a video that can be read ({error.strerror}).") from None
    # FFmpeg also "plays" any text file, as terminal art.
    stream = main_stream(container)
    if stream is None or container.format.name == "tty" or not stream.codec_context:
        container.close()
        raise InputError(f"{path} is not an image or a video: it holds no pictures.")
    return container, stream


def open_video(path: Path, stretch: Range | None = None, done: Bookmark | None = None) -> FrameSource:
    container, stream = open_video_stream(path)
    return video_source(
        path, stream, _read_all(container, stream, path, Stretch(stretch, is_video=True), done)
    )


def video_source(path: Path, stream: VideoStream, frames: Frames) -> FrameSource:
    return FrameSource(
        str(path),
        frames,
        count=stream.frames or None,
        fps=frame_rate(stream),
        is_on_disk=True,
        release=stream.container.close,
    )


def length_s(stream: VideoStream) -> float | None:
    if stream.duration and stream.time_base:
        return stream.duration * float(stream.time_base)
    container = stream.container
    assert isinstance(container, InputContainer)
    return container.duration / av.time_base if container.duration else None


def frame_rate(stream: VideoStream) -> float:
    is_raw = stream.container.format.name in _RAW_FORMATS
    rate = stream.codec_context.framerate if is_raw else stream.average_rate or stream.guessed_rate
    return float(rate or DEFAULT_FPS)


def main_stream(container: InputContainer) -> VideoStream | None:
    """Some drones put a cover picture first."""
    moving = (each for each in container.streams.video if not each.disposition & Disposition.attached_pic)
    return next(moving, None)


def threads_for(stream: VideoStream) -> int:
    """One decodes a small picture faster than any detector searches it."""
    codec = stream.codec_context
    return min(usable_cores(), MAX_THREADS) if codec.width * codec.height >= _THREADED_PX else 1


def decode(
    container: InputContainer,
    stream: VideoStream,
    threads: int = 1,
    damaged: set[int] | None = None,
    on_packet: Callable[[Any], None] | None = None,
) -> Iterator[av.VideoFrame | None]:
    """Each picture in order, and None for each packet that does not decode or cannot be read.

    `damaged` gets the timestamps of packets with faults that a decoder may pass over in silence.
    """
    # Threads that share one picture would not flag its damage.
    stream.codec_context.thread_count, stream.codec_context.thread_type = threads, "FRAME"
    inspect = Inspector(stream)
    try:
        for packet in container.demux(stream):
            if on_packet:
                on_packet(packet)
            if damaged is not None and (seen := inspect(packet)).is_damaged:
                if threads > 1 and not seen.is_whole:  # its error would come later, and take pictures with it
                    yield None
                    continue
                if packet.pts is not None:
                    damaged.add(packet.pts)
            try:
                yield from stream.decode(packet)
            except av.FFmpegError:
                yield None
    except av.FFmpegError:
        with suppress(av.FFmpegError):
            yield from stream.decode(None)
        yield None


def stamp_of(picture: av.VideoFrame, stream: VideoStream) -> float | None:
    """In seconds. AVI keeps only the times of decoding, from which FFmpeg's own guess is out of order."""
    ticks = picture.dts if stream.container.format.name == "avi" else picture.pts
    return None if ticks is None or not stream.time_base else float(ticks * stream.time_base)


def check_ending(path: Path, format_name: str, count: int, damaged: int) -> None:
    """Raises unless the file was whole, given how many frames it gave and how many of those were not."""
    if not count:
        raise DamagedSourceError(f"{path} is cut short or damaged: it holds no frame that can be decoded.")
    with suppress(OSError):
        if path.is_file() and is_cut_short(path, format_name):
            raise DamagedSourceError(f"{path} is cut short. The {count} frames before the cut were kept.")
    if damaged:
        raise DamagedSourceError(
            f"{path} is cut short or damaged: {damaged} of its {count} frames did not decode whole. "
            "All were kept, and the log marks those."
        )


def _read_all(
    container: InputContainer, stream: VideoStream, path: Path, stretch: Stretch, done: Bookmark | None
) -> Frames:
    count, damaged, faulty = 0, done.damaged if done else 0, set[int]()
    format_name, fps = container.format.name, frame_rate(stream)
    first_s, t, timeline = None, -1 / fps, Timeline(fps)
    with container, closing(pixels_of := DecodedPictures(stream)):
        is_guessed = format_name in _RAW_FORMATS and not stream.codec_context.framerate
        pictures = decode(container, stream, threads_for(stream), faulty)
        if done and (first_s := _first_stamp(path)) is not None:
            count, t = done.frames, done.t
            pictures = _after(first_s + t, stream, pictures)
        for picture in pictures:
            t += 1 / fps
            if picture is not None and (stamp := stamp_of(picture, stream)) is not None:
                stamp = timeline(stamp, picture.key_frame)
                first_s = stamp - t if first_s is None else first_s
                t = stamp - first_s
            name = frame_name(path.stem, count)
            if picture is None:
                frame = Frame(count, name, t, None, "unreadable", error="it does not decode")
            else:
                image, applied = stretched(pixels_of(picture), stretch)
                is_damaged = picture.is_corrupt or picture.pts in faulty
                frame = Frame(count, name, t, image, damaged=is_damaged, stretch=applied)
                if not count and not frame.damaged:
                    frame.signature = signature(thumbnail(picture))
            frame.time_unknown = is_guessed
            if (frame.damaged or picture is None) and not (done and count < done.frames):
                damaged += 1
            count += 1
            yield frame
    check_ending(path, format_name, count, damaged)


def _first_stamp(path: Path) -> float | None:
    """Of a file in which a run can go on at any time. A 16-bit frame's range rests on all before it."""
    container, stream = open_video_stream(path)
    with container:
        first = next(decode(container, stream), None)
        if container.format.name.split(",")[0] not in _INDEXED or not first or "gray1" in first.format.name:
            return None
        return stamp_of(first, stream)


def _after(
    stamp: float, stream: VideoStream, pictures: Iterator[av.VideoFrame | None]
) -> Iterator[av.VideoFrame | None]:
    """`pictures` have not been started."""
    assert stream.time_base and isinstance(stream.container, InputContainer)
    with suppress(av.FFmpegError):
        stream.container.seek(int(stamp / stream.time_base), stream=stream)
    return dropwhile(lambda each: not each or (stamp_of(each, stream) or 0) < stamp + TICK_S / 2, pictures)
