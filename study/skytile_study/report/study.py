"""The report of a study: every seed's figures, and the curves of each arm's first."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

from skytile_edge.formats.predictions import read_predictions
from skytile_scoring.boxes.ledger import LedgerRow
from skytile_scoring.boxes.score import align_split
from skytile_scoring.compare.arms import arms_of
from skytile_scoring.labels.metadata import read_metadata
from skytile_scoring.options import ScoreOptions
from skytile_scoring.tables import Json
from skytile_study.report import accuracy, arms, latency
from skytile_study.report.paper import paper_files
from skytile_study.report.parts import Section, render
from skytile_study.runner.data import Data
from skytile_study.runner.results import LEDGER, Study
from skytile_study.runner.steps import Cell
from skytile_study.runner.store import Store
from skytile_study.runner.summary import REPORT, Files
from skytile_study.runner.tables import budget_table, cells_table

PAPER = "paper"
_NO_SEED = (
    "Ready weights give one result, whatever the seed, so two such arms have no interval. For one over "
    "flights, give their two run logs to `skytile compare`."
)


def report_files(
    data: Data, cells: Sequence[Cell], store: Store, study: Study, rows: Sequence[LedgerRow], manifest: Json
) -> Files:
    plan = data.plan
    done = [cell for cell, result in zip(cells, study.cells, strict=True) if result.status == "done"]
    firsts = {name: next(own) for name, own in groupby(done, lambda cell: cell.arm.name)}
    named = {cell.name if _has_seeds(cell) else cell.arm.name: cell for cell in firsts.values()}
    scored = {name: _scored(name, cell, data, store) for name, cell in named.items()}
    ready = {name for name, cell in firsts.items() if not _has_seeds(cell)}
    notes = [_NO_SEED] if any({each.arm, each.baseline} <= ready for each in study.comparisons) else []
    problems = [*(f"{cell.name}: {cell.error}" for cell in study.failed), *data.warnings, *study.warnings]
    parts = [
        Section("Cells", tables={"cells": cells_table(study.cells, plan.slice)}, notes=problems),
        *(arms.of_arms(arms_of(rows, Path(LEDGER)), study.comparisons, plan.slice, notes) if rows else ()),
        _budget(study, plan.slice, plan.false_per_frame),
        accuracy.recall(scored, with_warnings=False),
        accuracy.curves(scored),
        accuracy.confusions(scored),
        *latency.latency([timing for name, cell in named.items() for timing in _timing(name, cell, store)]),
        *(run.misses for run in scored.values()),
        _record(manifest),
    ]
    shown = [part for part in parts if part]
    yield REPORT, render(plan.title, shown)
    yield from ((f"{PAPER}/{name}", content) for name, content in paper_files(shown))


def _has_seeds(cell: Cell) -> bool:
    return len(set(cell.arm.weights.values())) != 1


def _scored(name: str, cell: Cell, data: Data, store: Store) -> accuracy.ScoredRun:
    asked = ScoreOptions(**{key: value for key, value in cell.steps["score"].task.items() if key != "labels"})
    run = read_predictions(store.folder / cell.steps["run"].place, asked.conf, asked.carried)
    aligned = align_split(run, data.labels(data.plan.test.labels), asked)
    return accuracy.ScoredRun.of(name, aligned, read_metadata(asked.occlusion, asked.manifest))


def _timing(name: str, cell: Cell, store: Store) -> Iterator[latency.Timing]:
    record = store.finished(cell.steps["time"]) if "time" in cell.steps else None
    if bench := record.result if record else cell.bench:
        yield latency.timing_of_bench(name, bench)
    elif timing := latency.timing_of_run(name, read_predictions(store.folder / cell.steps["run"].place)):
        yield timing


def _budget(study: Study, slice: str, false_per_frame: float | None) -> Section | None:
    if not (table := budget_table(study.cells, slice)):
        return None
    note = (
        f"The lowest threshold with at most {false_per_frame:g} false boxes a frame on the validation split. "
        "The test split was then run at that threshold."
    )
    return Section("At a budget of false boxes", tables={"budget": table}, notes=[note])


def _record(manifest: Json) -> Section:
    versions: dict[str, dict[str, None]] = {}
    for name, version in (each for step in manifest["steps"].values() for each in step["versions"].items()):
        versions.setdefault(name, {})[version] = None
    inputs = [[name, digest[:16]] for name, digest in manifest["sha256"].items()]
    libraries = [[name, ", ".join(each)] for name, each in versions.items()]
    tables = {"inputs": [["input", "SHA-256"], *inputs], "versions": [["library", "version"], *libraries]}
    return Section("How it was made", tables=tables, listing=manifest["plan"])
