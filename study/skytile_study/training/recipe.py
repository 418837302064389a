"""The study's arms and presets, and the options of `train`. Their defaults are SOCC-Bench's."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from skytile_edge.declaration import Options, StrPath, option
from skytile_edge.errors import InputError
from skytile_edge.sizes import MAX_INPUT_PX

FASTER_RCNN, SPECK = "faster-rcnn", "speck"
ARMS = ("yolov8n", "yolov8n-p2", "yolov8n-cbam", "yolov8n-p2-cbam", "yolov8s", "rtdetr-l", FASTER_RCNN, SPECK)
ALIASES = {
    "baseline": "yolov8n",
    "p2": "yolov8n-p2",
    "cbam": "yolov8n-cbam",
    "p2-cbam": "yolov8n-p2-cbam",
    "rtdetr": "rtdetr-l",
    "rt-detr": "rtdetr-l",
    "frcnn": FASTER_RCNN,
}
PRESETS: dict[str, dict[str, float]] = {
    "baseline": {},
    "augmented": {"scale": 0.75, "degrees": 8.0, "close_mosaic": 15},
}
ARCHITECTURE = "architecture.yaml"
"""In a run's folder: the user's own model, as it was trained."""
BEST, BEST_SPECK = "weights/best.pt", "weights/best.onnx"
EPOCH_COLUMNS = ("epoch", "train/loss", "metrics/mAP50(B)", "metrics/mAP50-95(B)")
Epoch = tuple[int, float, float, float]


def _read_seeds(given: str | Iterable[int]) -> list[int]:
    if not isinstance(given, str):
        return list(given)
    if not all(part.strip().isdecimal() and len(part) < 10 for part in given.split(",")):
        raise InputError(f"--seeds is {given!r}. Give whole numbers, such as 42,123,456.")
    return list(map(int, given.split(",")))


class TrainOptions(Options):
    arm: str = option("yolov8n", f"{', '.join(ARMS)}, or a MODEL.yaml.", "NAME", canonical=os.fspath)
    weights: StrPath | None = option(None, "COCO weights to start from; for speck, a speck network.", "FILE")
    from_scratch: bool = option(False, "Start from random weights.")
    seeds: Any = option("42,123,456", "One training for each.", "A,B,C", canonical=_read_seeds)
    study: str = option("", "Starts each run's name.", "M4")
    force: bool = option(False, "Start again, in place of earlier runs.")
    preset: str = option("baseline", "How images are augmented.", choices=list(PRESETS), canonical=str.lower)
    imgsz: int = option(1280, "The long side of the network's input.", "PX", ge=32, le=MAX_INPUT_PX)
    batch: int = option(24, "Images in a step.", "N", ge=1)
    epochs: int = option(100, "Passes over the training split, at most.", "N", ge=1)
    patience: int = option(30, "Stop after this many epochs with no gain.", "N", ge=1)
    workers: int = option(8, "Processes that load images.", "N", ge=0)
    device: str | None = option(None, "cpu, or a GPU's number. Default: the best.", "NAME")
    trust: bool = option(False, "Let the weights' file run whatever code it holds as it loads.")


class Recipe(TrainOptions):
    """One training. Its `weights` are loaded where name and shape match."""

    data: Path
    seed: int = 0
    model: Path | None = None
    """The user's own architecture, as Ultralytics' YAML. `arm` is then its name."""


def is_speck(arm: object) -> bool:
    """It needs neither Ultralytics nor weights to start from."""
    return isinstance(arm, str) and arm.lower() == SPECK


def known_arm(name: str, option: str = "--arm") -> str:
    if (arm := ALIASES.get(name.lower(), name.lower())) not in ARMS:
        raise InputError(f"{option} is {name!r}, which is none of the study's: {', '.join(ARMS)}.")
    return arm


def check_preset(preset: str, arm: str) -> None:
    if arm in (FASTER_RCNN, SPECK) and PRESETS[preset]:
        how = (
            "Faster R-CNN trains with flips alone" if arm == FASTER_RCNN else "speck has its own augmentation"
        )
        raise InputError(f"{how}, so it has no preset but baseline.")


def best_of(run: Path) -> str:
    """The model that a training wrote, from its folder."""
    return BEST_SPECK if (run / BEST_SPECK).is_file() else BEST


def fitness(map50: float, map50_95: float) -> float:
    """What chooses the checkpoint."""
    return 0.1 * map50 + 0.9 * map50_95


def best_epoch(history: Sequence[Epoch]) -> int:
    return max(history, key=lambda row: fitness(*row[2:]))[0] if history else 0
