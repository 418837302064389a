"""The figures of `tune` and the report. Each takes plain values, and returns a matplotlib figure."""

import io
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from skytile_edge.boxes import Floats
from skytile_edge.libraries import library

Figure = Any
_MAX_POINTS = 600
_LONGEST_NAME = 48
_GREY = "#9aa0a6"
_CLASS_COLOURS = "#d93025", "#1a73e8", "#9334e6", "#202124", "#b06000", "#e52592"


class Point(NamedTuple):
    name: str
    ms: float
    recall: float
    stands_out: bool = True


class Effect(NamedTuple):
    name: str
    difference: float
    interval: tuple[float, float] | None
    verdict: str


class MapLayers(NamedTuple):
    """In metres east and north."""

    areas: dict[str, list[Floats]]
    """Rings, of which the holes run clockwise."""
    flight: list[Floats]
    paths: list[Floats]
    objects: dict[str, list[tuple[float, float, float, str]]]
    """By class: each one's place, radius and label."""


def ground_map(layers: MapLayers) -> Figure:
    figure, axes = _figure("metres east", "metres north", height=7)
    path, patches = library("matplotlib.path").Path, library("matplotlib.patches")
    for index, (name, rings) in enumerate(layers.areas.items()):
        outline = path.make_compound_path(*(path(ring, closed=True) for ring in rings))
        shade = 0.4 * (1 - index / (len(layers.areas) + 0.5))
        axes.add_patch(patches.PathPatch(outline, facecolor="#188038", alpha=shade, linewidth=0, label=name))
    for name, lines, colour in (
        ("flight", layers.flight, "#5f6368"),
        ("a moving object", layers.paths, "#e37400"),
    ):
        for index, line in enumerate(lines):
            axes.plot(*line.T, color=colour, linewidth=1, label=None if index else name)
    for index, (name, objects) in enumerate(layers.objects.items()):
        x, y, _, _ = zip(*objects, strict=True)
        colour, is_crowd = _CLASS_COLOURS[index % len(_CLASS_COLOURS)], len(objects) > _MAX_POINTS
        axes.scatter(x, y, s=8, color=colour, label=_text(name), zorder=3, rasterized=is_crowd)
        for east, north, radius_m, label in (each for each in objects if each[3]):
            axes.add_patch(patches.Circle((east, north), radius_m, fill=False, color=colour, linewidth=0.6))
            axes.annotate(label, (east, north), (3, 3), textcoords="offset points", fontsize=7)
    axes.autoscale_view()
    axes.set_aspect("equal", "datalim")
    return _with_legend(figure, columns=4)


def cost_against_recall(points: Sequence[Point], x: str, y: str, budget_ms: float | None = None) -> Figure:
    """With a budget, the points that stand out are a front, and are joined."""
    figure, axes = _figure(x, y, height=4.2)
    rest, named = [p for p in points if not p.stands_out], [p for p in points if p.stands_out]
    axes.scatter([p.ms for p in rest], [p.recall for p in rest], s=14, color=_GREY)
    if budget_ms:
        axes.step([p.ms for p in named], [p.recall for p in named], where="post", color=_GREY, linewidth=1)
        axes.axvline(budget_ms, color="black", linestyle=":", label="budget")
    for index, point in enumerate(named):
        axes.scatter(
            point.ms, point.recall, marker="os^D"[index // 10 % 4], label=_text(point.name), zorder=3
        )
    axes.set_xlim(left=0)
    return _with_legend(figure, columns=2)


def grouped_bars(series: Mapping[str, Mapping[str, float | None]], y: str) -> Figure:
    """A group for each key that any series has a value for."""
    figure, axes = _figure("", y)
    groups = list(dict.fromkeys(key for row in series.values() for key, v in row.items() if v is not None))
    width = 0.8 / len(series)
    for index, (name, row) in enumerate(series.items()):
        values = np.array([row.get(group) for group in groups], float)
        bars = axes.bar(np.arange(len(groups)) + index * width, values, width, label=_text(name))
        if len(series) <= 4:
            axes.bar_label(bars, fmt="%.2f", fontsize=7)
    axes.set_xticks(np.arange(len(groups)) + 0.4 - width / 2, list(map(_text, groups)))
    axes.set_ylim(0, 1.08)
    return _with_legend(figure)


def stacked_bars(rows: Mapping[str, Mapping[str, float]], x: str) -> Figure:
    figure, axes = _figure(x, "", height=1.4 + 0.35 * len(rows))
    left = np.zeros(len(rows))
    for part in dict.fromkeys(key for row in rows.values() for key in row):
        values = [row.get(part, 0.0) for row in rows.values()]
        axes.barh(range(len(rows)), values, 0.6, left=left, label=_text(part))
        left = left + values
    axes.set_yticks(range(len(rows)), list(map(_text, rows)))
    axes.invert_yaxis()
    return _with_legend(figure, columns=5)


def over_time(series: Mapping[str, tuple[Floats, Floats]], x: str, y: str) -> Figure:
    """A long series is drawn as the mean of each span within a band from its least to its most."""
    figure, axes = _figure(x, y, height=2.8)
    for name, (t, values) in series.items():
        firsts = np.unique(np.linspace(0, len(t), _MAX_POINTS, endpoint=False).astype(int))
        means = np.add.reduceat(values, firsts) / np.diff([*firsts, len(t)])
        (line,) = axes.plot(t[firsts], means, linewidth=1.2, label=_text(name))
        low, high = np.minimum.reduceat(values, firsts), np.maximum.reduceat(values, firsts)
        axes.fill_between(t[firsts], low, high, color=line.get_color(), alpha=0.25, linewidth=0)
    axes.set_ylim(bottom=min(0, axes.get_ylim()[0]))
    return _with_legend(figure)


def forest(effects: Sequence[Effect], floor: float, x: str) -> Figure:
    figure, axes = _figure(x, "", height=1.2 + 0.32 * len(effects))
    colours = {"supported": "tab:green", "refuted": "tab:red", "underpowered": _GREY}
    for row, effect in enumerate(effects):
        colour = colours.get(effect.verdict, "tab:blue")
        axes.plot(effect.difference, row, "o", color=colour, fillstyle="full" if effect.interval else "none")
        if effect.interval:
            axes.plot(effect.interval, (row, row), color=colour)
    axes.axvline(0, color="black", linewidth=0.8)
    axes.axvline(floor, color="black", linestyle=":", label=f"the floor, {floor:+g}")
    axes.set_yticks(range(len(effects)), [_text(effect.name) for effect in effects])
    axes.set_ylim(len(effects) - 0.5, -0.5)
    return _with_legend(figure)


def to_bytes(figure: Figure, kind: str) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format=kind, dpi=130)
    return file.getvalue()


def _figure(x: str, y: str, height: float = 3.2) -> tuple[Figure, Any]:
    figure = library("matplotlib.figure").Figure(figsize=(7, height), layout="constrained")
    axes = figure.add_subplot(xlabel=x, ylabel=y, axisbelow=True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    axes.tick_params(labelsize=8)
    return figure, axes


def _with_legend(figure: Figure, columns: int = 3) -> Figure:
    figure.legend(loc="outside upper center", ncols=columns, frameon=False, fontsize=8)
    return figure


def _text(name: str) -> str:
    """matplotlib reads `$` as mathematics, and leaves a name that starts with `_` out of a legend."""
    name = name if len(name) <= _LONGEST_NAME else "…" + name[1 - _LONGEST_NAME :]
    return " " * name.startswith("_") + name.replace("$", r"\$")
