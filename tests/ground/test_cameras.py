"""Each maker's tags, and the options that name a camera. The places and pixels are made up."""

import math
from dataclasses import replace
from datetime import datetime, timezone

import numpy as np
import PIL.Image
import pytest

import skytile
from benchmarks.photos import DJI, attributes, with_segments, write_photo
from skytile_edge.formats.pose_record import pose_from_json, pose_to_json
from skytile_ground.geometry.cameras import Cameras
from skytile_ground.geometry.casting import cast
from skytile_ground.geometry.earth import Plane
from skytile_ground.pose.corrections import Corrections
from skytile_ground.pose.photos import PhotoPoses
from skytile_ground.pose.subtitles import SubtitlePoses, read_cues
from skytile_ground.pose_options import PoseOptions
from tests.toys import scene

SIZE = 640, 480
NOMINAL = 24 * 800 / 43.27
HEAD = b"http://ns.adobe.com/xap/1.0/\0"


def read(path, size=SIZE):
    poses = PhotoPoses(path)
    return poses.pose_of(skytile.Frame(0, path.name, 0, None, size=size)), poses.warnings


@pytest.fixture
def tagged(tmp_path):
    def pose(xmp, camera="/", size=SIZE, **tags):
        make, model = camera.split("/")
        return read(write_photo(tmp_path / "a.jpg", xmp, Make=make, Model=model, **tags), size)[0]

    return pose


def middle(pose):
    """Metres east and north to the ground in the middle of the frame, and the radius over level ground."""
    hits = cast(Cameras.of([pose]), np.zeros(1, int), np.array([SIZE]) / 2, None)
    return (*Plane(47, 8).to_xy(hits.lat, hits.lon)[0], replace(hits, doubt_m=np.zeros(1)).radius_m[0])


def pix4d(yaw, pitch, roll, height=50, prefix="Camera"):
    return attributes(prefix, {"Yaw": yaw, "Pitch": pitch, "Roll": roll, "AboveGroundAltitude": height})


def dji(yaw, pitch, roll=0, nose=None):
    angles = {"GimbalYawDegree": yaw, "GimbalPitchDegree": pitch, "GimbalRollDegree": roll}
    return attributes("drone-dji", angles | {"RelativeAltitude": 50, "FlightYawDegree": nose})


@pytest.mark.parametrize(
    ("camera", "xmp", "east", "north"),
    [
        ("Camera/XL715", pix4d(0, -30, 0), 0, 86.6),
        ("Camera/XL715", pix4d(0, -90, 0), 0, 0),
        ("Autel Robotics/XL801", pix4d(90, -45, 0), 50, 0),
        ("Autel Robotics/XT705\0\0", pix4d(0, 60, 0), 0, 86.6),
        ("senseFly/S.O.D.A.", pix4d(0, 0, 15, 100), -26.8, 0),
        ("SONY/DSC-RX1RM2", pix4d(90, 0, -15, 100), 0, -26.8),
        ("senseFly/thermoMAP", pix4d(180, 45, 0, prefix="sensefly"), 0, -50),
        (
            "Yuneec/E90",
            attributes("drone-yuneec", {"GimbalYaw": 90, "GimbalPitch": -45, "AboveHomeAltitude": 50}),
            50,
            0,
        ),
        (
            "Teledyne FLIR/Hadron 640R EO",
            attributes("exif", {"CameraYaw": "0/1", "CameraPitch": "-80/2", "CameraRoll": "0/1"})
            + attributes("exif", {"PlatformYaw": "270/1", "PlatformPitch": "-5/1", "PlatformRoll": "0/1"})
            + attributes("Camera", {"AboveGroundAltitude": 50}),
            -50,
            0,
        ),
        ("DJI/FC3682", dji(25, -45, nose=0), 0, 50),
        ("DJI/FC3411", dji(0, -45, nose=90), 50, 0),
        ("DJI/M3E", dji(-90, -45, 180, nose=-270), -50, 0),
        ("DJI/ZH20T", dji(90, -45, nose=0), 50, 0),
        ("Hasselblad/L1D-20c", dji(90, -45, nose=30), 50, 0),
    ],
    ids=lambda value: value.strip("\0") if isinstance(value, str) and "<" not in value else "",
)
def test_the_middle_of_each_cameras_photo(tagged, camera, xmp, east, north):
    assert middle(tagged(xmp, camera))[:2] == pytest.approx((east, north), abs=0.1)


