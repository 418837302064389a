"""An autopilot's log and link, what skytile tells it, and what it never does."""

import ast
import json
import math
import os
import socket
import threading
import time
from contextlib import closing, suppress
from datetime import datetime, timezone

import numpy as np
import pytest

import skytile
from benchmarks.rig import free_port
from skytile_ground.mavlink import sending
from skytile_ground.mavlink.link import Link
from skytile_ground.mavlink.state import dialect
from skytile_ground.pose.choice import open_poses
from skytile_ground.pose_options import PoseOptions
from tests.autopilots import DATE, Script, quaternion, write_tlog
from tests.flights import wait_until
from tests.paths import ROOT, SHARED, lacking
from tests.toys import scene
from tests.videos import write_video

pytestmark = pytest.mark.ground
VTOL = SHARED / "data/geo/mavlink/vtol.tlog"


def logged(path, timed_packets, **options):
    write_tlog(path, timed_packets)
    poses = open_poses(PoseOptions(pose=path, pose_offset_s=0, **options), None, False)
    return lambda t: poses.pose_of(skytile.Frame(0, "a", t, None))


@pytest.mark.shared
def test_a_real_firmwares_log_gives_each_frame_a_pose_but_in_its_gaps(toy_bundle, tmp_path):
    video = write_video(tmp_path / "a.mp4", 410, fps=2, size=(64, 48))
    log = skytile.run(
        toy_bundle, video, tmp_path / "run", pose=VTOL, pose_offset_s=0, pitch_deg=60, fov_deg=70, tiles="1x1"
    )
    lacks = np.array([line.t for line in log if not line.pose])
    # The log is silent three times for over 2 s.
    gaps = [np.arange(start, end, 0.5) for start, end in ((10, 13.2), (101.5, 104.6), (189.5, 191.6))]
    assert lacks.tolist() == np.concatenate(gaps).tolist()
    assert all(abs(line.pose.lat + 35.363) < 0.01 and line.pose.pitch_deg for line in log if line.pose)


def test_a_log_goes_by_the_autopilots_clock_through_delays_damage_and_a_reboot(tmp_path):
    ours, station, other = Script(), Script(255, 190), Script(8)
    packets = [(0, station.say("heartbeat", 6, 8, 0, 0, 4)), (0, ours.heartbeat()), (0, other.heartbeat())]
    for t in np.arange(0, 12, 0.25).tolist():
        if not 5 < t < 8:
            late = 0.2 * (t % 1 > 0)
            packets += [(t + late, each) for each in ours.place(t + (600 if t < 8 else -7), 47 + t / 1e4)]
            packets += [(t + late, other.place(t, 10)[0]), (t + late, b"\xfd\x1c\0\0\0\7\1\x21\0\0 torn")]
    at = logged(tmp_path / "a.tlog", packets)
    assert [at(t).lat for t in (1.1, 10.4)] == pytest.approx([47.00011, 47.00104], abs=2e-7)
    assert (at(6.5), at(20), at(1).pitch_deg, at(1).yaw_deg) == (
        None,
        None,
        None,
        pytest.approx(math.degrees(1)),
    )


def test_no_fix_is_no_pose(tmp_path):
    ours = Script()
    packets = [(0, ours.heartbeat())]
    for t in range(8):
        fix = ours.say("gps_raw_int", 0, 1 if 2 < t < 6 else 3, 0, 0, 0, 0, 0, 0, 0, 9, h_acc=4000)
        packets += [(t, each) for each in (fix, *ours.place(t + 5))]
    at = logged(tmp_path / "a.tlog", packets)
    assert (at(1.5).position_error_m, at(4)) == (pytest.approx(4, abs=0.01), None)


@pytest.mark.parametrize(
    ("name", "fields", "yaw"),
    [
        *(
            ("gimbal_device_attitude_status", (0, 0, 0, flags, quaternion(20, -70, 3), 0, 0, 0, 0), yaw)
            for flags, yaw in ((0, 110), (16, 20), (48, 110), (64, 20))
        ),
        ("gimbal_device_attitude_status", (0, 0, 0, 0, quaternion(20, -70, 3), 0, 0, 0, 32), None),
        ("mount_orientation", (0, 3, -70, 20), 110),
        ("mount_orientation", (0, 3, -70, math.nan, 20), 20),
        ("mount_status", (0, 0, -7000, 300, 2000), 110),
    ],
)
def test_a_gimbal_adds_the_heading_alone(tmp_path, name, fields, yaw):
    ours, gimbal = Script(), Script(component=154)
    packets = [
        (t, each)
        for t in range(3)
        for each in (ours.heartbeat(), *ours.place(t + 5, yaw=math.pi / 2), gimbal.say(name, *fields))
    ]
    pose = logged(tmp_path / "a.tlog", packets)(1.5)
    assert (pose and (pose.yaw_deg, pose.pitch_deg, pose.roll_deg)) == (
        yaw and pytest.approx((yaw, 70, 3), abs=1e-3)
    )


