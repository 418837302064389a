"""A back end runs a bundle's graph on tiles. To add one, write its class and list it in `_BACKENDS`."""

from collections.abc import Callable
from typing import Protocol

from edge.backends.onnx_runtime import OnnxRuntime
from edge.boxes import Floats, Image
from edge.bundle import Bundle
from edge.errors import InputError


class Backend(Protocol):
    name: str
    version: str
    precision: str
    """The precision that really runs."""
    batch: int
    """Tiles in one call of the network."""
    capacity: int
    """The most tiles that `infer` takes at once."""

    def infer(self, tiles: Image, class_mask: Floats) -> tuple[Floats, Floats]:
        """N × H × W × 3 tiles to their N × K × 6 candidates and N cutoffs."""
        ...


_BACKENDS: dict[str, Callable[[Bundle, str, int | None], Backend]] = {"onnxruntime": OnnxRuntime}


def open_backend(name: str, bundle: Bundle, precision: str, batch: int | None) -> Backend:
    """`auto` takes the first of the table, which is the fastest."""
    name = next(iter(_BACKENDS)) if name == "auto" else name
    if name not in _BACKENDS:
        raise InputError(f"--backend is {name!r}. Give one of: auto, {', '.join(_BACKENDS)}.")
    return _BACKENDS[name](bundle, precision, batch)
