"""A device's engines and compiled kernels. An entry's name is a hash of all that it is tied to."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from skytile_edge.backends.base import BackendConfig
from skytile_edge.errors import NoEngineError
from skytile_edge.formats.bundle import Bundle, sha256
from skytile_edge.formats.files import cache_folder, write_atomic
from skytile_edge.gpu import kernels
from skytile_edge.gpu.context import Gpu
from skytile_edge.gpu.engine import tensorrt
from skytile_edge.sensors.device import l4t_release

_ENGINE, _KERNELS, _SIDECAR = "model.engine", "kernels.cubin", "engine.json"


def describe_platform(gpu: Gpu) -> dict[str, str]:
    return {
        "tensorrt": tensorrt().__version__,
        "gpu": gpu.name,
        "capability": "{}.{}".format(*gpu.capability),
        "l4t": l4t_release() or "none",
    }


def timing_cache_file(gpu: Gpu) -> Path:
    """Shared by all of a platform's builds."""
    return cache_folder() / "engines" / f"{_digest(describe_platform(gpu))}.timing"


class CacheEntry:
    def __init__(self, gpu: Gpu, config: BackendConfig) -> None:
        self.key = {
            "model": config.bundle.manifest.graph(config.variant, config.role).sha256,
            "batch": str(config.gpu_batch),
            "kernels": sha256(kernels.SOURCE.read_bytes() + repr(kernels.DEFINES).encode())[:12],
            **describe_platform(gpu),
        }
        self.folder = cache_folder() / "engines" / _digest(self.key)

    def read(self) -> tuple[bytes, bytes]:
        """The engine and the kernels. Raises NoEngineError, with the reason, if they must be built."""
        if not (self.folder / _SIDECAR).exists():
            raise NoEngineError(self.why_missing())
        parts = [self.folder / name for name in (_ENGINE, _KERNELS)]
        engine, cubin = (path.read_bytes() if path.exists() else b"" for path in parts)
        if _sidecar(self.folder) != self._describe(engine, cubin):
            raise NoEngineError(f"The engine in {self.folder} is damaged, or was copied from elsewhere.")
        return engine, cubin

    def write(self, engine: bytes, cubin: bytes) -> None:
        """The sidecar goes last, so an entry that a power cut interrupts is no entry."""
        sidecar = json.dumps(self._describe(engine, cubin), indent=2).encode()
        for name, content in ((_ENGINE, engine), (_KERNELS, cubin), (_SIDECAR, sidecar)):
            write_atomic(self.folder / name, content)

    def _describe(self, engine: bytes, cubin: bytes) -> dict[str, str]:
        return self.key | {_ENGINE: sha256(engine), _KERNELS: sha256(cubin)}

    def why_missing(self) -> str:
        for other in map(_sidecar, self.folder.parent.glob("*/")):
            changes = [
                f"{name} {other.get(name)}, now {now}"
                for name, now in self.key.items()
                if other.get(name) != now
            ]
            if changes and other.get("model") == self.key["model"]:
                return f"The engine for this bundle is stale: it was built for {'; '.join(changes)}."
        return "This device has no engine for this bundle yet."


def read_race(file: Path, variants: Sequence[str]) -> dict[str, float]:
    """The time in ms that each of these variants took on this device. Empty if they have not been timed."""
    try:
        took = json.loads(file.read_bytes())
        return {name: float(took[name]) for name in variants if name in took}
    except (OSError, ValueError, TypeError):
        return {}


def race_file(gpu: Gpu, bundle: Bundle, variants: Sequence[str], batch: int | None) -> Path:
    key = {name: CacheEntry(gpu, BackendConfig(bundle, name, batch)).folder.name for name in variants}
    return cache_folder() / "engines" / f"{_digest(key)}.json"


def _sidecar(folder: Path) -> dict[str, Any]:
    try:
        return dict(json.loads((folder / _SIDECAR).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def _digest(key: dict[str, str]) -> str:
    return sha256(json.dumps(key, sort_keys=True).encode())[:24]
