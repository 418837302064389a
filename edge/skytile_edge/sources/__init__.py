"""Opens whatever a user names as a source of frames."""

import os
import re
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path

from skytile_edge.boxes import Image
from skytile_edge.errors import DamagedSourceError, InputError
from skytile_edge.sizes import Range
from skytile_edge.sources import images, live, video
from skytile_edge.sources.captures import CameraMode
from skytile_edge.sources.source import FrameSource

_LONGEST_SAMPLE = 3000  # frames of a video that are decoded to draw a sample


def open_source(
    source: str | os.PathLike[str] | int,
    max_images: int | None = None,
    reconnect_s: float = 0.0,
    stretch: Range | None = None,
) -> FrameSource:
    """An image, a folder, a video, raw H.264, a camera's index, a stream or a GStreamer pipeline.

    A live source that goes silent is opened again, for up to `reconnect_s` from when that is noticed.
    `stretch` fixes the range of 16-bit frames.
    """
    text = str(source)
    if not isinstance(source, int) and os.path.exists(text):  # noqa: PTH110 - Path raises on a long pipeline
        path = Path(text)
        if images.is_stills(path):
            return images.open_images(path, max_images, stretch)
        if not re.fullmatch(r"/dev/video\d+", str(path.resolve())):
            return video.open_video(path, stretch)
    if camera := _camera(text):
        return live.open_camera(*camera, reconnect_s, stretch)
    if text.lower().startswith("csi://"):
        return live.open_csi(text, reconnect_s, stretch)
    if re.match(r"(?i)(rtsps?|rtmp|rtp|udp|tcp|srt|https?)://", text):
        return live.open_stream(text, reconnect_s, stretch)
    if " ! " in text:
        return live.open_gstreamer(text, reconnect_s, stretch)
    raise InputError(
        f"{live.without_secrets(text) or 'The source'} does not exist. Give an image, a folder, a video, "
        "a camera's index, a csi:// or rtsp:// address or a GStreamer pipeline."
    )


def _camera(text: str) -> tuple[int, CameraMode | None] | None:
    """`0`, `/dev/video0` or a link to that; each also with a mode, as in `0/1280x720@30`."""
    with_mode = re.fullmatch(r"(?i)(.+)/(\d{2,5})x(\d{2,5})(?:@(\d{1,3}))?", text)
    device = with_mode[1] if with_mode else text
    if os.path.islink(device):  # noqa: PTH114 - Path raises on a long pipeline
        device = os.path.realpath(device)
    if not (index := re.fullmatch(r"(?:/dev/video)?(\d{1,4})", device)):
        return None
    return int(index[1]), CameraMode(*map(int, filter(None, with_mode.groups()[1:]))) if with_mode else None


def sample_frames(source: str | os.PathLike[str] | int | FrameSource, max_frames: int) -> list[Image]:
    """Up to `max_frames` readable frames, spread over the source."""
    opened = source if isinstance(source, FrameSource) else open_source(source, max_frames)
    step = (
        1
        if opened.fps is None or opened.is_live
        else max(1, min(opened.count or 0, _LONGEST_SAMPLE) // max_frames)
    )
    sample: list[Image] = []
    with closing(opened), suppress(DamagedSourceError):
        readable = (frame.image for frame in opened.frames if frame.image is not None)
        for image in islice(readable, 0, max_frames * step, step):
            sample.append(image)  # one by one: those before any damage are kept
    if not sample:
        raise InputError(f"No frame could be read from {opened.name}.")
    return sample
