"""Each source of poses, and the options that complete them."""

import json
import re
import shutil
from pathlib import Path

import av
import numpy as np
import pytest

import skytile
from benchmarks.photos import DJI, attributes, write_photo
from skytile_ground.geometry.cameras import Cameras
from skytile_ground.geometry.casting import cast
from skytile_ground.pose.choice import open_poses
from skytile_ground.pose.corrections import Corrections
from skytile_ground.pose.lenses import read_calibration
from skytile_ground.pose_options import PoseOptions
from tests.paths import SHARED
from tests.toys import scene
from tests.videos import QUICK_TO_LOAD, write_video

GEO = SHARED / "data" / "geo"
SIX = "lat", "lon", "height_m", "yaw_deg", "pitch_deg", "roll_deg"


def six(pose):
    return pose and tuple(getattr(pose, name) for name in SIX)


def of_photo(path, size=(192, 144), **options):
    return open_poses(PoseOptions(**options), path, True).pose_of(
        skytile.Frame(0, path.name, 0, None, size=size)
    )


def at(poses, t):
    return poses.pose_of(skytile.Frame(0, "a_f000000.jpg", t, None, size=(1920, 1080)))


def of_file(path, **options):
    return open_poses(PoseOptions(pose=path, **options), None, False)


@pytest.mark.parametrize(
    "xmp",
    [
        attributes("drone-dji", DJI),
        "".join(f"<drone-dji:{name}>{value}</drone-dji:{name}>" for name, value in DJI.items()),
        attributes("drone", DJI),
        attributes("Camera", {"Yaw": 225, "Pitch": 30, "Roll": 0, "AboveGroundAltitude": "4000/100"}),
        attributes(
            "drone-parrot",
            {
                "CameraYawDegree": -135,
                "CameraPitchDegree": -60,
                "CameraRollDegree": 0,
                "AboveGroundAltitude": 40,
            },
        ),
        '<drone-skydio:VehicleOrientationNED drone-skydio:Yaw="1"/>'
        "<drone-skydio:RelativeAltitude>40</drone-skydio:RelativeAltitude>"
        '<drone-skydio:CameraOrientationNED><rdf:Description drone-skydio:Roll="0" drone-skydio:Pitch="-60" '
        'drone-skydio:Yaw="-135"/></drone-skydio:CameraOrientationNED>',
    ],
    ids=["DJI", "as elements", "Autel", "0 is nadir", "Parrot", "Skydio"],
)
def test_each_makers_tags(tmp_path, xmp):
    pose = of_photo(write_photo(tmp_path / "a.jpg", xmp, (-34.25, -58.5)))
    assert six(pose) == pytest.approx((-34.25, -58.5, 40, 225, 60, 0))
    assert pose.lens.fx == pytest.approx(24 * 240 / 43.27)


def test_what_a_photo_does_not_say_stays_unknown(tmp_path):
    assert six(of_photo(write_photo(tmp_path / "a.jpg", ""))) == (47, 8, None, None, None, None)
    assert of_photo(write_photo(tmp_path / "a.jpg", place=(0, 0))) is None
    zeros = attributes("drone-dji", DJI | dict.fromkeys(("GimbalYawDegree", "GimbalPitchDegree"), "+0.00"))
    assert six(of_photo(write_photo(tmp_path / "a.jpg", zeros)))[3:] == (None,) * 3


RTK = DJI | {
    "GpsLatitude": "47.12345678",
    "GpsLongtitude": "-8.5",
    "RtkFlag": "50",
    "DewarpFlag": "0",
    "CalibratedFocalLength": "3666.7",
    "DewarpData": "2020-05-08;3678.0,3671.0,-12.0,24.0,-0.267,0.112,0.0009,-0.0004,-0.033",
}


