"""What detectors and segmenters share: the input that a model needs, and what is known of an opened one."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from skytile_edge.boxes import Image
from skytile_edge.errors import InputError, gist
from skytile_edge.sizes import Size
from skytile_export.graphs.graph import Array, Graph
from skytile_export.models.pixels import Pixels


@dataclass(frozen=True)
class InputRule:
    long_px: int
    """The long side that it was trained at."""
    stride: int = 32
    stretched: Size | None = None
    """The one shape that a model knows if it was trained on stretched images."""
    short_px: int | None = None
    """Where it was trained by its short side, and `long_px` was only a limit."""
    scale: float | None = None
    """Where it was trained at one magnification, and at no size."""


SizeFor = Callable[[InputRule], Size]
"""The input's size, for the user's frames and tiles."""


@dataclass(frozen=True, kw_only=True)
class SourceModel:
    name: str
    graph: Graph
    input: str
    size: Size
    """The size that the graph was looked at in: its own, if it has one."""
    batch: int | None
    """The batch size that the graph fixes, if it does."""
    pixels: Pixels
    are_pixels_stated: bool
    classes: list[str]
    licence: str
    notes: list[str]
    run: Callable[[Array], Sequence[Array]]
    """The model's own outputs for a prepared NCHW batch."""

    def prepared(self, image: Image) -> Array:
        return self.pixels(image, self.batch or 1)


@contextmanager
def failing_as(problem: str, advice: str = "", but: type[Exception] = InputError) -> Iterator[None]:
    """For a library at work on a user's model, which can raise anything. Errors of the kind `but` pass."""
    try:
        yield
    except (InputError, but):
        raise
    except Exception as error:
        raise InputError(f"{problem} ({gist(error)}). {advice}".strip()) from None
