"""DETR, RT-DETR, D-FINE, and the other detectors of transformers that take an image alone."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from skytile_export.models.base import InputRule, SizeFor
from skytile_export.models.families.transformers_detr import BOXES, LOGITS, STRETCHED_TYPES
from skytile_export.models.folders.loading import load_network, stated_by
from skytile_export.models.source import Source, read_detector
from skytile_export.models.tracing import trace
from skytile_export.options import ModelFacts

_STRETCHED, _BY_SHORT_SIDE = {"height": 640, "width": 640}, {"shortest_edge": 800, "longest_edge": 1333}


def read(folder: Path, size_for: SizeFor, options: ModelFacts) -> Source:
    network = load_network(folder, "AutoModelForObjectDetection", "detector")
    config = network.config
    usual = _STRETCHED if config.model_type in STRETCHED_TYPES else _BY_SHORT_SIDE
    stated = stated_by(folder, config.to_dict(), size=usual)
    if isinstance(side := stated["processor"]["size"], int):
        stated["processor"]["size"] = _BY_SHORT_SIDE | {"shortest_edge": side}
    rule = _rule(stated["processor"]["size"], getattr(config, "patch_size", 1))
    if getattr(config, "anchor_image_size", None):
        config.anchor_image_size = None  # or its anchors would be for that size alone

    def forward(images: Any) -> Any:
        outputs = network(pixel_values=images)
        return outputs.pred_boxes, outputs.logits

    file, run = trace(network, forward, folder.resolve().name, size_for(rule), (BOXES, LOGITS), **stated)
    return replace(read_detector(file, options), run=run, rule=rule)


def _rule(size: dict[str, int], stride: int) -> InputRule:
    if size.get("height"):
        return InputRule(max(size["width"], size["height"]), 32, (size["width"], size["height"]))
    long_px = size.get("longest_edge") or max(filter(None, size.values()))
    return InputRule(long_px, stride, short_px=size.get("shortest_edge"))
