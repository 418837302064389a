"""Results as rows of text, the same at the terminal and in the report. The first row is the header."""

from collections.abc import Mapping, Sequence
from typing import Any

from skytile_scoring.boxes.result import Score
from skytile_scoring.compare.arms import Comparison

Table = list[list[str]]
Json = Mapping[str, Any]

NOMINAL = (
    "The 95% is nominal: with three pairs, all differences share a sign one time in four by chance. "
    "A gain is supported if its interval is above zero and its mean above +0.02, on at most twice the boxes."
)


def figure(value: float | None, form: str = ".3f") -> str:
    return "-" if value is None else format(value, form)


def times(ratio: float | None) -> str:
    return "-" if ratio is None else f"{ratio:.2f}x"


def span(ends: tuple[float, float] | None) -> str:
    return "none" if ends is None else f"{ends[0]:+.4f}, {ends[1]:+.4f}"


def arms_table(results: Sequence[Comparison]) -> Table:
    return [["arm", "completed", "recall", "difference", "95% interval", "boxes", "verdict"]] + [
        [
            each.arm,
            f"{each.completed} of {len(each.seeds)}",
            f"{each.recall:.4f}",
            f"{each.difference:+.4f}",
            span(each.interval),
            times(each.box_ratio),
            each.verdict,
        ]
        for each in results
    ]


def costs_table(results: Sequence[Comparison]) -> Table | None:
    """The baseline first. None where the ledger has no times."""
    rows = [(results[0].baseline, results[0].baseline_cost, "-")]
    for each in results:
        if each.cost and each.baseline_cost and each.cost.device != each.baseline_cost.device:
            rows.append((each.arm, each.cost, "another device"))
        else:
            rows.append((each.arm, each.cost, times(each.latency_ratio)))
    cells = [
        [arm, f"{cost.latency_ms:.1f}", ratio, figure(cost.joules_per_frame), cost.device or "-"]
        for arm, cost, ratio in rows
        if cost
    ]
    return [["arm", "ms a frame", "against baseline", "joules a frame", "device"], *cells] if cells else None


def scores_table(scores: Mapping[str, Score]) -> Table:
    """Several runs side by side."""
    counts = {name: row.n for score in scores.values() for name, row in score.slices.items() if row.n}
    rows = [["recall", "labels", *scores]]
    for name, n in counts.items():
        cells = [score.slices.get(name) for score in scores.values()]
        labels = str(n) if all(cell.n == n for cell in cells if cell) else "differ"
        rows.append([name, labels, *(figure(cell.recall if cell else None) for cell in cells)])
    others = {
        "precision": [figure(score.precision) for score in scores.values()],
        "boxes an image": [f"{score.boxes_per_image:.2f}" for score in scores.values()],
        "mAP50": [figure(score.map50) for score in scores.values()],
        **{
            f"AP50 of {name}": [figure(score.ap50.get(name)) for score in scores.values()]
            for name in dict.fromkeys(name for score in scores.values() for name in score.ap50)
        },
        "DOTA's mAP; all by polygon IoU": [
            figure(s.oriented.map if s.oriented else None) for s in scores.values()
        ],
        "ungrounded a hidden frame": [
            figure(s.ungrounded.per_frame if s.ungrounded else None) for s in scores.values()
        ],
    }
    return rows + [[name, "", *cells] for name, cells in others.items() if set(cells) != {"-"}]


def iou_table(score: Json) -> Table:
    rows = [
        [name, "absent" if name in score["absent"] else figure(iou)] for name, iou in score["iou"].items()
    ]
    return [
        ["class", "IoU"],
        *rows,
        ["mIoU, an absent class as 0", figure(score["miou"])],
        ["mIoU of the classes present", figure(score["miou_present"])],
    ]


def slices_table(score: Json) -> Table:
    return [["slice", "frames", "mIoU", "of those present"]] + [
        [name, str(each["frames"]), figure(each["miou"]), figure(each["miou_present"])]
        for name, each in score["slices"].items()
    ]


def voxel_table(title: str, rows: Mapping[str, Json]) -> Table:
    """VSS never stands without OP: a voxel that was seen once has a VSS of 1."""
    return [[title, "voxels", "share", "OP", "VSS", "SBD", "entropy"]] + [
        [
            name,
            str(row["voxels"]),
            f"{row['share']:.1%}",
            figure(row["op"], ".2f"),
            *(figure(row[key], ".4f") for key in ("vss", "sbd", "entropy")),
        ]
        for name, row in rows.items()
    ]


def persistence_table(result: Json) -> Table:
    strata = {f"OP {name}": row for name, row in result["by_persistence"].items()}
    return voxel_table("", {"all": result, **strata, "OP 3 or more": result["recurrent"]})
