"""skytile's own speck network, as `skytile learn` writes it.

It gives two maps of stride 4: each class's `scores`, and the `distances` from a cell's middle to its box's
left, top, right and bottom, in cells.
"""

import numpy as np

from skytile_edge.boxes import Floats
from skytile_edge.sizes import Size
from skytile_export.graphs.candidates import Level
from skytile_export.graphs.graph import Array, Graph
from skytile_export.graphs.heads import HeadLevel, decoding, grid_of, rows_at
from skytile_export.models.adapter import Adapter, Probe, best_class
from skytile_export.models.pixels import PRESETS

FAMILY, OUTPUTS = "skytile-speck", ("scores", "distances")
STRIDE, COARSEST_STRIDE = 4, 32
LONGEST_SIDE = 6.0
"""The logarithm of a distance is held under this, so that it cannot overflow."""
_PHASES = np.array([(0, 0), (1, 0), (0, 1), (1, 1)])
_OUTWARD = np.array([-1.0, -1.0, 1.0, 1.0]) * STRIDE


def rows_of_maps(scores: Array, distances: Array, conf: float = -1.0) -> Floats:
    """One image's cells that score above `conf`."""
    y, x = np.nonzero(scores.max(axis=0) > conf)
    middles, sides = np.column_stack([x, y]) + 0.5, distances[:, y, x].T
    xyxy = np.hstack([middles - sides[:, :2], middles + sides[:, 2:]]) * STRIDE
    return np.column_stack([xyxy, *best_class(scores[:, y, x].T)])


def adapt(probe: Probe) -> Adapter | None:
    """By its metadata."""
    file = probe.file
    if file.metadata.get("family") != FAMILY or tuple(file.outputs) != OUTPUTS:
        return None
    shuffles = [
        next(n for n in decoding(file.graph, name) if n.op_type == "DepthToSpace") for name in OUTPUTS
    ]
    classes = probe.first.shape[1]
    return Adapter(
        "speck",
        OUTPUTS,
        classes,
        lambda outputs, size: rows_of_maps(outputs[0], outputs[1]),
        pixels=PRESETS["none"].in_colours("bgr"),
        are_pixels_stated=True,
        resize="corner",
        head=[SpeckLevel(2 * STRIDE, classes, tuple(node.input[0] for node in shuffles))],
        scale=file.metadata["scale"],
        is_thermal=file.metadata["thermal"],
    )


class SpeckLevel(HeadLevel):
    """Its maps are the classes' and the sides', at stride 8, with four cells in each place.

    They are read as they lie, so the cells come in four runs, and nothing is shuffled.
    """

    def cells(self, input_size: Size) -> int:
        return len(_PHASES) * super().cells(input_size)

    def build(self, graph: Graph, input_size: Size, keep: int) -> Level:
        cells = self.cells(input_size)
        logits, sides = (graph.op("Reshape", name, [0, -1, cells]) for name in self.maps)
        middles = (2 * grid_of(input_size, self.stride) + _PHASES[:, None] + 0.5).reshape(-1, 2) * STRIDE

        def boxes_at(chosen: str | None) -> str:
            own = sides
            if chosen:
                spread = graph.op("Expand", graph.op("Unsqueeze", chosen, [1]), [1, 4, 1])
                own = graph.op("GatherElements", sides, spread, axis=2)
            distances = graph.op(
                "Exp", graph.op("Min", graph.op("Transpose", own, perm=[0, 2, 1]), LONGEST_SIDE)
            )
            outward, centres = graph.op("Mul", distances, _OUTWARD), rows_at(graph, middles, chosen)
            return graph.op("Add", graph.op("Concat", centres, centres, axis=-1), outward)

        return Level(logits, True, cells, keep, boxes_at)
