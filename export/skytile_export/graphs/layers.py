"""Reads a convolution and its activation out of a graph as one layer, and writes such layers back."""

from dataclasses import dataclass

import numpy as np
from onnx import NodeProto

from skytile_export.graphs.graph import Array, Graph, attribute, attributes

_POINTWISE = ("Relu", "LeakyRelu", "HardSwish", "Mish")


@dataclass(frozen=True)
class Layer:
    conv: NodeProto
    weight: Array
    bias: Array
    activation: NodeProto | None
    """A Mul stands for SiLU."""

    @property
    def source(self) -> str:
        return self.conv.input[0]

    @property
    def kernel(self) -> int:
        return int(self.weight.shape[2])

    @property
    def groups(self) -> int:
        return attribute(self.conv, "group", 1)

    @property
    def keeps_size(self) -> bool:
        """Square, stride 1 and zero-padded to the input's size."""
        return (
            self.weight.shape[2] == self.weight.shape[3]
            and self.kernel % 2 == 1
            and attribute(self.conv, "pads", [0] * 4) == [self.kernel // 2] * 4
            and attribute(self.conv, "strides", [1, 1]) == attribute(self.conv, "dilations", [1, 1]) == [1, 1]
            and attribute(self.conv, "auto_pad", b"NOTSET") == b"NOTSET"
        )

    def convolve(self, graph: Graph, source: str, weight: Array, bias: Array | None, out: str = "") -> str:
        """Add a convolution with this layer's geometry and other weights."""
        biases = [] if bias is None else [bias]
        return graph.op("Conv", source, weight, *biases, out=out, **attributes(self.conv))

    def activate(self, graph: Graph, values: str, out: str = "") -> str:
        if self.activation is None:
            return graph.op("Identity", values, out=out) if out else values
        if self.activation.op_type == "Mul":
            return graph.op("Mul", values, graph.op("Sigmoid", values), out=out)
        return graph.op(self.activation.op_type, values, out=out, **attributes(self.activation))


def layer_making(graph: Graph, tensor: str) -> Layer | None:
    """The layer whose output is `tensor`, if one is."""
    activation = graph.producer(tensor, "Mul", *_POINTWISE)
    if activation is not None:
        tensor = activation.input[0]
        if activation.op_type == "Mul":
            gate = graph.producer(activation.input[1], "Sigmoid")
            if gate is None or gate.input[0] != tensor:
                return None
    conv = graph.producer(tensor, "Conv")
    if conv is None or not all(name in graph.constants for name in conv.input[1:]):
        return None
    weight = graph.constants[conv.input[1]]
    bias = graph.constants[conv.input[2]] if len(conv.input) > 2 else np.zeros(len(weight), np.float32)
    return Layer(conv, weight, bias, activation) if weight.ndim == 4 else None
