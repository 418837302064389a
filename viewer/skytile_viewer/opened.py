"""A run log in the viewer: its frames at once, and its timeline and objects when they have been read."""

import secrets
import threading
import time
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import cv2

from skytile_edge.errors import InputError, SkytileError
from skytile_edge.formats.frame_record import FrameRecord
from skytile_edge.formats.log_index import LogIndex, fingerprint
from skytile_edge.formats.runlog import PREDICTIONS, RunLog
from skytile_edge.sinks.finds import around
from skytile_ground.objects.census import Census, saved_census
from skytile_ground.objects.kept_crops import KeptCrops
from skytile_ground.objects.sightings import Sighting, sighting_of
from skytile_ground.outputs import CENSUS, FOLDER
from skytile_ground.review.reviewer import Reviewer
from skytile_viewer.analysis import Analysis, Result, Task
from skytile_viewer.payloads import data_url, frame_payload, is_filmed, jpeg, mask_url, run_payload
from skytile_viewer.pictures import NoPictureError, OpenSeeker, Pictures, read_mask
from skytile_viewer.timeline import Timeline

_QUALITY = 92, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444
_REST_S, _REST_SHARE, _MOST_DROPPED, _SILENT_S = 2.0, 3, 10_000, 10.0


class OpenedRun:
    def __init__(self, task: Task, open_seeker: OpenSeeker) -> None:
        """With labels, it waits until they have been matched, and raises if they cannot be."""
        self.folder, self._task, self._log = task.folder, task, RunLog(task.folder)
        if not (self.folder / PREDICTIONS).is_file():
            raise InputError(f"{self.folder} has no {PREDICTIONS}: the run ended before its first frame.")
        self.id, self.index = secrets.token_hex(4), LogIndex(self._log)
        # The gallery has its own, so that it does not take the decoder from under the player.
        self._pictures, self._crops = (Pictures(self.folder, task.source, open_seeker) for _ in range(2))
        self.timeline: Timeline | None = None
        self.reviewer: Reviewer | None = None
        self._problem: SkytileError | None = None
        self._has_result, self._lock = threading.Event(), threading.Lock()
        self._count_lock = threading.RLock()
        self._stamp_seen: object = None
        """Of the saved count, when it was last looked at."""
        self._kept: tuple[object, dict[int, Path]] = None, {}
        self._version = self._counts = self._counted_bytes = 0
        self._analysis: Analysis | None = None
        self._analysed_bytes, self._started, self._due, self._grew = 0, 0.0, 0.0, time.monotonic() - _SILENT_S
        self._keep_up()
        if task.labels and self._analysis and self._has_result.wait() and self._problem and not self.timeline:
            problem = self._problem
            self.close()
            raise problem

    def state(self) -> dict[str, Any]:
        with self._lock:
            if self._log.info.ended is None:
                with suppress(InputError, OSError):
                    self._log = RunLog(self.folder)
            size = self.index.size
            self.index.refresh()
            self._grew = time.monotonic() if self.index.size > size else self._grew
            self._keep_up()
        reviewer, lines = self.reviewer, len(self.index)
        ends = [each for step in (1, -1) for each in islice(self.index.records(lines * (step < 0), step), 1)]
        warnings = [
            *(() if reviewer else self._log.info.warnings),  # a count has those that still hold
            *(self.timeline.warnings if self.timeline else ()),
            *([*reviewer.census.warnings, *reviewer.reviewed.warnings] if reviewer else ()),
            *([str(self._problem)] if self._problem else ()),
        ]
        return {
            "mode": "log",
            "id": self.id,
            "log": fingerprint(self.folder),
            "run": run_payload(self._log.info) | {"warnings": list(dict.fromkeys(warnings))},
            "lines": lines,
            "seconds": ends[-1][1].t - ends[0][1].t if ends else 0,
            "is_stills": bool(ends) and not is_filmed(ends[0][1], self._log.info),
            "is_growing": time.monotonic() - self._grew < _SILENT_S,
            "is_reading": bool(self._analysis and self._analysis.is_running),
            "is_behind": self.index.size != self._counted_bytes,
            "has_labels": bool(self._task.labels),
            "version": self._version,
            "counts": self._counts,
            "reviews": reviewer and reviewer.version,
        }

    def frame(self, line: int, step: int) -> dict[str, Any] | None:
        """With a `step`, the nearest that way that was detected, or else the nearest the other way."""
        line = min(line, len(self.index) - 1)
        near = (islice(self.index.records(line, way), _MOST_DROPPED) for way in (step, -step) if way)
        detected = (each for each in chain(*near) if each[1].status == "ok")
        if not (
            found := next(chain(detected, self.index.records(line, 1), self.index.records(line, -1)), None)
        ):
            return None
        line, record = found
        sightings = [sighting_of(line, row) for row in record.boxes.tolist()]
        payload = frame_payload(record, self._log.info) | {
            "line": line,
            "objects": self._ids(line, record, sightings),
        }
        try:
            payload["picture"] = data_url("jpeg", jpeg(self._pictures.of(record), *_QUALITY))
        except NoPictureError as error:
            payload["problem"] = str(error)
        if record.mask_file:
            mask = read_mask(self.folder, record)
            payload |= {"problem": "Its mask is missing."} if mask is None else {"mask": mask_url(mask)}
        if self.timeline and (judged := self.timeline.judged(line)):
            payload |= {"false": [each in judged[0] for each in sightings], "labels": judged[1]}
        return payload

    def crop(self, view: Sighting) -> bytes | None:
        if content := self._saved_crop(view):
            return content
        with suppress(NoPictureError):
            if (record := self.index.record(view[0])) and record.size:
                image = self._crops.of(record)
                if window := around(view[1:5], record.size):
                    return jpeg(image[window[1] : window[3], window[0] : window[2]], *_QUALITY)
        return None

    def close(self) -> None:
        if self._analysis:
            self._analysis.close()
        self._pictures.close()
        self._crops.close()
        self.index.close()

    def _saved_crop(self, view: Sighting) -> bytes | None:
        """The next count gives its files' names to other crops, so the list of them holds only until then."""
        with self._count_lock, suppress(OSError):
            self._follow_saved_count()
            if not self.reviewer:
                return None
            census, stamp = self.reviewer.census, self._saved_stamp()
            if self._kept[0] != (census, stamp):
                self._kept = (census, stamp), KeptCrops(self.folder).best_paths(census)
            (object_id,) = census.sightings.ids_of([view])
            path = None if object_id is None else self._kept[1].get(object_id)
            content = path.read_bytes() if path else None
            return content if self._saved_stamp() == stamp else None
        return None

    def _ids(self, line: int, record: FrameRecord, sightings: list[Sighting]) -> list[int | None]:
        """A carried box, or a second piece of an object, is no sighting, and goes by its track."""
        if not self.reviewer:
            return [None] * len(sightings)
        census, tracks = self.reviewer.census, record.track_id
        ids = list(map(census.sightings.in_line(line).get, sightings))
        if census.owners is None or not isinstance(tracks, list) or len(tracks) != len(ids):
            return ids
        owners = (census.owners.get(each, each) if type(each) is int else None for each in tracks)
        return [
            owner if own is None and owner in census.positions else own
            for own, owner in zip(ids, owners, strict=True)
        ]

    def _keep_up(self) -> None:
        """A log that grows is read again, after a rest that is longer than the reading was."""
        self._follow_saved_count()
        is_busy = self._analysis and self._analysis.is_running
        is_resting = time.monotonic() < self._due and self._log.info.ended is None
        if is_busy or is_resting or self.index.size == self._analysed_bytes:
            return
        if not len(self.index):
            return
        self._analysed_bytes, self._started, self._problem = self.index.size, time.monotonic(), None
        counts = self._log.info.task == "detect" and self._counted_bytes != self.index.size
        self._analysis = Analysis(replace(self._task, counts=counts), self._take)

    def _take(self, result: Result) -> None:
        if isinstance(result, Timeline):
            self.timeline = result
        elif isinstance(result, Census):
            with self._count_lock:
                if self._counted_bytes < self._analysed_bytes:  # or `objects` was quicker
                    self._count(result, self._analysed_bytes)
        else:
            self._problem = result
        self._version += 1
        self._due = time.monotonic() + max(_REST_S, _REST_SHARE * (time.monotonic() - self._started))
        self._has_result.set()

    def _follow_saved_count(self) -> None:
        """`objects` may count again at any time."""
        with self._count_lock:
            if (stamp := self._saved_stamp()) == self._stamp_seen or self.index.is_replaced:
                return
            self._stamp_seen = stamp
            if saved := saved_census(self.folder):
                self.index.refresh()
                if self._count(saved, self.index.size):
                    self._version += 1

    def _saved_stamp(self) -> object:
        with suppress(OSError):
            found = (self.folder / FOLDER / CENSUS).stat()
            return found.st_ino, found.st_mtime_ns, found.st_size
        return None

    def _count(self, census: Census, log_bytes: int) -> bool:
        try:
            self.reviewer = Reviewer(self.folder, census, self.index)
        except (InputError, OSError) as error:
            self._problem = SkytileError(str(error))
            return False
        self._counts, self._counted_bytes = self._counts + 1, log_bytes
        return True
