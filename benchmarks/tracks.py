"""HOTA beside ByteTrack and OC-SORT, from true boxes alone: as they are, and with misses and jitter."""

import argparse
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Any, NamedTuple

import numpy as np

import skytile
from benchmarks import table
from skytile_capture.control.mission import LABELS
from skytile_edge.boxes import Floats, Ints
from skytile_edge.libraries import library
from skytile_edge.run_boxes import Boxes
from skytile_edge.sizes import Size
from skytile_edge.tracking.tracker import Tracker
from skytile_flightcards.camera import FRAME_SIZE
from skytile_scoring.boxes.tracks import score_tracks
from skytile_scoring.labels import read_labels

_FPS, _STEPS, _PHASES = 30, (1, 6, 15), 3
_MISSING, _JITTER_PX, _SCORE = 0.15, 1.0, 0.9
_CARDS = "multi-target", "paired-orbit", "size-sweep"

Follow = Callable[[float, Floats], Ints]
"""From a frame's time and rows to their ids, with -1 for none."""


class Sequence(NamedTuple):
    truth: Boxes
    size: Size
    t: Floats
    """Of each frame."""


def geo_trax(path: Path) -> Sequence:
    rows = np.loadtxt(path, delimiter=",", skiprows=1)
    frame, track_id, class_id = rows[:, [0, 1, 6]].T.astype(int)
    centre, half = rows[:, 2:4], rows[:, 4:6] / 2
    xyxy = np.hstack([centre - half, centre + half])
    return Sequence(
        Boxes(frame, xyxy, np.ones(len(rows)), class_id, track_id),
        (3840, 2160),
        np.arange(frame.max() + 1) / _FPS,
    )


def flown(card: str, moving: bool, folder: Path) -> Sequence:
    """Whole, with the takeoff and the landing."""
    if not any(folder.glob(f"*.{LABELS}")):
        skytile.fly(card, folder, sim=True, yes=True, moving=moving, quiet=True)
    (path,) = folder.glob(f"*.{LABELS}")
    labels, recording = read_labels(path), skytile.Recording(str(path).removesuffix(f".{LABELS}"))
    times = {recording.frame_name(entry.index): entry.t for entry in recording.index}
    return Sequence(labels.boxes, FRAME_SIZE, np.array([times[name] for name in labels.frames]))


def ours(size: Size, fps: float) -> Follow:
    tracker = Tracker(classes=8)

    def follow(t: float, rows: Floats) -> Ints:
        tracker.predict(t, size)
        track_of = tracker.update(rows)
        return np.append(tracker.tracks["id"], -1)[track_of]

    return follow


def peer(name: str, size: Size, fps: float) -> Follow:
    """As Roboflow's `trackers` has it, but giving an id from a track's first frame on."""
    tracker = getattr(library("trackers"), name)(frame_rate=fps, minimum_consecutive_frames=0)

    def follow(t: float, rows: Floats) -> Ints:
        found = skytile.Detections.from_rows(rows, (), False, {}).with_columns(row=np.arange(len(rows)))
        tracked: Any = tracker.update(found.to_supervision())
        ids = np.full(len(rows), -1)
        if len(tracked):
            ids[tracked.data["row"]] = tracked.tracker_id
        return ids

    return follow


def hota(
    make: Callable[[Size, float], Follow], sequence: Sequence, step: int, phase: int, is_noisy: bool
) -> float:
    """On every `step`th frame of 30 a second, or the next that there is."""
    wanted = np.arange(sequence.t[0] + phase / _FPS - 1e-6, sequence.t[-1], step / _FPS)
    frames = np.unique(np.searchsorted(sequence.t, wanted))
    truth, random = sequence.truth[np.isin(sequence.truth.frame, frames)], np.random.default_rng(phase)
    given = truth[random.permutation(len(truth))]
    if is_noisy:
        given = given[random.random(len(given)) >= _MISSING]
        given = replace(given, xyxy=given.xyxy + random.normal(0, _JITTER_PX, given.xyxy.shape))
    rows = np.column_stack([given.xyxy, np.full(len(given), _SCORE), given.class_id])
    follow, ids = make(sequence.size, _FPS / step), np.full(len(given), -1)
    for frame in frames:
        own = np.flatnonzero(given.frame == frame)
        ids[own] = follow(float(sequence.t[frame]), rows[own])
    return score_tracks(replace(given, track_id=ids)[ids >= 0], truth).hota


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tracks", type=Path, help="Geo-trax's CSV: frame,id,cx,cy,w,h,class,score")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the flights for the next run")
    given = parser.parse_args()
    trackers: dict[str, Callable[[Size, float], Follow]] = {
        "skytile": ours,
        **{name: partial(peer, f"{name}Tracker") for name in ("ByteTrack", "OCSORT")},
    }
    with tempfile.TemporaryDirectory() as scratch:
        sets = {"Real": [geo_trax(given.tracks)]}
        for kind, moving in (("parked", False), ("driving", True)):
            folder = (given.keep or Path(scratch)) / kind
            sets[f"Simulated, {kind}"] = [flown(card, moving, folder / card) for card in _CARDS]
    table.header("", "", "30 fps", "5 fps", "2 fps", "Noisy: 30 fps", "5 fps", "2 fps")
    for title, sequences in sets.items():
        for name, make in trackers.items():
            cells = (
                mean(
                    hota(make, each, step, phase, is_noisy)
                    for each in sequences
                    for phase in range(0, step, -(-step // _PHASES))
                )
                for is_noisy in (False, True)
                for step in _STEPS
            )
            table.row(title, name, *(f"{cell:.3f}" for cell in cells))


if __name__ == "__main__":
    main()
