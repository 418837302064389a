"""Every object once, and its place: takes a run's frames as views, and its boxes as marks on the map."""

from dataclasses import dataclass, replace

import numpy as np

from skytile_edge.boxes import Floats, Ints
from skytile_ground.alignment import disagreement, features, levels, parallax
from skytile_ground.alignment.adjustment import adjust
from skytile_ground.alignment.marks import Marks, members, numbered
from skytile_ground.alignment.survey import Survey
from skytile_ground.objects.joining import Tracks
from skytile_ground.objects.movers import jumps
from skytile_ground.objects.places import Place
from skytile_scoring.boxes.bands import Bools
from skytile_scoring.boxes.matching import Boxes
from skytile_scoring.boxes.predictions import Predictions

_VIEW_WIDTHS, _VIEW_S = 0.25, 4.0
_BASELINE_RADII = 0.35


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
    flight, levels_m = levels.flights_of(survey.poses)
    survey = levels.on_one_level(survey, flight, levels_m)
    boxes, (view_of, frames), warnings = run.boxes, _views(survey, t), []
    assert boxes.track_id is not None
    pairs = _overlaps(survey, frames, flight[frames])
    by_frames = features.matches(frames[pairs].tolist(), run.frames, run.sizes, images, known)
    matches = features.between_views(by_frames, frames)
    if t is None and (turned := frames[features.turned_views(survey, frames, matches)].tolist()):
        survey = features.turned_back(survey, turned)
        warnings.append(disagreement.turned([run.frames[frame] for frame in turned]))
    # Each round starts from the last one's ground. By the third, the flights' levels agree.
    for group in (flight, flight, flight if survey.terrain else 0 * flight):
        survey = _with_ground(survey, group, boxes, t, (view_of, frames), matches)
    pairs = _unmatched(_overlaps(survey, frames, flight[frames]), matches)

    ties, (sightings, is_located) = features.ties_of(survey, frames, matches), _marks(survey, boxes, view_of)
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
        owner, found, adjustment = tracks.joined(ties, pairs, len(frames), survey.plane)
        lowest = np.full(owner.max() + 1, names.max())
        np.minimum.at(lowest, owner, names)
        ids[named], places = lowest[owner[named_track]], {int(lowest[each]): found[each] for each in found}
    else:
        adjustment = adjust(ties, len(frames))
    warnings += disagreement.disagreements(adjustment, survey, frames, run.frames)
    return Placed(ids, places, is_located, survey, by_frames, warnings)


def _overlaps(survey: Survey, frames: Ints, flight: Ints, *apart: float) -> Ints:
    """Each flight's own pairs too, since only those show the ground if the flights' levels are wrong."""
    groups = [np.arange(len(frames)), *(members(flight, flight.max() + 1) if flight.any() else ())]
    pairs = [own[survey.overlaps(frames[own], radii)] for own in groups for radii in (0, *apart)]
    return np.unique(np.concatenate(pairs), axis=0)


def _unmatched(pairs: Ints, matches: list[features.Match]) -> Ints:
    matched = {tuple(sorted(each.views)) for each in matches}
    return pairs[np.array([tuple(pair) not in matched for pair in pairs.tolist()], bool)]


def _with_ground(
    survey: Survey,
    flight: Ints,
    boxes: Boxes,
    t: Floats | None,
    views: tuple[Ints, Ints],
    matches: list[features.Match],
) -> Survey:
    """By the images' features, and where those give nothing, by the boxes."""
    view_of, frames = views
    own, top_m = flight[frames], survey.top_m[frames]
    matches = [each for each in matches if own[each.views[0]] == own[each.views[1]]]
    measured = [parallax.from_ties(features.ties_of(survey, frames, matches), top_m)]
    marks, is_located = _marks(survey, boxes, view_of)
    is_unshown = ~np.isin(marks.view, [each.views for each in matches])
    marks, boxes = marks[is_unshown], boxes[is_located][is_unshown]
    if t is None:
        pairs = _overlaps(survey, frames, own, _BASELINE_RADII)
        pairs = pairs[own[pairs[:, 0]] == own[pairs[:, 1]]]
        measured.append(parallax.from_boxes(marks, boxes.class_id, pairs, top_m))
    else:
        track = numbered(np.asarray(boxes.track_id), survey.leaps()[boxes.frame], flight[boxes.frame])
        at_frames = replace(marks, view=boxes.frame)  # within a view of video, the height may change
        heights, frame = parallax.from_tracks(at_frames, track, t[boxes.frame], survey.top_m)
        measured.append(parallax.Measured(heights, view_of[frame]))
    heights, view = parallax.joined(measured)
    return levels.with_ground(survey, flight, heights, frames[view])


def _marks(survey: Survey, boxes: Boxes, view_of: Ints) -> tuple[Marks, Bools]:
    """Of the boxes that have a position, and which those are."""
    hits = survey.cast(boxes.frame, (boxes.xyxy[:, :2] + boxes.xyxy[:, 2:]) / 2)
    located = boxes[is_located := np.isfinite(hits.lat)]
    size_px = (located.xyxy[:, 2:] - located.xyxy[:, :2]).max(axis=1)
    return Marks.of(hits[is_located], view_of[located.frame], survey.plane, size_px), is_located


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


def _views(survey: Survey, t: Floats | None) -> tuple[Ints, Ints]:
    """Each frame's view, and each view's middle frame."""
    (aimed,), view_of = np.nonzero(np.isfinite(survey.cameras.lat)), np.zeros(len(survey.poses), int)
    view_of[aimed] = np.arange(len(aimed)) if t is None else survey.moments(aimed, t, _VIEW_WIDTHS, _VIEW_S)
    counts = np.bincount(view_of[aimed])
    return view_of, aimed[counts.cumsum() - (counts + 1) // 2]
