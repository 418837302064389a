"""The process that writes the recording. It outlives the pilot, for as long as the link is landing."""

import queue
import select
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from skytile_capture.processes.child import ChildProcess
from skytile_capture.processes.clock import Clock
from skytile_capture.processes.mailbox import Message
from skytile_capture.recording.reader import read_journal
from skytile_capture.recording.writer import JOURNAL, RecordingWriter, part
from skytile_capture.tello.endpoint import Endpoint, bound_socket, datagrams
from skytile_capture.tello.h264 import Assembler, Decoder
from skytile_capture.tello.state import parse_state

_BACKLOG = 50_000  # datagrams: minutes of video
_LINK_SILENCE_S = 1.0


class Recorder:
    def __init__(self, stem: Path) -> None:
        earlier = read_journal(part(stem, JOURNAL))
        states = (
            parse_state(0, entry["text"].encode("latin-1")) for entry in earlier if entry["kind"] == "state"
        )
        self._first_baro_cm = next((state.baro_cm for state in states if state), None)
        self.writer, self._assembler, self._decoder = RecordingWriter(stem), Assembler(), Decoder()
        self.datagrams = self.frames = self.decoded = 0
        self.has_ended = False
        self._events = {(entry["t"], entry["note"]) for entry in earlier if entry["kind"] == "event"}

    def message(self, message: Message) -> None:
        kind, t = message["kind"], message["t"]
        self.has_ended |= kind == "ended"
        if kind == "sticks":
            self.writer.sticks(t, message["sticks"])
            return
        if kind == "event":
            # A recorder that replaces another is told all events again.
            if (event := (round(t, 3), message["note"])) in self._events:
                return
            self._events.add(event)
            self.writer.event(t, message["note"])
        elif kind == "state" and (state := parse_state(t, message["text"].encode("latin-1"))):
            if self._first_baro_cm is None:
                self._first_baro_cm = state.baro_cm
            self.writer.state(state, self._first_baro_cm)
        self.writer.journal(message)

    def video(self, t: float, datagram: bytes | None) -> None:
        """None ends the stream."""
        self.datagrams += 1
        frames = self._assembler.flush() if datagram is None else self._assembler.add(t, datagram)
        for frame_t, frame in frames:
            picture, damage = self._decoder.decode(frame)
            self.frames += 1
            self.decoded += picture is not None
            self.writer.frame(frame_t, frame, damage)


def run_recorder(child: ChildProcess, endpoint: Endpoint, clock: Clock, stem: Path) -> None:
    video = bound_socket(endpoint.local_host, endpoint.video_port)
    arrived: queue.Queue[tuple[float, bytes | Message]] = queue.Queue(_BACKLOG)

    def listen() -> None:
        """Apart from the writing, so that a slow disk delays no timestamp and overflows no socket."""
        while True:
            select.select([video, child.mail.socket], [], [])
            now = clock.now()
            for data, sender in datagrams(video):
                if sender == endpoint.host:
                    arrived.put((now, data))
            for message in child.mail.receive():
                arrived.put((now, message))

    def reporting(write: Callable[..., None], *arguments: Any) -> None:
        """A full disk ends the flight, and not the recorder: some of the landing may still fit."""
        try:
            write(*arguments)
        except OSError as error:
            child.tell("failed", text=f"{error.strerror} in {stem.parent}")

    def sync_every_second() -> None:
        while not threading.Event().wait(1.0):
            reporting(recorder.writer.sync)

    threading.Thread(target=listen, daemon=True).start()
    recorder = Recorder(stem)
    threading.Thread(target=sync_every_second, daemon=True).start()
    link_t = told_t = clock.now()
    while not (
        child.released.is_set()
        and arrived.empty()
        and (recorder.has_ended or clock.now() - link_t > clock.patience(_LINK_SILENCE_S))
    ):
        with suppress(queue.Empty):
            t, item = arrived.get(timeout=0.05)
            if isinstance(item, bytes):
                reporting(recorder.video, t, item)
            else:
                link_t = t
                reporting(recorder.message, item)
        if clock.now() - told_t >= 0.1 * clock.scale:
            told_t = clock.now()
            child.tell(
                "video", datagrams=recorder.datagrams, frames=recorder.frames, decoded=recorder.decoded
            )
    recorder.video(clock.now(), None)
    recorder.writer.sync()
