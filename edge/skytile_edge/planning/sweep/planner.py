"""The sweep's loop: which frames get a look, in which windows, and which tracks get a patch."""

import math
import time
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from skytile_edge.boxes import Floats
from skytile_edge.detections import Detections
from skytile_edge.detectors.inference import Done
from skytile_edge.detectors.model import Model
from skytile_edge.formats.frame_record import FrameRecord
from skytile_edge.formats.runlog import RunInfo
from skytile_edge.frame import Frame
from skytile_edge.planning.planner import Look, Planner
from skytile_edge.planning.sweep import evidence
from skytile_edge.planning.sweep.deadline import Deadline
from skytile_edge.planning.sweep.revisits import (
    APART_S,
    BLIND_REVISIT_S,
    POSED_REVISIT_S,
    REVISIT_S,
    Forecast,
    Revisits,
)
from skytile_edge.planning.sweep.sampling import CHEAP_PX, PoseMotion, Sample, Sampler, sample_of
from skytile_edge.planning.sweep.searches import Search, search_for
from skytile_edge.planning.sweep.tally import POINTS, Tally, shortfalls
from skytile_edge.planning.sweep.targets import Targets
from skytile_edge.sources.source import FrameSource
from skytile_edge.tracking.tracking import Searched

_AHEAD_S = APART_S + 0.1
_SHEETS_A_SECOND, _SHEETS_A_WINDOW, _SAVED_S = 2.5, 0.08, 2.0
_UNKNOWN = np.full((3, 3), np.nan)


