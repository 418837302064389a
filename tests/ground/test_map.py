"""`objects` with poses: each object once, where it is, and in the files that crews use."""

import csv
import json
import shutil
import subprocess
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import PIL.Image
import pytest
import shapely

import skytile
from benchmarks.photos import attributes, write_photo
from benchmarks.positions import Point, lose_the_source, object_errors, read_points, run_on_points
from benchmarks.surveys import (
    ORIGIN,
    Shot,
    degrees,
    hills,
    lanes,
    pose_errors,
    scattered,
    write_hills,
    write_run,
)
from skytile_ground.objects.coverage import Coverage
from tests.ground.worlds import (
    each_photo_is_matched_once,  # noqa: F401
    errors_of,
)
from tests.paths import SHARED, lacking
from tests.toys import scene

BRIGHTON = SHARED / "data" / "geo" / "brighton"


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.mark.shared
def test_real_photos(toy_bundle, tmp_path):
    points = read_points(BRIGHTON / "points.csv")
    assert run_on_points(toy_bundle, BRIGHTON, points, tmp_path / "run").inside > 0.95
    for has_images in (True, False):
        errors, found = object_errors(tmp_path / "run", points)
        assert (len(found), len(found.warnings)) == (pytest.approx(93, rel=0.05), 0 if has_images else 1)
        assert np.median(errors.radius_m) < 6
        assert np.median(errors.error_m) < 0.5 and errors.inside > 0.9
        assert [band.cm_per_px for band in found.coverage] == [pytest.approx(6.8, abs=0.3)]
        lose_the_source(tmp_path / "run")


@pytest.mark.shared
@pytest.mark.slow
@pytest.mark.parametrize("numbers", [range(24, 30), [20], range(18, 36)], ids=["a strip", "one", "all"])
def test_photos_that_a_viewer_turned(toy_bundle, tmp_path, numbers):
    folder, points = (
        shutil.copytree(BRIGHTON, tmp_path / "in", copy_function=shutil.copyfile),
        read_points(BRIGHTON / "points.csv"),
    )
    for name in (f"DJI_{number:04d}.JPG" for number in numbers):
        with PIL.Image.open(BRIGHTON / name) as photo:
            photo.rotate(180).save(folder / name, exif=photo.info["exif"], xmp=photo.info["xmp"], quality=90)
        points[name] = [each._replace(x=1024 - each.x, y=576 - each.y) for each in points[name]]
    assert run_on_points(toy_bundle, folder, points, tmp_path / "run").error_m.max() > 40
    errors, found = object_errors(tmp_path / "run", points)
    (warning,) = found.warnings
    assert (
        warning.startswith(f"{len(numbers)} photo") and "180°" in warning and f"DJI_00{numbers[0]}" in warning
    )
    assert (len(found), np.median(errors.error_m) < 0.5) == (pytest.approx(93, rel=0.05), True)


@pytest.mark.shared
@pytest.mark.slow
@pytest.mark.parametrize(
    ("option", "words"), [({"yaw_offset_deg": 25}, "turned by -2"), ({"height_offset_m": 20}, "")]
)
def test_a_wrong_heading_or_height_is_mended(toy_bundle, tmp_path, option, words):
    run_on_points(toy_bundle, BRIGHTON, points := read_points(BRIGHTON / "points.csv"), tmp_path / "run")
    errors, found = object_errors(tmp_path / "run", points, **option)
    assert words in "".join(found.warnings) and np.median(errors.error_m) < 1.5
    assert (len(found), errors.inside > 0.9) == (pytest.approx(93, rel=0.05), True)


