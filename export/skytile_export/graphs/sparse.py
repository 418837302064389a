"""Runs a branch of a detection head on a few cells of its map, with the same result as on all of them.

Each cell's patch of features is gathered, and each convolution becomes one matrix product over the
patches. Whatever lies outside the map is zeroed before every convolution, as its padding would be.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

from skytile_edge.sizes import Size
from skytile_export.graphs.graph import Array, Graph
from skytile_export.graphs.layers import Layer

_GATHER_OVERHEAD = 1.25  # patches must win by this much in multiply-adds to win in time


def reach(branch: Sequence[Layer]) -> int:
    """How many cells to each side one output of the branch depends on."""
    return sum(layer.kernel // 2 for layer in branch)


def patches_win(branch: Sequence[Layer], keep: int, cells: int) -> bool:
    """Whether `keep` cells, each on its own, take fewer multiply-adds than a whole map of `cells`."""
    patch_cost = sum(
        layer.weight.size * layer.groups * (2 * reach(branch[index + 1 :]) + 1) ** 2
        for index, layer in enumerate(branch)
    )
    return keep * patch_cost * _GATHER_OVERHEAD < cells * sum(layer.weight.size for layer in branch)


def by_cell(graph: Graph, feature_map: str, cells: int) -> str:
    """B × C × H × W as B × cells × C."""
    return graph.op("Reshape", graph.op("Transpose", feature_map, perm=[0, 2, 3, 1]), [0, cells, -1])


def gather_cells(graph: Graph, values: str, cells: str | None) -> str:
    """From B × cells × C, the rows named by B × ... indices; or all of them, for None."""
    if cells is None:
        return values
    return graph.op("GatherND", values, graph.op("Unsqueeze", cells, [-1]), batch_dims=1)


class Patches:
    """The patches around B × K flat cell indices of a map. Branches with one input share its gathering."""

    def __init__(self, graph: Graph, size: Size, cells: str) -> None:
        self._graph, self._size = graph, size
        self._centres = graph.op("Unsqueeze", cells, [-1])
        self._row = graph.op("Div", self._centres, size[0])
        self._column = graph.op("Sub", self._centres, graph.op("Mul", self._row, size[0]))
        self._gathered, self._unfolded = cache(self._gather), cache(self._unfold)

    def through(self, branch: Sequence[Layer]) -> str:
        """The branch's output at the cells: B × K × C."""
        graph, radius = self._graph, reach(branch)
        patches = self._gathered(branch[0].source, radius)
        for layer in branch:
            if layer.kernel > 1:
                patches = self._unfolded(patches, radius, layer.kernel)
            patches = layer.activate(
                graph, graph.op("Add", graph.op("MatMul", patches, _matrix(layer)), layer.bias)
            )
            radius -= layer.kernel // 2
        return graph.op("Squeeze", patches, [2])

    def _gather(self, source: str, radius: int) -> str:
        """B × K × positions × C."""
        graph, (width, height), (dy, dx) = self._graph, self._size, _offsets(radius)
        # An index off the map is clamped onto it; what it fetches is zeroed with the rest of the outside.
        around = graph.op(
            "Min", graph.op("Max", graph.op("Add", self._centres, dy * width + dx), 0), width * height - 1
        )
        return gather_cells(graph, by_cell(graph, source, width * height), around)

    def _unfold(self, patches: str, radius: int, kernel: int) -> str:
        """For each output position of a convolution, all the values that it reads."""
        graph, inner = self._graph, radius - kernel // 2
        patches = graph.op("Mul", patches, self._inside(radius))
        if inner:
            patches = graph.op("Gather", patches, _taps(radius, kernel), axis=2)
        return graph.op("Reshape", patches, [0, 0, (2 * inner + 1) ** 2, -1])

    def _inside(self, radius: int) -> str:
        """B × K × positions × 1: 1 where a position of the patch is on the map, else 0."""
        graph, centres, on_map = self._graph, (self._row, self._column), []
        for centre, offsets, length in zip(centres, _offsets(radius), self._size[::-1], strict=True):
            padded = np.pad(np.ones(length), radius)[:, None]
            on_map.append(graph.op("Gather", padded, graph.op("Add", centre, offsets + radius)))
        return graph.op("Mul", *on_map)


def _offsets(radius: int) -> tuple[Array, Array]:
    dy, dx = np.mgrid[-radius : radius + 1, -radius : radius + 1]
    return dy.ravel(), dx.ravel()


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
