"""The logs that people have: an autopilot's own, and DJI's flight records."""

import csv
import math
from datetime import datetime, timedelta

import av
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import skytile
from benchmarks.photos import write_photo
from skytile_ground.pose.choice import open_poses
from skytile_ground.pose.logs import READERS
from skytile_ground.pose.triggers import triggers_of
from skytile_ground.pose_options import PoseOptions
from tests.ground.onboard_logs import UNIX_S, lat_at, write_bin, write_ulg
from tests.paths import SHARED
from tests.swept import Flight, Leg

LOGS = SHARED / "data" / "geo" / "logs"
WRITERS = pytest.mark.parametrize("write", [write_bin, write_ulg])
SHOTS = [3.1, 5.0, 9.3, 11.0, 16.7, 20.1, 22.0, 30.5, 33.0, 41.9, 44.0, 50.3]


def log_of(write, folder, **more):
    return write(folder / f"flight.{write.__name__[-3:].upper()}", **more)


def pose_at(path, t, video=None, **options):
    poses = open_poses(PoseOptions(pose=path, **options), video, False)
    return poses.pose_of(skytile.Frame(0, "a", t, None, size=(320, 240))), " ".join(poses.warnings)


def turn(degrees):
    return (np.array(degrees) + 180) % 360 - 180


@pytest.mark.shared
@pytest.mark.ground
def test_a_real_bin_gives_what_pymavlink_reads():
    from pymavlink import DFReader

    log, theirs = READERS[".bin"](LOGS / "arducopter.bin", PoseOptions()), {"GPS": [], "ATT": []}
    reader = DFReader.DFReader_binary(str(LOGS / "arducopter.bin"))
    start_ms = next(each.TimeMS for each in iter(reader.recv_msg, None) if "TimeMS" in each.to_dict())
    while record := reader.recv_match(type=list(theirs)):
        theirs[record.get_type()].append(record)
    assert log.span[0] == pytest.approx(theirs["ATT"][0]._timestamp, abs=0.1)
    assert not any(log.pose_at(each._timestamp) for each in theirs["GPS"][:100] if each.Status < 3)

    def at(boot_ms):
        return log.pose_at(log.span[0] + (boot_ms - start_ms) / 1000)

    fixes = [each for each in theirs["GPS"] if each.Status >= 3]
    assert sum(not at(each.T) for each in fixes) <= 5  # at its ends, and in a gap of 2.1 s
    for each in filter(lambda each: at(each.T), fixes):
        pose = at(each.T)
        assert (pose.lat, pose.lon) == pytest.approx((each.Lat, each.Lng), abs=1e-7)
        assert (pose.height_m, pose.altitude_m) == pytest.approx((each.RelAlt, each.Alt), abs=0.02)
    attitudes = [each for each in theirs["ATT"] if at(each.TimeMS)]
    misses = [turn(np.subtract(at(a.TimeMS).airframe_deg, (a.Yaw, a.Pitch, a.Roll))) for a in attitudes]
    assert len(fixes) > 900 and len(attitudes) > 2000 and np.abs(misses).max() < 0.01


@pytest.mark.shared
@pytest.mark.ground
def test_a_real_ulog_gives_what_pyulog_reads():
    import pyulog

    theirs, log = pyulog.ULog(str(LOGS / "px4.ulg")), READERS[".ulg"](LOGS / "px4.ulg", PoseOptions())
    assert log.span[0] == pytest.approx(theirs.start_timestamp / 1e6, abs=0.01)
    places, attitudes = (
        theirs.get_dataset(f"vehicle_{name}").data for name in ("global_position", "attitude")
    )
    poses = [log.pose_at(t / 1e6) for t in places["timestamp"][:-1]]
    for field, name in {"lat": "lat", "lon": "lon", "altitude_m": "alt"}.items():
        assert [getattr(pose, field) for pose in poses] == pytest.approx(places[name][:-1], rel=1e-9, abs=0)
    assert max(pose.height_m for pose in poses) == pytest.approx(np.ptp(places["alt"]), abs=0.5)
    angles = Rotation.from_quat(np.column_stack([attitudes[f"q[{at}]"] for at in (1, 2, 3, 0)]))
    for t, own in zip(attitudes["timestamp"][200:], angles.as_euler("ZYX", degrees=True)[200:], strict=True):
        assert turn(log.pose_at(t / 1e6).airframe_deg - own) == pytest.approx(0, abs=0.01)


