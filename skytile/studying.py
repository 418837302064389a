"""`study`: joins a plan's steps to the commands that do them."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from skytile.study_steps import WORK
from skytile_edge.declaration import StrPath
from skytile_edge.errors import LOG, InputError, NotInstalledError
from skytile_edge.libraries import library
from skytile_study.report.study import report_files
from skytile_study.runner.data import Data
from skytile_study.runner.plan import read_plan
from skytile_study.runner.results import Study, gather
from skytile_study.runner.schedule import (
    check_work,
    chosen_cells,
    missing_backends,
    missing_steps,
    unequal_thresholds,
)
from skytile_study.runner.steps import cells_of
from skytile_study.runner.store import Store
from skytile_study.runner.summary import Summary, manifest_of


def study(
    plan: StrPath,
    out: StrPath | None = None,
    *,
    dry_run: bool = False,
    only: str | Sequence[str] = (),
    report: Callable[[str], None] = lambda text: None,
) -> Study:
    """Train, export, run, score and time each arm of a plan, and write the ledger and the report in `out`.

    Only what is missing runs, and `report` is told of each step. A cell that fails raises nothing: it is
    in the result's `failed`. `only` names cells, as `ARM:SEED` or `ARM`.
    """
    if out is None and not dry_run:
        raise InputError("Say where the study goes, with --out DIR.")
    read = read_plan(Path(plan))
    data, store = Data(read), Store(Path(out or os.devnull).absolute())
    cells = list(cells_of(data, store))
    todo = missing_steps(chosen_cells(cells, [only] if isinstance(only, str) else only), store)
    check_work(todo)
    try:
        if not only:
            library("matplotlib")
    except NotInstalledError as missing:
        if not dry_run:
            raise
        LOG.warning(f"The study's report needs an extra: {missing}")
    for warning in (*data.warnings, *missing_backends(todo), *unequal_thresholds(read, cells)):
        LOG.warning(warning)
    work = {each.step.place: [cell.name for cell in each.cells] for each in todo}
    if dry_run:
        return replace(gather(read, cells, store)[0], work=work)

    with Summary(store.folder) as summary:
        summary.check_names()
    for number, (step, users) in enumerate(todo, start=1):
        if not store.missing(step.needs):
            report(f"[{number}/{len(todo)}] {step.kind} {users[0].name}, in {step.place}")
            if error := store.make(step, WORK[step.kind]).error:
                report(f"    failed: {error}")
    with Summary(store.folder) as summary:
        result, rows = gather(read, cells, store)
        manifest, files = manifest_of(data, cells, store, result), None
        if not only or all(cell.status != "not run" for cell in result.cells):
            with suppress(NotInstalledError):  # a cluster's node needs no matplotlib
                library("matplotlib")
                files = partial(report_files, data, cells, store, result, rows, manifest)
        return replace(result, work=work, written=summary.update(manifest, result, rows, files))
