"""Fast tiled detection of small targets from a UAV. The names listed here are the whole public API.

detector = skytile.load("bundle")
found = detector(cv2.imread("frame.jpg"))
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from skytile.benchmarking import bench as bench
    from skytile.counting import objects as objects
    from skytile.datasets import dataset_frames as dataset_frames
    from skytile.flying import fly as fly
    from skytile.loading import load as load
    from skytile.running import run as run
    from skytile.running import stream as stream
    from skytile.studying import study as study
    from skytile.viewing import view as view
    from skytile_capture.control.mission import FlightResult as FlightResult
    from skytile_capture.recording.reader import Recording as Recording
    from skytile_edge.detections import Detections as Detections
    from skytile_edge.detections import Segmentation as Segmentation
    from skytile_edge.detectors.detector import Detector as Detector
    from skytile_edge.detectors.segmenter import Segmenter as Segmenter
    from skytile_edge.errors import CheckFailedError as CheckFailedError
    from skytile_edge.errors import DamagedSourceError as DamagedSourceError
    from skytile_edge.errors import InputError as InputError
    from skytile_edge.errors import SkytileError as SkytileError
    from skytile_edge.formats.bundle import Bundle as Bundle
    from skytile_edge.formats.frame_record import FrameRecord as FrameRecord
    from skytile_edge.formats.runlog import RunLog as RunLog
    from skytile_edge.frame import Frame as Frame
    from skytile_edge.options import RunOptions as RunOptions
    from skytile_edge.planning.altitude import Optics as Optics
    from skytile_edge.planning.scheduler import Scheduler as Scheduler
    from skytile_edge.pose import Lens as Lens
    from skytile_edge.pose import Pose as Pose
    from skytile_edge.sinks.sink import Sink as Sink
    from skytile_edge.stream import Stream as Stream
    from skytile_export.build import export as export
    from skytile_export.tune.search import tune as tune
    from skytile_ground.objects.summary import Objects as Objects
    from skytile_ground.objects.summary import TrackedObject as TrackedObject
    from skytile_scoring.boxes.result import Score as Score
    from skytile_scoring.boxes.score import score_run as score
    from skytile_scoring.compare.arms import compare_arms as compare_arms
    from skytile_scoring.compare.runs import compare_runs as compare_runs
    from skytile_scoring.masks.score import score_masks as score_masks
    from skytile_scoring.stability.study import stability as stability
    from skytile_study.dataset.occlusion import measure_occlusion as dataset_occlusion
    from skytile_study.dataset.split import split_dataset as dataset_split
    from skytile_study.report.page import write_report as report
    from skytile_study.runner.results import Study as Study
    from skytile_study.training.driver import train as train

# Imported on first use, so that `skytile --help` loads neither numpy nor OpenCV.
_PUBLIC = {
    "load": "skytile.loading:load",
    "run": "skytile.running:run",
    "stream": "skytile.running:stream",
    "objects": "skytile.counting:objects",
    "view": "skytile.viewing:view",
    "Objects": "skytile_ground.objects.summary:Objects",
    "TrackedObject": "skytile_ground.objects.summary:TrackedObject",
    "bench": "skytile.benchmarking:bench",
    "dataset_frames": "skytile.datasets:dataset_frames",
    "dataset_occlusion": "skytile_study.dataset.occlusion:measure_occlusion",
    "dataset_split": "skytile_study.dataset.split:split_dataset",
    "export": "skytile_export.build:export",
    "tune": "skytile_export.tune.search:tune",
    "score": "skytile_scoring.boxes.score:score_run",
    "compare_arms": "skytile_scoring.compare.arms:compare_arms",
    "compare_runs": "skytile_scoring.compare.runs:compare_runs",
    "train": "skytile_study.training.driver:train",
    "study": "skytile.studying:study",
    "Study": "skytile_study.runner.results:Study",
    "score_masks": "skytile_scoring.masks.score:score_masks",
    "stability": "skytile_scoring.stability.study:stability",
    "report": "skytile_study.report.page:write_report",
    "fly": "skytile.flying:fly",
    "RunOptions": "skytile_edge.options:RunOptions",
    "Stream": "skytile_edge.stream:Stream",
    "Frame": "skytile_edge.frame:Frame",
    "Pose": "skytile_edge.pose:Pose",
    "Lens": "skytile_edge.pose:Lens",
    "Sink": "skytile_edge.sinks.sink:Sink",
    "FlightResult": "skytile_capture.control.mission:FlightResult",
    "Recording": "skytile_capture.recording.reader:Recording",
    "Bundle": "skytile_edge.formats.bundle:Bundle",
    "Detections": "skytile_edge.detections:Detections",
    "Detector": "skytile_edge.detectors.detector:Detector",
    "Scheduler": "skytile_edge.planning.scheduler:Scheduler",
    "Optics": "skytile_edge.planning.altitude:Optics",
    "Segmenter": "skytile_edge.detectors.segmenter:Segmenter",
    "Segmentation": "skytile_edge.detections:Segmentation",
    "FrameRecord": "skytile_edge.formats.frame_record:FrameRecord",
    "RunLog": "skytile_edge.formats.runlog:RunLog",
    "Score": "skytile_scoring.boxes.result:Score",
    "SkytileError": "skytile_edge.errors:SkytileError",
    "InputError": "skytile_edge.errors:InputError",
    "CheckFailedError": "skytile_edge.errors:CheckFailedError",
    "DamagedSourceError": "skytile_edge.errors:DamagedSourceError",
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
