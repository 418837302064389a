"""A run's frames as views, and the ground that they show. A view is a photo, or a moment of video."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from skytile_edge.boxes import Bools, Floats, Ints
from skytile_edge.formats.predictions import Predictions
from skytile_edge.phrases import counted, some
from skytile_ground.alignment import features, levels, parallax, ties
from skytile_ground.alignment.marks import Marks, members, numbered
from skytile_ground.alignment.survey import Survey
from skytile_ground.geometry.surface import Heights

_VIEW_WIDTHS, _VIEW_S = 0.25, 4.0
_SETTLED_RADII = 0.04
_BASELINE_RADII, _FEWEST_HEIGHTS, _AGREED_M = 0.35, 5, 4.0


@dataclass(frozen=True, eq=False)
class Views:
    run: Predictions
    t: Floats | None
    """Each frame's time, in video."""
    survey: Survey
    flight: Ints
    view_of: Ints
    """This and `flight` are by frame."""
    frames: Ints
    """Each view's middle frame."""
    matches: features.Matches
    """By views."""
    warnings: tuple[str, ...] = ()

    @cached_property
    def marks(self) -> tuple[Marks, Bools]:
        """Of the boxes that have a position, and which those are."""
        boxes = self.run.boxes
        hits = self.survey.cast(boxes.frame, (boxes.xyxy[:, :2] + boxes.xyxy[:, 2:]) / 2)
        is_located = np.isfinite(hits.lat)
        located = boxes[is_located]
        size_px = (located.xyxy[:, 2:] - located.xyxy[:, :2]).max(axis=1)
        return Marks.of(hits[is_located], self.view_of[located.frame], self.survey.plane, size_px), is_located

    def unmatched(self) -> Ints:
        """The pairs that overlap, and that the images did not tie."""
        pairs = _overlaps(self.survey, self.frames, self.flight[self.frames])
        matched = {tuple(sorted(pair)) for pair in self.matches}
        return pairs[np.array([tuple(pair) not in matched for pair in pairs.tolist()], bool)]


def views_of(run: Predictions, survey: Survey, t: Floats | None, matcher: features.Matcher) -> Views:
    """Their survey has the ground that they show, and any photos that were upside down turned back."""
    flight, levels_m = levels.flights_of(survey.poses)
    views = _matched(run, levels.on_one_level(survey, flight, levels_m), t, flight, matcher)
    if views.survey.lowered:
        other = _matched(run, views.survey.lowered, t, flight, matcher)
        ours, theirs = (len(_measured(each, flight, by_boxes=False)[0]) for each in (views, other))
        if theirs >= max(_FEWEST_HEIGHTS, 2 * ours):
            views = other
    if t is None and (turned := ties.turned_frames(views.survey, views.frames, views.matches)):
        names = [run.frames[frame] for frame in turned]
        warning = (
            f"{counted(len(names), 'photo')} ({some(names)}) disagree with their tags by 180°: they fit "
            "their neighbours only upside down, as when a viewer has turned them. The objects allow for "
            "that, and the run log's own positions do not."
        )
        views = replace(views, survey=ties.turned_back(views.survey, turned), warnings=(warning,))
    true = ties.without_look_alikes(
        views.survey, views.frames, flight[views.frames], views.matches, bool(matcher.kept)
    )
    views = replace(views, matches=true)
    # Each round starts from the last one's ground. Flights whose levels agree by the third share theirs.
    start = views.survey
    views = _with_ground(views, flight)
    if not flight.any() and _is_settled(start, views.survey):
        return views
    views = _with_ground(views, flight)
    do_agree = not survey.terrain and np.max(views.survey.datum_m) < _AGREED_M
    return _with_ground(views, 0 * flight if do_agree else flight)


def _is_settled(before: Survey, after: Survey) -> bool:
    """The ground turned out so near to what was assumed that another round would find the same."""
    moved = np.linalg.norm(after.probes - before.probes, axis=2) / before.footprints[:, 2:]
    moved = moved[np.isfinite(moved)]
    return not len(moved) or bool(np.percentile(moved, 90) < _SETTLED_RADII)


def _matched(
    run: Predictions, survey: Survey, t: Floats | None, flight: Ints, matcher: features.Matcher
) -> Views:
    (aimed,) = np.nonzero(np.isfinite(survey.cameras.lat))
    view_of = np.zeros(len(survey.poses), int)
    view_of[aimed] = np.arange(len(aimed)) if t is None else survey.moments(aimed, t, _VIEW_WIDTHS, _VIEW_S)
    counts = np.bincount(view_of[aimed])
    frames = aimed[counts.cumsum() - (counts + 1) // 2]
    # A frame that a sweep looked at is most often a key frame, and quick to decode.
    is_skipped = (np.array(run.statuses)[aimed] != "ok") & run.info.settings.sweep
    is_new = ~np.isin(aimed, list(matcher.kept))
    order = np.lexsort((np.abs(aimed - frames[view_of[aimed]]), is_skipped, is_new, view_of[aimed]))
    frames = aimed[order[counts.cumsum() - counts]]
    pairs = frames[_overlaps(survey, frames, flight[frames])].tolist()
    found = matcher.matches(pairs).items()
    matches = {(int(view_of[a]), int(view_of[b])): pixels for (a, b), pixels in found if pixels.shape[1]}
    return Views(run, t, survey, flight, view_of, frames, matches)


def _overlaps(survey: Survey, frames: Ints, flight: Ints, *apart: float) -> Ints:
    """Each flight's own pairs too, since only those show the ground if the flights' levels are wrong."""
    groups: list[Ints] = [np.arange(len(frames))]
    if flight.any():
        groups += members(flight, flight.max() + 1)
    pairs = [own[survey.overlaps(frames[own], radii)] for own in groups for radii in (0, *apart)]
    return np.unique(np.concatenate(pairs), axis=0)


def _with_ground(views: Views, flight: Ints) -> Views:
    heights, view = _measured(views, flight, by_boxes=True)
    return replace(views, survey=levels.with_ground(views.survey, flight, heights, views.frames[view]))


def _measured(views: Views, flight: Ints, by_boxes: bool) -> parallax.Measured:
    """Within each flight: by the images' features, and where those give nothing, by tracks or by boxes."""
    survey, frames = views.survey, views.frames
    own, top_m = flight[frames], survey.top_m[frames]
    matches = {(a, b): pixels for (a, b), pixels in views.matches.items() if own[a] == own[b]}
    measured = [parallax.from_ties(ties.ties_of(survey, frames, matches), top_m)]
    marks, is_located = views.marks
    is_unshown = ~np.isin(marks.view, list(matches))
    marks, boxes = marks[is_unshown], views.run.boxes[is_located][is_unshown]
    if views.t is not None:
        track = numbered(np.asarray(boxes.track_id), survey.leaps()[boxes.frame], flight[boxes.frame])
        at_frames = replace(marks, view=boxes.frame)  # within a view of video, the height may change
        heights, frame = parallax.from_tracks(at_frames, track, views.t[boxes.frame], survey.top_m)
        measured.append((heights, views.view_of[frame]))
    elif by_boxes:
        pairs = _overlaps(survey, frames, own, _BASELINE_RADII)
        pairs = pairs[own[pairs[:, 0]] == own[pairs[:, 1]]]
        measured += parallax.from_boxes(marks, boxes.class_id, pairs, top_m)
    parts, view = zip(*measured, strict=True)
    return Heights.joined(parts), np.concatenate(view)
