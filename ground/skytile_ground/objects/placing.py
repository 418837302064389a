"""Every object once, and its place: takes a run's frames as views, and its boxes as marks on the map."""

import numpy as np

from skytile_edge.boxes import Bools, Floats, Ints
from skytile_ground.alignment import disagreement
from skytile_ground.alignment.adjustment import adjust
from skytile_ground.alignment.marks import Marks, members
from skytile_ground.alignment.ties import ties_of
from skytile_ground.objects.joining import Tracks
from skytile_ground.objects.movers import jumps
from skytile_ground.objects.places import Place
from skytile_ground.objects.views import Views


def place(views: Views) -> tuple[Ints, dict[int, Place], list[str]]:
    """Each box's object, the objects' places, and warnings of frames that disagree with their poses.

    In video, an object has the lowest of its tracks' ids. In photos each box comes with an id of its own, and
    the objects are numbered from 1.
    """
    boxes, survey, frames, t = views.run.boxes, views.survey, views.frames, views.t
    assert boxes.track_id is not None
    ties = ties_of(survey, frames, views.matches)
    sightings, is_located = views.marks
    ids, places, located = boxes.track_id.copy(), {}, boxes[is_located]
    if len(located):
        if t is not None:
            t = t[located.frame]
            ids = _split(ids, is_located, sightings, t, survey.leaps()[located.frame])
        names, track = np.unique(ids[is_located], return_inverse=True)
        (named,) = np.nonzero(np.isin(ids, names))  # a track's unlocated boxes go with it
        named_track = np.searchsorted(names, ids[named])
        in_frames = [set(boxes.frame[named[rows]].tolist()) for rows in members(named_track, len(names))]
        tracks = Tracks(sightings, track, located.class_id, t, in_frames)
        owner, found, adjustment = tracks.joined(ties, views.unmatched(), len(frames), survey.plane)
        lowest = np.full(owner.max() + 1, names.max())
        np.minimum.at(lowest, owner, names)
        ids[named] = lowest[owner[named_track]]
        places = {int(lowest[each]): found[each] for each in found}
    else:
        adjustment = adjust(ties, len(frames))
    if t is None:
        names, numbers = np.unique(ids, return_inverse=True)
        places = {at: places[name] for at, name in enumerate(names.tolist(), start=1) if name in places}
        ids = numbers + 1
    return ids, places, disagreement.disagreements(adjustment, survey, frames, views.run.frames)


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
