"""Finds a YOLO head in a graph by its structure, and rebuilds its decoding for any input size."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from skytile_edge.tiling.plan import Size
from skytile_export.rewrite.candidates import Level, corners
from skytile_export.rewrite.graph import Array, Graph
from skytile_export.rewrite.layers import Layer, layer_making
from skytile_export.rewrite.sparse import Patches, by_cell, dense_cost, gather_cells, patch_cost

_GATHER_OVERHEAD = 1.25  # patches must win by this much in multiply-adds to win in time
_SCREEN_TAIL = 8

Screen = Array
"""A 3×3 filter on a level's features, as 9 taps × channels."""


@dataclass(frozen=True)
class FreeLevel:
    """One level of an anchor-free head (YOLOv5u, v8, 11, 26): a box branch and a class branch."""

    stride: int
    box_map: str
    class_map: str
    classes: int
    branch: tuple[Layer, ...]
    """The layers that serve `box_map` alone."""
    class_branch: tuple[Layer, ...]

    @property
    def maps(self) -> tuple[str, ...]:
        return self.box_map, self.class_map

    @property
    def features(self) -> str:
        """The map that both branches start from, if there is one."""
        return self.branch[0].source if self.branch[0].source == self.class_branch[0].source else ""

    def cells(self, input_size: Size) -> int:
        return (input_size[0] // self.stride) * (input_size[1] // self.stride)

    def is_sparse(self, input_size: Size, keep: int) -> bool:
        return _wins(self.branch, keep, self.cells(input_size))

    def is_worth_screening(self, input_size: Size, keep: int) -> bool:
        return _wins(self.class_branch, keep, self.cells(input_size)) and self.is_sparse(input_size, keep)

    def build(self, graph: Graph, input_size: Size, keep: int) -> Level:
        cells = self.cells(input_size)
        scores = graph.op("Reshape", self.class_map, [0, self.classes, cells])
        return Level(scores, True, cells, keep, partial(self._boxes_at, graph, input_size, keep))

    def build_screened(self, graph: Graph, input_size: Size, keep: int, screen: Screen) -> Level:
        """The screen chooses the cells, and both branches run on their patches alone."""
        size = input_size[0] // self.stride, input_size[1] // self.stride
        cells = graph.top_k(_guesses(graph, self.features, size, screen), keep)[1]
        patches = Patches(graph, size, cells)
        scores = graph.op("Transpose", patches.through(self.class_branch), perm=[0, 2, 1])
        # Cells beyond the screen are never scored. If its last choices still fire, some of those would too.
        tail = graph.slice(graph.reduce("ReduceMax", scores, 1), 1, keep - max(1, keep // _SCREEN_TAIL), keep)
        boxes = self._decode(graph, size, patches.through(self.branch), cells)
        return Level(scores, True, keep, keep, lambda _: boxes, stands_for_rest=tail)

    def _boxes_at(self, graph: Graph, input_size: Size, keep: int, cells: str | None) -> str:
        size = input_size[0] // self.stride, input_size[1] // self.stride
        if cells is not None and self.is_sparse(input_size, keep):
            return self._decode(graph, size, Patches(graph, size, cells).through(self.branch), cells)
        sides = by_cell(graph, self.box_map, size)
        return self._decode(graph, size, gather_cells(graph, sides, cells) if cells else sides, cells)

    def _decode(self, graph: Graph, size: Size, sides: str, cells: str | None) -> str:
        bins = len(self.branch[-1].weight) // 4
        if bins > 1:  # each side is a distribution over distances, and its mean is the distance
            shares = graph.op("Softmax", graph.op("Reshape", sides, [0, 0, 4, bins]), axis=-1)
            sides = graph.op(
                "ReduceSum", graph.op("Mul", shares, np.arange(bins, dtype=float)), [-1], keepdims=0
            )
        centres = _rows_at(graph, (_grid(size) + 0.5) * self.stride, cells)
        outward = graph.op("Mul", sides, np.array([-1.0, -1.0, 1.0, 1.0]) * self.stride)
        return graph.op("Add", graph.op("Concat", centres, centres, axis=-1), outward)


@dataclass(frozen=True)
class AnchorLevel:
    """One level of a classic YOLOv5 head: a single 1×1 convolution, so it has no box branch to skip."""

    stride: int
    raw_map: str
    classes: int
    anchors_px: tuple[tuple[float, float], ...]

    @property
    def maps(self) -> tuple[str, ...]:
        return (self.raw_map,)

    def cells(self, input_size: Size) -> int:
        return (input_size[0] // self.stride) * (input_size[1] // self.stride) * len(self.anchors_px)

    def is_sparse(self, input_size: Size, keep: int) -> bool:
        return False

    def build(self, graph: Graph, input_size: Size, keep: int) -> Level:
        cells, fields = self.cells(input_size), 5 + self.classes
        by_anchor = graph.op("Reshape", self.raw_map, [0, len(self.anchors_px), fields, -1])
        by_field = graph.op(
            "Reshape", graph.op("Transpose", by_anchor, perm=[0, 2, 1, 3]), [0, fields, cells]
        )
        values = graph.op("Sigmoid", by_field)
        scores = graph.op("Mul", graph.slice(values, 1, 5, fields), graph.slice(values, 1, 4, 5))
        return Level(scores, False, cells, keep, partial(self._boxes_at, graph, input_size, values))

    def _boxes_at(self, graph: Graph, input_size: Size, values: str, cells: str | None) -> str:
        grid = _grid((input_size[0] // self.stride, input_size[1] // self.stride))
        raw = graph.op("Transpose", graph.slice(values, 1, 0, 4), perm=[0, 2, 1])
        raw = gather_cells(graph, raw, cells) if cells else raw
        origins = _rows_at(graph, (np.tile(grid, (len(self.anchors_px), 1)) - 0.5) * self.stride, cells)
        anchors = _rows_at(graph, 4.0 * np.repeat(self.anchors_px, len(grid), axis=0), cells)
        centre = graph.op("Add", graph.op("Mul", graph.slice(raw, 2, 0, 2), 2.0 * self.stride), origins)
        root = graph.slice(raw, 2, 2, 4)
        size = graph.op("Mul", graph.op("Mul", root, root), anchors)
        return corners(graph, graph.op("Concat", centre, size, axis=2))


Head = Sequence[FreeLevel | AnchorLevel]


def find_head(graph: Graph, output: str, feed: dict[str, Array]) -> Head:
    """The levels of the head behind `output`, finest first; none if it is not shaped like a YOLO head.

    A match is only a candidate: the caller must compare the rebuilt decoding with the graph's own.
    """
    ends = _last_convolutions(graph, output)
    layers = [layer_making(graph, name) for name in ends]
    if not ends or not all(layer and layer.keeps_size for layer in layers):
        return []
    decoded, *maps = graph.evaluate([output, *ends], feed)
    (image,) = feed.values()
    by_stride: dict[int, list[tuple[str, Array]]] = {}
    for name, values in zip(ends, maps, strict=True):
        stride = image.shape[2] // values.shape[2]
        if (values.shape[2] * stride, values.shape[3] * stride) != image.shape[2:]:
            return []
        by_stride.setdefault(stride, []).append((name, values))
    if all(len(found) == 1 for found in by_stride.values()):
        return _anchor_levels({stride: found[0] for stride, found in by_stride.items()}, decoded)
    if all(len(found) == 2 and found[0][1].shape[1] % 4 == 0 for found in by_stride.values()):
        return [
            FreeLevel(
                stride,
                box_map,
                class_map,
                scores.shape[1],
                _own_layers(graph, box_map, class_map),
                _own_layers(graph, class_map, box_map),
            )
            for stride, ((box_map, _), (class_map, scores)) in sorted(by_stride.items())
        ]
    return []


def _last_convolutions(graph: Graph, output: str) -> list[str]:
    """The convolutions nearest the output, in the order that the decoding joins them: boxes, then classes."""
    found: list[str] = []
    seen: set[str] = set()
    stack = [output]
    while stack:
        name = stack.pop()
        node = graph.producers.get(name)
        if node is None or name in seen or node.op_type == "Shape":
            continue
        seen.add(name)
        # The convolution that takes the mean of a side's distribution is part of the decoding.
        if node.op_type == "Conv" and not graph.producer(node.input[0], "Softmax", "Transpose"):
            found.append(name)
        else:
            stack += reversed(node.input)
    return found


def _guesses(graph: Graph, features: str, size: Size, screen: Screen) -> str:
    """B × cells. Each tap is a channel, since a CPU computes one output channel no faster than sixteen."""
    taps = graph.op("Conv", features, screen[:, :, None, None])
    shifted = graph.op("Conv", taps, np.eye(9).reshape(9, 1, 3, 3), group=9, pads=[1] * 4)
    return graph.op("Reshape", graph.reduce("ReduceSum", shifted, 1), [0, -1])


def _wins(branch: Sequence[Layer], keep: int, cells: int) -> bool:
    return keep * patch_cost(branch) * _GATHER_OVERHEAD < cells * dense_cost(branch)


def _own_layers(graph: Graph, tensor: str, other_map: str) -> tuple[Layer, ...]:
    shared = {name for node in graph.needed([other_map]) for name in node.output}
    branch: list[Layer] = []
    while tensor not in shared and (layer := layer_making(graph, tensor)) and layer.keeps_size:
        branch.insert(0, layer)
        tensor = layer.source
    return tuple(branch)


def _anchor_levels(maps: dict[int, tuple[str, Array]], decoded: Array) -> list[AnchorLevel]:
    """Read the anchors off one run, where each size is anchor × (2 · sigmoid(raw))²."""
    fields = decoded.shape[-1]
    if decoded.ndim != 3 or fields < 6 or sum(raw.size for _, raw in maps.values()) != decoded.size:
        return []
    levels, first = [], 0
    for stride, (name, raw) in maps.items():
        if raw.shape[1] % fields:
            return []
        by_anchor = raw[0].reshape(-1, fields, raw.shape[2] * raw.shape[3]).transpose(0, 2, 1)
        count = by_anchor.shape[0] * by_anchor.shape[1]
        sizes = decoded[0, first : first + count, 2:4].reshape(len(by_anchor), -1, 2)
        anchors = sizes.sum(axis=1) / ((1 + np.tanh(by_anchor[:, :, 2:4] / 2)) ** 2).sum(axis=1)
        levels.append(AnchorLevel(stride, name, fields - 5, tuple((w, h) for w, h in anchors.tolist())))
        first += count
    return sorted(levels, key=lambda level: level.stride)


def _grid(size: Size) -> Array:
    """cells × 2: the column and row of each cell."""
    rows, columns = np.mgrid[: size[1], : size[0]]
    return np.column_stack([columns.ravel(), rows.ravel()]).astype(np.float32)


def _rows_at(graph: Graph, table: Array, cells: str | None) -> str:
    return graph.op("Gather", table, cells) if cells else graph.constant(table[None])
