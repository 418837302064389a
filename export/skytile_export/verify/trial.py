"""Runs a variant that is not in a bundle yet, the way that `run` would."""

import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from skytile_edge.backends import BACKENDS
from skytile_edge.backends.base import Backend, BackendConfig
from skytile_edge.detectors.detector import Detector
from skytile_edge.detectors.model import M
from skytile_edge.errors import InputError
from skytile_edge.formats.bundle import Bundle
from skytile_edge.formats.manifest import Manifest, Role, Variant
from skytile_edge.formats.predictions import Predictions, predictions_of
from skytile_edge.formats.runlog import RunInfo
from skytile_export.samples import Sample

Files = Mapping[str, bytes]


@contextmanager
def open_graph(manifest: Manifest, variant: Variant, files: Files, role: Role = "tile") -> Iterator[Backend]:
    """TensorRT's forms are simulated by onnxruntime, since the desk may have no GPU."""
    kind = BACKENDS["openvino" if variant.backends == ["openvino"] else "onnxruntime"]
    with tempfile.TemporaryDirectory() as folder:
        for graph in variant.graphs.values():
            (Path(folder) / graph.file).write_bytes(files[graph.file])
        bundle = Bundle(Path(folder), manifest.model_copy(update={"variants": {"trial": variant}}))
        with closing(kind(BackendConfig(bundle, "trial", simulate=True, role=role))) as backend:
            if backend.precision != variant.precision:
                raise InputError(
                    f"This CPU cannot compute in {variant.precision}, so the accuracy gate cannot run."
                )
            yield backend


@contextmanager
def open_variant(kind: Callable[..., M], manifest: Manifest, variant: Variant, files: Files) -> Iterator[M]:
    with open_graph(manifest, variant, files) as backend, kind(backend.bundle, backend) as model:
        yield model


def predict(detector: Detector, sample: Sample, on_frame: Callable[[], None] = lambda: None) -> Predictions:
    rows = []
    for image in sample.images:
        rows.append(detector(image).rows_with_corners)
        on_frame()
    info = RunInfo(classes=list(detector.class_names), source=sample.source, settings=detector.settings)
    return predictions_of(info, [(frame.name, frame.size or (0, 0)) for frame in sample.frames], rows)
