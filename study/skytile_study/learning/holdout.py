"""Sets whole flights, or a whole area, aside. A frame's neighbours are its twins, and would flatter."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from skytile_edge.boxes import Bools, Floats, intersection
from skytile_edge.errors import InputError
from skytile_edge.phrases import some
from skytile_ground.geometry.earth import Plane
from skytile_study.learning.flights import Flight, LabelledFrame

_SHARE, _GOOD_FIT, _TRIES = 0.15, 0.4, 16
_NEIGHBOURS_S, _USUAL_HEIGHT_M = 2.0, 30.0
_VALIDATION_FOLDERS = ("val", "valid", "validation")


class Sides(NamedTuple):
    training: list[Flight]
    held_out: list[Flight]
    what: str
    """What was held out, in words."""

    @property
    def fit(self) -> float:
        """1 where each side has its share of the frames and of the targets; 0 where one has none."""
        training, held_out = (_amounts(side) for side in self[:2])
        whole = np.maximum(training + held_out, 1)
        return float(
            min(*(training / whole / (1 - _SHARE)), *(held_out / whole / _SHARE)) * min(1, training[0] / 2)
        )


def hold_out(flights: Sequence[Flight]) -> Sides:
    """A data set's own `val` folder is taken as it is, and its `test` folder is then not touched."""
    named, tests = _in_folders(flights, _VALIDATION_FOLDERS), _in_folders(flights, ["test"])
    tests = [each for each in tests if each not in named]
    if named and (sides := _of_flights([each for each in flights if each not in tests], named)).fit:
        unused = f"; and {some(each.name for each in tests)}, which was not looked at" if tests else ""
        return sides._replace(what=sides.what + unused)
    best = None
    for choices in (_whole_flights(flights), _parts(flights, by_place=True), _parts(flights, by_place=False)):
        best = max(filter(None, (best, *choices)), key=lambda sides: sides.fit, default=None)
        if best and best.fit >= _GOOD_FIT:
            break
    if not best or not best.fit:
        raise InputError(
            "No part of the frames can be held out: all the targets are in one place, or there are too few "
            "frames. Give frames with targets from another part of the flight."
        )
    return best


def _in_folders(flights: Sequence[Flight], names: Sequence[str]) -> list[Flight]:
    """As images/val, or as val/images."""
    return [each for each in flights if each.name.lower().removesuffix("/images").split("/")[-1] in names]


def _amounts(flights: Sequence[Flight]) -> Floats:
    frames = [frame for flight in flights for frame in flight.frames]
    return np.array([len(frames), sum(len(frame.xyxy) for frame in frames)], float)


def _of_flights(flights: Sequence[Flight], chosen: Sequence[Flight]) -> Sides:
    return Sides([each for each in flights if each not in chosen], list(chosen), some(f.name for f in chosen))


def _whole_flights(flights: Sequence[Flight]) -> Iterator[Sides]:
    """Runs of them, in the order given."""
    if len(flights) > 1:
        count = max(1, round(_SHARE * len(flights)))
        for first in np.unique(np.linspace(0, len(flights) - count, _TRIES).astype(int)).tolist():
            yield _of_flights(flights, flights[first : first + count])


def _parts(flights: Sequence[Flight], by_place: bool) -> Iterator[Sides]:
    """Of the flight with the most targets: areas where its frames have places, or else stretches."""
    flight = max(flights, key=lambda each: _amounts([each])[1])
    frames, others = flight.frames, [each for each in flights if each is not flight]
    located = _places(frames) if by_place else (np.arange(len(frames), dtype=float)[:, None], 1.0)
    if not located:
        return
    where, reach = located
    count = min(len(frames), max(2, round(_SHARE * _amounts(flights)[0])))
    for seed in np.unique(np.linspace(0, len(frames) - 1, _TRIES).astype(int))[::-1]:
        chosen = np.sort(np.argsort(np.linalg.norm(where - where[seed], axis=1), kind="stable")[:count])
        is_near = np.zeros(len(frames), bool)
        for at in chosen:
            is_near |= np.linalg.norm(where - where[at], axis=1) <= reach
        held_out = [frames[at] for at in chosen]
        rest = [frames[at] for at in np.flatnonzero(~is_near & ~_tied(frames, held_out))]
        what = (
            f"the area around {frames[seed].name}"
            if by_place
            else f"{held_out[0].name} to {held_out[-1].name}"
        )
        yield Sides([*others, replace(flight, frames=rest)], [replace(flight, frames=held_out)], what)


def _places(frames: Sequence[LabelledFrame]) -> tuple[Floats, float] | None:
    """Where each lies, and how near to it another shows some of the same ground."""
    if len(chips := [frame.chip.window for frame in frames if frame.chip]) == len(frames):
        return np.reshape(chips, (-1, 2, 2)).mean(axis=1), 0.0  # their overlap is in `_tied`
    poses = [frame.pose for frame in frames if frame.pose and frame.pose.place]
    if len(poses) < len(frames):
        return None
    plane = Plane(*(poses[0].place or (0, 0)))
    places = np.array([plane.to_xy(*(pose.place or (0, 0))) for pose in poses])
    return places, float(np.median([pose.height_m or _USUAL_HEIGHT_M for pose in poses]))


def _tied(frames: Sequence[LabelledFrame], held_out: Sequence[LabelledFrame]) -> Bools:
    """Whether each was taken moments from one that is held out, overlaps it, or shows one of its objects."""
    objects = frozenset[object]().union(*(frame.objects for frame in held_out))
    is_tied = np.array([not objects.isdisjoint(frame.objects) for frame in frames])
    times = np.array([frame.t for frame in frames], float)
    windows = np.array([frame.chip.window if frame.chip else (0,) * 4 for frame in frames], float)
    for frame in held_out:
        if frame.chip:
            is_tied |= intersection(np.array([frame.chip.window], float), windows)[0] > 0
        if frame.t is not None:
            is_tied |= np.abs(times - frame.t) <= _NEIGHBOURS_S
    return is_tied
