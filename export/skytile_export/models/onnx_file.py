"""Opens a user's ONNX file as an FP32 graph, with what it and the configs beside it say of the model."""

import ast
import json
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper

from skytile_edge.errors import InputError, gist
from skytile_edge.formats.text import read_text
from skytile_export.graphs.graph import Graph
from skytile_export.models.base import failing_as

MAX_MODEL_BYTES = 2**31 - 1  # what one ONNX file can hold
CONFIG, PROCESSOR = "config.json", "preprocessor_config.json"


@dataclass(frozen=True)
class OnnxFile:
    name: str
    """What messages call it."""
    graph: Graph
    inputs: list[str]
    outputs: list[str]
    types: dict[str, onnx.TypeProto.Tensor]
    metadata: dict[str, Any]
    notes: list[str]
    folder: Path | None
    """Where its configs may lie; None once they are known."""
    config: dict[str, Any] = field(default_factory=dict)
    processor: dict[str, Any] = field(default_factory=dict)

    def with_configs(self) -> "OnnxFile":
        """For a model that transformers may have made. Beside any other, a config is some other program's."""
        if self.folder is None:
            return self
        config, processor = read_config(self.folder / CONFIG), read_processor(self.folder)
        return replace(self, folder=None, config=config, processor=processor)

    def shape(self, name: str) -> list[int]:
        """Of an input or an output, with 0 for a free dimension."""
        return [max(dim.dim_value, 0) for dim in self.types[name].shape.dim]

    @property
    def takes(self) -> str:
        return ", ".join(f"{name} {self.shape(name)}" for name in self.inputs) or "no input"

    @property
    def licence(self) -> str:
        return str(self.metadata.get("license", "unknown"))


def open_onnx(path: Path, name: str) -> OnnxFile:
    with failing_as(f"{name} is not a readable ONNX model", "Copy or export it again."):
        model = onnx.load(path)
        was_half = _widen(model)
        graph = Graph(model)
    inputs = [entry.name for entry in model.graph.input if entry.name not in graph.constants]
    notes = []
    if was_half:
        notes.append("The file's FP16 weights were widened to FP32. --precision fp16 runs it in half.")
        for node in graph.producers.values():  # a cast would hide the first layer's input
            for index, tensor in enumerate(node.input):
                if (cast := graph.producer(tensor, "Cast")) and cast.input[0] in inputs[:1]:
                    node.input[index] = cast.input[0]
    return OnnxFile(
        name,
        graph,
        inputs,
        [entry.name for entry in model.graph.output],
        {entry.name: entry.type.tensor_type for entry in (*model.graph.input, *model.graph.output)},
        {entry.key: _literal(entry.value) for entry in model.metadata_props},
        notes,
        path.parent,
    )


def read_config(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(read_text(path))) if path.exists() else {}
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} is damaged ({gist(error)}).") from None


def read_processor(folder: Path) -> dict[str, Any]:
    """transformers 5 keeps them with those of the tokeniser."""
    own = read_config(folder / PROCESSOR)
    return own or read_config(folder / "processor_config.json").get("image_processor", {})


def _widen(model: onnx.ModelProto) -> bool:
    """From FP16 to FP32, in place. False if it had no FP16."""
    attributes = [each for node in model.graph.node for each in node.attribute]
    tensors = [*model.graph.initializer, *(each.t for each in attributes if each.HasField("t"))]
    halves = [tensor for tensor in tensors if tensor.data_type == TensorProto.FLOAT16]
    for tensor in halves:
        widened = numpy_helper.to_array(tensor).astype(np.float32)
        tensor.CopyFrom(numpy_helper.from_array(widened, tensor.name))
    for each in attributes:
        if each.name == "to" and each.i == TensorProto.FLOAT16:
            each.i = TensorProto.FLOAT
    for entry in (*model.graph.input, *model.graph.output, *model.graph.value_info):
        if entry.type.tensor_type.elem_type == TensorProto.FLOAT16:
            entry.type.tensor_type.elem_type = TensorProto.FLOAT
    return bool(halves)


def _literal(text: str) -> Any:
    """Metadata values are Python reprs, JSON, or plain text."""
    for parse in (ast.literal_eval, json.loads):
        try:
            return parse(text)
        except (ValueError, SyntaxError):
            continue
    return text
