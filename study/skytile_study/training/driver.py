"""`train`: each seed of an arm in turn, with `RUN_STATUS.csv` true at every moment."""

import json
import os
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from skytile_edge.builtin import model_path
from skytile_edge.declaration import StrPath
from skytile_edge.errors import LOG, InputError, SkytileError, gist
from skytile_edge.formats.bundle import sha256
from skytile_edge.formats.files import write_atomic
from skytile_edge.formats.output import Output
from skytile_edge.formats.spreadsheets import read_sheet, write_sheet
from skytile_edge.libraries import offline_ultralytics, torch_alone
from skytile_export.models.pickles import safe_checkpoints
from skytile_scoring.compare.trainings import STATUS
from skytile_scoring.labels.metadata import ASSIGNMENT, read_assignment
from skytile_scoring.labels.yolo_dataset import YAML_SUFFIXES, read_splits, read_yaml
from skytile_study.speck.model_file import read_speck
from skytile_study.training import with_ultralytics
from skytile_study.training.recipe import (
    ARCHITECTURE,
    ARMS,
    BEST,
    BEST_SPECK,
    FASTER_RCNN,
    Recipe,
    check_preset,
    fitness,
    is_speck,
    known_arm,
)

COMPLETED = "completed"
_COLUMNS = (
    *("run", "arm", "seed", "configured_epochs", "patience", "epochs_run", "best_epoch", "best_fitness"),
    *("exit_code", "done_marker", "status", "scored"),
)
DONE = "DONE"
_RECIPE, _RESULTS = "recipe.json", "results.csv"
_FILES = (
    *(_RECIPE, DONE, _RESULTS, ARCHITECTURE, "args.yaml", BEST, BEST_SPECK, "weights/last.pt"),
    *(f"{arm}.yaml" for arm in ARMS),
    *("results.png", "*_curve.png", "confusion_matrix*.png"),
    *("labels*.jpg", "train_batch*.jpg", "val_batch*.jpg"),
)
"""What the trainers write, which choose their own names."""
_FIXED = ("arm", "preset", "seed", "imgsz", "batch", "epochs", "patience")
"""A stopped run goes on only with these unchanged. It may move to another machine."""


def train(data: StrPath, out: StrPath, **options: Any) -> dict[str, str]:
    """Train an arm on each seed, and return each run's status. `weights` of None trains from scratch.

    `arm` is one of the study's, or a model's YAML file. A run that completed is left alone, and one that
    stopped goes on. A seed that crashes does not stop the others.
    """
    recipe = _recipe(Path(data).resolve(), options)
    _check(recipe)
    preset = None if recipe.preset == "baseline" else recipe.preset
    name = "_".join(filter(None, (recipe.study, recipe.arm, preset)))
    runs = {Path(out).resolve() / f"{name}_s{seed}": replace(recipe, seed=seed) for seed in recipe.seeds}
    with ExitStack() as stack:
        stack.enter_context(safe_checkpoints(recipe.trust))
        outputs = {folder: stack.enter_context(Output(folder, "train", _written)) for folder in runs}
        for folder, each in runs.items():
            _check_folder(outputs[folder], each)
        if recipe.force:
            for output in outputs.values():
                stack.enter_context(_set_aside(output, lambda: any((at / _RESULTS).exists() for at in runs)))
        return {folder.name: _run(outputs[folder], each) for folder, each in runs.items()}


def _recipe(data: Path, options: dict[str, Any]) -> Recipe:
    asked = Recipe(data=data, **options)
    is_unsaid = "weights" not in options and not asked.from_scratch and not is_speck(asked.arm)
    if is_unsaid or (asked.weights and asked.from_scratch):
        raise InputError(
            "Give --weights, a COCO checkpoint such as yolov8n.pt, as the study did; or --from-scratch. "
            "skytile downloads nothing."
        )
    weights = None if asked.weights is None else model_path(asked.weights).resolve()
    if (model := Path(asked.arm)).suffix.lower() in YAML_SUFFIXES:
        return replace(asked, weights=weights, arm=model.stem, model=model.absolute())
    return replace(asked, weights=weights, arm=known_arm(asked.arm))


def _check(recipe: Recipe) -> None:
    check_preset(recipe.preset, "" if recipe.model else recipe.arm)
    if not re.fullmatch(r"[\w.-]*", recipe.study):
        raise InputError(f"--study is {recipe.study!r}. Give letters and digits, such as M4.")
    for path in filter(None, (recipe.data, recipe.weights, recipe.model)):
        if not Path(path).is_file():
            raise InputError(f"{path} is not a file.")
    check_data(recipe.data)
    if is_speck(recipe.arm) and not recipe.model:
        torch_alone()
        if recipe.weights:
            read_speck(Path(recipe.weights))
        return
    offline_ultralytics()
    if recipe.model:
        with_ultralytics.check_architecture(recipe.model)