@pytest.mark.ground
def test_shrunken_oblique_rtk_photos_over_hills(toy_bundle, tmp_path, random):
    full = 3678, 3671, -12, 24, -0.267, 0.112, 0.0009, -0.0004, -0.033
    lens = *(np.add(np.divide(full[:4], 8), (0, 0, 342, 228))), *full[4:]
    targets = scattered(random, 150, -90, 170, 6)
    targets[:, 2], truth, points = hills(*targets[:, :2].T), degrees(targets), {}
    shots = lanes(3, 120, 30, 45, up=100, down=60, size=(684, 456), lens=lens)
    for index, (shot, error) in enumerate(
        zip(shots, pose_errors(random, len(shots)) * (0.05, 0.05, 0.1, 0.7, 0.8, 0.8), strict=True)
    ):
        pose = shot.misread(error).pose()
        tags = {
            "GpsLatitude": pose["lat"],
            "GpsLongtitude": pose["lon"],
            "RelativeAltitude": pose["height_m"],
            "RtkFlag": 50,
        }
        tags |= {
            "AbsoluteAltitude": 800 + pose["height_m"],
            "DewarpFlag": 0,
            "DewarpData": "2020;" + ",".join(map(str, full)),
        }
        tags |= {
            "GimbalYawDegree": pose["yaw_deg"],
            "GimbalPitchDegree": -pose["pitch_deg"],
            "GimbalRollDegree": pose["roll_deg"],
        }
        write_photo(
            tmp_path / "in" / f"{index}.jpg",
            attributes("drone-dji", tags),
            None,
            np.zeros((456, 684), np.uint8),
            ExifImageWidth=5472,
        )
        points[f"{index}.jpg"] = [
            Point(str(each), *pixel, *truth[each]) for pixel, each in zip(*shot.project(targets), strict=True)
        ]
    terrain = write_hills(tmp_path / "hills.tif", "EPSG:32632", 400, 400, base_m=800)
    ways = {"flat": {}, "run": {"terrain": terrain, "takeoff_altitude_m": 800}}
    flat, on_terrain = (
        run_on_points(toy_bundle, tmp_path / "in", points, tmp_path / name, **options)
        for name, options in ways.items()
    )
    assert flat.inside > 0.95
    assert np.median(flat.error_m) > 2 * 2.6 > 2 * np.median(on_terrain.error_m)
    assert 0.85 <= on_terrain.inside <= 0.995 and np.median(on_terrain.radius_m) < 3 * np.median(
        on_terrain.error_m
    )
    count = len({each.name for own in points.values() for each in own})
    for run, options in (("run", {}), ("flat", {}), ("flat", {"terrain": terrain})):
        errors, found = object_errors(tmp_path / run, points, **options)
        assert (len(found), found.warnings) == (pytest.approx(count, rel=0.05), ())
        assert np.median(errors.error_m) < 1.5 and errors.inside > 0.85
    shifted = write_hills(tmp_path / "ellipsoid.tif", "EPSG:32632", 400, 400, base_m=846)
    assert np.median(object_errors(tmp_path / "flat", points, terrain=shifted)[0].error_m) < 1.5
    for option in ({"altitude_offset_m": 46}, {"takeoff_altitude_m": 846}):
        assert np.median(object_errors(tmp_path / "run", points, terrain=shifted, **option)[0].error_m) < 1.5


@pytest.mark.parametrize("origin", [ORIGIN, (46.8, -92.0), (-34.2, -58.9), (-20.3, 149.0), (-16.8, 179.9997)])
def test_photos_in_each_hemisphere_and_across_180(tmp_path, random, origin):
    shots, targets = lanes(3, 70, 14, 25), scattered(random, 110, -30, 85)
    shown = write_run(
        tmp_path / "run", shots, pose_errors(random, len(shots)), targets, random, origin, missed=0.1
    )
    found = skytile.objects(tmp_path / "run", out=tmp_path / "a.geojson")
    errors, distinct = errors_of(found, targets, origin)
    assert (
        len(found) == pytest.approx(len(set(np.concatenate(shown))), rel=0.02) and distinct >= len(found) - 1
    )
    assert np.median(errors.error_m) < 0.7 and errors.inside > 0.9
    shapes = [
        shapely.geometry.shape(each["geometry"])
        for each in json.loads((tmp_path / "a.geojson").read_text())["features"]
    ]
    west, _, east, _ = shapely.bounds(shapely.get_parts(shapes)).T
    assert west.min() >= -180 and east.max() <= 180 and (east - west).max() < 0.01
    assert sum(band.area_m2 for band in found.coverage) == pytest.approx((50 + 69) * (56 + 39), rel=0.06)


def test_lone_objects_are_joined_and_two_in_one_frame_never(tmp_path, random):
    shots, targets = lanes(2, 150, 15, 30), np.array([[10, 20, 0], [10.6, 20, 0], [20, 70, 0], [15, 120, 0]])
    write_run(tmp_path / "run", shots, pose_errors(random, len(shots)), targets, random)
    found = skytile.objects(tmp_path / "run", mot_out=tmp_path / "mot.txt")
    assert (len(found), errors_of(found, targets)[0].inside) == (4, 1)
    lines = [tuple(line.split(",")[:2]) for line in (tmp_path / "mot.txt").read_text().splitlines()]
    assert len(set(lines)) == len(lines)


