"""The top of a study's folder. All of it comes from the steps, and is written anew when they change."""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

from skytile_edge.formats.bundle import sha256
from skytile_edge.formats.output import Output
from skytile_edge.formats.ownership import is_inside
from skytile_edge.formats.spreadsheets import to_csv
from skytile_edge.formats.text import read_text
from skytile_scoring.boxes.ledger import LedgerRow, ledger_with_costs
from skytile_scoring.compare.arms import Comparison
from skytile_scoring.tables import Json
from skytile_study.runner.data import Data
from skytile_study.runner.digests import digest_of, file_digest
from skytile_study.runner.results import LEDGER, CellResult, Study
from skytile_study.runner.steps import Cell
from skytile_study.runner.store import Store

MANIFEST, CELLS, VERDICTS, REPORT, FORMAT = "study.json", "cells.csv", "verdicts.csv", "report.html", 1
_KINDS = ("train", "export", "run", "score", "budget", "time")
_CELL_COLUMNS = (
    *("arm", "seed", "status", "settings", "recall", "precision", "map50", "map50_95", "boxes_per_image"),
    *("latency_ms", "joules_per_frame", "device", *_KINDS, "error"),
)
_VERDICT_COLUMNS = (
    *("arm", "baseline", "slice", "seeds", "recall", "baseline_recall", "difference", "low", "high"),
    *("box_ratio", "verdict", "latency_ms", "latency_ratio", "joules_per_frame", "device"),
)

Files = Iterator[tuple[str, bytes]]


class Summary(Output):
    """`study.json` vouches for its files, since `cp -r a/* b` brings them and leaves their stamps behind."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder, "study", waits=True)
        self._saved: Json = {}

    def __enter__(self) -> "Summary":
        super().__enter__()
        self._saved = {}
        with suppress(OSError, ValueError, LookupError, AttributeError, TypeError):
            saved = json.loads((self.folder / MANIFEST).read_bytes())
            if saved.pop("checksum") == digest_of(saved):
                self._saved = saved
                foreign = [name for name in saved["files"] if is_inside(name) and self.is_foreign(name)]
                self.seal(name for name in foreign if file_digest(self.folder / name) == saved["files"][name])
                if self.is_foreign(MANIFEST):
                    self.seal([MANIFEST])
        return self

    def check_names(self) -> None:
        self.check((MANIFEST, LEDGER, CELLS, VERDICTS, REPORT, *self._saved.get("files", ())), force=True)

    def update(
        self, manifest: Json, study: Study, rows: Sequence[LedgerRow], report: Callable[[], Files] | None
    ) -> list[str]:
        """Returns the names of the files at the top."""
        names = self._saved.get("files", {})
        is_same = digest_of({key: self._saved.get(key) for key in manifest}) == digest_of(manifest)
        if not is_same or not all(map(self.owns, names)) or (report and REPORT not in names):
            files = {
                LEDGER: ledger_with_costs(rows),
                CELLS: to_csv(_CELL_COLUMNS, (_cell_row(each, manifest["slice"]) for each in study.cells)),
                VERDICTS: to_csv(_VERDICT_COLUMNS, map(_verdict_row, study.comparisons)),
            }
            files.update(report() if report else ())
            names = {name: sha256(content) for name, content in files.items()}
            whole = {**manifest, "files": names}
            files[MANIFEST] = json.dumps(whole | {"checksum": digest_of(whole)}, indent=2).encode() + b"\n"
            self.replace(files.items(), force=True)
        return [name for name in (*names, MANIFEST) if "/" not in name]


def manifest_of(data: Data, cells: Sequence[Cell], store: Store, study: Study) -> dict[str, Any]:
    """With what each step was given and which libraries it used. Paths start from the plan's folder."""
    plan = data.plan
    home = f"{plan.path.parent.absolute()}{os.sep}"
    records = {step.place: store.record(step) for cell in cells for step in cell.steps.values()}
    return {
        "format": FORMAT,
        "skytile": version("skytile"),
        "plan": read_text(plan.path),
        "baseline": plan.baseline,
        "slice": plan.slice,
        "sha256": {name.removeprefix(home): digest for name, digest in data.digests.inputs.items()},
        "cells": list(map(asdict, study.cells)),
        "comparisons": list(map(asdict, study.comparisons)),
        "warnings": study.warnings,
        "steps": {
            place: record.model_dump(exclude={"format", "product", "result"})
            for place, record in records.items()
            if record
        },
    }


def _cell_row(cell: CellResult, slice: str) -> dict[str, object]:
    row = {**(cell.score or {}), **asdict(cell), **(asdict(cell.cost) if cell.cost else {})}
    return _rounded(row | {"recall": cell.recall_on(slice)} | {kind: cell.steps.get(kind) for kind in _KINDS})


def _verdict_row(each: Comparison) -> dict[str, object]:
    ends = dict(zip(("low", "high"), each.interval or (), strict=False))
    cost = asdict(each.cost) if each.cost else {}
    return _rounded(asdict(each) | cost | ends | {"seeds": len(each.seeds)})


def _rounded(row: Json) -> dict[str, object]:
    return {name: round(value, 4) if isinstance(value, float) else value for name, value in row.items()}
