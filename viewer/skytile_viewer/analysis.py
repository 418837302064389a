"""Reads a whole run log in a process of its own, so that the page answers meanwhile.

The child is this module. It reads its task from standard input, and writes each result as it has it.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from skytile_edge.errors import InputError, SkytileError, explain, gist
from skytile_edge.formats.predictions import read_predictions
from skytile_edge.formats.runlog import RunLog
from skytile_ground.alignment.features import Images
from skytile_ground.objects.census import Census
from skytile_ground.objects.saved import count_as_kept
from skytile_scoring.boxes.alignment import align
from skytile_scoring.labels import read_labels
from skytile_viewer.timeline import Timeline

Result = Timeline | Census | SkytileError


@dataclass(frozen=True)
class Task:
    folder: Path
    source: Path | None
    images: Images
    labels: Path | None = None
    label_options: dict[str, Any] = field(default_factory=dict)
    counts: bool = True


class Analysis:
    """Calls `take` with each result, on a thread of its own."""

    def __init__(self, task: Task, take: Callable[[Result], None]) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-m", __name__],
            cwd=Path(__file__).parent / "page",  # -m imports from here, and a user's may have a select.py
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        self._thread = threading.Thread(target=self._collect, args=(task, take), name="analysis", daemon=True)
        self._thread.start()

    @property
    def is_running(self) -> bool:
        return self._thread.is_alive()

    def close(self) -> None:
        self._process.kill()
        self._thread.join()

    def _collect(self, task: Task, take: Callable[[Result], None]) -> None:
        with suppress(BrokenPipeError), self._process as process:
            assert process.stdin and process.stdout
            process.stdin.write(pickle.dumps((Path.cwd(), task)))
            process.stdin.flush()
            with suppress(EOFError, pickle.UnpicklingError):
                while True:
                    take(pickle.load(process.stdout))
            process.wait()
        if self._process.returncode:
            take(SkytileError(f"Reading the whole log ended with code {self._process.returncode}."))


def _results(task: Task) -> Iterator[Result]:
    try:
        run = read_predictions(task.folder)
        aligned = align(run, read_labels(task.labels), **task.label_options) if task.labels else None
        yield Timeline(run, aligned)
        if task.counts:
            whole = None if hasattr(run.info.settings, "deadline_ms") else run  # or some boxes were carried
            yield Census.of(count_as_kept(RunLog(task.folder), task.source, task.images, whole))
    except Exception as error:  # a log may hold anything, and its frames can still be shown
        text, code = explain(error) or (f"The log could not be read whole ({gist(error)}).", 1)
        yield (InputError if code == InputError.exit_code else SkytileError)(text)


def _main() -> None:
    tasks, results = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    folder, task = pickle.load(tasks)
    os.chdir(folder)
    threading.Thread(target=lambda: (tasks.read(), os._exit(1)), daemon=True).start()  # the viewer has gone
    for result in _results(task):
        pickle.dump(result, results)
        results.flush()
    os._exit(0)


if __name__ == "__main__":
    _main()
