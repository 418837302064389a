"""The two children that read the recording as it grows: the live detector and the video window."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import cv2  # before anything imports av, or imshow hangs (PyAV issue 978)

from skytile_capture.processes import system
from skytile_capture.processes.child import ChildProcess
from skytile_capture.processes.clock import Clock
from skytile_capture.recording.playback import follow_recording
from skytile_edge.detections import Detections
from skytile_edge.errors import DamagedSourceError
from skytile_edge.frame import Frame
from skytile_edge.options import PipelineOptions
from skytile_edge.pipeline import Pipeline
from skytile_edge.sinks.sink import Sink
from skytile_edge.sources.read_ahead import ReadAhead
from skytile_edge.sources.source import Frames

COMPLETE = "the card was flown to its end"
_WINDOW = "skytile"


@dataclass(frozen=True)
class LiveDetection:
    """It is pickled, and the detector's process builds the pipeline from it."""

    build: Callable[..., Pipeline]
    """Of a source and the options."""
    options: PipelineOptions


def run_detector(
    child: ChildProcess, clock: Clock, stem: Path, fps: float, detection: LiveDetection, out: Path
) -> None:
    system.lower_priority()
    child.keep_telling_alive()

    def report(frame: Frame, found: Detections) -> None:
        child.tell("detected", age_ms=round((clock.now() - frame.t) * 1000), boxes=len(found))

    followed = follow_recording(stem, fps, child.released)

    def frames() -> Frames:
        yield from followed.frames
        if child.farewell != COMPLETE:
            raise DamagedSourceError(
                f"The flight ended early because {child.farewell or '`fly` was killed'}."
            )

    source = replace(followed, frames=frames(), now=clock.now)
    detection.build(
        source, replace(detection.options, out=out, sinks=[Sink(report, policy="newest-wins")])
    ).run()


def run_window(child: ChildProcess, stem: Path, fps: float) -> None:
    """Keys pressed in the window go to the pilot. Closing it does not end the flight."""
    system.lower_priority()
    child.keep_telling_alive()
    for frame in ReadAhead(
        follow_recording(stem, fps, child.released), child.released, on_idle=lambda: _pass_keys(child)
    ):
        if frame.image is not None:
            cv2.imshow(_WINDOW, frame.image)
            child.tell("shown")
            _pass_keys(child)
            if cv2.getWindowProperty(_WINDOW, cv2.WND_PROP_VISIBLE) == 0:
                return


def _pass_keys(child: ChildProcess) -> None:
    if 0 < (key := cv2.waitKey(1)) < 128:
        child.tell("keys", text=chr(key))
