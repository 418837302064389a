"""Reads a bundle's graph for OpenVINO, in the shape in which it copies least. No result changes."""

from typing import Any

from skytile_edge.formats.manifest import CLASS_MASK, TILES
from skytile_edge.libraries import library


def read_model(core: Any, content: bytes, tiles_shape: list[int]) -> Any:
    """`TILES` may come out as a float input."""
    model = core.read_model(content)
    model.reshape({TILES: tiles_shape})
    nodes = model.get_ops()
    # OpenVINO reads an input that has a default as a constant.
    if mask := next((node for node in nodes if CLASS_MASK in node.output(0).get_names()), None):
        _feed(model, mask, CLASS_MASK)
    # It would move the cast behind the transposition, which it then could not skip.
    tiles = model.input(TILES).get_node()
    readers = _readers(tiles)
    if [node.get_type_name() for node in readers] == ["Convert"]:
        model.remove_parameter(tiles)
        _feed(model, readers[0], TILES)
    for node in nodes:
        if node.get_type_name() == "Transpose":
            _flatten_before_transposing(node)
    model.validate_nodes_and_infer_types()
    return model


def _feed(model: Any, node: Any, name: str) -> None:
    """Put a float input in a node's place."""
    ov = library("openvino")
    given = ov.op.Parameter(ov.Type.f32, node.get_output_partial_shape(0))
    _replace(node, given)
    given.output(0).get_tensor().set_names({name})
    model.add_parameters([given])


def _flatten_before_transposing(node: Any) -> None:
    """Its maps lie channels last already, but it sees that only when the two steps come in this order."""
    order, shape = node.input_value(1).get_node(), node.get_input_partial_shape(0)
    if order.get_type_name() != "Constant" or order.data.tolist() != [0, 2, 3, 1] or shape.is_dynamic:
        return
    ops, (batch, channels, height, width) = library("openvino.opset13"), shape.to_shape()
    for reader in _readers(node):
        wanted = library("openvino").PartialShape([batch, height * width, channels])
        if reader.get_type_name() == "Reshape" and reader.get_output_partial_shape(0) == wanted:
            flat = ops.reshape(node.input_value(0), [batch, channels, height * width], False)
            _replace(reader, ops.transpose(flat, [0, 2, 1]))


def _readers(node: Any) -> list[Any]:
    return [reader.get_node() for reader in node.output(0).get_target_inputs()]


def _replace(node: Any, other: Any) -> None:
    for reader in node.output(0).get_target_inputs():
        reader.replace_source_output(other.output(0))
