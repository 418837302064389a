"""Runs a variant that is not in a bundle yet, the way that `run` would."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from edge.backends import BACKENDS
from edge.backends.base import Setup
from edge.bundle import Bundle, Manifest, Variant
from edge.detector import Detector
from edge.runlog import RunInfo
from export.samples import Sample
from scoring.predictions import Predictions, predictions_of


@contextmanager
def trial_detector(manifest: Manifest, variant: Variant, content: bytes) -> Iterator[Detector]:
    """TensorRT's forms are simulated by onnxruntime, since the desk may have no GPU."""
    backend = "openvino" if variant.backends == ["openvino"] else "onnxruntime"
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / variant.file).write_bytes(content)
        bundle = Bundle(Path(folder), manifest.model_copy(update={"variants": {"trial": variant}}))
        with Detector(bundle, backend=BACKENDS[backend](Setup(bundle, "trial", simulate=True))) as detector:
            yield detector


def predict(detector: Detector, sample: Sample, on_frame: Callable[[], None] = lambda: None) -> Predictions:
    rows = []
    for image in sample.images:
        rows.append(detector(image).rows)
        on_frame()
    info = RunInfo(classes=list(detector.class_names), source=sample.source, settings=detector.settings)
    return predictions_of(info, [(frame.name, frame.size or (0, 0)) for frame in sample.frames], rows)
