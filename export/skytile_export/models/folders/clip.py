"""CLIP as a dense segmenter with no training, in the manner of SegEarth-OV, without its upsampler.

The last block of CLIP's image tower mixes every patch into the class token. Here it keeps only its attention,
and that among like patches, so each patch still speaks of its own place.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from skytile_edge.libraries import library
from skytile_export.models.base import InputRule, SizeFor
from skytile_export.models.folders.loading import load_network, stated_by, tokenise
from skytile_export.models.pixels import PRESETS
from skytile_export.models.prompts import Prompts, parse_prompts
from skytile_export.models.segmenter import SegmenterSource, read_segmenter
from skytile_export.models.tracing import trace
from skytile_export.options import ModelFacts

BACKGROUND = "background"
TEMPLATES = (
    "a photo of a {}.",
    "a photo of the {}.",
    "an aerial photo of a {}.",
    "a drone's view of the {}.",
)
LOGIT_SCALE, MIN_PROBABILITY, CLASS_TOKEN_SHARE = 50, 0.1, 0.3


def read(folder: Path, size_for: SizeFor, options: ModelFacts) -> SegmenterSource:
    name = folder.resolve().name
    prompts = _background_first(parse_prompts(options.prompts, name))
    torch, network = library("torch"), load_network(folder, "CLIPModel", "CLIP")
    sentences = [template.format(text) for text in prompts.texts for template in TEMPLATES]
    texts = _unit(_embed(network, folder, sentences).unflatten(0, (-1, len(TEMPLATES))).mean(dim=1))
    tower, config = network.vision_model, network.config.vision_config
    width, height = size = size_for(InputRule(config.image_size, config.patch_size))
    grid = height // config.patch_size, width // config.patch_size
    with torch.no_grad():
        blank = torch.empty(1, 1 + math.prod(grid), config.hidden_size)
        positions = tower.embeddings.interpolate_pos_encoding(blank, height, width)
    counts = [len(words) for words in prompts.words.values()]

    def forward(images: Any) -> Any:
        patches = tower.embeddings.patch_embedding(images).flatten(2).transpose(1, 2)
        tokens = torch.cat([tower.embeddings.class_embedding[None, None], patches], dim=1) + positions
        likeness = _unit(network.visual_projection(_dense_tokens(tower, tokens))) @ texts.T
        # The class token's view of the whole picture leaks into every patch.
        logits = LOGIT_SCALE * (likeness[:, 1:] - CLASS_TOKEN_SHARE * likeness[:, :1])
        classes = [words.amax(dim=2) for words in logits.log_softmax(dim=2).split(counts, dim=2)]
        classes[0] = classes[0].clamp(min=math.log(MIN_PROBABILITY))
        return torch.stack(classes, dim=1).reshape(1, len(counts), *grid)

    clip = PRESETS["clip"]
    stated = stated_by(folder, {"id2label": prompts.classes}, image_mean=clip.mean, image_std=clip.std)
    file, run = trace(network, forward, name, size, ["logits"], **stated)
    return replace(read_segmenter(file, lambda _: size, options), run=run)


def embed_texts(folder: Path, texts: Sequence[str]) -> Any:
    """Texts × numbers, each of length 1."""
    return _embed(load_network(folder, "CLIPModel", "CLIP"), folder, texts)


def _background_first(prompts: Prompts) -> Prompts:
    """Class 0 takes the pixels that no word fits, and `stability` leaves it out."""
    words = dict(prompts.words)
    name = next((name for name in words if name.casefold() == BACKGROUND), BACKGROUND)
    return Prompts({name: words.pop(name, [BACKGROUND]), **words})


def _embed(network: Any, folder: Path, texts: Sequence[str]) -> Any:
    tokens = tokenise(folder, texts, network.config.text_config.max_position_embeddings)
    with library("torch").no_grad():
        return _unit(network.text_projection(network.text_model(**tokens)[1]))


def _dense_tokens(tower: Any, tokens: Any) -> Any:
    *earlier, last = tower.encoder.layers
    tokens = tower.pre_layrnorm(tokens)
    for block in earlier:
        queries, keys, values = _heads(block, tokens)
        tokens = tokens + _attend(block, _weights(queries, keys), values)
        tokens = tokens + block.mlp(block.layer_norm2(tokens))
    heads = _heads(last, tokens)
    return tower.post_layernorm(_attend(last, sum(_weights(each, each) for each in heads), heads[2]))


def _heads(block: Any, tokens: Any) -> list[Any]:
    attention, normed = block.self_attn, block.layer_norm1(tokens)
    shape = 1, -1, attention.num_heads, attention.head_dim
    return [
        each(normed).reshape(shape).transpose(1, 2)
        for each in (attention.q_proj, attention.k_proj, attention.v_proj)
    ]


def _weights(queries: Any, keys: Any) -> Any:
    return ((queries * int(queries.shape[3]) ** -0.5) @ keys.transpose(2, 3)).softmax(dim=3)


def _attend(block: Any, weights: Any, values: Any) -> Any:
    return block.self_attn.out_proj((weights @ values).transpose(1, 2).reshape(1, -1, block.embed_dim))


def _unit(vectors: Any) -> Any:
    return vectors / vectors.norm(dim=-1, keepdim=True)
