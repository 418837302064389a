"""What the steps on the disk come to: each cell's state, the ledger's rows, and the verdicts."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from skytile_edge.errors import InputError
from skytile_scoring.boxes.cost import Cost, cost_of_bench
from skytile_scoring.boxes.ledger import LedgerRow
from skytile_scoring.compare.arms import Comparison, arms_of, compare_seeds
from skytile_study.runner.plan import Plan
from skytile_study.runner.steps import Cell
from skytile_study.runner.store import STEP_LOG, Record, Store

LEDGER = "ledger.csv"
_BENCHED = ("tiles", "precision", "zoom")


@dataclass(frozen=True)
class CellResult:
    """One arm on one seed. Its figures are there only once it is done."""

    arm: str
    seed: int
    status: Literal["done", "failed", "not run"]
    steps: dict[str, str]
    """By kind: its folder, within the study's."""
    error: str | None = None
    settings: str = ""
    """As it really ran."""
    score: dict[str, Any] | None = None
    """As `skytile score --json` prints it."""
    cost: Cost | None = None
    budget: dict[str, Any] | None = None
    """The threshold that val gave for `false_per_frame`, and the test split's figures there."""

    @property
    def name(self) -> str:
        return f"{self.arm}:{self.seed}"

    def recall_on(self, slice: str) -> float | None:
        rows = self.score["slices"].items() if self.score else ()
        return next((row["recall"] for name, row in rows if name.casefold() == slice.casefold()), None)


@dataclass(frozen=True)
class Study:
    slice: str
    """Whose recall is compared."""
    cells: list[CellResult]
    work: dict[str, list[str]] = field(default_factory=dict)
    """The steps that were missing when the call began, each with the cells that need it."""
    comparisons: list[Comparison] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    written: list[str] = field(default_factory=list)
    """The files at the top of the study's folder."""

    @property
    def failed(self) -> list[CellResult]:
        return [cell for cell in self.cells if cell.status == "failed"]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def gather(plan: Plan, cells: Sequence[Cell], store: Store) -> tuple[Study, list[LedgerRow]]:
    results = [_result(cell, store) for cell in cells]
    rows: list[LedgerRow] = []
    warnings: dict[str, dict[str, None]] = {}
    for cell, result in zip(cells, results, strict=True):
        if result.status == "done":
            records = _records(cell, store)
            own = {"tag": f"{cell.arm.name}_s{cell.seed}", "cost": result.cost}
            rows += [LedgerRow(**row | own) for row in records["score"].result["ledger"]]
            for warning in _warnings(cell, records):
                warnings.setdefault(warning, {})[cell.arm.name] = None
    notes = [f"{', '.join(arms)}: {warning}" for warning, arms in warnings.items()]
    arms = arms_of(rows, Path(LEDGER))
    comparisons: list[Comparison] = []
    if baseline := arms.pop(plan.baseline, None):
        for name, seeds in arms.items():
            try:
                if compared := compare_seeds(name, seeds, plan.baseline, baseline, plan.slice.casefold()):
                    comparisons.append(compared)
            except InputError as error:
                notes.append(f"{name} has no verdict. {error}")
    elif arms and any(each.status == "failed" for each in results if each.arm == plan.baseline):
        notes.append(f"The baseline, {plan.baseline}, failed, so there is no verdict.")
    return Study(plan.slice, results, comparisons=comparisons, warnings=notes), rows


def _result(cell: Cell, store: Store) -> CellResult:
    bare = CellResult(cell.arm.name, cell.seed, "not run", {k: step.place for k, step in cell.steps.items()})
    if missing := [step for end in cell.ends for step in store.missing(end)]:
        for step in missing:
            if (record := store.record(step)) and record.error:
                error = f"Its {step.kind} step failed. {record.error} See {step.place}/{STEP_LOG}"
                return replace(bare, status="failed", error=error)
        return bare
    made = {kind: record.result for kind, record in _records(cell, store).items()}
    cost = None
    if bench := cell.bench or made.get("time"):
        cost = cost_of_bench(bench)
    elif logged := made["run"]["cost"]:
        cost = Cost(**logged)
    return replace(
        bare,
        status="done",
        settings=made["run"]["settings"],
        score=made["score"]["score"],
        cost=replace(cost, latency_ms=round(cost.latency_ms, 2)) if cost else None,  # as the ledger holds it
        budget=made.get("budget"),
    )


def _records(cell: Cell, store: Store) -> dict[str, Record]:
    return {kind: record for kind, step in cell.steps.items() if (record := store.finished(step))}


def _warnings(cell: Cell, records: dict[str, Record]) -> Iterator[str]:
    yield from (warning for record in records.values() for warning in record.warnings)
    if not cell.bench:
        return
    ran = records["run"].result
    if cell.bench.get("bundle_hash") != ran["bundle_hash"]:
        yield "Its `bench` file timed another bundle than the one that was scored. Time a copy of that one."
    timed = {**cell.bench, "zoom": bool(cell.bench.get("zoom"))}
    for name in _BENCHED:
        if timed.get(name) != ran[name]:
            yield f"Its `bench` file was timed with another {name} setting than its run's, {ran[name]}."
