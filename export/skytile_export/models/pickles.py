"""A `.pt` is a pickle, which can run any code as it loads. This lets it build only layers and plain data."""

import pathlib
import pickle
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from skytile_edge.errors import InputError
from skytile_edge.libraries import library

_LAYERS = (
    "torch.nn.modules.",
    "torchvision.models.",
    "torchvision.ops.",
    "ultralytics.nn.modules.",
    "ultralytics.nn.tasks.",
    "ultralytics.utils.loss.",
    "ultralytics.utils.tal.",
)
_PLAIN_CLASSES = (
    "torchvision.models.detection._utils.",
    "torchvision.ops.poolers.LevelMapper",
    "ultralytics.utils.IterableSimpleNamespace",
    "ultralytics.yolo.utils.IterableSimpleNamespace",
    "ultralytics.utils.loss.",
)
_PATHS = (
    "pathlib.PosixPath",
    "pathlib.WindowsPath",
    "pathlib._local.PosixPath",
    "pathlib._local.WindowsPath",
)
_SCALARS = ("numpy.core.multiarray.scalar", "numpy._core.multiarray.scalar")
_ADVICE = "That can run any code. If you trust whoever made the file, give --trust to export, tune or train."
TO_ONNX = (
    "A model of another maker, or classic YOLOv5, goes to ONNX by its own code first: see docs/models.md."
)


@contextmanager
def safe_checkpoints(trust: bool = False) -> Iterator[None]:
    """Holds for every `torch.load` in the block, those that Ultralytics makes too."""
    torch = library("torch")
    with _replaced(torch, "load", torch.load if trust else partial(_load, torch.load)):
        yield


@contextmanager
def _replaced(owner: object, name: str, value: object) -> Iterator[None]:
    original = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, original)


def _load(load: Any, path: Any, **options: Any) -> Any:
    torch, name = library("torch"), pathlib.Path(path).name
    if not hasattr(torch.serialization, "get_unsafe_globals_in_checkpoint"):
        raise InputError(f"{name} is a pickle, which torch before 2.6 can only load in full. {_ADVICE}")
    needed = []
    with suppress(ValueError):  # not torch's archive, so it gets only what torch allows
        needed = sorted(torch.serialization.get_unsafe_globals_in_checkpoint(path))
    allowed = [(_allowed(each), each) for each in needed]
    if refused := [each for found, each in allowed if found is None]:
        raise InputError(
            f"{name} needs {refused[0]}, which is not a layer of torch or Ultralytics. {_ADVICE} {TO_ONNX}"
        )
    numbers = [type(np.dtype(kind)) for kind in (np.float64, np.float32, np.int64)]

    def refuse_constructor(*_: Any, **__: Any) -> None:
        """A saved layer is restored, never constructed. A model's constructor evaluates its architecture."""
        raise InputError(f"{name} calls a layer's constructor as it loads. {_ADVICE}")

    with (
        torch.serialization.safe_globals([*allowed, *numbers]),
        _replaced(torch.nn.Module, "__init__", refuse_constructor),
    ):
        try:
            return load(path, **options | {"weights_only": True})
        except pickle.UnpicklingError:
            raise InputError(
                f"{name} is not a checkpoint, or is one that loads only in full. {_ADVICE}"
            ) from None


def _allowed(name: str) -> Any:
    """What a name in the pickle stands for, or None."""
    data = {"numpy.dtype": np.dtype, "builtins.getattr": _forward}
    data |= dict.fromkeys(_SCALARS, np.float64(0).__reduce__()[0])
    data |= dict.fromkeys(_PATHS, type(pathlib.Path()))
    if name == "torchvision.ops.boxes.box_iou":  # Faster R-CNN keeps it as a member
        return import_module("torchvision.ops").box_iou
    if not name.startswith((*_LAYERS, *_PLAIN_CLASSES)):
        return data.get(name)
    module, _, attribute = name.rpartition(".")
    with suppress(ImportError, AttributeError):
        found = getattr(import_module(module), attribute)
        if isinstance(found, type) and issubclass(found, library("torch").nn.Module):
            return found
        if isinstance(found, type) and f"{found.__module__}.{found.__name__}".startswith(_PLAIN_CLASSES):
            return found
    return None


def _forward(owner: Any, attribute: str) -> Any:
    """In `getattr`'s place: some heads are saved with a layer's `forward` as a member."""
    kind = owner if isinstance(owner, type) else type(owner)
    if attribute not in ("forward", "forward_fuse") or not issubclass(kind, library("torch").nn.Module):
        raise InputError(f"The checkpoint reads `{attribute}` of a {kind.__name__} as it loads. {_ADVICE}")
    return getattr(owner, attribute)
