"""Every object once, and its place: takes a run's frames as views, and its boxes as marks on the map."""

from dataclasses import dataclass

import numpy as np

from skytile_edge.boxes import Bools, Floats, Ints
from skytile_edge.formats.predictions import Predictions
from skytile_ground.alignment import disagreement, features
from skytile_ground.alignment.adjustment import adjust
from skytile_ground.alignment.marks import Marks, members
from skytile_ground.alignment.survey import Survey
from skytile_ground.objects.joining import Tracks
from skytile_ground.objects.movers import jumps
from skytile_ground.objects.places import Place
from skytile_ground.objects.views import views_of


@dataclass(frozen=True, eq=False)
class Placed:
    ids: Ints
    """Each box's object, by the lowest of its tracks' ids."""
    places: dict[int, Place]
    is_located: Bools
    """For each box."""
    survey: Survey
    """With the ground that the frames showed, and any photos that were upside down turned back."""
    matches: features.FrameMatches
    warnings: list[str]


def place(
    run: Predictions, survey: Survey, t: Floats | None, images: features.Images, known: features.FrameMatches
) -> Placed:
    """Video has each frame's time, `t`, and its tracks' ids. In photos, each box has an id of its own."""
    views = views_of(run, survey, t, images, known)
    boxes, survey, frames = run.boxes, views.survey, views.frames
    assert boxes.track_id is not None
    ties, (sightings, is_located) = features.ties_of(survey, frames, views.matches), views.marks()
    ids, places = boxes.track_id.copy(), {}
    if len(located := boxes[is_located]):
        if t is not None:
            ids = _split(ids, is_located, sightings, t[located.frame], survey.leaps()[located.frame])
        names, track = np.unique(ids[is_located], return_inverse=True)
        (named,) = np.nonzero(np.isin(ids, names))  # a track's unlocated boxes go with it
        named_track = np.searchsorted(names, ids[named])
        in_frames = [set(boxes.frame[named[rows]].tolist()) for rows in members(named_track, len(names))]
        tracks = Tracks(
            sightings, track, located.class_id, None if t is None else t[located.frame], in_frames
        )
        owner, found, adjustment = tracks.joined(ties, views.unmatched(), len(frames), survey.plane)
        lowest = np.full(owner.max() + 1, names.max())
        np.minimum.at(lowest, owner, names)
        ids[named], places = lowest[owner[named_track]], {int(lowest[each]): found[each] for each in found}
    else:
        adjustment = adjust(ties, len(frames))
    warnings = [*views.warnings, *disagreement.disagreements(adjustment, survey, frames, run.frames)]
    return Placed(ids, places, is_located, survey, views.by_frames, warnings)


def _split(ids: Ints, is_located: Bools, sightings: Marks, t: Floats, leaps: Ints) -> Ints:
    """A track gets a new id wherever it may have slipped to another object. If it had not, it is rejoined."""
    order, is_new = np.argsort(ids[is_located], kind="stable"), np.zeros(len(ids), bool)
    track = ids[is_located][order]
    has_leapt = np.append(False, (np.diff(leaps[order]) > 0) & (np.diff(track) == 0))
    is_new[np.flatnonzero(is_located)[order]] = has_leapt | jumps(sightings[order], track, t[order])
    order, split = np.argsort(ids, kind="stable"), ids.copy()
    news = is_new[order].cumsum()
    is_later = news > news[np.searchsorted(ids[order], ids[order])]
    split[order[is_later]] = ids.max() + news[is_later]
    return split
