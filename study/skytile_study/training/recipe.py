"""The study's arms, presets and settings."""

from dataclasses import dataclass
from pathlib import Path

from skytile_edge.errors import InputError
from skytile_study.training.options import ARMS, FASTER_RCNN, TrainOptions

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
BEST = "weights/best.pt"


@dataclass(frozen=True, kw_only=True)
class Recipe(TrainOptions):
    """One training. Its `weights` are loaded where name and shape match."""

    data: Path
    seed: int = 0
    model: Path | None = None
    """The user's own architecture, as Ultralytics' YAML. `arm` is then its name."""


def known_arm(name: str, option: str = "--arm") -> str:
    if (arm := ALIASES.get(name.lower(), name.lower())) not in ARMS:
        raise InputError(f"{option} is {name!r}, which is none of the study's: {', '.join(ARMS)}.")
    return arm


def check_preset(preset: str, arm: str) -> None:
    if arm == FASTER_RCNN and PRESETS[preset]:
        raise InputError("Faster R-CNN trains with flips alone, so it has no preset but baseline.")


def fitness(map50: float, map50_95: float) -> float:
    """What chooses the checkpoint."""
    return 0.1 * map50 + 0.9 * map50_95
