"""A run log as arrays, with what a reader of its scores should know about it."""

import os
from array import array
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from skytile_edge.boxes import Floats, Ints
from skytile_edge.carrying import carried_along
from skytile_edge.chip import Chip
from skytile_edge.detections import Evidence
from skytile_edge.errors import InputError
from skytile_edge.formats.frame_record import FrameRecord
from skytile_edge.formats.runlog import MANIFEST, PREDICTIONS, Caveat, RunInfo, RunLog
from skytile_edge.formats.shortfalls import caveats_of
from skytile_edge.frame import Status
from skytile_edge.garbage import gc_paused
from skytile_edge.polygons import CORNERS, is_oriented, upright_corners
from skytile_edge.run_boxes import Boxes
from skytile_edge.sizes import Size

MAX_LOG_BYTES = 4 << 30


@dataclass(frozen=True, eq=False)
class Predictions:
    folder: Path
    info: RunInfo
    conf: float
    """The threshold that `boxes` rests on."""
    frames: list[str]
    statuses: list[Status]
    sizes: Ints
    """Each frame's width and height; zeros where it has none."""
    boxes: Boxes
    """In frame order."""
    caveats: list[Caveat]
    """All that went wrong in the run, and in reading its log."""
    t: Floats | None = None
    height_cm: Floats | None = None
    """This and each stage of `ms` have one value a frame, NaN where the log has none."""
    ms: dict[str, Floats] = field(default_factory=dict)
    indices: Ints | None = None
    """Each frame's index in its source."""
    lines: Ints | None = None
    """And its line in the log, from 0."""
    evidence: dict[int, Evidence] = field(default_factory=dict)
    """Of a sweep's tracks, by id, after all of their looks."""
    chips: dict[str, Chip] = field(default_factory=dict)
    """Of a mosaic, by the frames' names."""

    @property
    def warnings(self) -> list[str]:
        return [each.text for each in self.caveats]

    def above(self, conf: float) -> "Predictions":
        return replace(self, conf=conf, boxes=self.boxes[self.boxes.score >= conf])

    def only(self, frames: list[int]) -> "Predictions":
        """These frames, in this order."""
        position = np.full(len(self.frames), -1)
        position[frames] = range(len(frames))
        boxes = replace(self.boxes, frame=position[self.boxes.frame])
        return replace(
            self,
            frames=[self.frames[index] for index in frames],
            statuses=[self.statuses[index] for index in frames],
            sizes=self.sizes[frames],
            boxes=boxes[np.argsort(boxes.frame, kind="stable")[(boxes.frame < 0).sum() :]],
            indices=None if self.indices is None else self.indices[frames],
            lines=None if self.lines is None else self.lines[frames],
            t=None if self.t is None else self.t[frames],
            height_cm=None if self.height_cm is None else self.height_cm[frames],
            ms={stage: ms[frames] for stage, ms in self.ms.items()},
        )


