"""Checkpoints of architectures for which no trained weights are at hand."""

from pathlib import Path
from typing import Any

import numpy as np

from skytile_edge.libraries import offline_ultralytics
from skytile_edge.sources.pattern import pattern_frame
from skytile_edge.tiling.pixels import tile_images
from skytile_edge.tiling.plan import plan_tiles
from skytile_export.models.pixels import UNIT, Pixels

_KINDS = {
    "rtdetr": ("RTDETRDetectionModel", "detect"),
    "-world": ("WorldModel", "detect"),
    "-obb": ("OBBModel", "obb"),
    "-seg": ("SegmentationModel", "segment"),
    "-pose": ("PoseModel", "pose"),
}


def untrained_checkpoint(architecture: str | dict[str, Any], path: Path, classes: int, imgsz: int) -> Path:
    """One of Ultralytics', with random weights."""
    offline_ultralytics()
    import torch
    from ultralytics.nn import tasks

    torch.manual_seed(0)
    marks = (kind for mark, kind in _KINDS.items() if isinstance(architecture, str) and mark in architecture)
    kind, task = next(marks, ("DetectionModel", "detect"))
    network = getattr(tasks, kind)(architecture, nc=classes, verbose=False).eval()
    fit_batch_norms(network)
    torch.save({"model": network, "train_args": {"imgsz": imgsz, "task": task}}, path)
    return path


def fit_batch_norms(network: Any, pixels: Pixels = UNIT) -> None:
    """To a picture's tiles. As built, an untrained net's activations fade, so every cell gets one score."""
    import torch

    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
            module.train()
    plan = plan_tiles((480, 360), (2, 2), 0.15, (320, 320), "letterbox")
    tiles = tile_images(pattern_frame((480, 360)), plan, (320, 320), max_tiles=4)
    with torch.no_grad():
        network(torch.from_numpy(np.concatenate([pixels(tile) for tile in tiles])))
    network.eval()
