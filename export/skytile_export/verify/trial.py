"""Runs a variant that is not in a bundle yet, the way that `run` would."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from skytile_edge.backends import BACKENDS
from skytile_edge.backends.base import BackendConfig
from skytile_edge.errors import InputError
from skytile_edge.formats.bundle import Bundle, Manifest, Variant
from skytile_edge.formats.runlog import RunInfo
from skytile_edge.tiling.detector import Detector
from skytile_edge.tiling.model import T
from skytile_export.samples import Sample
from skytile_scoring.boxes.predictions import Predictions, predictions_of


@contextmanager
def open_variant(kind: Callable[..., T], manifest: Manifest, variant: Variant, content: bytes) -> Iterator[T]:
    """TensorRT's forms are simulated by onnxruntime, since the desk may have no GPU."""
    backend = "openvino" if variant.backends == ["openvino"] else "onnxruntime"
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / variant.file).write_bytes(content)
        bundle = Bundle(Path(folder), manifest.model_copy(update={"variants": {"trial": variant}}))
        with kind(bundle, backend=BACKENDS[backend](BackendConfig(bundle, "trial", simulate=True))) as model:
            if model.backend.precision != variant.precision:
                raise InputError(
                    f"This CPU cannot compute in {variant.precision}, so the accuracy gate cannot run."
                )
            yield model


def predict(detector: Detector, sample: Sample, on_frame: Callable[[], None] = lambda: None) -> Predictions:
    rows = []
    for image in sample.images:
        rows.append(detector(image).rows)
        on_frame()
    info = RunInfo(classes=list(detector.class_names), source=sample.source, settings=detector.settings)
    return predictions_of(info, [(frame.name, frame.size or (0, 0)) for frame in sample.frames], rows)