def test_parrots_two_sets_of_angles_agree(tagged):
    """The figures are the example in Parrot's manual."""
    pose = tagged(pix4d(146.781036, 38.011101, -0.041258), "Parrot/Anafi")
    assert (pose.yaw_deg, pose.pitch_deg, pose.roll_deg) == pytest.approx((146.848, 51.989, -0.053), abs=0.11)


def test_the_radius_allows_for_a_gimbal_and_a_nose_that_disagree(tagged):
    sure, unsure = (middle(tagged(dji(25, -45, nose=nose), "DJI/FC330")) for nose in (24, 0))
    assert sure[2] < math.dist(unsure[:2], (0, 50)) < unsure[2]


@pytest.mark.parametrize(
    ("make", "model", "xmp", "focal_35mm", "words"),
    [
        ("PARROT", "Disco", pix4d(18.7, 2.05, -2.4, 1), 6, "fisheye"),
        ("PARROT", "Bebop 2", pix4d(18.7, 2.05, -2.4), 24, "convention"),
        ("Acme", "One", pix4d(0, 30, 0), 24, "convention"),
        ("Autel Robotics", "XL999", pix4d(0, 10, 0), 24, "convention"),
        ("FLIR", "Duo Pro R", pix4d("16319/100", "-8759/100", "-9509/100"), 24, "convention"),
        ("Acme", "Two", attributes("acme", DJI), 24, "convention"),
        (
            "DJI",
            "FC220",
            dji(9, -45) + attributes("GPano", {"ProjectionType": "equirectangular"}),
            24,
            "pano",
        ),
    ],
)
def test_tags_that_we_cannot_follow_give_no_position_and_say_so(
    tmp_path, make, model, xmp, focal_35mm, words
):
    photo = write_photo(tmp_path / "a.jpg", xmp, Make=make, Model=model, FocalLengthIn35mmFilm=focal_35mm)
    pose, notes = read(photo)
    assert (pose.lat, pose.yaw_deg, pose.pitch_deg) == (47, None, None)
    assert [words in note and model in note for note in notes] == [True]


def test_three_zeros_give_the_aircrafts_heading_and_no_pitch(tagged):
    pose = tagged(dji("+0.00", "+0.00", "+0.00", nose=-90), "/FC7303")
    assert (pose.yaw_deg, pose.pitch_deg) == (270, None)
    assert middle(Corrections(PoseOptions(pitch_deg=45))(pose, SIZE))[:2] == pytest.approx((-50, 0), abs=0.1)


def test_a_camera_that_knows_only_its_aircraft_banks_with_it(tagged):
    mav = {
        "MAVYaw": "0/100",
        "MAVPitch": "0/100",
        "MAVRoll": "1500/100",
        "MAVRelativeAltitude": "100000/1000",
    }
    pose = Corrections(PoseOptions(pitch_deg=90))(tagged(attributes("FLIR", mav), "FLIR/Vue Pro R"), SIZE)
    assert middle(pose)[:2] == pytest.approx((-26.8, 0), abs=0.1)


ELEMENTS = "".join(f"<drone-dji:{name}>{value}</drone-dji:{name}>\n" for name, value in reversed(DJI.items()))
WHOLE = f"<x:xmpmeta><rdf:RDF>{attributes('drone-dji', DJI)}</rdf:RDF></x:xmpmeta>".encode()
EXTENDED = b"http://ns.adobe.com/xmp/extension/\0" + b"A" * 32 + len(WHOLE).to_bytes(4, "big")


@pytest.mark.parametrize(
    "segments",
    [
        [HEAD + f"<rdf:RDF><rdf:Description>{ELEMENTS}</rdf:Description></rdf:RDF>".encode()],
        [HEAD + WHOLE.replace(b"drone-dji", b"DJI")],
        [HEAD + WHOLE.replace(b"drone-dji", b"ns1").replace(b":RDF>", b':RDF xmlns:ns1="www.dji.com">', 1)],
        [HEAD + '<?xml version="1.0"?><?xpacket begin="\ufeff"?>'.encode() + WHOLE + b" \0\xff<" * 99],
        [HEAD + WHOLE.replace(b"/>", b' drone-dji:SelfData="R&D \xe9\x01 &#0;"/>')],
        [HEAD + b"<rdf:RDF><xmp:Rating>5</xmp:Rating></rdf:RDF>", HEAD + WHOLE],
        [EXTENDED + (80).to_bytes(4, "big") + WHOLE[80:], EXTENDED + bytes(4) + WHOLE[:80]],
        [HEAD + WHOLE.replace(b"/>", b'/><!-- drone-dji:RelativeAltitude="9" -->')],
    ],
    ids=["elements", "DJI", "renamed", "padded", "typed text", "two packets", "extended", "a comment"],
)
def test_xmp_as_cameras_and_editors_write_it(tmp_path, segments):
    pose, notes = read(with_segments(write_photo(tmp_path / "a.jpg", ""), *segments))
    assert (pose.height_m, pose.altitude_m, pose.yaw_deg, pose.pitch_deg, notes) == (40, 490, 225, 60, [])


