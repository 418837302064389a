import json
import signal
import subprocess
import sys
from contextlib import ExitStack

import numpy as np
import pytest

from skytile_capture.sim import scene
from skytile_capture.sim.airframe import Airframe
from skytile_capture.sim.faults import Faults
from skytile_capture.sim.firmware import Firmware
from skytile_capture.tello.endpoint import LOOPBACK, bound_socket, free_ports
from skytile_edge.errors import InputError
from skytile_flightcards.occluder import Occluder
from skytile_flightcards.sticks import LocalPose

ORDINARY_SCRIPT = """
import json, sys, time
from djitellopy import Tello

port, state_port, video_port = map(int, sys.argv[1:])
Tello.CONTROL_UDP_PORT, Tello.STATE_UDP_PORT, Tello.VS_UDP_IP = 0, state_port, "127.0.0.1"
tello = Tello(host="127.0.0.1", vs_udp=video_port)
tello.address = ("127.0.0.1", port)

tello.connect()
tello.streamon()
video = tello.get_frame_read()
tello.takeoff()
tello.move_up(50)
tello.rotate_clockwise(90)
time.sleep(0.5)
seen = {"tof": tello.get_distance_tof(), "yaw": tello.get_yaw(), "battery": tello.query_battery()}
tello.land()
print(json.dumps(seen | {"frame": video.frame.shape, "sky": video.frame[20, 20].tolist()}), flush=True)
"""


@pytest.mark.slow
@pytest.mark.realtime
def test_an_ordinary_djitellopy_script_flies_it_and_gets_video(tmp_path):
    ports = [str(port) for port in free_ports(3)]
    options = ["--port", ports[0], "--state-port", ports[1], "--video-port", ports[2], "--time-scale", "4"]
    with subprocess.Popen(
        [sys.executable, "-m", "skytile", "sim", *options], stdout=subprocess.PIPE, text=True
    ) as simulator:
        try:
            assert "A simulated Tello is at 127.0.0.1" in simulator.stdout.readline()
            done = subprocess.run(
                [sys.executable, "-c", ORDINARY_SCRIPT, *ports], capture_output=True, text=True, timeout=60
            )
        finally:
            simulator.send_signal(signal.SIGINT)
        assert "'cw 90'" in simulator.stdout.read()
    seen = json.loads(done.stdout)
    assert (seen["tof"], seen["yaw"], seen["battery"]) == pytest.approx((130, 90, 100), abs=6)
    assert seen["frame"] == [720, 960, 3]
    assert seen["sky"] == pytest.approx([190, 208, 226], abs=6)
    assert simulator.returncode == 0


def flying(auto_land=True):
    faults = Faults()
    firmware = Firmware(Airframe(faults, 80), faults, auto_land)
    assert (firmware.obey("takeoff"), firmware.obey("command"), firmware.obey("takeoff")) == (
        None,
        "ok",
        None,
    )
    assert (firmware.advance(2), firmware.obey("land"), firmware.advance(6)) == ([], None, ["ok"])
    return firmware


@pytest.mark.parametrize(
    ("command", "reply"),
    [
        ("battery?", "80\r\n"),
        ("height?", "7dm\r\n"),
        ("temp?", "56~58C\r\n"),
        ("rc 0 0 0 0", None),
        ("forward 10", "out of range"),
        ("go 10 10 10 50", "out of range"),
        ("sdk?", "unknown command: sdk?"),
        ("takeoff", "error"),
        ("", "unknown command: "),
    ],
)
def test_replies(command, reply):
    assert flying().obey(command) == reply


def test_a_move_is_answered_when_it_ends_and_refuses_another_meanwhile():
    firmware = flying()
    assert (firmware.obey("left 50"), firmware.obey("left 50")) == (None, "error Not joystick")
    assert (firmware.advance(7.9), firmware.advance(10)) == ([], ["ok"])
    assert firmware.airframe.pose.y_cm == pytest.approx(-50, abs=1)


@pytest.mark.parametrize(
    ("sticks", "seconds", "field", "change"),
    [
        ("0 0 0 40", 1.1, "heading_deg", 27),
        ("0 0 40 0", 12, "height_cm", 336),
        ("0 0 6 0", 5, "height_cm", 0),
    ],
)
def test_sticks_have_the_rates_of_the_real_logs(sticks, seconds, field, change):
    firmware = flying()
    firmware.advance(9)
    before = getattr(firmware.airframe.pose, field)
    for command, until in ((f"rc {sticks}", 9 + seconds), ("rc 0 0 0 0", 13 + seconds)):
        firmware.obey(command)
        firmware.advance(until)
    assert getattr(firmware.airframe.pose, field) - before == pytest.approx(change, abs=2)


@pytest.mark.parametrize(("auto_land", "phase"), [(True, "ground"), (False, "flying")])
def test_it_lands_itself_after_15_silent_seconds(auto_land, phase):
    firmware = flying(auto_land)
    firmware.advance(16.9)
    assert firmware.airframe.phase == "flying"
    firmware.advance(25)
    assert firmware.airframe.phase == phase


def test_an_unknown_fault_lists_the_known_ones():
    with pytest.raises(InputError, match="lost-replies, late-replies"):
        Faults(["gremlins"])


@pytest.mark.parametrize("height", [100, 500])
def test_a_true_box_is_where_the_camera_puts_the_target_and_holds_what_was_drawn(height):
    pose, solids = LocalPose(0, 0, 0, height), (scene.vehicle(0, 2.5 * height, 0, 90),)
    image, (box,) = scene.render(pose, solids)
    rows, columns = np.nonzero((image != scene.render(pose, ())[0]).any(axis=2))
    assert box[:4] == pytest.approx((columns.min(), rows.min(), columns.max() + 1, rows.max() + 1), abs=1)
    assert (box.y1 + box.y2) / 2 == pytest.approx(360 + 930 * np.tan(np.arctan(0.4) - np.radians(11)), abs=2)
    assert box.x2 - box.x1 == pytest.approx(21.6 * 930 / (2.645 * height), rel=0.05)


def test_the_strip_hides_its_share_from_the_front_and_nothing_from_behind():
    solids = (*scene.line_up(1, 400), scene.strip(Occluder(percent=50), 400))
    assert scene.render(LocalPose(0, 0, 0, 100, 0), solids)[1][0].occluded == pytest.approx(0.55, abs=0.08)
    assert scene.render(LocalPose(0, 800, 0, 100, 180), solids)[1][0].occluded == 0


def test_a_free_port_is_not_taken_by_later_sockets_before_it_is_bound():
    ports = [port for _ in range(100) for port in free_ports(3)]
    with ExitStack() as stack:
        others = [stack.enter_context(bound_socket(LOOPBACK, 0)).getsockname()[1] for _ in range(500)]
    assert len({*ports, *others}) == 800
