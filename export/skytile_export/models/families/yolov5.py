"""Classic YOLOv5, with anchors and an objectness score."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from skytile_edge.boxes import Floats
from skytile_edge.sizes import Size
from skytile_export.graphs.candidates import Level, corners
from skytile_export.graphs.graph import END, Array, Graph
from skytile_export.graphs.heads import HeadLevel, HeadMaps, grid_of, rows_at
from skytile_export.graphs.sparse import gather_cells
from skytile_export.models.adapter import Adapter, Probe, best_class, rows_of

_ANCHORS = 3


def adapt(probe: Probe) -> Adapter | None:
    if probe.first.ndim != 3:
        return None
    _, rows, columns = probe.first.shape
    head = _levels(probe.maps, probe.first)
    is_declared = (
        "stride" in probe.file.metadata
        and columns == 5 + len(probe.stated_names) > 5
        and probe.has_cells(rows, _ANCHORS)
    )
    if not is_declared and (not head or len(head[0].anchors_px) == 1):
        return None
    return Adapter(
        "yolov5",
        probe.file.outputs[:1],
        columns - 5,
        to_rows,
        to_cells,
        head=head,
        is_declared=is_declared,
        are_pixels_stated=is_declared,
    )


def to_rows(outputs: Sequence[Array], size: Size) -> Floats:
    (output,) = outputs
    return rows_of(output, *best_class(output[:, 5:] * output[:, 4:5]))


def to_cells(graph: Graph, outputs: Sequence[str], size: Size) -> tuple[str, str]:
    (output,) = outputs
    scores = graph.op("Mul", graph.slice(output, 2, 5, END), graph.slice(output, 2, 4, 5))
    return corners(graph, graph.slice(output, 2, 0, 4)), graph.op("Transpose", scores, perm=[0, 2, 1])


@dataclass(frozen=True)
class AnchorLevel(HeadLevel):
    """A single 1×1 convolution, so it has no box branch to skip."""

    anchors_px: tuple[tuple[float, float], ...]

    def cells(self, input_size: Size) -> int:
        return super().cells(input_size) * len(self.anchors_px)

    def build(self, graph: Graph, input_size: Size, keep: int) -> Level:
        cells, fields = self.cells(input_size), 5 + self.classes
        by_anchor = graph.op("Reshape", self.maps[0], [0, len(self.anchors_px), fields, -1])
        by_field = graph.op(
            "Reshape", graph.op("Transpose", by_anchor, perm=[0, 2, 1, 3]), [0, fields, cells]
        )
        values = graph.op("Sigmoid", by_field)
        scores = graph.op("Mul", graph.slice(values, 1, 5, fields), graph.slice(values, 1, 4, 5))
        return Level(scores, False, cells, keep, partial(self._boxes_at, graph, input_size, values))

    def _boxes_at(self, graph: Graph, input_size: Size, values: str, cells: str | None) -> str:
        grid = grid_of(input_size, self.stride)
        raw = graph.op("Transpose", graph.slice(values, 1, 0, 4), perm=[0, 2, 1])
        raw = gather_cells(graph, raw, cells)
        origins = rows_at(graph, (np.tile(grid, (len(self.anchors_px), 1)) - 0.5) * self.stride, cells)
        anchors = rows_at(graph, 4.0 * np.repeat(self.anchors_px, len(grid), axis=0), cells)
        centre = graph.op("Add", graph.op("Mul", graph.slice(raw, 2, 0, 2), 2.0 * self.stride), origins)
        root = graph.slice(raw, 2, 2, 4)
        size = graph.op("Mul", graph.op("Mul", root, root), anchors)
        return corners(graph, graph.op("Concat", centre, size, axis=2))


def _levels(maps: HeadMaps, decoded: Array) -> list[AnchorLevel]:
    """Read the anchors off one run, where each size is anchor × (2 · sigmoid(raw))²."""
    fields, raws = decoded.shape[-1], [raw for found in maps.values() for _, raw in found]
    if len(raws) != len(maps) or fields < 6 or sum(raw.size for raw in raws) != decoded.size:
        return []
    levels, first = [], 0
    for stride, ((name, raw),) in maps.items():
        if raw.shape[1] % fields:
            return []
        by_anchor = raw[0].reshape(-1, fields, raw.shape[2] * raw.shape[3]).transpose(0, 2, 1)
        count = by_anchor.shape[0] * by_anchor.shape[1]
        sizes = decoded[0, first : first + count, 2:4].reshape(len(by_anchor), -1, 2)
        anchors = sizes.sum(axis=1) / ((1 + np.tanh(by_anchor[:, :, 2:4] / 2)) ** 2).sum(axis=1)
        levels.append(AnchorLevel(stride, fields - 5, (name,), tuple((w, h) for w, h in anchors.tolist())))
        first += count
    return sorted(levels, key=lambda level: level.stride)
