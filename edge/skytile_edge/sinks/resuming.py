"""`--resume`: what an earlier run has done, and whether this one may go on with it."""

from itertools import islice
from pathlib import Path

import numpy as np

from skytile_edge.errors import InputError
from skytile_edge.formats.checkpoint import State, read_state
from skytile_edge.formats.frame_record import FrameRecord
from skytile_edge.formats.output import Output
from skytile_edge.formats.runlog import CHECKPOINT, MANIFEST, PREDICTIONS, RunInfo, RunLog
from skytile_edge.sinks.totals import Totals
from skytile_edge.sources.identity import is_another_source, is_same_source
from skytile_edge.sources.source import Bookmark

_FORMAT = 1
"""Raise it when any `STATE` changes. A run whose checkpoint has another goes through its source again."""
_FREE_SETTINGS = {"backend", "batch"}
_LINES, _RUN = "lines", "run"


def marked(state: State, lines: int, info: RunInfo) -> State:
    """As the state after so many lines of this run's log."""
    return state | {_LINES: np.array(lines), _RUN: np.array(_name(info))}


class EarlierRun:
    """One that tracks goes on from its checkpoint, and keeps its later lines where they come out the same."""

    def __init__(self, log: RunLog) -> None:
        self._log, info = log, log.info
        self.state = read_state(log.folder / CHECKPOINT) if info.settings.track else None
        if self.state is None:  # it may be damaged, and would then be taken for the user's own file
            (log.folder / CHECKPOINT).unlink(missing_ok=True)
        elif str(self.state.get(_RUN)) != _name(info):
            self.state = None
        lines = int(self.state[_LINES]) if self.state else 0 if info.settings.track else None
        self._read(lines)
        if self.state and self.totals.frames.total() != lines:
            self.state = None
            self._read(0)

    @classmethod
    def of(cls, output: Output | None, source: Path | None) -> "EarlierRun | None":
        """None where the folder has no run yet."""
        if not output or not all((output.folder / name).is_file() for name in (MANIFEST, PREDICTIONS)):
            return None
        log = RunLog(output.folder)
        if not log.info.source_path:
            raise InputError(
                f"{log.folder} was run on {log.info.source}, which cannot be read again. Give a new --out."
            )
        is_renamed = source and source.stem != Path(log.info.source_path).stem
        if source and is_renamed and source.is_dir():  # a card is mounted under any name
            is_renamed = not is_same_source(log, source)
        if not source or is_renamed or is_another_source(log, source):
            raise InputError(
                f"{log.folder} was run on {log.info.source_path}, and --resume needs the same pictures."
            )
        return cls(log)

    def continued_by(self, info: RunInfo) -> None:
        """Raises unless that run is this one's equal. It then takes over its start and its warnings."""
        earlier = self._log.info
        theirs, ours = (each.settings.model_dump(mode="json") for each in (earlier, info))
        free = _FREE_SETTINGS | ({"tiles"} if theirs["tiles"] == "auto" else set())
        changed = sorted(name for name in theirs.keys() | ours.keys() if theirs.get(name) != ours.get(name))
        faults = [
            f"{name} was {theirs.get(name)}, and is now {ours.get(name)}"
            for name in changed
            if name not in free
        ]
        if (earlier.bundle_hash, earlier.classes) != (info.bundle_hash, info.classes):
            faults = ["it had another model"]
        if earlier.mosaic != info.mosaic:
            faults.append("its mosaic had other files, or another --gsd-cm")
        if faults:
            raise InputError(
                f"{self._log.folder} cannot be resumed: {'; '.join(faults)}. Give its model and options, or "
                "another --out."
            )
        info.started_utc, info.settings.tiles = earlier.started_utc, earlier.settings.tiles
        for topic, text in earlier.caveats:
            if topic in ("pose", "output"):  # the others are found again
                info.warn(topic, text)

    def _read(self, max_lines: int | None) -> None:
        """Up to the first line that is not whole. Photos that were unreadable at the end get another try."""
        info = self._log.info
        self.totals, self.kept_bytes = Totals(getattr(info.settings, "deadline_ms", None)), 0
        self.last: FrameRecord | None = None
        photos, unsure, is_stills = set[str](), list[tuple[FrameRecord, int]](), info.source_kind == "stills"
        with (self._log.folder / PREDICTIONS).open("rb") as file:
            for line in islice(file, max_lines):
                try:
                    unsure.append((FrameRecord.from_line(line if line.endswith(b"\n") else b""), len(line)))
                except (ValueError, KeyError, TypeError):
                    break
                if is_stills and max_lines is None and unsure[-1][0].status == "unreadable":
                    continue
                for record, length in unsure:
                    self.totals.add(record)
                    self.last, self.kept_bytes = record, self.kept_bytes + length
                    photos.update([record.frame] if is_stills else [])
                unsure.clear()
        last, frames, damaged = self.last, self.totals.frames.total(), self.totals.damaged
        self.bookmark = Bookmark(frames, damaged, last.t, last.stretch, frozenset(photos)) if last else None


def _name(info: RunInfo) -> str:
    return f"{_FORMAT} {info.version} {info.started_utc}"
