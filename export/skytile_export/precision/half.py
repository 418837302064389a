"""FP16 as casts in the file. Inputs, outputs, normalisation and box arithmetic stay FP32."""

from collections.abc import Collection

import numpy as np
import onnx
from onnx import TensorProto

from skytile_export.precision.network import Network
from skytile_export.precision.transformer import transformer_nodes

_LARGEST = float(np.finfo(np.float16).max)


def to_half(
    model: onnx.ModelProto, float_layers: Collection[str] = (), too_large: frozenset[str] = frozenset()
) -> onnx.ModelProto:
    """`float_layers` are named by their outputs. Quantised layers and their activations stay as they are.

    So does any of a transformer's nodes that reads or writes a tensor that is `too_large`.
    """
    network = Network(model)
    graph = network.graph
    layers = [layer for layer in network.layers if layer.output[0] not in float_layers]
    quantised = [node for node in graph.needed(network.outputs) if network.is_quantised(node)]
    between = network.leading_to(layers)
    if quantised:  # a cast between a layer and its activation would keep a builder from fusing the two
        fused = {id(node) for node in network.activations(quantised)}
        inner = {id(node): node for node in (*between, *network.activations(layers))}
        between = [node for key, node in inner.items() if key not in fused]
    linears = [layer for layer in network.linears if layer.output[0] not in float_layers]
    chosen = {id(node): node for node in (*layers, *between, *transformer_nodes(network, linears))}
    nodes = [
        (node, network.data_inputs(node))
        for node in chosen.values()
        if too_large.isdisjoint((*node.input, *node.output))
    ]
    halves = {name: graph.detach(name) for node, _ in nodes for name in list(node.output) if name}
    for name, half in halves.items():
        graph.op("Cast", half, to=TensorProto.FLOAT, out=name)  # it is dropped where no FP32 node reads it
    for node, inputs in nodes:
        for name in inputs:
            if name in graph.constants and name not in halves:
                halves[name] = graph.constant(graph.constants[name].clip(-_LARGEST, _LARGEST), np.float16)
            elif name not in halves:
                halves[name] = graph.op("Cast", name, to=TensorProto.FLOAT16)
        node.input[:] = [halves[name] if name in inputs else name for name in node.input]
    return network.to_model()
