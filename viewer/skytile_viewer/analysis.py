"""Reads a whole run log in a process of its own, so that the page answers meanwhile."""

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from skytile_edge.child import Child, ChildDiedError
from skytile_edge.errors import SkytileError
from skytile_edge.formats.predictions import read_predictions
from skytile_edge.formats.runlog import RunLog
from skytile_ground.alignment.features import Images
from skytile_ground.objects.count import Count
from skytile_ground.saved.folder import CountFolder
from skytile_scoring.boxes.alignment import align
from skytile_scoring.labels import read_labels
from skytile_scoring.options import LabelOptions
from skytile_viewer.options import ViewOptions
from skytile_viewer.timeline import Timeline

Result = Timeline | Count | SkytileError


@dataclass(frozen=True)
class Task:
    folder: Path
    images: Images
    options: ViewOptions


class Analysis:
    """Calls `take` with each result, on a thread of its own."""

    def __init__(self, task: Task, counts: bool, take: Callable[[Result], None]) -> None:
        self._child = Child(_results, task, counts)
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


def _results(task: Task, counts: bool) -> Iterator[Result]:
    folder = CountFolder(RunLog(task.folder))
    has_carried = hasattr(folder.log.info.settings, "deadline_ms")
    run = read_predictions(task.folder) if has_carried else folder.run
    aligned = None
    if task.options.labels:
        aligned = align(run, read_labels(Path(task.options.labels)), **task.options.changed(LabelOptions))
    yield Timeline(run, aligned)
    if counts:
        yield folder.current(task.images)
