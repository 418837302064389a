"""Labelled videos for the scheduler: a window that moves across a real image, and simulated flights."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

import skytile
from skytile_capture.control.mission import LABELS
from skytile_capture.recording.playback import open_recording
from skytile_capture.recording.writer import part
from skytile_edge.boxes import Floats, Image, area
from skytile_edge.tracking.motion import move_boxes
from skytile_scoring.labels import read_labels
from skytile_scoring.labels.labelset import LabelSet

WINDOW = (480, 360)
_STEP_PX, _STEP_DEG, _JITTER_PX, _JITTER_DEG = 5.0, 0.5, 1.0, 0.1
_TURNS_BACK_AFTER = 24  # frames: any further, and a 640×512 image would end inside the window


@dataclass(frozen=True)
class Shot:
    image: Image
    truth: Floats
    """Rows, with a score of 0 for an ignored region."""


def moving_windows(images: Path, labels: Path, count: int, frames: int) -> Iterator[list[Shot]]:
    """The window goes to and fro, so targets keep leaving and entering."""
    label_set, random = read_labels(labels), np.random.default_rng(0)
    for index in np.linspace(0, len(label_set.frames) - 1, count).round().astype(int).tolist():
        image = np.asarray(cv2.imread(str(images / Path(label_set.frames[index]).name)))
        heading, shots = random.uniform(-0.6, 0.6), []
        for frame in range(frames):
            along = abs(frame % (2 * _TURNS_BACK_AFTER) - _TURNS_BACK_AFTER) - _TURNS_BACK_AFTER / 2
            centre = np.array(image.shape[1::-1]) / 2 + random.normal(0, _JITTER_PX, 2)
            centre += along * _STEP_PX * np.array([np.cos(heading), np.sin(heading)])
            warp = np.asarray(
                cv2.getRotationMatrix2D(centre.tolist(), along * _STEP_DEG + random.normal(0, _JITTER_DEG), 1)
            )
            warp[:, 2] += np.array(WINDOW) / 2 - centre
            rows = _rows(label_set, index)
            whole = move_boxes(rows[:, :4], np.vstack([warp, [0, 0, 1]]))
            rows[:, :4] = whole.clip(0, WINDOW * 2)
            rows[area(rows) < area(whole) / 2, 4] = 0
            view = cv2.warpAffine(image, warp, WINDOW, borderMode=cv2.BORDER_REFLECT)
            shots.append(Shot(np.asarray(view, np.uint8), rows[area(rows) > 0]))
        yield shots


def simulated_flights(folder: Path, frames: int) -> Iterator[list[Shot]]:
    """From each card's first mark on, at 10 frames a second."""
    for card, settings in (
        ("multi-target", {"heights_cm": [250]}),
        ("paired-orbit", {}),
        ("size-sweep", {}),
    ):
        flight = skytile.fly(card, folder, sim=True, yes=True, settings=settings, time_scale=3, quiet=True)
        recording = skytile.Recording(flight.recording)
        label_set = read_labels(part(recording.stem, LABELS))
        index_of = {name: index for index, name in enumerate(label_set.frames)}
        start = next(event["t_rel"] for event in recording.events if event["note"] == "MARK")
        shots = (
            Shot(frame.image, _rows(label_set, index_of[frame.name]))
            for frame in open_recording(recording).frames
            if frame.t >= start and frame.image is not None and frame.name in index_of
        )
        yield list(islice(shots, frames))


def _rows(labels: LabelSet, index: int) -> Floats:
    """Class ids are counted from the labels' first, as a model's are."""
    mine, ids = labels.boxes.frame == index, sorted(labels.names)
    boxes = labels.boxes[mine]
    return np.column_stack([boxes.xyxy, ~labels.ignored[mine], np.searchsorted(ids, boxes.class_id)])
