"""Flights against a simulator in the test's own process, which can be asked what really happened."""

import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import psutil

import skytile
from skytile_capture.processes.clock import Clock
from skytile_capture.sim.server import Simulator, World
from skytile_capture.tello.endpoint import LOOPBACK, Endpoint

HOVER = "steps: [takeoff, {climb: 150}, {hover: 20}, land]"
LONG_HOVER = "steps: [takeoff, {climb: 120}, {hover: 100}, {hover: 100}, land]"


def write_card(folder, text=HOVER):
    (folder / "card.yaml").write_text(text)
    return folder / "card.yaml"


def wait_until(is_met, seconds=60):
    deadline = time.monotonic() + seconds
    while not is_met():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)


@dataclass
class Airfield:
    folder: Path
    endpoint: Endpoint
    clock: Clock
    simulator: Simulator = None
    heard: list = field(default_factory=list)
    """Each command that reached the aircraft, with the simulator's time."""

    @property
    def aircraft(self):
        return self.simulator.airframe

    @property
    def commands(self):
        return [text for _, text in self.heard]

    def first(self, command):
        return next(t for t, text in self.heard if text == command)

    def arguments(self, card, *options):
        ports = [
            "--port",
            self.endpoint.port,
            "--state-port",
            self.endpoint.state_port,
            "--video-port",
            self.endpoint.video_port,
        ]
        rest = ["--out", self.folder / "flights", "--time-scale", self.clock.scale, *options]
        return [str(item) for item in ("fly", card, "--host", LOOPBACK, *ports, *rest)]

    def start(self, card, *options, **popen):
        streams = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.STDOUT,
            "text": True,
        }
        return subprocess.Popen(
            [sys.executable, "-m", "skytile", *self.arguments(card, *options)], **streams | popen
        )

    def recording(self):
        return skytile.Recording(self.folder / "flights")

    def assert_landed_properly(self):
        commands = self.commands
        assert self.aircraft.phase == "ground"
        assert commands.count("takeoff") == 1
        assert not [text for text in commands[commands.index("land") :] if text.startswith("rc")]

    def assert_recorded_to_the_end(self, hole_s=1.0):
        """Video and telemetry run from before takeoff to the last second, with no hole over `hole_s`."""
        recording = self.recording()
        journal = {entry["kind"]: entry for entry in recording.journal}
        takeoff_t, end_t = recording.events[0]["t_rel"], journal["ended"]["t"]
        assert [row["note"] for row in recording.events if row["note"] != "MARK"][:2] == ["takeoff", "land"]
        assert [entry.index for entry in recording.index] == list(range(len(recording.frames)))
        for rows in (recording.telemetry, recording.frames, recording.replay):
            times = [takeoff_t, *(row["t_rel"] for row in rows if takeoff_t < row["t_rel"] < end_t), end_t]
            longest = max(after - before for before, after in zip(times, times[1:], strict=False))  # noqa: RUF007
            assert longest <= hole_s * self.clock.scale


@contextmanager
def airfield(folder, scale=10, **world):
    """The aircraft's own auto-land is off, so any landing is skytile's doing."""
    place = Airfield(folder, Endpoint.with_defaults(LOOPBACK, [None] * 3, any_free=True), Clock(scale))
    world = World(auto_land=False, **world)
    with Simulator(
        place.endpoint, place.clock, world, lambda *command: place.heard.append(command)
    ) as place.simulator:
        yield place


def children(process):
    """A flight's processes, by role."""
    return {
        child.cmdline()[-1]: child
        for child in psutil.Process(process.pid).children()
        if child.status() != psutil.STATUS_ZOMBIE
    }


def wait_gone(processes):
    def is_gone(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_until(lambda: all(map(is_gone, processes)))
