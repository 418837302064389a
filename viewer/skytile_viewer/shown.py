"""What the page shows: one run, or all of a search's, with their objects by number."""

import secrets
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from aiohttp import web

from skytile_edge.errors import InputError
from skytile_edge.formats.log_index import fingerprint
from skytile_edge.formats.runlog import RunLog
from skytile_ground.joined.joined import Joined
from skytile_ground.joined.part import Part
from skytile_ground.search.folder import MANIFEST, SearchFolder, SearchRun
from skytile_viewer.analysis import Task
from skytile_viewer.opened import OpenedRun


class Shown(ABC):
    runs: dict[int, OpenedRun]
    """By their numbers. A run that is alone has 0."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._joined: tuple[object, Joined | None] = None, None

    @property
    @abstractmethod
    def log(self) -> str:
        """Tells it from any other that was served at this address."""

    @abstractmethod
    def state(self, number: int | None) -> dict[str, Any]:
        """With the frames of this run, or of the first."""

    @abstractmethod
    def _join(self) -> Joined | None: ...

    @property
    def joined(self) -> Joined | None:
        """As the reviews are now. None until something has been counted."""
        with self._lock:
            if (version := self._version()) != self._joined[0]:
                self._joined = version, self._join()
            return self._joined[1]

    @property
    def classes(self) -> list[str]:
        return list(dict.fromkeys(name for run in self.runs.values() for name in run.log.info.classes))

    def run(self, number: int | None) -> OpenedRun:
        if not (run := self.runs.get(min(self.runs, default=0) if number is None else number)):
            raise web.HTTPServiceUnavailable(text="That run has not begun.")
        return run

    def number_of(self, part: Part) -> int:
        return next(number for number, run in self.runs.items() if run.folder == part.log.folder)

    def close(self) -> None:
        for run in self.runs.values():
            run.close()

    def _version(self) -> object:
        return [(run.reviewer, run.reviewer.version) for run in self.runs.values() if run.reviewer]


class ShownRun(Shown):
    def __init__(self, task: Task) -> None:
        super().__init__()
        self._task, self.runs = task, {0: OpenedRun(task)}

    @property
    def log(self) -> str:
        return fingerprint(self._task.folder)

    @property
    def classes(self) -> list[str]:
        return self.runs[0].log.info.classes  # two may have one name

    def state(self, number: int | None) -> dict[str, Any]:
        with self._lock, suppress(InputError):  # the new run may not have begun yet
            if (earlier := self.runs[0]).index.is_replaced:
                self.runs = {0: OpenedRun(self._task)}
                earlier.close()
        return self.runs[0].state() | {"number": 0}

    def _join(self) -> Joined | None:
        if not (reviewer := (run := self.runs[0]).reviewer):
            return None
        ids = {each.id: each.id for each in reviewer.reviewed.objects}
        return Joined([Part(run.log, reviewer)], [ids], run.area_wkt)


class ShownSearch(Shown):
    """It follows a search that is still going. The run in hand is counted here, as far as it has come."""

    def __init__(self, path: Path, task_of: Callable[[SearchRun, RunLog], Task]) -> None:
        super().__init__()
        self._search, self._task_of, self.runs = SearchFolder(path), task_of, {}
        self._id, self._counts, self._watched = secrets.token_hex(4), 0, -1
        self._stamp: object = None
        self._counted: object = None
        self._follow()

    @property
    def log(self) -> str:
        return self._search.info.id

    def state(self, number: int | None) -> dict[str, Any]:
        with self._lock:
            self._follow()
            if not self.runs:
                return {"mode": "log", "run": None}
            number = number if number in self.runs else min(self.runs)
            if number != self._watched and self._watched in self.runs:
                self.runs[self._watched].rest()
            self._watched = number
            going = [run.state() for run in self.runs.values() if not run.is_saved]
            state, joined, every = self.runs[number].state(), self.joined, self._search.info.runs
            counted = self._stamp, [run.reviewer for run in self.runs.values()]
            self._counts, self._counted = self._counts + (counted != self._counted), counted
        run = {
            "source": self._search.path.resolve().name,
            "classes": self.classes,
            "conf": min(each.log.info.settings.conf for each in self.runs.values()),
            "is_mosaic": False,
            "warnings": joined.ground.warnings if joined else [],
        }
        return state | {
            "id": self._id,
            "log": self.log,
            "number": number,
            "run": state["run"] | run,
            "runs": [
                (each.number, f"{each.title}, {each.detector.name}")
                for each in every
                if each.number in self.runs
            ],
            "done": (sum(each.is_done for each in every), len(every)),
            "is_reading": state["is_reading"] or any(each["is_reading"] for each in going),
            "is_behind": not all(each.is_done for each in every),
            "counts": self._counts if joined else 0,
            "reviews": sum(each.reviewer.version for each in self.runs.values() if each.reviewer),
        }

    def _follow(self) -> None:
        """The manifest first: a run that it calls done has saved its count."""
        with suppress(OSError, InputError):  # the folder may have moved
            found = (self._search.path / MANIFEST).stat()
            if (stamp := (found.st_ino, found.st_mtime_ns)) != self._stamp:
                self._search, self._stamp = SearchFolder(self._search.path), stamp
            for run in self._search.info.runs:
                if (opened := self.runs.get(run.number)) and not opened.index.is_replaced:
                    opened.follow_saved_count()
                elif log := self._search.log_of(run):
                    self.runs = self.runs | {run.number: OpenedRun(self._task_of(run, log), is_watched=False)}
                    if opened:
                        opened.close()

    def _join(self) -> Joined | None:
        counted, going = list[Part](), list[Part]()
        for run in self._search.info.runs:
            if (opened := self.runs.get(run.number)) and opened.reviewer:
                part = self._search.part(run, opened.log, opened.reviewer)
                (counted if opened.is_saved else going).append(part)
        return self._search.joined(counted, going) if counted or going else None

    def _version(self) -> object:
        return self._stamp, super()._version()
