"""An autopilot's clock and its listener's, through their steps; its gimbals; and its second GPS."""

import math
from datetime import datetime, timezone

import numpy as np
import pytest

import skytile
from skytile_ground.mavlink.state import AutopilotState
from skytile_ground.pose.choice import open_poses
from skytile_ground.pose_options import PoseOptions
from tests.autopilots import DATE, Script, quaternion, write_tlog

pytestmark = pytest.mark.ground
DEGREES_M, TIMES = 111_170, np.arange(0, 30, 0.25).tolist()
ARDUPILOT, PX4 = 3, 12


def lat(t, hover=(0, 0)):
    """North at 11 m/s, but for a hover."""
    return 47 + (t - np.clip(t, *hover) + hover[0]) / 1e4


def flight(listener=lambda t: t, boot=lambda t: t + 100, times=TIMES, hover=(0, 0), more=lambda t: []):
    ours = Script()
    packets = [(listener(0), ours.heartbeat())]
    for t in times:
        packets += [(listener(t), each) for each in (*more(t), *ours.place(boot(t), lat(t, hover))[::-1])]
    return packets


def reader(tmp_path, packets, **options):
    options = PoseOptions(pose=write_tlog(tmp_path / "a.tlog", packets), **{"pose_offset_s": 0} | options)
    poses = open_poses(options, None, False)
    return lambda t, utc=None: poses.pose_of(skytile.Frame(0, "a", t, None, utc=utc))


def worst_m(at, times=np.arange(0.1, 29.5, 0.4), hover=(0, 0)):  # noqa: B008
    return max(abs(at(t).lat - lat(t, hover)) * DEGREES_M for t in times)


@pytest.mark.parametrize("hover", [(0, 0), (13, 17)], ids=["moving", "in a hover"])
@pytest.mark.parametrize("step_s", [-3600, -2, -0.6, 0.6, 3, 3600])
@pytest.mark.parametrize("clock", ["listener", "boot"])
def test_a_step_of_either_clock_moves_no_frame(tmp_path, clock, step_s, hover):
    for when in (15,) if hover[0] else (2, 15, 29):
        base = 4000 if clock == "boot" else 0
        stepped = {clock: lambda t, when=when, base=base: base + t + step_s * (t > when)}
        assert worst_m(reader(tmp_path, flight(**stepped, hover=hover)), hover=hover) < 0.1


def test_a_reboot_after_the_laptops_clock_was_set(tmp_path):
    packets = flight(lambda t: t + 7 * (t > 6), lambda t: t + 100 if t < 25 else t - 24)
    assert worst_m(reader(tmp_path, packets)) < 0.1


@pytest.mark.parametrize("clock", ["listener", "boot"])
@pytest.mark.parametrize("step_s", [-2, 2])
def test_a_step_while_the_link_is_down(tmp_path, clock, step_s):
    times = [t for t in TIMES if not 12 < t < 17]
    at = reader(
        tmp_path, flight(**{clock: lambda t: 100 * (clock == "boot") + t + step_s * (t > 14)}, times=times)
    )
    assert (worst_m(at, [5, 11.9, 17.3, 29]) < 0.1, at(14.5)) == (True, None)


def test_stalls_bursts_and_stale_packets_are_no_steps(tmp_path):
    packets = flight(lambda t: 20 if 14 < t < 20 else math.ceil(t))
    packets[100:100] = [(packets[99][0], each) for _, each in packets[81:87]]
    assert worst_m(reader(tmp_path, packets)) < 0.1


def test_logs_that_were_joined_in_the_wrong_order_are_refused(tmp_path):
    with pytest.raises(skytile.InputError, match="both of its clocks"):
        reader(tmp_path, flight(lambda t: t + 900) + flight())


def test_a_live_frame_is_found_by_its_date_unless_the_log_has_two(tmp_path):
    def dated(at):
        return lambda t: at(t, datetime.fromtimestamp(DATE + t - 2 * (t > 15), timezone.utc))

    assert worst_m(dated(reader(tmp_path, flight(lambda t: t - 2 * (t > 15)), pose_offset_s=None))) < 0.1

    def gps_date(t):
        return [Script().say("system_time", round((DATE + t) * 1e6), round((t + 100) * 1000))]

    at = dated(reader(tmp_path, flight(lambda t: t - 7200, more=gps_date), pose_offset_s=None))
    assert worst_m(at) < 0.1
    assert dated(reader(tmp_path, flight(lambda t: t - 5, more=gps_date), pose_offset_s=None))(10) is None


