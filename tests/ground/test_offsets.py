"""The offset between a camera's clock and a flight log's, from what both know."""

import math
from datetime import datetime, timedelta, timezone

import av
import cv2
import numpy as np
import pytest

import skytile
from benchmarks.photos import write_photo
from skytile_ground.pose.choice import open_poses
from skytile_ground.pose_options import PoseOptions

START = datetime(2025, 6, 30, 14, tzinfo=timezone.utc)
NORTH_M, EAST_M, SIZE, FOV, FPS = 111_171, 76_056, (192, 144), 60, 10


def route(turns):
    """North, east and heading at any second, at 10 m/s. A turn is its start and its degrees, over 4 s."""
    times = np.arange(0, 130, 0.01)
    headings = sum(degrees * ((times - start) / 4).clip(0, 1) for start, degrees in turns) + 0 * times
    way = np.cumsum(np.exp(1j * np.radians(headings))) / 10
    return lambda t: [float(np.interp(t, times, each)) for each in (way.real, way.imag, headings)]


WINDING, LANES = route([(20, 90), (40, -60)]), route([(20, 90), (40, 90)])


def place(path, t, east_m=0):
    north, east, _ = path(t)
    return 47 + north / NORTH_M, 8 + (east + east_m) / EAST_M


def write_log(tmp_path, path=WINDING, sorties=((0, 0),), dated=True):
    """A sortie is its start, and how far east it lies."""
    rows = (
        (start + t + START.timestamp() * dated, *place(path, t, east_m), 60, path(t)[2], 70)
        for start, east_m in sorties
        for t in np.arange(0, 60, 0.2).round(1).tolist()
    )
    lines = "t,lat,lon,height_m,yaw_deg,pitch_deg", *(",".join(map(str, row)) for row in rows)
    (tmp_path / "log.csv").write_text("\n".join(lines))
    return tmp_path / "log.csv"


def miss_m(pose, lat, lon):
    return math.hypot((pose.lat - lat) * NORTH_M, (pose.lon - lon) * EAST_M) if pose else math.inf


SHOTS = np.arange(3.3, 57, 3.37).tolist()


def shoot(tmp_path, clock, has_gps=True, shots=SHOTS):
    for at, t in enumerate(shots):
        taken = f"{START + timedelta(seconds=clock(t)):%Y:%m:%d %H:%M:%S}"
        write_photo(
            tmp_path / f"card/{at}.jpg", "", place(WINDING, t) if has_gps else None, DateTimeOriginal=taken
        )
    return [skytile.Frame(at, f"{at}.jpg", 0, None, size=SIZE) for at in range(len(shots))]


def assert_found(poses, frames, shots=SHOTS):
    for frame, t in zip(frames, shots, strict=True):
        pose = poses.pose_of(frame)
        assert miss_m(pose, *place(WINDING, t)) < 0.5
        assert pose.yaw_deg == pytest.approx(WINDING(t)[2], abs=1.5)
    assert poses.warnings == []


@pytest.mark.parametrize(
    ("clock", "log"),
    [
        (lambda t: t + 3600, {"sorties": [(0, 0), (3600, 500)]}),
        (lambda t: t - 5e8 + 17.4, {}),
        (lambda t: t + 19_800, {"sorties": [(0, 0), (1000, 0)]}),
        (lambda t: t - 47 * (t > 30), {}),
        (lambda t: t + 2 * (t > 20), {}),
        (lambda t: t, {"dated": False}),
    ],
    ids=[
        "another sortie",
        "never set",
        "one mission twice",
        "set in flight",
        "a small step",
        "plain seconds",
    ],
)
def test_photos_own_gps_shows_the_offset(tmp_path, clock, log):
    frames, options = shoot(tmp_path, clock), PoseOptions(pose=write_log(tmp_path, **log))
    assert_found(open_poses(options, tmp_path / "card", True), frames)


def test_with_the_card_out_the_logged_frames_show_it(tmp_path):
    frames, log = shoot(tmp_path, lambda t: t + 3600), write_log(tmp_path, sorties=[(0, 0), (3600, 500)])
    tags = open_poses(PoseOptions(), tmp_path / "card", True)
    for frame in frames:
        frame.pose = tags.pose_of(frame)
    assert_found(open_poses(PoseOptions(pose=log), None, True, frames), frames)
    wrong = open_poses(PoseOptions(pose=log, pose_offset_s=0), None, True, frames, are_logged_own=True)
    assert not any(map(wrong.pose_of, frames))


@pytest.mark.parametrize(
    ("has_gps", "east_m", "offset_s", "words"),
    [
        (False, 0, None, "no GPS of their own. Give --pose-offset-s"),
        (True, 900, None, "fits no part"),
        (True, 0, 4, "own GPS is far from"),
    ],
)
def test_photos_whose_time_is_in_doubt_have_no_position(tmp_path, has_gps, east_m, offset_s, words):
    frames, log = shoot(tmp_path, lambda t: t, has_gps), write_log(tmp_path, sorties=[(0, east_m)])
    poses = open_poses(PoseOptions(pose=log, pose_offset_s=offset_s), tmp_path / "card", True)
    assert (any(map(poses.pose_of, frames)), words in poses.warnings[0]) == (False, True)


