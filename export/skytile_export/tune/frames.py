"""Splits the user's frames three ways, so that the winner is not judged on those that chose it."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import cv2

from skytile_edge.declaration import StrPath
from skytile_edge.errors import InputError
from skytile_edge.formats.files import write_atomic
from skytile_edge.sizes import Size
from skytile_export.samples import FEWEST_CALIBRATION_FRAMES, Sample, read_sample
from skytile_scoring.labels.labelset import LabelSet

FEWEST_FRAMES = 8
_MAX_CHOOSING, _MAX_HELD_OUT, _MAX_CALIBRATION = 40, 96, 32
_BLOCKS = 12
_ROLES = "rcrkcrrcrkcr"
"""Runs of frames go to choosing, reporting or (k) calibration: neighbours in a video are near copies."""


@dataclass(frozen=True)
class DataSplit:
    choosing: Sample
    held_out: Sample
    calibration: Sample | None

    @property
    def size(self) -> Size:
        return self.choosing.size

    @property
    def digest(self) -> str:
        digest = hashlib.blake2b()
        for sample in filter(None, (self.choosing, self.held_out, self.calibration)):
            for image in sample.images:
                digest.update(image.tobytes())
        return digest.hexdigest()


def split_frames(frames: StrPath, calib: StrPath | None, labels: LabelSet | None) -> DataSplit:
    given = read_sample(frames, labels=labels)
    count = len(given.frames)
    if count < FEWEST_FRAMES:
        kind = "labelled frames" if labels else "frames"
        raise InputError(
            f"{given.source} has {count} {kind}, and tune needs {FEWEST_FRAMES}. "
            "Give 100 or more, like those that the aircraft will see."
        )
    jobs = [_ROLES[index * _BLOCKS // count] for index in range(count)]
    spares_some = calib is None and jobs.count("k") >= FEWEST_CALIBRATION_FRAMES

    def share(letters: str, max_frames: int) -> Sample:
        mine = [frame for frame, job in zip(given.frames, jobs, strict=True) if job in letters]
        return Sample(given.source, mine).spread(max_frames)

    calibration = share("k", _MAX_CALIBRATION) if spares_some else None
    return DataSplit(
        share("c" if spares_some else "ck", _MAX_CHOOSING),
        share("r", _MAX_HELD_OUT),
        calibration if calib is None else read_sample(calib).spread(_MAX_CALIBRATION),
    )


def save(sample: Sample, folder: Path) -> Path:
    """Under their own names, so that the labels still apply."""
    for frame, image in zip(sample.frames, sample.images, strict=True):
        path = (folder / frame.name).with_suffix(".png")
        if not path.exists():
            write_atomic(path, cv2.imencode(".png", image)[1].tobytes())
    return folder
