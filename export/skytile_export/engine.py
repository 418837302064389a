"""Builds a TensorRT engine and the tile kernels on the device, checks them, and puts them in its cache."""

import signal
import subprocess
import tempfile
import threading
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from types import ModuleType
from typing import Any

import onnx

from skytile_edge.backends.base import BackendConfig
from skytile_edge.backends.engine_cache import CacheEntry, timing_cache_file
from skytile_edge.backends.tensor_rt import TensorRt
from skytile_edge.errors import GpuError, NoEngineError, gist
from skytile_edge.formats.files import write_atomic
from skytile_edge.formats.manifest import CLASS_MASK, TILES
from skytile_edge.gpu import kernels
from skytile_edge.gpu.context import Gpu
from skytile_edge.gpu.engine import failure, logger, tensorrt
from skytile_edge.gpu.nvcc import find_nvcc
from skytile_export.draft import Report
from skytile_export.verify.reference import check_against_reference

_WORKSPACE_SHARE, _MAX_WORKSPACE = 0.25, 4 << 30  # a Jetson's GPU shares its memory with everything else


def ensure_engine(
    config: BackendConfig, force: bool, report: Report, has_reference: bool = True
) -> float | None:
    """For one graph of one variant. Returns its agreement with the reference; None if it was cached."""
    trt = tensorrt()
    with closing(Gpu()) as gpu:
        if not force:
            with suppress(NoEngineError):
                TensorRt(config).close()
                return None
        report("Compiling the kernels")
        cubin = compile_kernels(gpu.capability)
        workspace = min(_MAX_WORKSPACE, int(gpu.total_bytes * _WORKSPACE_SHARE))
        with gpu.current():
            plan = build_plan(trt, config, workspace, timing_cache_file(gpu), report)
        report("Checking the engine")
        with closing(TensorRt(config, (plan, cubin))) as backend:
            agreement = check_against_reference(backend) if has_reference else None
        CacheEntry(gpu, config).write(plan, cubin)
    return agreement


def build_plan(
    trt: ModuleType, graph: BackendConfig, workspace: int, timing_file: Path, report: Report
) -> bytes:
    """One recipe for TensorRT 10.3 and 11: the precision is in the file, so no flag asks for it."""
    with _interrupt_held() as interrupted:
        return _build(trt, graph, workspace, timing_file, _monitor(trt, report, interrupted))


@contextmanager
def _interrupt_held() -> Iterator[threading.Event]:
    """Ctrl-C would be raised inside one of TensorRT's callbacks, which swallows it. It is raised after."""
    interrupted, earlier = threading.Event(), signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(earlier):
        yield interrupted
        return
    signal.signal(signal.SIGINT, lambda *_: interrupted.set())
    try:
        yield interrupted
    finally:
        signal.signal(signal.SIGINT, earlier)
        if interrupted.is_set():
            raise KeyboardInterrupt


def _build(trt: ModuleType, graph: BackendConfig, workspace: int, timing_file: Path, monitor: Any) -> bytes:
    bundle, variant, batch = graph.bundle, graph.variant, graph.gpu_batch
    builder = trt.Builder(logger(trt))
    # The flag's value differs between versions, and without it 10.3 would choose precisions by itself.
    typed = getattr(trt.NetworkDefinitionCreationFlag, "STRONGLY_TYPED", None)
    network = builder.create_network(0 if typed is None else 1 << int(typed))
    parser, model = trt.OnnxParser(network, logger(trt)), _without_default_mask(graph.model())
    if not parser.parse(model):
        logger(trt).errors.clear()
        said = " | ".join(parser.get_error(index).desc() for index in range(parser.num_errors))
        raise GpuError(
            f"TensorRT {trt.__version__} cannot read {variant} of {bundle.folder} ({said}). "
            "Use another --backend."
        )

    config = builder.create_builder_config()
    config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, workspace)
    config.progress_monitor = monitor
    if bundle.manifest.batch is None:
        profile, tile = builder.create_optimization_profile(), (*graph.input_size[::-1], 3)
        profile.set_shape(TILES, (1, *tile), (batch, *tile), (batch, *tile))
        if config.add_optimization_profile(profile) < 0:
            raise GpuError(failure(trt, f"refused a batch of 1 to {batch} tiles", "Try another --batch."))
    timings = _attach_timings(config, timing_file.read_bytes() if timing_file.exists() else b"")
    logger(trt).errors.clear()

    plan = builder.build_serialized_network(network, config)
    if plan is None:
        is_int8 = bundle.manifest.variants[variant].precision == "int8"
        advice = "Export with --precision fp16." if is_int8 else "Try --candidates all, or another --backend."
        raise GpuError(failure(trt, f"could not build {variant}", advice))
    if timings is not None and (learned := timings.serialize()) is not None:
        write_atomic(timing_file, bytes(learned))
    return bytes(plan)


def compile_kernels(capability: tuple[int, int]) -> bytes:
    target = "sm_{}{}".format(*capability)
    with tempfile.TemporaryDirectory() as folder:
        cubin = Path(folder) / "kernels.cubin"
        options = ["-cubin", f"-arch={target}", "--fmad=false", *kernels.DEFINES, "-o", str(cubin)]
        done = subprocess.run([find_nvcc(), *options, str(kernels.SOURCE)], capture_output=True, text=True)
        if done.returncode:
            raise GpuError(
                f"nvcc could not compile the kernels for {target} ({gist(Exception(done.stderr))}). "
                "Install a CUDA toolkit that knows this GPU."
            )
        return cubin.read_bytes()


def _without_default_mask(content: bytes) -> bytes:
    """TensorRT reads an input that has a default as a constant."""
    model = onnx.load_from_string(content)
    for entry in [entry for entry in model.graph.initializer if entry.name == CLASS_MASK]:
        model.graph.initializer.remove(entry)
    return model.SerializeToString()


def _attach_timings(config: Any, earlier: bytes) -> Any:
    """The cache must be kept alive until the build ends. An empty one replaces one that does not fit."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # TensorRT for RTX keeps no timings
        for content in (earlier, b""):
            timings = config.create_timing_cache(content)
            if timings is not None and config.set_timing_cache(timings, False):
                return timings
    return None


def _monitor(trt: ModuleType, report: Report, interrupted: threading.Event) -> Any:
    class Monitor(trt.IProgressMonitor):  # type: ignore[name-defined,misc]
        def __init__(self) -> None:
            trt.IProgressMonitor.__init__(self)
            self._steps: dict[str, int] = {}

        def phase_start(self, phase_name: str, parent_phase: str | None, num_steps: int) -> None:
            self._steps[phase_name] = num_steps

        def phase_finish(self, phase_name: str) -> None:
            self._steps.pop(phase_name, None)

        def step_complete(self, phase_name: str, step: int) -> bool:
            if phase_name in list(self._steps)[:3]:  # the deeper ones flicker
                report(f"Building the engine: {phase_name}, {step + 1} of {self._steps[phase_name]}")
            return not interrupted.is_set()

    return Monitor()
