"""A study's own results as rows of text, the same at the terminal and in the report."""

from collections.abc import Sequence

from skytile_scoring.tables import Table, figure
from skytile_study.runner.results import CellResult


def cells_table(cells: Sequence[CellResult], slice: str) -> Table:
    """Times stand here only if they are all of one device."""
    is_one_device = len({cell.cost.device for cell in cells if cell.cost}) == 1
    rows = [["arm", "seed", "status", "ran as", f"recall {slice}", "precision", "mAP50", "ms a frame"]]
    for cell in cells:
        score = cell.score or {}
        figures = map(figure, (cell.recall_on(slice), score.get("precision"), score.get("map50")))
        ms = figure(cell.cost.latency_ms if cell.cost else None, ".1f")
        rows.append([cell.arm, str(cell.seed), cell.status, cell.settings or "-", *figures, ms])
    return rows if is_one_device else [row[:-1] for row in rows]


def budget_table(cells: Sequence[CellResult], slice: str) -> Table | None:
    rows = [
        ["arm", "seed", "threshold", "false a frame, val", "false a frame, test", f"recall {slice}", "recall"]
    ]
    for cell, budget in ((cell, cell.budget) for cell in cells if cell.budget):
        recalls = {name.casefold(): recall for name, recall in budget["recall"].items()}
        false = (figure(budget[f"{split}_false_per_frame"], ".2f") for split in ("val", "test"))
        found = (figure(recalls.get(name)) for name in (slice.casefold(), "all"))
        rows.append([cell.arm, str(cell.seed), figure(budget["conf"], "g"), *false, *found])
    return rows if len(rows) > 1 else None
