"""The case that the manual's Orin Nano budget is for: 4K through zoom, from NV12 frames to the log."""

import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np

from skytile_edge.backends.base import BackendConfig
from skytile_edge.backends.tensor_rt import TensorRt
from skytile_edge.detectors.crowding import Crowded, scattered_hints
from skytile_edge.detectors.detector import Detector
from skytile_edge.detectors.zoom import ZoomPlan
from skytile_edge.formats.bundle import Bundle
from skytile_edge.formats.manifest import EXACT, Tiling, Variant
from skytile_edge.formats.runlog import RunLog
from skytile_edge.frame import Frame
from skytile_edge.options import PipelineOptions
from skytile_edge.picture import BufferPool, Picture
from skytile_edge.pipeline import Pipeline
from skytile_edge.planning.planner import Planner
from skytile_edge.sinks.destination import run_output
from skytile_edge.sources.pattern import pattern_frame
from skytile_edge.sources.source import Frames, FrameSource
from skytile_export.engine import ensure_engine
from skytile_export.graphs.heads import FreeLevel
from skytile_export.precision.recipes import GraphFactory, Recipe
from skytile_export.precision.variants import graph_file
from skytile_export.rewrite.base import GraphShape, detector_base
from skytile_export.samples import Sample
from skytile_export.self_test.stand_in import write_stand_in
from skytile_export.zoom.graphs import ZoomGraphMaker
from skytile_export.zoom.settings import DEFAULT, LADDER, zoom_for

FRAME, IMGSZ = (3840, 2160), 640
HINTS = 90
"""What the scout gave on 4K frames of real ground with 20 targets, enlarged twice."""
_SHEET_LEVELS = 3
_WARM_UP_FRAMES, _TIMED_S = 6, 3.0


def budget_bundle(folder: Path, recipe: Recipe) -> Bundle:
    """Shaped as `export --calib --zoom` shapes one. It finds nothing, so no gate or reference applies."""
    picture, tiling = pattern_frame((IMGSZ, IMGSZ)), Tiling(frame=FRAME, tiles="auto", overlap=0.15)
    options = GraphShape(write_stand_in(folder / "stand-in.onnx"), tiling, IMGSZ, [picture], are_real=False)
    base = detector_base(options, None, None)
    assert base.detector
    screens = {
        level.stride: np.random.default_rng(0).normal(size=(9, level.branch[0].weight.shape[1]))
        for level in base.detector.source.head
        if isinstance(level, FreeLevel)
    }
    factory, frames = GraphFactory(base.rebuild, screens, list), Sample("", [Frame(0, "", 0.0, picture)])
    maker = ZoomGraphMaker(base.manifest, base.detector, screens, factory, frames, _SHEET_LEVELS)
    zoom = zoom_for(LADDER[DEFAULT], base.manifest, base.manifest.plan, maker.stride)
    content = factory.make(recipe).SerializeToString()
    variant = Variant(**dict(graph_file(EXACT, content, {})), precision=recipe.precision, screened=True)
    files = {variant.file: content}
    variants = {EXACT: maker.add_to(EXACT, variant, recipe, zoom, files)}
    changes = {"variants": variants, "zoom": zoom, "precision": recipe.precision, "unlimited": None}
    return Bundle.write(folder / "stand-in", base.manifest.model_copy(update=changes), files)


def measure_budget(folder: Path, on_gpu: bool, report: Callable[[str], None]) -> str:
    bundle = budget_bundle(
        folder, Recipe("fp16", "screened", "tensorrt") if on_gpu else Recipe("fp32", "screened")
    )
    for role in bundle.manifest.variants[EXACT].graphs if on_gpu else ():
        ensure_engine(BackendConfig(bundle, EXACT, role=role), False, report, has_reference=False)
    with Detector(bundle, backend="tensorrt" if on_gpu else "onnxruntime") as detector:
        crowded = Crowded(
            detector, scattered_hints(ZoomPlan.of(bundle.manifest, bundle.manifest.plan), HINTS)
        )
        _run(crowded, folder / "warm-up", _WARM_UP_FRAMES if on_gpu else 1, 0)
        start, start_cpu = time.perf_counter(), time.process_time()
        lines = list(_run(crowded, folder / "timed", 2, _TIMED_S))
        took_s, cpu_s = time.perf_counter() - start, time.process_time() - start_cpu
        backend = detector.backend
        launches = ", replayed as CUDA graphs" * (isinstance(backend, TensorRt) and backend.is_replaying)
    steps = ", ".join(f"{step} {np.median([line.ms[step] for line in lines]):.1f}" for step in lines[-1].ms)
    return (
        f"{len(lines) / took_s:.1f} frames/s in {backend.precision} on {backend.name}{launches}, "
        f"with {HINTS} hints in {lines[-1].sheets} sheets; "
        f"ms a frame: {steps}, of CPU {cpu_s * 1000 / len(lines):.1f}"
    )


def _run(detector: Detector, folder: Path, min_frames: int, seconds: float) -> RunLog:
    def frames() -> Frames:
        pixels, start, index = np.full((FRAME[1] * 3 // 2, FRAME[0]), 128, np.uint8), time.perf_counter(), 0
        with closing(BufferPool()) as pool:
            while (t := time.perf_counter() - start) < seconds or index < min_frames:
                yield Frame(index, str(index), t, Picture.of(pixels, "nv12", pool))
                index += 1

    with run_output(folder) as output:
        Pipeline(
            FrameSource("a grey 4K frame", frames()),
            Planner(detector),
            PipelineOptions(),
            output,
            ExitStack(),
        ).run()
    return RunLog(folder)
