"""What every source of poses is opened as."""

from abc import ABC, abstractmethod

from skytile_edge.frame import Frame
from skytile_edge.pose import Pose

COURSE_ERROR_DEG = 12.0
"""An aircraft crabs into the wind, and slides through its turns."""


class PoseSource(ABC):
    is_live = False
    """Asked again a little later, it may know better."""

    def __init__(self) -> None:
        self.warnings: list[str] = []
        """What the user should be told. It may grow during a run."""

    @abstractmethod
    def pose_of(self, frame: Frame) -> Pose | None:
        """It never waits, and reads no pixels."""

    def close(self) -> None:  # noqa: B027 - few have anything to close
        pass

    def warn(self, text: str) -> None:
        if text not in self.warnings:
            self.warnings.append(text)