def test_xmp_with_entities_is_not_expanded_and_damage_is_told_of(tmp_path):
    declared = b'<!DOCTYPE x [<!ENTITY h "40">]>' + WHOLE.replace(b"+40.0", b"&h;")
    for packet in (declared, WHOLE[:90]):
        pose, notes = read(with_segments(write_photo(tmp_path / "a.jpg", ""), HEAD + packet))
        assert (pose.lat, pose.height_m, "damaged" in notes[0]) == (47, None, True)


def test_a_copy_that_kept_only_its_xmp(tmp_path):
    exif = {
        "GPSLatitude": "48,21.3N",
        "GPSLongitude": "2,49.2W",
        "DateTimeOriginal": "2021-10-22T11:30:09.2+02:00",
    }
    path = tmp_path / "a.tif"
    PIL.Image.new("L", (8, 8)).save(
        path, tiffinfo={700: f"<rdf:RDF>{attributes('exif', exif)}</rdf:RDF>".encode()}
    )
    frame = skytile.Frame(0, path.name, 0, None)
    pose = PhotoPoses(path).read(frame)
    assert (pose.lat, pose.lon) == pytest.approx((48.355, -2.82))
    assert frame.taken == datetime(2021, 10, 22, 9, 30, 9, 200_000, timezone.utc)


def test_a_photo_with_no_place_has_its_time(toy_bundle, tmp_path):
    write_photo(tmp_path / "in" / "a.jpg", "", None, DateTimeDigitized="2025:06:30 16:00:01")
    (line,) = skytile.run(toy_bundle, tmp_path / "in", tmp_path / "run")
    assert (line.taken, line.utc) == (datetime(2025, 6, 30, 16, 0, 1), None)


SKYDIO = (
    '<drone-skydio:CameraOrientationNED drone-skydio:Roll="0.2" drone-skydio:Pitch="-45" '
    'drone-skydio:Yaw="127"/>'
    '<drone-skydio:CalibratedFocalLength drone-skydio:X="2400" drone-skydio:Y="2400"/>'
    '<drone-skydio:CalibratedOpticalCenter rdf:parseType="Resource"><drone-skydio:X>2000</drone-skydio:X>'
    "<drone-skydio:Y>1500</drone-skydio:Y></drone-skydio:CalibratedOpticalCenter>"
)
MICASENSE = attributes(
    "Camera",
    {"PrincipalPoint": "2.4,1.8", "PerspectiveFocalLength": 5.4, "PerspectiveFocalLengthUnits": "mm"},
)
BARE = {"FocalLengthIn35mmFilm": 0}
PLANE = {"FocalLength": 5.5, "FocalPlaneXResolution": 800 / 3, "FocalPlaneResolutionUnit": 4}


def test_an_element_that_closes_itself(tagged):
    pose = tagged(SKYDIO, "Skydio/2")
    assert (pose.yaw_deg, pose.pitch_deg, pose.roll_deg) == (127, 45, 0.2)


@pytest.mark.parametrize(
    ("camera", "xmp", "size", "tags", "fx"),
    [
        ("Skydio/2", SKYDIO, SIZE, BARE, 384),
        ("Skydio/X2 Narrow", SKYDIO, (320, 256), BARE, None),
        ("Delair/UX11", "", (1280, 960), BARE | PLANE, 1466.7),
        ("Delair/UX11", "", SIZE, BARE | PLANE | {"ExifImageWidth": 1280}, 733.3),
        ("Delair/UX11", "", SIZE, PLANE | {"ExifImageWidth": 640}, NOMINAL),
        ("MicaSense/RedEdge-M", MICASENSE, (1280, 960), BARE | PLANE, 1440),
        ("FLIR/Duo Pro R", "", (4000, 3000), BARE | PLANE | {"FocalPlaneXResolution": 10.88}, None),
        ("DJI/XT2", "", (640, 512), BARE | PLANE | {"FocalLength": 13, "FocalPlaneXResolution": 3.84}, 764.7),
        ("DJI/FC6510", "", (1920, 1080), {}, 1280),
        ("DJI/FC3582", "", SIZE, {"DigitalZoomRatio": 2}, 2 * NOMINAL),
        ("DJI/M3T", "", SIZE, {"DigitalZoomRatio": 2, "FocalLengthIn35mmFilm": 48}, 2 * NOMINAL),
    ],
    ids=lambda value: value if isinstance(value, str) and "<" not in value else "",
)
def test_each_way_to_state_a_lens(tagged, camera, xmp, size, tags, fx):
    lens = tagged(xmp, camera, size, **tags).lens
    assert (lens and lens.fx) == pytest.approx(fx, abs=0.2)


