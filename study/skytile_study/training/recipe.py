"""The study's arms, presets and settings."""

from dataclasses import dataclass
from pathlib import Path

FASTER_RCNN = "faster-rcnn"
ARMS = ("yolov8n", "yolov8n-p2", "yolov8n-cbam", "yolov8n-p2-cbam", "yolov8s", "rtdetr-l", FASTER_RCNN)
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
SEEDS = (42, 123, 456)


@dataclass(frozen=True)
class Recipe:
    data: Path
    arm: str
    preset: str
    seed: int
    weights: Path | None
    """COCO weights, loaded where name and shape match."""
    imgsz: int = 1280
    batch: int = 24
    epochs: int = 100
    patience: int = 30
    workers: int = 8
    device: str | None = None


def fitness(map50: float, map50_95: float) -> float:
    """What chooses the checkpoint."""
    return 0.1 * map50 + 0.9 * map50_95
