"""What a run's options ask for: a scheduler, the tracking stage, or neither.

Both need SciPy, which is slow to import, so they are imported only when asked for.
"""

from typing import TYPE_CHECKING

from skytile_edge.detectors.detector import Detector
from skytile_edge.detectors.tasks import Model
from skytile_edge.errors import InputError
from skytile_edge.options import RunOptions
from skytile_edge.planning.altitude import Optics
from skytile_edge.pose_options import OPTICS

if TYPE_CHECKING:
    from skytile_edge.planning.scheduler import Scheduler
    from skytile_edge.tracking.stage import TrackingStage


def scheduler_for(model: Model, options: RunOptions) -> "Scheduler | None":
    """None where the options ask for every tile of every frame."""
    if options.deadline_ms is None and options.target_cm is None:
        return None
    if not isinstance(model, Detector):
        raise InputError("--deadline-ms and --target-cm follow boxes, and this is a segmenter.")
    from skytile_edge.planning.scheduler import Scheduler

    camera = {name: options.for_any_camera(name) for name in OPTICS}
    optics = None if options.target_cm is None else Optics(options.target_cm, **camera)
    return Scheduler(model, options.deadline_ms, revisit=options.revisit, optics=optics)


def tracking_for(model: Model, options: RunOptions) -> "TrackingStage | None":
    if not options.track:
        return None
    if not isinstance(model, Detector):
        raise InputError("--track follows boxes, and this is a segmenter.")
    from skytile_edge.tracking.stage import TrackingStage

    return TrackingStage(len(model.class_names), model.conf)
