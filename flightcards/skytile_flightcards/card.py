"""Loads a card: fills in its parameters, unrolls its loops, and checks each step on its own."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field

from skytile_flightcards import limits
from skytile_flightcards.document import Lines, as_name, nearest, read_document, read_text, validated
from skytile_flightcards.errors import CardError
from skytile_flightcards.occluder import Occluder
from skytile_flightcards.quantities import Centimetres, centimetres
from skytile_flightcards.steps import STEPS, Land, Move, Step, Takeoff

SHIPPED = Path(__file__).parent / "cards"
_REFERENCE = re.compile(r"\$([A-Za-z_]\w*)")
_MAX_FILLED = 10_000
CAR_CM = (21.6, 9.0, 6.0)
"""The length and height of SOCC-Bench's target. Its width is assumed."""


_Side = Annotated[float, Field(ge=0.1, le=2000)]


def _sides(size: Any) -> list[float]:
    """A length alone takes the shape of SOCC-Bench's car. A unit at the end is that of all three."""
    parts = re.split("[x×*]", size.lower()) if isinstance(size, str) else size
    if not isinstance(parts, list) or len(parts) not in (1, 3) or not all(isinstance(p, str) for p in parts):
        raise ValueError("give a length, or length x width x height, such as 21.6 x 9 x 6")
    unit = parts[-1].strip().lstrip("0123456789., ")
    sides = [centimetres(part + unit if part.strip()[-1:].isdigit() else part) for part in parts]
    return sides if len(sides) == 3 else [sides[0] * side / CAR_CM[0] for side in CAR_CM]


class CardHeader(BaseModel):
    """The top of a card: everything but its parameters and steps."""

    name: str = Field(min_length=1, max_length=60)
    about: str = ""
    target_cm: Annotated[Centimetres, Field(ge=100, le=limits.MAX_REACH_CM)] = 300
    """How far ahead of the takeoff point the operator puts the targets."""
    target_size_cm: Annotated[tuple[_Side, _Side, _Side], BeforeValidator(_sides)] | None = None
    """The first target's length, width and height."""
    targets: int = Field(default=1, ge=0, le=9)
    ceiling_cm: Annotated[Centimetres, Field(ge=150, le=limits.MAX_CEILING_CM)] | None = None


@dataclass(frozen=True)
class StepLine:
    """A step, and where it stands in its file."""

    step: Step
    where: str


@dataclass(frozen=True)
class Card:
    path: Path
    setup: CardHeader
    occluder: Occluder | None
    parameters: dict[str, Any]
    lines: tuple[StepLine, ...]

    @property
    def text(self) -> str:
        return read_text(self.path)


def shipped_cards() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.yaml"))


def read_card(card: str | Path, settings: Mapping[str, Any] | None = None) -> Card:
    """`card` is a file, or a shipped card's name. `settings` override its parameters."""
    path = _locate(str(card))
    document = read_document(path)
    parameters = _parameters(document.pop("parameters", None) or {}, settings or {}, path)
    steps, occluder = document.pop("steps", None), document.pop("occluder", None)
    setup = validated(CardHeader, {"name": path.stem} | _filled(document, parameters, str(path)), str(path))
    if occluder is not None:
        where = f"{path}, occluder"
        fields = _filled(occluder, parameters, where)
        occluder = validated(Occluder, {"percent": fields} if isinstance(fields, str) else fields, where)
    lines = tuple(islice(_unrolled(steps, parameters, path, str(path)), limits.MAX_STEPS + 1))
    if len(lines) > limits.MAX_STEPS:
        raise CardError(f"{path} has over {limits.MAX_STEPS} steps once its loops are unrolled. Split it.")
    for kind, end, place in ((Takeoff, lines[0], "first"), (Land, lines[-1], "last")):
        name = kind.__name__.lower()
        if not isinstance(end.step, kind):
            raise CardError(f"{end.where}: the {place} step must be {name}. Add `- {name}`.")
        for line in lines:
            if isinstance(line.step, kind) and line is not end:
                raise CardError(
                    f"{line.where}: only the {place} step may be {name}. Make each flight a card."
                )
    return Card(path, setup, occluder, parameters, lines)


