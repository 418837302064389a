"""What a segmenter's file says of itself: its classes, its normalisation and the shape of its scores."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx

from skytile_edge.boxes import Image
from skytile_edge.errors import InputError
from skytile_edge.sizes import Size
from skytile_edge.sources.pattern import pattern_frame
from skytile_export.graphs.graph import Array, attribute
from skytile_export.models.base import InputRule, SizeFor, SourceModel, failing_as
from skytile_export.models.names import given_names, stated_names
from skytile_export.models.onnx_file import OnnxFile
from skytile_export.models.pixels import IMAGENET, choose_pixels, stated_pixels
from skytile_export.options import ModelFacts

MAX_CLASSES = 255
DEFAULT_PX = 512
ASSUMED_PIXELS = "The model states no normalisation, so ImageNet's is assumed. --normalise sets another."
_COARSEST = 16  # beyond this a map of scores is more likely a detector's raw head
_AFTER_ARGMAX = ("Cast", "Identity", "Reshape", "Resize", "Squeeze", "Transpose", "Unsqueeze")


@dataclass(frozen=True, kw_only=True)
class SegmenterSource(SourceModel):
    output: str
    channels_last: tuple[bool, bool]
    """In its input, and in its output."""
    are_shares: bool
    """Its scores sum to 1 already."""

    def scores(self, image: Image) -> Array:
        """The model's own classes × h × w, for one input-sized BGR image."""
        scores = self.run(self.prepared(image))[0][0]
        return scores.transpose(2, 0, 1) if self.channels_last[1] else scores


def gives_scores(file: OnnxFile) -> bool:
    """Whether it ends in a map's ArgMax, or its outputs are all maps of one shape, fine enough for a mask."""
    if not file.outputs or not file.inputs or file.metadata.get("task") == "detect":
        return False
    if len(file.outputs) == 1 and _argmax(file):
        return True
    shapes, sides = list(map(file.shape, file.outputs)), file.shape(file.inputs[0])
    if len(shapes[0]) != 4 or any(shape != shapes[0] for shape in shapes):
        return False
    return not (len(sides) == 4 and shapes[0][2]) or sides[2] <= _COARSEST * shapes[0][2]


def read_segmenter(file: OnnxFile, size_for: SizeFor, options: ModelFacts) -> SegmenterSource:
    file, image = file.with_configs(), next(iter(file.inputs), "")
    shape = file.shape(image) if len(file.inputs) == 1 else []
    if len(shape) != 4 or file.types[image].elem_type != onnx.TensorProto.FLOAT:
        raise InputError(
            f"{file.name} takes {file.takes}. Expected one image of floats. An open-vocabulary model must "
            "have its prompts fixed in the graph."
        )
    is_last, batch = shape[3] in (1, 3) and shape[1] not in (1, 3), shape[0] or None
    height, width, channels = shape[1:] if is_last else (*shape[2:], shape[1])
    asked = size_for(InputRule(max(width, height) or trained_px(file.processor)))
    size, notes = (width, height) if width and height else asked, list(file.notes)
    if size != asked:
        notes.append(f"The graph's input is fixed at {width}x{height}, so each tile is stretched to that.")
    stated = stated_pixels(file.metadata, file.processor)
    if not stated and options.normalise is None:
        notes.append(ASSUMED_PIXELS)
    pixels = choose_pixels(stated or IMAGENET, options.normalise, options.bgr, channels)

    # The tiles' scores are blended, so an ArgMax must wait until then.
    argmax = _argmax(file)
    output = file.graph.op("Identity", argmax.input[0]) if argmax else file.outputs[0]
    with failing_as(f"{file.name} does not run", "Export it again."):
        runner = file.graph.runner([output], {image: [None] * 4})

        def run(planes: Array) -> list[Array]:
            return runner({image: planes.transpose(0, 2, 3, 1) if is_last else planes})

        scores = run(pixels(pattern_frame(size), batch or 1))[0][0]
    stated_classes = file.metadata.get("names") or file.config.get("id2label")
    known = given_names(options.names) or stated_names(stated_classes)
    out_last = _is_channels_last(scores, size, len(known), file.name)
    out_last = attribute(argmax, "axis", 0) in (3, -1) if argmax else out_last
    scores = scores.transpose(2, 0, 1) if out_last else scores
    if not 2 <= len(scores) <= MAX_CLASSES or len(known) not in (0, len(scores)):
        raise InputError(
            f"{file.name} scores {len(scores)} classes, and {len(known)} are named. Expected from 2 to "
            f"{MAX_CLASSES}, with a name for each or for none: see --names."
        )
    return SegmenterSource(
        name=file.name,
        graph=file.graph,
        input=image,
        output=output,
        size=size,
        batch=batch,
        channels_last=(is_last, out_last),
        are_shares=bool(scores.min() >= 0 and np.allclose(scores.sum(axis=0), 1, atol=1e-3)),
        pixels=pixels,
        are_pixels_stated=stated is not None and not options.say_pixels,
        classes=known or [str(index) for index in range(len(scores))],
        licence=file.licence,
        notes=notes,
        run=run,
    )


def trained_px(processor: dict[str, Any]) -> int:
    size = processor.get("size") or DEFAULT_PX
    return max(filter(None, size.values())) if isinstance(size, dict) else int(np.max(size))


def _argmax(file: OnnxFile) -> onnx.NodeProto | None:
    tensor = file.outputs[0]
    while node := file.graph.producer(tensor, *_AFTER_ARGMAX):
        tensor = node.input[0]
    return file.graph.producer(tensor, "ArgMax")


def _is_channels_last(scores: Array, size: Size, named: int, name: str) -> bool:
    """Which axes have the input's shape. Where both readings do, the class names decide, or else custom."""

    def fits(height: int, width: int) -> bool:
        return abs(width / size[0] - height / size[1]) <= 1.5 / min(size)

    are_scores = scores.ndim == 3 and scores.dtype.kind == "f"
    if not are_scores or not (fits(*scores.shape[1:]) or fits(*scores.shape[:2])):
        raise InputError(
            f"{name} gives {scores.dtype} of shape {list(scores.shape)} for a {size[0]}x{size[1]} image. "
            "Expected class scores, as classes × height × width, or their ArgMax."
        )
    is_named_last = scores.shape[2] == named != scores.shape[0]
    return fits(*scores.shape[:2]) and (is_named_last or not fits(*scores.shape[1:]))
