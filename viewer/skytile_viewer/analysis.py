"""Reads a whole run log in a process of its own, so that the page answers meanwhile."""

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from skytile_edge.child import Child, ChildDiedError
from skytile_edge.errors import SkytileError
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
        self._child = Child(_results, task)
        self._thread = threading.Thread(target=self._collect, args=(take,), name="analysis", daemon=True)
        self._thread.start()

    @property
    def is_running(self) -> bool:
        return self._thread.is_alive()

    def close(self) -> None:
        self._child.kill()
        self._thread.join()

    def _collect(self, take: Callable[[Result], None]) -> None:
        try:
            for result in self._child:
                take(result)
        except ChildDiedError as death:  # a log may hold anything, and its frames can still be shown
            take(SkytileError(f"The log could not be read whole. {death}"))
        except SkytileError as error:
            take(error)
        except KeyboardInterrupt:  # the terminal's Ctrl-C reached the child too
            pass


def _results(task: Task) -> Iterator[Result]:
    run = read_predictions(task.folder)
    aligned = align(run, read_labels(task.labels), **task.label_options) if task.labels else None
    yield Timeline(run, aligned)
    if task.counts:
        whole = None if hasattr(run.info.settings, "deadline_ms") else run  # or some boxes were carried
        yield Census.of(count_as_kept(RunLog(task.folder), task.source, task.images, whole))
