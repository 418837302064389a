"""A GPU that does nothing and takes no time, so that all that is left to measure is the host's work."""

import sys
from itertools import count
from types import SimpleNamespace
from typing import Any

import numpy as np

_ADDRESSES = count(1 << 40, 1 << 32)
_CANDIDATES = 300


def _nothing(*arguments: Any, **options: Any) -> int:
    return 0


class _Idle:
    """Any method may be called."""

    def __init__(self, **attributes: Any) -> None:
        self.__dict__.update(attributes)
        self.handle = self.address = next(_ADDRESSES)

    def __getattr__(self, name: str) -> Any:
        return _nothing

    def __int__(self) -> int:
        return self.address


class _HostArray(np.ndarray[Any, Any]):
    base = _Idle()  # type: ignore[assignment]


def install() -> None:
    """In the place of pycuda, cuda-bindings and TensorRT."""
    gpu = _Idle(name=lambda: "idle", compute_capability=lambda: (8, 7), retain_primary_context=_Idle)
    errors = {name: type(name, (Exception,), {}) for name in ("Error", "MemoryError")}
    graphs = ("cuStreamBeginCapture", "cuStreamEndCapture", "cuGraphInstantiate", "cuGraphLaunch")
    modules: dict[str, Any] = {
        "pycuda": _Idle(),
        "pycuda.driver": _Idle(
            Device=lambda index: gpu,
            Context=_Idle(),
            Stream=_Idle,
            Event=_Idle,
            host_alloc_flags=SimpleNamespace(DEVICEMAP=2),
            mem_alloc=lambda size: _Idle(),
            pagelocked_empty=lambda size, dtype, **flags: np.zeros(size, dtype).view(_HostArray),
            register_host_memory=lambda array: array.view(_HostArray),
            module_from_buffer=lambda cubin: _Idle(get_function=lambda name: _nothing),
            **errors,
        ),
        "cuda.bindings.driver": _Idle(
            CUstreamCaptureMode=_Idle(), **dict.fromkeys(graphs, lambda *_: (0, 1))
        ),
        "tensorrt": _Idle(__version__="10.3.0"),
    }
    for name, module in modules.items():
        module.__spec__ = module.__file__ = None
        sys.modules[name] = module


def engine(gpu: Any, *arguments: Any) -> Any:
    outputs = [gpu.allocate(1), gpu.allocate(1)]
    return _Idle(shapes=[(_CANDIDATES, 6), (1,)], tiles=gpu.allocate(1), outputs=outputs)
