"""The sections on a ledger's arms: their verdicts, and what each costs."""

from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from pathlib import Path
from statistics import mean

from skytile_edge.errors import LOG
from skytile_scoring.compare.arms import (
    Comparison,
    NothingToCompareError,
    Seeds,
    compare_arms,
    cost_of,
    distinct_seeds,
    read_arms,
)
from skytile_scoring.compare.intervals import FEWEST_PAIRS, interval
from skytile_scoring.tables import NOMINAL, arms_table, costs_table
from skytile_study.options import ReportOptions
from skytile_study.report import plots
from skytile_study.report.accuracy import recall_charts
from skytile_study.report.parts import Chart, Section

_MAX_ARMS_DRAWN = 8


def of_ledgers(paths: Sequence[Path], asked: ReportOptions) -> Iterator[Section]:
    arms = {name: seeds for path in paths for name, seeds in read_arms(path).items()}
    if not arms:
        if paths:
            yield Section("Arms", notes=["No tag in the ledger has a seed, such as _s42, so it has no arms."])
        return
    baseline = asked.baseline or min(arms, key=lambda name: ("baseline" not in name, len(name)))
    results, notes = [], []
    try:
        if len(arms) > 1:
            results = compare_arms(paths, baseline, slice=asked.slice, runs=asked.runs)
    except NothingToCompareError as error:
        notes.append(str(error))
        LOG.warning(str(error))
    yield from of_arms(arms, results, asked.slice, notes)


def of_arms(
    arms: Mapping[str, Seeds], results: Sequence[Comparison], slice: str, notes: Sequence[str]
) -> Iterator[Section]:
    section, drawn = Section("Arms", notes=list(notes)), list(arms)
    if results:
        baseline = results[0].baseline
        caption = (
            f"Recall on {slice}, less that of {baseline} on the same seed. A hollow point has no interval."
        )
        section.figures.append(Chart("verdicts", plots.forest(results), caption))
        section.tables["verdicts"] = arms_table(results)
        section.notes.append(NOMINAL)
        best = sorted(results, key=lambda each: -each.difference)[: _MAX_ARMS_DRAWN - 1]
        drawn = [baseline, *(each.arm for each in results if each in best)]
    section.figures += recall_charts("arms", {name: _mean_recalls(arms[name]) for name in drawn})
    yield section

    costs = Section("What each arm costs", list(_cost_charts(arms, slice)))
    if results and (table := costs_table(results)):
        costs.tables["costs"] = table
    if costs.figures or costs.tables:
        yield costs


def _mean_recalls(seeds: Seeds) -> dict[str, float | None]:
    rows = [row for by_slice in seeds.values() for row in by_slice.values() if row.n]
    return {key: mean(r.found / r.n for r in rows if r.slice == key) for key in (r.slice for r in rows)}


def _cost_charts(arms: Mapping[str, Seeds], slice: str) -> Iterator[Chart]:
    """One for each device. A time of no known device is drawn beside no other."""
    devices: dict[str, dict[str, dict[int, tuple[float, Fraction]]]] = {}
    for name, seeds in arms.items():
        for seed in distinct_seeds(seeds):
            row, cost = seeds[seed].get(slice.casefold()), cost_of(seeds[seed])
            if row and row.n and cost and cost.device:
                point = cost.latency_ms, Fraction(row.found, row.n)
                devices.setdefault(cost.device, {}).setdefault(name, {})[seed] = point
    for device, timed in devices.items():
        spreads = [_spread(name, seeds) for name, seeds in timed.items()]
        plot = plots.arms_against_cost(spreads, "median ms a frame", f"recall on {slice}")
        caption = f"On {device}."
        if any(len(seeds) > 1 for seeds in timed.values()):
            caption += (
                f" A dot is a seed. A bar is the 95% interval, or under {FEWEST_PAIRS} seeds their range."
            )
        suffix = f" {device}" if len(devices) > 1 else ""
        yield Chart(f"recall against latency{suffix}", plot, caption)


def _spread(name: str, seeds: Mapping[int, tuple[float, Fraction]]) -> plots.Spread:
    recalls = [recall for _, recall in seeds.values()]
    ends = interval(recalls) if len(recalls) >= FEWEST_PAIRS else (float(min(recalls)), float(max(recalls)))
    return plots.Spread(name, {seed: (ms, float(recall)) for seed, (ms, recall) in seeds.items()}, ends)
