"""A step runs in a process of its own, so that a crash ends only that step, and no library outlives it."""

import logging
import sys
import traceback
from collections.abc import Callable, Mapping
from importlib.metadata import version
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any

from skytile_edge.child import Child, ChildDiedError
from skytile_edge.errors import LOG, explain, gist

_LIBRARIES = ("numpy", "cv2", "onnx", "onnxruntime", "openvino", "tensorrt", "torch", "ultralytics")

StepFunction = Callable[..., Mapping[str, Any]]


def call_apart(function: StepFunction, task: Mapping[str, Any], log: Path) -> dict[str, Any]:
    """What `function(folder, **task)` returns, or an `error`; with its `warnings` and `versions`."""
    try:
        return Child(_attempt, function, log.parent, dict(task), cwd=log.parent, log=log).result()
    except ChildDiedError as death:
        return {"error": str(death)}


def _attempt(function: StepFunction, folder: Path, task: dict[str, Any]) -> dict[str, Any]:
    kept = BufferingHandler(sys.maxsize)
    kept.setLevel(logging.WARNING)
    LOG.addHandler(kept)
    LOG.addHandler(logging.StreamHandler())
    LOG.setLevel(logging.DEBUG)
    LOG.propagate = False
    try:
        answer = dict(function(folder, **task))
    except Exception as error:  # a model and a user's data can raise anything
        traceback.print_exc()
        answer = {"error": (explain(error) or (f"{type(error).__name__}: {gist(error)}",))[0]}
    warnings = [*(each.getMessage() for each in kept.buffer), *answer.get("warnings", ())]
    return answer | {"warnings": list(dict.fromkeys(warnings)), "versions": _versions()}


def _versions() -> dict[str, str]:
    """Of the libraries that this process has used."""
    used = {
        name: str(getattr(sys.modules[name], "__version__", "")) for name in _LIBRARIES if name in sys.modules
    }
    return {"skytile": version("skytile"), "python": sys.version.split()[0]} | used
