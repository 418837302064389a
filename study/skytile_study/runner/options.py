"""A plan's `train`, `export`, `run` and `score`: the options that those commands declare."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from skytile_edge import declaration
from skytile_edge.declaration import Option
from skytile_edge.errors import InputError
from skytile_edge.sizes import USUAL_OVERLAP
from skytile_export.options import ExportOptions
from skytile_flightcards.document import nearest
from skytile_ground.options import RunOptions
from skytile_ground.pose_options import AUTO_POSE, NO_POSE, NO_TERRAIN
from skytile_scoring.options import ScoreOptions
from skytile_study.runner.entries import Entry
from skytile_study.training.recipe import TrainOptions

Options = dict[str, Entry]
"""Each entry holds its value as the function takes it."""

SPLIT_NAMES = ("train", "val", "test")
"""`calib` and `check` may name a split."""


def _without(group: type[declaration.Options], *names: str) -> dict[str, Option]:
    return {name: each for name, each in group.declared().items() if name not in names}


_RESUME = Option(False, "Go on with a training that was stopped.", name="resume", annotation=bool)
_SCORES_FILES = ("ledger", "tag", "coco_out", "yolo_out", "force")
COMMANDS = {
    "train": _without(TrainOptions, "arm", "seeds", "study", "force") | {"resume": _RESUME},
    "export": _without(ExportOptions, "force"),
    "run": _without(RunOptions, "numbered", "force", "resume", "emit", "notify", "send", "soft", "imgsz"),
    "score": _without(ScoreOptions, "split", "assignment", "false_per_frame", *_SCORES_FILES),
}
"""The study itself decides what is left out."""
_IMPLIED = {("export", "overlap"): USUAL_OVERLAP, ("export", "precision"): "fp32"}
"""What a default of None stands for."""
_OTHER_NAMES = {"map": "class_map", "normalize": "normalise"}
_WORDS = {"calib": SPLIT_NAMES, "check": SPLIT_NAMES, "pose": (AUTO_POSE, NO_POSE), "terrain": (NO_TERRAIN,)}


def read_options(command: str, section: Entry | None) -> Options:
    known, options = COMMANDS[command], Options()
    opposites = {f"no_{name}": name for name, each in known.items() if each.default is True}
    opposites |= {"no_zoom": "zoom", "rgb": "bgr"}
    entries = section.fields() if section else {}
    for key, entry in entries.items():
        typed = key.lstrip("_")
        name = _OTHER_NAMES.get(typed) or opposites.get(typed) or typed
        if name not in known:
            raise misplaced(entry, name, known)
        if name in options:
            raise entry.fault(f"line {options[name].line} sets {name} too. Keep one.")
        with entry.blamed():
            value = _value(entry, known[name])
            value = not value if typed in opposites else known[name].checked(value)
        options[name] = replace(entry, value=value)
    return options


def misplaced(entry: Entry, name: str, known: Collection[str]) -> InputError:
    if homes := [command for command, options in COMMANDS.items() if name in options]:
        return entry.fault(f"it is an option of {' and of '.join(homes)}. Put it under `{homes[0]}`.")
    advice = "Put a space after the colon." if ":" in name else nearest(name, known)
    return entry.fault(f"there is no such key. {advice}")


def changed(command: str, options: Options) -> dict[str, Any]:
    """An option at its default is left out, so that typing it changes no step's key."""
    defaults = {name: _IMPLIED.get((command, name), COMMANDS[command][name].default) for name in options}
    return {name: entry.value for name, entry in options.items() if entry.value not in (None, defaults[name])}


def _value(entry: Entry, option: Option) -> Any:
    if option.kind is bool:
        return option.read(str(entry.value))
    if entry.is_empty:
        return None
    if str(entry.value).lower() in _WORDS.get(option.name, ()):
        return entry.value.lower()
    if option.name == "serve" and entry.text().isdecimal():  # as stored steps have it in their keys
        return int(entry.value)
    if option.name == "names":  # a file, or the names themselves
        if isinstance(entry.value, str) and "," not in entry.value and entry.place().is_file():
            return entry.place()
    elif option.is_path:
        return [item.existing().value for item in entry.items()] if option.repeats else entry.existing().value
    if option.repeats and isinstance(entry.value, Mapping):
        return [f"{each.spelling}={each.text()}" for each in entry.fields().values()]
    texts = [item.text() for item in entry.items()]
    if option.repeats or (option.takes_list and isinstance(entry.value, list)):
        return texts
    return option.read(",".join(texts) if option.kind is str else entry.text())
