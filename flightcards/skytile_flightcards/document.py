"""Reads a small YAML file as text, lists and mappings that remember their lines.

Nothing is guessed from a value's spelling, so `no` stays a word and `010` is not octal.
"""

import difflib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from skytile_flightcards.errors import CardError

MAX_BYTES = 64 * 1024
_MAX_VALUES = 20_000  # aliases can make a short file endless
_MAX_LETTERS = 4 * MAX_BYTES
_MAX_DEPTH = 20

M = TypeVar("M", bound=BaseModel)


class Lines(list[Any]):
    """A YAML list, with the line on which each item starts."""

    lines: list[int]


class Fields(dict[str, Any]):
    """A YAML mapping by `as_name` of its keys, with each key's line and its own spelling."""

    def __init__(self) -> None:
        self.keys_at: dict[str, tuple[int, str]] = {}


def read_text(path: Path) -> str:
    if path.stat().st_size > MAX_BYTES:
        raise CardError(f"{path} is over {MAX_BYTES // 1024} kB, the limit for a card, gains or a plan.")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise CardError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def read_document(path: Path) -> Fields:
    text = read_text(path).replace("\N{NO-BREAK SPACE}", " ").expandtabs(4)
    try:
        root = yaml.compose(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f"{path}, line {mark.line + 1}" if mark else f"{path}"
        problem = getattr(error, "problem", None) or "it cannot be parsed"
        raise CardError(
            f"{where}: this is not YAML ({problem}). Check the indentation, and quote text with a colon."
        ) from None
    if not isinstance(root, yaml.MappingNode):
        raise CardError(f"{path} should hold lines of `name: value`.")
    values = letters = 0

    def plain(node: yaml.Node, depth: int) -> Any:
        nonlocal values, letters
        values += 1
        if values > _MAX_VALUES or depth > _MAX_DEPTH:
            raise CardError(f"{path} has over {_MAX_VALUES} values, or is nested over {_MAX_DEPTH} deep.")
        if isinstance(node, yaml.SequenceNode):
            items = Lines(plain(item, depth + 1) for item in node.value)
            items.lines = [item.start_mark.line + 1 for item in node.value]
            return items
        if not isinstance(node, yaml.MappingNode):
            letters += len(node.value)
            if letters > _MAX_LETTERS:
                raise CardError(f"{path} repeats over {_MAX_LETTERS // 1024} kB of text through its aliases.")
            return node.value.strip()
        fields = Fields()
        for key, value in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarNode):
                raise CardError(f"{path}, line {line}: a name is a list or a mapping. Give a word.")
            spelling = plain(key, depth + 1)
            if (name := as_name(spelling)) in fields:
                raise CardError(f"{path}, line {line}: {name} is given twice. Keep one.")
            fields[name], fields.keys_at[name] = plain(value, depth + 1), (line, spelling)
        if isinstance(merged := fields.get("<<"), Fields):
            del fields["<<"]
            fields.update(merged | fields)
            fields.keys_at = merged.keys_at | fields.keys_at
        return fields

    return plain(root, 0)


def as_name(text: str) -> str:
    return text.strip().lower().replace("-", "_").replace(" ", "_")


def nearest(name: str, known: Iterable[str]) -> str:
    """The fix for an unknown name."""
    names = list(known)
    if close := difflib.get_close_matches(name, names, 1):
        return f"Did you mean {close[0]}?"
    return f"Use one of: {', '.join(names)}." if names else "None is taken here."


def validated(model: type[M], fields: Any, where: str) -> M:
    """Build `model`, or raise the first problem in a line that starts with `where`."""
    if not isinstance(fields, dict):
        raise CardError(f"{where}: expected `name: value` lines ({', '.join(model.model_fields)}).")
    for name in fields:
        if name not in model.model_fields:
            raise CardError(f"{where}: there is no setting {name!r}. {nearest(name, model.model_fields)}")
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        problem = error.errors()[0]
        name = problem["loc"][0] if problem["loc"] else None
        advice = problem["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        if problem["type"] == "missing":
            raise CardError(f"{where}: {name} is missing. Add it.") from None
        raise CardError(
            f"{where}: {name} is {fields[name]!r}; {advice}." if name else f"{where}: {advice}."
        ) from None
