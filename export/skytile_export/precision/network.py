"""Tells a bundle's network, whose precision may be lowered, from its box arithmetic."""

from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np
import onnx
from onnx import NodeProto, helper

from skytile_edge.boxes import Image
from skytile_edge.formats.manifest import TILES
from skytile_export.graphs.graph import OURS, Graph, tile_runner

Ranges = Mapping[str, tuple[float, float]]
_NARROW = 16  # a linear layer with fewer inputs or outputs than this works on boxes
MOVES = ("Concat", "Split", "Resize", "MaxPool", "Identity")
"""Operators that only move a map's values about."""
_ACTIVATIONS = (["Mul", "Sigmoid"], ["Relu"], ["LeakyRelu"], ["HardSwish"], ["Mish"])
_BETWEEN_LAYERS = (
    *MOVES,
    *("Add", "Mul", "Sigmoid", "Relu", "LeakyRelu", "HardSwish", "Mish"),
    *("Transpose", "Reshape", "Slice", "Gather", "GatherND"),
)


class Network:
    """A bundle's graph, opened for a change of precision."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self.graph, self._model = Graph(model), model
        self.outputs = [entry.name for entry in model.graph.output]
        typed = onnx.shape_inference.infer_shapes(model).graph
        self._floats = {
            entry.name
            for entry in typed.value_info
            if entry.type.tensor_type.elem_type == onnx.TensorProto.FLOAT
        } | {name for name, value in self.graph.constants.items() if value.dtype.kind == "f"}
        self.layers = [node for node in self.graph.needed(self.outputs) if self._has_weights(node)]
        """The convolutions and the sparse head's matrix products, in order; not a transformer's."""
        self.linears = [node for node in self.graph.needed(self.outputs) if self._is_linear(node)]
        """A transformer's layers."""

    def data_inputs(self, node: NodeProto) -> list[str]:
        """The floats that a node computes on, without a Resize's scales."""
        inputs = node.input[:1] if node.op_type == "Resize" else node.input
        return [name for name in inputs if name in self._floats]

    def leading_to(self, layers: Collection[NodeProto]) -> list[NodeProto]:
        """The plain operators between these layers and whatever comes before them."""
        found: dict[str, NodeProto] = {}
        stack = [layer.input[0] for layer in layers]
        while stack:
            node = self.graph.producer(stack.pop(), *_BETWEEN_LAYERS)
            if node is not None and node.output[0] not in found and not self._ends_a_norm(node):
                found[node.output[0]] = node
                stack += self.data_inputs(node)
        return list(found.values())

    def is_quantised(self, node: NodeProto) -> bool:
        is_layer = node.op_type in ("Conv", "MatMul")
        return is_layer and self.graph.producer(node.input[1], "DequantizeLinear") is not None

    def activations(self, layers: Collection[NodeProto]) -> list[NodeProto]:
        """The nodes that make up these layers' activations."""
        readers, found = self.graph.readers(self.outputs), list[NodeProto]()
        for layer in layers:
            after = readers.get(layer.output[0], [])
            if sorted(node.op_type for node in after) in _ACTIVATIONS:
                found += after
        return found

    def inner_layers(self) -> list[NodeProto]:
        """Those that feed another. The rest give the scores and the boxes."""
        feeding = {name for node in (*self.layers, *self.leading_to(self.layers)) for name in node.input}
        return [layer for layer in self.layers if layer.output[0] in feeding]

    def ranges(self, names: Sequence[str], tiles: Iterable[Image]) -> Ranges:
        """The least and the most that these tensors reach."""
        graph, inputs = self.graph, [entry for entry in self._model.graph.input if entry.name == TILES]
        ends = [graph.op(kind, name, keepdims=0) for name in names for kind in ("ReduceMin", "ReduceMax")]
        if not ends:
            return {}
        run = tile_runner(graph.to_model(inputs, list(map(helper.make_empty_tensor_value_info, ends))))
        seen = np.array([run(tile) for tile in tiles])
        lows, highs = seen[:, 0::2].min(axis=0), seen[:, 1::2].max(axis=0)
        return dict(zip(names, zip(lows.tolist(), highs.tolist(), strict=True), strict=True))

    def to_model(self) -> onnx.ModelProto:
        return self.graph.to_model(self._model.graph.input, self._model.graph.output)

    def _ends_a_norm(self, node: NodeProto) -> bool:
        """The gain or bias of a LayerNorm that is spelled out. A back end fuses it with its FP32 start."""
        inputs, producer = node.input, self.graph.producer
        if node.op_type == "Add":
            gains = filter(None, (producer(name, "Mul") for name in inputs))
            return any(name in self.graph.constants for name in inputs) and any(map(self._ends_a_norm, gains))
        quotients = filter(None, (producer(name, "Div", "Mul") for name in inputs))
        return node.op_type == "Mul" and any(
            producer(name, "Sqrt", "Reciprocal")
            or ((root := producer(name, "Div")) and producer(root.input[1], "Sqrt"))
            for quotient in quotients
            for name in quotient.input
        )

    def _is_linear(self, node: NodeProto) -> bool:
        if node.op_type not in ("MatMul", "Gemm") or node.name.startswith(OURS):
            return False
        weight = self.graph.constants.get(node.input[1])
        return weight is not None and weight.ndim == 2 and min(weight.shape) >= _NARROW

    def _has_weights(self, node: NodeProto) -> bool:
        are_constant = all(name in self.graph.constants for name in node.input[1:])
        if node.op_type not in ("Conv", "MatMul") or not are_constant:
            return False
        if node.op_type == "MatMul":
            return node.name.startswith(OURS)
        # A convolution after a softmax takes the mean of a box side's distribution.
        turned = self.graph.producer(node.input[0], "Transpose")
        return not self.graph.producer(turned.input[0] if turned else node.input[0], "Softmax")
