"""What the steps on the disk come to: each cell's state, the ledger's rows, and the verdicts."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from skytile_edge.errors import InputError
from skytile_scoring.compare.arms import Comparison, arms_of, compare_seeds
from skytile_scoring.compare.cost import Cost, cost_of_bench
from skytile_scoring.compare.ledger import LedgerRow
from skytile_study.runner.plan import Plan
from skytile_study.runner.steps import Cell
from skytile_study.runner.store import STEP_LOG, Store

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
    results, rows, warnings = [], [], dict[str, dict[str, None]]()
    for cell in cells:
        results.append(result := _result(cell, store))
        if result.status == "done" and (scored := store.finished(cell.steps["score"])):
            tag = f"{cell.arm.name}_s{cell.seed}"
            rows += [LedgerRow(**row | {"tag": tag, "cost": result.cost}) for row in scored.result["ledger"]]
            for warning in _warnings(cell, store):
                warnings.setdefault(warning, {})[cell.arm.name] = None
    notes = [f"{', '.join(arms)}: {warning}" for warning, arms in warnings.items()]
    arms, comparisons = arms_of(rows, Path(LEDGER)), list[Comparison]()
    for name in (name for name in arms if name != plan.baseline and plan.baseline in arms):
        try:
            pair = name, arms[name], plan.baseline, arms[plan.baseline]
            comparisons += filter(None, [compare_seeds(*pair, plan.slice.casefold())])
        except InputError as error:
            notes.append(f"{name} has no verdict. {error}")
    if (
        arms
        and plan.baseline not in arms
        and any(each.status == "failed" for each in results if each.arm == plan.baseline)
    ):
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
    made = {kind: record.result for kind, step in cell.steps.items() if (record := store.finished(step))}
    bench, logged = cell.bench or made.get("time"), made["run"]["cost"]
    cost = cost_of_bench(bench) if bench else logged and Cost(**logged)
    return replace(
        bare,
        status="done",
        settings=made["run"]["settings"],
        score=made["score"]["score"],
        cost=cost and replace(cost, latency_ms=round(cost.latency_ms, 2)),  # as the ledger holds it
        budget=made.get("budget"),
    )


def _warnings(cell: Cell, store: Store) -> Iterator[str]:
    records = {kind: record for kind, step in cell.steps.items() if (record := store.finished(step))}
    yield from (warning for record in records.values() for warning in record.warnings)
    if cell.bench and cell.bench.get("bundle_hash") != records["run"].result["bundle_hash"]:
        yield "Its `bench` file timed another bundle than the one that was scored. Time a copy of that one."
    for name in _BENCHED if cell.bench else ():
        timed, ran = cell.bench and cell.bench.get(name), records["run"].result[name]
        if (bool(timed) if name == "zoom" else timed) != ran:
            yield f"Its `bench` file was timed with another {name} setting than its run's, which is {ran}."
