"""A study's steps on the disk. Each has a folder to itself, so two machines' work merges by copying."""

import json
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from skytile_edge.errors import InputError
from skytile_edge.formats.files import read_manifest
from skytile_edge.formats.output import Output
from skytile_study.runner.digests import digest_of, file_digest
from skytile_study.runner.isolation import StepFunction, call_apart

RECORD, STEP_LOG, FORMAT = "step.json", "log.txt", 2
_KEY_LENGTH = 12


@dataclass(frozen=True)
class Step:
    kind: str
    task: dict[str, Any]
    """The arguments of the function of that name, with paths."""
    inputs: dict[str, Any]
    """The same with digests, and with the place of the step that it needs."""
    needs: "Step | None"

    @property
    def place(self) -> str:
        """Its folder, within the study's."""
        return f"{self.kind}/{digest_of([self.kind, self.inputs])[:_KEY_LENGTH]}"


class Record(BaseModel):
    """It is written last, so a step that has none was stopped."""

    format: int = FORMAT
    inputs: dict[str, Any] = {}
    ended_utc: str = ""
    seconds: float = 0
    versions: dict[str, str] = {}
    error: str | None = None
    warnings: list[str] = []
    product: str = "."
    """The file or the folder that the next step takes."""
    files: dict[str, tuple[int, str]] = {}
    """Each one's size and SHA-256. Without any of them, the step is done again."""
    result: dict[str, Any] = {}


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def record(self, step: Step) -> Record | None:
        """Of a step that failed, or that ended and still has its files."""
        folder = self.folder / step.place
        with suppress(OSError, InputError):
            record = read_manifest(folder / RECORD, Record, FORMAT)
            if all((folder / name).stat().st_size == size for name, (size, _) in record.files.items()):
                return record
        return None

    def has_first_format(self, step: Step) -> bool:
        with suppress(OSError, InputError):
            return read_manifest(self.folder / step.place / RECORD, Record, FORMAT).format == 1
        return False

    def finished(self, step: Step) -> Record | None:
        return record if (record := self.record(step)) and record.error is None else None

    def missing(self, step: Step | None) -> list[Step]:
        """What must run, in order, for a step to be finished."""
        return [] if step is None or self.finished(step) else [*self.missing(step.needs), step]

    def make(self, step: Step, function: StepFunction) -> Record:
        """`function` takes the step's folder and its task, and returns fields of a `Record`.

        If another process is at the same step, this waits for it, and takes its result.
        """
        with Output(self.folder / step.place, "step", waits=True) as output:
            if record := self.finished(step):
                return record
            output.check((RECORD, STEP_LOG), force=True)
            output.remove([RECORD])
            task, start = dict(step.task), time.monotonic()
            if step.needs and (needed := self.finished(step.needs)):
                task["source"] = str(self.folder / step.needs.place / needed.product)
            answer = call_apart(function, task, output.begin(STEP_LOG))
            output.seal([STEP_LOG])
            paths = {name: output.folder / name for name in answer.pop("files", ())}
            record = Record(
                inputs=step.inputs,
                ended_utc=datetime.now(timezone.utc).isoformat(timespec="seconds"),
                seconds=round(time.monotonic() - start, 1),
                files={name: (path.stat().st_size, file_digest(path)) for name, path in paths.items()},
                **answer,
            )
            output.append(RECORD, json.dumps(record.model_dump(), indent=2).encode() + b"\n")
            return record
