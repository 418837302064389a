"""The frames of a run in which something was reviewed.

Accepted boxes are targets, and rejected ones are hard negatives. A box with no verdict is left out of the
loss, and so is ground that the detector did not search. Ground where it found nothing is background.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import pairwise, product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from skytile_capture.recording.run_images import RunImages
from skytile_edge.boxes import Floats, intersection
from skytile_edge.errors import InputError
from skytile_edge.formats.frame_record import FrameRecord
from skytile_edge.formats.runlog import RunLog
from skytile_edge.sizes import Size
from skytile_ground.objects.summary import TrackedObject
from skytile_ground.review.pictures import LoggedPictures, Picture
from skytile_ground.review.reviewer import Reviewer
from skytile_ground.review.reviews import REVIEWS
from skytile_ground.saved.folder import CountFolder
from skytile_ground.search.folder import RUNS, SearchFolder
from skytile_study.learning.flights import Flight, LabelledFrame

_APART_S = 0.3


class _Look(NamedTuple):
    """What one run saw in a frame."""

    run: int
    record: FrameRecord
    owned: list[tuple[Any, TrackedObject]]
    """Each box, with its object."""


def reviewed_runs(search: Path) -> list[Path]:
    """Those of a search that have reviews. A network learns from one kind of camera."""
    folder = SearchFolder(search)
    runs = [run for run in folder.info.runs if (folder.folder_of(run) / REVIEWS).is_file()]
    if not runs:
        raise InputError(f"Nothing in {search} has been reviewed. Do that in `skytile view`.")
    if len({run.camera == "thermal" for run in runs}) > 1:
        raise InputError(
            f"{search} has reviews of colour and of thermal pictures, and a model learns one kind. Give "
            f"those runs, such as {search / RUNS}/*-thermal-*."
        )
    return list(map(folder.folder_of, runs))


def reviewed_flights(runs: Sequence[Path]) -> list[Flight]:
    """Runs of the same pictures are one flight. Apart, each would call the other's targets background."""
    groups: list[tuple[Picture | None, list[Path]]] = []
    for run in runs:
        first = LoggedPictures(run).read({0})[0]
        twins = (own for each, own in groups if first and each and _are_twins(first, each))
        if not (group := next(twins, [])):
            groups.append((first, group))
        group.append(run)
    return [reviewed_flight(*group) for _, group in groups]


def reviewed_flight(*runs: Path) -> Flight:
    looks = defaultdict[str, list[_Look]](list)
    logs = list(map(RunLog, runs))
    images, *_ = (_add_looks(log, at, looks) for at, log in enumerate(logs))
    frames: list[LabelledFrame] = []
    seen: set[Hashable] = set()
    for own in sorted(looks.values(), key=lambda each: each[0].record.index):
        judged = frozenset((look.run, each.id) for look in own for _, each in look.owned if each.review)
        t = None if logs[0].info.source_kind == "stills" else own[0].record.t
        is_repeat = judged <= seen and t is not None and frames and 0 <= t - (frames[-1].t or 0) < _APART_S
        if judged and not is_repeat:
            seen |= judged
            frames.append(replace(_labelled(own), t=t, objects=judged))
    if not frames:
        raise InputError(
            f"Nothing in {runs[0]} has been reviewed. Accept or reject its finds in `skytile view`."
        )
    if not next(images([frames[0].name]), None):
        why = images.why_missing().replace("--source", "`skytile objects --source`")
        raise InputError(f"`learn` needs the pictures of {runs[0]}, and {why}")
    return Flight(runs[0].name, frames, images)


def _are_twins(ours: Picture, theirs: Picture) -> bool:
    return ours.name == theirs.name and ours.is_same(theirs)


def _add_looks(log: RunLog, run: int, looks: dict[str, list[_Look]]) -> RunImages:
    if log.info.task != "detect":
        raise InputError(f"{log.folder} holds masks, and `learn` takes reviews of a detector's boxes.")
    folder = CountFolder(log)
    images = RunImages.of(log, folder.options.source)
    count = Reviewer(log.folder, folder.current(images)).reviewed
    for line, record in log.numbered():
        owned = [(row[:4], count.by_id[each]) for row, each in count.sightings.owned_rows(line)]
        if owned and record.size:
            looks[record.frame].append(_Look(run, record, owned))
    return images


def _labelled(looks: Sequence[_Look]) -> LabelledFrame:
    """A target that several runs found has one box, and the others' boxes on it say nothing more."""
    every, record = list[tuple[Any, TrackedObject]](), looks[0].record
    targets = [_boxes(look.owned, "accepted") for look in looks]
    for at, look in enumerate(looks):
        for box, each in look.owned:
            rivals = targets[:at] + ([] if each.review == "accepted" else targets[at + 1 :])
            if not any(intersection(np.array([box], float), own).any() for own in rivals):
                every.append((box, each))
    assert record.size
    return LabelledFrame(
        record.frame,
        record.index,
        record.size,
        _boxes(every, "accepted"),
        [each.class_name for _, each in every if each.review == "accepted"],
        np.vstack([_boxes(every, None), _unsearched([look.record for look in looks], record.size)]),
        _boxes(every, "rejected"),
        pose=record.pose,
        chip=record.chip,
    )


def _boxes(owned: Sequence[tuple[Any, TrackedObject]], verdict: str | None) -> Floats:
    return np.reshape([box for box, each in owned if each.review == verdict], (-1, 4))


def _unsearched(records: Sequence[FrameRecord], size: Size) -> Floats:
    """The rest of the frame, as boxes."""
    if any(record.is_searched_whole for record in records):
        return np.zeros((0, 4))
    windows = np.reshape([window for record in records for window, _ in record.views], (-1, 4))
    columns, rows = (pairwise(np.union1d(windows[:, axis::2], (0, size[axis]))) for axis in (0, 1))
    cells = np.array([(x1, y1, x2, y2) for (x1, x2), (y1, y2) in product(columns, rows)], float)
    return cells[~intersection(cells, windows).any(axis=1)]
