"""Video files and raw H.264. No frame is dropped, and a file that ends early says so."""

from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.stream import Disposition
from av.video.stream import VideoStream

from skytile_edge.errors import DamagedSourceError, InputError
from skytile_edge.frame import Frame
from skytile_edge.sizes import Range
from skytile_edge.sources.clocks import Timeline
from skytile_edge.sources.decoded import DecodedPictures, thumbnail
from skytile_edge.sources.signature import signature
from skytile_edge.sources.source import Frames, FrameSource, frame_name
from skytile_edge.sources.truncation import is_cut_short
from skytile_edge.tiling.pixels import stretched
from skytile_edge.tiling.stretch import Stretch

DEFAULT_FPS = 30.0  # raw H.264 has no clock, and a Tello sends 30 frames a second
_RAW_FORMATS = ("h264", "hevc")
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


def open_video(path: Path, stretch: Range | None = None) -> FrameSource:
    container, stream = open_video_stream(path)
    fps = frame_rate(stream)
    return FrameSource(
        str(path),
        _read_all(container, stream, path, fps, Stretch(stretch, is_video=True)),
        count=stream.frames or None,
        fps=fps,
        is_on_disk=True,
        release=container.close,
    )


def frame_rate(stream: VideoStream) -> float:
    is_raw = stream.container.format.name in _RAW_FORMATS
    rate = stream.codec_context.framerate if is_raw else stream.average_rate or stream.guessed_rate
    return float(rate or DEFAULT_FPS)


def main_stream(container: InputContainer) -> VideoStream | None:
    """Some drones put a cover picture first."""
    moving = (each for each in container.streams.video if not each.disposition & Disposition.attached_pic)
    return next(moving, None)


def decode(container: InputContainer, stream: VideoStream) -> Iterator[av.VideoFrame | None]:
    """Each picture in order, and None for each packet that does not decode or cannot be read."""
    # The cores are the detector's, and a threaded decoder does not flag damage.
    stream.codec_context.thread_count = 1
    try:
        for packet in container.demux(stream):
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


def _read_all(
    container: InputContainer, stream: VideoStream, path: Path, fps: float, stretch: Stretch
) -> Frames:
    count = damaged = 0
    first_s, t, timeline = None, -1 / fps, Timeline(fps)
    with container, closing(pixels_of := DecodedPictures(stream)):
        is_guessed = container.format.name in _RAW_FORMATS and not stream.codec_context.framerate
        is_cut = path.is_file() and is_cut_short(path, container.format.name)
        for picture in decode(container, stream):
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
                frame = Frame(count, name, t, image, damaged=picture.is_corrupt, stretch=applied)
                if not count and not frame.damaged:
                    frame.signature = signature(thumbnail(picture))
            frame.time_unknown = is_guessed
            if frame.damaged or picture is None:
                damaged += 1
            count += 1
            yield frame
    if not count:
        raise DamagedSourceError(f"{path} is cut short or damaged: it holds no frame that can be decoded.")
    if is_cut:
        raise DamagedSourceError(f"{path} is cut short. The {count} frames before the cut were kept.")
    if damaged:
        raise DamagedSourceError(
            f"{path} is cut short or damaged: {damaged} of its {count} frames did not decode whole. "
            "All were kept, and the log marks those."
        )