@gc_paused()
def read_predictions(
    run: str | os.PathLike[str], conf: float | None = None, carried: bool = True
) -> Predictions:
    """The boxes of a run that score at least `conf`; by default, all of them.

    Without `carried`, those that were not seen in their own frame are left out. With it, a sweep gives its
    objects in every frame, each with its mean score.
    """
    log = RunLog(run)
    path = log.folder / PREDICTIONS
    _check_conf(conf, log)
    if path.exists() and path.stat().st_size > MAX_LOG_BYTES:
        raise InputError(f"{path} is over {MAX_LOG_BYTES >> 30} GiB, the most that is scored. Split the run.")

    frames, statuses, sizes, counts, saturated = list[str](), [], [], [], []
    values, times, heights = array("d"), array("d"), array("d")
    indices, lines, ids = array("q"), array("q"), array("q")
    corners: dict[int, Floats] = {}
    """By the index of the frame's first box."""
    stages: dict[str, dict[int, float]] = defaultdict(dict)
    is_swept, evidence, motions = log.info.settings.sweep, dict[int, Evidence](), dict[int, Floats]()
    chips: dict[str, Chip] = {}
    for line, record in log.numbered():
        if log.info.mosaic and (chip := record.chip):
            chips[record.frame] = chip
        if is_swept and (motion := record.motion) is not None:
            motions[len(frames)] = motion
            evidence |= {each.track_id: each for each in record.evidence or ()}
        lines.append(line)
        indices.append(record.index)
        times.append(record.t)
        heights.append(np.nan if record.height_cm is None else record.height_cm)
        for stage, ms in record.ms.items():
            stages[stage][len(frames)] = ms
        frames.append(record.frame)
        statuses.append(record.status)
        sizes.append(record.size or (0, 0))
        own_ids, own_corners = _ids(record), record.corners
        if (is_swept or not carried) and len(marks := record.carried) == len(record.boxes):
            record.boxes = record.boxes[~np.array(marks, bool)]
            own_corners = None if own_corners is None else own_corners[~np.array(marks, bool)]
            own_ids = [each for each, mark in zip(own_ids, marks, strict=False) if not mark]
        counts.append(len(record.boxes) if record.status == "ok" else 0)
        if own_corners is not None:
            corners[len(values) // 6] = own_corners[: counts[-1]]
        if counts[-1]:
            values.frombytes(record.boxes.tobytes())
            ids.extend(own_ids)
        if record.saturated:
            saturated.append(record.frame)
    if not frames:
        raise InputError(f"{path} holds no frame: the run ended before its first one. Run it again.")

    rows = np.array(values).reshape(-1, 6)
    boxes = Boxes(np.repeat(np.arange(len(frames)), counts), rows[:, :4], rows[:, 4], rows[:, 5].astype(int))
    if len(ids) == len(rows) and (ids or log.info.settings.track):
        boxes = replace(boxes, track_id=np.array(ids))
    if corners:
        every = upright_corners(boxes.xyxy)
        for first, own in corners.items():
            every[first : first + len(own)] = own
        boxes = replace(boxes, corners=every)
    unknown = boxes[(boxes.class_id < 0) | (boxes.class_id >= len(log.info.classes))]
    if len(unknown):
        raise InputError(
            f"{path}: frame {frames[unknown.frame[0]]} has class id {unknown.class_id[0]}, and {MANIFEST} "
            f"lists {len(log.info.classes)} classes. The two files must come from the same run."
        )
    if is_swept and carried:
        boxes = carried_along(_standing(boxes, evidence), np.array(times), np.array(sizes), motions)
    return Predictions(
        folder=log.folder,
        info=log.info,
        conf=log.info.settings.conf if conf is None else conf,
        frames=frames,
        statuses=statuses,
        sizes=np.array(sizes),
        boxes=boxes if conf is None else boxes[boxes.score >= conf],
        caveats=list(caveats_of(log, statuses, saturated)),
        t=np.array(times),
        indices=np.array(indices),
        lines=np.array(lines),
        height_cm=np.array(heights),
        ms={stage: np.array([ms.get(i, np.nan) for i in range(len(frames))]) for stage, ms in stages.items()},
        evidence=evidence,
        chips=chips,
    )


def predictions_of(info: RunInfo, frames: Sequence[tuple[str, Size]], rows: Sequence[Floats]) -> Predictions:
    """A run that was never logged: each frame's name and size, and its rows."""
    joined, frame_of = np.concatenate(rows), np.repeat(np.arange(len(rows)), [len(part) for part in rows])
    boxes = Boxes(frame_of, joined[:, :4], joined[:, 4], joined[:, 5].astype(int))
    boxes = replace(boxes, corners=joined[:, CORNERS]) if is_oriented(joined) else boxes
    names, sizes = [name for name, _ in frames], np.array([size for _, size in frames])
    return Predictions(
        Path(info.source), info, info.settings.conf, names, ["ok"] * len(names), sizes, boxes, []
    )


def _standing(seen: Boxes, evidence: dict[int, Evidence]) -> Boxes:
    """Each with its track's mean score and last class."""
    if seen.track_id is None:
        return replace(seen[:0], track_id=np.zeros(0, int))
    seen = seen[np.isin(seen.track_id, [each.track_id for each in evidence.values() if each.stands])]
    ids, last, track = np.unique(np.asarray(seen.track_id)[::-1], return_index=True, return_inverse=True)
    scores = np.array([evidence[each].score for each in ids.tolist()])
    return replace(seen, score=scores[track[::-1]], class_id=seen.class_id[::-1][last][track[::-1]])


def _ids(record: FrameRecord) -> Sequence[int]:
    ids = record.track_id
    is_whole = isinstance(ids, list) and len(ids) == len(record.boxes)
    return ids if ids and is_whole and all(type(each) is int and abs(each) < 2**63 for each in ids) else []


def _check_conf(conf: float | None, log: RunLog) -> None:
    if conf is None:
        return
    if not 0 <= conf <= 1:
        raise InputError(f"--conf is {conf:g}; expected a score from 0 to 1, such as 0.5.")
    if conf < log.info.settings.conf:
        raise InputError(
            f"--conf {conf:g} is lower than the {log.info.settings.conf:g} that {log.folder} was logged at, "
            f"so the boxes in between are not in the log. Run again with --conf {conf:g}."
        )
