"""Checkpoints of architectures for which no trained weights are at hand."""

from pathlib import Path
from typing import Any

import numpy as np

from skytile_edge.libraries import offline_ultralytics
from skytile_edge.sources.pattern import pattern_frame
from skytile_edge.tiling.pixels import tile_images
from skytile_edge.tiling.plan import plan_tiles
from skytile_export.models.source import planar_rgb


def untrained_checkpoint(architecture: str | dict[str, Any], path: Path, classes: int, imgsz: int) -> Path:
    """Random weights, with the batch norms fitted to a picture's tiles.

    As built, an untrained net's activations fade to nothing, so every cell gets the same score.
    """
    offline_ultralytics()
    import torch
    from ultralytics.nn.tasks import DetectionModel, RTDETRDetectionModel

    torch.manual_seed(0)
    kind = RTDETRDetectionModel if "rtdetr" in str(architecture).lower() else DetectionModel
    network = kind(architecture, nc=classes, verbose=False).eval()
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
            module.train()
    plan = plan_tiles((480, 360), (2, 2), 0.15, (320, 320), "letterbox")
    tiles = tile_images(pattern_frame((480, 360)), plan, (320, 320), max_tiles=4)
    with torch.no_grad():
        network(torch.from_numpy(np.concatenate([planar_rgb(tile) for tile in tiles])))
    torch.save({"model": network.eval(), "train_args": {"imgsz": imgsz, "task": "detect"}}, path)
    return path
