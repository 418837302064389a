"""OpenVINO on the CPU. A frame's tiles run side by side in streams; a tile alone gets all the cores."""

from typing import Any

import numpy as np

from skytile_edge.backends.base import Backend, BackendConfig, feed, padded
from skytile_edge.backends.open_vino_model import read_model
from skytile_edge.boxes import Floats, Image
from skytile_edge.errors import InputError, gist
from skytile_edge.libraries import library
from skytile_edge.sensors.device import usable_cores

_MAX_STREAMS = 4
_HINTS = {"bf16": ("bf16", "BF16"), "fp16": ("f16", "FP16")}  # its name for a precision, and for having it


class OpenVino(Backend):
    name = "openvino"

    @staticmethod
    def require() -> None:
        library("openvino")

    def __init__(self, config: BackendConfig) -> None:
        super().__init__(config)
        self.version = library("openvino").get_version().partition("-")[0]
        self.batch = config.bundle.manifest.batch or config.batch or 1
        core, content, cores = library("openvino").Core(), config.model(), usable_cores()
        streams = _MAX_STREAMS if cores >= _MAX_STREAMS else min(2, cores)
        if self.batch > 1:
            streams = 1
        self.capacity = self.batch if streams == 1 else _MAX_STREAMS

        # The hint is always given: left to itself, OpenVINO takes bf16 or fp16 wherever the CPU has it.
        hint, capability = _HINTS.get(self.precision, ("f32", "FP32"))
        if capability not in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES") and not config.simulate:
            hint = "f32"
        try:
            model = read_model(core, content, [self.batch, *config.input_size[::-1], 3])
            alone = _compile(core, model, hint, 1, cores)
            together = _compile(core, model, hint, streams, cores) if streams > 1 else None
        except RuntimeError as error:
            raise InputError(
                f"OpenVINO {self.version} cannot load {config.bundle.folder} ({gist(error)}). "
                "Use --backend onnxruntime."
            ) from None
        if self.precision in _HINTS and alone.get_property("INFERENCE_PRECISION_HINT").to_string() == "f32":
            self.warnings.append(f"This CPU has no {self.precision}, so OpenVINO computes in fp32.")
            self.precision = "fp32"
        self._alone = alone.create_infer_request()
        self._together = [together.create_infer_request() for _ in range(self.capacity)] if together else []

    def infer(self, tiles: Image, class_mask: Floats | None) -> list[Floats]:
        # An odd tile would leave streams idle.
        paired = len(tiles) // 2 * 2 if self._together else 0
        calls = [(request, tiles[i : i + 1]) for i, request in enumerate(self._together[:paired])]
        results = self._run(calls, class_mask)
        if paired < len(tiles):
            results += self._run([(self._alone, padded(tiles[paired:], self.batch))], class_mask)
        return [np.concatenate(parts)[: len(tiles)] for parts in zip(*results, strict=True)]

    def _run(self, calls: list[tuple[Any, Image]], class_mask: Floats | None) -> list[list[Floats]]:
        for request, tiles in calls:
            for name, values in feed(tiles, class_mask).items():
                request.get_tensor(name).data[:] = values
            request.start_async()
        for request, _ in calls:
            request.wait()
        outputs = self.bundle.manifest.outputs
        return [[request.get_tensor(name).data for name in outputs] for request, _ in calls]


def _compile(core: Any, model: Any, hint: str, streams: int, cores: int) -> Any:
    config = {
        "INFERENCE_PRECISION_HINT": hint,
        "PERFORMANCE_HINT": "THROUGHPUT" if streams > 1 else "LATENCY",
        "NUM_STREAMS": str(streams),
        "INFERENCE_NUM_THREADS": cores,
        "ENABLE_CPU_PINNING": False,  # pinning would also bind the threads that decode and log
    }
    return core.compile_model(model, "CPU", config)
