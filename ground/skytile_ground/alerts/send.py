"""`--send`: the log's lines, or Cursor-on-Target events, to a receiver that may be slow or gone."""

import socket
import time
import uuid
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from typing import Any, TypeVar
from urllib.parse import urlsplit
from xml.etree.ElementTree import Element, SubElement, tostring

from skytile_edge.errors import InputError
from skytile_edge.formats.runlog import RunInfo
from skytile_edge.outlet import Outlet
from skytile_edge.sinks.sink import BaseSink, Finished
from skytile_ground.alerts.finds import Find, Finds, Seen
from skytile_ground.markup import xml_text

T = TypeVar("T")
_SCHEMES = "udp", "tcp", "cot", "cot+tcp"
_MAX_DATAGRAM = 65_507
_STALE, _UNKNOWN = timedelta(hours=12), "9999999.0"
_PARTING_S = 0.1
_CLOCK_IS_SET = datetime(2026, 1, 1, tzinfo=timezone.utc)  # one that reads earlier has not been
_NEVER = datetime(2099, 1, 1, tzinfo=timezone.utc)


def sender_for(url: str) -> BaseSink[Any]:
    try:
        parts = urlsplit(url)
        host, port = parts.hostname, parts.port
        (host or "").encode("idna")
    except ValueError:
        host = port = None
    if not host or not port or parts.scheme not in _SCHEMES:
        raise InputError(
            f"--send is {url}. Give a host and a port after udp:// or tcp:// for JSON lines, or after cot:// "
            "or cot+tcp:// for Cursor-on-Target."
        )
    kind = CotSender if parts.scheme.startswith("cot") else LineSender
    return kind(url, (host, port), parts.scheme.endswith("tcp"))


class _Sender(BaseSink[T]):
    """Only its own thread waits for the receiver."""

    policy, backlog, patience_s = "newest-wins", 1000, 2.0
    tells_the_crew = True

    def __init__(self, url: str, place: tuple[str, int], is_tcp: bool) -> None:
        self._url, self._outlet = url, Outlet(place, is_tcp, self._begin)

    def send(self, content: bytes) -> bool:
        if not self._outlet.is_tcp and len(content) > _MAX_DATAGRAM:
            self._outlet.problem = "a line was too long for UDP; use tcp://"
            return False
        return self._outlet.attempt(lambda receiver: receiver.sendall(content))

    def close(self) -> None:
        self._outlet.close()

    def hang_up(self) -> None:
        """Ends a TCP connection. What a server said is read first, or closing would reset it."""
        if self._outlet.is_tcp and (server := self._outlet.socket):
            end = time.monotonic() + _PARTING_S
            with suppress(OSError):
                server.shutdown(socket.SHUT_WR)
                server.settimeout(_PARTING_S)
                while server.recv(_MAX_DATAGRAM) and time.monotonic() < end:
                    pass
            self.close()

    def missed(self, count: int, what: str) -> list[str]:
        problem = self._outlet.problem or "it was too slow"
        return [f"{self._url} missed {count} {what} ({problem}). The run log has them all."] if count else []

    def _begin(self, receiver: socket.socket) -> None:
        if not self._outlet.is_tcp:
            receiver.connect(self._outlet.address)  # so that a closed port is a failure


class LineSender(_Sender[bytes]):
    _unsent = 0

    def select(self, finished: Finished) -> bytes:
        return finished.record.to_line()

    def consume(self, item: bytes) -> None:
        if not self.send(item):
            self._unsent += 1

    def report(self, info: RunInfo) -> list[str]:
        return self.missed(self.dropped + self._unsent, "lines")


class CotSender(_Sender[Seen]):
    """An object keeps its `uid`, so its marker moves. What could not be sent is tried again.

    Over TCP each event has a connection of its own. A phone reads one only when it closes, and a server
    takes that too.
    """

    def __init__(self, url: str, place: tuple[str, int], is_tcp: bool) -> None:
        super().__init__(url, place, is_tcp)
        self._finds, self._run = Finds(), uuid.uuid4().hex[:8]
        self._waiting: dict[int, Find] = {}

    def select(self, finished: Finished) -> Seen | None:
        return Seen.of(finished)

    def consume(self, item: Seen) -> None:
        self._waiting |= {find.id: find for find in self._finds.update(item) if find.ground}
        for find in list(self._waiting.values()):
            if not self.send(cot_event(find, f"skytile-{self._run}-{find.id}", item.utc)):
                break
            self.hang_up()
            del self._waiting[find.id]

    def report(self, info: RunInfo) -> list[str]:
        return self.missed(len(self._waiting), "objects")


def cot_event(find: Find, uid: str, frame_utc: datetime | None = None) -> bytes:
    """An unknown object on the ground, which a machine placed. `frame_utc` is the newest frame's date."""
    assert find.ground
    lat, lon, radius_m = find.ground
    seen, newest = (each.astimezone(timezone.utc) for each in (find.utc, frame_utc or find.utc))
    if seen < _CLOCK_IS_SET:  # the autopilot may since have told the date
        seen = newest
    now = max(seen, newest, datetime.now(timezone.utc))
    start, stale = (
        f"{each:%Y-%m-%dT%H:%M:%S.%f}"[:-3] + "Z"
        for each in (seen, now + _STALE if now >= _CLOCK_IS_SET else _NEVER)
    )
    event = Element(
        "event", version="2.0", uid=uid, type="a-u-G", how="m-p", time=start, start=start, stale=stale
    )
    SubElement(
        event, "point", lat=f"{lat:.7f}", lon=f"{lon:.7f}", hae=_UNKNOWN, ce=f"{radius_m:.1f}", le=_UNKNOWN
    )
    detail = SubElement(event, "detail")
    SubElement(detail, "contact", callsign=xml_text(f"{find.class_name} {find.id}"))
    SubElement(detail, "remarks").text = f"Found by skytile, with a score of {find.score:.2f}. Not reviewed."
    return tostring(event, "utf-8", xml_declaration=True) + b"\n"
