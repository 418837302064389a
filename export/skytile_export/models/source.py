"""Establishes which family a detector's ONNX file is of, or refuses it with what was seen."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import onnx

from skytile_edge.boxes import Floats, Image
from skytile_edge.errors import InputError
from skytile_edge.sources.pattern import pattern_frame
from skytile_export.graphs.graph import Graph
from skytile_export.graphs.heads import Head
from skytile_export.models.adapter import TIED_CLASS, Adapter, Probe
from skytile_export.models.base import InputRule, SourceModel, failing_as
from skytile_export.models.families import FAMILIES, yolo
from skytile_export.models.names import COCO, COCO_SLOTS, given_names, stated_names
from skytile_export.models.onnx_file import OnnxFile
from skytile_export.models.pixels import UNIT, choose_pixels
from skytile_export.options import ModelFacts

_PROBE_PX = 640
_MASK_PX = 64
_KNOWN = (
    f"skytile reads these as their makers export them: {'; '.join(family.title for family in FAMILIES)}; "
    "and any segmenter's class scores. To add a family, see docs/models.md."
)


@dataclass(frozen=True, kw_only=True)
class Source(SourceModel):
    """A detector. Its `run` gives the outputs that the adapter reads."""

    is_static: bool
    adapter: Adapter
    head: Head
    rule: InputRule
    refusal: str
    """For a head that does not prove the layout that it suggested."""
    class_of: Sequence[int] | None = None
    """Where several prompts name one class: the class of each that the model scores."""
    conf: float | None = None
    """Its threshold, where the usual one does not suit it."""

    def rows(self, image: Image) -> Floats:
        """The model's own, for one input-sized BGR image."""
        outputs = [values[0] for values in self.run(self.prepared(image))]
        rows = self.adapter.to_rows(outputs, (image.shape[1], image.shape[0]))
        if self.class_of:
            rows[:, 5] = np.array([*self.class_of, TIED_CLASS])[rows[:, 5].astype(int)]
        return rows


def read_detector(file: OnnxFile, options: ModelFacts) -> Source:
    image = _image_input(file)
    batch, channels, height, width = file.shape(image)
    is_static = bool(width and height)
    size = (width, height) if is_static else (_PROBE_PX, _PROBE_PX)
    feed = {image: choose_pixels(UNIT, None, None, channels)(pattern_frame(size), batch or 1)}
    with failing_as(f"{file.name} does not run", "Export it again."):
        shape = [batch or None, channels or 3, None, None]
        run = _without_threshold(file).runner(file.outputs, {image: shape})
        outputs = dict(zip(file.outputs, run(feed), strict=True))
    stated = stated_names(file.metadata.get("names"))
    probe = Probe(file, size, feed, outputs, stated, given_names(options.names))
    adapter = next(filter(None, (family.adapt(probe) for family in FAMILIES)), None)
    if adapter is None:
        raise InputError(_unknown_layout(probe))

    names, notes = adapter.names or probe.given_names or stated, [*file.notes, *adapter.notes]
    if len(names) not in (0, adapter.classes):
        whose = "--names gives" if probe.given_names else f"{file.name} names"
        raise InputError(f"{whose} {len(names)} classes, and the model scores {adapter.classes}.")
    if not names:
        coco = ", such as `--names coco`" if adapter.classes in (len(COCO), COCO_SLOTS) else ""
        notes.append(f"The file names no classes, so they are numbered. --names gives them{coco}.")
    head, wanted = adapter.head or [], [file.outputs.index(name) for name in adapter.outputs]
    trained, stride = file.metadata.get("imgsz"), file.metadata.get("stride")
    long_px = max(trained if isinstance(trained, list) and not is_static else size)
    stride = max(32, stride if isinstance(stride, int) else 0, *(level.stride for level in head))
    own_shape = size if is_static else (long_px, long_px)
    return Source(
        name=file.name,
        graph=file.graph,
        input=image,
        size=size,
        is_static=is_static,
        batch=batch or None,
        adapter=adapter,
        head=head,
        pixels=choose_pixels(adapter.pixels, options.normalise, options.bgr, channels),
        are_pixels_stated=adapter.are_pixels_stated and not options.say_pixels,
        classes=names or [str(index) for index in range(adapter.classes)],
        rule=InputRule(
            long_px, stride, own_shape if adapter.resize == "stretch" else None, scale=adapter.scale
        ),
        licence=file.licence,
        run=lambda planes: list(map(run({image: planes}).__getitem__, wanted)),
        refusal=_unknown_layout(probe),
        notes=notes,
    )


def check_task(task: object, name: str) -> None:
    if str(task) not in yolo.TASKS:
        raise InputError(f"{name} is a model for the task {task!r}. skytile reads {', '.join(yolo.TASKS)}.")


def _unknown_layout(probe: Probe) -> str:
    file, shapes = probe.file, ", ".join(str(list(np.shape(values))) for values in probe.outputs.values())
    told = {
        key: value for key, value in file.metadata.items() if key in ("task", "head", "end2end", "stride")
    }
    if probe.stated_names:
        told["classes"] = len(probe.stated_names)
    return (
        f"{file.name} has an unknown output layout: shape {shapes}, named {', '.join(file.outputs)}, from "
        f"{file.takes}, with metadata {told or 'that says nothing of it'}. {_KNOWN}"
    )


def _image_input(file: OnnxFile) -> str:
    """Its name. A second input that a family knows is filled with ones."""
    check_task(file.metadata.get("task", "detect"), file.name)
    filled = [family.ones for family in FAMILIES if family.ones in file.inputs]
    images = [name for name in file.inputs if name not in filled]
    shape = file.shape(images[0]) if len(images) == 1 else []
    if len(shape) != 4 or shape[1] not in (0, 1, 3) or not file.outputs:
        raise InputError(
            f"{file.name} takes {file.takes}, and gives {', '.join(file.outputs) or 'nothing'}. Expected one "
            f"image input: batch × 1 or 3 × height × width. {_KNOWN}"
        )
    graph = file.graph
    is_quantised = any(
        node.op_type in ("DequantizeLinear", "ConvInteger") for node in graph.producers.values()
    )
    if is_quantised or file.types[images[0]].elem_type != onnx.TensorProto.FLOAT:
        raise InputError(f"{file.name} is not an FP32 or FP16 model. Export it again without int8.")
    for name in filled:
        rest = [side or (_MASK_PX if len(file.shape(name)) > 2 else 2) for side in file.shape(name)[1:]]
        batch = graph.constant(shape[:1]) if shape[0] else graph.slice(graph.op("Shape", images[0]), 0, 0, 1)
        one = graph.op("Cast", [1], to=file.types[name].elem_type)
        graph.op("Expand", one, graph.op("Concat", batch, rest, axis=0), out=name)
    return images[0]


def _without_threshold(file: OnnxFile) -> Graph:
    """Drop the one that `nms=True` bakes in, so that the check has boxes to compare on any frame."""
    kinds = {node.op_type for node in file.graph.producers.values()}
    if not kinds & {"NonMaxSuppression", "NonZero"} or "args" not in file.metadata:
        return file.graph
    graph = file.graph.copy()
    for node in graph.needed(file.outputs):
        threshold = graph.constants.get(node.input[1]) if node.op_type == "Greater" else None
        if threshold is not None and threshold.dtype.kind == "f":
            node.input[1] = graph.constant(0.0)
    return graph
