"""Fast tiled detection of small targets from a UAV. The names listed here are the whole public API.

detector = skytile.load("bundle")
found = detector(cv2.imread("frame.jpg"))
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from capture.mission import FlightResult as FlightResult
    from capture.recording import Recording as Recording
    from edge.boxes import Detections as Detections
    from edge.bundle import Bundle as Bundle
    from edge.detector import Detector as Detector
    from edge.errors import CheckFailedError as CheckFailedError
    from edge.errors import DamagedSourceError as DamagedSourceError
    from edge.errors import InputError as InputError
    from edge.errors import SkytileError as SkytileError
    from edge.runlog import FrameRecord as FrameRecord
    from edge.runlog import RunLog as RunLog
    from edge.schedule.altitude import Optics as Optics
    from edge.schedule.scheduler import Scheduler as Scheduler
    from edge.segmenter import Segmentation as Segmentation
    from edge.segmenter import Segmenter as Segmenter
    from export.build import export as export
    from export.tune.search import tune as tune
    from scoring.arms import compare_arms as compare_arms
    from scoring.masks.score import score_masks as score_masks
    from scoring.runs import compare_runs as compare_runs
    from scoring.score import Score as Score
    from scoring.score import score_run as score  # noqa: F401
    from scoring.stability.study import stability as stability
    from skytile.flying import fly as fly
    from skytile.loading import load as load
    from study.report.page import write_report as report  # noqa: F401
    from study.training.driver import train as train

# Imported on first use, so that `skytile --help` loads neither numpy nor OpenCV.
_PUBLIC = {
    "load": "skytile.loading:load",
    "export": "export.build:export",
    "tune": "export.tune.search:tune",
    "score": "scoring.score:score_run",
    "compare_arms": "scoring.arms:compare_arms",
    "compare_runs": "scoring.runs:compare_runs",
    "train": "study.training.driver:train",
    "score_masks": "scoring.masks.score:score_masks",
    "stability": "scoring.stability.study:stability",
    "report": "study.report.page:write_report",
    "fly": "skytile.flying:fly",
    "FlightResult": "capture.mission:FlightResult",
    "Recording": "capture.recording:Recording",
    "Bundle": "edge.bundle:Bundle",
    "Detections": "edge.boxes:Detections",
    "Detector": "edge.detector:Detector",
    "Scheduler": "edge.schedule.scheduler:Scheduler",
    "Optics": "edge.schedule.altitude:Optics",
    "Segmenter": "edge.segmenter:Segmenter",
    "Segmentation": "edge.segmenter:Segmentation",
    "FrameRecord": "edge.runlog:FrameRecord",
    "RunLog": "edge.runlog:RunLog",
    "Score": "scoring.score:Score",
    "SkytileError": "edge.errors:SkytileError",
    "InputError": "edge.errors:InputError",
    "CheckFailedError": "edge.errors:CheckFailedError",
    "DamagedSourceError": "edge.errors:DamagedSourceError",
}
__all__ = list(_PUBLIC)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("skytile")
    if name not in _PUBLIC:
        raise AttributeError(f"module 'skytile' has no attribute {name!r}")
    module, _, attribute = _PUBLIC[name].partition(":")
    return getattr(import_module(module), attribute)


def __dir__() -> list[str]:
    return __all__
