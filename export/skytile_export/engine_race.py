"""Builds the engines of a precision's variants, and times them on this GPU so that the fastest runs."""

import json
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import median

import cv2
import numpy as np

from skytile_edge.backends.base import BackendConfig
from skytile_edge.backends.engine_cache import CacheEntry, race_file, read_race
from skytile_edge.backends.tensor_rt import TensorRt
from skytile_edge.boxes import Image
from skytile_edge.detectors.detector import Detector
from skytile_edge.detectors.tiled import check_batch
from skytile_edge.errors import LOG, CheckFailedError, GpuError, InputError
from skytile_edge.formats.bundle import Bundle
from skytile_edge.formats.files import write_atomic
from skytile_edge.gpu.context import Gpu
from skytile_edge.tiling.pixels import PAD_LEVEL
from skytile_export.draft import Report
from skytile_export.engine import ensure_engine
from skytile_export.verify.reference import reference_tiles

_ROUNDS, _WARM_UP_FRAMES, _TIMED_FRAMES = 2, 4, 5


@dataclass(frozen=True)
class Race:
    winner: str
    folder: Path
    """Of its tile's engine."""
    agreement: float | None
    """The worst of its graphs', with the bundle's reference outputs. None where none had to be built."""
    ms: dict[str, float]
    """Each variant's time for a frame. Empty where there was only one."""


def engine_variants(
    bundle: Bundle, precisions: str | None, batch: int | None, screen: bool
) -> list[list[str]]:
    """For each precision of a list such as `int8,fp16`, the rivals. By default those that `run` would use."""
    TensorRt.require()
    check_batch(batch, bundle)
    default = bundle.manifest.precision
    if not bundle.variant_for("tensorrt", default, screen):
        default = "fp32"
    races = []
    for precision in (precisions or default).split(","):
        if not (variants := bundle.variants_for("tensorrt", precision, screen)):
            raise InputError(
                f"{bundle.folder} has no {precision} variant for TensorRT. "
                f"It holds: {', '.join(bundle.manifest.variants)}."
            )
        races.append(variants)
    return races


def ensure_engines(
    bundle: Bundle,
    variants: Sequence[str],
    batch: int | None = None,
    force: bool = False,
    report: Report = lambda text: None,
) -> Race:
    """One that does not build, or computes wrongly, drops out. If all do, the first's error is raised."""
    with closing(Gpu()) as gpu:
        times_file = race_file(gpu, bundle, variants, batch)
        took = {} if force or len(variants) == 1 else read_race(times_file, variants)
        built, errors = dict[str, float | None](), dict[str, Exception]()
        for name in [min(took, key=took.__getitem__)] if took else variants:
            try:
                built[name] = _ensure_graphs(BackendConfig(bundle, name, batch), force, report)
            except (GpuError, CheckFailedError) as error:
                errors[name] = error
        if not built:
            raise next(iter(errors.values()))
        for name, failure in errors.items():
            LOG.warning(f"{name} is left out on this GPU: {failure}")
        if len(variants) > 1 and not took:
            report(f"Timing {', '.join(built)}")
            took = _time(bundle, list(built), batch)
            write_atomic(times_file, json.dumps(took, indent=2).encode())
        winner = min(took, key=took.__getitem__, default=variants[0])
        entry = CacheEntry(gpu, BackendConfig(bundle, winner, batch))
    return Race(winner, entry.folder, built[winner], took)


def _ensure_graphs(config: BackendConfig, force: bool, report: Report) -> float | None:
    def tell(role: str, text: str) -> None:
        report(f"{config.variant}, {role}: {text}")

    agreements = [
        ensure_engine(replace(config, role=role), force, partial(tell, role))
        for role in config.bundle.manifest.variants[config.variant].graphs
    ]
    return min((each for each in agreements if each is not None), default=None)


def _time(bundle: Bundle, variants: list[str], batch: int | None) -> dict[str, float]:
    """In turns, since a board's clocks rise under load; one at a time, since its memory is small."""
    frame, samples = _test_frame(bundle), {name: list[float]() for name in variants}
    for name in variants * _ROUNDS:
        with (
            Detector(bundle, TensorRt(BackendConfig(bundle, name, batch))) as detector,
            detector.single_passes(),
        ):
            took = [detector(frame).ms["total"] for _ in range(_WARM_UP_FRAMES + _TIMED_FRAMES)]
        samples[name] += took[_WARM_UP_FRAMES:]
    return {name: round(median(took), 3) for name, took in samples.items()}


def _test_frame(bundle: Bundle) -> Image:
    """The bundle's reference tiles, which have real targets, in its first and last windows."""
    manifest, plan = bundle.manifest, bundle.manifest.plan
    frame = np.full((*manifest.tiling.frame[::-1], 3), PAD_LEVEL, np.uint8)
    for tile, window in zip(reference_tiles(bundle), (plan.windows[0], plan.windows[-1]), strict=False):
        frame[window.y1 : window.y2, window.x1 : window.x2] = cv2.resize(tile, window.size)
    return frame
