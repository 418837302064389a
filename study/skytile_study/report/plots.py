"""The figures of `tune` and the report."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from skytile_edge.boxes import Floats, Ints
from skytile_scoring.compare.arms import Comparison
from skytile_scoring.compare.intervals import FLOOR
from skytile_study.report.figures import GREY, Plot, as_label, new_figure, new_panels, with_legend

_MAX_POINTS = 600
_MARKERS = "os^D"


class Point(NamedTuple):
    name: str
    ms: float
    recall: float
    stands_out: bool = True


class Spread(NamedTuple):
    name: str
    seeds: dict[int, tuple[float, float]]
    """Each one's milliseconds and recall."""
    interval: tuple[float, float]


def cost_against_recall(points: Sequence[Point], x: str, y: str, budget_ms: float | None = None) -> Plot:
    """With a budget, the points that stand out are a front, and are joined."""
    figure, axes = new_figure(x, y, height=4.2)
    rest, named = [p for p in points if not p.stands_out], [p for p in points if p.stands_out]
    axes.scatter([p.ms for p in rest], [p.recall for p in rest], s=14, color=GREY)
    if budget_ms:
        axes.step([p.ms for p in named], [p.recall for p in named], where="post", color=GREY, linewidth=1)
        axes.axvline(budget_ms, color="black", linestyle=":", label="budget")
    for index, point in enumerate(named):
        marker = _MARKERS[index // 10 % 4]
        axes.scatter(point.ms, point.recall, marker=marker, label=as_label(point.name), zorder=3)
    axes.set_xlim(left=0)
    return Plot(with_legend(figure, columns=2), ("run", x, y), [point[:3] for point in points])


def arms_against_cost(arms: Sequence[Spread], x: str, y: str) -> Plot:
    """An arm's mean, with a bar for its interval and a dot for each seed."""
    figure, axes = new_figure(x, y, height=4.2)
    rows: list[tuple[object, ...]] = []
    for index, arm in enumerate(arms):
        colour, seeds = f"C{index % 10}", np.array(list(arm.seeds.values()))
        ms, recall = seeds.mean(axis=0).tolist()
        axes.plot((ms, ms), arm.interval, "_-", color=colour, linewidth=1)
        axes.scatter(*seeds.T, s=9, color=colour, alpha=0.6, linewidth=0)
        axes.scatter(ms, recall, color=colour, marker=_MARKERS[index // 10 % 4], label=as_label(arm.name))
        rows.append((arm.name, "mean", ms, recall, *arm.interval))
        rows += [(arm.name, seed, *each, None, None) for seed, each in arm.seeds.items()]
    axes.set_xlim(0, 1.05 * axes.get_xlim()[1])
    return Plot(with_legend(figure), ("arm", "seed", x, y, "low", "high"), rows)


def grouped_bars(series: Mapping[str, Mapping[str, float | None]], y: str) -> Plot:
    """A group for each key that any series has a value for."""
    figure, axes = new_figure("", y)
    groups = list(dict.fromkeys(key for row in series.values() for key, v in row.items() if v is not None))
    width = 0.8 / len(series)
    for index, (name, row) in enumerate(series.items()):
        values = np.array([row.get(group) for group in groups], float)
        bars = axes.bar(np.arange(len(groups)) + index * width, values, width, label=as_label(name))
        if len(series) <= 4:
            axes.bar_label(bars, fmt="%.2f", fontsize=7)
    axes.set_xticks(np.arange(len(groups)) + 0.4 - width / 2, list(map(as_label, groups)))
    axes.set_ylim(0, 1.08)
    rows = [(group, *(row.get(group) for row in series.values())) for group in groups]
    return Plot(with_legend(figure), (y, *series), rows)


def stacked_bars(rows: Mapping[str, Mapping[str, float]], x: str) -> Plot:
    figure, axes = new_figure(x, "", height=1.4 + 0.35 * len(rows))
    left = np.zeros(len(rows))
    for part in dict.fromkeys(key for row in rows.values() for key in row):
        values = [row.get(part, 0.0) for row in rows.values()]
        axes.barh(range(len(rows)), values, 0.6, left=left, label=as_label(part))
        left = left + values
    axes.set_yticks(range(len(rows)), list(map(as_label, rows)))
    axes.invert_yaxis()
    numbers = [(name, *each) for name, row in rows.items() for each in row.items()]
    return Plot(with_legend(figure, columns=5), ("run", "stage", x), numbers)


def over_time(series: Mapping[str, tuple[Floats, Floats]], x: str, y: str) -> Plot:
    """A long series is drawn as the mean of each span within a band from its least to its most."""
    figure, axes = new_figure(x, y, height=2.8)
    rows: list[tuple[object, ...]] = []
    for name, (t, values) in series.items():
        firsts = np.unique(np.linspace(0, len(t), _MAX_POINTS, endpoint=False).astype(int))
        means = np.add.reduceat(values, firsts) / np.diff([*firsts, len(t)])
        (line,) = axes.plot(t[firsts], means, linewidth=1.2, label=as_label(name))
        low, high = np.minimum.reduceat(values, firsts), np.maximum.reduceat(values, firsts)
        axes.fill_between(t[firsts], low, high, color=line.get_color(), alpha=0.25, linewidth=0)
        rows += [(name, *each) for each in np.column_stack([t[firsts], means, low, high]).tolist()]
    axes.set_ylim(bottom=min(0, axes.get_ylim()[0]))
    return Plot(with_legend(figure), ("name", x, y, "least", "most"), rows)


def forest(effects: Sequence[Comparison]) -> Plot:
    x = "difference in recall"
    figure, axes = new_figure(x, "", height=1.2 + 0.32 * len(effects))
    colours = {"supported": "tab:green", "refuted": "tab:red", "underpowered": GREY}
    for row, effect in enumerate(effects):
        colour = colours.get(effect.verdict, "tab:blue")
        axes.plot(effect.difference, row, "o", color=colour, fillstyle="full" if effect.interval else "none")
        if effect.interval:
            axes.plot(effect.interval, (row, row), color=colour)
    axes.axvline(0, color="black", linewidth=0.8)
    axes.axvline(FLOOR, color="black", linestyle=":", label=f"the floor, {FLOOR:+g}")
    axes.set_yticks(range(len(effects)), [as_label(effect.arm) for effect in effects])
    axes.set_ylim(len(effects) - 0.5, -0.5)
    rows = [(each.arm, each.difference, *(each.interval or (None, None)), each.verdict) for each in effects]
    return Plot(with_legend(figure), ("arm", x, "low", "high", "verdict"), rows)


def small_multiples(
    runs: Mapping[str, Mapping[str, tuple[Floats, Floats]]],
    kind: str,
    x: str,
    y: str,
    max_panels: int | None = None,
    top: float | None = 1.02,
) -> Plot:
    """A panel for each key of a run's curves, and in it a line for each run. The numbers are of them all."""
    titles = list(dict.fromkeys(title for curves in runs.values() for title in curves))[:max_panels]
    across = 2 if len(titles) == 4 else 3
    figure, panels = new_panels(titles, x, y, 3.2 if len(titles) <= across else 2.1, across)
    rows: list[tuple[object, ...]] = []
    for index, (name, curves) in enumerate(runs.items()):
        style = {"color": f"C{index % 10}", "linestyle": ("-", "--", ":")[index // 10 % 3], "linewidth": 1.2}
        for title, curve in curves.items():
            key = (name, title) if kind else (name,)
            rows += [(*key, *point) for point in np.column_stack(curve).tolist()]
            if title in titles:
                panels[titles.index(title)].plot(*curve, label=as_label(name), **style)
    panels[0].set(xlim=(0, 1), ylim=(0, top))
    return Plot(with_legend(figure), ("run", kind, x, y) if kind else ("run", x, y), rows)


def matrix(counts: Ints, down: Sequence[str], across: Sequence[str], x: str, y: str) -> Plot:
    figure, axes = new_figure(x, y, height=1.6 + 0.3 * len(down))
    shares = counts / np.maximum(1, counts.sum(axis=1, keepdims=True))
    axes.pcolormesh(range(len(across)), range(len(down)), shares, cmap="Blues", vmin=0, vmax=1)
    for row, column in np.argwhere(counts).tolist():
        colour = "white" if shares[row, column] > 0.6 else "black"
        axes.text(column, row, counts[row, column], ha="center", va="center", color=colour, fontsize=8)
    axes.set_xticks(range(len(across)), list(map(as_label, across)), rotation=90 if len(across) > 7 else 0)
    axes.set_yticks(range(len(down)), list(map(as_label, down)))
    axes.invert_yaxis()
    axes.grid(False)
    return Plot(figure, (y, *across), [(name, *row) for name, row in zip(down, counts.tolist(), strict=True)])
