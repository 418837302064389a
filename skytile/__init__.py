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
    from export.build import export as export
    from export.tune.search import tune as tune
    from scoring.score import Score as Score
    from scoring.score import score_run as score  # noqa: F401
    from skytile.flying import fly as fly
    from skytile.loading import load as load

# Imported on first use, so that `skytile --help` loads neither numpy nor OpenCV.
_PUBLIC = {
    "load": "skytile.loading:load",
    "export": "export.build:export",
    "tune": "export.tune.search:tune",
    "score": "scoring.score:score_run",
    "fly": "skytile.flying:fly",
    "FlightResult": "capture.mission:FlightResult",
    "Recording": "capture.recording:Recording",
    "Bundle": "edge.bundle:Bundle",
    "Detections": "edge.boxes:Detections",
    "Detector": "edge.detector:Detector",
    "Scheduler": "edge.schedule.scheduler:Scheduler",
    "Optics": "edge.schedule.altitude:Optics",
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
