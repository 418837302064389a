"""The simulated survey: as files, and played in real time on loopback as a camera and an autopilot."""

import math
import select
import socket
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import av

from skytile_capture.sim import lawnmower
from skytile_capture.sim.autopilot import TICK_S, Autopilot, telemetry_log
from skytile_capture.sim.faults import parse_fault
from skytile_capture.tello.endpoint import LOOPBACK
from skytile_edge.errors import InputError
from skytile_edge.formats.output import Output
from skytile_edge.sources.video import open_container

VIDEO, LOG, TARGETS, DETECTOR = "survey.mp4", "survey.tlog", "targets.csv", "detector.onnx"
MAVLINK_PORT, VIDEO_PORT = 14550, 5600
_ONSETS_S = {"link-gap": 15.0, "reboot": 35.0}
_SILENCES_S = {"link-gap": 5.0, "reboot": 2.0}


def write_survey(folder: Path, detector: Path, force: bool, advance: Callable[[], None]) -> None:
    with Output(folder, "survey") as output:
        output.check([VIDEO, LOG, TARGETS, DETECTOR], force)
        files = {LOG: telemetry_log(), TARGETS: lawnmower.targets_csv(), DETECTOR: detector.read_bytes()}
        output.replace([*files.items(), (VIDEO, lawnmower.video(advance))], force)


class Rehearsal:
    """The aircraft hovers until its video is asked for. Then it flies once."""

    def __init__(
        self, folder: Path, port: int, video_port: int, faults: Iterable[str], on_text: Callable[[str], None]
    ) -> None:
        self.stop = threading.Event()
        self._faults = [parse_fault(request, _ONSETS_S) for request in faults]
        self._port, self._autopilot = port, Autopilot(on_text)
        self._video, self._start = (folder / VIDEO).read_bytes(), math.inf
        try:
            with open_container(folder / VIDEO) as container:
                self._ends = [
                    each.pos + each.size for each in container.demux(video=0) if each.pos and each.size
                ]
        except (av.FFmpegError, IndexError):
            raise InputError(f"{folder / VIDEO} is not the survey's video. Choose another folder.") from None
        self._server = socket.create_server((LOOPBACK, video_port))
        self.video_address = f"tcp://{LOOPBACK}:{self._server.getsockname()[1]}"

    def play(self) -> None:
        camera = threading.Thread(target=self._film, name="camera", daemon=True)
        camera.start()
        with socket.socket(type=socket.SOCK_DGRAM) as link, self._server:
            link.connect((LOOPBACK, self._port))
            ends = lawnmower.DURATION_S + 2
            while not self.stop.is_set() and time.monotonic() - self._start < ends:
                with suppress(ConnectionError):  # nobody listens yet
                    self._tick(link)
            self.stop.set()
            camera.join(1)

    def _tick(self, link: socket.socket) -> None:
        content = link.recv(65_535) if select.select([link], [], [], TICK_S)[0] else b""
        now = time.monotonic()
        t = now - self._start
        silences = [name for name, onset in self._faults if 0 <= t - onset < _SILENCES_S[name]]
        if "reboot" in silences:
            self._autopilot.boot(now)
        if not silences:
            for packet in (*self._autopilot.answers(content, now), *self._autopilot.packets(now, t)):
                link.send(packet)

    def _film(self) -> None:
        while not select.select([self._server], [], [], 0.1)[0]:
            if self.stop.is_set():
                return
        with self._server.accept()[0] as viewer, suppress(OSError):
            viewer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._start, sent = time.monotonic(), 0
            for index, end in enumerate(self._ends):
                if self.stop.wait(self._start + index / lawnmower.FPS - time.monotonic()):
                    return
                viewer.sendall(self._video[sent:end])
                sent = end