@pytest.mark.parametrize(
    ("more", "tags"),
    [
        ({}, {"ExifImageWidth": 5472}),
        ({"CalibratedOpticalCenterX": 2736}, {"ExifImageWidth": 1368}),
        ({}, {}),
    ],
    ids=["a stale size", "a mended size", "no size"],
)
def test_djis_lens_data_shrinks_with_the_photo(tmp_path, more, tags):
    pose = of_photo(
        write_photo(tmp_path / "a.jpg", attributes("drone-dji", RTK | more), None, **tags), (1368, 912)
    )
    lens = pose.lens
    assert (lens.fx, lens.fy, lens.cx, lens.cy) == pytest.approx(
        (919.5, 917.75, 681, 462), rel=1e-6 if tags else 0.01
    )
    assert (lens.distortion[0], pose.lat, pose.lon, pose.position_error_m) == (-0.267, 47.12345678, -8.5, 0.1)
    dewarped = write_photo(
        tmp_path / "b.jpg", attributes("drone-dji", RTK | more | {"DewarpFlag": 1}), **tags
    )
    assert of_photo(dewarped, (1368, 912)).lens.distortion == ()


@pytest.mark.parametrize(
    ("orientation", "pixel", "size"),
    [(3, (162, 124), (192, 144)), (6, (124, 30), (144, 192)), (8, (20, 162), (144, 192))],
)
def test_a_photo_that_its_tag_turns_sees_the_same_ground(tmp_path, orientation, pixel, size):
    xmp = attributes("drone-dji", RTK | {"CalibratedOpticalCenterX": 2736})
    turned = of_photo(write_photo(tmp_path / "a.jpg", xmp, orientation=orientation), size)
    cameras = Cameras.of([of_photo(write_photo(tmp_path / "b.jpg", xmp)), turned])
    hits = cast(cameras, np.arange(2), np.array([(30.0, 20), pixel]), None)
    assert (hits.lat[1], hits.lon[1]) == pytest.approx((hits.lat[0], hits.lon[0]), abs=1e-8)


SUBTITLES = {
    "MAVIC3_head.srt": (0, (3.41531, -3.3744, -2.4, None, None, None), 24),
    "air2s.srt": (0, (41.424724, 2.234156, None, None, None, None), 24),
    "avata360.SRT": (0, (53.36508, 6.460739, 5.4, 197.2, 0, 0), 28),
    "broken_incomplete2.SRT": (0, (-34.86995, -57.823395, None, None, None, None), 28),
    "matrice_300.srt": (4, (36.6146, -6.112, 4.1, None, None, None), None),
    "mavic_air.SRT": (0, (None,) * 6, None),
    "mavic_mini.SRT": (0, (48.0771, -121.7458, 200.7, None, None, None), None),
    "mavic_pro.SRT": (0, (-20.2533, 149.0251, 1.9, None, None, None), None),
    "neo2_nogps.SRT": (0, (None, None, 0.4, None, None, None), None),
    "p4_rtk.SRT": (1.5, (-34.237892, -58.8517315, 85.885, 110.65, 24.4, 0), None),
}


@pytest.mark.shared
@pytest.mark.parametrize("name", SUBTITLES)
def test_every_dialect_gives_its_pose_or_says_what_it_lacks(cli, toy_bundle, tmp_path, name):
    assert {path.name for path in (GEO / "dji-srt").iterdir()} == SUBTITLES.keys()
    t, values, focal_35mm = SUBTITLES[name]
    pose = at(of_file(GEO / "dji-srt" / name), t)
    assert six(pose) == pytest.approx(values, abs=1e-7)
    assert (pose.lens and round(pose.lens.fx * 43.27 / 2400)) == focal_35mm
    video = write_video(tmp_path / "DJI_0001.MP4", 6)
    shutil.copy(GEO / "dji-srt" / name, tmp_path / f"DJI_0001{name[-4:]}")
    done = cli("run", toy_bundle, video, "--out", tmp_path / "run", "--conf", 0.01, *QUICK_TO_LOAD)
    words = {"mavic_air.SRT": "hold no position", "p4_rtk.SRT": "--fov-deg", "avata360.SRT": "horizon"}.get(
        name, "--heading-deg"
    )
    assert (done.code, done.err.count(words)) == (0, 1)
    assert next(iter(skytile.RunLog(tmp_path / "run"))).pose


