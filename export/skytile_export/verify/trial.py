"""Runs a variant that is not in a bundle yet, the way that `run` would."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace

from skytile_edge.backends import BACKENDS
from skytile_edge.backends.base import Backend, BackendConfig
from skytile_edge.boxes import Floats
from skytile_edge.detectors.detector import Detector
from skytile_edge.detectors.zoom import ZoomPlan
from skytile_edge.errors import InputError
from skytile_edge.formats.manifest import Role
from skytile_edge.formats.predictions import Predictions, predictions_of
from skytile_edge.formats.runlog import RunInfo
from skytile_edge.sizes import Size
from skytile_export.draft import Draft
from skytile_export.samples import Sample


@contextmanager
def open_graph(draft: Draft, name: str, role: Role = "tile") -> Iterator[Backend]:
    """TensorRT's forms are simulated by onnxruntime, since the desk may have no GPU."""
    variant = draft.manifest.variants[name]
    kind = BACKENDS["openvino" if variant.backends == ["openvino"] else "onnxruntime"]
    with closing(kind(BackendConfig(draft, name, simulate=True, role=role))) as backend:
        if backend.precision != variant.precision:
            raise InputError(
                f"This CPU cannot compute in {variant.precision}, so the accuracy gate cannot run."
            )
        yield backend


@contextmanager
def open_detector(draft: Draft, name: str) -> Iterator[Detector]:
    """It shows what the variant's own graphs find: a tile that overflows is not run again."""
    with (
        open_graph(draft, name) as backend,
        _AlwaysZoomed(draft, backend) as detector,
        detector.single_passes(),
    ):
        yield detector


class _AlwaysZoomed(Detector):
    def zoom_plan(self, frame: Size) -> ZoomPlan | None:
        """Whatever its sheets cost, since a frame that got its tiles would say nothing of zoom."""
        if not self.settings.zoom:
            return None
        return replace(ZoomPlan.of(self.bundle.manifest, self.plan(frame)), max_share=100)


def as_predictions(detector: Detector, sample: Sample, rows: list[Floats]) -> Predictions:
    info = RunInfo(classes=list(detector.class_names), source=sample.source, settings=detector.settings)
    return predictions_of(info, [(frame.name, frame.size or (0, 0)) for frame in sample.frames], rows)
