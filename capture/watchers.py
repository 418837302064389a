"""The two children that read the recording as it grows: the live detector and the video window."""

from pathlib import Path
from typing import Any

import cv2

from capture import system
from capture.child import Child
from capture.clock import Clock
from capture.playback import follow_recording
from edge.bundle import Bundle
from edge.detector import Detector
from edge.handoff import ReadAhead
from edge.loop import describe_run, detect_all
from edge.runlog import FrameRecord, RunWriter
from edge.schedule.altitude import Optics
from edge.schedule.scheduler import Scheduler
from edge.sources import Frame

_WINDOW = "skytile"


def run_detector(
    child: Child, clock: Clock, stem: Path, fps: float, bundle: Path, options: dict[str, Any], out: Path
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


def run_window(child: Child, stem: Path, fps: float) -> None:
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


def _pass_keys(child: Child) -> None:
    if 0 < (key := cv2.waitKey(1)) < 128:
        child.tell("keys", text=chr(key))
