"""Builds a model's engines, and holds the GPU path against the CPU's, and times the 4K case."""

import tempfile
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from itertools import product
from pathlib import Path

import cv2
import numpy as np

from skytile_edge.backends.tensor_rt import TensorRt
from skytile_edge.boxes import Image, class_iou
from skytile_edge.detectors.detector import Detector
from skytile_edge.doctor import Finding, attempt
from skytile_edge.errors import CheckFailedError
from skytile_edge.formats.bundle import Bundle
from skytile_edge.picture import BufferPool, Picture
from skytile_edge.tiling.pixels import slot_image
from skytile_edge.timing import time_detector
from skytile_export.build import export
from skytile_export.draft import Report
from skytile_export.engine_race import ensure_engines
from skytile_export.self_test.budget import measure_budget
from skytile_export.verify.reference import TOLERANCES

_TIMED_FRAMES = 10
_ODD_SIZE = (853, 479)


def run_self_test(model: Path, frames: Sequence[Image], report: Report) -> Iterator[Finding]:
    gpu = attempt("Self-test: TensorRT and a GPU", lambda: TensorRt.require() or "present")  # type: ignore[func-returns-value]
    has_gpu = gpu.state == "ok"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        steps = {"export, and the CPU path": partial(_export, model, folder, frames, has_gpu, report)}
        if has_gpu:
            for precision in TOLERANCES:
                steps[f"{precision} engine and kernels"] = partial(_engine, folder, precision, frames, report)
        steps["a sweep of 4K, the Orin Nano budget's case"] = partial(measure_budget, folder, has_gpu, report)
        for title, step in steps.items():
            report(title)
            yield attempt(f"Self-test: {title}", step)
    yield gpu


def _export(model: Path, folder: Path, frames: Sequence[Image], for_gpu: bool, report: Report) -> str:
    for index, frame in enumerate(frames):
        cv2.imwrite(str(folder / f"{index}.png"), frame)
    precision = ",".join(TOLERANCES) if for_gpu else "fp32"
    bundle = export(
        model,
        folder / "bundle",
        tiles="2x2",
        imgsz=640,
        precision=precision,
        calib=folder,
        tolerance=0.1,
        target="tensorrt",
        zoom=for_gpu,
        report=report,
    )
    with Detector(bundle, backend="onnxruntime") as detector:
        if not (count := len(detector(frames[0]))):
            raise CheckFailedError("The CPU path finds nothing in a simulated frame.")
        return f"{count} boxes, {_p50(detector, frames)}"


def _engine(folder: Path, precision: str, frames: Sequence[Image], report: Report) -> str:
    bundle = Bundle.open(folder / "bundle")
    rivals = bundle.variants_for("tensorrt", precision)
    built = ensure_engines(bundle, rivals, force=True, report=report)
    checked = [*frames[::4], np.asarray(cv2.resize(frames[0], _ODD_SIZE), np.uint8)]
    with (
        Detector(bundle, backend="tensorrt", precision=precision) as gpu,
        Detector(bundle, backend="onnxruntime", precision="fp32") as cpu,
        ThreadPoolExecutor(1) as second_thread,
    ):
        levels = max(_pixel_error(gpu, Picture.of(frame)) for frame in checked)
        with closing(_as_cameras_give(frames[0])) as pictures:
            errors = {picture.form: _pixel_error(gpu, picture) for picture in pictures}
        levels, from_yuv = max(levels, errors.pop("bgrx")), max(errors.values())
        least_iou, _, needed = TOLERANCES[precision]
        twins = []
        for frame, tiles in product(checked, (None, bundle.manifest.tiling.tiles)):  # zoomed, and not
            ours, theirs = second_thread.submit(gpu, frame, tiles).result(), cpu(frame, tiles)
            alike = class_iou(ours.rows, theirs.rows) >= least_iou
            twins += [alike.any(axis=0), alike.any(axis=1)]
        share = float(np.concatenate(twins).mean())
        detail = (
            f"{built.agreement:.1%} of reference boxes agree; against the CPU, pixels are within {levels} "
            f"({from_yuv} from YUV) and {share:.1%} of boxes agree; {_p50(gpu, frames)}"
        )
    if levels > 1 or from_yuv > 2 or share < needed:  # converting and resizing each round once
        raise CheckFailedError(detail)
    return detail


def _as_cameras_give(frame: Image) -> Generator[Picture, None, None]:
    """In memory that the GPU reads in place."""
    bgrx = np.asarray(cv2.cvtColor(frame, cv2.COLOR_BGR2BGRA), np.uint8)
    yuv = np.asarray(cv2.cvtColor(frame, cv2.COLOR_BGR2YUV_I420), np.uint8)
    with closing(BufferPool()) as pool:
        yield from (Picture.of(bgrx, "bgrx", pool), Picture.of(yuv, "i420", pool))
    with closing(BufferPool()) as pool:
        yield Picture.of(yuv, "nv12", pool)  # in wrong colours, which the CPU must give too


def _pixel_error(gpu: Detector, picture: Picture) -> int:
    assert isinstance(gpu.backend, TensorRt)
    plan = gpu.plan(picture.size)
    ours = gpu.backend.cut(picture, plan.slots)
    theirs = [slot_image(picture.bgr(), jobs, gpu.bundle.manifest.input_size) for jobs in plan.slots]
    return int(np.abs(ours.astype(int) - theirs).max())


def _p50(detector: Detector, frames: Sequence[Image]) -> str:
    timing = time_detector(detector, frames, _TIMED_FRAMES, None, alone=True)
    stages = ", ".join(f"{stage} {ms['p50']:.2f}" for stage, ms in timing["stages_ms"].items())
    return f"{timing['latency_ms']['p50']:.2f} ms a frame ({stages})"