@pytest.mark.parametrize(("stated", "error_m"), [(0.025, 0.1), (0.4, None), (5.4, 5.4)])
def test_a_stated_accuracy_is_believed_with_rtk_or_where_it_is_poor(tagged, stated, error_m):
    assert tagged(attributes("Camera", {"GPSXYAccuracy": stated})).position_error_m == error_m


WIDE = skytile.Pose(
    camera="XT2", lens=skytile.Lens(500, 500, 320, 240), yaw_deg=10, pitch_deg=60, height_m=40
)
BLIND = skytile.Pose(camera="Boson")


def logged(pose):
    return pose_from_json(pose_to_json(pose))


def values(pose):
    return round(pose.lens.fx), pose.yaw_deg, pose.pitch_deg, pose.height_m


def everything(camera="", fov=90, heading=20, pitch=45, height=70):
    numbers = {"fov_deg": fov, "heading_deg": heading, "pitch_deg": pitch, "height_m": height}
    return PoseOptions(**{name: f"{camera}{value}" for name, value in numbers.items()})


def test_a_plain_value_fills_what_is_missing_and_a_named_one_overrules():
    def corrected(camera):
        correct = Corrections(everything(camera))
        return values(correct(WIDE, SIZE)), len(correct.unused())

    assert values(Corrections(everything())(BLIND, SIZE)) == (320, 20, 45, 70)
    assert corrected("") == corrected("XT3=") == ((500, 10, 60, 40), 4)
    assert corrected("xt2=") == corrected("640x480=") == corrected("all=") == ((320, 20, 45, 70), 0)
    both = Corrections(PoseOptions(fov_deg="90, XT2=53.13"))
    assert [round(both(pose, SIZE).lens.fx) for pose in (WIDE, BLIND)] == [640, 320]
    assert everything() == PoseOptions(fov_deg=90, heading_deg=20, pitch_deg=45, height_m=70)


def test_a_later_value_replaces_an_earlier_one_and_not_what_was_stated():
    earlier, later = everything("", 30, 10, 60, 40), everything()
    first = [logged(Corrections(earlier)(pose, SIZE)) for pose in (WIDE, BLIND)]
    unmarked = skytile.Pose(lens=WIDE.lens, yaw_deg=10, pitch_deg=60, height_m=40)
    assert [values(Corrections(later, earlier)(pose, SIZE)) for pose in (*first, unmarked)] == [
        (500, 10, 60, 40),
        (320, 20, 45, 70),
        (320, 20, 45, 70),
    ]


def test_a_calibration_refines_its_own_camera_and_leaves_the_others(tmp_path):
    path = tmp_path / "a=b.yaml"
    path.write_text(
        "{image_width: 640, image_height: 480, camera_matrix: [520, 0, 320, 0, 520, 240, 0, 0, 1]}"
    )
    tele = skytile.Pose(camera="M3T", lens=skytile.Lens(3000, 3000, 320, 240))
    zoomed = skytile.Pose(camera="Boson", zoom=2)
    plain, named = (Corrections(PoseOptions(calibration=each)) for each in (path, f"M3T={path}"))
    assert [plain(pose, SIZE).lens.fx for pose in (WIDE, tele, BLIND, zoomed)] == [520, 3000, 520, 1040]
    assert (plain(WIDE, (640, 512)).lens.fx, named(tele, SIZE).lens.fx) == (500, 520)


@pytest.mark.parametrize("text", ["XT2", "XT2=", "32,5,1", "XT2=32,5", "XT2=200", ""])
def test_a_mistaken_value_is_refused(text):
    with pytest.raises(skytile.InputError, match="--fov-deg is"):
        PoseOptions(fov_deg=text)


