"""What a segmenter's file says of itself: its classes, its normalisation and the shape of its scores."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from skytile_edge.boxes import Image
from skytile_edge.errors import InputError, gist
from skytile_edge.sources.pattern import pattern_frame
from skytile_edge.tiling.plan import Size
from skytile_export.models.source import class_names, load_onnx
from skytile_export.rewrite.graph import Array, Graph, open_session
from skytile_scoring.labels.textfiles import read_text
from skytile_scoring.masks.vocabulary import load_vocabulary, shipped

MAX_CLASSES = 255
DEFAULT_PX = 512
_COARSEST = 16  # beyond this a map of scores is more likely a detector's raw head
_PRESETS = {
    "imagenet": ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
    "clip": ((0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)),
    "unit": ((0, 0, 0), (1, 1, 1)),
    "none": ((0, 0, 0), (1 / 255,) * 3),
}


@dataclass(frozen=True)
class Normalisation:
    """The model gets (RGB / 255 - mean) / std."""

    mean: Sequence[float]
    std: Sequence[float]

    def __call__(self, image: Image) -> Array:
        return ((image[:, :, ::-1] / 255 - self.mean) / self.std).astype(np.float32)


@dataclass(frozen=True)
class SegmenterSource:
    name: str
    graph: Graph
    input: str
    output: str
    size: Size
    batch: int | None
    channels_last: tuple[bool, bool]
    """In its input, and in its output."""
    are_shares: bool
    """Its scores sum to 1 already."""
    normalisation: Normalisation
    classes: list[str]
    licence: str
    notes: list[str]
    predict: Callable[[Image], Array]
    """The model's own classes × h × w scores for one input-sized BGR image."""


def gives_scores(path: Path) -> bool:
    """Whether an ONNX file's outputs are all maps of one shape, and fine enough to be a mask."""
    model, _, metadata = load_onnx(path, path.name)
    shapes = [[dim.dim_value for dim in each.type.tensor_type.shape.dim] for each in model.graph.output]
    if (
        not shapes
        or len(shapes[0]) != 4
        or metadata.get("task") == "detect"
        or any(s != shapes[0] for s in shapes)
    ):
        return False
    sides = [dim.dim_value for each in model.graph.input[:1] for dim in each.type.tensor_type.shape.dim]
    return not (len(sides) == 4 and shapes[0][2]) or sides[2] <= _COARSEST * shapes[0][2]


def read_segmenter(
    path: Path, wanted: Callable[[int], Size], normalise: str | None, names: str | None, beside: Path
) -> SegmenterSource:
    """`wanted` gives the input's size from the one that it was trained at. `beside` may hold its configs."""
    model, graph, metadata = load_onnx(path, path.name)
    config, processor = read_config(beside / "config.json"), read_config(beside / "preprocessor_config.json")
    inputs = [entry for entry in model.graph.input if entry.name not in graph.constants]
    shape = [max(dim.dim_value, 0) for entry in inputs for dim in entry.type.tensor_type.shape.dim]
    if len(inputs) != 1 or len(shape) != 4 or inputs[0].type.tensor_type.elem_type != onnx.TensorProto.FLOAT:
        raise InputError(
            f"{path.name} takes {', '.join(entry.name for entry in inputs) or 'no input'}. Expected one FP32 "
            "image. An open-vocabulary model must have its prompts fixed in the graph."
        )
    is_last, batch = shape[3] == 3 and shape[1] != 3, shape[0] or None
    height, width = shape[1:3] if is_last else shape[2:]
    asked = wanted(max(width, height) or trained_px(processor))
    size = (width, height) if width and height else asked
    notes = [f"The graph's input is fixed at {width}x{height}, so each tile is stretched to that."] * (
        size != asked
    )
    normalisation = _normalisation(normalise, metadata, processor, notes)

    def run(image: Image) -> Array:
        values = normalisation(image) if is_last else normalisation(image).transpose(2, 0, 1)
        return session.run(None, {inputs[0].name: np.repeat(values[None], batch or 1, axis=0)})[0][0]

    try:
        session = open_session(model)
        scores = run(pattern_frame(size))
    except Exception as error:  # onnxruntime's errors share no base class
        raise InputError(f"{path.name} does not run ({gist(error)}). Export it again.") from None
    known = _names(names) or class_names(metadata.get("names") or config.get("id2label"))
    out_last = _is_channels_last(scores, size, len(known), path.name)
    scores = scores.transpose(2, 0, 1) if out_last else scores
    if not 2 <= len(scores) <= MAX_CLASSES or len(known) not in (0, len(scores)):
        raise InputError(
            f"{path.name} scores {len(scores)} classes, and {len(known)} are named. Expected from 2 to "
            f"{MAX_CLASSES}, with a name for each or for none: see --names."
        )
    return SegmenterSource(
        name=path.name,
        graph=graph,
        input=inputs[0].name,
        output=model.graph.output[0].name,
        size=size,
        batch=batch,
        channels_last=(is_last, out_last),
        are_shares=bool(scores.min() >= 0 and np.allclose(scores.sum(axis=0), 1, atol=1e-3)),
        normalisation=normalisation,
        classes=known or [str(index) for index in range(len(scores))],
        licence=str(metadata.get("license", "unknown")),
        notes=notes,
        predict=lambda image: run(image).transpose((2, 0, 1) if out_last else (0, 1, 2)),
    )


