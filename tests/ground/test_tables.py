"""A CSV's clock, and whose angles it holds."""

import math
import random

import pytest

import skytile
from benchmarks.photos import write_photo
from skytile_ground.pose.choice import open_poses
from skytile_ground.pose.corrections import Corrections
from skytile_ground.pose_options import PoseOptions


def table(tmp_path, rows, header="t,lat,lon", source=None, **options):
    (tmp_path / "a.csv").write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))
    options = PoseOptions(pose=tmp_path / "a.csv", **options)
    poses, correct = open_poses(options, source, source is not None), Corrections(options)
    return lambda t, name="a": (
        (pose := poses.pose_of(skytile.Frame(0, name, t, None))) and correct(pose, None)
    )


def north(clock=lambda t: t, hz=2, start=47):
    return [(clock(n / hz), start + n / hz / 1e4, 8) for n in range(round(20 * hz))]


@pytest.mark.parametrize(
    "rows",
    [
        *(north(lambda t, step=step: t + step * (t > 9)) for step in (-3600, -2, -0.5, 1, 3600)),
        north(lambda t: t + (t > 9), 1),
        north()[::-1],
        random.Random(0).sample(north(), 40),
        north()[:30] + north()[20:],
        north()[:16] + north()[18:],
        north(int, 10),
    ],
    ids=[
        *(f"step {n}" for n in range(6)),
        "newest first",
        "shuffled",
        "overlapping",
        "a gap",
        "whole seconds",
    ],
)
def test_time_goes_on(tmp_path, rows):
    at, times = table(tmp_path, rows), [0.2, 8.4, 9.2, 12, 18.7]
    assert [at(t).lat for t in times] == pytest.approx([47 + t / 1e4 for t in times], abs=1e-7)


def test_a_step_in_a_turn_or_among_lost_rows(tmp_path):
    circle = [(t - 2 * (t > 9), 47 + math.sin(t / 2) / 4e3, 8 + math.cos(t / 2) / 2.7e3) for t in range(20)]
    assert table(tmp_path, circle)(15).lat == pytest.approx(47 + math.sin(7.5) / 4e3, abs=1e-8)
    rows = north(lambda t: t - 2 * (t > 9))
    assert table(tmp_path, rows[:16] + rows[22:])(15).lat == pytest.approx(47.0015, abs=1e-8)


def test_rounded_or_late_times_are_no_steps(tmp_path):
    bursts = north(lambda t: math.ceil(t) + t / 1000, 10)
    for rows in north(round, 1.2), north(lambda t: 9.9 + t / 100 if 9 < t < 10 else t, 10), bursts:
        assert table(tmp_path, rows)(18.018).lat == pytest.approx(47.0018, abs=6e-5)


@pytest.mark.parametrize(
    "second",
    [
        north(start=46.998),
        north(lambda t: t + 0.25, start=47.0002),
        north(lambda t: t + 10, start=47.01),
        [(t, 47, 8 + t / 1e4) for t, _, _ in north()],
    ],
    ids=["from 0", "between the rows", "in part", "from one place"],
)
def test_two_places_for_one_time_are_refused(tmp_path, second):
    with pytest.raises(skytile.InputError, match=r"two places for one time: on line \d+"):
        table(tmp_path, north() + second)


@pytest.mark.parametrize(
    "header",
    [
        "TimeMS,Roll,Pitch,Yaw",
        "other,roll,pitch,heading",
        "other,roll_deg,pitch_deg,yaw_deg",
        "other,airframe_roll_deg,airframe_pitch_deg,airframe_yaw_deg",
    ],
)
def test_an_airframes_angles_tilt_its_camera(tmp_path, header):
    rows, header = [(t, 47, 8, 0, 22.28, -4, 0) for t in range(3)], f"t,lat,lng,{header}"
    assert table(tmp_path, rows, header, pitch_deg=90)(1).airframe_deg == (0, -4, 22.28)
    assert table(tmp_path, rows, header)(1).pitch_deg is None
    rows[1] = 1, 47, 8, 0, "", -4, 0
    assert table(tmp_path, rows, header, pitch_deg=90)(1).yaw_deg is None


def test_a_cameras_angles_stay_its_own(tmp_path):
    for header in "roll,pitch,yaw", "roll_deg,pitch_deg,yaw_deg":
        pose = table(tmp_path, [(t, 47, 8, 2, 60, 30) for t in range(3)], f"t,lat,lon,{header}")(1)
        assert (pose.yaw_deg, pose.pitch_deg, pose.roll_deg, pose.airframe_deg) == (30, 60, 2, None)


@pytest.mark.parametrize(
    ("header", "angles", "words"),
    [
        ("roll,pitch,yaw", (3, 20, 90), "whose pitch"),
        ("gimbal_pitch,pitch,yaw", (-90, 2, 90), "whose pitch"),
        ("roll,pitch,yaw", (0.39, -0.1, 1.57), "radians"),
    ],
)
def test_angles_in_doubt_are_refused(tmp_path, header, angles, words):
    with pytest.raises(skytile.InputError, match=words):
        table(tmp_path, [(t, 47, 8, *angles) for t in range(3)], f"t,lat,lon,{header}", pitch_deg=90)


def test_a_row_is_not_taken_for_another_photo_of_its_name(tmp_path):
    card, names = tmp_path / "card", ["1/a.jpg", "2/a.jpg", "1/b.jpg", "1/c.jpg"]
    card.mkdir()
    for name in names:
        write_photo(card / name)
    rows = [("a.jpg", 47, 8), ("2/a.jpg", 47, 8), ("b.jpg", 47.00002, 8), ("c.jpg", 47.002, 8)]
    at = table(tmp_path, rows, "image,lat,lon", card)
    assert [(pose := at(0, name)) and pose.lat for name in names] == [None, 47, 47.00002, None]
