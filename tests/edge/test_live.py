import re
import socket
import struct
import threading
import time
from contextlib import contextmanager
from itertools import islice

import cv2
import numpy as np
import pytest

import skytile
from skytile.loading import load_model
from skytile_edge.errors import DamagedSourceError, InputError
from skytile_edge.sources import live, open_source
from skytile_edge.sources.clocks import ArrivalClock
from skytile_edge.sources.connection import Connection, Received
from tests.toys import scene
from tests.videos import QUICK_TO_LOAD, cut, write_video

SDP = "v=0\r\ns=a\r\nt=0 0\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\na=control:a\r\n"


def serve_rtsp(server, h264):
    """One client, with RTP inside the TCP connection and one NAL unit a packet."""
    connection, _ = server.accept()
    with connection, connection.makefile("rb") as lines:
        method = b""
        while method != b"PLAY":
            request = b"".join(iter(lines.readline, b"\r\n"))
            method, body = request.split()[0], SDP if request.startswith(b"DESCRIBE") else ""
            sequence = re.search(rb"CSeq: (\d+)", request)[1].decode()
            connection.sendall(
                f"RTSP/1.0 200 OK\r\nCSeq: {sequence}\r\nSession: 1\r\n"
                "Transport: RTP/AVP/TCP;unicast;interleaved=0-1\r\n"
                f"Content-Length: {len(body)}\r\n\r\n{body}".encode()
            )
        frame = 0
        for number, unit in enumerate(re.split(b"\0?\0\0\1", h264)[1:]):
            is_picture = unit[0] & 31 in (1, 5)
            packet = struct.pack(">BBHII", 0x80, 96 | is_picture << 7, number, 3000 * frame, 1) + unit
            connection.sendall(b"$\0" + struct.pack(">H", len(packet)) + packet)
            frame += is_picture
            time.sleep(0.002)


@pytest.mark.realtime
def test_an_rtsp_camera_is_read_until_it_goes_and_its_password_is_never_shown(tmp_path):
    h264 = write_video(tmp_path / "a.h264", frames=60).read_bytes()
    frames = []
    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=serve_rtsp, args=(server, h264), daemon=True).start()
        address = f"127.0.0.1:{server.getsockname()[1]}/camera"
        source = open_source(f"rtsp://admin:secret@{address}")
        with pytest.raises(DamagedSourceError, match=f"rtsp://{address} stopped sending"):
            frames.extend(source.frames)
    assert (source.name, source.is_live) == (f"rtsp://{address}", True)
    assert len(frames) >= 59
    assert np.abs(frames[3].image.astype(int) - scene(3)).mean() < 12


def test_a_stream_that_is_not_there():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="did not open") as refusal:
            open_source(f"rtsp://admin:secret@127.0.0.1:{unused.getsockname()[1]}/a?password=secret")
    assert "secret" not in str(refusal.value)


@pytest.fixture
def opened(monkeypatch, tmp_path):
    """Puts a video file behind OpenCV's cameras and pipelines, and lists what was asked for."""
    asked, real, video = [], cv2.VideoCapture, write_video(tmp_path / "a.avi", 5, "mjpeg")
    monkeypatch.setattr(cv2, "VideoCapture", lambda *arguments: asked.append(arguments) or real(str(video)))
    monkeypatch.setattr(cv2.videoio_registry, "hasBackend", lambda api: True)
    return asked


def test_a_camera_that_stops_is_a_damaged_source(opened):
    frames = []
    with pytest.raises(DamagedSourceError, match="camera 2 stopped sending after 5 frames"):
        frames.extend(open_source("2").frames)
    assert [index for index, *_ in opened] == [2]
    assert frames[4].name == "camera2_f000004.jpg"


@pytest.mark.parametrize(("start", "is_live"), [("videotestsrc", True), ("filesrc location=a.mp4", False)])
def test_a_pipeline_gets_its_sink_and_may_end(opened, start, is_live):
    source = open_source(f"{start} ! decodebin")
    assert (len(list(source.frames)), source.is_live) == (5, is_live)
    timeouts = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, 10_000, cv2.CAP_PROP_READ_TIMEOUT_MSEC, 10_000]
    timeouts = [] if cv2.__version__.startswith("4.6.") else timeouts  # Debian's refuses them
    end = "videoconvert ! video/x-raw,format=BGR ! appsink sync=false max-buffers=2"
    assert opened == [(f"{start} ! decodebin ! {end}", cv2.CAP_GSTREAMER, timeouts)]


@pytest.mark.parametrize("start", ["tcpclientsrc", "srtsrc", "souphttpsrc", "v4l2src", "libcamerasrc"])
def test_a_cameras_pipeline_that_ends_has_lost_its_camera(opened, start):
    with pytest.raises(DamagedSourceError, match="stopped sending after 5 frames"):
        list(open_source(f"{start} ! decodebin").frames)