CUE = (
    "[focal_len: 24.00] [latitude: {:.6f}] [longitude: 8.000000] [rel_alt: 40.000 abs_alt: 490.000] "
    "[gb_yaw: 0.0 gb_pitch: -90.0 gb_roll: 0.0]"
)


def test_subtitles_inside_the_video(toy_bundle, tmp_path):
    (tmp_path / "a.srt").write_text(
        "".join(
            f"{n}\n00:00:0{n},000 --> 00:00:0{n + 1},000\n{CUE.format(47 + n / 1e4)}\n\n" for n in range(3)
        )
    )
    plain = write_video(tmp_path / "plain.mkv", 5, "mjpeg", fps=2)
    with (
        av.open(plain) as video,
        av.open(tmp_path / "a.srt") as text,
        av.open(tmp_path / "b.mkv", "w") as both,
    ):
        streams = [both.add_stream_from_template(each.streams[0]) for each in (video, text)]
        for source, stream in zip((video, text), streams, strict=True):
            for packet in (each for each in source.demux() if each.size):
                packet.stream = stream
                both.mux(packet)
    log = skytile.run(toy_bundle, tmp_path / "b.mkv", tmp_path / "run", conf=0.01)
    assert [line.pose.lat for line in log] == pytest.approx(47 + np.arange(5) / 2e4, abs=1e-8)
    assert all(len(line.boxes) and np.isfinite(line.detections.ground).all() for line in log)
    assert not any(
        line.pose for line in skytile.run(toy_bundle, tmp_path / "b.mkv", tmp_path / "none", pose="none")
    )


def test_subtitles_inside_an_mp4_as_dji_stores_them(toy_bundle, tmp_path):
    """The clip is grey, with the three cues above as mov_text. FFmpeg wrote it, since PyAV cannot."""
    log = skytile.run(toy_bundle, Path(__file__).with_name("captioned.mp4"), tmp_path / "run")
    assert [line.pose.lat for line in log] == pytest.approx(47 + np.arange(5) / 2e4, abs=1e-8)
    assert {(line.pose.height_m, line.pose.pitch_deg) for line in log} == {(40, 90)}


def test_a_repeated_fix_counts_at_its_first_frame_and_gives_the_course(tmp_path):
    cues = (
        f"{n}\r\n00:00:0{n // 10},{n % 10}00 --> 00:00:0{(n + 1) // 10},{(n + 1) % 10}00\r\n"
        f"{CUE.format(47 - n // 2 * 2e-5)}\r\n\r\n"
        for n in range(30)
    )
    (tmp_path / "a.srt").write_text("\ufeff" + "".join(cues))
    pose = at(of_file(tmp_path / "a.srt", follow_course=True), 1.1)
    assert (pose.lat, pose.yaw_deg, pose.yaw_error_deg) == pytest.approx((47 - 11e-5, 180, 12), abs=1e-8)
    assert at(of_file(tmp_path / "a.srt"), 5) is None


