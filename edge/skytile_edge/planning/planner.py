"""A planner decides what the model looks at in each frame. This one looks at all of every frame."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from skytile_edge.detections import Detections, Found
from skytile_edge.detectors.inference import Pending
from skytile_edge.detectors.model import Model
from skytile_edge.formats.frame_record import FrameRecord
from skytile_edge.formats.runlog import RunInfo
from skytile_edge.frame import Frame
from skytile_edge.sources.source import FrameSource
from skytile_edge.tiling.plan import TilePlan

if TYPE_CHECKING:  # it loads SciPy, which is slow
    from skytile_edge.tracking.tracking import Searched, Tracking


class Look(NamedTuple):
    """The work that was started on one frame."""

    pending: Pending[Found]
    searched: "Searched | None" = None
    """None where that is the whole frame."""


class Planner:
    """A subclass overrides `look`. From `tracking.predict` it has the camera's motion and the tracks."""

    STATE: tuple[str, ...] = ("tracking",)
    """The attributes that a checkpoint keeps."""
    warnings: Sequence[str] = ()
    wants_every_picture = True
    can_resume = True
    """Its state is that of a run which has just finished the frame in hand."""

    def __init__(self, model: Model[Any], tracking: "Tracking | None" = None) -> None:
        self.model, self.tracking = model, tracking
        self.max_in_flight = model.max_in_flight
        """1 for a planner that chooses by the last frame's boxes."""
        self._searching = model.with_faint() if tracking else model

    @property
    def settings(self) -> dict[str, Any]:
        """For the log."""
        return {"track": self.tracking is not None}

    def revisit(self, plan: TilePlan) -> int:
        """All of a frame that has these tiles is searched at least once in this many frames."""
        return 1

    def resume(self, last: FrameRecord) -> None:
        """Its state has been restored to what it was after this frame."""

    def looks(self, frames: Iterable[Frame], source: FrameSource) -> Iterator[tuple[Frame, Look | None]]:
        """Every frame, in order. A planner that must read ahead overrides this."""
        for frame in frames:
            look = self.look(frame, source) if frame.picture else None
            if frame.picture and look is None:
                frame.status = "skipped"
            yield frame, look

    def track(self, frame: Frame, found: Detections, searched: "Searched | None") -> Detections:
        return self.tracking.update(frame, found, searched) if self.tracking else found

    def carried(self, frame: Frame) -> Detections | None:
        """For the frame in hand, if it was passed over: boxes to draw on it. They are not logged."""
        return None

    def report(self, info: RunInfo) -> list[str]:
        """At the end: adds to the run's manifest, and gives what the user should be warned of."""
        return []

    def look(self, frame: Frame, source: FrameSource) -> Look | None:
        """Start on a frame that has a picture. None passes it over."""
        assert frame.picture
        self._searching.expect(frame)
        return Look(self._searching.submit(frame.picture))
