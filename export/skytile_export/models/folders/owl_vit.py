"""OWL-ViT, with its prompts' embeddings as constants, so that the graph holds no text encoder."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from skytile_edge.libraries import library
from skytile_export.models.base import InputRule, SizeFor
from skytile_export.models.families.transformers_detr import BOXES, LOGITS
from skytile_export.models.folders.loading import load_network, stated_by, tokenise
from skytile_export.models.pixels import PRESETS
from skytile_export.models.prompts import parse_prompts
from skytile_export.models.source import Source, read_detector
from skytile_export.models.tracing import trace
from skytile_export.options import ModelFacts

_CONF = 0.1
"""It scores a true object from about here."""


def read(folder: Path, size_for: SizeFor, options: ModelFacts) -> Source:
    name = folder.resolve().name
    prompts = parse_prompts(options.prompts, name)
    network = load_network(folder, "OwlViTForObjectDetection", "OWL-ViT")
    config, towers = network.config, network.owlvit
    tokens = tokenise(folder, prompts.texts, config.text_config.max_position_embeddings)
    with library("torch").no_grad():
        queries = towers.text_projection(towers.text_model(**tokens)[1])[None]

    def forward(images: Any) -> Any:
        feature_map = network.image_embedder(images)[0]
        features = feature_map.flatten(1, 2)
        return network.box_predictor(features, feature_map), network.class_predictor(features, queries)[0]

    size, clip = (config.vision_config.image_size,) * 2, PRESETS["clip"]
    stated = stated_by(
        folder, {"id2label": prompts.texts}, size=size, image_mean=clip.mean, image_std=clip.std
    )
    file, run = trace(network, forward, name, size, (BOXES, LOGITS), **stated)
    source, rule = read_detector(file, options), InputRule(size[0], config.vision_config.patch_size, size)
    return replace(source, run=run, rule=rule, classes=prompts.classes, class_of=prompts.class_of, conf=_CONF)