def film(file, path, start, seconds=6, date_s=None, is_sea=False):
    """From 60 m, looking 70° down. The ground has two pixels a metre."""
    noise = np.random.default_rng(0).integers(0, 256, (128, 128), np.uint8)
    ground = cv2.resize(noise * 0 + 90 if is_sea else noise, (1024, 1024), interpolation=cv2.INTER_CUBIC)
    focal, down = SIZE[0] / 2 / math.tan(math.radians(FOV / 2)), math.radians(70)
    with av.open(str(file), "w") as container:
        if date_s is not None:
            container.metadata["creation_time"] = f"{START + timedelta(seconds=date_s):%Y-%m-%dT%H:%M:%SZ}"
        stream = container.add_stream("libx264", FPS, {"preset": "ultrafast", "g": "20"})
        stream.codec_context.width, stream.codec_context.height = SIZE
        for t in start + np.arange(seconds * FPS) / FPS:
            north, east, heading = path(t)
            cos, sin = math.cos(math.radians(heading)), math.sin(math.radians(heading))
            ahead, right = (
                np.array([cos * math.cos(down), sin * math.cos(down), math.sin(down)]),
                [-sin, cos, 0],
            )
            rays = np.column_stack([right, np.cross(ahead, right), ahead])
            rays = rays @ [[1, 0, -SIZE[0] / 2], [0, 1, -SIZE[1] / 2], [0, 0, focal]]
            warp = np.array([[120, 0, 2 * north], [0, 120, 2 * east], [0, 0, 1]]) @ rays
            flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
            grey = cv2.warpPerspective(ground, warp, SIZE, flags=flags, borderMode=cv2.BORDER_REFLECT)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(grey, format="gray")))
        container.mux(stream.encode(None))
    return file


def posed(video, log, t=3):
    poses = open_poses(PoseOptions(pose=log, fov_deg=FOV), video, False)
    return poses.pose_of(skytile.Frame(0, "a", t, None, size=SIZE)), " ".join(poses.warnings)


@pytest.mark.parametrize(
    ("name", "start", "date_s"), [("a.mp4", 17.33, None), ("a.mkv", 41.8, 30), ("a.ts", 37.5, None)]
)
def test_the_pictures_motion_shows_when_a_video_began_whatever_its_date(tmp_path, name, start, date_s):
    pose, notes = posed(film(tmp_path / name, WINDING, start, date_s=date_s), write_log(tmp_path))
    assert (miss_m(pose, *place(WINDING, start + 3)) < 1, notes) == (True, "")


@pytest.mark.parametrize(
    ("path", "start", "more", "words"),
    [
        (WINDING, 5, {}, "no single part"),
        (LANES, 18, {}, "no single part"),
        (WINDING, 18, {"is_sea": True}, "too little"),
        (WINDING, 5, {"date_s": 19}, "no single part"),
        (WINDING, 5, {"date_s": 7205}, "no single part"),
    ],
    ids=["one straight leg", "one of two turns", "over the sea", "a date in a turn", "local time"],
)
def test_a_video_whose_time_is_in_doubt_has_no_positions(tmp_path, path, start, more, words):
    pose, notes = posed(film(tmp_path / "a.mp4", path, start, **more), write_log(tmp_path, path))
    assert (pose, words in notes, "Give --pose-offset-s" in notes) == (None, True, True)


@pytest.mark.parametrize("start", [0, 17.33])
def test_plain_seconds_count_from_the_videos_start_unless_its_motion_disagrees(tmp_path, start):
    pose, notes = posed(film(tmp_path / "a.mp4", WINDING, start), write_log(tmp_path, dated=False))
    assert (miss_m(pose, *place(WINDING, start + 3)) < 1, notes) == (True, "")


def test_a_video_of_another_flight_has_no_positions(tmp_path):
    pose, notes = posed(film(tmp_path / "a.mp4", route([(3, -170)]), 1, date_s=18), write_log(tmp_path))
    assert (pose, "motion fits no" in notes) == (None, True)


def test_a_videos_date_chooses_between_turns_and_alone_widens_the_radius(tmp_path):
    log = write_log(tmp_path, LANES)
    pose, notes = posed(film(tmp_path / "a.mp4", LANES, 38.6, date_s=38), log)
    assert (miss_m(pose, *place(LANES, 41.6)) < 1, notes) == (True, "")
    pose, notes = posed(film(tmp_path / "b.mp4", LANES, 5, date_s=5), log)
    assert (miss_m(pose, *place(LANES, 8)) < 0.1, "date alone" in notes) == (True, True)
    assert pose.position_error_m == pytest.approx(10, abs=0.2)


def test_a_videos_subtitles_show_it_and_so_do_its_logged_poses_when_it_is_gone(tmp_path):
    video, log = film(tmp_path / "a.mp4", WINDING, 0, is_sea=True), write_log(tmp_path)
    cue = (
        "{0}\n00:00:0{0},000 --> 00:00:0{0},999\n[focal_len: 240][latitude: {1:.6f}][longitude: {2:.6f}]\n\n"
    )
    video.with_suffix(".srt").write_text("".join(cue.format(n, *place(WINDING, 7.4 + n)) for n in range(6)))
    pose, notes = posed(video, log)
    assert (miss_m(pose, *place(WINDING, 10.4)) < 0.6, pose.pitch_deg, bool(pose.lens), notes) == (
        True,
        70,
        True,
        "",
    )
    frames = [skytile.Frame(t, f"a{t}", t, None, pose=posed(video, log, t)[0]) for t in (0, 3, 5)]
    again = open_poses(PoseOptions(pose=log), None, False, frames).pose_of(frames[1])
    assert miss_m(again, pose.lat, pose.lon) < 0.1
