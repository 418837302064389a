"""Compares the arms of a ledger, seed by seed."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from statistics import mean
from typing import Any

from skytile_edge.errors import LOG, InputError
from skytile_edge.phrases import some
from skytile_scoring.boxes.cost import Cost, mean_cost
from skytile_scoring.boxes.ledger import LedgerRow, read_ledger
from skytile_scoring.compare.intervals import FEWEST_PAIRS, Verdict, decide, interval
from skytile_scoring.compare.trainings import STATUS, Trainings, read_trainings, trainings_beside
from skytile_scoring.options import PRIMARY, StrPaths, VerdictOptions, as_paths

_SEED = re.compile(r"_s(\d+)(?=_|$)")
_LISTED = 20

Seeds = dict[int, dict[str, LedgerRow]]
"""One arm's rows, by seed and slice."""


class NothingToCompareError(InputError):
    """The ledgers are sound, and hold no pair of seeds with labels in the slice."""


@dataclass(frozen=True)
class Comparison:
    """An arm against a baseline. The 95% is nominal: three seeds agree in sign one time in four."""

    arm: str
    baseline: str
    slice: str
    seeds: list[int]
    """Those that both have. One result under several seeds counts once."""
    completed: int
    """Of those, the pairs in which both training runs completed."""
    recall: float
    baseline_recall: float
    difference: float
    interval: tuple[float, float] | None
    box_ratio: float | None
    """The arm's boxes an image over the baseline's."""
    verdict: Verdict
    cost: Cost | None = None
    """The mean over the seeds, where the ledger has times."""
    baseline_cost: Cost | None = None
    latency_ratio: float | None = None
    """The arm's time over the baseline's, if both are of one device."""


def compare_arms(
    ledgers: StrPaths, baseline: str, arm: str | None = None, **options: Any
) -> list[Comparison]:
    """One arm against the baseline, or every arm that shares a seed with it. `options` are the command's.

    `runs` is RUN_STATUS.csv. By default that is sought beside the ledgers, and one folder down.
    """
    asked = VerdictOptions(**options)
    rows = {path: read_ledger(path) for path in as_paths(ledgers)}
    books = [arms_of(own, path) for path, own in rows.items()]
    names = list(dict.fromkeys(name for book in books for name in book))
    for option, name in (("--baseline", baseline), ("--arm", arm)):
        if name is not None and name not in names:
            raise InputError(
                f"{option} is {name!r}, and the arms are: {some(names, _LISTED) or 'none'}. An arm is a tag "
                "without its _s<seed>."
            )
    tags = {row.tag for own in rows.values() for row in own}
    trainings = read_trainings(Path(asked.runs)) if asked.runs else trainings_beside(list(rows), tags)
    reference = _merged(books, baseline, strict=False)
    key = asked.slice.casefold()
    results = []
    for name in [arm] if arm else [name for name in names if name != baseline]:
        # A baseline may have been scored again for each ledger, and an arm is paired with its own.
        own = [book for book in books if name in book and baseline in book] or books
        theirs = reference | _merged(own, baseline)
        if result := compare_seeds(name, _merged(books, name), baseline, theirs, key, trainings):
            results.append(result)
    if results:
        return results
    listed = [seed[key] for seed in reference.values() if key in seed]
    if listed and not any(row.n for row in listed):
        which = "under 12 px" if key == PRIMARY else f"in {asked.slice}"
        raise NothingToCompareError(
            f"No labels {which} were scored, so there is nothing to compare. Choose another --slice."
        )
    slices = dict.fromkeys(row.slice for seed in reference.values() for row in seed.values())
    raise (NothingToCompareError if listed else InputError)(
        f"{arm or 'No arm'} has {'no' if arm else 'a'} seed in common with {baseline} on {asked.slice}. "
        f"The baseline's slices are: {some(slices, _LISTED)}."
    )


def read_arms(path: Path) -> dict[str, Seeds]:
    return arms_of(read_ledger(path), path)


def arms_of(rows: Iterable[LedgerRow], path: Path) -> dict[str, Seeds]:
    """A tag with no seed belongs to no arm."""
    arms: dict[str, Seeds] = defaultdict(lambda: defaultdict(dict))
    for row in rows:
        if seeds := list(_SEED.finditer(row.tag)):
            name = row.tag[: seeds[-1].start()] + row.tag[seeds[-1].end() :]
            earlier = arms[name][int(seeds[-1][1])].setdefault(row.slice.casefold(), row)
            if (earlier.n, earlier.found) != (row.n, row.found):
                raise InputError(f"{path} has two different rows for {row.tag}, {row.slice}. Remove one.")
    return dict(arms)


def cost_of(rows: dict[str, LedgerRow]) -> Cost | None:
    return next((row.cost for row in rows.values() if row.cost), None)


