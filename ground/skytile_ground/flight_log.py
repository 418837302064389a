"""What every flight log is opened as, whoever wrote it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from skytile_edge.pose import Pose
from skytile_edge.sizes import Size


class FlightLog(ABC):
    """Its times are Unix times, or else seconds."""

    times: Sequence[float]
    """Of its positions."""
    span: tuple[float, float]
    warnings: list[str]
    to_utc_s: float | None = None
    """From its own dates to those of the aircraft's GPS, if it holds both."""
    starts_with_video = False
    """Its seconds count from the first frame, unless the picture's motion shows otherwise."""
    triggers: Sequence[float] = ()
    """When the camera took a photo."""
    recordings: Sequence[tuple[float, float]] = ()
    """When each video began and ended."""

    @abstractmethod
    def pose_at(self, t: float, size: Size | None = None) -> Pose | None:
        """`size` is the frame's, for a log that states a field of view."""
