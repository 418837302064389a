"""A plan's `train`, `export`, `run` and `score`: those commands' options, by their signatures."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from inspect import Parameter, signature
from typing import Any, get_args, get_origin

from skytile_edge.backends import check_backend
from skytile_edge.detectors.detector import check_conf, check_merge
from skytile_edge.errors import InputError
from skytile_edge.options import RunOptions
from skytile_edge.pose_options import AUTO_POSE, NO_POSE
from skytile_edge.tiling.plan import check_overlap, format_grid, format_size, parse_frame, parse_grid
from skytile_edge.tiling.stretch import parse_range
from skytile_export import build
from skytile_export.rewrite.base import MAX_INPUT_PX
from skytile_scoring.boxes.score import score_run
from skytile_study.runner.entries import Entry
from skytile_study.training.driver import train

Options = dict[str, Entry]
"""Each entry holds its value as the function takes it."""

SPLIT_NAMES = ("train", "val", "test")
"""`calib` and `check` may name a split."""


def _keywords(function: Callable[..., Any], *left_out: str) -> dict[str, Parameter]:
    parameters = signature(function).parameters.items()
    return {
        name: each for name, each in parameters if each.kind is each.KEYWORD_ONLY and name not in left_out
    }


def _keyword(name: str, kind: type, default: object) -> Parameter:
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=kind)


COMMANDS = {
    "train": _keywords(train, "arm", "seeds", "study", "force")
    | {name: _keyword(name, bool, False) for name in ("from_scratch", "resume")},
    "export": _keywords(build.export, "force", "report") | {"frame": _keyword("frame", str, None)},
    "run": _keywords(
        RunOptions,
        *("out", "numbered", "force", "emit", "notify", "send", "stages", "sinks", "soft", "imgsz"),
    ),
    "score": _keywords(
        score_run,
        *("split", "assignment", "false_per_frame", "ledger", "tag", "coco_out", "yolo_out", "force"),
    ),
}
_OTHER_NAMES = {"map": "class_map", "normalize": "normalise"}
_OPPOSITES = {"rgb": "bgr", "no_screen": "screen", "no_zoom": "zoom", "no_carried": "carried"}
_CHOICES = ("precision", "merge", "backend", "preset", "target", "task")
_RANGES = {"workers": (0,), "first_frame": (0, 1), "imgsz": (32, MAX_INPUT_PX)}
_WORDS = {"calib": SPLIT_NAMES, "check": SPLIT_NAMES, "pose": (AUTO_POSE, NO_POSE)}
_CANONICAL: dict[str, Callable[[str], str]] = {
    "frame": lambda text: format_size(parse_frame(text)),
    "tiles": lambda text: format_grid(parse_grid(text)),
}
_CHECKS: dict[str, Callable[[Any], object]] = {
    "backend": check_backend,
    "candidates": build.parse_keep,
    "conf": check_conf,
    "merge": check_merge,
    "overlap": check_overlap,
    "stretch": parse_range,
    "target": build.check_target,
    "task": build.check_task,
    "tolerance": build.check_tolerance,
}


def read_options(command: str, section: Entry | None) -> Options:
    known, options = COMMANDS[command], Options()
    for typed, entry in section.fields().items() if section else ():
        typed = typed.lstrip("_")
        name = _OTHER_NAMES.get(typed) or _OPPOSITES.get(typed) or typed
        if name not in known:
            raise misplaced(entry, name, known)
        if name in options:
            raise entry.fault(f"line {options[name].line} sets {name} too. Keep one.")
        with entry.blamed():
            value = not entry.flag() if typed in _OPPOSITES else _value(entry, known[name])
            if value is not None and name in _CHECKS:
                _CHECKS[name](value)
        options[name] = replace(entry, value=value)
    return options


def misplaced(entry: Entry, name: str, known: Collection[str]) -> InputError:
    if homes := [command for command, options in COMMANDS.items() if name in options]:
        return entry.fault(f"it is an option of {' and of '.join(homes)}. Put it under `{homes[0]}`.")
    return entry.unknown(name, known)


def changed(command: str, options: Options) -> dict[str, Any]:
    """An option at its default is left out, so that typing it changes no step's key."""
    values = ((name, entry.value) for name, entry in options.items())
    return {name: value for name, value in values if value not in (None, COMMANDS[command][name].default)}


def _value(entry: Entry, parameter: Parameter) -> Any:
    name, kinds = parameter.name, get_args(parameter.annotation) or (parameter.annotation,)
    takes_many = any(get_origin(kind) in (Iterable, Sequence) for kind in (parameter.annotation, *kinds))
    if bool in kinds:
        return entry.flag()
    if entry.is_empty:
        return None
    if os.PathLike[str] in kinds:
        if str(entry.value).lower() in _WORDS.get(name, ()):
            return entry.value.lower()
        return [item.existing() for item in entry.items()] if takes_many else entry.existing()
    if isinstance(entry.value, Mapping) and name == "class_map":
        return [f"{each.spelling}={each.text()}" for each in entry.fields().values()]
    if (
        name == "names"
        and isinstance(entry.value, str)
        and "," not in entry.value
        and entry.place().is_file()
    ):
        return entry.place()
    if takes_many and (name in ("class_map", "ignore") or isinstance(entry.value, list)):
        return [item.text() for item in entry.items()]
    if str in kinds:
        text = ",".join(item.text() for item in entry.items())
        return text.lower().replace(" ", "") if name in _CHOICES else _CANONICAL.get(name, str)(text)
    return entry.number() if float in kinds else entry.whole(*_RANGES.get(name, (1,)))
