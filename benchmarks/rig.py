"""An aircraft on loopback: a drawn camera behind mediamtx, an autopilot, and GStreamer as the screen."""

import json
import math
import select
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
import psutil

from benchmarks.cards import meadow
from benchmarks.surveys import degrees
from skytile_capture.tello.endpoint import free_ports
from skytile_edge.boxes import Floats, Image
from skytile_edge.libraries import library

LOOPBACK, HEIGHT_M, FOV_DEG, JACKET_BGR = "127.0.0.1", 40.0, 60.0, (30, 30, 230)
CAMERA: dict[str, Any] = {"fov_deg": FOV_DEG, "pitch_deg": 90}
_BITS, _BIT_PX, _DATE, _UNSUPPORTED = 16, 8, 1_780_000_000, 3
_GRASS = 0.6, 1, 0.75
Window = tuple[float, float]


def free_port(kind: int = socket.SOCK_DGRAM) -> int:
    return free_ports(1, kind)[0]


def _is_in(t: float, windows: Sequence[Window]) -> bool:
    return any(start <= t < end for start, end in windows)


@dataclass(frozen=True)
class Lane:
    """Northwards and straight down, over ground that repeats. Each frame shows its number in its top rows."""

    seconds: float
    size: tuple[int, int] = (640, 360)
    fps: int = 30
    crossing_s: float = 4.0
    """Ground takes this long to pass through the picture."""
    flights: Sequence[Window] = ((0, math.inf),)
    """When it is armed, and moves."""
    walks_m_s: float = 0.0
    """Eastwards, as everybody does."""

    @property
    def px_a_m(self) -> float:
        return self.size[0] / 2 / math.tan(math.radians(FOV_DEG / 2)) / HEIGHT_M

    def north_m(self, t: float) -> float:
        flown_s = sum(min(max(t - start, 0), end - start) for start, end in self.flights)
        return flown_s * self.size[1] / self.crossing_s / self.px_a_m

    def people(self, t: float) -> Floats:
        """East and north. One comes into the picture each half crossing."""
        apart_m = self.size[1] / 2 / self.px_a_m
        rows = np.arange(-2, math.ceil(self.north_m(self.seconds) / apart_m) + 2)
        return np.column_stack([np.where(rows % 2, 6, -14) + self.walks_m_s * t, (rows + 0.4) * apart_m])

    def pixels(self, index: int) -> Floats:
        t = index / self.fps
        return (self.people(t) - (0, self.north_m(t))) * (1, -1) * self.px_a_m + np.divide(self.size, 2)

    def image(self, index: int) -> Image:
        top = -round(self.north_m(index / self.fps) * self.px_a_m)
        image = self._ground.take(np.arange(top, top + self.size[1]), axis=0, mode="wrap")
        for pixel in self.pixels(index).round().astype(int).tolist():
            cv2.circle(image, pixel, round(0.35 * self.px_a_m), JACKET_BGR, -1)
        bits = (index >> np.arange(_BITS)) % 2
        image[:_BIT_PX, : _BITS * _BIT_PX] = np.repeat(np.where(bits, 125, 75), _BIT_PX)[:, None] * _GRASS
        return image

    @staticmethod
    def index_of(image: Image) -> int:
        levels = image[_BIT_PX // 2, _BIT_PX // 2 : _BITS * _BIT_PX : _BIT_PX, 1]
        return int(((levels > 100) << np.arange(_BITS)).sum())

    def film(self, path: Path, codec: str = "libx264", **options: str) -> Path:
        quiet = {"x265-params": "log-level=none:keyint=30:open-gop=1"} if codec == "libx265" else {}
        with av.open(f"file:{path}", "w") as container:
            options = {"preset": "ultrafast", "g": str(self.fps), "crf": "20"} | quiet | options
            stream: Any = container.add_stream(codec, self.fps, options)
            stream.codec_context.width, stream.codec_context.height = self.size
            for index in range(round(self.seconds * self.fps)):
                container.mux(stream.encode(av.VideoFrame.from_ndarray(self.image(index), format="bgr24")))
            container.mux(stream.encode(None))
        return path

    @cached_property
    def _ground(self) -> Image:
        return np.asarray(cv2.resize(meadow(), (self.size[0], 2 * self.size[1])), np.uint8)


@contextmanager
def rtsp_server(folder: Path, port: int | None = None, **more: Any) -> Iterator[str]:
    """Left alone, mediamtx serves six protocols on every network, and offers multicast."""
    address = f"{LOOPBACK}:{port or free_port(socket.SOCK_STREAM)}"
    settings = dict.fromkeys(("rtmp", "hls", "webrtc", "srt", "api", "metrics", "pprof", "playback"), False)
    own = {
        "rtspAddress": address,
        "rtspTransports": ["tcp"],
        "logLevel": "error",
        "paths": {"all_others": {}},
    }
    (path := folder / "mediamtx.yml").write_text(json.dumps(settings | own | more))
    with _process(["mediamtx", str(path)]) as server:
        while not (sockets := psutil.Process(server.pid).net_connections()):
            if server.poll() is not None:
                raise RuntimeError("mediamtx did not start")
            time.sleep(0.02)
        if others := [each.laddr for each in sockets if each.laddr[:1] != (LOOPBACK,)]:
            raise RuntimeError(f"mediamtx listens beyond loopback: {others}")
        yield f"rtsp://{address}"


@contextmanager
def _process(command: list[str], **options: Any) -> Iterator["subprocess.Popen[bytes]"]:
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@dataclass
class _Player:
    """It plays on a thread of its own, in a `with` block."""

    stop: threading.Event = field(default_factory=threading.Event, init=False)

    def __enter__(self) -> Any:
        self._thread = threading.Thread(target=self._play, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *failure: object) -> None:
        self.stop.set()
        self._thread.join()

    def _play(self) -> None:
        raise NotImplementedError


@dataclass
class Camera(_Player):
    """Pushes a file to the server, again and again."""

    video: Path
    url: str
    start: float = field(default_factory=time.monotonic)
    drops: Sequence[Window] = ()
    sent: list[tuple[float, int]] = field(default_factory=list)
    """When each packet went, and its bytes."""

    def _play(self) -> None:
        with av.open(f"file:{self.video}") as file:
            template = file.streams.video[0]
            packets = [each for each in file.demux(template) if each.size]
            fps, server = template.average_rate or Fraction(30), None
            frame_of = [round(each.pts * each.time_base * fps) for each in packets]  # type: ignore[operator]
            for index in count():
                lap, at = divmod(index, len(packets))
                if self.stop.wait(self.start + index / fps - time.monotonic()):
                    break
                if server and _is_in(float(index / fps), self.drops):
                    server.close()
                    server = None
                if not server and packets[at].is_keyframe and not _is_in(float(index / fps), self.drops):
                    server = av.open(self.url, "w", "rtsp", options={"rtsp_transport": "tcp"})
                    stream = server.add_stream_from_template(template, opaque=True)
                if server:
                    packet: Any = av.Packet(bytes(packets[at]))
                    packet.stream, packet.time_base, packet.is_keyframe = (
                        stream,
                        1 / fps,
                        packets[at].is_keyframe,
                    )
                    packet.pts, packet.dts = lap * len(packets) + frame_of[at] + 10, index
                    self.sent.append((time.monotonic(), packet.size))
                    server.mux(packet)
            if server:
                server.close()


@dataclass
class Autopilot(_Player):
    """It passes on what it hears, as a real one does between its ports, and refuses every command."""

    lane: Lane
    port: int
    start: float = field(default_factory=time.monotonic)
    silences: Sequence[Window] = ()
    reboots: Sequence[Window] = ()
    """It is silent in each, and then disarmed for a second."""
    station_port: int | None = None
    texts: list[tuple[float, str]] = field(default_factory=list)

    def _play(self) -> None:
        self._codec = library("pymavlink.dialects.v20.ardupilotmega").MAVLink(None, 1, 1)
        self._codec.robust_parsing = True
        ports = [(LOOPBACK, each) for each in (self.port, self.station_port) if each]
        with socket.socket(type=socket.SOCK_DGRAM) as link:
            link.bind((LOOPBACK, 0))
            for tick in count():
                while select.select([link], [], [], max(0, self.start + tick / 20 - time.monotonic()))[0]:
                    content, origin = link.recvfrom(9999)
                    for port in (each for each in ports if each != origin):
                        link.sendto(content, port)
                    heard = self._codec.parse_buffer(content) or ()
                    self.texts += [
                        (tick / 20, each.text) for each in heard if each.get_type() == "STATUSTEXT"
                    ]
                    for each in heard:
                        if each.get_type() == "COMMAND_LONG" and each.target_component == 1:
                            link.sendto(
                                self._codec.command_ack_encode(each.command, _UNSUPPORTED).pack(self._codec),
                                origin,
                            )
                if self.stop.is_set():
                    return
                for message in self._due(tick, time.monotonic() - self.start):
                    for port in ports:
                        link.sendto(message.pack(self._codec), port)

    def _due(self, tick: int, t: float) -> Iterator[Any]:
        if _is_in(t, [*self.silences, *self.reboots]):
            return
        codec, booted = self._codec, max((end for _, end in self.reboots if end <= t), default=-100)
        ms = round((t - booted) * 1000)
        if not tick % 10:
            yield codec.heartbeat_encode(2, 3, 128 * (_is_in(t, self.lane.flights) and t - booted > 1), 0, 4)
            yield codec.system_time_encode(round((_DATE + t) * 1e6), ms)
        lat, lon = (degrees(np.array([[0, self.lane.north_m(t)]]))[0] * 1e7).round().astype(int).tolist()
        yield codec.global_position_int_encode(ms, lat, lon, 500_000, round(HEIGHT_M * 1000), 0, 0, 0, 0)
        yield codec.attitude_encode(ms, 0, 0, 0, 0, 0, 0)


@contextmanager
def screen(port: int, size: tuple[int, int], on_frame: Callable[[Image], None]) -> Iterator[None]:
    """GStreamer's receiver, with no SDP, as in QGroundControl."""
    pipeline = (
        f"udpsrc address={LOOPBACK} port={port} buffer-size=2000000 caps=application/x-rtp,media=video,"
        "clock-rate=90000,encoding-name=H264 ! queue ! rtph264depay wait-for-keyframe=true ! avdec_h264 "
        "max-threads=1 ! videoconvert ! video/x-raw,format=BGR ! fdsink sync=false"
    )

    def watch() -> None:
        with suppress(ValueError):  # it has ended
            while process.stdout:
                content = process.stdout.read(size[0] * size[1] * 3)
                on_frame(np.frombuffer(content, np.uint8).reshape(size[1], size[0], 3))

    with _process(["gst-launch-1.0", "--quiet", *pipeline.split()], stdout=subprocess.PIPE) as process:
        (watcher := threading.Thread(target=watch, daemon=True)).start()
        yield
        process.kill()
        watcher.join()
