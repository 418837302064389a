"""Where the tiles of a frame lie, and how each is placed in the network's input. A size is (w, h)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple

from skytile_edge.sizes import MAX_OVERLAP, Size

Resize = Literal["letterbox", "corner", "stretch"]
"""The first two keep a tile's shape and pad it: on both sides, or at the right and the bottom."""

USUAL_GRID = "2x2"
"""SOCC-Bench's. Where no grid was chosen, it runs on each frame that it does not shrink."""
_SCOUT_STRIP_PX = 24
_SCOUT_SLACK = 0.9  # a little less magnification is better than another row of tiles
SHRINKS = "With the grid that was chosen the magnification is under 1, so small targets shrink."


class Window(NamedTuple):
    """A tile's place in the frame. `x2` and `y2` are one past its last pixel."""

    x1: int
    y1: int
    x2: int
    y2: int

    @property
    def size(self) -> Size:
        return self.x2 - self.x1, self.y2 - self.y1


class Placement(NamedTuple):
    """The rectangle of the network's input that a tile fills, and the scale that takes it there."""

    left: int
    top: int
    width: int
    height: int
    scale_x: float
    scale_y: float


Job = tuple[Window, Placement]
"""This rectangle of the frame, to that one of the network's input."""
Slots = Sequence[Sequence[Job]]
"""The jobs that fill each input: one for a tile, and several for a sheet of patches."""


@dataclass(frozen=True)
class TilePlan:
    grid: Size
    windows: tuple[Window, ...]
    placements: tuple[Placement, ...]
    scale: float | None = None
    """The magnification that the model learnt at, if it has one."""

    @cached_property
    def magnification(self) -> float:
        """How much larger a target is for the network than in the frame, in the worst tile."""
        return least_magnification(self.slots)

    @cached_property
    def slots(self) -> Slots:
        return [[job] for job in zip(self.windows, self.placements, strict=True)]

    @property
    def shrinks(self) -> bool:
        return is_shrunk(self.magnification / min(self.scale or 1, 1))


def least_magnification(slots: Slots) -> float:
    return min(min(place.scale_x, place.scale_y) for jobs in slots for _, place in jobs)


def is_shrunk(magnification: float) -> bool:
    return round(magnification, 2) < 1


def spans(length: int, count: int, overlap: float) -> list[tuple[int, int]]:
    """Cut one side into `count` tiles of equal length, neighbours sharing twice `overlap` of a cell.

    For two tiles this is SOCC-Bench's rule, to the pixel. For more, that rule makes inner tiles larger
    than outer ones; here the same shared strips are kept and the tiles are evened out.
    """
    count = min(count, length)
    cell = length / count
    shared = 2 * overlap * cell
    tile = (length + (count - 1) * shared) / count
    starts = (index * (tile - shared) for index in range(count))
    # The nudge keeps a corner that is a whole number from being truncated to the one below.
    return [(int(start + 1e-6), min(length, int(start + tile + 1e-6))) for start in starts]


def grid_windows(frame: Size, grid: Size, overlap: float) -> tuple[Window, ...]:
    """The tiles of a grid, row by row."""
    columns, rows = spans(frame[0], grid[0], overlap), spans(frame[1], grid[1], overlap)
    return tuple(Window(x1, y1, x2, y2) for y1, y2 in rows for x1, x2 in columns)


def auto_grid(frame: Size, input_size: Size, overlap: float) -> Size:
    """The smallest grid whose tiles fit the input without being shrunk."""

    def count(length: int, room: int) -> int:
        counts = range(max(1, length // room), length + 1)
        return next(n for n in counts if all(b - a <= room for a, b in spans(length, n, overlap)))

    return count(frame[0], input_size[0]), count(frame[1], input_size[1])


def input_for(frame: Size, grid: Size | None, overlap: float, long_side: int, stride: int) -> Size:
    """The input shaped like a grid's tile: its short side is the nearest multiple of `stride`."""
    tile = grid_windows(frame, grid or auto_grid(frame, (long_side, long_side), overlap), overlap)[0].size
    scale = long_side / max(tile)
    width, height = (max(1, math.floor(side * scale / stride + 0.5)) * stride for side in tile)
    if grid is None:  # rounding down must not shrink the tiles that `auto` chose
        if width <= tile[0]:
            width = min(long_side, width + stride)
        if height <= tile[1]:
            height = min(long_side, height + stride)
    return width, height


def place(tile: Size, input_size: Size, resize: Resize, most: float | None = None) -> Placement:
    """Ultralytics' letterbox: centred, with the odd pixel at the bottom or right. It magnifies at `most`."""
    scale_x, scale_y = input_size[0] / tile[0], input_size[1] / tile[1]
    if resize != "stretch":
        scale_x = scale_y = min(scale_x, scale_y, most or math.inf)
    width, height = max(1, round(tile[0] * scale_x)), max(1, round(tile[1] * scale_y))
    left, top = (input_size[0] - width) // 2, (input_size[1] - height) // 2
    if resize == "corner":
        left = top = 0
    return Placement(left, top, width, height, width / tile[0], height / tile[1])


@lru_cache(maxsize=64)
def plan_tiles(
    frame: Size,
    grid: Size | None,
    overlap: float,
    input_size: Size,
    resize: Resize,
    scale: float | None = None,
) -> TilePlan:
    """Plan one frame size. A `grid` of None is `auto`, whose tiles then have the model's `scale`, if any."""
    room = int(input_size[0] / (scale or 1)), int(input_size[1] / (scale or 1))
    most, grid = None if grid else scale, grid or auto_grid(frame, room, overlap)
    windows = grid_windows(frame, grid, overlap)
    return TilePlan(
        grid, windows, tuple(place(each.size, input_size, resize, most) for each in windows), scale
    )


def scout_grid(frame: Size, magnification: tuple[float, float], room: Size) -> tuple[Size, float]:
    """The fewest tiles that fit `room` at this magnification, and their overlap.

    They share only a narrow strip: a speck there is still whole in one, and a large target is joined.
    """
    lengths = [side * factor for side, factor in zip(frame, magnification, strict=True)]
    counts = [
        max(1, math.ceil((length - _SCOUT_STRIP_PX) / max(1, side - _SCOUT_STRIP_PX)))
        for length, side in zip(lengths, room, strict=True)
    ]
    cell = min((length / n for length, n in zip(lengths, counts, strict=True) if n > 1), default=math.inf)
    return (counts[0], counts[1]), min(MAX_OVERLAP, _SCOUT_STRIP_PX / 2 / cell)


def plan_scout(tiles: TilePlan, scale: float, input_size: Size, resize: Resize) -> TilePlan:
    """The scout's pass over a frame that has these tiles, at about `scale` of their magnification or more."""
    place, frame, least = tiles.placements[0], tiles.windows[-1][2:], scale * _SCOUT_SLACK
    grid, overlap = scout_grid(frame, (place.scale_x * least, place.scale_y * least), input_size)
    return plan_tiles(frame, grid, overlap, input_size, resize)
