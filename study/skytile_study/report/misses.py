"""Crops of the small targets that a run missed."""

from collections.abc import Collection, Iterator
from contextlib import closing, suppress
from pathlib import Path

import cv2
import numpy as np

from skytile_capture.recording.playback import open_recording
from skytile_capture.recording.reader import Recording, recording_of
from skytile_edge.boxes import Floats, Image
from skytile_edge.errors import SkytileError
from skytile_edge.formats.runlog import RunLog
from skytile_edge.sinks import record
from skytile_edge.sources.image_files import read_image
from skytile_edge.sources.images import SUFFIXES
from skytile_edge.sources.video import open_video
from skytile_scoring.boxes.alignment import Alignment
from skytile_scoring.boxes.bands import EDGES_PX, size_px
from skytile_scoring.boxes.matching import match
from skytile_scoring.boxes.predictions import Predictions
from skytile_scoring.phrases import counted
from skytile_study.report.parts import Section, embedded

_CROPS, _AROUND_PX, _ZOOM = 16, 48, 3


def missed_targets(name: str, aligned: Alignment) -> Section | None:
    run, truth = aligned.run, aligned.truth
    is_missed = ~match(aligned.predictions, truth, aligned.regions).found
    was_run = (np.array(run.statuses) == "ok")[truth.frame]
    missed = truth[is_missed & was_run & (size_px(truth.xyxy) < EDGES_PX[1])]
    if not len(missed):
        return None
    shown = missed[np.unique(np.linspace(0, len(missed) - 1, _CROPS).round().astype(int))]
    section = Section(f"Missed small targets: {name}")
    for frame, image in _images(run, {run.frames[index] for index in shown.frame}):
        mine = shown[np.array([run.frames[index] == frame for index in shown.frame])]
        for box, class_id in zip(mine.xyxy, mine.class_id.tolist(), strict=True):
            caption = f"{aligned.classes.names[class_id]}, {size_px(box):.0f} px, {Path(frame).stem}"
            section.crops.append(embedded(_crop(image, box), "png", caption))
    count = f"{counted(len(missed), 'target')} under {EDGES_PX[1]:g} px"
    section.notes.append(
        f"{len(section.crops)} of the {count} that it missed, spread over the run, enlarged {_ZOOM} times."
        if section.crops
        else f"It missed {count}. Its frames are not at {run.info.source}, so there are no crops."
    )
    return section


def _images(run: Predictions, names: Collection[str]) -> Iterator[tuple[str, Image]]:
    """Only from files: a run's source may be a camera's address."""
    source, left = Path(run.info.source), set(names)
    with suppress(OSError, ValueError, SkytileError):
        recorded = {
            line.frame: record.recorded_frame(run.folder, line)
            for line in (RunLog(run.folder) if (run.folder / record.FRAMES).is_dir() else ())
            if line.frame in names
        }
        for name in sorted(names):
            path = recorded.get(name) or (source if source.name == name else source / name)
            if path.suffix.lower() in SUFFIXES and path.is_file():
                left.remove(name)
                yield name, read_image(path)
        stem = recording_of(source) if left else None
        if stem or (left and source.is_file()):
            with closing((open_recording(Recording(stem)) if stem else open_video(source)).frames) as frames:
                for frame in frames:
                    if frame.name in left and frame.image is not None:
                        left.remove(frame.name)
                        yield frame.name, frame.image
                    if not left:
                        break


def _crop(image: Image, box: Floats) -> bytes:
    corner = ((box[:2] + box[2:] - _AROUND_PX) / 2).round()
    shift = np.column_stack([np.eye(2), -corner])
    around = cv2.warpAffine(image, shift, (_AROUND_PX, _AROUND_PX), flags=cv2.INTER_NEAREST)
    large = cv2.resize(around, None, fx=_ZOOM, fy=_ZOOM, interpolation=cv2.INTER_NEAREST)
    x1, y1, x2, y2 = ((box - np.tile(corner, 2)) * _ZOOM).round().astype(int).tolist()
    cv2.rectangle(large, (x1 - 2, y1 - 2), (x2 + 1, y2 + 1), (0, 215, 255))
    return cv2.imencode(".png", large)[1].tobytes()
