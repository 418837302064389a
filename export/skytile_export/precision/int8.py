"""INT8 as QuantizeLinear and DequantizeLinear pairs, in the form that each back end wants.

onnxruntime's own quantiser gives each input of a Concat its own scale, and has no form for a back end that
fuses the activation into the convolution.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import NodeProto

from skytile_edge.boxes import Image
from skytile_edge.formats.manifest import TILES
from skytile_export.graphs.graph import Array, Graph
from skytile_export.precision.network import MOVES, Network, Ranges

_SILU_FLOOR = -7.0  # below this SiLU is zero to within 0.007, so no step is spent there
_EIGHT_BITS, _SEVEN_BITS = 127, 63


@dataclass(frozen=True)
class QuantisationScheme:
    symmetric: bool = False
    """Activations are int8 around zero, in place of uint8 with a zero point."""
    every_tensor: bool = False
    """The back end fuses nothing, so each operator needs integer inputs and outputs, and an integer bias."""
    carries_scales: bool = False
    """It carries a scale through the operators that move a map, and would round again if told to."""
    patches: bool = False
    """The sparse head's matrix products are quantised too."""
    rest_in_half: bool = False
    """The layers that are not quantised run in FP16. The scales stay FP32, which more builders accept."""


SCHEMES = {
    "onnxruntime": QuantisationScheme(every_tensor=True),
    "openvino": QuantisationScheme(carries_scales=True, patches=True),
    "tensorrt": QuantisationScheme(symmetric=True, rest_in_half=True),
}


def calibrate(model: onnx.ModelProto, tiles: Iterable[Image]) -> Ranges:
    """The range of every tensor that some form may quantise."""
    network = Network(model)
    placement = _Placement(network, QuantisationScheme(every_tensor=True, patches=True), ())
    return network.ranges(list(placement.group_of), tiles)


def to_int8(
    model: onnx.ModelProto, ranges: Ranges, scheme: QuantisationScheme, float_layers: Collection[str] = ()
) -> onnx.ModelProto:
    """`float_layers` are named by their outputs."""
    network = Network(model)
    graph, placement = network.graph, _Placement(network, scheme, float_layers)
    moved = {name for name in placement.group_of if scheme.carries_scales and name in placement.moved}
    scales: dict[str, float] = {}
    for group in {id(group): group for group in placement.group_of.values()}.values():
        low = min(0.0, *(ranges[name][0] for name in group))
        low = max(low, _SILU_FLOOR) if group[0] in placement.before_silu else low
        high = max(1e-6, *(ranges[name][1] for name in group))
        scale = max(high, -low) / 127 if scheme.symmetric else (high - low) / 255
        level, dtype = (0, np.int8) if scheme.symmetric else (round(-low / scale), np.uint8)
        zero = graph.constant(level, dtype)
        step = graph.constant(scale, np.float32)
        for name in group:
            scales[name] = scale
            if name not in moved:
                rounded = graph.op("QuantizeLinear", graph.detach(name), step, zero)
                graph.op("DequantizeLinear", rounded, step, zero, out=name)
    for layer in placement.layers:
        if scheme.every_tensor:
            # On x86 with no VNNI, two products of large bytes overflow their 16-bit sum, and an activation
            # that shares its scale with a sigmoid's input is always large.
            _quantise_weights(graph, layer, _SEVEN_BITS, scales[layer.input[0]])
        else:
            _quantise_weights(graph, layer, _EIGHT_BITS, None)
    return network.to_model()


def _quantise_weights(graph: Graph, layer: NodeProto, max_level: int, input_scale: float | None) -> None:
    """Symmetric, with a scale for each output channel. With `input_scale`, the bias becomes int32."""
    weight, axis = graph.constants[layer.input[1]], int(layer.op_type == "MatMul")
    by_channel = np.abs(weight).swapaxes(0, axis).reshape(weight.shape[axis], -1)
    scale = by_channel.max(axis=1).clip(1e-12) / max_level
    if input_scale and len(layer.input) > 2:
        bias = graph.constants[layer.input[2]]
        scale = np.maximum(scale, np.abs(bias) / (input_scale * 2**30))  # or a dead channel's would overflow
        layer.input[2] = _dequantised(graph, bias, scale * input_scale, 0, np.int32)
    layer.input[1] = _dequantised(graph, weight, scale, axis, np.int8)


def _dequantised(graph: Graph, values: Array, scale: Array, axis: int, dtype: type[np.integer]) -> str:
    levels = graph.constant((values / scale.reshape(-1, *[1] * (values.ndim - 1 - axis))).round(), dtype)
    step, zero = graph.constant(scale, np.float32), graph.constant(0 * scale, dtype)
    return graph.op("DequantizeLinear", levels, step, zero, axis=axis)


class _Placement:
    """The tensors to quantise. Those that an operator only moves share a scale, so it can copy bytes."""

    def __init__(self, network: Network, scheme: QuantisationScheme, float_layers: Collection[str]) -> None:
        self._network, self._graph, self._scheme = network, network.graph, scheme
        self._readers = self._graph.readers(network.outputs)
        # The first layer stays in float: with three channels, no back end's integer convolution is faster.
        pixels = {
            node.output[0]
            for cast in self._readers[TILES]
            for node in self._readers[cast.output[0]]
            if node.op_type == "Transpose"
        }
        self.layers = [
            layer
            for layer in network.inner_layers()
            if layer.output[0] not in float_layers
            and (layer.op_type == "Conv" or scheme.patches)
            and layer.input[0] not in pixels
        ]
        self.group_of: dict[str, list[str]] = {}
        self.before_silu: set[str] = set()
        self.moved: set[str] = set()
        for layer in self.layers:
            self._add(layer.input[0])
            if scheme.every_tensor and layer.op_type == "Conv":
                self._add_outputs(layer.output[0])

    def _add(self, name: str) -> None:
        """A tensor, and those that lead to it from the layers before."""
        if name in self.group_of:
            return
        self.group_of[name] = [name]
        node = self._graph.producer(name, *MOVES, "Add")
        inputs = [] if node is None else self._network.data_inputs(node)
        if node is None or any(source in self._graph.constants for source in inputs):
            return
        for source in inputs:
            if node.op_type != "Add":
                self.moved.add(name)
                self._add(source)
                self._join(name, source)
            elif self._scheme.every_tensor or len(self._readers[source]) > 1:
                self._add(source)  # the other side of a residual sum is fused into its convolution

    def _add_outputs(self, name: str) -> None:
        self._add(name)
        readers = {node.op_type: node for node in self._readers[name]}
        if len(self._readers[name]) == 2 and readers.keys() == {"Sigmoid", "Mul"}:
            self.before_silu.add(name)
            self._add(readers["Sigmoid"].output[0])
            self._add(readers["Mul"].output[0])

    def _join(self, ours: str, theirs: str) -> None:
        group, other = self.group_of[ours], self.group_of[theirs]
        if group is not other:
            group += other
            self.group_of.update(dict.fromkeys(other, group))
