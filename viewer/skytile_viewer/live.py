"""`--serve`: the sink that a live page asks for the newest frame."""

import asyncio
import math
import secrets
import threading
import time
from collections import deque
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import psutil
from aiohttp import web
from pydantic import BaseModel

from skytile_edge.errors import gist
from skytile_edge.formats.runlog import RunInfo
from skytile_edge.sinks.sink import BaseSink, Finished
from skytile_edge.sizes import fitted
from skytile_ground.mavlink.link import Link
from skytile_ground.options import PageOptions
from skytile_viewer.access import Address
from skytile_viewer.basemap import Basemap
from skytile_viewer.payloads import data_url, frame_payload, jpeg, mask_url, run_payload
from skytile_viewer.progress import Progress
from skytile_viewer.server import Server, json_response, to_body

SIDE_PX, MAX_FPS, CPU_SHARE = 1280, 10, 0.01
"""Pictures are made no oftener than keeps them to this share of the machine."""
_QUALITY, _HEARTBEAT_S, _RATE_FRAMES, _READINGS_S, _NOTED_EVERY_S = 75, 1.0, 30, 5.0, 0.08
_LAST_WORD_S, _LONGEST_REST_S = 1.0, 2.0


class _Asked(BaseModel):
    shown: int = 0
    """The number of the picture that the page has."""
    since: int = 0
    cropped: int | None = None


class LiveView(BaseSink[Finished]):
    """A page asks, and waits for the next picture. With nobody asking, none is made."""

    name, policy, draws = "serve", "newest-wins", True
    tells_the_crew = True

    def __init__(self, options: PageOptions, link: Link | None) -> None:
        basemap = options.basemap
        self._link, self._run_id = link, secrets.token_hex(4)
        self.info: RunInfo | None = None
        """The run's manifest, once there is a run."""
        self._progress, self._lock, self._problems = Progress(), threading.Lock(), list[str]()
        self._newest: tuple[Finished, float] | None = None
        self._times: deque[float] = deque(maxlen=_RATE_FRAMES)
        self._readings: tuple[dict[str, float], float] = {}, 0.0
        self._shown: tuple[int, float, bytes] = 0, -math.inf, b"null"
        """The picture's number, when its frame was finished, and its payload."""
        self._due = self._noted = self._answered = -math.inf
        self._cores, self._has_ended, self._is_told = psutil.cpu_count() or 1, False, threading.Event()
        with ExitStack() as owned:
            self._basemap = owned.enter_context(closing(Basemap.of(Path(basemap)))) if basemap else None
            routes = [web.get("/api/state", self._state)]
            if self._basemap:
                routes.append(self._basemap.route)
            self.address = owned.enter_context(closing(Server(Address.of(options.serve), routes))).address
            self._owned = owned.pop_all()

    def select(self, finished: Finished) -> Finished | None:
        now = time.monotonic()
        if readings := finished.record.readings:
            self._readings = readings, now
        if finished.found is None and finished.carried is None:
            return None
        self._newest = finished, now
        self._times.append(now)
        is_rare = bool(finished.record.evidence)  # a sweep's look may be an object's last
        if finished.frame.arrived is not None and now - self._noted < _NOTED_EVERY_S and not is_rare:
            return None
        self._noted = now
        return finished

    def consume(self, item: Finished) -> None:
        try:
            with self._lock:
                self._progress.add(item)
        except Exception as error:  # a page is never worth a run
            self._problems = [f"The live page may lack some finds ({gist(error)})."]

    def report(self, info: RunInfo) -> list[str]:
        return self._problems

    def shut_down(self) -> None:
        """Once the log is closed. A page that is open is told how the run ended."""
        self._has_ended = True
        if time.monotonic() - self._answered < 2 * _HEARTBEAT_S and self._is_told.wait(_LAST_WORD_S):
            time.sleep(_LAST_WORD_S / 3)  # for the other pages
        self._owned.close()
        self._newest = None

    async def _state(self, request: web.Request) -> web.Response:
        asked, until = _Asked.model_validate(dict(request.query)), time.monotonic() + _HEARTBEAT_S
        self._answered = time.monotonic()
        while self._refresh() == asked.shown and not self._has_ended and time.monotonic() < until:
            await asyncio.sleep(min(max(self._due - time.monotonic(), 0.5 / MAX_FPS), _HEARTBEAT_S / 4))
        number, finished_at, frame = self._shown
        info, now = self.info, time.monotonic()
        with self._lock:
            progress = self._progress.since(asked.since, asked.cropped or asked.since)
        times, (readings, read_at) = list(self._times), self._readings
        state: dict[str, Any] = {
            "mode": "live",
            "id": self._run_id,
            "run": run_payload(info) | {"ended": self._ending(info)} if info else None,
            "shown": number,
            "age_s": now - finished_at,
            "fps": (len(times) - 1) / (now - times[0]) if len(times) > 1 else None,
            "readings": readings if now - read_at < _READINGS_S else {},
            "link": self._link.is_up if self._link else None,
            "basemap": self._basemap.bounds if self._basemap else None,
            **progress,
        }
        if self._has_ended:
            self._is_told.set()
        return json_response(
            b'%s,"frame":%s}' % (to_body(state)[:-1], b"null" if number == asked.shown else frame)
        )

    def _ending(self, info: RunInfo) -> str | None:
        return (info.ended or "an error") if self._has_ended else None

    def _refresh(self) -> int:
        """The newest picture's number. All pages share it."""
        now, cpu_s = time.monotonic(), time.thread_time()
        is_due, newest = now >= self._due or self._has_ended, self._newest
        if is_due and self.info and newest and newest[1] > self._shown[1]:
            with self._lock:
                ids = self._progress.ids_of(list(newest[0].shown.track_id))
            self._shown = self._shown[0] + 1, newest[1], _payload(*newest, self.info, ids)
            # One slow picture, as when the collector ran meanwhile, must not freeze the page.
            rest_s = min((time.thread_time() - cpu_s) / (CPU_SHARE * self._cores), _LONGEST_REST_S)
            self._due = now + max(1 / MAX_FPS, rest_s)
        return self._shown[0]


def _payload(finished: Finished, finished_at: float, info: RunInfo, ids: list[int | None]) -> bytes:
    frame, record = finished.frame, finished.shown
    assert frame.picture
    small = frame.picture.excerpt((0, 0, *frame.picture.size), fitted(frame.picture.size, SIDE_PX))
    payload = frame_payload(record, info) | {"picture": data_url("jpeg", jpeg(small, _QUALITY))}
    payload["objects"] = ids
    if frame.arrived is not None and record.age_ms is None:
        payload["age_ms"] = round((finished_at - frame.arrived) * 1000)
    if record.mask is not None:
        payload["mask"] = mask_url(record.mask, SIDE_PX // 2)
    return to_body(payload)
