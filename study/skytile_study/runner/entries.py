"""The values of a plan, each with its key and line, so that any mistake can say where it is."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from skytile_capture.recording.reader import as_input_error
from skytile_edge.builtin import THERMAL, THERMAL_FILE, builtin_name
from skytile_edge.errors import InputError, explain
from skytile_flightcards.document import Fields, Lines, read_document

_NOTHING = ("", "~", "null")


@dataclass(frozen=True)
class Entry:
    plan: Path
    key: str
    """From the top, as in `arms.tiled.export`."""
    line: int
    value: Any
    spelling: str = ""
    """The key's last part, as it was typed."""

    @classmethod
    def read(cls, plan: Path) -> "Entry":
        if not plan.is_file():
            raise InputError(f"{plan} is not a file. Give a plan; `skytile study --example` prints one.")
        with as_input_error():
            fields = read_document(plan)
        return cls(plan, "", min((line for line, _ in fields.keys_at.values()), default=1), fields)

    @property
    def where(self) -> str:
        line = f"{self.plan}, line {self.line}"
        return f"{line}, {self.key}" if self.key else line

    @property
    def is_empty(self) -> bool:
        return isinstance(self.value, str) and self.value.lower() in _NOTHING

    def fault(self, problem: str) -> InputError:
        return InputError(f"{self.where}: {problem}")

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Puts a command's own complaint at this entry. In a plan its options have no dashes."""
        try:
            yield
        except (InputError, OSError) as error:
            message = (explain(error) or ("",))[0]
            if message.startswith(f"{self.plan}, line"):
                raise
            raise self.fault(re.sub(r"(?<!\S)--(?=[a-z])", "", message)) from None

    def fields(self) -> dict[str, "Entry"]:
        if self.is_empty:
            return {}
        if not isinstance(self.value, Fields):
            raise self.fault("expected `name: value` lines.")
        entries = {}
        for name, value in self.value.items():
            line, spelling = self.value.keys_at[name]
            entries[name] = Entry(self.plan, f"{self.key}.{spelling}".lstrip("."), line, value, spelling)
        return entries

    def items(self) -> list["Entry"]:
        """A single value is a list of one."""
        if not isinstance(self.value, Lines):
            return [self]
        lines = zip(self.value.lines, self.value, strict=True)
        return [replace(self, line=line, value=item) for line, item in lines]

    def text(self) -> str:
        if not isinstance(self.value, str) or not self.value:
            raise self.fault("expected one value. Put it in quotes if it has a brace, a bracket or a colon.")
        return self.value

    def place(self, seed: int | None = None) -> Path:
        """From the plan's own folder, wherever the command is given."""
        if name := builtin_name(self.text()):
            return THERMAL_FILE if name == THERMAL else Path(name)
        text = self.text().replace("\\", "/")
        text = text if seed is None else text.replace("{seed}", str(seed))
        return (self.plan.parent / (Path.home() / text[2:] if text.startswith("~/") else text)).absolute()

    def existing(self, seed: int | None = None) -> "Entry":
        """With its path as its value."""
        with self.blamed():
            if not (path := self.place(seed)).exists() and not builtin_name(path):
                raise self.fault(f"{path} does not exist. A path starts from the plan's own folder.")
        return replace(self, value=path)
