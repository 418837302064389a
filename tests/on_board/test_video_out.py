"""`--video-out`, as GStreamer, mediamtx and mavsdk see it."""

import socket
import time
from contextlib import closing, contextmanager
from itertools import islice

import av
import cv2
import numpy as np
import pytest

import skytile
from benchmarks import rig
from skytile_edge.broadcast import broadcast, encoders
from skytile_edge.broadcast.following import Follower, Marks
from skytile_edge.broadcast.painting import Canvas
from skytile_edge.picture import Colorimetry, Picture
from skytile_edge.sinks.drawing import class_colour
from tests.flights import wait_until

LANE = rig.Lane(7, walks_m_s=3)


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return LANE.film(tmp_path_factory.mktemp("lane") / "lane.mp4")


def slowly(frame, found):
    time.sleep(0.2)
    return found


@contextmanager
def flying(video, url, **options):
    """In the background, with a detector at 5 frames a second."""
    options |= {"realtime": True, "video_out": url, "stages": [slowly]}
    with skytile.stream("builtin:colour", video, **options) as results:
        yield results


@contextmanager
def still_picture(url):
    with closing(broadcast.Broadcast(url, 1280, 2000)) as video:

        def show(seconds=0.05):
            video.see(skytile.Frame(0, "a", time.monotonic(), LANE.image(77)))
            time.sleep(seconds)

        yield video, show


def boxes_in(image):
    """The middles of the outlines."""
    is_drawn = np.abs(image - np.array(class_colour(0))).sum(axis=2) < 130
    _, _, stats, _ = cv2.connectedComponentsWithStats(cv2.dilate(is_drawn.astype(np.uint8), np.ones((3, 3))))
    return np.reshape([(x + w / 2, y + h / 2) for x, y, w, h, _ in stats[1:] if min(w, h) > 12], (-1, 2))


@pytest.mark.slow
@pytest.mark.realtime
@pytest.mark.gst_launch
def test_gstreamer_joins_late_and_sees_each_box_on_its_target_between_the_looks(video):
    port, shown = rig.free_port(), []
    with flying(video, f"rtp://127.0.0.1:{port}") as results:
        looks = len(list(islice(results, 7)))
        with rig.screen(port, LANE.size, shown.append):
            looks += len(list(results))
    assert len({LANE.index_of(each) for each in shown}) > 2.5 * looks and results.info.warnings == []
    misses = []
    for image in shown:
        people = LANE.pixels(LANE.index_of(image))
        # Each has then had two looks, which give its own speed.
        for pixel in people[(people[:, 1] > 90) & (people[:, 1] < 320) & (people[:, 0] < 620)]:
            misses.append(np.linalg.norm(boxes_in(image) - pixel, axis=1).min(initial=99))
    assert len(misses) > 100 and np.percentile(misses, 95) < 4


@pytest.mark.parametrize("is_cut", [False, True])
def test_boxes_follow_the_ground_and_their_own_way_but_not_through_a_cut(is_cut):
    def look(index):
        rows = np.hstack([LANE.pixels(index) - 5, LANE.pixels(index) + 5, np.zeros((len(LANE.pixels(0)), 2))])
        return Marks(
            index / LANE.fps, rows, np.arange(len(rows)), [""] * len(rows), np.zeros(len(rows), bool)
        )

    follower = Follower()
    for index in range(0, 26, 2):  # the looks lie between these
        image = LANE.image(index)
        follower.advance(index / LANE.fps, Picture.of(255 - image if is_cut and index > 20 else image))
        if index in (12, 18):
            follower.take(look(index - 7))
    marks = follower.marks()
    assert marks is None if is_cut else np.abs(marks.rows - look(24).rows)[1:4].max() < 2.5


