"""Finds a YOLO head in a graph by its structure, and rebuilds its decoding for any input size."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from onnx import NodeProto

from skytile_edge.sizes import Size
from skytile_export.graphs.candidates import Level, oriented_boxes, turned
from skytile_export.graphs.graph import Array, Graph
from skytile_export.graphs.layers import Layer, layer_making
from skytile_export.graphs.sparse import Patches, by_cell, gather_cells, patches_win

_SCREEN_TAIL = 8

Screen = Array
"""A 3×3 filter on a level's features, as 9 taps × channels."""
HeadMaps = dict[int, list[tuple[str, Array]]]
"""By stride: the outputs of a graph's last convolutions, and their values in one run."""


@dataclass(frozen=True)
class HeadLevel(ABC):
    """One level of a head whose decoding skytile can write at any input size."""

    stride: int
    classes: int
    maps: tuple[str, ...]
    """The outputs of its last convolutions."""

    def cells(self, input_size: Size) -> int:
        return math.prod(map_size(input_size, self.stride))

    def is_sparse(self, input_size: Size, keep: int) -> bool:
        return False

    @abstractmethod
    def build(self, graph: Graph, input_size: Size, keep: int) -> Level: ...


Head = Sequence[HeadLevel]


@dataclass(frozen=True)
class FreeLevel(HeadLevel):
    """One level of an anchor-free head (YOLOv5u, v8, 11, 26). Its maps: boxes, classes, any angles."""

    branch: tuple[Layer, ...]
    """The layers that serve the boxes alone."""
    class_branch: tuple[Layer, ...]
    angle_branch: tuple[Layer, ...] | None
    """Where the boxes are oriented."""
    is_angle_squashed: bool
    """The angle is (sigmoid - 0.25) · π, and not the raw value."""

    @property
    def class_map(self) -> str:
        return self.maps[1]

    @property
    def features(self) -> str:
        """The map that both branches start from, if there is one."""
        return self.branch[0].source if self.branch[0].source == self.class_branch[0].source else ""

    def is_sparse(self, input_size: Size, keep: int) -> bool:
        return patches_win(self.branch, keep, self.cells(input_size))

    def is_worth_screening(self, input_size: Size, keep: int) -> bool:
        cells = self.cells(input_size)
        return patches_win(self.class_branch, keep, cells) and patches_win(self.branch, keep, cells)

    def build(self, graph: Graph, input_size: Size, keep: int) -> Level:
        cells = self.cells(input_size)
        scores = graph.op("Reshape", self.class_map, [0, self.classes, cells])

        def boxes_at(chosen: str | None) -> str:
            patches = None
            if chosen and self.is_sparse(input_size, keep):
                patches = Patches(graph, map_size(input_size, self.stride), chosen)
            return self._decode(graph, input_size, chosen, patches)

        return Level(scores, True, cells, keep, boxes_at)

    def build_screened(self, graph: Graph, input_size: Size, keep: int, screen: Screen) -> Level:
        """The screen chooses the cells, and both branches run on their patches alone."""
        cells = graph.top_k(_guesses(graph, self.features, screen), keep)[1]
        patches = Patches(graph, map_size(input_size, self.stride), cells)
        scores = graph.op("Transpose", patches.through(self.class_branch), perm=[0, 2, 1])
        # Cells beyond the screen are never scored. If its last choices still fire, some of those would too.
        tail = graph.slice(graph.reduce("ReduceMax", scores, 1), 1, keep - max(1, keep // _SCREEN_TAIL), keep)
        boxes = self._decode(graph, input_size, cells, patches)
        return Level(scores, True, keep, keep, lambda _: boxes, stands_for_rest=tail)

    def _decode(self, graph: Graph, input_size: Size, cells: str | None, patches: Patches | None) -> str:
        """With `patches`, the branches run on those alone. Otherwise the cells are read off whole maps."""

        def at_cells(name: str, branch: Sequence[Layer]) -> str:
            if patches:
                return patches.through(branch)
            return gather_cells(graph, by_cell(graph, name, self.cells(input_size)), cells)

        sides, bins = at_cells(self.maps[0], self.branch), len(self.branch[-1].weight) // 4
        if bins > 1:  # each side is a distribution over distances, and its mean is the distance
            shares = graph.op("Softmax", graph.op("Reshape", sides, [0, 0, 4, bins]), axis=-1)
            sides = graph.op(
                "ReduceSum", graph.op("Mul", shares, np.arange(bins, dtype=float)), [-1], keepdims=0
            )
        centres = rows_at(graph, (grid_of(input_size, self.stride) + 0.5) * self.stride, cells)
        outward = graph.op("Mul", sides, np.array([-1.0, -1.0, 1.0, 1.0]) * self.stride)
        if self.angle_branch is None:
            return graph.op("Add", graph.op("Concat", centres, centres, axis=-1), outward)
        angle = at_cells(self.maps[2], self.angle_branch)
        if self.is_angle_squashed:
            angle = graph.op("Mul", graph.op("Sub", graph.op("Sigmoid", angle), 0.25), np.pi)
        # The sides are measured along the box's own axes, so its centre's offset turns with it.
        near, far = graph.slice(outward, 2, 0, 2), graph.slice(outward, 2, 2, 4)
        offset = turned(graph, graph.op("Mul", graph.op("Add", near, far), 0.5), angle)
        xywh = graph.op("Concat", graph.op("Add", centres, offset), graph.op("Sub", far, near), axis=2)
        return oriented_boxes(graph, xywh, angle)


def head_maps(graph: Graph, output: str, feed: dict[str, Array]) -> HeadMaps:
    """Empty where the graph does not end in convolutions on maps of its input."""
    ends = _last_convolutions(graph, output)
    layers = [layer_making(graph, name) for name in ends]
    if not ends or not all(layer and layer.keeps_size for layer in layers):
        return {}
    (image,) = feed.values()
    by_stride: HeadMaps = {}
    for name, values in zip(ends, graph.evaluate(ends, feed), strict=True):
        stride = image.shape[2] // values.shape[2]
        if (values.shape[2] * stride, values.shape[3] * stride) != image.shape[2:]:
            return {}
        by_stride.setdefault(stride, []).append((name, values))
    return by_stride


def free_levels(graph: Graph, output: str, maps: HeadMaps, has_more: bool) -> list[FreeLevel]:
    """Finest first. With `has_more`, any branch after the first two is for masks or keypoints.

    A match is only a candidate: the caller must compare the rebuilt decoding with the graph's own.
    """
    sines = [node.input[0] for node in decoding(graph, output) if node.op_type == "Sin"]
    angle = min(sines, key=lambda name: len(decoding(graph, name)), default="")  # NMS takes a sine too
    angle_maps = _last_convolutions(graph, angle)
    is_squashed = any(node.op_type == "Sigmoid" for node in decoding(graph, angle))
    levels = []
    for stride, found in sorted(maps.items()):
        others = [(name, values.shape[1]) for name, values in found if name not in angle_maps]
        angles = [name for name, _ in found if name in angle_maps]
        has_branches = len(others) >= 2 if has_more else len(others) == 2
        if not has_branches or others[0][1] % 4 or len(angles) != (1 if angle else 0):
            return []
        (box_map, _), (class_map, classes) = others[:2]
        branches = _own_layers(graph, box_map, class_map), _own_layers(graph, class_map, box_map)
        turning = _own_layers(graph, angles[0], box_map) if angle else None
        levels.append(
            FreeLevel(stride, classes, (box_map, class_map, *angles), *branches, turning, is_squashed)
        )
    return levels


def decoding(graph: Graph, output: str) -> list[NodeProto]:
    """The nodes between the last convolutions and the output."""
    return [node for node in _back_to_convolutions(graph, output) if not _is_layer(graph, node)]


def _last_convolutions(graph: Graph, output: str) -> list[str]:
    """In the order that the decoding joins them: boxes, then classes."""
    return [node.output[0] for node in _back_to_convolutions(graph, output) if _is_layer(graph, node)]


def _back_to_convolutions(graph: Graph, output: str) -> Iterator[NodeProto]:
    seen: set[str] = set()
    stack = [output]
    while stack:
        name = stack.pop()
        node = graph.producers.get(name)
        if node is None or name in seen or node.op_type == "Shape":
            continue
        seen.add(name)
        yield node
        if not _is_layer(graph, node):
            stack += reversed(node.input)


def _is_layer(graph: Graph, node: NodeProto) -> bool:
    """The convolution that takes the mean of a side's distribution is part of the decoding."""
    return node.op_type == "Conv" and not graph.producer(node.input[0], "Softmax", "Transpose")


def _guesses(graph: Graph, features: str, screen: Screen) -> str:
    """B × cells. Each tap is a channel, since a CPU computes one output channel no faster than sixteen."""
    taps = graph.op("Conv", features, screen[:, :, None, None])
    shifted = graph.op("Conv", taps, np.eye(9).reshape(9, 1, 3, 3), group=9, pads=[1] * 4)
    return graph.op("Reshape", graph.reduce("ReduceSum", shifted, 1), [0, -1])


def _own_layers(graph: Graph, tensor: str, other_map: str) -> tuple[Layer, ...]:
    shared = {name for node in graph.needed([other_map]) for name in node.output}
    branch: list[Layer] = []
    while tensor not in shared and (layer := layer_making(graph, tensor)) and layer.keeps_size:
        branch.insert(0, layer)
        tensor = layer.source
    return tuple(branch)


def map_size(input_size: Size, stride: int) -> Size:
    return input_size[0] // stride, input_size[1] // stride


def grid_of(input_size: Size, stride: int) -> Array:
    """cells × 2: the column and row of each cell."""
    rows, columns = np.mgrid[: input_size[1] // stride, : input_size[0] // stride]
    return np.column_stack([columns.ravel(), rows.ravel()]).astype(np.float32)


def rows_at(graph: Graph, table: Array, cells: str | None) -> str:
    return graph.op("Gather", table, cells) if cells else graph.constant(table[None])
