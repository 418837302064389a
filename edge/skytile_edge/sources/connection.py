"""What a camera, a stream or a pipeline is opened as, each time that it is opened."""

from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from numpy.typing import NDArray

from skytile_edge.coded_stream import Arrivals
from skytile_edge.picture import Picture
from skytile_edge.sources.clocks import Moment

TIMEOUT_S = 10.0


class Received(NamedTuple):
    pixels: Picture | NDArray[Any]
    stamp: float | None = None
    """In seconds, by the sender's clock."""
    damaged: bool = False
    arrivals: Arrivals | None = None


Images = Generator[Received, None, None]


@dataclass
class Connection:
    images: Images
    release: Callable[[], None]
    fps: float
    clock: Callable[[float | None, float], Moment]
    """Takes each stamp, and `time.monotonic()` when it came."""
    is_endless: bool = True
    """False where the end of the images is the end of the source, and no fault."""
    length_s: float | None = None
    """Where a stream states how long it is, which then decides that."""
    keeps_packets: bool = False
    warnings: list[str] = field(default_factory=list)
