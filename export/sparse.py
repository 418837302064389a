"""Runs a branch of a detection head on a few cells of its map, with the same result as on all of them.

Each cell's patch of features is gathered, and each convolution becomes one matrix product over the
patches. Whatever lies outside the map is zeroed before every convolution, as its padding would be.
"""

from collections.abc import Sequence

import numpy as np

from edge.tiles import Size
from export.graph import Array, Graph
from export.layers import Layer


def reach(branch: Sequence[Layer]) -> int:
    """How many cells to each side one output of the branch depends on."""
    return sum(layer.kernel // 2 for layer in branch)


def break_even(branch: Sequence[Layer]) -> float:
    """The share of a map's cells at which patches cost as many multiply-adds as the whole map."""
    patch = sum(
        layer.weight.size * layer.groups * (2 * reach(branch[index + 1 :]) + 1) ** 2
        for index, layer in enumerate(branch)
    )
    return sum(layer.weight.size for layer in branch) / patch


def by_cell(graph: Graph, feature_map: str, size: Size) -> str:
    """B × C × H × W as B × cells × C."""
    return graph.op(
        "Reshape", graph.op("Transpose", feature_map, perm=[0, 2, 3, 1]), [0, size[0] * size[1], -1]
    )


def gather_cells(graph: Graph, values: str, cells: str) -> str:
    """From B × cells × C, the rows named by B × ... indices."""
    return graph.op("GatherND", values, graph.op("Unsqueeze", cells, [-1]), batch_dims=1)


def branch_at(graph: Graph, branch: Sequence[Layer], size: Size, cells: str) -> str:
    """The branch's output, B × K × C, at B × K flat cell indices of a map of this size."""
    width, height = size
    centres = graph.op("Unsqueeze", cells, [-1])
    row = graph.op("Div", centres, width)
    column = graph.op("Sub", centres, graph.op("Mul", row, width))

    radius = reach(branch)
    dy, dx = _offsets(radius)
    # An index off the map is clamped onto it; what it fetches is zeroed with the rest of the outside.
    around = graph.op(
        "Min", graph.op("Max", graph.op("Add", centres, dy * width + dx), 0), width * height - 1
    )
    patches = gather_cells(graph, by_cell(graph, branch[0].source, size), around)  # B × K × positions × C
    for layer in branch:
        inner = radius - layer.kernel // 2
        if inner < radius:
            patches = graph.op("Mul", patches, _inside(graph, row, column, size, radius))
            if inner:
                patches = graph.op("Gather", patches, _taps(radius, layer.kernel), axis=2)
            patches = graph.op("Reshape", patches, [0, 0, (2 * inner + 1) ** 2, -1])
        patches = layer.activate(
            graph, graph.op("Add", graph.op("MatMul", patches, _matrix(layer)), layer.bias)
        )
        radius = inner
    return graph.op("Squeeze", patches, [2])


def _offsets(radius: int) -> tuple[Array, Array]:
    dy, dx = np.mgrid[-radius : radius + 1, -radius : radius + 1]
    return dy.ravel(), dx.ravel()


def _inside(graph: Graph, row: str, column: str, size: Size, radius: int) -> str:
    """B × K × positions × 1: 1 where a position of the patch is on the map, else 0."""
    on_map = [
        graph.op(
            "Gather", np.pad(np.ones(length), radius)[:, None], graph.op("Add", centre, offsets + radius)
        )
        for centre, offsets, length in zip((row, column), _offsets(radius), size[::-1], strict=True)
    ]
    return graph.op("Mul", *on_map)


def _taps(radius: int, kernel: int) -> Array:
    """For each output position of an unpadded convolution over a patch, the positions that it reads."""
    positions = np.arange((2 * radius + 1) ** 2).reshape(2 * radius + 1, -1)
    return np.lib.stride_tricks.sliding_window_view(positions, (kernel, kernel)).ravel()


def _matrix(layer: Layer) -> Array:
    """The weights as (taps × input channels) × output channels; groups become blocks of the diagonal."""
    outputs, per_group = layer.weight.shape[:2]
    full = np.zeros((outputs, layer.groups, per_group, layer.kernel, layer.kernel), np.float32)
    full[np.arange(outputs), np.arange(outputs) // (outputs // layer.groups)] = layer.weight
    return full.reshape(outputs, -1, layer.kernel**2).transpose(2, 1, 0).reshape(-1, outputs)