def read_config(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(read_text(path))) if path.exists() else {}
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} is damaged ({gist(error)}).") from None


def trained_px(processor: dict[str, Any]) -> int:
    size = processor.get("size") or DEFAULT_PX
    return max(filter(None, size.values())) if isinstance(size, dict) else int(np.max(size))


def _is_channels_last(scores: Array, size: Size, named: int, name: str) -> bool:
    """Which axes have the input's shape. Where both readings do, the class names decide, or else custom."""
    fits = [
        scores.ndim == 3 and abs(w / size[0] - h / size[1]) <= 1.5 / min(size) and scores.dtype.kind == "f"
        for h, w in ((scores.shape[1:], scores.shape[:2]) if scores.ndim == 3 else [(0, 0)] * 2)
    ]
    if not any(fits):
        raise InputError(
            f"{name} gives {scores.dtype} of shape {list(scores.shape)} for a {size[0]}x{size[1]} image. "
            "Expected class scores, as classes × height × width. Export it without its final ArgMax."
        )
    return fits[1] and (not fits[0] or scores.shape[2] == named != scores.shape[0])


def _normalisation(
    given: str | None, metadata: dict[str, Any], processor: dict[str, Any], notes: list[str]
) -> Normalisation:
    if given is None and {"mean", "std"} <= metadata.keys():
        given = f"{metadata['mean']} {metadata['std']}"
    elif given is None and processor.get("do_normalize") is False:
        given = "unit" if processor.get("do_rescale", True) else "none"
    elif given is None and {"image_mean", "image_std"} <= processor.keys():
        given = f"{processor['image_mean']} {processor['image_std']}"
    elif given is None:
        given = "imagenet"
        notes.append("The model states no normalisation, so ImageNet's is assumed. --normalise sets another.")
    if given.strip().lower() in _PRESETS:
        return Normalisation(*_PRESETS[given.strip().lower()])
    numbers = list(map(float, re.findall(r"\d*\.?\d+(?:e-?\d+)?", given)))
    if len(numbers) != 6 or not all(numbers[3:]):
        raise InputError(
            f"--normalise is {given!r}. Give {', '.join(_PRESETS)}, or three means and three deviations in "
            "RGB order, such as 0.5,0.5,0.5/0.25,0.25,0.25."
        )
    scale = 255 if max(numbers) > 5 else 1  # some frameworks state them in grey levels
    return Normalisation([n / scale for n in numbers[:3]], [n / scale for n in numbers[3:]])


def _names(given: str | None) -> list[str]:
    if given is None:
        return []
    if given.lower() in shipped("vocabularies") or ("," not in given and Path(given).is_file()):
        return load_vocabulary(given).names
    return [name.strip() for name in given.split(",")]
