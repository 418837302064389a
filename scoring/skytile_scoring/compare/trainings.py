"""Which of a ledger's results come from a training that completed, by `RUN_STATUS.csv`."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from skytile_edge.formats.spreadsheets import read_sheet

STATUS = "RUN_STATUS.csv"
_SOCC_STUDY = re.compile(r"M\d*_")


@dataclass(frozen=True)
class Trainings:
    completed: dict[str, bool]
    """By the run's name."""

    def status(self, tag: str) -> bool | None:
        """Whether its training completed. None if that is not listed.

        What follows the seed, such as `_tiled2`, says how a model was run. A run's name has no `_baseline`.
        """
        names = tag, re.sub(r"_tiled\d*(?=_|$)", "", tag), re.sub(r"(.*_s\d+)_.*", r"\1", tag)
        spellings = (each for name in names for each in (name, name.replace("_baseline", "")))
        return next((self.completed[each] for each in spellings if each in self.completed), None)

    def is_earlier_study(self, tag: str) -> bool:
        """SOCC-Bench's studies are M, M4 and so on. A later one takes its baseline from a finished one."""
        study = _SOCC_STUDY.match(tag)
        listed = [_SOCC_STUDY.match(name) for name in self.completed]
        return bool(study and listed and all(each and each[0] != study[0] for each in listed))


def read_trainings(*paths: Path) -> Trainings:
    """A run that is listed twice completed only if both rows say so."""
    completed: dict[str, bool] = {}
    for path in paths:
        for row in read_sheet(path, f"a {STATUS}", ("run", "status", "seed"), ("run", "status")):
            is_complete = row["status"].lower().startswith("complete")
            completed[row["run"]] = completed.get(row["run"], True) and is_complete
    return Trainings(completed)


def trainings_beside(ledgers: Sequence[Path], tags: Collection[str]) -> Trainings | None:
    """From each table in a ledger's folder, or one folder down, that lists any of its tags."""
    folders = {ledger.absolute().parent for ledger in ledgers}
    paths = sorted(path for folder in folders for at in ("", "*/") for path in folder.glob(at + STATUS))
    tables = {path: read_trainings(path) for path in paths}
    ours = [path for path, table in tables.items() if any(table.status(tag) is not None for tag in tags)]
    return read_trainings(*ours) if ours else None
