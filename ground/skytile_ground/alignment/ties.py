"""Matched features on the map, and the matches that the poses show to be upside down or false."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from skytile_edge.boxes import Bools, Floats, Ints
from skytile_ground.alignment.features import NO_MATCH, Matches
from skytile_ground.alignment.marks import Marks, Ties, mahalanobis, members, outer, parallax
from skytile_ground.alignment.survey import Survey
from skytile_ground.geometry.earth import wrapped

_LOOK_ALIKE_SHARE = 0.15  # of the pairs
_SHOWN_SHARE = 0.25  # of a pair's features
_AGREES = 4.0  # standard deviations


def turned_frames(survey: Survey, frames: Ints, found: Matches) -> list[int]:
    """Those that fit their neighbours only when upside down, as after a viewer has turned them.

    `found` is by views, and `frames` has each view's frame.
    """
    votes = np.zeros((len(frames), 2))
    for views, shared in found.items():
        sides = []
        for view, pixels in zip(views, shared, strict=True):
            both = np.vstack([pixels, survey.sizes[frames[view]] - pixels])
            marks = _marks(survey, frames, np.full(len(both), view), both)
            sides.append((marks.xy.reshape(2, -1, 2), marks.variance.reshape(2, -1)))
        (a, a_variance), (b, b_variance) = sides
        gaps = np.linalg.norm(a[:, None] - b, axis=3) / np.sqrt(a_variance[:, None] + b_variance)
        fits = np.median(np.nan_to_num(gaps, nan=1e9), axis=2)
        best = np.unravel_index(fits.argmin(), fits.shape) if fits[0, 0] > _AGREES else (0, 0)
        if fits[best] <= _AGREES:
            votes[views, best] += 1
    return frames[votes[:, 1] > votes[:, 0]].tolist()


def turned_back(survey: Survey, frames: Iterable[int]) -> Survey:
    poses = list(survey.poses)
    for frame in frames:
        pose, (width, height) = poses[frame], survey.sizes[frame].tolist()
        assert pose and pose.lens
        bend = tuple(
            value * sign for value, sign in zip(pose.lens.distortion, (1, 1, -1, -1, 1), strict=False)
        )
        lens = replace(pose.lens, cx=width - pose.lens.cx, cy=height - pose.lens.cy, distortion=bend)
        poses[frame] = replace(pose, roll_deg=wrapped((pose.roll_deg or 0) + 180), lens=lens)
    return replace(survey, poses=poses)


def without_look_alikes(
    survey: Survey, frames: Ints, flight: Ints, found: Matches, are_sure: bool
) -> Matches:
    """Roofs that look alike match in the wrong place, while both views fit their other neighbours.

    Where many pairs disagree it is the poses that are wrong, unless those `are_sure`. But a look-alike wins
    only where the true roof is out of the picture, so a match of such ground says nothing against the poses.
    """
    pairs = np.array(list(found), int).reshape(-1, 2)
    pair = np.arange(len(pairs)).repeat([shared.shape[1] for shared in found.values()])
    if not len(pair):
        return found
    a, b = _both_marks(survey, frames, found)
    covariance = a.covariance() + b.covariance() + outer(parallax(a, b))
    is_known = np.isfinite(a.variance + b.variance)
    misfits = np.zeros(len(pair))
    misfits[is_known] = mahalanobis((a.xy - b.xy)[is_known], covariance[is_known])
    agrees = np.sqrt([np.median(misfits[own]) for own in members(pair, len(pairs))]) < _AGREES
    is_shown = _would_show(survey, frames, a, b) | _would_show(survey, frames, b, a)
    is_out_of_sight = np.bincount(pair, is_shown) < _SHOWN_SHARE * np.bincount(pair)
    is_false = ~agrees & is_out_of_sight & np.isin(pairs, pairs[agrees]).any(axis=1)
    if are_sure or (~agrees & ~is_false).mean() <= _LOOK_ALIKE_SHARE:
        votes = np.bincount(pairs.ravel(), agrees.repeat(2) - 0.5)
        is_false |= ~agrees & (votes[pairs] >= 0).all(axis=1)
    is_false &= np.ptp(flight[pairs], axis=1) == 0
    return {each: found[each] for each, false in zip(found, is_false, strict=True) if not false}


def _would_show(survey: Survey, frames: Ints, theirs: Marks, ours: Marks) -> Bools:
    """By the poses, each of our marks is in the picture of its tie's other view."""
    frame = frames[theirs.view]
    rays = np.column_stack([(ours.xy - theirs.camera_xy)[:, ::-1], theirs.drop_m])
    ahead, *across = np.einsum("nij,ni->jn", survey.cameras.axes[frame], rays)
    lens = survey.cameras.lens[frame]
    pixels = np.column_stack(across) / np.maximum(ahead, 1e-3)[:, None] * lens[:, :2] + lens[:, 2:4]
    return np.asarray(((pixels > 0) & (pixels < survey.sizes[frame])).all(axis=1))


def ties_of(survey: Survey, frames: Ints, found: Matches) -> Ties:
    a, b = _both_marks(survey, frames, found)
    is_known = np.isfinite(a.variance + b.variance)
    return a[is_known], b[is_known]


def _both_marks(survey: Survey, frames: Ints, found: Matches) -> Ties:
    counts = [shared.shape[1] for shared in found.values()]
    views = np.array(list(found), int).reshape(-1, 2).repeat(counts, axis=0)
    pixels = np.concatenate([NO_MATCH, *found.values()], axis=1)
    a, b = (_marks(survey, frames, views[:, side], pixels[side]) for side in (0, 1))
    return a, b


def _marks(survey: Survey, frames: Ints, view: Ints, pixels: Floats) -> Marks:
    return Marks.of(survey.cast(frames[view], pixels), view, survey.plane)