TABLE = """t,lat,lon,height_m,yaw_deg,pitch_deg
0,47.0,179.9999,40,350,60
1,47.0002,-179.9997,42,10,60
9,47.1,-179.9,42,10,60
10,47.1,-179.9,42,10,60
"""


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        "\ufeffFlight 3\n\n" + TABLE.upper().replace(",", ";").replace(".", ","),
        TABLE.replace("t,lat,lon", "Time,Latitude,Longitude").replace(",", "\t"),
        *(
            re.sub(r"(?m)^(\d+),", lambda found, form=form: form(int(found[1])) + ",", TABLE)
            for form in (
                "2025-06-30T16:00:{:02}+02:00".format,
                "6/30/2025 2:00:{:02}.0 PM".format,
                "1.7.2025 14:00:{:02}".format,
                "17500000{:02}000".format,
                lambda second: str(45838.5 + second / 86400),
            )
        ),
    ],
    ids=["clean", "from a spreadsheet", "tabs", "ISO", "month first", "dots", "Unix ms", "days"],
)
def test_a_table_is_read_between_its_rows_and_not_across_a_gap(tmp_path, text):
    (tmp_path / "a.csv").write_text(text)
    poses = of_file(tmp_path / "a.csv", pose_offset_s=0.3, camera_delay_ms=50)
    assert six(at(poses, 0.25)) == pytest.approx((47.0001, -179.9999, 41, 0, 60, None), abs=1e-6)
    assert (at(poses, 4), at(poses, 20), poses.warnings) == (None, None, [])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (TABLE.replace("lat,lon", "x,y"), "no header with t"),
        (TABLE.replace("lat,lon", "lon,lat"), "check their order"),
        (TABLE.replace(",60", ",-60"), "Change that column's sign"),
        (TABLE.replace("\n1,", "\n06/07/2025 14:00,"), "line 3.*year first"),
        ("t,lat,lon\n", "no row"),
    ],
)
def test_a_table_that_is_in_doubt_is_refused(tmp_path, text, words):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(skytile.InputError, match=words):
        of_file(tmp_path / "a.csv")


def test_photos_are_found_in_a_table_by_name_or_by_their_time(tmp_path):
    photo = write_photo(
        tmp_path / "IMG_1.JPG", "", None, DateTimeOriginal="2025:06:30 16:00:01", SubsecTimeOriginal="5"
    )
    (tmp_path / "names.csv").write_text("image,lat,lon\nimg_1.jpg,5,6\n")
    (tmp_path / "times.csv").write_text("utc,lat,lon\n2025-06-30 14:00:01,5,6\n2025-06-30 14:00:02,5,7\n")
    named = of_photo(photo, pose=tmp_path / "names.csv")
    assert (named.lon, bool(named.lens)) == (6, True)
    assert of_photo(photo, pose=tmp_path / "times.csv", pose_offset_s=-7200).lon == 6.5
    poses = open_poses(PoseOptions(pose=tmp_path / "times.csv"), photo, True)
    assert (poses.pose_of(skytile.Frame(0, photo.name, 0, None)), "time zone" in poses.warnings[0]) == (
        None,
        True,
    )


@pytest.mark.parametrize(
    "text",
    [
        "%YAML:1.0\n---\nimage_width: 640\nimage_height: 480\ncamera_matrix: !!opencv-matrix\n   rows: 3\n"
        "   data: [ 500., 0., 319.5, 0.,\n      5.1e+02, 239.5, 0., 0., 1. ]\n"
        "distortion_coefficients: !!opencv-matrix\n   data: [ -0.2, 0.1, 0., 0. ]\n",
        json.dumps(
            {
                "Image_Width": 640,
                "image_height": 480,
                "camera_matrix": [[500, 0, 319.5], [0, 510, 239.5], [0, 0, 1]],
                "dist_coeffs": [[-0.2, 0.1, 0, 0, 0]],
            },
            indent="\t",
        ),
    ],
)
def test_a_calibration_follows_the_frames_size_and_not_a_crop(tmp_path, text):
    (tmp_path / "lens").write_text(text)
    calibration = read_calibration(tmp_path / "lens")
    assert calibration.at((1280, 960)) == skytile.Lens(1000, 1020, 640, 480, (-0.2, 0.1, 0, 0, 0))
    assert calibration.at((1280, 720)) is None
    (tmp_path / "lens").write_text(text.replace("camera_matrix", "k"))
    with pytest.raises(skytile.InputError, match="it has no 'camera_matrix'"):
        read_calibration(tmp_path / "lens")


