"""A run log in the viewer: its frames at once, and its timeline and objects when they have been read."""

import math
import secrets
import threading
import time
from contextlib import suppress
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any

from skytile_edge.boxes import Image
from skytile_edge.errors import InputError, SkytileError
from skytile_edge.formats.excerpts import PREVIEW_PX, Excerpt, decoded, part_of, preview_of, size_of
from skytile_edge.formats.frame_record import FrameRecord
from skytile_edge.formats.log_index import LogIndex, fingerprint
from skytile_edge.formats.runlog import PREDICTIONS, RunLog
from skytile_edge.sinks.finds import around
from skytile_ground.objects.count import Count
from skytile_ground.objects.sightings import Sighting, sighting_of
from skytile_ground.review.reviewer import Reviewer
from skytile_ground.review.reviews import MARK
from skytile_ground.saved.folder import CENSUS, CountFolder
from skytile_viewer.analysis import Analysis, Result, Task
from skytile_viewer.payloads import (
    data_url,
    frame_payload,
    is_filmed,
    jpeg,
    mask_url,
    run_payload,
    sharp_jpeg,
)
from skytile_viewer.pictures import NoPictureError, Pictures, read_mask
from skytile_viewer.timeline import Timeline

_PREVIEW_QUALITY = 92
_REST_S, _REST_SHARE, _MAX_DROPPED, _SILENT_S = 2.0, 3, 10_000, 10.0
_PREVIEWS = 300
_EXCERPT = "The card is not here. This is the search's own copy, which is sharp only around the finds."


