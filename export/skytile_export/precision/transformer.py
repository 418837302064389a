"""Which of a transformer's nodes may run in FP16.

Its linear layers do, with the attention and activations that lie between two of them. LayerNorm, whose square
would overflow, the residual stream and the box arithmetic each read an FP32 value, so they stay FP32.
"""

from collections.abc import Collection, Iterable
from itertools import islice

import onnx
from onnx import NodeProto

from skytile_edge.boxes import Image
from skytile_edge.formats.manifest import TILES
from skytile_export.precision.network import Network

_BETWEEN = (
    *("MatMul", "Softmax", "Add", "Mul", "Div", "Relu", "Gelu", "Erf", "Sigmoid", "Tanh"),
    *("Reshape", "Transpose", "Slice", "Split", "Gather", "Squeeze", "Unsqueeze", "Concat", "Identity"),
)
_SAFE = 2.0**14  # a quarter of FP16's range, for frames that were not seen
_MEASURED_TILES = 4


def transformer_nodes(network: Network, linears: Collection[NodeProto]) -> list[NodeProto]:
    nodes = network.graph.needed(network.outputs)
    varying, in_half = {TILES}, {node.output[0] for node in linears}
    starts = set(in_half)
    for node in nodes:
        if node.op_type != "Shape" and not varying.isdisjoint(node.input):
            varying.update(node.output)
            read = varying.intersection(network.data_inputs(node))
            if node.op_type in _BETWEEN and read and read <= in_half:
                in_half.update(node.output)
    chosen, wanted = [], set[str]()
    for node in reversed(nodes):
        if node.output[0] in starts or in_half & wanted.intersection(node.output):
            chosen.append(node)
            wanted.update(network.data_inputs(node))
    return chosen


def too_large_for_half(model: onnx.ModelProto, tiles: Iterable[Image]) -> frozenset[str]:
    """The tensors that would near FP16's limit. A CPU emulates FP16 in FP32, so the gate would not tell."""
    network = Network(model)
    if not network.linears:
        return frozenset()
    nodes = transformer_nodes(network, network.linears)
    names = {name for node in nodes for name in (*node.output, *network.data_inputs(node))}
    ranges = network.ranges(sorted(names - network.graph.constants.keys()), islice(tiles, _MEASURED_TILES))
    return frozenset(name for name, (low, high) in ranges.items() if not max(-low, high) < _SAFE)
