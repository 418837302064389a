"""The onboard loop: frames in, one line of the run log out for each."""

import threading
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version

from skytile_edge.boxes import Detections
from skytile_edge.formats.runlog import FrameRecord, RunInfo, RunWriter
from skytile_edge.sensors.device import boot_id
from skytile_edge.sensors.monitor import Monitor
from skytile_edge.sources import Frame, FrameSource
from skytile_edge.sources.read_ahead import ReadAhead, WriteBehind
from skytile_edge.tiling.detector import Detector
from skytile_edge.tiling.model import TiledModel
from skytile_edge.tiling.segmenter import Segmentation, Segmenter
from skytile_edge.tracking.scheduler import Scheduler

Result = Detections | Segmentation | None
Listener = Callable[[Frame, FrameRecord], None]
"""Called off the inference thread, once a frame's line is in the log."""


def detect_all(
    detector: Detector | Segmenter,
    source: FrameSource,
    log: RunWriter,
    listeners: Sequence[Listener] = (),
    stop: threading.Event | None = None,
    max_frames: int | None = None,
    now: Callable[[], float] | None = None,
    scheduler: Scheduler | None = None,
) -> None:
    """Run until the source ends, `most` frames are logged, or `stop` is set.

    Given the source's own clock as `now`, each line says how old its frame was when its boxes were ready.
    """
    stop = stop or threading.Event()

    def detect(frame: Frame) -> Result:
        if frame.image is None:
            return None
        if scheduler:
            return scheduler(frame.image, frame.extra.get("telemetry", {}).get("fused_height_cm"))
        return detector(frame.image)

    def publish(result: tuple[Frame, Result]) -> None:
        record = _record(*result, log)
        if now and record.status == "ok":
            record.extra["age_ms"] = round((now() - record.t) * 1000)
        if readings := monitor.take():
            record.extra["readings"] = readings[-1]
        log.write(record.to_line())
        for listener in listeners:
            listener(result[0], record)

    with Monitor() as monitor, WriteBehind(publish) as results:
        for frame in ReadAhead(source, stop, max_frames, on_decoded=detector.backend.prefetch):
            results.put((frame, detect(frame)))
    log.info.ended = "stopped" if stop.is_set() else "complete"


def describe_run(detector: TiledModel, source: FrameSource, scheduler: Scheduler | None = None) -> RunInfo:
    return RunInfo(
        version=version("skytile"),
        bundle_hash=detector.bundle.hash,
        task=detector.task,
        classes=list(detector.class_names),
        source=source.name,
        settings=detector.settings.model_copy(update=scheduler.settings if scheduler else {}),
        device=detector.device,
        boot_id=boot_id(),
    )


@dataclass
class Totals:
    """A listener that keeps a run's counts, in constant memory."""

    frames: Counter[str] = field(default_factory=Counter)
    """By status."""
    boxes: int = 0
    saturated: int = 0
    detect_ms: float = 0.0
    first_unreadable: str = ""
    deadline_ms: float | None = None
    late: int = 0
    tiles: int = 0
    """This and `carried` are counted under a scheduler alone."""
    carried: int = 0

    def __call__(self, frame: Frame, record: FrameRecord) -> None:
        self.frames[record.status] += 1
        self.boxes += len(record.boxes)
        self.saturated += "saturated" in record.extra
        self.detect_ms += record.ms.get("total", 0.0)
        self.late += self.deadline_ms is not None and record.ms.get("total", 0.0) > self.deadline_ms
        self.tiles += len(record.extra.get("tiles", ()))
        self.carried += sum(record.extra.get("carried", ()))
        if record.status == "unreadable" and not self.first_unreadable:
            self.first_unreadable = f"{record.frame}: {record.extra.get('error')}"


def _record(frame: Frame, found: Result, log: RunWriter) -> FrameRecord:
    record = FrameRecord(frame.index, frame.name, frame.t, frame.status, frame.size, extra=dict(frame.extra))
    if isinstance(found, Segmentation):
        record.mask, record.ms = found.mask, dict(found.ms)
        record.extra["mask"] = log.write_mask(frame.name, found.mask, found.soft)
    elif found is not None:
        record.boxes, record.ms = found.rows, dict(found.ms)
        if found.saturated:
            record.extra["saturated"] = True
        if found.track_id is not None and found.carried is not None:
            record.extra |= {
                "tiles": found.tiles,
                "track_id": found.track_id.tolist(),
                "carried": found.carried.tolist(),
            }
    return record