def distinct_seeds(*arms: Seeds, trainings: Trainings | None = None) -> list[int]:
    """Those that all have, less any that repeats another's counts and time: ready weights have no seed.

    One that is listed as a training of its own is no repeat, whatever it scored.
    """
    first_of: dict[object, int] = {}
    for seed in sorted(set(arms[0]).intersection(*arms)):
        results = [
            frozenset((row.slice, row.n, row.found, row.cost) for row in arm[seed].values()) for arm in arms
        ]
        tags = {row.tag for arm in arms for row in arm[seed].values()}
        is_trained = trainings and any(trainings.status(tag) is not None for tag in tags)
        may_repeat = not is_trained and all(cost_of(arm[seed]) for arm in arms)
        first_of.setdefault(tuple(results) if may_repeat else seed, seed)
    return list(first_of.values())


def _merged(books: list[dict[str, Seeds]], arm: str, strict: bool = True) -> Seeds:
    merged: Seeds = defaultdict(dict)
    for book in books:
        for seed, rows in book.get(arm, {}).items():
            for name, row in rows.items():
                earlier = merged[seed].setdefault(name, row)
                if strict and (earlier.n, earlier.found) != (row.n, row.found):
                    raise InputError(f"The ledgers differ on {row.tag}, {row.slice}. Give only one of them.")
    return dict(merged)


def compare_seeds(
    arm: str, ours: Seeds, baseline: str, theirs: Seeds, slice: str, trainings: Trainings | None = None
) -> Comparison | None:
    seeds = distinct_seeds(ours, theirs, trainings=trainings)

    def pairs(name: str) -> dict[int, tuple[LedgerRow, LedgerRow]]:
        both = {seed: (ours[seed].get(name), theirs[seed].get(name)) for seed in seeds}
        return {seed: (a, b) for seed, (a, b) in both.items() if a and b and a.n and b.n}

    paired = pairs(slice)
    if not paired:
        return None
    for a, b in paired.values():
        if a.n != b.n:
            raise InputError(
                f"{a.tag} has {a.n} boxes in {a.slice}, and {b.tag} has {b.n}: they were not scored on the "
                "same frames. Score both on one split."
            )
    tags = {seed: (a.tag, b.tag) for seed, (a, b) in paired.items()}
    completed = _completed(ours, theirs, tags, trainings) if trainings else list(paired)
    if len(completed) >= FEWEST_PAIRS:  # with fewer there is no verdict, and the mean is of all, as published
        paired = {seed: paired[seed] for seed in completed}
    differences = [_rate(a) - _rate(b) for a, b in paired.values()]
    ends = interval(differences) if len(completed) >= FEWEST_PAIRS else None
    budgets = [pair for seed, pair in pairs("pred_budget").items() if seed in paired]
    for one, other in budgets:
        confs = one.recall_any_class, other.recall_any_class
        if None not in confs and confs[0] != confs[1]:
            raise InputError(
                f"{one.tag} was scored at a threshold of {confs[0]:g}, and {other.tag} at {confs[1]:g}. "
                "A lower one finds more by itself. Score both with the same --conf."
            )
    boxes, baseline_boxes = (sum(_rate(pair[side]) for pair in budgets) for side in (0, 1))
    ratio = float(boxes / baseline_boxes) if baseline_boxes else None
    recall, baseline_recall = (float(mean(_rate(pair[side]) for pair in paired.values())) for side in (0, 1))
    difference = float(mean(differences))
    baseline_cost = mean_cost(cost_of(theirs[seed]) for seed in paired)
    device = baseline_cost.device if baseline_cost else None
    cost = mean_cost((cost_of(ours[seed]) for seed in paired), device)
    return Comparison(
        arm=arm,
        baseline=baseline,
        slice=a.slice,
        seeds=list(tags),
        completed=len(completed),
        recall=recall,
        baseline_recall=baseline_recall,
        difference=difference,
        interval=ends,
        box_ratio=ratio,
        verdict=decide(difference, ends, ratio),
        cost=cost,
        baseline_cost=baseline_cost,
        latency_ratio=cost.ratio_to(baseline_cost) if cost else None,
    )


def _rate(row: LedgerRow) -> Fraction:
    return Fraction(row.found, row.n)


def _completed(
    ours: Seeds, theirs: Seeds, tags: dict[int, tuple[str, str]], trainings: Trainings
) -> list[int]:
    """The seeds on which neither side is a training that stopped, or that is not listed."""
    seeds, unlisted = set(tags), []
    for side, arm in enumerate((ours, theirs)):
        results = {frozenset((row.slice, row.n, row.found) for row in rows.values()) for rows in arm.values()}
        statuses = {seed: trainings.status(pair[side]) for seed, pair in tags.items()}
        is_reference = arm is theirs and set(statuses.values()) == {None}
        for seed, status in statuses.items():
            tag = tags[seed][side]
            # Ready weights have no training, and give one result on every seed.
            if is_reference and (len(results) == 1 or trainings.is_earlier_study(tag)):
                continue
            if not status:
                seeds.discard(seed)
            if status is None:
                unlisted.append(tag)
    if unlisted:
        LOG.warning(f"No {STATUS} lists the training of {some(unlisted)}, so it does not count as completed.")
    return sorted(seeds)
