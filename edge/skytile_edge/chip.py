"""A chip: one window of an orthomosaic, which is searched as a frame."""

from typing import NamedTuple

from skytile_edge.sizes import Size

Box = tuple[int, int, int, int]


class Chip(NamedTuple):
    window: Box
    """In the pixels of the run's grid."""
    px_m: float
    """The ground under one of them."""
    empty: tuple[Box, ...] = ()
    """The parts that show no ground, in its own pixels."""

    @property
    def size(self) -> Size:
        x1, y1, x2, y2 = self.window
        return x2 - x1, y2 - y1


class ChipShape(NamedTuple):
    """How a model wants a mosaic cut, so that it sees each pixel as it is."""

    widths: tuple[int, ...]
    heights: tuple[int, ...]
    """Each rises. The last is the usual one, and the others are for what is left at an edge."""
    overlap: Size

    @classmethod
    def of_any_size(cls, size: Size) -> "ChipShape":
        """For a model that takes a frame whole."""
        widths, heights = ((side // 2, side * 3 // 4, side) for side in size)
        return cls(widths, heights, (size[0] // 10, size[1] // 10))
