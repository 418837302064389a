"""The frames of a run in which something was reviewed.

Accepted boxes are targets, and rejected ones are hard negatives. A box with no verdict is left out of the
loss, and so is ground that the detector did not search. Ground where it found nothing is background.
"""

from itertools import pairwise, product
from pathlib import Path

import numpy as np

from skytile_capture.recording.run_images import RunImages
from skytile_edge.boxes import Floats, intersection
from skytile_edge.errors import InputError
from skytile_edge.formats.frame_record import FrameRecord
from skytile_edge.formats.runlog import RunLog
from skytile_ground.review.reviewer import Reviewer
from skytile_ground.review.reviews import REVIEWS
from skytile_ground.saved.folder import CountFolder
from skytile_ground.search.folder import RUNS, SearchFolder
from skytile_study.learning.flights import Flight, LabelledFrame

_APART_S = 0.3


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


def reviewed_flight(run: Path) -> Flight:
    log = RunLog(run)
    if log.info.task != "detect":
        raise InputError(f"{run} holds masks, and `learn` takes reviews of a detector's boxes.")
    folder = CountFolder(log)
    images = RunImages.of(log, folder.options.source)
    count = Reviewer(log.folder, folder.current(images)).reviewed
    frames: list[LabelledFrame] = []
    seen: set[int] = set()
    for line, record in log.numbered():
        owned = [(row[:4], count.by_id[each]) for row, each in count.sightings.owned_rows(line)]
        judged = frozenset(each.id for _, each in owned if each.review)
        t = None if log.info.source_kind == "stills" else record.t
        is_repeat = judged <= seen and t is not None and frames and 0 <= t - (frames[-1].t or 0) < _APART_S
        if not judged or not record.size or is_repeat:
            continue
        seen |= judged
        accepted, rejected, unjudged = (
            np.reshape([box for box, each in owned if each.review == verdict], (-1, 4))
            for verdict in ("accepted", "rejected", None)
        )
        classes = [each.class_name for _, each in owned if each.review == "accepted"]
        ignored = np.vstack([unjudged, _unsearched(record)])
        frames.append(
            LabelledFrame(
                record.frame,
                record.index,
                record.size,
                accepted,
                classes,
                ignored,
                rejected,
                t,
                record.pose,
                judged,
                record.chip,
            )
        )
    if not frames:
        raise InputError(f"Nothing in {run} has been reviewed. Accept or reject its finds in `skytile view`.")
    if not next(images([frames[0].name]), None):
        why = images.why_missing().replace("--source", "`skytile objects --source`")
        raise InputError(f"`learn` needs the pictures of {run}, and {why}")
    return Flight(run.name, frames, images)


def _unsearched(record: FrameRecord) -> Floats:
    """The rest of the frame, as boxes."""
    windows = np.reshape([window for window, _ in record.views], (-1, 4))
    if record.is_searched_whole or not record.size:
        return np.zeros((0, 4))
    columns, rows = (pairwise(np.union1d(windows[:, axis::2], (0, record.size[axis]))) for axis in (0, 1))
    cells = np.array([(x1, y1, x2, y2) for (x1, x2), (y1, y2) in product(columns, rows)], float)
    return cells[~intersection(cells, windows).any(axis=1)]
