"""An ONNX graph that is easy to walk and to add to."""

import copy
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import NodeProto, ValueInfoProto, helper, numpy_helper

from skytile_edge.boxes import Image
from skytile_edge.formats.manifest import TILES
from skytile_edge.libraries import onnxruntime

Array = NDArray[Any]
MIN_OPSET = 17
END = 2**31 - 1
"""Of a slice that goes to the end."""
OURS = "skytile/"
"""Starts the name of every node and tensor that a rewrite adds."""
_STANDARD = "", "ai.onnx"
_IR_VERSION = {17: 8, 18: 8, 19: 9, 20: 9}  # the oldest that holds each opset, for JetPack's onnxruntime


def attributes(node: NodeProto) -> dict[str, Any]:
    return {entry.name: helper.get_attribute_value(entry) for entry in node.attribute}


def attribute(node: NodeProto, name: str, default: Any = None) -> Any:
    return attributes(node).get(name, default)


def reads(node: NodeProto) -> list[str]:
    """The tensors that a node reads, those that its If or Loop bodies capture included."""
    inner = [name for a in node.attribute for body in a.g.node for name in reads(body)]
    return [name for name in (*node.input, *inner) if name]


class Graph:
    """Nodes by the tensor that they make, and constants as numpy arrays.

    A rewrite only adds nodes or repoints tensors: `to_model` keeps whatever the outputs need, in order.
    """

    def __init__(self, model: onnx.ModelProto) -> None:
        self.opset = max(entry.version for entry in model.opset_import if entry.domain in _STANDARD)
        if self.opset < MIN_OPSET:
            model, self.opset = onnx.version_converter.convert_version(model, MIN_OPSET), MIN_OPSET
        self._ir_version = _IR_VERSION.get(self.opset, model.ir_version)
        self._other_opsets = [entry for entry in model.opset_import if entry.domain not in _STANDARD]
        self.constants: dict[str, Array] = {t.name: numpy_helper.to_array(t) for t in model.graph.initializer}
        self.producers: dict[str, NodeProto] = {}
        names = (*self.constants, *(name for node in model.graph.node for name in (node.name, *node.output)))
        self._count = max(
            (int(found[1]) for name in names if (found := re.fullmatch(rf"{OURS}\w+_(\d+)", name))), default=0
        )
        for node in model.graph.node:
            if node.op_type == "Constant" and node.attribute[0].name == "value":
                self.constants[node.output[0]] = numpy_helper.to_array(node.attribute[0].t)
            elif node.op_type == "Identity" and node.input[0] in self.constants:
                self.constants[node.output[0]] = self.constants[node.input[0]]
            else:
                self._add(copy.deepcopy(node))

    def copy(self) -> "Graph":
        twin = copy.copy(self)
        twin.constants, twin.producers = dict(self.constants), copy.deepcopy(self.producers)
        return twin

    def constant(self, value: Any, dtype: type[np.generic] | None = None) -> str:
        """Add a constant: by default float32 or int64."""
        name, array = self._fresh("constant"), np.asarray(value)
        self.constants[name] = array.astype(dtype or (np.float32 if array.dtype.kind == "f" else np.int64))
        return name

    def detach(self, tensor: str) -> str:
        """Have the producer of `tensor` write a new one. Its readers wait for a node with `out=tensor`."""
        node, name = self.producers.pop(tensor), self._fresh("detached")
        node.output[list(node.output).index(tensor)] = name
        self.producers[name] = node
        return name

    def op(self, kind: str, *inputs: Any, out: str = "", **attributes: Any) -> str:
        """Add a node and return its tensor. Inputs that are not names become constants.

        With `out`, the node takes over that tensor from whatever made it before.
        """
        out = out or self._fresh(kind)
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        self._add(helper.make_node(kind, names, [out], name=self._fresh(kind), **attributes))
        return out

    def top_k(self, values: str, k: int) -> tuple[str, str]:
        """The best `k` of the last axis, best first, and their indices."""
        best, where = self._fresh("best"), self._fresh("where")
        self._add(helper.make_node("TopK", [values, self.constant([k])], [best, where], name=best, axis=-1))
        return best, where

    def reduce(self, kind: str, values: str, axis: int) -> str:
        if self.opset >= (13 if kind == "ReduceSum" else 18):  # where its axes became an input
            return self.op(kind, values, [axis], keepdims=0)
        return self.op(kind, values, axes=[axis], keepdims=0)

    def slice(self, values: str, axis: int, start: int, end: int) -> str:
        return self.op("Slice", values, [start], [end], [axis])

    def producer(self, tensor: str, *kinds: str) -> NodeProto | None:
        """The node that makes `tensor`, if it is one of these kinds."""
        node = self.producers.get(tensor)
        return node if node is not None and node.op_type in kinds else None

    def needed(self, outputs: Iterable[str]) -> list[NodeProto]:
        """The nodes that `outputs` depend on, each after those that it reads."""
        order: list[NodeProto] = []
        seen: set[int] = set()
        stack = [(self.producers[name], False) for name in reversed(list(outputs)) if name in self.producers]
        while stack:
            node, ready = stack.pop()
            if ready:
                order.append(node)
            elif id(node) not in seen:
                seen.add(id(node))
                stack.append((node, True))
                stack += [
                    (self.producers[name], False) for name in reversed(reads(node)) if name in self.producers
                ]
        return order

    def readers(self, outputs: Iterable[str]) -> dict[str, list[NodeProto]]:
        """For each tensor, the nodes that read it on the way to `outputs`."""
        found: dict[str, list[NodeProto]] = {}
        for node in self.needed(outputs):
            for name in reads(node):
                found.setdefault(name, []).append(node)
        return found

    def to_model(
        self, inputs: Sequence[ValueInfoProto], outputs: Sequence[ValueInfoProto]
    ) -> onnx.ModelProto:
        nodes = self.needed(output.name for output in outputs)
        used = dict.fromkeys(name for node in nodes for name in reads(node) if name in self.constants)
        weights = [numpy_helper.from_array(self.constants[name], name) for name in used]
        return helper.make_model(
            helper.make_graph(nodes, "skytile", inputs, outputs, weights),
            opset_imports=[helper.make_opsetid("", self.opset), *self._other_opsets],
            ir_version=self._ir_version,
            producer_name="skytile",
        )

    def evaluate(self, tensors: Sequence[str], feed: Mapping[str, Array]) -> list[Array]:
        """Run the graph once, for the values or shapes of some of its tensors."""
        return self.runner(tensors, {name: value.shape for name, value in feed.items()})(feed)

    def runner(
        self, tensors: Sequence[str], shapes: Mapping[str, Sequence[int | None]]
    ) -> Callable[[Mapping[str, Array]], list[Array]]:
        """As `evaluate`, for many runs on float inputs of these shapes."""
        inputs = [
            helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)
            for name, shape in shapes.items()
        ]
        outputs = [helper.make_empty_tensor_value_info(name) for name in dict.fromkeys(tensors)]
        session = _open_session(self.to_model(inputs, outputs))
        return lambda feed: session.run(list(tensors), dict(feed))

    def _add(self, node: NodeProto) -> None:
        self.producers.update({name: node for name in node.output if name})

    def _fresh(self, hint: str) -> str:
        self._count += 1
        return f"{OURS}{hint}_{self._count}"


def tile_runner(model: onnx.ModelProto) -> Callable[[Image], list[Array]]:
    """From one tile to the outputs of a bundle's graph. One with a fixed batch gets so many copies."""
    session = _open_session(model)
    batch = model.graph.input[0].type.tensor_type.shape.dim[0].dim_value or 1
    return lambda tile: session.run(None, {TILES: np.repeat(tile[None], batch, axis=0)})


def _open_session(model: onnx.ModelProto) -> Any:
    """A CPU session for a check: it gives its memory back after each run, as several are open at once."""
    runtime = onnxruntime()
    options = runtime.SessionOptions()
    options.enable_cpu_mem_arena = False
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return runtime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