def live(packets):
    codec = Script().codec
    messages = [(t, codec.parse_buffer(each)[0]) for t, each in packets]
    state = AutopilotState(messages[0][1], PoseOptions(), True, [])
    for t, message in messages:
        state.take(message, t)
    return state


@pytest.mark.parametrize("step_s", [-95, -1.5, -0.5, 0.5, 3])
def test_live_a_late_frame_has_its_own_pose_on_either_side_of_a_step(step_s):
    assert worst_m(live(flight(boot=lambda t: 100 + t + step_s * (t > 15))).pose_at) < 0.1


def test_live_a_link_that_falls_behind_gives_no_stale_pose():
    state = live(flight(lambda t: t + 3 * (t > 15)))
    assert (worst_m(state.pose_at) < 0.1, state.pose_at(32.75)) == (True, None)


def test_live_a_prompt_timesync_shows_a_clock_that_stood_still():
    state, ours = live(flight(lambda t: t + 3 * (t > 15))), Script()
    state.clock.synchronise(32.75, 129.76, 32.77)
    for t in (30, 30.25):
        for packet in ours.place(t + 100, lat(t)):
            state.take(ours.codec.parse_buffer(packet)[0], t + 3)
    assert state.pose_at(33.1).lat == pytest.approx(lat(30.1), abs=1e-6)


def gimballed(tmp_path, autopilot, flags, nose_deg, gimbal_deg, **options):
    """It heads east. Both pitches are functions of time, and count up."""
    ours, packets = Script(), []
    for t in TIMES[:20]:
        angles = quaternion(0, gimbal_deg(t), 0)
        report = ours.say(
            "gimbal_device_attitude_status", 0, 0, round(t * 1000) + 9000, flags, angles, 0, 0, 0, 0
        )
        place = ours.place(t + 9, yaw=math.pi / 2, pitch=math.radians(nose_deg(t)), roll=0)
        packets += [(t, each) for each in (ours.heartbeat(autopilot), *place, report)]
    return reader(tmp_path, packets, **options)(4)


@pytest.mark.parametrize(
    ("autopilot", "flags", "nose_deg", "gimbal_deg", "pitch"),
    [
        (PX4, 30, lambda t: 0, lambda t: -45, 45),
        (PX4, 30, lambda t: -15, lambda t: -30, 45),
        (PX4, 32, lambda t: -15, lambda t: -30, 45),
        (ARDUPILOT, 44, lambda t: 0, lambda t: -45, 45),
        (ARDUPILOT, 44, lambda t: -4 * t, lambda t: -45, 45),
        (ARDUPILOT, 44, lambda t: -4 * t, lambda t: -45 + 4 * t, 45),
        (ARDUPILOT, 44, lambda t: -15, lambda t: -30, None),
    ],
    ids=["PX4", "PX4 tilted", "newer PX4", "level", "to the horizon", "to the airframe", "untold"],
)
def test_a_gimbal_that_the_autopilot_drives(tmp_path, autopilot, flags, nose_deg, gimbal_deg, pitch):
    pose = gimballed(tmp_path, autopilot, flags, nose_deg, gimbal_deg)
    assert (pose.yaw_deg, pose.pitch_deg) == pytest.approx((90, pitch), abs=1e-3)


def test_a_gimbal_that_does_not_show_its_frame_is_warned_of_once(tmp_path):
    gimballed(tmp_path, ARDUPILOT, 44, lambda t: -15, lambda t: -30)
    poses = open_poses(PoseOptions(pose=tmp_path / "a.tlog", pose_offset_s=0), None, False)
    for t in (1, 2):
        poses.pose_of(skytile.Frame(0, "a", t, None))
    assert ["--stabilised" in text for text in poses.warnings] == [True]


def test_a_given_pitch_overrides_a_gimbals_report(tmp_path):
    pose = gimballed(tmp_path, ARDUPILOT, 64, lambda t: -15, lambda t: -80, pitch_deg=30)
    assert (pose.pitch_deg, pose.airframe_deg) == (None, pytest.approx((90, -15, 0), abs=1e-3))


def test_the_second_gps_stands_in_for_the_first(tmp_path):
    ours = Script()

    def receivers(t):
        first = ours.say("gps_raw_int", 0, 3 if t < 5 else 1, *[0] * 8, h_acc=2000)
        return [first, ours.say("gps2_raw", 0, 3, *[0] * 10, h_acc=4000)][: 2 if t < 15 else 1]

    at = reader(tmp_path, flight(more=receivers))
    assert (at(2).position_error_m, at(10).position_error_m, at(25)) == (2, 4, None)