@pytest.mark.parametrize("count", [3, 60])
def test_a_videos_passes_are_joined_and_one_that_moves_has_a_path(tmp_path, random, count):
    shots, parked = lanes(2, 110, 1.6, 20), scattered(random, count, (-20, 0), (40, 110), 3)

    def targets(t):
        is_hidden = 4 < t < 8  # longer than a track lives
        return np.vstack([parked, [-28, 5 + 6 * t, 1000 * (is_hidden or t > 12)]])

    shown = write_run(
        tmp_path / "run", shots, pose_errors(random, len(shots), 0.99), targets, random, fps=5, missed=0.05
    )
    found = skytile.objects(tmp_path / "run")
    (mover,), standing = ([each for each in found if bool(each.path) == moves] for moves in (True, False))
    errors, distinct = errors_of(standing, parked)
    assert len(standing) == distinct == len(set(np.concatenate(shown))) - 1
    assert errors.inside > 0.9
    assert (mover.first_t < 1, mover.path[-1]) == (True, (mover.last_t, mover.lat, mover.lon))
    assert errors_of([mover], targets(mover.last_t)[-1:])[0].inside == 1


@pytest.mark.parametrize("fps", [5, None], ids=["video", "photos"])
def test_poses_that_shake_do_not_make_objects_move_or_multiply(tmp_path, random, fps):
    shots, parked = lanes(2, 70, 2, 20), scattered(random, 12, (-20, 0), (40, 70), 10)
    write_run(tmp_path / "run", shots, pose_errors(random, len(shots)), parked, random, fps=fps)
    found = skytile.objects(tmp_path / "run")
    assert [each.path for each in found] == [()] * len(parked)


def test_a_hover_over_traffic_alone(tmp_path, random):
    def targets(t):
        return np.array([[-30 + 8 * t, 5, 0], [30 - 1.5 * t, -5, 0]])

    write_run(tmp_path / "run", [Shot(0, 0)] * 50, pose_errors(random, 50, 0.999), targets, random, fps=5)
    assert [len(each.path) > 6 for each in skytile.objects(tmp_path / "run")] == [True, True]


def test_coverage_leaves_out_what_no_frame_saw_and_coarsens_with_range(tmp_path, random):
    shots = [Shot(0, 0), Shot(200, 0), Shot(400, 0), Shot(0, 500, down=25)]
    write_run(tmp_path / "run", shots, np.zeros((4, 6)), np.zeros((0, 3)), random)
    log = tmp_path / "run/predictions.jsonl"
    lines = log.read_text().splitlines()
    log.write_text("\n".join([lines[0], lines[1].replace('"ok"', '"dropped"'), *lines[2:]]))
    found = skytile.objects(tmp_path / "run", out=tmp_path / "a.gpx")
    places = shapely.points(
        degrees(np.array([[0, 0], [200, 0], [400, 0], [0, 600], [0, 650], [0, 2000]]))[:, ::-1]
    )
    finest = [
        next((band.cm_per_px for band in found.coverage if band.outline.contains(place)), None)
        for place in places
    ]
    assert finest[0] == finest[2] < finest[3] < finest[4]
    assert (finest[1], finest[5], len(found)) == (None, None, 0)


def test_boxes_with_no_position_stay_in_the_table_and_off_the_map(cli, tmp_path, random):
    write_run(
        tmp_path / "run", [Shot(0, 0, down=10)], np.zeros((1, 6)), np.array([[0, 90, 0], [0, 900, 0]]), random
    )
    result = cli("objects", tmp_path / "run", "--out", tmp_path / "a.geojson", "--json").json
    assert [each["radius_m"] is None for each in result["objects"]] == [False, True]
    assert ["horizon" in result["warnings"][0], "lacks 1 object" in result["warnings"][-2]] == [True, True]
    assert (tmp_path / "a.geojson").read_text().count('"Point"') == 1


CLASSES = "=1+1", "<b>", 'Käfer & "co"\x07'


@pytest.fixture
def written(tmp_path, random):
    targets, origin = np.array([[-10, 0, 0], [0, 5, 0], [10, 0, 0]]), (-34.2, 149.0)
    write_run(
        tmp_path / "run", [Shot(0, 0), Shot(0, 8)], np.zeros((2, 6)), targets, random, origin, classes=CLASSES
    )
    found = skytile.objects(
        tmp_path / "run", out=[tmp_path / f"a.{suffix}" for suffix in ("geojson", "KML", "gpx", "csv")]
    )
    np.testing.assert_allclose([(each.lat, each.lon) for each in found], degrees(targets, origin), atol=3e-6)
    return found


