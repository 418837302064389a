"""`--each-flight`: a day of flights, and of what goes wrong in them."""

import shutil
import threading
import time
from contextlib import closing, contextmanager
from types import SimpleNamespace

import numpy as np
import pytest

import skytile
from benchmarks import rig
from benchmarks.surveys import ORIGIN
from skytile import on_board
from skytile_edge.sinks import room
from skytile_edge.sources import open_source
from skytile_ground.geometry.earth import Plane
from skytile_ground.options import RunOptions

pytestmark = [pytest.mark.ground, pytest.mark.slow, pytest.mark.realtime]


@contextmanager
def service(source, out, port, **options):
    options = RunOptions(out=out, each_flight=True, pose=f"udpin:127.0.0.1:{port}", **rig.CAMERA | options)
    with closing(on_board.Flights("builtin:colour", source, options)) as flights:
        (thread := threading.Thread(target=flights.run)).start()
        try:
            yield flights
        finally:
            flights.stop.set()
            thread.join()


@pytest.mark.mediamtx
def test_a_day_of_two_flights_gives_two_runs_and_each_find_once(tmp_path, monkeypatch):
    lane = rig.Lane(66, fps=15, crossing_s=8, flights=[(10, 31), (42, 54)])
    video, port = lane.film(tmp_path / "day.mp4", bf="2"), rig.free_port()

    def disk(path):
        t = time.monotonic() - camera.start
        return SimpleNamespace(
            free=10**10 if t < 46 else room.RECORDING_BYTES - 1 if t < 48 else room.CROPS_BYTES - 1
        )

    monkeypatch.setattr(shutil, "disk_usage", disk)
    with (
        rig.rtsp_server(tmp_path) as server,
        rig.Camera(video, f"{server}/camera", drops=[(23.5, 26)]) as camera,
        rig.Autopilot(
            lane, port, camera.start, silences=[(17.5, 21)], reboots=[(13, 14), (37, 38)]
        ) as autopilot,
    ):
        time.sleep(0.5)
        options = {
            "record": True,
            "sweep": True,
            "notify": True,
            "video_out": f"rtp://127.0.0.1:{rig.free_port()}",
        }
        with service(camera.url, tmp_path / "runs", port, **options):
            time.sleep(camera.start + lane.seconds - time.monotonic())
            runs = [skytile.RunLog(each) for each in sorted((tmp_path / "runs").iterdir())]
    assert [(each.folder.name, each.info.ended) for each in runs] == [
        ("0001", "stopped"),
        ("0002", "stopped"),
    ]
    own = (text.removeprefix("skytile: ") for _, text in autopilot.texts if "skytile" in text)
    assert [text for text in own if "earlier find" not in text] == [
        "ready, 10.0 GB free",
        "run 0001 has begun",
        "no picture from the camera",
        "the camera is back",
        "ready, 10.0 GB free",
        "run 0002 has begun",
        "recording stopped",
        "crops stopped",
        "not ready: the disk is nearly full",
    ]

    shown = [lane.index_of(frame.image) for frame in open_source(runs[0].folder).frames]
    assert shown[0] <= 10.6 * lane.fps and shown[-1] >= 35 * lane.fps
    assert set(range(shown[0], shown[-1])) - set(shown) <= set(range(23 * lane.fps, 28 * lane.fps))
    assert not any("silent" in text for text in runs[1].info.warnings)

    found = [each for each in skytile.objects([run.folder for run in runs]) if each.score > 0.5]
    places = np.array([Plane(*ORIGIN).to_xy(each.lat, each.lon) for each in found])
    people = lane.people(0)
    passed = people[np.abs(people[:, 1] - lane.north_m(60) / 2) < lane.north_m(60) / 2 + 180 / lane.px_a_m]
    apart = np.linalg.norm(passed[:, None] - places, axis=2)
    assert sorted(apart.argmin(axis=0)) == list(range(len(passed)))
    assert (apart.min(axis=0) < [each.radius_m for each in found]).all()


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return rig.Lane(7, (320, 180), fps=10).film(tmp_path_factory.mktemp("lane") / "lane.mp4")