@pytest.mark.shared
def test_a_real_flight_record_gives_its_rows_and_its_videos_start(tmp_path):
    with (LOGS / "dji_flight_record.csv").open(encoding="cp1252") as file:
        rows = list(csv.DictReader(file))
    poses = open_poses(PoseOptions(pose=LOGS / "dji_flight_record.csv", pose_offset_s=0), None, False)
    for row in rows:
        pose = poses.pose_of(skytile.Frame(0, "a", float(row["OSD.flyTime [s]"]) - 168.9, None))
        names = "OSD.latitude", "OSD.longitude", "OSD.height [m]", "GIMBAL.yaw", "GIMBAL.pitch"
        assert (pose.lat, pose.lon, pose.height_m, pose.yaw_deg, -pose.pitch_deg) == pytest.approx(
            [float(row[name]) for name in names], abs=1e-7
        )
    recorded = [row for row in rows if row["CUSTOM.isVideo"] == "Recording"]
    video = Flight([Leg(len(recorded) / 10)], fps=2).film(tmp_path / "v.mp4")
    pose, warnings = pose_at(LOGS / "dji_flight_record.csv", 10, video)
    assert (pose.pitch_deg, warnings) == (pytest.approx(-float(recorded[100]["GIMBAL.pitch"]), abs=1), "")


@pytest.mark.ground
@WRITERS
@pytest.mark.parametrize("has_dates", [True, False])
def test_the_offset_counts_from_the_logs_start_and_is_never_assumed(tmp_path, write, has_dates):
    path = log_of(write, tmp_path, has_dates=has_dates)
    pose, _ = pose_at(path, 2, pose_offset_s=10)
    assert (pose.lat, pose.lon, pose.height_m, pose.altitude_m) == pytest.approx(
        (lat_at(12), 8, 60, 560), abs=1e-6
    )
    assert pose.airframe_deg == pytest.approx((30, -5, 2), abs=1e-3)
    assert READERS[path.suffix.lower()](path, PoseOptions()).span[0] == pytest.approx(
        UNIX_S * has_dates, abs=0.01
    )
    pose, warnings = pose_at(path, 2)
    assert pose is None and "Give --pose-offset-s" in warnings


@pytest.mark.ground
@WRITERS
@pytest.mark.parametrize(
    "mount", [(0, -70, 15, math.nan), (0, -70, 15, 45)], ids=["from the nose", "from north"]
)
def test_a_logged_gimbal(tmp_path, write, mount):
    pose, _ = pose_at(log_of(write, tmp_path, mount=mount), 5, pose_offset_s=0, stabilised=True)
    assert (pose.yaw_deg, pose.pitch_deg, pose.roll_deg) == pytest.approx((45, 70, 0), abs=1e-3)


@pytest.mark.ground
@WRITERS
@pytest.mark.parametrize(
    ("taken", "has_clock", "is_found"),
    [
        (SHOTS, False, True),
        (SHOTS, True, True),
        (SHOTS[:4] + SHOTS[5:], True, True),
        (SHOTS[1:], False, False),
    ],
    ids=["no clock", "a wrong clock", "a lost photo", "a lost photo and no clock"],
)
def test_triggers_give_photos_their_poses(tmp_path, write, taken, has_clock, is_found):
    for at, t in enumerate(taken):
        date = {"DateTimeOriginal": f"{datetime(2001, 1, 1) + timedelta(seconds=t):%Y:%m:%d %H:%M:%S}"}
        write_photo(tmp_path / f"card/{at:02d}.jpg", "", None, **(date if has_clock else {}))
    poses = open_poses(PoseOptions(pose=log_of(write, tmp_path, triggers=SHOTS)), tmp_path / "card", True)
    found = [poses.pose_of(skytile.Frame(at, f"{at:02d}.jpg", 0, None)) for at in range(len(taken))]
    if is_found:
        assert [pose.lat for pose in found] == pytest.approx([lat_at(t) for t in taken], abs=1e-6)
    else:
        assert not any(found) and "not as many as its 12 triggers" in poses.warnings[0]


def test_photos_that_may_be_one_trigger_off_are_not_paired():
    even = np.arange(0.0, 60, 2).tolist()
    assert triggers_of(even[1:], even) is None
    assert triggers_of(even, even) == even
    # One photo was taken by hand before the flight, and one trigger took none.
    assert triggers_of([-300, *SHOTS[:6], *SHOTS[7:]], SHOTS) == [None, *SHOTS[:6], *SHOTS[7:]]


@pytest.mark.ground
@WRITERS
def test_a_log_that_was_cut_is_read_and_another_file_is_refused(tmp_path, write, capfd):
    path = log_of(write, tmp_path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2 + 5])
    assert pose_at(path, 20, pose_offset_s=0)[0].lat == pytest.approx(lat_at(20), abs=1e-6)
    for content in (b"", b"Not a log. " * 99, path.read_bytes()[:40]):
        path.write_bytes(content)
        with pytest.raises(skytile.InputError, match=r"is not (Ardu|PX4)|holds no position"):
            pose_at(path, 0)
    assert capfd.readouterr().out == ""