class Sweep(Planner):
    """From a file it reads ahead, and knows what will leave the picture. Live, it expects the same motion."""

    STATE = "_last", "_revisits", "_tally", "_targets", "_credit"

    def __init__(
        self,
        model: Model[Any],
        deadline_ms: float | None = None,
        by_poses: PoseMotion | None = None,
        keeps_pictures: bool = False,
    ) -> None:
        """With `keeps_pictures`, frames that get no look are decoded too, for the sinks."""
        self._targets = Targets(model.class_names, model.settings.conf)
        super().__init__(model, self._targets.tracking)
        self.max_in_flight, self.wants_every_picture = 1, False
        self._searching = model.with_faint(evidence.HINT_SHARE)
        self._by_poses, self._keeps_pictures = by_poses, keeps_pictures
        self._deadline = Deadline(deadline_ms)
        self._last, self._revisits, self._tally = Sample(), Revisits(), Tally()
        self._visited = self._last
        """The last frame whose motion was measured: that sample, or one just after it."""
        self._since_last: Floats = np.eye(3)
        """From the one to the other."""
        self._coming: Sample | None = None
        self._credit = math.inf
        """The sheets that patches may take now."""
        self._search: Search | None = None
        if deadline_ms and (frame := model.usual_frame):
            self._search_for(frame)
            self.warnings = self._deadline.warnings

    @property
    def settings(self) -> dict[str, Any]:
        return super().settings | {"sweep": True} | self._deadline.settings

    def resume(self, last: FrameRecord) -> None:
        self._visited, self._last.pose = self._last, last.pose

    def looks(self, frames: Iterable[Frame], source: FrameSource) -> Iterator[tuple[Frame, Look | None]]:
        is_ahead = not (source.is_live or self._deadline.ms)
        for frame, look in self._from_ahead(frames) if is_ahead else self._as_they_come(frames):
            if look is None and frame.status != "unreadable":
                frame.status = "skipped"
            yield frame, look
            self.can_resume = False

    def track(self, frame: Frame, found: Detections, searched: Searched | None) -> Detections:
        return self._targets.update(frame, found, searched)

    def carried(self, frame: Frame) -> Detections | None:
        ahead_s = frame.tracking_t - self._visited.t
        warp = (self._coming or self._visited).warp_over(ahead_s) if ahead_s > 0 else None
        return self._targets.carried(frame, warp)

    def report(self, info: RunInfo) -> list[str]:
        info.sweep = self._tally.report
        return shortfalls(info.sweep)

    def _from_ahead(self, frames: Iterable[Frame]) -> Iterator[tuple[Frame, Look | None]]:
        sampler = Sampler(iter(frames), self._last, self._by_poses, self._keeps_pictures)
        ahead = deque[Sample]()
        while True:
            while len(ahead) < 3 or sum(each.step_s for each in list(ahead)[2:]) < _AHEAD_S:
                if not (sample := next(sampler, None)):
                    break
                ahead.append(sample)
            if not ahead:
                break
            sample = self._coming = ahead.popleft()
            *between, own = sample.frames
            for frame in between:
                yield frame, self._between(frame)
            sample.frames, self._coming = [], ahead[0] if ahead else None
            self._deadline.start()
            look = self._at_sample(own, sample, _forecast(ahead, sampler.is_spent))
            self.can_resume = not sampler.has_ended  # a longer run would have looked otherwise
            yield own, look
        yield from ((frame, None) for frame in sampler.left)
        if sampler.error:
            raise sampler.error

    def _as_they_come(self, frames: Iterable[Frame]) -> Iterator[tuple[Frame, Look | None]]:
        for frame in frames:
            look = None
            frame.decode(in_a_run=True)
            if frame.picture and (self._deadline.ms or self._last.is_followed_by(frame)):
                self._deadline.start()
                sample = sample_of(frame, self._last, self._by_poses)
                look = self._at_sample(frame, sample, _expected(sample, bool(self._deadline.ms)))
                self.can_resume = True
            yield frame, look

    def _between(self, frame: Frame) -> Look | None:
        """Just after a key frame, another frame costs little, and may be a hint's last chance."""
        is_cheap = frame.coded and frame.coded.after_key * math.prod(self._last.size) <= CHEAP_PX
        is_wanted = is_cheap and not frame.damaged and self._wants_patches(frame)
        if is_wanted or self._keeps_pictures:
            frame.decode(in_a_run=self._keeps_pictures)
        if not (is_wanted and frame.picture and self._coming):
            return None
        self._deadline.start()
        before = replace(self._visited, warp=self._coming.warp, step_s=self._coming.step_s)
        visited = sample_of(frame, before, self._by_poses)
        if visited.warp is None:
            return None
        self._since_last = visited.warp @ self._since_last
        self._visit(frame, visited, visited.warp)
        return self._look(frame, [])

    def _at_sample(self, frame: Frame, sample: Sample, forecast: Forecast) -> Look | None:
        warp, lattice = sample.warp, self._search_for(sample.size).lattice
        self._visit(frame, sample, None if warp is None else warp @ np.linalg.inv(self._since_last))
        self._last, self._since_last = sample, np.eye(3)
        revisit_s = REVISIT_S if sample.is_measured else BLIND_REVISIT_S if warp is None else POSED_REVISIT_S
        in_shares = None if sample.is_cut else _in_shares(sample)
        self._revisits.advance(sample.step_s, in_shares, revisit_s)

        probes = self._tally.advance(in_shares)
        needs = self._revisits.needs(np.hstack([lattice.points, probes]), forecast)
        room = min(self._deadline.room(), len(lattice.windows))
        chosen = lattice.due(needs, forecast.next_s, int(room))
        # A damaged picture may still show a target, but searches no ground. The next may be whole.
        if frame.damaged and needs.waited_s[-POINTS:].max() < REVISIT_S and forecast.seconds.size:
            chosen = []
        self._revisits.add([(0, 0, 1, 1)] if len(chosen) == len(lattice.windows) else lattice.shares[chosen])
        is_looked_at = lattice.holding(chosen, probes) & (not frame.damaged)
        self._tally.add(needs, is_looked_at, sample.step_s if warp is None and not sample.is_cut else 0)
        return self._look(frame, chosen) if chosen or self._wants_patches(frame) else None

    def _visit(self, frame: Frame, sample: Sample, warp: Floats | None) -> None:
        """`warp` is from the last frame that was visited."""
        search, step_s = self._search_for(sample.size), max(0.0, sample.t - self._visited.t)
        rate = _SHEETS_A_SECOND + _SHEETS_A_WINDOW * len(search.lattice.windows)
        self._credit = min(self._credit + rate * step_s, rate * _SAVED_S)
        self._targets.follow(warp, sample.is_measured, sample.is_cut)
        search.follow(warp)
        self._visited, frame.motion = sample, _UNKNOWN if warp is None else warp / warp[2, 2]

    def _wants_patches(self, frame: Frame) -> bool:
        if self._search and self._search.has_backlog:
            return True
        return self._credit >= 1 and self._targets.want_patches(frame) and not frame.damaged

    def _look(self, frame: Frame, chosen: list[int]) -> Look | None:
        assert frame.picture and self._search
        boxes, places = self._targets.predict(frame)
        sheets = int(self._credit) if len(places) else 0
        start = time.perf_counter()
        self._searching.expect(frame)
        found, searched, spent = self._search(
            frame.picture, chosen, boxes, places, sheets, self._deadline.room()
        )
        self._credit -= spent
        if not (found.tiles or found.scout):
            self._targets.update(frame, found, searched)
            return None
        passes = (
            len(chosen) + (spent if found.zoom is None else found.zoom.sheets or 0) * self._search.sheet_cost
        )
        return Look(Done(self._deadline.timed(found, passes, start)), searched)

    def _search_for(self, frame: tuple[int, int]) -> Search:
        if not self._search or self._search.lattice.frame != frame:
            self._search = search_for(self._searching, frame)
            self._deadline.measure(self._search)
        return self._search


def _in_shares(sample: Sample) -> Floats:
    """Its warp, between places that are shares of the frame."""
    to_pixels = np.diag([*sample.size, 1])
    return np.eye(3) if sample.warp is None else np.linalg.inv(to_pixels) @ sample.warp @ to_pixels


def _forecast(ahead: Iterable[Sample], ends: bool) -> Forecast:
    seconds, warps, samples = [0.0], [np.eye(3)], list(ahead)
    for sample in samples:
        if sample.is_cut:
            ends = True
            break
        seconds.append(seconds[-1] + sample.step_s)
        warps.append(_in_shares(sample) @ warps[-1])
    return Forecast(np.array(seconds[1:]), np.array(warps)[1:], ends, samples[0].step_s if samples else 1e-3)


def _expected(sample: Sample, is_every_frame: bool) -> Forecast:
    """If the camera goes on as it came."""
    step_s = sample.step_s if is_every_frame else min(sample.step_s, 0.1)
    steps = np.arange(1, 2 + math.ceil(_AHEAD_S / max(step_s, 0.1)))
    seconds = step_s + (steps - 1) * max(step_s, 0.1)
    warps = [_in_shares(replace(sample, warp=sample.warp_over(each))) for each in seconds.tolist()]
    return Forecast(seconds, np.array(warps), False, step_s, is_guess=True)