@pytest.mark.parametrize("form", ["bgr", "bgrx", "i420", "nv12"])
def test_a_picture_of_any_form_keeps_its_colours(form):
    bgr = np.full((360, 640, 3), (40, 160, 210), np.uint8)
    i420 = cv2.cvtColor(bgr, cv2.COLOR_BGR2YUV_I420)
    nv12 = np.vstack([i420[:360], i420[360:].reshape(2, -1).T.reshape(-1, 640)])
    pixels = {"bgr": bgr, "bgrx": cv2.cvtColor(bgr, cv2.COLOR_BGR2BGRA), "i420": i420, "nv12": nv12}[form]
    (canvas := Canvas((320, 180))).fill(Picture.of(pixels, form))
    assert np.abs(cv2.cvtColor(canvas.pixels, cv2.COLOR_YUV2BGR_I420) - np.array((40, 160, 210))).max() <= 2
    assert canvas.colorimetry == Colorimetry()


@pytest.mark.parametrize("scheme", ["rtp", "rtsp", "stuck"])
def test_a_receiver_that_is_gone_or_stuck_costs_no_frame(video, tmp_path, scheme):
    with socket.create_server(("127.0.0.1", 0)) as stuck:
        port = stuck.getsockname()[1] if scheme == "stuck" else rig.free_port(socket.SOCK_STREAM)
        url = f"rtp://127.0.0.1:{port}" if scheme == "rtp" else f"rtsp://pilot:secret@127.0.0.1:{port}/a"
        log = skytile.run("builtin:colour", video, tmp_path, video_out=url, frames=30)
    assert [line.status for line in log] == ["ok"] * 30 and "secret" not in (
        tmp_path / "run.json"
    ).read_text()
    assert scheme == "stuck" or ["missed" in text for text in log.info.warnings] == [True] * (
        scheme == "rtsp"
    )


@pytest.mark.parametrize(
    "options",
    [
        *(
            f"--video-out={url}"
            for url in ("5600", "udp://127.0.0.1:5600", "rtp://127.0.0.1", "rtsp://a\r\nb/c")
        ),
        "--video-kbps=500",
    ],
)
def test_a_mistaken_option(cli, video, tmp_path, options):
    done = cli("run", "builtin:colour", video, "--out", tmp_path / "run", options)
    assert (done.code, "--video-out" in done.err, (tmp_path / "run").exists()) == (2, True, False)


@pytest.mark.slow
@pytest.mark.realtime
@pytest.mark.mediamtx
def test_it_pushes_to_a_server_that_starts_late_and_wants_a_password(tmp_path):
    port = rig.free_port(socket.SOCK_STREAM)
    users = [
        {"user": "pilot", "pass": "a@b", "permissions": [{"action": "publish"}]},
        {"user": "any", "permissions": [{"action": "read"}]},
    ]
    with still_picture(f"rtsp://pilot:a%40b@127.0.0.1:{port}/boxes") as (video, show):
        wait_until(lambda: show() or video.receiver.outlet.problem)
        with rig.rtsp_server(tmp_path, port, authInternalUsers=users) as server:
            for _ in range(30):
                show()
            with av.open(f"{server}/boxes", options={"rtsp_transport": "tcp"}, timeout=20) as stream:
                pictures = (each.to_ndarray(format="bgr24") for each in stream.decode(video=0))
                assert next(pictures)[:300].max() < 20  # the camera is silent now, and the picture says so


@pytest.mark.slow
@pytest.mark.realtime
@pytest.mark.gst_launch
@pytest.mark.parametrize("element", ["openh264enc bitrate={bps} gop-size=10", encoders.JETSON_ENCODER])
def test_a_boards_encoder_is_used_if_it_has_one(monkeypatch, element):
    monkeypatch.setattr(broadcast, "l4t_release", lambda: "36.4")
    monkeypatch.setattr(encoders, "JETSON_ENCODER", element)
    port, shown = rig.free_port(), []
    with rig.screen(port, LANE.size, shown.append), still_picture(f"rtp://127.0.0.1:{port}") as (video, show):
        wait_until(lambda: show() or len(shown) > 10, 20)
        assert isinstance(video._encoder, encoders.HardwareEncoder) == element.startswith("openh264")
    assert LANE.index_of(shown[-1]) == 77