class OpenedRun:
    def __init__(self, task: Task, is_watched: bool = True) -> None:
        """With labels, it waits until they have been matched, and raises if they cannot be.

        Unless it `is_watched`, its log is not read until its state is asked for.
        """
        self.folder, self._task, self._log = task.folder, task, RunLog(task.folder)
        if not (self.folder / PREDICTIONS).is_file():
            raise InputError(f"{self.folder} has no {PREDICTIONS}: the run ended before its first frame.")
        self.id, self.index = secrets.token_hex(4), LogIndex(self._log)
        # The gallery has its own, so that it does not take the decoder from under the player.
        self._pictures = Pictures(self.folder, task.images.source, task.open_seeker)
        self._crops = Pictures(self.folder, task.images.source, task.open_seeker)
        self.timeline: Timeline | None = None
        self.reviewer: Reviewer | None = None
        self._problem: SkytileError | None = None
        self._has_result, self._lock = threading.Event(), threading.Lock()
        self._count_lock = threading.RLock()
        self._saved = CountFolder(self._log)
        self._saved_count: Count | None = None
        self._stamp_seen: object = None
        """Of the saved count, when it was last looked at."""
        self._kept: tuple[object, dict[int, Path]] = None, {}
        self._version = self._counts = self._counted_bytes = self._analysed_bytes = 0
        self._analysis: Analysis | None = None
        self._started = self._due = self._grew = -math.inf
        self._previews = lru_cache(_PREVIEWS)(self._preview)
        if is_watched:
            self._keep_up()
        else:
            self.follow_saved_count()
        if task.options.labels and self._analysis:
            self._has_result.wait()
            if (problem := self._problem) and not self.timeline:
                self.close()
                raise problem

    def state(self) -> dict[str, Any]:
        with self._lock:
            if self._log.info.ended is None:
                with suppress(InputError, OSError):
                    self._log = RunLog(self.folder)
            size = self.index.size
            self.index.refresh()
            if self.index.size > size:
                self._grew = time.monotonic()
            self._keep_up()
        reviewer, lines = self.reviewer, len(self.index)
        ends = [*islice(self.index.records(0, 1), 1), *islice(self.index.records(lines, -1), 1)]
        return {
            "mode": "log",
            "id": self.id,
            "log": fingerprint(self.folder),
            "run": run_payload(self._log.info) | {"warnings": self._warnings(reviewer)},
            "lines": lines,
            "seconds": ends[-1][1].t - ends[0][1].t if ends else 0,
            "is_stills": bool(ends) and not is_filmed(ends[0][1], self._log.info),
            "is_growing": time.monotonic() - self._grew < _SILENT_S,
            "is_reading": bool(self._analysis and self._analysis.is_alive()),
            "is_behind": self.index.size != self._counted_bytes,
            "has_labels": bool(self._task.options.labels),
            "version": self._version,
            "counts": self._counts,
            "reviews": reviewer.version if reviewer else None,
        }

    def frame(self, line: int, step: int) -> dict[str, Any] | None:
        """With a `step`, the nearest that way that was not lost, or else the nearest the other way."""
        line = min(line, len(self.index) - 1)
        near = (islice(self.index.records(line, way), _MAX_DROPPED) for way in (step, -step) if way)
        detected = (each for each in chain(*near) if each[1].status in ("ok", "skipped"))
        found = next(chain(detected, self.index.records(line, 1), self.index.records(line, -1)), None)
        if not found:
            return None
        line, record = found
        if self.timeline and self._log.info.settings.sweep:
            record = self.timeline.with_objects(line, record)
        sightings = [sighting_of(line, row) for row in record.boxes.tolist()]
        payload = frame_payload(record, self._log.info)
        payload |= {"line": line, "objects": self._ids(line, record, sightings)}
        self._add_edits(payload, line, sightings)
        payload |= self._picture(record)
        if record.mask_file:
            mask = read_mask(self.folder, record)
            payload |= {"problem": "Its mask is missing."} if mask is None else {"mask": mask_url(mask)}
        if self.timeline and (judged := self.timeline.judged(line)):
            payload |= {"false": [each in judged[0] for each in sightings], "labels": judged[1]}
        return payload

    def crop(self, view: Sighting, is_exact: bool = False) -> bytes | None:
        """Unless it `is_exact`, another view of the same object will do."""
        if not is_exact and (content := self._saved_crop(view)):
            return content
        if not (record := self.index.record(view[0])) or not record.size:
            return None
        picture: Excerpt | Image | None = Excerpt.read(self.folder, record)
        with suppress(NoPictureError):
            picture = self._crops.of(record) if picture is None or view[5] == MARK else picture
        window = None if picture is None else around(view[1:5], size_of(picture))
        return sharp_jpeg(part_of(picture, window)) if picture is not None and window else None

    def preview(self, line: int) -> Image | None:
        return decoded(content) if (content := self._previews(line)) else None

    @property
    def log(self) -> RunLog:
        return self._log

    @property
    def area_wkt(self) -> str | None:
        return self._saved.options.area

    @property
    def is_saved(self) -> bool:
        """The count that it shows is the one in its folder."""
        return self.reviewer is not None and self.reviewer.count is self._saved_count

    def rest(self) -> None:
        """A decoder holds several frames."""
        self._pictures.close()
        self._crops.close()

    def close(self) -> None:
        if self._analysis:
            self._analysis.close()
        self.rest()
        self.index.close()

    def _picture(self, record: FrameRecord) -> dict[str, str]:
        try:
            return {"picture": data_url("jpeg", sharp_jpeg(self._pictures.of(record)))}
        except NoPictureError as error:
            if not (excerpt := Excerpt.read(self.folder, record)):
                return {"problem": str(error)}
        remark = {"problem": _EXCERPT} if max(excerpt.size) > PREVIEW_PX else {}
        return {"picture": data_url("jpeg", sharp_jpeg(excerpt.pixels()))} | remark

    def _preview(self, line: int) -> bytes | None:
        if not (record := self.index.record(line)):
            return None
        if excerpt := Excerpt.read(self.folder, record):
            return excerpt.preview
        with suppress(NoPictureError):
            return jpeg(preview_of(self._crops.of(record)), _PREVIEW_QUALITY)
        return None

    def _add_edits(self, payload: dict[str, Any], line: int, sightings: list[Sighting]) -> None:
        """What reviewers have drawn; and each box's `view`, where it is a sighting."""
        if not (reviewer := self.reviewer):
            return
        (marks, redrawn), own = reviewer.boxes_in(line), reviewer.count.sightings.in_line(line)
        payload["views"] = [*(each if each in own else None for each in sightings), *marks]
        payload["boxes"] += [[*each[1:5], 1.0, MARK] for each in marks]
        payload["objects"] += map(reviewer.id_of, marks)
        for at, view in enumerate(payload["views"]):
            if view in redrawn:
                payload["boxes"][at][:4] = redrawn[view]
                if at < len(payload["corners"] or ()):
                    payload["corners"][at] = None

    def _warnings(self, reviewer: Reviewer | None) -> list[str]:
        """Each once. Of what the run said of its poses, a count has that which still holds."""
        warnings = list(self._log.info.warnings)
        if self.timeline:
            warnings += self.timeline.warnings
        if reviewer:
            of_poses = [each.text for each in self._log.info.caveats if each.topic == "pose"]
            warnings = [each for each in warnings if each not in of_poses] + reviewer.reviewed.warnings
        if self._problem:
            warnings.append(str(self._problem))
        return list(dict.fromkeys(warnings))

    def _saved_crop(self, view: Sighting) -> bytes | None:
        """The next count gives its files' names to other crops, so the list of them holds only until then."""
        with self._count_lock, suppress(OSError):
            self.follow_saved_count()
            if not self.reviewer:
                return None
            count, stamp = self.reviewer.count, self._stamp_seen
            if self._kept[0] != (count, stamp):
                kept = self._saved.crops()
                self._kept = (count, stamp), {each: kept.paths[key] for each, key in kept.best(count).items()}
            object_id = count.sightings.id_of(view)
            path = None if object_id is None else self._kept[1].get(object_id)
            content = path.read_bytes() if path else None
            return content if self._saved_stamp() == stamp else None
        return None

    def _ids(self, line: int, record: FrameRecord, sightings: list[Sighting]) -> list[int | None]:
        """A carried box, or a second piece of an object, is no sighting, and goes by its track."""
        if not self.reviewer:
            return [None] * len(sightings)
        count, tracks = self.reviewer.count, record.track_id
        ids = list(map(count.sightings.in_line(line).get, sightings))
        if count.owners is None or not isinstance(tracks, list) or len(tracks) != len(ids):
            return ids
        owners = (count.owners.get(each, each) if type(each) is int else None for each in tracks)
        return [
            owner if own is None and owner in count.by_id else own
            for own, owner in zip(ids, owners, strict=True)
        ]

    def _keep_up(self) -> None:
        """A log that grows is read again, after a rest that is longer than the reading was."""
        self.follow_saved_count()
        is_busy = self._analysis is not None and self._analysis.is_alive()
        is_resting = time.monotonic() < self._due and self._log.info.ended is None
        if is_busy or is_resting or self.index.size == self._analysed_bytes or not len(self.index):
            return
        self._analysed_bytes, self._started, self._problem = self.index.size, time.monotonic(), None
        counts = self._log.info.task == "detect" and self._counted_bytes != self.index.size
        self._analysis = Analysis(self._task, counts, self._take)

    def _take(self, result: Result) -> None:
        if isinstance(result, Timeline):
            self.timeline = result
        elif isinstance(result, Count):
            with self._count_lock:
                if self._counted_bytes < self._analysed_bytes:  # or `objects` was quicker
                    self._count(result, self._analysed_bytes)
        else:
            self._problem = result
        self._version += 1
        self._due = time.monotonic() + max(_REST_S, _REST_SHARE * (time.monotonic() - self._started))
        self._has_result.set()

    def follow_saved_count(self) -> None:
        """`objects` may count again at any time."""
        with self._count_lock:
            if (stamp := self._saved_stamp()) == self._stamp_seen or self.index.is_replaced:
                return
            self._stamp_seen = stamp
            with suppress(InputError):  # the folder may have moved
                self._saved = CountFolder(RunLog(self.folder))
                self._log = self._saved.log
            if saved := self._saved.saved():
                self._saved_count = saved
                self.index.refresh()
                if self._count(saved, self.index.size):
                    self._version += 1

    def _saved_stamp(self) -> object:
        with suppress(OSError):
            found = (self._saved.path / CENSUS).stat()
            return found.st_ino, found.st_mtime_ns, found.st_size
        return None

    def _count(self, count: Count, log_bytes: int) -> bool:
        try:
            self.reviewer = Reviewer(self.folder, count, self.index)
        except (InputError, OSError) as error:
            self._problem = SkytileError(str(error))
            return False
        self._counts, self._counted_bytes = self._counts + 1, log_bytes
        return True
