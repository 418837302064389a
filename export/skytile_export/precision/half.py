"""FP16 as casts in the file. Inputs, outputs, normalisation, softmax and box arithmetic stay FP32."""

from collections.abc import Collection

import numpy as np
import onnx
from onnx import TensorProto

from skytile_export.precision.network import Network

_LARGEST = float(np.finfo(np.float16).max)


def to_half(model: onnx.ModelProto, float_layers: Collection[str] = ()) -> onnx.ModelProto:
    """`float_layers` are named by their outputs."""
    network = Network(model)
    graph = network.graph
    layers = [layer for layer in network.layers if layer.output[0] not in float_layers]
    nodes = [(node, network.data_inputs(node)) for node in (*layers, *network.leading_to(layers))]
    halves = {name: graph.detach(name) for node, _ in nodes for name in list(node.output) if name}
    for name, half in halves.items():
        graph.op("Cast", half, to=TensorProto.FLOAT, out=name)  # it is dropped where no FP32 node reads it
    for node, inputs in nodes:
        for name in inputs:
            if name in graph.constants and name not in halves:
                halves[name] = graph.typed(graph.constants[name].clip(-_LARGEST, _LARGEST), np.float16)
            elif name not in halves:
                halves[name] = graph.op("Cast", name, to=TensorProto.FLOAT16)
        node.input[:] = [halves[name] if name in inputs else name for name in node.input]
    return network.to_model()