def check_data(data: Path) -> None:
    content = read_yaml(data)
    if not {"train", "val", "names"} <= content.keys() or "download" in content:
        raise InputError(
            f"{data} must have train, val and names, and no `download` script. "
            "`skytile dataset split` writes such a file."
        )
    for split, places in read_splits(data)[1].items():
        if split != "test" and all(place.is_file() and not place.stat().st_size for place in places):
            raise InputError(f"{data} lists no images as its `{split}`. Label frames of another place too.")
    if (assignment := data.with_name(ASSIGNMENT)).exists():
        read_assignment(assignment)


def _settings(recipe: Recipe) -> dict[str, object]:
    settings = {name: getattr(recipe, name) for name in _FIXED}
    if recipe.model:
        settings["model"] = sha256(recipe.model.read_bytes())[:12]
    return settings | {"pretrained": recipe.weights is not None}


def _named_as_ours(folder: Path) -> list[str]:
    return sorted({path.relative_to(folder).as_posix() for glob in _FILES for path in folder.glob(glob)})


def _written(folder: Path) -> list[str]:
    return _named_as_ours(folder) if "arm" in json.loads((folder / _RECIPE).read_bytes()) else []


def _check_folder(output: Output, recipe: Recipe) -> None:
    folder, settings = output.folder, _settings(recipe)
    if recipe.force or not output.owns(_RECIPE):
        output.check(_named_as_ours(folder), force=True)
        return
    earlier = json.loads((folder / _RECIPE).read_bytes())
    if changed := [key for key in settings if earlier.get(key) != settings[key]]:
        raise InputError(
            f"{folder} was trained with {changed[0]} {earlier.get(changed[0])}, and this is "
            f"{settings[changed[0]]}. Give the same settings to go on, or add --force to start again."
        )
    if not (folder / DONE).exists():
        output.check(_named_as_ours(folder), force=True)


@contextmanager
def _set_aside(output: Output, has_started: Callable[[], bool]) -> Iterator[None]:
    """Hide the earlier training while a new one is tried. It comes back if that could not start."""
    names = output.earlier()
    with TemporaryDirectory(prefix=".skytile-partial-", dir=output.folder) as hidden:
        for name in names:
            os.renames(output.folder / name, Path(hidden, name))
        try:
            yield
        finally:
            if names and not has_started():
                output.replace(((name, Path(hidden, name).read_bytes()) for name in names), force=True)


def _run(output: Output, recipe: Recipe) -> str:
    if (output.folder / DONE).exists():
        return _record(output.folder, recipe, COMPLETED, 0)
    for name in output.earlier():
        output.begin(name)
    write_atomic(output.begin(_RECIPE), json.dumps(_settings(recipe), indent=2).encode() + b"\n")
    try:
        return _train(output.folder, recipe)
    finally:
        output.seal(_named_as_ours(output.folder))


def _train(folder: Path, recipe: Recipe) -> str:
    if recipe.arm == FASTER_RCNN and not recipe.model:
        from skytile_study.training.with_torchvision import train as train_one
    elif is_speck(recipe.arm) and not recipe.model:
        from skytile_study.training.with_speck import train as train_one
    else:
        train_one = with_ultralytics.train
    _record(folder, recipe, "TRUNCATED: still running, or killed", None)
    try:
        train_one(recipe, folder)
    except KeyboardInterrupt:
        _record(folder, recipe, "TRUNCATED: interrupted", 130)
        raise
    except Exception as error:  # torch and a user's data can raise anything
        LOG.debug("The training crashed.", exc_info=True)
        status = _record(folder, recipe, f"TRUNCATED: crashed ({type(error).__name__}: {gist(error)})", 1)
        if isinstance(error, SkytileError):
            raise
        return status
    write_atomic(folder / DONE, b"")
    return _record(folder, recipe, COMPLETED, 0)


def _record(folder: Path, recipe: Recipe, status: str, exit_code: int | None) -> str:
    results, columns = folder / _RESULTS, ("metrics/map50(b)", "metrics/map50_95(b)")
    epochs = read_sheet(results, "a log of epochs", ("epoch", *columns)) if results.exists() else []
    scores = [fitness(*(row.number(column) or 0 for column in columns)) for row in epochs]
    row = {
        "run": folder.name,
        "arm": folder.name.rpartition("_s")[0],
        "seed": recipe.seed,
        "configured_epochs": recipe.epochs,
        "patience": recipe.patience,
        "epochs_run": len(scores),
        "best_epoch": scores.index(max(scores)) + 1 if scores else None,
        "best_fitness": f"{max(scores):.4f}" if scores else None,
        "exit_code": exit_code,
        "done_marker": status == COMPLETED,
        "status": status,
    }
    path = folder.parent / STATUS
    with Output(folder.parent, "status", waits=True):
        earlier = read_sheet(path, f"a {STATUS}", ("run", "status")) if path.exists() else []
        rows: dict[str, dict[str, object]] = {each["run"]: dict(each.cells) for each in earlier}
        rows[folder.name] = rows.get(folder.name, {"scored": 0}) | row
        write_sheet(path, list(dict.fromkeys([*_COLUMNS, *next(iter(rows.values()))])), rows.values())
    return status
