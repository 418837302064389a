"""Tells the tracks that move over the ground from those that stand, and mends their breaks."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from skytile_edge.boxes import Bools, Floats, Ints
from skytile_ground.alignment.marks import OWN, Marks, mahalanobis, numbered, outer, parallax, sums

_PARTS, _PART_S, _GATE = 4, 10.0, 16.0
_JITTER, _DRIFT_S, _CUT_BOX = 0.15, 30.0, 2.5
_USUAL_MISS, _FEWEST_STEPS = 2.5, 10
_END_S, _LONGEST_BREAK_S, _BRIEF_S, _CHOICES = 1.5, 10.0, 2.0, 12
_SPEED_SHARE, _ACCELERATION = 0.2, 0.3


def spans(track: Ints, t: Floats) -> tuple[Floats, Floats]:
    first, last = np.full(track.max(initial=-1) + 1, np.inf), np.full(track.max(initial=-1) + 1, -np.inf)
    np.minimum.at(first, track, t)
    np.maximum.at(last, track, t)
    return first, last


def are_moving(sightings: Marks, track: Ints, t: Floats) -> Bools:
    """For each track: it went farther than errors of pose could make a standing object seem to."""
    order, (first, last) = np.argsort(track, kind="stable"), spans(track, t)
    shake = _shake(_misses(sightings[order], track[order], t[order]))
    part_s = np.clip((last - first) / _PARTS * 1.001, 1e-3, _PART_S)
    part = numbered(track, ((t - first[track]) / part_s[track]).astype(int))
    parts, part_t = sightings.means(part), sums(part, t) / np.bincount(part)
    owner = np.zeros(part.max() + 1, int)
    owner[part] = track
    is_moving = np.zeros(len(first), bool)
    for end in (np.searchsorted(owner, owner), np.searchsorted(owner, owner, "right") - 1):
        covariance = _seeming_motion(parts, parts[end], part_t - part_t[end], shake)
        is_moving[owner[mahalanobis(parts.xy - parts.xy[end], covariance) > _GATE]] = True
    return is_moving


def jumps(sightings: Marks, track: Ints, t: Floats) -> Bools:
    """For each sighting: its track has leapt to another object. They come by track, and then in time."""
    misses = _misses(sightings, track, t)
    return np.append(False, np.nan_to_num(np.fmin.reduce(misses)) > _GATE * _shake(misses))


def _misses(sightings: Marks, track: Ints, t: Floats) -> Floats:
    """How odd each step is: if the object stands, if it goes as in the step before, and as in the next."""
    step_s = np.maximum(np.diff(t), 1e-3)[:, None]
    step = np.where(np.diff(track)[:, None] == 0, np.diff(sightings.xy, axis=0), np.nan)
    covariance = _seeming_motion(sightings[1:], sightings[:-1], step_s[:, 0])
    covariance += (_ACCELERATION * step_s[:, :, None] ** 2) ** 2 * np.eye(2)
    velocity = np.pad(step / step_s, [(1, 1), (0, 0)], constant_values=np.nan)
    goings = np.zeros_like(step), velocity[:-2], velocity[2:]
    return np.array([mahalanobis(step - going * step_s, covariance) for going in goings])


def _shake(misses: Floats) -> float:
    """How many times the expected variance the poses have from one frame to the next."""
    known = misses[1][np.isfinite(misses[1])]
    return max(float(np.median(known)) / _USUAL_MISS, 1.0) if len(known) >= _FEWEST_STEPS else 1.0


def _seeming_motion(a: Marks, b: Marks, apart_s: Floats, shake: float = 1.0) -> Floats:
    """The covariance between two marks of an object that stands."""
    change, drift = a.effects - b.effects, (1 - _JITTER) * (1 - np.exp(-np.abs(apart_s) / _DRIFT_S))
    covariance = change @ change.swapaxes(1, 2) + outer(parallax(a, b))
    covariance += (drift + shake * _JITTER)[:, None, None] * (a.covariance(OWN) + b.covariance(OWN))
    return covariance + (shake * _CUT_BOX * (a.noise_m**2 + b.noise_m**2))[:, None, None] * np.eye(2)


@dataclass(frozen=True, eq=False)
class Ends:
    """Of each track: its beginning, or its end."""

    t: Floats
    xy: Floats
    velocity: Floats
    variance: Floats

    @classmethod
    def of(cls, sightings: Marks, track: Ints, t: Floats, at: Floats) -> "Ends":
        """From a line through the sightings near the time `at`, which each track has one at."""
        since = t - at[track]
        weight = np.exp(-np.abs(since) / _END_S * 2)
        weight /= sums(track, weight)[track]
        mean_t, mean_xy = sums(track, since, weight), sums(track, sightings.xy, weight)
        since = since - mean_t[track]
        spread = np.maximum(sums(track, since**2, weight), 1e-3)[:, None]
        velocity = sums(track, (sightings.xy - mean_xy[track]) * since[:, None], weight) / spread
        return cls(
            at, mean_xy - velocity * mean_t[:, None], velocity, sums(track, sightings.variance, weight)
        )


def mended(starts: Ends, ends: Ends, is_moving: Bools, class_id: Ints, owner: Ints) -> Ints:
    """Each track's object, where an object that ends is joined to one that begins where it was heading.

    At least one track is moving.
    """
    opens, closes = spans(owner, starts.t)[0][owner] == starts.t, spans(owner, ends.t)[1][owner] == ends.t
    is_brief = ends.t - starts.t < _BRIEF_S
    movers, couples = np.flatnonzero(is_moving), []
    speed = max(float(np.median(np.hypot(*ends.velocity[movers].T))), 1.0)
    for ours, theirs, way in ((ends, starts, 1), (starts, ends, -1)):
        tree = KDTree(np.column_stack([theirs.xy, theirs.t * speed / 2]))
        for ahead_s in np.linspace(0, _LONGEST_BREAK_S, 4) * way:
            place = ours.xy[movers] + ours.velocity[movers] * ahead_s, (ours.t[movers] + ahead_s) * speed / 2
            other = tree.query(np.column_stack(place), [*range(1, min(_CHOICES, len(owner)) + 1)])[1]
            couples.append(np.column_stack([movers.repeat(other.shape[1]), other.ravel()])[:, ::way])
    a, b = np.unique(np.concatenate(couples), axis=0).T
    break_s = starts.t[b] - ends.t[a]
    # One that is too brief to show its motion goes as the other does. One that stands has stopped.
    keeps_going = (is_moving | is_brief)[a] & (is_moving | is_brief)[b]
    velocity = ends.velocity[a] * is_moving[a, None] + starts.velocity[b] * is_moving[b, None]
    travel = velocity * (keeps_going * break_s / (1 + (is_moving[a] & is_moving[b])))[:, None]
    swerve = np.hypot(_SPEED_SHARE * np.hypot(*travel.T), keeps_going * _ACCELERATION * break_s**2 / 2)
    variance = (ends.variance[a] + starts.variance[b]) / 2 + swerve**2
    cost = ((starts.xy[b] - ends.xy[a] - travel) ** 2).sum(axis=1) / variance
    turn = np.hypot(*(ends.velocity[a] - starts.velocity[b]).T) * (is_moving[a] & is_moving[b])
    cost += (turn / (1 + break_s.clip(0) * _ACCELERATION + _SPEED_SHARE * np.hypot(*velocity.T))) ** 2
    is_open = (
        (break_s > 0) & (break_s <= _LONGEST_BREAK_S) & (class_id[a] == class_id[b]) & (cost < _GATE / 2)
    )
    (order,) = np.nonzero(is_open & closes[a] & opens[b])
    order = order[np.argsort((cost + np.log(variance))[order])]
    earlier, followed = dict[int, int](), set[int]()
    for before, after in zip(owner[a[order]].tolist(), owner[b[order]].tolist(), strict=True):
        if before not in followed and after not in earlier:
            followed.add(before)
            earlier[after] = before
    into = np.arange(owner.max() + 1)
    into[list(earlier)] = list(earlier.values())
    while (into[into] != into).any():
        into = into[into]
    return into[owner]
