"""The two children that read the recording as it grows: the live detector and the video window."""

from pathlib import Path
from typing import Any

import cv2

from skytile_capture.processes import system
from skytile_capture.processes.child import ChildProcess
from skytile_capture.processes.clock import Clock
from skytile_capture.recording.playback import follow_recording
from skytile_edge.formats.bundle import Bundle
from skytile_edge.formats.runlog import FrameRecord, RunWriter
from skytile_edge.pipeline import describe_run, detect_all
from skytile_edge.sources import Frame
from skytile_edge.sources.read_ahead import ReadAhead
from skytile_edge.tiling.detector import Detector
from skytile_edge.tracking.altitude import Optics
from skytile_edge.tracking.scheduler import Scheduler

_WINDOW = "skytile"


def run_detector(
    child: ChildProcess,
    clock: Clock,
    stem: Path,
    fps: float,
    bundle: Path,
    options: dict[str, Any],
    out: Path,
) -> None:
    system.lower_priority()
    child.keep_telling_alive()
    deadline_ms, target_cm = options.pop("deadline_ms"), options.pop("target_cm")
    detector, source = Detector(Bundle.open(bundle), **options), follow_recording(stem, fps, child.released)
    scheduler = scheduler_for(detector, deadline_ms, target_cm)

    def report(frame: Frame, record: FrameRecord) -> None:
        if record.status == "ok":
            child.tell("detected", age_ms=record.extra["age_ms"], boxes=len(record.boxes))

    with RunWriter(out, describe_run(detector, source, scheduler)) as log:
        detect_all(detector, source, log, [report], now=clock.now, scheduler=scheduler)


def scheduler_for(detector: Detector, deadline_ms: float | None, target_cm: float | None) -> Scheduler | None:
    if deadline_ms is None and target_cm is None:
        return None
    return Scheduler(detector, deadline_ms, optics=None if target_cm is None else Optics(target_cm))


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