class UsbCamera:
    """As V4L2 does, it takes the nearest size that it has. The large ones come only as JPEG."""

    def __init__(self, *_):
        self.asked = {cv2.CAP_PROP_FRAME_WIDTH: 640, cv2.CAP_PROP_FRAME_HEIGHT: 480, cv2.CAP_PROP_FPS: 30}
        self.set, self.isOpened, self.release = self.asked.__setitem__, lambda: True, lambda: None

    def size(self):
        is_jpeg = self.asked.get(cv2.CAP_PROP_FOURCC) == cv2.VideoWriter.fourcc(*"MJPG")
        sizes = [(640, 480), (1280, 720), (2592, 1944)] if is_jpeg else [(640, 480)]
        return min(sizes, key=lambda size: abs(size[0] - self.asked[cv2.CAP_PROP_FRAME_WIDTH]))

    def get(self, name):
        width, height = self.size()
        return (self.asked | {cv2.CAP_PROP_FRAME_WIDTH: width, cv2.CAP_PROP_FRAME_HEIGHT: height})[name]

    def read(self):
        return True, np.zeros((*self.size()[::-1], 3), np.uint8)


def test_a_usb_camera_opens_at_its_largest_size_or_the_one_that_is_named(monkeypatch):
    monkeypatch.setattr(cv2, "VideoCapture", UsbCamera)
    for name, size, fps in [
        (0, (2592, 1944), 30),
        ("0/640x480", (640, 480), 30),
        ("/dev/video77/1280x720@15", (1280, 720), 15),
    ]:
        source = open_source(name)
        assert (source.first_size(), source.fps) == (size, fps)
    with pytest.raises(InputError, match="nearest size is 0/1280x720"):
        open_source("0/1200x700")


def test_opencv_without_gstreamer_is_explained(monkeypatch):
    monkeypatch.setattr(cv2.videoio_registry, "hasBackend", lambda api: False)
    with pytest.raises(InputError, match="no GStreamer"):
        open_source("videotestsrc ! appsink")


def test_a_missing_camera_gives_one_message(capfd):
    with pytest.raises(InputError, match="Camera 97 did not open"):
        open_source("97")
    assert capfd.readouterr().err == ""


def test_a_camera_that_comes_back_is_read_on(opened):
    frames = list(islice(open_source("2", reconnect_s=30).frames, 8))
    assert [frame.index for frame in frames] == list(range(8))
    assert [frame.index for frame in frames if frame.reconnected] == [5]
    assert frames[5].t - frames[4].t == pytest.approx(frames[5].arrived - frames[4].arrived)


def test_a_csi_camera_gets_its_mode(opened):
    open_source("csi://1/1280x720@60")
    assert opened[0][0].startswith("nvarguscamerasrc sensor-id=1 ! ")
    assert "width=1280,height=720,framerate=60/1" in opened[0][0]
    with pytest.raises(InputError, match="not a CSI camera's address"):
        open_source("csi://front")


def test_a_jetson_decodes_rtsp_in_hardware_and_the_address_stays_text(opened, monkeypatch):
    monkeypatch.setattr(live, "l4t_release", lambda: "36.4.3")
    open_source('rtsp://127.0.0.1/a" ! filesink')
    assert opened[0][0].startswith(r'rtspsrc location="rtsp://127.0.0.1/a\" ! filesink" ')
    assert "nvv4l2decoder" in opened[0][0]


@pytest.mark.realtime
def test_the_time_to_reconnect_starts_when_the_stall_is_noticed(monkeypatch):
    def stalling():
        yield Received(scene())
        time.sleep(0.3)

    monkeypatch.setattr(
        live, "connect_camera", lambda *_: Connection(stalling(), lambda: None, 30, ArrivalClock(30))
    )
    assert [frame.reconnected for frame in islice(open_source("2", reconnect_s=0.2).frames, 2)] == [
        False,
        True,
    ]


def test_a_pipeline_that_times_out_has_not_ended(monkeypatch):
    def stalling():
        yield Received(scene())
        time.sleep(0.1)

    monkeypatch.setattr(live, "TIMEOUT_S", 0.1)
    monkeypatch.setattr(
        live, "connect_pipeline", lambda *_: Connection(stalling(), lambda: None, 30, ArrivalClock(30), False)
    )
    with pytest.raises(DamagedSourceError, match="stopped sending"):
        list(open_source("shmsrc ! decodebin").frames)


@contextmanager
def served_once(content):
    """To one client, as a camera that takes a single connection does."""
    with socket.create_server(("127.0.0.1", 0)) as server:

        def serve():
            with server, server.accept()[0] as connection:
                connection.sendall(content)

        address = f"tcp://127.0.0.1:{server.getsockname()[1]}"
        threading.Thread(target=serve, daemon=True).start()
        yield address


