"""Draws frames at an even rate from a recording, an onboard run or an ordinary video."""

import re
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from skytile_capture.recording.playback import open_recording
from skytile_capture.recording.reader import Recording, recording_of, recordings_in
from skytile_edge.boxes import Floats, Ints
from skytile_edge.errors import DamagedSourceError, InputError
from skytile_edge.formats.recorded import has_segments, recorded_frame, recorded_run
from skytile_edge.formats.runlog import MANIFEST, RunLog
from skytile_edge.frame import Frame
from skytile_edge.sources.image_files import read_image
from skytile_edge.sources.recorded import RecordedSeeker
from skytile_edge.sources.source import frame_name
from skytile_edge.sources.video import open_video

_HOLE_S = 1.0
_SMOOTHED_OVER = 15  # frames to either side


@dataclass
class Flight:
    name: str
    role: str
    """A card that is flown twice has one role, which is its family in a split."""
    frames: Iterator[Frame]
    marks: list[tuple[float, str]] = field(default_factory=list)
    occluder: dict[str, float] = field(default_factory=dict)
    recording: Recording | None = None
    notes: list[str] = field(default_factory=list)


def expand(sources: Iterable[Path]) -> list[Path]:
    """A folder stands for its recordings, and the several files of one recording for that one."""
    found = []
    for source in sources:
        if source.is_dir():
            found += recordings_in(source) or [source]
        else:
            found.append(recording_of(source) or source)
    return list(dict.fromkeys(found))


def open_flight(source: Path, fps: float) -> Flight:
    if not source.exists() and not recording_of(source):
        raise InputError(f"{source} does not exist. Give a recording, an onboard run or a video.")
    source = recorded_run(source) or source
    if (source / MANIFEST).is_file():
        return _from_run(RunLog(source), fps)
    if stem := recording_of(source):
        return _from_recording(Recording(stem), fps)
    if source.is_dir():
        raise InputError(
            f"{source} is a folder with no recording or run in it. Give a video by its own name."
        )
    notes: list[str] = []
    return Flight(source.stem, _role(source.stem), _from_video(source, fps, notes), notes=notes)


def even_clock(t: Floats) -> Floats:
    """Frames are taken evenly and arrive in bursts. A centred mean undoes that, and keeps real holes."""
    parts = []
    for part in np.split(t, np.flatnonzero(np.diff(t) > _HOLE_S) + 1):
        at, sums = np.arange(len(part)), np.concatenate([[0], np.cumsum(part)])
        reach = np.minimum(np.minimum(at, at[::-1]), _SMOOTHED_OVER)
        parts.append((sums[at + reach + 1] - sums[at - reach]) / (2 * reach + 1))
    return np.concatenate(parts)


def choose(t: Floats, fps: float, penalty_s: Floats | float = 0.0) -> Ints:
    """For each tick of the de-jittered clock, the nearest frame within half a period."""
    clock = (even_clock(t) - t[0]) * fps
    ticks = clock.round()
    order = np.lexsort((np.abs(clock - ticks) / fps + penalty_s, ticks))
    return np.sort(order[np.unique(ticks[order], return_index=True)[1]])


def _from_recording(recording: Recording, fps: float) -> Flight:
    source, index = open_recording(recording), recording.index
    # A whole frame is taken before a damaged one that is nearer its tick.
    penalty_s = np.array([{"none": 0, "patched": 1}.get(entry.damage, 2) / fps for entry in index])
    chosen = {index[at].index for at in choose(np.array([entry.t for entry in index]), fps, penalty_s)}
    marks = [(each["t"], each.get("label", "")) for each in recording.journal if each.get("note") == "MARK"]
    marks = marks or [(row["t_rel"], "") for row in recording.events if row["note"].upper() == "MARK"]
    occluder = recording.info.card.get("occluder") or {}
    role = _role(recording.name) + (f"_occ{occluder['percent']:g}" if occluder else "")
    frames = (frame for frame in source.frames if frame.index in chosen and frame.image is not None)
    return Flight(recording.name, role, frames, sorted(marks), occluder, recording)


def _from_run(log: RunLog, fps: float) -> Flight:
    """Every run of one camera names its frames alike, so they are named again, after the run."""
    is_video = has_segments(log.folder)
    kept = ((line, None if is_video else recorded_frame(log.folder, line)) for line in log)
    lines = [(line.index, line.t, path) for line, path in kept if is_video or path]
    if not lines:
        raise InputError(f"{log.folder} kept no frames. Give its source, or run with --record next time.")
    folder = log.folder.resolve()
    name = f"{folder.parent.name}_{folder.name}" if folder.name.isdigit() else folder.name

    def frames() -> Iterator[Frame]:
        with closing(RecordedSeeker(log.folder)) as seeker:
            for index, t, path in (lines[at] for at in choose(np.array([t for _, t, _ in lines]), fps)):
                if (image := read_image(path) if path else seeker.pixels(index, t)) is not None:
                    yield Frame(index, frame_name(name, index), t, image)

    return Flight(name, name, frames())


def _from_video(path: Path, fps: float, notes: list[str]) -> Iterator[Frame]:
    """Its own times are even already."""
    source, tick = open_video(path), 0
    early_s = 0.5 / (source.fps or fps)
    try:
        for frame in source.frames:
            if frame.image is not None and frame.t + early_s >= tick / fps:
                tick = int((frame.t + early_s) * fps) + 1
                yield frame
    except DamagedSourceError as error:
        notes.append(str(error))


def _role(name: str) -> str:
    return re.sub(r"_\d{8}_\d{6}(\W?\d+|_\d+)?$", "", name)
