"""A recording's frames as a source for the detector: from the finished files, or following them live."""

import threading
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

from skytile_capture.recording.reader import IndexEntry, Recording, Row, add_fused_height
from skytile_capture.recording.writer import HEADERS, VIDEO, part
from skytile_capture.tello.h264 import Decoder
from skytile_capture.tello.state import HeightFilter
from skytile_edge.errors import DamagedSourceError, InputError
from skytile_edge.frame import Frame, Telemetry
from skytile_edge.pose import Pose
from skytile_edge.sources.decoded import upright
from skytile_edge.sources.source import Frames, FrameSource, frame_name

_POLL_S = 0.005
_TELEMETRY_AGE_S = 1.0


def open_recording(recording: Recording) -> FrameSource:
    if not recording.index:
        raise InputError(
            f"{recording.stem} has no video to detect in. SOCC-Bench's published logs come without it; "
            "`skytile recording` shows what they hold."
        )

    def frames() -> Frames:
        yield from _decoded(recording.name, recording.frame_bytes(), iter([recording.telemetry]))
        if missing := recording.cut_frames:
            raise DamagedSourceError(
                f"{part(recording.stem, VIDEO)} is cut short, by {missing} of its frames. The rest were kept."
            )

    count, fps = len(recording.index), recording.info.fps
    return FrameSource(str(recording.stem), frames(), count=count, fps=fps, is_on_disk=True, has_pose=True)


def frame_at_highest_hold(recording: Recording) -> Frame:
    """The middle of the hover in which the targets are smallest."""
    hold = max(
        (each for each in recording.journal if each["kind"] == "hold"), key=lambda each: each["goal_cm"]
    )
    with closing(open_recording(recording)) as source:
        return next(
            each for each in source.frames if each.picture and each.t >= (hold["from_t"] + hold["t"]) / 2
        )


def follow_recording(stem: Path, fps: float, finished: threading.Event) -> FrameSource:
    """Reads behind the recorder, which a slow reader therefore cannot hold up."""

    def frame_bytes() -> Iterator[tuple[IndexEntry, bytes]]:
        with part(stem, VIDEO).open("rb", buffering=0) as video:
            for rows in _growing(stem, "index"):
                for entry in map(IndexEntry.of, rows):
                    yield entry, entry.read(video)
                if not rows and finished.wait(_POLL_S):
                    return

    height = HeightFilter()
    telemetry = (
        [add_fused_height({name: float(cell) for name, cell in row.items()}, height) for row in rows]
        for rows in _growing(stem, "telemetry")
    )
    frames = _decoded(stem.name, frame_bytes(), telemetry)
    return FrameSource(str(stem), frames, fps=fps, is_live=True, is_on_disk=True, has_pose=True)


def _growing(stem: Path, table: str) -> Iterator[list[Row]]:
    """Without end: the whole rows that were added since the last time."""
    names = HEADERS[table].split(",")
    with part(stem, f"{table}.csv").open("rb", buffering=0) as file:
        pending = b""
        while True:
            *lines, pending = (pending + file.read()).split(b"\n")
            rows = (line.decode().split(",") for line in lines if line[:1].isdigit())
            yield [dict(zip(names, cells, strict=True)) for cells in rows]


def _decoded(name: str, frames: Iterable[tuple[IndexEntry, bytes]], telemetry: Iterator[list[Row]]) -> Frames:
    """Each frame with the last telemetry before it, unless that is stale."""
    decoder, ahead = Decoder(), deque[Row]()
    latest: Row | None = None
    for entry, data in frames:
        ahead += next(telemetry, [])
        while ahead and ahead[0]["t_rel"] <= entry.t:
            latest = ahead.popleft()
        picture, damage = decoder.decode(data)
        frame = Frame(
            entry.index, frame_name(name, entry.index), entry.t, upright(picture) if picture else None
        )
        if picture is None:
            frame.status, frame.error = "unreadable", "it does not decode"
        elif damage == "patched":
            frame.damaged = True
        if latest and entry.t - latest["t_rel"] <= _TELEMETRY_AGE_S:
            frame.telemetry = Telemetry(**latest)
            # Its yaw is not from north, and its pitch is not the camera's.
            frame.pose = Pose(height_m=round(frame.telemetry.fused_height_cm / 100, 3))
        yield frame
