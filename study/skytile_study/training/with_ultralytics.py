"""Trains the YOLO and RT-DETR arms."""

import logging
from pathlib import Path
from typing import Any
from unittest import mock

import yaml

from skytile_edge.libraries import offline_ultralytics
from skytile_study.training.recipe import PRESETS, Recipe

_HUE_JITTER = 0.005  # at 12 px colour is what tells the classes apart
_CHANNELS = (32, 64, 128, 256)  # of YOLOv8n's maps, from P2 to P5


def architecture(arm: str) -> dict[str, Any]:
    """An arm with `-cbam` has attention on each map that the head reads."""
    offline_ultralytics()
    from ultralytics.nn import modules, tasks

    tasks.CBAM = modules.CBAM  # where Ultralytics looks up the names in an architecture
    config = tasks.yaml_model_load(f"{arm.removesuffix('-cbam')}.yaml")
    if arm.endswith("-cbam"):
        maps, first = config["head"].pop()[0], len(config["backbone"]) + len(config["head"])
        config["head"] += [
            [layer, 1, "CBAM", [channels]]
            for layer, channels in zip(maps, _CHANNELS[-len(maps) :], strict=True)
        ]
        config["head"].append([list(range(first, first + len(maps))), 1, "Detect", ["nc"]])
    return config


def train(recipe: Recipe, folder: Path) -> None:
    """Goes on from `weights/last.pt` where there is one."""
    ultralytics, config = offline_ultralytics(), architecture(recipe.arm)
    logging.getLogger("ultralytics").setLevel(logging.INFO)
    kind, last = (
        ultralytics.RTDETR if "rtdetr" in recipe.arm else ultralytics.YOLO,
        folder / "weights" / "last.pt",
    )
    options: dict[str, Any] = {"device": recipe.device, "workers": recipe.workers, "batch": recipe.batch}
    if last.exists():
        model, options["resume"] = kind(str(last)), True
        if model.ckpt["epoch"] < 0 or model.ckpt["epoch"] + 1 >= recipe.epochs:  # it had finished
            return
    else:
        (folder / f"{recipe.arm}.yaml").write_text(yaml.safe_dump(config), encoding="utf-8")
        model = kind(str(folder / f"{recipe.arm}.yaml"))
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