def test_a_streams_damaged_frames_are_marked_as_a_files_are(tmp_path):
    content = write_video(tmp_path / "a.ts", 30).read_bytes()
    content = b"".join(content[at : at + 188] for at in range(0, len(content), 188) if at // 188 % 40 != 39)
    (tmp_path / "a.ts").write_bytes(content)
    marks = []
    with served_once(content) as address:
        for source in (tmp_path / "a.ts", address):
            frames = []
            with pytest.raises(DamagedSourceError):
                frames.extend(open_source(source).frames)
            marks.append([frame.damaged for frame in frames if frame.image is not None])
    assert marks[0] == marks[1]
    assert any(marks[0])


def test_a_bare_model_opens_a_live_source_once(cli, toy_onnx, tmp_path):
    with served_once(write_video(tmp_path / "a.ts", 30).read_bytes()) as address:
        done = cli("run", toy_onnx, address, "--out", tmp_path / "run", "--reconnect-s", 0)
    assert "stopped sending after 30 frames" in done.err
    assert [line.index for line in skytile.RunLog(tmp_path / "run")] == list(range(30))


@pytest.mark.parametrize(
    ("name", "options", "share", "is_whole"),
    [
        ("a.mp4", {"movflags": "faststart"}, 1, True),
        ("a.mp4", {"movflags": "faststart"}, 0.5, False),
        ("a.mp4", {"movflags": "frag_keyframe+empty_moov"}, 1, False),
        ("a.mkv", {}, 1, True),
        ("a.mkv", {}, 0.5, False),
    ],
)
def test_a_stream_is_complete_only_if_it_reaches_the_end_that_it_stated(
    cli, toy_bundle, tmp_path, name, options, share, is_whole
):
    with served_once(cut(write_video(tmp_path / name, 90, **options), share).read_bytes()) as address:
        done = cli("run", toy_bundle, address, "--out", tmp_path / "run", "--reconnect-s", 0, *QUICK_TO_LOAD)
    ended = skytile.RunLog(tmp_path / "run").info.ended
    assert (
        (done.code, ended) == (0, "complete") if is_whole else done.code == 1 and "stopped sending" in ended
    )


@pytest.mark.parametrize("name", ["a.ts", "a.h264"])
@pytest.mark.realtime
def test_frames_that_come_all_at_once_are_of_unknown_time(tmp_path, name):
    frames = []
    with served_once(write_video(tmp_path / name, 40, fps=10).read_bytes()) as address:
        source = open_source(address)
        frames.extend(islice(source.frames, 40))
        source.close()
    assert all(frame.time_unknown for frame in frames)
    if name == "a.ts":
        assert [frame.t for frame in frames] == pytest.approx(np.arange(40) / 10)


@pytest.mark.realtime
def test_a_camera_is_read_on_while_the_model_loads(toy_onnx, toy_bundle, monkeypatch):
    sent, may_go_on = threading.Event(), threading.Event()

    def camera():
        yield from (Received(scene()) for _ in range(30))
        sent.set()
        may_go_on.wait(10)
        while True:
            yield Received(scene())
            time.sleep(0.01)

    def load_slowly(model, *arguments):
        assert sent.wait(10), "the frames queued"
        may_go_on.set()
        return load_model(toy_bundle, *arguments)

    monkeypatch.setattr(
        live, "connect_camera", lambda *_: Connection(camera(), lambda: None, 30, ArrivalClock(30))
    )
    monkeypatch.setattr("skytile.loading.load_model", load_slowly)
    indices = [frame.index for frame, _ in skytile.stream(toy_onnx, "0", frames=3)]
    assert min(indices) >= 29


@pytest.mark.realtime
def test_a_model_that_fails_to_load_releases_the_camera(toy_onnx, monkeypatch):
    released = threading.Event()

    def camera():
        while True:
            yield Received(scene())
            time.sleep(0.01)

    def fail(*arguments):
        raise InputError("It does not load.")

    monkeypatch.setattr(
        live, "connect_camera", lambda *_: Connection(camera(), released.set, 30, ArrivalClock(30))
    )
    monkeypatch.setattr("skytile.loading.load_model", fail)
    with pytest.raises(InputError, match="does not load"):
        skytile.stream(toy_onnx, "0")
    assert released.is_set()


def test_a_csi_camera_that_does_not_start_names_dockers_mount(monkeypatch):
    monkeypatch.setattr(cv2.videoio_registry, "hasBackend", lambda api: True)
    monkeypatch.setattr(cv2, "VideoCapture", lambda *_, closed=cv2.VideoCapture: closed())
    with pytest.raises(InputError, match="argus_socket"):
        open_source("csi://0")