def test_a_file_that_is_no_log_is_refused(tmp_path):
    with pytest.raises(skytile.InputError, match="no autopilot's heartbeat"):
        logged(tmp_path / "a.tlog", [(0, b"some text" * 50)])
    with pytest.raises(skytile.InputError, match="no position"):
        logged(tmp_path / "a.tlog", [(0, Script().heartbeat())])


def test_no_other_message_can_be_sent():
    mavlink, sent = dialect(), []
    codec = mavlink.MAVLink(None)

    def passes(message):
        with suppress(sending.RefusedError):
            sending.send(message, codec, sent.append)
            return True

    def blank(kind):
        lengths = dict(zip(kind.ordered_fieldnames, kind.array_lengths, strict=True))
        fields = zip(kind.fieldnames, kind.fieldtypes, strict=True)
        return kind(*(b"" if form == "char" else [0] * lengths[name] or 0 for name, form in fields))

    allowed = {kind.msgname for kind in mavlink.mavlink_map.values() if passes(blank(kind))}
    of_a_camera = {"CAMERA_INFORMATION", "CAMERA_SETTINGS", "VIDEO_STREAM_INFORMATION", "VIDEO_STREAM_STATUS"}
    assert allowed == {
        "HEARTBEAT",
        "TIMESYNC",
        "STATUSTEXT",
        "REQUEST_DATA_STREAM",
        "COMMAND_ACK",
        *of_a_camera,
    }
    commands = [
        each for each in mavlink.enums["MAV_CMD"] if passes(codec.command_long_encode(1, 1, each, *[0] * 8))
    ]
    assert (commands, len(sent)) == ([mavlink.MAV_CMD_SET_MESSAGE_INTERVAL], 10)


def test_nothing_but_that_function_packs_or_writes_to_the_link():
    uses = set()
    for path in (
        *(ROOT / "ground").rglob("*.py"),
        *(ROOT / "skytile").rglob("*.py"),
        *(ROOT / "edge").rglob("*.py"),
    ):
        text = path.read_text()
        assert "mavutil" not in text
        for node in ast.walk(ast.parse(text)) if "mavlink" in f"{path}{text}".lower() else ():
            if isinstance(node, ast.Attribute) and (
                node.attr in ("pack", "write") or node.attr.endswith("_send")
            ):
                uses.add((path.name, ast.unparse(node)))
    assert uses == {
        ("sending.py", "message.pack"),
        ("link.py", "transport.write"),
        ("transports.py", "self._port.write"),
    }


class Aircraft(threading.Thread):
    """It flies north at 0.0001° a second, by the machine's own clock."""

    def __init__(self, read, write):
        super().__init__(daemon=True)
        self.read, self.write, self.script, self.heard, self.is_on = read, write, Script(), [], True
        self.booted = self.started = time.monotonic() - 100
        self.start()

    def run(self):
        while self.is_on:
            time.sleep(0.05)
            with suppress(OSError):
                now = time.monotonic()
                boot_s, unix_us = now - self.booted, round((DATE + now - self.started) * 1e6)
                date = self.script.say("system_time", unix_us, round(boot_s * 1000))
                self.write(
                    b"".join([self.script.heartbeat(), *self.script.place(boot_s, self.lat(now)), date])
                )
                while content := self.read():
                    self.heard += self.script.codec.parse_buffer(content) or []

    def lat(self, now):
        return 47 + (now - self.started) / 1e4

    def kinds(self):
        return [message.get_type() for message in self.heard]


def link_to(address):
    return Link(PoseOptions(pose=address, camera_delay_ms=100))


def connected(kind):
    """A link, and the aircraft at its other end."""
    if kind == "serial":
        if not hasattr(os, "openpty"):
            lacking("there are no pseudo-terminals")
        ours, theirs = os.openpty()
        os.set_blocking(ours, False)
        return link_to(f"{os.ttyname(theirs)},921600"), Aircraft(
            lambda: os.read(ours, 9999), lambda data: os.write(ours, data)
        )
    peer = socket.socket(type=socket.SOCK_STREAM if "tcp" in kind else socket.SOCK_DGRAM)
    place = "127.0.0.1", free_port(peer.type)
    peer.settimeout(10)
    if not kind.endswith("in"):
        peer.bind(place)
    if kind == "tcp":
        peer.listen()
    link = link_to("{}:{}:{}".format(kind, *place))
    if kind == "tcp":
        with peer:
            peer = peer.accept()[0]
    else:
        peer.connect(place if kind.endswith("in") else peer.recvfrom(999)[1])
    peer.setblocking(False)
    return link, Aircraft(lambda: peer.recv(9999), peer.send)