@pytest.mark.slow
@pytest.mark.realtime
@pytest.mark.mavsdk
@pytest.mark.parametrize("scheme", ["rtp", "rtsp"])
def test_mavsdk_finds_the_camera_and_its_stream_and_cannot_move_it(scheme):
    import mavsdk
    from mavsdk.plugins.camera import Camera, CameraError

    from skytile_ground.mavlink.link import Link
    from skytile_ground.pose_options import PoseOptions

    link_port, station_port, port = (rig.free_port() for _ in range(3))
    url = f"rtp://127.0.0.1:{port}" if scheme == "rtp" else f"rtsp://a:secret@127.0.0.1:{port}/boxes"
    station = mavsdk.Mavsdk(
        mavsdk.Configuration.create_with_component_type(mavsdk.ComponentType.GROUND_STATION)
    )
    station.add_any_connection(f"udpin://127.0.0.1:{station_port}")
    with (
        station,
        still_picture(url) as (video, show),
        closing(Link(PoseOptions(pose=f"udpin:127.0.0.1:{link_port}"), video)),
        rig.Autopilot(LANE, link_port, station_port=station_port),
    ):
        client, streams = Camera(station.first_autopilot(10)), []
        client.subscribe_video_stream_info(lambda update, _: streams.append(update))
        wait_until(
            lambda: show() or (client.camera_list().cameras and streams), 90
        )  # it asks for the stream every 20 s
        (camera,), settings = client.camera_list().cameras, streams[-1].video_stream_info.settings
        assert (camera.component_id, camera.model_name, settings.horizontal_resolution_pix) == (
            100,
            "skytile",
            640,
        )
        assert settings.uri == (str(port) if scheme == "rtp" else url.replace("a:secret@", ""))
        for command, *parameters in [("zoom_range", 50), ("track_point", 0.5, 0.5, 0.1), ("take_photo",)]:
            with pytest.raises(CameraError, match="UNSUPPORTED"):
                getattr(client, command)(100, *parameters)


@pytest.mark.ground
def test_the_camera_answers_only_what_is_its_own_and_leaves_a_real_ones_number():
    from skytile_ground.mavlink.camera import Camera
    from skytile_ground.mavlink.state import dialect
    from tests.autopilots import Script

    def answers(script, name, *fields):
        message = dialect().MAVLink(None).decode(bytearray(script.say(name, *fields)))
        return [getattr(each, "result", each.get_type()) for each in camera.answers(message)]

    with still_picture(f"rtp://127.0.0.1:{rig.free_port()}") as (video, show):
        wait_until(lambda: show() or video.settings)
        camera, station = Camera(video, 7), Script(255, 190)
        answers(Script(7, 100), "heartbeat", 30, 8, 0, 0, 4)
        assert len(list(camera.heartbeat(time.monotonic() + 2))) == 1 and camera.codec.srcComponent == 101
        known = {521, 522, 2502, 2504, 2505}
        for command in dialect().enums["MAV_CMD"].keys() - known:
            said = [
                answers(station, "command_long", 7, target, command, 0, *[0] * 7)
                for target in (0, 1, 100, 101)
            ]
            assert said == [[], [], [], [3]], command
        assert answers(station, "command_long", 7, 0, 512, 0, 269, *[0] * 6) == [
            0,
            "VIDEO_STREAM_INFORMATION",
        ]
        assert answers(station, "command_long", 8, 101, 521, 0, *[0] * 7) == []


def test_a_photo_gets_its_own_boxes_and_no_others(tmp_path, monkeypatch):
    painted, draw = [], Canvas.draw

    def note(canvas, marks):
        index = LANE.index_of(cv2.cvtColor(canvas.pixels, cv2.COLOR_YUV2BGR_I420))
        painted.append(np.abs(LANE.pixels(index) - marks.rows[0, :2]).sum(axis=1).min())
        draw(canvas, marks)

    monkeypatch.setattr(Canvas, "draw", note)
    for index in range(0, 80, 20):
        cv2.imwrite(str(tmp_path / f"{index}.png"), LANE.image(index))
    url = f"rtp://127.0.0.1:{rig.free_port()}"
    skytile.run("builtin:colour", tmp_path, tmp_path / "run", video_out=url, stages=[slowly])
    assert painted and max(painted) < 15
