"""The planner that a run's options ask for. Tracking needs SciPy, which is imported only when it is used."""

from typing import TYPE_CHECKING, Any

from skytile_edge.detectors.detector import Detector
from skytile_edge.detectors.model import Model
from skytile_edge.errors import InputError
from skytile_edge.options import PipelineOptions
from skytile_edge.planning.altitude import Optics
from skytile_edge.planning.planner import Planner

if TYPE_CHECKING:
    from skytile_edge.planning.sweep.sampling import PoseMotion


def planner_for(
    model: Model[Any],
    options: PipelineOptions,
    fov_deg: float | None = None,
    pitch_deg: float | None = None,
    by_poses: "PoseMotion | None" = None,
) -> Planner:
    """The camera's lens and pitch are for `target_cm`, on frames whose poses lack them."""
    if options.sweep:
        if model.task != "detect":
            raise InputError("--sweep follows boxes, and this is a segmenter.")
        from skytile_edge.planning.sweep.planner import Sweep

        return Sweep(model, options.deadline_ms, by_poses, keeps_pictures=options.annotate or options.record)
    if options.deadline_ms is not None or options.target_cm is not None:
        if not isinstance(model, Detector):
            what = "has none. Add --sweep, or use --target-px" if model.task == "detect" else "is a segmenter"
            raise InputError(f"--deadline-ms and --target-cm choose a detector's tiles, and this {what}.")
        from skytile_edge.planning.scheduler import Scheduler

        optics = None if options.target_cm is None else Optics(options.target_cm, fov_deg, pitch_deg)
        return Scheduler(model, options.deadline_ms, revisit=options.revisit, optics=optics)
    if not options.track:
        return Planner(model)
    if model.task != "detect":
        raise InputError("--track follows boxes, and this is a segmenter.")
    from skytile_edge.tracking.tracking import Tracking

    return Planner(model, Tracking(len(model.class_names), model.settings.conf))
