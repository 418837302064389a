"""What the user says of a model where its file does not, and what a model says of the input that it needs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from skytile_edge.boxes import Size


@dataclass(frozen=True)
class SourceOptions:
    """Each is the `export` option of that name."""

    normalise: str | None = None
    bgr: bool | None = None
    names: str | Sequence[str] | None = None
    prompts: str | Sequence[str] | None = None
    text_encoder: Path | None = None
    trust: bool = False

    @property
    def say_pixels(self) -> bool:
        return (self.normalise, self.bgr) != (None, None)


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
