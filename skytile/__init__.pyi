# The public API, all of it. `__init__.py` reads this list, and so do type checkers.

from skytile.benchmarking import bench as bench
from skytile.counting import objects as objects
from skytile.datasets import dataset_frames as dataset_frames
from skytile.flying import fly as fly
from skytile.learning import Learnt as Learnt
from skytile.learning import learn as learn
from skytile.loading import load as load
from skytile.running import run as run
from skytile.running import stream as stream
from skytile.searching.search import search as search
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
from skytile_ground.options import RunOptions as RunOptions
from skytile_scoring.boxes.result import Score as Score
from skytile_scoring.boxes.score import score as score
from skytile_scoring.compare.arms import compare_arms as compare_arms
from skytile_scoring.compare.runs import compare_runs as compare_runs
from skytile_scoring.masks.score import score_masks as score_masks
from skytile_scoring.stability.study import stability as stability
from skytile_study.dataset.occlusion import dataset_occlusion as dataset_occlusion
from skytile_study.dataset.split import dataset_split as dataset_split
from skytile_study.report.page import report as report
from skytile_study.runner.results import Study as Study
from skytile_study.training.driver import train as train

__version__: str
__all__: list[str]
