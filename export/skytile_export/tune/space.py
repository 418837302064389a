"""The grids and input sizes that are worth measuring."""

from dataclasses import dataclass

from skytile_edge.sizes import MAX_INPUT_PX, USUAL_OVERLAP, Size, format_size
from skytile_edge.tiling.plan import grid_windows

_STEP_PX = 64  # a multiple of every model's stride
_SMALLEST_PX = 320
_MAGNIFICATIONS = {
    1: (0.25, 0.35, 0.5, 0.7, 1.0, 1.33, 1.75, 2.3),  # from 1.33 up, the single large pass
    2: (1.0, 1.33, 1.75, 2.3),
    3: (1.0, 1.75),
    4: (1.0,),
}


@dataclass(frozen=True, order=True)
class Geometry:
    pixels: int
    """About how many go through the network for a frame."""
    tiles: str
    imgsz: int

    @property
    def name(self) -> str:
        return f"{self.tiles}-{self.imgsz}"


def geometries(frame: Size) -> list[Geometry]:
    """Cheapest first."""
    found = set()
    for side, magnifications in _MAGNIFICATIONS.items():
        tile = grid_windows(frame, (side, side), USUAL_OVERLAP)[0].size
        for magnification in magnifications:
            imgsz = max(1, round(max(tile) * magnification / _STEP_PX)) * _STEP_PX
            if min(_SMALLEST_PX, max(frame) - _STEP_PX) <= imgsz <= MAX_INPUT_PX:
                pixels = side**2 * imgsz**2 * min(tile) // max(tile)
                found.add(Geometry(pixels, format_size((side, side)), imgsz))
    return sorted(found)
