"""The simulator on the wire: commands, the state stream and video, on loopback only."""

import heapq
import json
import random
import select
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2

from skytile_capture.options import SceneOptions
from skytile_capture.processes.child import ChildProcess
from skytile_capture.processes.clock import Clock
from skytile_capture.sim import scene
from skytile_capture.sim.airframe import Airframe
from skytile_capture.sim.camera import Encoder, frame_key
from skytile_capture.sim.faults import Faults
from skytile_capture.sim.firmware import Firmware
from skytile_capture.tello.endpoint import LOOPBACK, VIDEO_FPS, Endpoint, bound_socket
from skytile_flightcards.occluder import Occluder

PLACE_OCCLUDER = b"sim place occluder"
"""Not a Tello's command: it stands for the person who walks over with the strip."""

_BINARY_PACKET = b"\xcc\x18\x01" + bytes(range(200, 232))
_REPLY_S, _LATE_REPLY_S, _STATE_EVERY_S, _GAP_S = 0.028, 8.0, 0.102, 10.0
_LOSS = 0.05

OnCommand = Callable[[float, str], None]
"""Is given the time and the text of each command that arrives."""


class Simulator:
    """Serves on its own threads between `with` and the end of the block."""

    def __init__(self, endpoint: Endpoint, clock: Clock, world: SceneOptions, on_command: OnCommand) -> None:
        self._endpoint, self._clock, self._world, self._on_command = endpoint, clock, world, on_command
        self._faults = Faults(world.faults)
        self.airframe = Airframe(self._faults, world.battery)
        self._firmware = Firmware(self.airframe, self._faults, world.auto_land)
        self._socket = bound_socket(LOOPBACK, endpoint.port)
        self._truth = Path(world.truth).open("wb", buffering=0) if world.truth else None  # noqa: SIM115
        self._occluder = Occluder(percent=world.occluder) if world.occluder else None
        self.later_occluder: Occluder | None = None
        """A card's, which stands only once `PLACE_OCCLUDER` has come."""
        self._render = lru_cache(maxsize=1)(scene.render)  # on the ground, the view stays the same
        self.last_heard_t = 0.0
        self._client: Any = None
        self._replies: list[tuple[float, bytes]] = []
        self._random = random.Random(0)
        self._stop = threading.Event()
        self._threads = [threading.Thread(target=work, daemon=True) for work in (self._serve, self._stream)]

    def __enter__(self) -> "Simulator":
        scene.render(self.airframe.pose, ())  # makes the ground, so that the first frame is not late
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *failure: object) -> None:
        self._stop.set()
        for thread in self._threads:
            thread.join()
        self._socket.close()
        if self._truth:
            self._truth.close()

    def _serve(self) -> None:
        clock, state_t, state = self._clock, 0.0, b""
        while not self._stop.is_set():
            due = min(state_t, self._replies[0][0]) if self._replies else state_t
            is_readable = select.select([self._socket], [], [], clock.real_until(due))[0]
            now = clock.now()
            for text in self._firmware.advance(now):
                self._reply(text, now)
            if is_readable:
                with suppress(ConnectionError):  # how Windows reports that an earlier datagram found no one
                    self._hear(*self._socket.recvfrom(2048), now)
            while self._replies and self._replies[0][0] <= now:
                self._send(heapq.heappop(self._replies)[1], self._client[1])
            if now >= state_t:
                state_t = now + _STATE_EVERY_S + self._random.choice((-0.05, *[0] * 12, 0.05))
                if not (state and self._faults.on("frozen-state", now)):
                    state = self.airframe.state_packet()
                if self._firmware.in_sdk_mode:
                    self._send(state, self._endpoint.state_port)

    def _hear(self, data: bytes, sender: Any, now: float) -> None:
        self.last_heard_t = now
        if data == PLACE_OCCLUDER:
            self._occluder = self.later_occluder
            return
        if self._is_lost(by_chance=data != b"takeoff"):  # which is sent once, and has a fault of its own
            return
        text, self._client = data.decode(errors="replace").strip(), sender
        self._on_command(now, text)
        if not text.startswith("rc "):
            self._note({"command": text, "pose": asdict(self.airframe.pose)})
        is_first = text == "command" and not self._firmware.in_sdk_mode
        if is_first and self._faults.on("binary-first-packet", now):
            self._send(_BINARY_PACKET, sender[1])
            self._send(_BINARY_PACKET, self._endpoint.state_port)
        if reply := self._firmware.obey(text):
            self._reply(reply, now)

    def _reply(self, text: str, now: float) -> None:
        if self._client and not self._faults.on("lost-replies", now):
            delay = _LATE_REPLY_S if self._faults.on("late-replies", now) else _REPLY_S
            heapq.heappush(self._replies, (now + delay, text.encode()))

    def _stream(self) -> None:
        """Sped up, it still makes 30 frames a real second, which is fewer for each simulated one."""
        encoder, clock, due = Encoder(), self._clock, 0.0
        while not self._stop.wait(clock.real_until(due)):
            due = max(due + clock.scale / VIDEO_FPS, clock.now())
            is_lost = any(self._faults.on(name, clock.now()) for name in ("no-video", "lost-video"))
            if self._firmware.streaming and not is_lost:
                for datagram in self._film(encoder):
                    self._send(datagram, self._endpoint.video_port)

    def _film(self, encoder: Encoder) -> list[bytes]:
        """The datagrams of the next frame."""
        world, pose = self._world, self.airframe.camera_pose()
        if world.moving:
            solids = scene.traffic(world.targets, world.target_cm, self._clock.now())
        else:
            solids = scene.line_up(world.targets, world.target_cm)
        if self._occluder:
            solids += (scene.strip(self._occluder, world.target_cm),)
        image, boxes = self._render(replace(pose, t=0), solids)
        datagrams = encoder.datagrams(image)
        self._note({"key": frame_key(b"".join(datagrams)), "pose": asdict(pose), "boxes": boxes})
        return datagrams

    def _send(self, data: bytes, port: int) -> None:
        if not self._is_lost():
            with suppress(ConnectionError, BlockingIOError):
                self._socket.sendto(data, (LOOPBACK, port))

    def _is_lost(self, by_chance: bool = True) -> bool:
        faults, now = self._faults, self._clock.now()
        is_cut = faults.on("lost-link", now) or 0 <= faults.age("link-gap", now) < _GAP_S
        return is_cut or (by_chance and faults.on("packet-loss", now) and self._random.random() < _LOSS)

    def _note(self, line: dict[str, Any]) -> None:
        if self._truth:
            with suppress(OSError):  # an aircraft does not stop flying because a disk is full
                self._truth.write(json.dumps(line).encode() + b"\n")


def serve_as_child(
    child: ChildProcess, endpoint: Endpoint, clock: Clock, world: SceneOptions, occluder: Occluder | None
) -> None:
    """For `fly --sim`. If the parent is killed, it stays for as long as the link still talks to it."""
    cv2.setNumThreads(1)  # a second thread would spin between frames, on a core that the flight needs
    with Simulator(endpoint, clock, world, lambda t, text: None) as simulator:
        simulator.later_occluder = occluder
        while not child.released.wait(0.1):
            child.tell("alive")
        while clock.now() - simulator.last_heard_t < clock.patience(5):
            clock.sleep_until(clock.now() + 0.5)
