"""Flights against a simulator in the test's own process, which can be asked what really happened."""

import math
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cache, cached_property, wraps
from inspect import Parameter, Signature, signature
from itertools import cycle, pairwise
from pathlib import Path

import psutil
import pytest

import skytile
from skytile_capture.control.failsafe import Failsafe
from skytile_capture.control.mission import load_plan
from skytile_capture.control.pilot import Pilot
from skytile_capture.options import FlightOptions, SceneOptions
from skytile_capture.processes.clock import Clock
from skytile_capture.sim import scene
from skytile_capture.sim.airframe import Airframe
from skytile_capture.sim.camera import Encoder
from skytile_capture.sim.faults import Faults
from skytile_capture.sim.firmware import Firmware
from skytile_capture.sim.server import Simulator
from skytile_capture.tello.endpoint import LOOPBACK, Endpoint, free_ports
from skytile_flightcards.sticks import LocalPose, Sticks

HOVER = "steps: [takeoff, {climb: 150}, {hover: 20}, land]"
LONG_HOVER = "steps: [takeoff, {climb: 120}, {hover: 100}, {hover: 100}, land]"
_AT_ONCE = 4
_STARTING = threading.Lock()


def write_card(folder, text=HOVER):
    (folder / "card.yaml").write_text(text)
    return folder / "card.yaml"


def wait_until(is_met, seconds=60):
    deadline = time.monotonic() + seconds
    while not is_met():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)


def side_by_side(test):
    """For a real-time test that mostly waits, and needs neither the main thread nor a patch.

    The first such test of a file runs them all, a few at a time. Each then gives its own outcome.
    """

    def start(pool, item, request):
        given = dict(item.callspec.params) if hasattr(item, "callspec") else {}
        given["tmp_path"] = request.getfixturevalue("tmp_path_factory").mktemp("flight")
        function = item.function.__wrapped__
        names = signature(function).parameters
        return pool.submit(function, *(given[n] if n in given else request.getfixturevalue(n) for n in names))

    @wraps(test)
    def run(request, **_):
        if not hasattr(request.node, "outcome"):
            with ThreadPoolExecutor(_AT_ONCE) as pool:
                for item in request.session.items:
                    if item.path == request.path and hasattr(item.function, "is_side_by_side"):
                        item.outcome = start(pool, item, request)
        request.node.outcome.result()

    names = ("request", *signature(test).parameters)
    run.__signature__ = Signature([Parameter(name, Parameter.KEYWORD_ONLY) for name in names])
    run.is_side_by_side = True
    return pytest.mark.realtime(run)


class Bench:
    """A pilot wired straight to the simulated aircraft, with time stepped by hand."""

    def __init__(self, folder, steps, faults=(), unattended=True):
        plan = load_plan(write_card(folder, f"ceiling_cm: 800\nsteps: [takeoff, {steps}, land]"))
        faults = Faults(faults)
        self.aircraft = Airframe(faults, 100)
        self.firmware = Firmware(self.aircraft, faults, auto_land=False)
        self.failsafe = Failsafe(plan, Clock(), FlightOptions())
        self.pilot, self.t, self.path = Pilot(plan, lambda *_, **__: None, unattended), 0.0, []
        for command in ("command", "takeoff"):
            self.firmware.obey(command)
        self.failsafe.take_off(0)

    def tick(self, seconds, keys=Sticks()):  # noqa: B008
        self.t += seconds
        self.firmware.advance(self.t)
        self.failsafe.state_packet(self.t, self.aircraft.state_packet())
        sticks = self.pilot.tick(self.failsafe.estimate(self.t, self.failsafe.monitor.latest), keys)
        assert max(map(abs, sticks)) <= 60
        self.firmware.obey("rc {} {} {} {}".format(*sticks))
        self.path.append((str(self.pilot.step), self.aircraft.pose))

    def fly(self, seconds=math.inf, keys=Sticks()):  # noqa: B008
        end = self.t + seconds
        while self.t < end and not self.pilot.is_finished:
            self.tick(0.1, keys)
        return self.aircraft.pose


@cache
def _a_second_of_video():
    encoder, solids = Encoder(), scene.line_up(3, 300)
    return [encoder.datagrams(scene.render(LocalPose(0, x_cm, 0, 100), solids)[0]) for x_cm in range(30)]


class _LoopingSimulator(Simulator):
    """Sends one second of video over and over, since drawing each frame takes half a core."""

    @cached_property
    def _frames(self):
        return cycle(_a_second_of_video())

    def _film(self, encoder):
        return next(self._frames)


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

    def fly(self, card, *options):
        """Unattended, to its end. Gives the exit code, and what it said on stdout and on stderr."""
        with self.start(card, "--yes", *options, stderr=subprocess.PIPE) as process:
            out, err = process.communicate()
        return process.returncode, out, err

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
            longest = max(after - before for before, after in pairwise(times))
            assert longest <= hole_s * self.clock.scale


@contextmanager
def airfield(folder, scale=10, **world):
    """The aircraft's own auto-land is off, so any landing is skytile's doing."""
    _a_second_of_video()
    kind = Simulator if "truth" in world else _LoopingSimulator
    with ExitStack() as starting:
        # Until its first command, a flight has ports that it has chosen and another could still take.
        starting.enter_context(_STARTING)
        place = Airfield(folder, Endpoint(LOOPBACK, *free_ports(3)), Clock(scale))

        def hear(t, command):
            place.heard.append((t, command))
            starting.close()

        with kind(
            place.endpoint, place.clock, SceneOptions(auto_land=False, **world), hear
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
