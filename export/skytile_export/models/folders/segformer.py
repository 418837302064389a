"""A SegFormer."""

from dataclasses import replace
from pathlib import Path

from skytile_export.models.base import InputRule, SizeFor
from skytile_export.models.folders.loading import load_network, stated_by
from skytile_export.models.onnx_file import read_processor
from skytile_export.models.segmenter import SegmenterSource, read_segmenter, trained_px
from skytile_export.models.tracing import trace
from skytile_export.options import ModelFacts


def read(folder: Path, size_for: SizeFor, options: ModelFacts) -> SegmenterSource:
    network = load_network(folder, "SegformerForSemanticSegmentation", "SegFormer")
    size = size_for(InputRule(trained_px(read_processor(folder))))
    stated = stated_by(folder, network.config.to_dict())
    file, run = trace(
        network, lambda images: network(images).logits, folder.resolve().name, size, ["logits"], **stated
    )
    return replace(read_segmenter(file, lambda _: size, options), run=run)