def read_back(*command):
    if not shutil.which(command[0]):
        lacking(f"{command[0]} is not installed")
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("suffix", ["geojson", "KML", "gpx"])
def test_gdal_and_gpsbabel_read_the_files_back(written, tmp_path, suffix):
    text = read_back("ogrinfo", "-ro", "-al", path := tmp_path / f"a.{suffix}")
    assert [line.strip() for line in text.splitlines() if "POINT" in line] == [
        f"POINT ({each.lon} {each.lat})" for each in written
    ]
    assert all(f"= {name}" in text for name in (*CLASSES[:2], CLASSES[2][:-1]))
    rows = list(
        csv.DictReader(
            read_back(
                "gpsbabel", "-w", "-i", suffix.lower(), "-f", path, "-o", "unicsv", "-F", "-"
            ).splitlines()
        )
    )
    places = [(float(row["Latitude"]), float(row["Longitude"])) for row in rows]
    np.testing.assert_allclose(places, [(each.lat, each.lon) for each in written], atol=1e-6)
    assert [row["Name"] for row in rows[:2]] == ["=1+1 1", "<b> 2"]


def test_names_stay_text(written, tmp_path):
    rows = list(csv.DictReader((tmp_path / "a.csv").read_text().splitlines()))
    assert [(row["class"], float(row["lat"])) for row in rows[:2]] == [
        ("'=1+1", written.objects[0].lat),
        ("<b>", written.objects[1].lat),
    ]
    for name in ("a.KML", "a.gpx"):
        texts = [
            (each.tag.partition("}")[2], each.text) for each in ElementTree.parse(tmp_path / name).iter()
        ]
        assert ("name", "<b> 2") in texts
        assert not any("<b>" in text for tag, text in texts if tag.startswith("desc"))
    point = json.loads((tmp_path / "a.geojson").read_text())["features"][2]["properties"]
    assert [point[key] for key in ("id", "class", "score", "sightings")] == [3, CLASSES[2], 0.9, 2] and point[
        "radius_m"
    ] > 1


@pytest.mark.report
@pytest.mark.parametrize("was_counted", [True, False])
def test_the_report_has_the_map(written, tmp_path, was_counted):
    if not was_counted:
        shutil.rmtree(tmp_path / "run/objects")
    assert skytile.report(tmp_path / "run", tmp_path / "a.html") == ["Map: run"]
    page = (tmp_path / "a.html").read_text()
    assert "&lt;b&gt;" in page and "<b>" not in page and "://" not in page and "hectares covered" in page
    assert f"{written.objects[0].lat:.6f}" in page


@pytest.mark.report
def test_ids_of_close_objects_do_not_cover_each_other_in_the_report(tmp_path, random):
    from skytile_study.report.maps import runs_map

    huddle = np.array([[x, y, 0] for x in (0, 0.7, 1.4) for y in (0, 0.7, 1.4)])
    targets = np.vstack([huddle, [200, 0, 0]])
    write_run(tmp_path / "run", [Shot(0, 0), Shot(200, 0)], np.zeros((2, 6)), targets, random)
    (section,) = runs_map({"run": tmp_path / "run"})
    chart = section.for_a_paper()
    chart.plot.figure.draw_without_rendering()
    extents = {text.get_text(): text.get_window_extent() for text in chart.plot.figure.axes[0].texts}
    assert "10" in extents and len(extents) > 2
    assert not any(a.overlaps(b) for a, b in combinations(extents.values(), 2))


def test_a_band_is_named_by_a_round_figure_that_is_never_too_fine():
    assert [Coverage(cm, 1, None).rounded_cm for cm in (49.98, 6.81, 6.8, 0.2, 100)] == [
        50,
        6.9,
        6.8,
        0.2,
        100,
    ]


def test_a_flight_in_which_no_frame_got_a_look_has_no_objects(toy_bundle, tmp_path):
    pose = skytile.Pose(
        lat=47, lon=8, height_m=40, yaw_deg=0, pitch_deg=90, roll_deg=0, lens=skytile.Lens(200, 200, 96, 72)
    )
    frames = [skytile.Frame(at, f"a_f{at:06d}.jpg", at / 10, scene(), pose=pose) for at in range(5)]
    lines = skytile.run(toy_bundle, frames, tmp_path, conf=1).folder / "predictions.jsonl"
    lines.write_text(lines.read_text().replace('"ok"', '"dropped"'))
    assert (len(found := skytile.objects(tmp_path)), found.coverage) == (0, ())