def _locate(card: str) -> Path:
    if Path(card).is_file():
        return Path(card)
    name = as_name(card).replace("_", "-")
    if name not in shipped_cards():
        raise CardError(f"{card} is neither a file nor a shipped card. {nearest(name, shipped_cards())}")
    return SHIPPED / f"{name}.yaml"


def _parameters(defaults: Any, settings: Mapping[str, Any], path: Path) -> dict[str, Any]:
    if not isinstance(defaults, dict):
        raise CardError(f"{path}: parameters should hold lines of `name: value`.")
    parameters = dict(defaults)
    for key, value in settings.items():
        if (name := as_name(key)) not in defaults:
            raise CardError(f"{path} has no parameter {key!r}. {nearest(name, defaults)}")
        is_list = isinstance(defaults[name], list)
        if is_list and not isinstance(value, list | tuple):
            value = re.split("[,;]", str(value).strip("[] "))
        parameters[name] = [str(item).strip() for item in value] if is_list else str(value).strip()
    return parameters


def _filled(value: Any, names: Mapping[str, Any], where: str) -> Any:
    """`$name` alone stands for a parameter's value; inside text, for its spelling."""
    letters = 0

    def look_up(reference: re.Match[str]) -> Any:
        nonlocal letters
        if (name := reference[1].lower()) not in names:
            raise CardError(f"{where}: {reference[0]} is not a parameter. {nearest(name, names)}")
        letters += len(str(names[name]))
        if letters > _MAX_FILLED:  # loops can multiply it without end
            raise CardError(f"{where}: its parameters come to over {_MAX_FILLED} letters. Shorten them.")
        return names[name]

    def fill(part: Any) -> Any:
        if isinstance(part, dict):
            return {key: fill(item) for key, item in part.items()}
        if isinstance(part, list):
            return [fill(item) for item in part]
        if whole := _REFERENCE.fullmatch(part):
            return look_up(whole)
        return _REFERENCE.sub(lambda reference: str(look_up(reference)), part)

    return fill(value)


def _unrolled(steps: Any, names: Mapping[str, Any], path: Path, where: str) -> Iterator[StepLine]:
    if not isinstance(steps, Lines) or not steps:
        raise CardError(f"{where}: expected `steps:`, and under it a list such as `- takeoff`.")
    for number, (entry, line) in enumerate(zip(steps, steps.lines, strict=True), start=1):
        where = f"{path}, line {line}, step {number}"
        fields = {as_name(entry): ""} if isinstance(entry, str) else entry
        if isinstance(fields, dict) and fields.keys() in ({"each", "steps"}, {"repeat", "steps"}):
            for item in _loop_items(fields, names, where):
                yield from _unrolled(fields["steps"], {**names, "each": item}, path, where)
        elif isinstance(fields, dict) and len(fields) == 1:
            ((name, value),) = fields.items()
            where = f"{where} ({name})"
            yield StepLine(_step(name, _filled(value, names, where), where), where)
        else:
            raise CardError(
                f"{where}: expected one step, or `each` or `repeat` with `steps`. Start each step with a "
                "dash, and indent its settings further than its name."
            )


def _loop_items(fields: dict[str, Any], names: Mapping[str, Any], where: str) -> list[Any]:
    if "each" in fields:
        items = _filled(fields["each"], names, where)
        if not items:
            raise CardError(f"{where}: each has no values. Give a list, such as [150, 250].")
        return items if isinstance(items, list) else [items]
    times = str(_filled(fields["repeat"], names, where))
    if not re.fullmatch(r"[1-9]\d?", times):
        raise CardError(f"{where}: repeat is {times!r}; it should be a whole number from 1 to 99.")
    return [str(count) for count in range(1, int(times) + 1)]


def _step(name: str, value: Any, where: str) -> Step:
    if name not in STEPS:
        raise CardError(f"{where}: there is no such step. {nearest(name, STEPS)}")
    kind = STEPS[name]
    if isinstance(value, dict) or not value:
        return validated(kind, value or {}, where)
    if kind is Move:
        raise CardError(f"{where}: say which way, such as `move: {{forward_cm: 100}}`.")
    if not kind.model_fields:
        raise CardError(f"{where}: it takes no value. Write `- {name}`.")
    return validated(kind, {next(iter(kind.model_fields)): value}, where)
