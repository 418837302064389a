"""Times a bundle on a back end, and counts the targets that it finds."""

from collections.abc import Iterator

import numpy as np

from skytile_edge.backends import BACKENDS
from skytile_edge.backends.base import BackendConfig
from skytile_edge.detectors.detector import Detector
from skytile_edge.errors import NoEngineError
from skytile_edge.formats.bundle import Bundle
from skytile_edge.percentiles import spread
from skytile_edge.timing import WARM_UP_FRAMES
from skytile_export.draft import Report
from skytile_export.engine_race import ensure_engines
from skytile_export.samples import Sample
from skytile_export.tune.record import Trial
from skytile_export.verify.trial import as_predictions
from skytile_scoring.boxes.alignment import align
from skytile_scoring.boxes.score import score_aligned
from skytile_scoring.labels.labelset import LabelSet


def usable_backends() -> list[str]:
    """Best first. Beside a GPU, the CPU is not worth the time."""
    names = [name for name, kind in BACKENDS.items() if kind.is_available()]
    return [name for name in names if BACKENDS[name].is_gpu] or names


def open_detector(bundle: Bundle, backend: str, precision: str, zoom: bool, report: Report) -> Detector:
    try:
        return Detector(bundle, backend=backend, precision=precision, zoom=zoom)
    except NoEngineError as missing:
        ensure_engines(bundle, missing.variants, report=report)
        return Detector(bundle, backend=backend, precision=precision, zoom=zoom)


def lower_precisions(bundle: Bundle, backends: list[str]) -> Iterator[str]:
    """Those that this device computes in."""
    yield "int8"
    if BACKENDS[backends[0]].is_gpu:
        yield "fp16"
    elif "openvino" in backends:
        variants = {"bf16": bundle.manifest.variants["fp32"].model_copy(update={"precision": "bf16"})}
        probe = Bundle(bundle.folder, bundle.manifest.model_copy(update={"variants": variants}))
        if BACKENDS["openvino"](BackendConfig(probe, "bf16")).precision == "bf16":
            yield "bf16"


def run_trial(detector: Detector, sample: Sample, labels: LabelSet, known: Trial | None = None) -> Trial:
    """With the `known` result of the same variant, it only times, on a few of the frames."""
    is_steady = known is not None and not known.zoom  # zoom's time depends on the frame
    images, settings = (sample.spread(12) if is_steady else sample).images, detector.settings
    for image in images[:WARM_UP_FRAMES]:
        detector(image)
    found = [detector(image) for image in images]
    took = spread([each.ms["total"] for each in found])
    if known:
        counts, boxes = known.counts, known.boxes_per_frame
    else:
        score = score_aligned(align(as_predictions(detector, sample, [each.rows for each in found]), labels))
        slices = {name: row for name, row in score.slices.items() if not name.startswith("class:")}
        counts = {name: (row.found, row.n) for name, row in slices.items()}
        boxes = float(np.mean(list(map(len, found))))
    manifest = detector.bundle.manifest
    return Trial(
        bundle=detector.bundle.folder.name,
        tiles=settings.tiles,
        imgsz=max(manifest.input_size),
        magnification=round(manifest.plan.magnification, 2),
        backend=settings.backend,
        precision=settings.precision,
        screened=settings.screened,
        zoom=any(each.zoom for each in found),
        p50_ms=took["p50"],
        p90_ms=took["p90"],
        counts=counts,
        boxes_per_frame=round(boxes, 2),
    )
