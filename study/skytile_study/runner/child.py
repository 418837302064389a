"""A step runs in a process of its own, so that a crash ends only that step, and no library outlives it.

The child is this module. It reads its task from standard input, and ends when that closes.
"""

import json
import logging
import os
import pickle
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Mapping
from contextlib import suppress
from importlib.metadata import version
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any, NoReturn

import psutil

from skytile_edge.errors import LOG, explain, gist

_LIBRARIES = ("numpy", "cv2", "onnx", "onnxruntime", "openvino", "tensorrt", "torch", "ultralytics")
_INTERRUPTED = 130


def call(function: Callable[..., Mapping[str, Any]], task: Mapping[str, Any], log: Path) -> dict[str, Any]:
    """What `function(folder, **task)` returns, or an `error`; with its `warnings` and `versions`."""
    with (
        log.open("wb") as errors,
        subprocess.Popen(
            [sys.executable, "-u", "-m", __name__],
            cwd=log.parent,  # -m imports from here, and a user's folder may have a select.py
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            bufsize=0,
        ) as process,
    ):
        assert process.stdin and process.stdout
        with suppress(BrokenPipeError):  # it died at once, which its exit code will show
            process.stdin.write(pickle.dumps((function, log.parent, dict(task))))
        answer = process.stdout.read()
        process.wait()
    if process.returncode == _INTERRUPTED:
        raise KeyboardInterrupt
    if process.returncode or not answer:
        memory = ", perhaps for want of memory" * (process.returncode == -9)
        return {"error": f"Its process ended with code {process.returncode}{memory}."}
    return json.loads(answer)


def versions() -> dict[str, str]:
    """Of the libraries that this process has used."""
    used = {
        name: str(getattr(sys.modules[name], "__version__", "")) for name in _LIBRARIES if name in sys.modules
    }
    return {"skytile": version("skytile"), "python": sys.version.split()[0]} | used


def _end(code: int) -> NoReturn:
    """With its data loaders. A normal exit would wait for the thread that reads standard input."""
    with suppress(psutil.Error):
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                child.kill()
    os._exit(code)


def _main() -> None:
    # On Windows, importing numpy hangs while a thread waits on standard input (numpy issue 24290).
    tasks, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    function, folder, task = pickle.load(tasks)
    threading.Thread(target=lambda: (tasks.read(), _end(1)), daemon=True).start()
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
    warnings = list(
        dict.fromkeys([*(each.getMessage() for each in kept.buffer), *answer.pop("warnings", ())])
    )
    with answers:
        json.dump(answer | {"warnings": warnings, "versions": versions()}, answers)
    _end(0)


if __name__ == "__main__":
    try:
        _main()
    except KeyboardInterrupt:
        _end(_INTERRUPTED)