def write_record(path, header, row, videos=((10, 16), (30, 42))):
    lines = (
        row.format(
            ms=round(t * 1000),
            t=t,
            date=datetime(2025, 6, 30, 14) + timedelta(seconds=t),
            lat=lat_at(t),
            on=int(any(start <= t < end for start, end in videos)),
        )
        for t in np.arange(0, 50, 0.1).round(1).tolist()
    )
    path.write_text("\n".join([header, *lines]))
    return path


AIRDATA = (
    "time(millisecond),datetime(utc),latitude,longitude,height_above_takeoff({}), compass_heading(degrees),"
    "isVideo,gimbal_heading(degrees),gimbal_pitch(degrees),message"
)
OSD = "OSD.flyTime [s],OSD.latitude,OSD.longitude,OSD.height [{}],GIMBAL.yaw,GIMBAL.pitch,CAMERA.isVideo"
RECORDS = {
    "Airdata in feet": (
        AIRDATA.format("feet"),
        "{ms},{date:%Y-%m-%d %H:%M:%S},{lat},8,196.85,3,{on},300,-70,",
    ),
    "Airdata in metres": (AIRDATA.format("meters"), "{ms},{date:%d/%m/%Y %H:%M},{lat},8,60,3,{on},300,-70,"),
    "feet": (
        "sep=,\nCUSTOM.updateTime [local]," + OSD.format("ft"),
        "{date:%I:%M:%S %p},{t},{lat},8,196.85,-60,-70,{on}",
    ),
    "from a spreadsheet": (AIRDATA.format("meters"), "{ms},45838.58,{lat},8,60,3,{on}.0,300,-70,"),
    "semicolons": (OSD.format("m").replace(",", ";"), "{t};{lat};8;60;-60;-70;{on}"),
}


@pytest.mark.parametrize("name", RECORDS)
def test_a_flight_records_flag_gives_the_start_of_the_video_that_is_as_long(tmp_path, name):
    video = Flight([Leg(12)], fps=2).film(tmp_path / "v.mp4")
    pose, warnings = pose_at(write_record(tmp_path / "a.csv", *RECORDS[name]), 2, video)
    assert (pose.lat, pose.lon) == pytest.approx((lat_at(32), 8), abs=1e-7) and warnings == ""
    assert (pose.height_m, pose.yaw_deg, pose.pitch_deg) == pytest.approx((60, 300, 70), abs=0.01)
    assert pose.position_error_m > 4  # the flag comes a little early or late, at 10 m/s
    pose, warnings = pose_at(write_record(tmp_path / "a.csv", *RECORDS[name], [(5, 17), (30, 42)]), 2, video)
    assert pose is None and "Give --pose-offset-s" in warnings


def test_a_flight_record_that_cannot_be_read_says_why(tmp_path):
    header, row = RECORDS["Airdata in feet"]
    with pytest.raises(skytile.InputError, match="no height with its unit"):
        pose_at(write_record(tmp_path / "a.csv", header.replace("(feet)", ""), row), 0)
    (tmp_path / "b.csv").write_text(2 * (write_record(tmp_path / "a.csv", header, row).read_text() + "\n"))
    with pytest.raises(skytile.InputError, match="starts again"):
        pose_at(tmp_path / "b.csv", 0)
    (tmp_path / "DJIFlightRecord_2025.txt").write_bytes(bytes(range(256)))
    with pytest.raises(skytile.InputError, match="TXTlogToCSVtool or Airdata"):
        pose_at(tmp_path / "DJIFlightRecord_2025.txt", 0)


@pytest.mark.parametrize(
    ("name", "words"),
    [pytest.param("v.ts", "KLV", marks=pytest.mark.slow), ("v.mov", "DJI's binary"), ("v.mp4", "Autel")],
)
def test_telemetry_that_is_not_read_is_named(toy_bundle, tmp_path, name, words):
    with av.open(str(tmp_path / name), "w") as container:
        stream = container.add_stream("libx264", 10, width=192, height=144)
        if "DJI" in words:
            container.metadata["timecode"] = "00:00:00:00"
        elif words == "Autel":
            (tmp_path / "v.ASS").write_text("[Script Info]")
        else:  # the oldest PyAV writes no KLV
            packet = av.Packet(bytes(40))
            packet.stream, packet.pts, packet.dts = container.add_data_stream("klv"), 0, 0
            container.mux(packet)
        for _ in range(5):
            container.mux(stream.encode(av.VideoFrame(192, 144, "yuv420p")))
        container.mux(stream.encode(None))
    # A track of data, under the name that DJI gives its own.
    (tmp_path / name).write_bytes(
        (tmp_path / name).read_bytes().replace(b"TimeCodeHandler", b"DJI meta       ")
    )
    log = skytile.run(toy_bundle, tmp_path / name, tmp_path / "run")
    assert [words in each for each in log.info.warnings if "not read" in each] == [True]
    with pytest.raises(skytile.InputError, match=words):
        skytile.objects(log, out=[tmp_path / "a.gpx"])
