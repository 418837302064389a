"""Crops of the small targets that a run missed."""

from pathlib import Path

import cv2
import numpy as np

from skytile_capture.recording.run_images import logged_source, run_images
from skytile_edge.boxes import Floats, Image
from skytile_edge.formats.runlog import RunLog
from skytile_edge.phrases import counted
from skytile_scoring.boxes.alignment import Alignment
from skytile_scoring.boxes.bands import EDGES_PX, size_px
from skytile_study.report.parts import Section, embedded

_CROPS, _AROUND_PX, _ZOOM = 16, 48, 3


def missed_targets(name: str, aligned: Alignment) -> Section | None:
    run, truth = aligned.run, aligned.truth
    is_missed = ~aligned.matcher.found
    was_run = (np.array(run.statuses) == "ok")[truth.frame]
    missed = truth[is_missed & was_run & (size_px(truth.xyxy) < EDGES_PX[1])]
    if not len(missed):
        return None
    shown = missed[np.unique(np.linspace(0, len(missed) - 1, _CROPS).round().astype(int))]
    section = Section(f"Missed small targets: {name}")
    names = {run.frames[index] for index in shown.frame}
    for frame, image in run_images(run.folder, logged_source(RunLog(run.folder)), names):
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


def _crop(image: Image, box: Floats) -> bytes:
    corner = ((box[:2] + box[2:] - _AROUND_PX) / 2).round()
    shift = np.column_stack([np.eye(2), -corner])
    around = cv2.warpAffine(image, shift, (_AROUND_PX, _AROUND_PX), flags=cv2.INTER_NEAREST)
    large = cv2.resize(around, None, fx=_ZOOM, fy=_ZOOM, interpolation=cv2.INTER_NEAREST)
    x1, y1, x2, y2 = ((box - np.tile(corner, 2)) * _ZOOM).round().astype(int).tolist()
    cv2.rectangle(large, (x1 - 2, y1 - 2), (x2 + 1, y2 + 1), (0, 215, 255))
    return cv2.imencode(".png", large)[1].tobytes()
