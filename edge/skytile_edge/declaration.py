"""How an option is declared. Its flag, its keyword, its key in a file and its check all come from that.

`--help` reads every module that declares options, so none of them imports anything heavy.
"""

import math
import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import Field, dataclass, field, replace
from inspect import get_annotations
from numbers import Real
from typing import Any, ClassVar, get_args, get_origin

from typing_extensions import dataclass_transform

from skytile_edge.errors import InputError

StrPath = str | os.PathLike[str]
_YES, _NO = ("true", "yes", "on", "1"), ("false", "no", "off", "0")


@dataclass(frozen=True)
class Option:
    default: Any
    help: str
    metavar: str | None = None
    gt: float | None = None
    ge: float | None = None
    le: float | None = None
    """The range of a number: greater than, at least, and at most."""
    choices: Sequence[str] = ()
    check: Callable[[Any], object] | None = None
    """Raises InputError, where a range or choices cannot say what is allowed."""
    canonical: Callable[[Any], Any] | None = None
    """Gives the one spelling that is used and stored. It may raise InputError too."""
    repeats: bool = False
    """The flag may come several times. From Python, a single value is a list of one."""
    everyday: bool = False
    """`--help` lists it first, and not under its heading."""
    spelling: str | None = None
    """The flag, where it is not the name with dashes."""

    name: str = ""
    annotation: Any = None
    heading: str = ""
    """These three come from the class that declares it."""

    @property
    def flag(self) -> str:
        """A switch that is on by default has a flag that turns it off."""
        return self.spelling or flag(f"no_{self.name}" if self.default is True else self.name)

    @property
    def kind(self) -> type:
        """What its text is read as."""
        kinds = get_args(self.annotation) or (self.annotation,)
        return next((kind for kind in (bool, str, float, int) if kind in kinds), str)

    @property
    def is_path(self) -> bool:
        return "PathLike" in str(self.annotation)

    @property
    def takes_list(self) -> bool:
        return any(get_origin(kind) in (Iterable, Sequence) for kind in get_args(self.annotation))

    def read(self, text: str) -> Any:
        """A value as it is typed in a file."""
        if self.kind is str:
            return text.lower() if self.choices else text
        return {bool: read_switch, float: read_number, int: read_whole}[self.kind](text)

    def checked(self, value: Any) -> Any:
        if value is None:
            return self.default
        if self.repeats and isinstance(value, str | os.PathLike):
            value = [value]
        if self.canonical:
            value = self.canonical(value)
        if self.check:
            self.check(value)
        if self.choices and value not in self.choices:
            raise InputError(f"{self.flag} is {value!r}. Give one of: {', '.join(self.choices)}.")
        if self.kind in (int, float) or isinstance(value, Real):
            self.check_range(value)
        return value

    def check_range(self, value: Any) -> None:
        if self.gt is None and self.ge is None:
            return
        is_inside = isinstance(value, Real) and math.isfinite(value)
        is_inside = is_inside and (value >= self.ge if self.gt is None else value > self.gt)
        if is_inside and (self.le is None or value <= self.le):
            return
        if self.gt is None:
            allowed = f"from {self.ge:g} " + ("up" if self.le is None else f"to {self.le:g}")
        else:
            allowed = f"above {self.gt:g}" + ("" if self.le is None else f" and up to {self.le:g}")
        raise InputError(f"{self.flag} is {value!r}. Give a number {allowed}. {self.help}")


def option(default: Any, help: str, metavar: str | None = None, **rules: Any) -> Any:
    """A field of an `Options` class. `rules` are those of `Option`."""
    return field(default=default, metadata={"option": Option(default, help, metavar, **rules)})


@dataclass_transform(kw_only_default=True, frozen_default=True)
class Options:
    """A subclass is a frozen dataclass, checked as it is made. A plain field is for Python alone."""

    _declared: ClassVar[dict[str, Option]] = {}

    def __init_subclass__(cls, heading: str = "Options", kw_only: bool = True) -> None:
        """`--help` lists the class's own options under `heading`."""
        own, declared = dict(vars(cls)), dict[str, Option]()
        for base in cls.__bases__:
            declared |= getattr(base, "_declared", {})
        for name, annotation in get_annotations(cls).items():
            if isinstance(own.get(name), Field) and (found := own[name].metadata.get("option")):
                declared[name] = replace(found, name=name, annotation=annotation, heading=heading)
        cls._declared = declared
        dataclass(frozen=True, kw_only=kw_only)(cls)

    def __post_init__(self) -> None:
        for each in self.declared().values():
            object.__setattr__(self, each.name, each.checked(getattr(self, each.name)))

    @classmethod
    def declared(cls) -> dict[str, Option]:
        """By name, in the order of the class's bases, and its own last."""
        return cls._declared

    @classmethod
    def pick(cls, *names: str) -> dict[str, Option]:
        """For a command that takes some of another's options."""
        return {name: cls.declared()[name] for name in names}

    def changed(self, group: "type[Options] | None" = None) -> dict[str, Any]:
        """The options that are not at their defaults; or those of them that are in `group`."""
        values = ((each, getattr(self, each.name)) for each in (group or self).declared().values())
        return {each.name: value for each, value in values if value not in (None, each.default)}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def read_switch(text: str) -> bool:
    if text.lower() not in (*_YES, *_NO):
        raise InputError(f"it is {text[:40]!r}. Give true or false.")
    return text.lower() in _YES


def read_number(text: str) -> float:
    """With a decimal point or a decimal comma."""
    if not re.fullmatch(r"[+-]?(\d{1,12}[.,]?\d*|[.,]\d+)([eE][+-]?\d)?", text):
        raise InputError(f"it is {text[:40]!r}. Give a number.")
    if re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", text):
        raise InputError(f"it is {text!r}, whose comma may mark thousands. Write it with a point, or none.")
    return float(text.replace(",", "."))


def read_whole(text: str) -> int:
    if not re.fullmatch(r"-?[0-9]{1,12}(\.0)?", text):
        raise InputError(f"it is {text[:40]!r}. Give a whole number.")
    return int(float(text))
