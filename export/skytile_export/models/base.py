"""What a model says of the input that it needs."""

from collections.abc import Callable
from dataclasses import dataclass

from skytile_edge.sizes import Size


@dataclass(frozen=True)
class InputRule:
    long_px: int
    """The long side that it was trained at."""
    stride: int = 32
    stretched: Size | None = None
    """The one shape that a model knows if it was trained on stretched images."""
    short_px: int | None = None
    """Where it was trained by its short side, and `long_px` was only a limit."""


SizeFor = Callable[[InputRule], Size]
"""The input's size, for the user's frames and tiles."""