@pytest.mark.parametrize("kind", ["udpin", "udpout", "tcp", "tcpin", "serial"])
@pytest.mark.realtime
def test_each_kind_of_link_through_a_reboot_and_a_silence(kind):
    link, aircraft = connected(kind)

    def is_right():
        pose = link.pose_of(skytile.Frame(0, "a", 0, None, arrived=(now := time.monotonic())))
        return pose and abs(pose.lat - aircraft.lat(now - 0.1)) < 2e-6

    with closing(link):
        wait_until(
            lambda: is_right() and "TIMESYNC" in aircraft.kinds() and "COMMAND_LONG" in aircraft.kinds(), 20
        )
        assert {(each.get_srcSystem(), each.get_srcComponent()) for each in aircraft.heard[-3:]} == {(7, 191)}
        aircraft.heard, aircraft.booted = [], time.monotonic()
        wait_until(lambda: "COMMAND_LONG" in aircraft.kinds() and is_right(), 20)
        aircraft.is_on = False
        wait_until(lambda: link.pose_of(skytile.Frame(0, "a", 0, None)) is None, 3)


@pytest.mark.realtime
def test_a_live_link_dates_frames_warns_the_crew_and_follows_a_clock_that_steps_back():
    link, aircraft = connected("udpin")

    def is_right(at):
        frame = skytile.Frame(0, "a", 0, None, arrived=at, utc=datetime.fromtimestamp(60, timezone.utc))
        pose = link.pose_of(frame)
        is_dated = abs(frame.utc.timestamp() - (DATE + at - aircraft.started)) < 0.05
        return pose and is_dated and abs(pose.lat - aircraft.lat(at - 0.1)) < 2e-6

    def heard(kind):
        return [message for message in aircraft.heard if message.get_type() == kind]

    with closing(link):
        link.say("person 1")
        wait_until(lambda: heard("STATUSTEXT") and is_right(time.monotonic() - 0.3), 20)
        before = time.monotonic() - 0.3
        aircraft.booted += 1.5
        wait_until(lambda: time.monotonic() > before + 1.2 and is_right(time.monotonic()), 10)
        assert is_right(before)
        aircraft.is_on = False
    assert [each.severity for each in heard("STATUSTEXT")] == [4]
    assert {2, 124} <= {each.param1 for each in heard("COMMAND_LONG")}


@pytest.mark.realtime
def test_a_run_does_not_wait_for_an_autopilot_and_a_recording_has_no_live_pose(cli, toy_bundle, tmp_path):
    video, address = write_video(tmp_path / "a.mp4", 4), f"tcp:127.0.0.1:{free_port(socket.SOCK_STREAM)}"
    assert "--realtime" in cli("run", toy_bundle, video, "--pose", address, "--out", tmp_path / "run").err
    done = cli(
        "run", toy_bundle, video, "--pose", address, "--realtime", "--notify", "--out", tmp_path / "run"
    )
    assert (done.code, "keeps trying" in done.err) == (0, True)
    assert [line.pose for line in skytile.RunLog(tmp_path / "run")] == [None] * 4
    assert (
        "udpin:HOST:PORT"
        in cli("run", toy_bundle, video, "--pose", "udpin:14550", "--out", tmp_path / "b").err
    )


@pytest.mark.mavsdk
@pytest.mark.slow
@pytest.mark.realtime
def test_mavsdk_reads_our_heartbeat_and_one_text_a_second(toy_bundle):
    import mavsdk
    from mavsdk.plugins.mavlink_direct import MavlinkDirect

    port, heard = free_port(), []
    station = mavsdk.Mavsdk(
        mavsdk.Configuration.create_with_component_type(mavsdk.ComponentType.GROUND_STATION)
    )
    station.add_any_connection(f"udpin://127.0.0.1:{(station_port := free_port())}")
    with station, socket.socket(type=socket.SOCK_DGRAM) as router:
        router.bind(("127.0.0.1", 0))
        router.setblocking(False)

        def forward():
            content, (_, origin) = router.recvfrom(9999)
            return origin != port or router.sendto(content, ("127.0.0.1", station_port))

        def to_both(content):
            for each in (port, station_port):
                router.sendto(content, ("127.0.0.1", each))

        aircraft = Aircraft(lambda: forward() and b"\0", to_both)
        direct = MavlinkDirect(station.first_autopilot(10))
        direct.subscribe_message(
            "", lambda each, _: each.component_id == 191 and heard.append((time.monotonic(), each))
        )

        def of_kind(name):
            return [
                (t, json.loads(each.fields_json))
                for t, each in heard
                if each.message_name == name and each.system_id == 7
            ]

        def frames():
            while len(of_kind("STATUSTEXT")) < 3 and time.monotonic() < end:
                time.sleep(0.05)
                yield scene()

        end, options = time.monotonic() + 30, {"pitch_deg": 80, "fov_deg": 60, "conf": 0.01}
        results = list(
            skytile.stream(toy_bundle, frames(), pose=f"udpin:127.0.0.1:{port}", notify=True, **options)
        )
        aircraft.is_on = False
    times, texts = zip(*of_kind("STATUSTEXT"), strict=True)
    assert (of_kind("HEARTBEAT")[0][1]["type"], of_kind("HEARTBEAT")[0][1]["autopilot"]) == (18, 8)
    assert all(each["severity"] == 4 and " 47.0" in each["text"] for each in texts)
    assert np.mean(np.diff(times)) > 0.95 and results[-1][1].track_id is not None
