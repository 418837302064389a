"""What every source of poses is opened as."""

from skytile_edge.frame import Frame
from skytile_edge.pose import Pose

COURSE_ERROR_DEG = 12.0
"""An aircraft crabs into the wind, and slides through its turns."""


class PoseSource:
    """This one has no poses, and only says why."""

    is_live = False
    """Asked again a little later, it may know better."""

    def __init__(self, warnings: list[str] | None = None) -> None:
        self.warnings = [] if warnings is None else warnings
        """What the user should be told. Its parts and its reader share the list, which grows during a run."""

    def pose_of(self, frame: Frame) -> Pose | None:
        """It never waits, and reads no pixels."""
        return None

    def warn(self, text: str) -> None:
        if text not in self.warnings:
            self.warnings.append(text)