@pytest.mark.parametrize(
    ("options", "angles"),
    [
        ({}, (90, None, None)),
        ({"pitch_deg": 45}, (90, 55, 0)),
        ({"pitch_deg": 90}, (90, 100, 0)),
        ({"pitch_deg": 45, "stabilised": True}, (90, 45, 0)),
        ({"pitch_deg": 0, "yaw_offset_deg": 90}, (180, 0, -10)),
    ],
)
def test_a_fixed_camera_tilts_with_its_aircraft(options, angles):
    pose = skytile.Pose(yaw_deg=90, airframe_deg=(90, -10, 0))
    got = six(Corrections(PoseOptions(**options))(pose, None))[3:]
    assert got == pytest.approx(angles, abs=1e-6)


def test_a_run_says_once_what_is_missing_and_a_tellos_camera_is_not_assumed(cli, toy_bundle, tmp_path):
    for name in "ab":
        write_photo(tmp_path / "in" / f"{name}.jpg", "", pixels=scene(), FocalLengthIn35mmFilm=0)
    run = "run", toy_bundle, tmp_path / "in", "--conf", 0.01, "--out"
    done = cli(*run, tmp_path / "bare")
    assert [done.err.count(flag) for flag in ("--height-m", "--heading-deg", "--pitch-deg", "--fov-deg")] == [
        1
    ] * 4
    line = next(iter(skytile.RunLog(tmp_path / "bare")))
    assert line.extra["ground"] == [None] * len(line.boxes) != []
    assert "--heading-deg" in cli("objects", tmp_path / "bare", "--out", tmp_path / "a.gpx").err

    options = (
        "--height-m",
        40,
        "--heading-deg",
        10,
        "--pitch-deg",
        11,
        "--fov-deg",
        54.6,
        "--yaw-offset-deg",
        5,
    )
    assert cli(*run, tmp_path / "whole", *options).code == 0
    assert six(next(iter(skytile.RunLog(tmp_path / "whole"))).pose) == (47, 8, 40, 15, 11, None)
    later, again, same = (
        cli("objects", tmp_path / name, *more, "--json").json
        for name, more in (("bare", options), ("whole", options), ("whole", ()))
    )
    places = [[each["lon"] for each in result["objects"] if each["lon"]] for result in (later, again, same)]
    assert places[0]
    assert all(each == pytest.approx(places[0], abs=2e-7) for each in places[1:])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--pitch-deg", -90], "90 looks straight down"),
        (["--height-m", "nan"], "--height-m is nan"),
        (["--fov-deg", 60, "--calibration", "a.yaml"], "Give one of them"),
        (["--pose", "gone.tlog"], "not a file"),
        (["--notify"], "Add --pose"),
        (["--send", "cot://"], "a host and a port"),
        (["--send", "http://127.0.0.1:80"], "udp://"),
    ],
)
def test_mistaken_options(cli, toy_bundle, scenes, tmp_path, options, words):
    done = cli("run", toy_bundle, scenes, "--out", tmp_path / "run", *options)
    assert (done.code, words in done.err, (tmp_path / "run").exists()) == (2, True, False)


@pytest.mark.shared
def test_a_real_thermal_photo_that_shows_the_horizon():
    pose = of_photo(GEO / "dji-thermal" / "DJI_H20T.jpg", (640, 512))
    assert six(pose) == (40.5637811, -79.7649628, 16.508, 32.5, 10.5, 0)
    hits = cast(Cameras.of([pose]), np.zeros(3, int), np.array([(320.0, 20), (320, 200), (320, 500)]), None)
    assert np.isfinite(hits.lat).tolist() == [False, True, True]


def test_a_photo_that_goes_before_its_tags_are_read_is_not_logged_as_searched(tmp_path):
    write_photo(tmp_path / "a.jpg")
    with pytest.raises(skytile.DamagedSourceError, match="pulled out"):
        open_poses(PoseOptions(), tmp_path, True).pose_of(skytile.Frame(0, "gone.jpg", 0, scene()))
