"""Which steps a call must run, in what order, and whether this machine can."""

from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from skytile_edge.backends import BACKENDS
from skytile_edge.errors import InputError, UnavailableError
from skytile_edge.libraries import install_line
from skytile_edge.phrases import some
from skytile_flightcards.document import as_name
from skytile_study.runner.plan import Plan
from skytile_study.runner.steps import Cell
from skytile_study.runner.store import Step, Store
from skytile_study.training.with_ultralytics import check_architecture


class Pending(NamedTuple):
    step: Step
    cells: list[Cell]


def is_chosen(arm: str, seed: int, only: Sequence[str]) -> bool:
    return not only or any(as_name(name) in (as_name(f"{arm}:{seed}"), as_name(arm)) for name in only)


def chosen_cells(cells: Sequence[Cell], only: Sequence[str]) -> list[Cell]:
    for name in only:
        if not any(is_chosen(cell.arm.name, cell.seed, [name]) for cell in cells):
            raise InputError(f"--only is {name!r}, and the cells are: {some((c.name for c in cells), 30)}.")
    return [cell for cell in cells if is_chosen(cell.arm.name, cell.seed, only)]


def missing_steps(cells: Sequence[Cell], store: Store) -> list[Pending]:
    """Seed by seed, so that pairs come early. Timing is last, so that all arms are timed together."""
    seeds = list(dict.fromkeys(cell.seed for cell in cells))
    pending: dict[str, Pending] = {}
    for cell in sorted(cells, key=lambda cell: seeds.index(cell.seed)):
        for place, step in {step.place: step for end in cell.ends for step in store.missing(end)}.items():
            pending.setdefault(place, Pending(step, [])).cells.append(cell)
    return sorted(pending.values(), key=lambda each: each.step.kind == "time")


def check_work(todo: Sequence[Pending]) -> None:
    checked = set()
    for step, (cell, *_) in todo:
        needs_torch = step.kind == "train" or str(step.task.get("source")).lower().endswith(".pt")
        if needs_torch and not find_spec("torch"):
            raise cell.arm.entry.fault(f"it needs torch. Install it: {install_line('torch')}.")
        model = cell.arm.architecture
        if step.kind == "train" and model and isinstance(model.value, Path) and model.value not in checked:
            checked.add(model.value)
            with model.blamed():
                check_architecture(model.value)


def missing_backends(todo: Sequence[Pending]) -> Iterator[str]:
    """Their cells will fail, though perhaps only after a training."""
    entries = (cell.arm.options["run"].get("backend") for _, cells in todo for cell in cells)
    for name, entry in {each.value: each for each in entries if each and each.value in BACKENDS}.items():
        try:
            BACKENDS[name].require()
        except UnavailableError as error:
            yield f"{entry.where}: this machine cannot run it. {error}"


def unequal_thresholds(plan: Plan, cells: Sequence[Cell]) -> Iterator[str]:
    confs = {cell.arm.name: cell.conf for cell in cells}
    for arm in (arm for arm in plan.arms if confs[arm.name] != confs[plan.baseline]):
        yield (
            f"{arm.entry.where}: its threshold is {confs[arm.name]:g}, and the baseline's "
            f"{confs[plan.baseline]:g}. A lower one finds more by itself, so it will have no verdict."
        )
