"""Opens a user's ONNX file and establishes what it is, or refuses it with what was seen."""

import ast
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from skytile_edge.boxes import Image
from skytile_edge.errors import InputError, gist
from skytile_edge.sources.pattern import pattern_frame
from skytile_edge.tiling.plan import Size
from skytile_export.models import layouts
from skytile_export.rewrite.graph import Array, Graph, open_session
from skytile_export.rewrite.heads import AnchorLevel, Head, find_head

MAX_MODEL_BYTES = 2**31 - 1  # what one ONNX file can hold
_PROBE_PX = 640


@dataclass(frozen=True)
class Source:
    name: str
    graph: Graph
    input: str
    output: str
    size: Size
    """The size that the graph was looked at in: its own, if it has one."""
    is_static: bool
    batch: int | None
    """The batch size that the graph fixes, if it does."""
    rows: int
    """How many boxes the graph gives at `size`."""
    layout: layouts.Layout
    is_declared: bool
    """False where only the graph's structure suggests the layout: the head must then prove it."""
    head: Head
    classes: list[str]
    stride: int
    trained_px: int
    licence: str
    predict: Callable[[Image], Array]
    """The model's own output for one input-sized BGR image."""

    def feed(self, image: Image) -> dict[str, Array]:
        return {self.input: planar_rgb(image, self.batch or 1)}


def planar_rgb(image: Image, batch: int = 1) -> Array:
    """What every supported family was trained on: NCHW, RGB, 0 to 1."""
    return (
        np.repeat(image[None, :, :, ::-1].transpose(0, 3, 1, 2), batch, axis=0).astype(np.float32, order="C")
        / 255
    )


def load_onnx(path: Path, name: str) -> tuple[onnx.ModelProto, Graph, dict[str, Any]]:
    """With its metadata."""
    try:
        model = onnx.load(path)
        graph = Graph(model)
    except Exception as error:  # protobuf, onnx and its version converter each raise their own kinds
        raise InputError(
            f"{name} is not a readable ONNX model ({gist(error)}). Copy or export it again."
        ) from None
    return model, graph, {entry.key: _literal(entry.value) for entry in model.metadata_props}


def read_onnx(path: Path, name: str) -> Source:
    """`name` is what messages call the model."""
    model, graph, metadata = load_onnx(path, name)
    input_name, batch, fixed_size = _image_input(model, graph, metadata, name)
    size = fixed_size or (_PROBE_PX, _PROBE_PX)
    output = model.graph.output[0].name
    if metadata.get("head") != layouts.TWO_STAGE_HEAD:
        _let_every_score_through(model)

    try:
        session = open_session(model)
        feed = {input_name: planar_rgb(pattern_frame(size), batch or 1)}
        outputs = session.run(None, feed)
    except Exception as error:  # onnxruntime's errors share no base class
        raise InputError(f"{name} does not run ({gist(error)}). Export it again.") from None
    classes = class_names(metadata.get("names"))
    declared = layouts.declared_layout(metadata, classes, outputs[0], size)
    head = find_head(graph, output, feed) if declared is None or declared.has_yolo_head else []
    layout = declared or _suggested_layout(head, outputs[0])
    if layout is None or (len(outputs) > 1 and layout is not layouts.CLASSIC):
        raise unknown_layout(name, [list(np.shape(values)) for values in outputs], metadata)
    if head and classes and len(classes) != head[0].classes:
        raise InputError(f"{name} names {len(classes)} classes, and its head scores {head[0].classes}.")
    trained, stride = metadata.get("imgsz"), metadata.get("stride")
    return Source(
        name=name,
        graph=graph,
        input=input_name,
        output=output,
        size=size,
        is_static=fixed_size is not None,
        batch=batch,
        rows=len(layout.to_rows(outputs[0][0], size)),
        layout=layout,
        is_declared=declared is not None,
        head=head,
        classes=classes or [str(index) for index in range(head[0].classes)],
        stride=max(32, stride if isinstance(stride, int) else 0, *(level.stride for level in head)),
        trained_px=max(fixed_size or (trained if isinstance(trained, list) else size)),
        licence=str(metadata.get("license", "unknown")),
        predict=lambda image: session.run([output], {input_name: planar_rgb(image, batch or 1)})[0][0],
    )


def unknown_layout(name: str, shapes: list[list[int]], metadata: dict[str, Any] | None = None) -> InputError:
    told = {
        key: value for key, value in (metadata or {}).items() if key in ("task", "head", "end2end", "stride")
    }
    if names := class_names((metadata or {}).get("names")):
        told["classes"] = len(names)
    return InputError(
        f"{name} has an unknown output layout: shape {', '.join(map(str, shapes))}, with metadata "
        f"{told or 'that says nothing of it'}. skytile reads YOLOv8, YOLO11, YOLO26 and RT-DETR as "
        "Ultralytics exports them, and classic YOLOv5. Export the model again and keep its metadata."
    )


def check_task(task: object, name: str) -> None:
    if task != "detect":
        raise InputError(
            f"{name} is a model for the task {task!r}. skytile exports box detectors ('detect')."
        )


def _image_input(
    model: onnx.ModelProto, graph: Graph, metadata: dict[str, Any], name: str
) -> tuple[str, int | None, Size | None]:
    """The input's name, and its batch and size where they are fixed."""
    check_task(metadata.get("task", "detect"), name)
    inputs = [entry for entry in model.graph.input if entry.name not in graph.constants]
    shapes = [[max(dim.dim_value, 0) for dim in entry.type.tensor_type.shape.dim] for entry in inputs]
    if len(inputs) != 1 or len(shapes[0]) != 4 or shapes[0][1] not in (0, 3) or not model.graph.output:
        seen = ", ".join(f"{entry.name} {shape}" for entry, shape in zip(inputs, shapes, strict=True))
        raise InputError(
            f"{name} takes {seen or 'no input'}. Expected one image input: batch × 3 × height × width."
        )
    if (
        inputs[0].type.tensor_type.elem_type != onnx.TensorProto.FLOAT
        or any(value.dtype == np.float16 for value in graph.constants.values())
        or any(node.op_type in ("DequantizeLinear", "ConvInteger") for node in model.graph.node)
    ):
        raise InputError(f"{name} is not an FP32 model. Export it again without half or int8.")
    batch, _, height, width = shapes[0]
    return inputs[0].name, batch or None, (width, height) if width and height else None


def _suggested_layout(head: Head, output: Array) -> layouts.Layout | None:
    if head and isinstance(head[0], AnchorLevel):
        return layouts.CLASSIC
    return layouts.YOLO if head and output.ndim == 3 and output.shape[1] == 4 + head[0].classes else None


def _let_every_score_through(model: onnx.ModelProto) -> None:
    """Drop the threshold that `nms=True` bakes in, so that the check has boxes to compare on any frame."""
    if any(node.op_type == "NonMaxSuppression" for node in model.graph.node):
        for node in model.graph.node:
            if node.op_type == "Greater":
                node.input[1] = f"{node.output[0]}/zero"
                model.graph.initializer.append(
                    onnx.numpy_helper.from_array(np.zeros((), np.float32), node.input[1])
                )


def class_names(names: object) -> list[str]:
    if isinstance(names, dict):
        by_text = {str(key): value for key, value in names.items()}
        names = [by_text.get(str(index), index) for index in range(len(names))]
    return [str(name) for name in names] if isinstance(names, list) else []


def _literal(text: str) -> Any:
    """Metadata values are Python reprs, or plain text."""
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text