def fly(video, out, port, **options):
    options |= {"each_flight": True, "realtime": True, "pose": f"udpin:127.0.0.1:{port}"}
    return skytile.run("builtin:colour", video, out, **options)


def test_a_flight_is_not_lost_to_a_link_that_never_works(video, tmp_path, monkeypatch):
    monkeypatch.setattr(on_board, "UNHEARD_S", 2)
    assert 30 < len(list(fly(video, tmp_path, rig.free_port()))) < 60


def test_before_take_off_it_says_what_positions_lack_and_keeps_nothing(video, tmp_path):
    with (
        rig.Autopilot(rig.Lane(7, flights=[]), port := rig.free_port()) as autopilot,
        pytest.raises(skytile.InputError, match="never armed"),
    ):
        fly(video, tmp_path / "runs", port, pitch_deg=90)
    assert [text for _, text in autopilot.texts] == ["skytile: not ready: no fov_deg for positions"]
    assert not (tmp_path / "runs").exists()


def test_it_is_not_ready_to_record_with_room_for_a_moment(video, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=room.RECORDING_BYTES + 10**6))
    with (
        rig.Autopilot(rig.Lane(7, flights=[]), port := rig.free_port()) as autopilot,
        pytest.raises(skytile.InputError, match="never armed"),
    ):
        fly(video, tmp_path / "runs", port, record=True, **rig.CAMERA)
    assert [text for _, text in autopilot.texts] == ["skytile: not ready: the disk is nearly full"]


def test_on_a_full_disk_the_finds_are_still_told_and_no_flight_is_deleted(video, tmp_path, monkeypatch):
    earlier = skytile.run("builtin:colour", video, tmp_path, numbered=True, record=True, frames=3)
    files = sorted(tmp_path.rglob("*"))
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=0))
    with (
        rig.Autopilot(rig.Lane(7), port := rig.free_port()) as autopilot,
        pytest.raises(skytile.InputError, match="no room"),
    ):
        fly(video, tmp_path, port, notify=True, record=True, **rig.CAMERA)
    texts = [text for _, text in autopilot.texts]
    assert texts[0] == "skytile: disk full, no log" and any("47.000" in each for each in texts)
    assert (sorted(tmp_path.rglob("*")), len(list(earlier))) == (files, 3)


def test_the_station_is_told_of_a_camera_that_does_not_open(tmp_path):
    with rig.Autopilot(rig.Lane(7), port := rig.free_port()) as autopilot:
        with pytest.raises(skytile.InputError, match="did not open"):
            fly(f"tcp://127.0.0.1:{rig.free_port()}", tmp_path, port)
        time.sleep(0.2)
    assert [text for _, text in autopilot.texts] == ["skytile: no picture from the camera"]


@pytest.mark.mediamtx
@pytest.mark.report
def test_a_flight_with_a_silent_camera_has_no_earlier_frames_and_spoils_no_map(tmp_path, monkeypatch):
    monkeypatch.setattr(on_board, "DISARMED_S", 0.5)
    lane, port = rig.Lane(7, (320, 180), fps=10, flights=[(0, 6), (9, 10)]), rig.free_port()
    with (
        rig.rtsp_server(tmp_path) as server,
        rig.Camera(lane.film(tmp_path / "a.mp4"), f"{server}/camera", drops=[(6.5, 99)]) as camera,
        rig.Autopilot(lane, port, camera.start),
    ):
        time.sleep(0.5)
        with service(camera.url, tmp_path / "runs", port, record=True) as flights:
            time.sleep(camera.start + 12 - time.monotonic())
    assert [bool(list(skytile.RunLog(each))) for each in flights.runs] == [True, False]
    found = skytile.objects(tmp_path / "runs")
    assert len(found) == len(skytile.objects(flights.runs[0])) > 0
    assert skytile.report(tmp_path / "runs", tmp_path / "a.html")[1] == "Map: 0001"
    assert "0002 holds no frame" in (tmp_path / "a.html").read_text()
