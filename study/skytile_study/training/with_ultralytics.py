"""Trains the YOLO and RT-DETR arms."""

import logging
import shutil
import zipfile
from pathlib import Path
from typing import Any
from unittest import mock

import yaml

from skytile_edge.errors import InputError, gist
from skytile_edge.formats.text import read_text
from skytile_edge.libraries import offline_ultralytics
from skytile_scoring.labels.yolo_dataset import read_yaml
from skytile_study.training.recipe import ARCHITECTURE, BEST, PRESETS, Recipe

_HUE_JITTER = 0.005  # at 12 px colour is what tells the classes apart
_CHANNELS = (32, 64, 128, 256)  # of YOLOv8n's maps, from P2 to P5


def architecture(arm: str) -> dict[str, Any]:
    """An arm with `-cbam` has attention on each map that the head reads."""
    config = _tasks().yaml_model_load(f"{arm.removesuffix('-cbam')}.yaml")
    if arm.endswith("-cbam"):
        maps, first = config["head"].pop()[0], len(config["backbone"]) + len(config["head"])
        config["head"] += [
            [layer, 1, "CBAM", [channels]]
            for layer, channels in zip(maps, _CHANNELS[-len(maps) :], strict=True)
        ]
        config["head"].append([list(range(first, first + len(maps))), 1, "Detect", ["nc"]])
    return config


def own_architecture(path: Path) -> dict[str, Any]:
    """At the scale that its `scale` gives, or else its name, as in yolov8s-mine.yaml; or else its first."""
    if not {"backbone", "head"} <= read_yaml(path).keys():
        raise InputError(f"{path} is not a model in Ultralytics' form: it lacks a `backbone` or a `head`.")
    config = {"nc": 1} | yaml.safe_load(read_text(path))
    if isinstance(scales := config.get("scales"), dict) and scales:
        scale = config.get("scale") or _tasks().guess_model_scale(path) or next(iter(scales))
        if scale not in scales:
            raise InputError(f"{path} is for the scale {scale}, and its `scales` has: {', '.join(scales)}.")
        config["scales"] = {scale: scales[scale]}  # Ultralytics reads no `scale` from a file
    return config


def check_architecture(path: Path) -> None:
    tasks = _tasks()
    try:
        tasks.DetectionModel(own_architecture(path), verbose=False)
    except InputError:
        raise
    except Exception as error:  # a layer's arguments can raise anything
        raise InputError(
            f"Ultralytics cannot build {path} ({type(error).__name__}: {gist(error)})."
        ) from None


def train(recipe: Recipe, folder: Path) -> None:
    """Goes on from `weights/last.pt` where there is one."""
    ultralytics = offline_ultralytics()
    config = own_architecture(recipe.model) if recipe.model else architecture(recipe.arm)
    logging.getLogger("ultralytics").setLevel(logging.INFO)
    kind = ultralytics.RTDETR if "RTDETR" in config["head"][-1][2] else ultralytics.YOLO
    last = _mended(folder / "weights" / "last.pt", folder / BEST)
    options: dict[str, Any] = {"device": recipe.device, "workers": recipe.workers, "batch": recipe.batch}
    if last:
        model, options["resume"] = kind(str(last)), True
        if model.ckpt["epoch"] < 0 or model.ckpt["epoch"] + 1 >= recipe.epochs:  # it had finished
            return
    else:
        saved = folder / (ARCHITECTURE if recipe.model else f"{recipe.arm}.yaml")
        saved.write_text(yaml.safe_dump(config), encoding="utf-8")
        model = kind(str(saved))
        if recipe.weights:
            model.load(str(recipe.weights))
        options |= PRESETS[recipe.preset] | {
            "data": str(recipe.data),
            "project": str(folder.parent),
            "name": folder.name,
            "exist_ok": True,
            "imgsz": recipe.imgsz,
            "epochs": recipe.epochs,
            "patience": recipe.patience,
            "seed": recipe.seed,
            "deterministic": True,
            "hsv_h": _HUE_JITTER,
            "plots": False,
        }
    # One would fetch a font, and the other report to whichever tracking service is installed.
    with (
        mock.patch("ultralytics.data.utils.check_font"),
        mock.patch("ultralytics.utils.callbacks.add_integration_callbacks"),
    ):
        model.train(**options)


def _mended(last: Path, best: Path) -> Path | None:
    """Ultralytics writes `last` in place, and then the same as `best`. A kill may tear either."""
    for torn, whole in ((last, best), (best, last)):
        if zipfile.is_zipfile(whole) and not zipfile.is_zipfile(torn):
            shutil.copyfile(whole, torn)
    return last if zipfile.is_zipfile(last) else None


def _tasks() -> Any:
    offline_ultralytics()
    from ultralytics.nn import modules, tasks

    tasks.CBAM = modules.CBAM  # where Ultralytics looks up the names in an architecture
    return tasks
