"""Folds YOLO-World's prompts into its class branch, which then is any YOLO's and can be screened."""

import numpy as np
from onnx import NodeProto

from skytile_export.graphs.graph import Array, Graph, attribute
from skytile_export.graphs.heads import decoding
from skytile_export.graphs.layers import layer_making


def fold_prompts(graph: Graph, output: str, feed: dict[str, Array]) -> bool:
    """In place; False where there is nothing to fold.

    A 1×1 convolution gives each cell an embedding, and its logits are scale × (prompts · embedding) + shift.
    """
    folded = False
    for shifted in [node for node in decoding(graph, output) if node.op_type == "Add"]:
        scaled = graph.producer(shifted.input[0], "Mul")
        if scaled is None:
            continue
        product = graph.producer(_unshaped(graph, scaled.input[0]), "MatMul", "Einsum")
        if product is None:
            continue
        for embedding, text in (product.input, product.input[::-1]):
            embedding = _unshaped(graph, embedding)
            norm = graph.producer(embedding, "BatchNormalization")
            layer = layer_making(graph, norm.input[0] if norm else embedding)
            if layer is None or layer.activation or layer.kernel > 1:
                continue
            prompts, scale, shift = (
                graph.constants[name] if name in graph.constants else graph.evaluate([name], feed)[0]
                for name in (text, scaled.input[1], shifted.input[1])
            )
            weight, bias = _normalised(graph, norm, layer.weight[:, :, 0, 0], layer.bias)
            prompts = prompts[0] * scale.item()
            weight, bias = (prompts @ weight)[:, :, None, None], prompts @ bias + shift.item()
            layer.convolve(graph, layer.source, weight, bias, out=shifted.output[0])
            folded = True
    return folded


def _unshaped(graph: Graph, tensor: str) -> str:
    while node := graph.producer(tensor, "Reshape"):
        tensor = node.input[0]
    return tensor


def _normalised(graph: Graph, norm: NodeProto | None, weight: Array, bias: Array) -> tuple[Array, Array]:
    if norm is None:
        return weight, bias
    gain, offset, mean, variance = (graph.constants[name] for name in norm.input[1:])
    gain = gain / np.sqrt(variance + attribute(norm, "epsilon", 1e-5))
    return weight * gain[:, None], (bias - mean) * gain + offset