@pytest.mark.slow
def test_a_card_of_two_cameras_is_completed_after_the_run(cli, toy_bundle, tmp_path):
    for name, focal_35mm in (("Wide", 24), ("Boson", 0)):
        photo, place = tmp_path / "in" / f"{name}.jpg", (47, 8 + focal_35mm / 100)
        write_photo(photo, dji(9, -90), place, scene(), Model=name, FocalLengthIn35mmFilm=focal_35mm)
    skytile.run(toy_bundle, tmp_path / "in", tmp_path / "run", conf=0.01)

    def places(*options):
        found = cli("objects", tmp_path / "run", *options, "--json").json["objects"]
        return {name: {each["lat"] for each in found if name in each["frame"]} for name in ("Wide", "Boson")}

    bare, filled, named = places(), places("--fov-deg", 32), places("--fov-deg", "32,Wide=32")
    assert (bare["Boson"], None in filled["Boson"]) == ({None}, False)
    assert bare["Wide"] == filled["Wide"] != named["Wide"]


PLACE = "[latitude: 47.000000] [longitude: 8.000000] [rel_alt: 60.000 abs_alt: 460.000]"


def subtitles(path, *clips):
    """Each clip is a list of cues, a second apart."""
    cues = (
        f"1\n00:00:0{n},000 --> 00:00:0{n + 1},000\n{cue} \n\n"
        for clip in clips
        for n, cue in enumerate(clip)
    )
    path.write_text("".join(cues))
    poses = SubtitlePoses(path, read_cues(path), PoseOptions())
    return poses.pose_of(skytile.Frame(0, "a.jpg", 0.5, None, size=(1280, 720)))


@pytest.mark.parametrize(
    ("cue", "focal_35mm", "zoom"),
    [
        ("[focal_len: 284.80] [dzoom_ratio: 1.77],", 284.8, 1.77),
        ("[focal_len: 48.00] [dzoom_ratio: 2.00],", 48, 2),
        ("[focal_len: 24.00] [dzoom_ratio: 2.00],", 48, 2),
        ("[focal_len: 52.00] [dzoom: 1.79] [dzoom_ratio: 17871, delta:0]", 92.93, 1.7871),
        ("[focal_len : 480] [dzoom_ratio: 20000, delta:0],", 96, 2),
        ("[dzoom_ratio: 20000, delta:0],", None, 2),
        ("F/2.8, SS 320.00, ISO 100, EV 0, DZOOM 2.000,", None, 2),
    ],
)
def test_a_subtitles_zoom_counts_once_and_on_top_of_a_given_view(tmp_path, cue, focal_35mm, zoom):
    pose = logged(subtitles(tmp_path / "a.srt", [f"{cue} {PLACE}"] * 2))
    assert (pose.lens and pose.lens.fx * 43.27 / 1600) == pytest.approx(focal_35mm, abs=0.01)
    given = Corrections(PoseOptions(fov_deg="all=90" if focal_35mm else 90))(pose, (1280, 720)).lens
    assert (given.fx, given.cx, given.cy) == pytest.approx((640 * zoom, 640, 360))


@pytest.mark.parametrize(
    ("cue", "angles"),
    [
        ("[Drone: Yaw:-146.0, Pitch:-0.6, Roll:1.3]", (214, None)),
        ("[drone_yaw: -146.0 drone_pitch: -3.3] [gb_yaw: 10.0 gb_pitch: -20.0 gb_roll: 0.0]", (10, 20)),
        ("[gb_yaw: 0.0 gb_pitch: 0.0 gb_roll: 0.0]", (None, None)),
    ],
)
def test_a_subtitles_heading_is_the_gimbals_or_else_the_aircrafts(tmp_path, cue, angles):
    pose = subtitles(tmp_path / "a.srt", [f"{PLACE} {cue}"] * 2)
    assert (pose.yaw_deg, pose.pitch_deg) == angles


def test_subtitles_that_give_two_places_for_one_time_are_refused(tmp_path):
    assert subtitles(tmp_path / "a.srt", [PLACE] * 3, [PLACE] * 3).lat == 47
    elsewhere = PLACE.replace("47.000", "47.002")
    for clips, at in ((([PLACE] * 3, [elsewhere] * 3), 4), (([PLACE], [elsewhere] * 3), 2)):
        with pytest.raises(skytile.InputError, match=f"second pose for 0 s, in its subtitle {at}"):
            subtitles(tmp_path / "a.srt", *clips)
