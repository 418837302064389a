"""Ground that is not at the take-off point's level, with a terrain file and without."""

import re
import shutil

import numpy as np
import pytest

import skytile
from benchmarks.positions import object_errors, read_points, run_on_points
from benchmarks.surveys import Shot, degrees, hills, lanes, pose_errors, scattered, write_hills, write_run
from tests.ground.worlds import (
    CAMERA,
    LANDS,
    covered_m2,
    each_photo_is_matched_once,  # noqa: F401
    errors_of,
    on_land,
    rewrite,
)
from tests.paths import SHARED

BRIGHTON = SHARED / "data" / "geo" / "brighton"


@pytest.fixture
def random():
    return np.random.default_rng(0)


def radius_m(found):
    return np.median([each.radius_m for each in found])


def test_a_steady_error_of_the_gps_is_inside_the_radius(tmp_path, random):
    shots, targets = lanes(3, 150, 15, 35, up=60, **CAMERA), scattered(random, 17, 0, (70, 135), 10)
    write_run(
        tmp_path / "run", shots, np.add(pose_errors(random, 30), (1.4, 1.4, 0, 0, 0, 0)), targets, random
    )
    found = skytile.objects(tmp_path / "run")
    assert (errors_of(found, targets)[0].inside, len(found), radius_m(found) < 5) == (1, len(targets), True)


def test_the_radius_allows_for_unseen_ground_until_overlap_shows_it(tmp_path, random):
    shots = lanes(2, 160, 20, 40, up=100, down=55, **CAMERA)
    targets = on_land(scattered(random, 90, (-40, 30), (80, 200), 12), hills)
    for name, own in (("one", shots[2:3]), ("all", shots)):
        write_run(tmp_path / name, own, pose_errors(random, len(own)), targets, random)
    one, every = (skytile.objects(tmp_path / name) for name in ("one", "all"))
    truth = targets[shots[2].project(targets)[1]]
    misses = np.array([errors_of([each], truth[at : at + 1])[0] for at, each in enumerate(one)])[..., 0]
    assert misses[:, 0].max() > 15 and (misses[:, 0] < misses[:, 1]).all()
    assert errors_of(every, targets)[0].inside > 0.9 and radius_m(every) < radius_m(one) / 4
    assert ["showed how high" in "".join(each.warnings) for each in (one, every)] == [True, False]


@pytest.mark.parametrize("count", [40, pytest.param(500, marks=pytest.mark.slow)])
def test_more_photos_from_one_hover_do_no_harm(tmp_path, random, count):
    targets = scattered(random, 17, (-27, -19), (27, 19), 4)
    errors = random.normal(0, (0.5, 0.5, 0, 0.5, 0, 0), (count, 6))
    write_run(tmp_path / "run", [Shot(0, 0, 60, **CAMERA)] * count, errors, targets, random)
    found = skytile.objects(tmp_path / "run")
    assert [each.sightings for each in found] == [count] * len(targets)
    assert errors_of(found, targets)[0].error_m.max() < 1


@pytest.mark.parametrize("weather_m", [0, 12, -40], ids=lambda m: f"altitudes {m} m off")
def test_two_take_off_heights_in_one_folder(tmp_path, random, weather_m):
    shots = [
        *lanes(2, 180, 15, 35, up=60, down=45, **CAMERA),
        *lanes(2, 180, 15, 35, up=85, down=45, **CAMERA),
    ]
    targets, errors = scattered(random, 17, (-10, 50), (45, 130), 12), pose_errors(random, 48)
    errors[24:, 2] -= 25

    def with_altitude(line):
        line["pose"]["altitude_m"] += 400 + (25 + weather_m if line["index"] >= 24 else 0)
        return line

    write_run(tmp_path / "run", shots, errors, targets, random)
    found = skytile.objects(rewrite(tmp_path / "run", with_altitude))
    assert (len(found), errors_of(found, targets)[0].inside) == (len(targets), 1)


@pytest.mark.shared
@pytest.mark.slow
def test_two_take_offs_in_real_photos(toy_bundle, tmp_path):
    card = shutil.copytree(BRIGHTON, tmp_path / "card", copy_function=shutil.copyfile)
    for path in card.glob("DJI_003*.JPG"):
        path.write_bytes(path.read_bytes().replace(b'RelativeAltitude="+40.', b'RelativeAltitude="+25.'))
    points, counts = read_points(BRIGHTON / "points.csv"), []
    for name, photos in (("one", BRIGHTON), ("two", card)):
        run_on_points(toy_bundle, photos, points, tmp_path / name)
        errors, found = object_errors(tmp_path / name, points)
        assert (len(found), errors.inside) == (pytest.approx(93, rel=0.05), 1)
        counts.append(covered_m2(found))
    assert counts[1] == pytest.approx(counts[0], rel=0.03)


@pytest.fixture
def over_hills(tmp_path, random):
    """The aircraft took off at the origin, which its own datum has at 400 m."""

    def fly(shots):
        targets = on_land(scattered(random, 60, (-40, 30), (80, 200), 12), hills)
        write_run(tmp_path / "run", shots, pose_errors(random, len(shots)), targets, random)
        return rewrite(tmp_path / "run", lambda line: line | {"pose": raised(line["pose"])}), targets

    def raised(pose):
        return pose | {"altitude_m": pose["altitude_m"] + 400}

    return fly


@pytest.mark.ground
@pytest.mark.parametrize("datum_m", [0, 46, -125])
@pytest.mark.parametrize("shown_by", ["overlap", "take-off"])
def test_terrain_on_any_datum(over_hills, tmp_path, datum_m, shown_by):
    shots = lanes(2, 160, 20, 40, up=100, down=55, **CAMERA)
    run, targets = over_hills(shots if shown_by == "overlap" else [Shot(0, 0, 0, down=0), shots[2]])
    rewrite(run, lambda line: line if line["pose"]["height_m"] > 9 else landed(line))
    found = skytile.objects(
        run, terrain=write_hills(tmp_path / "a.tif", "EPSG:32632", 700, 300, base_m=400 + datum_m)
    )
    errors = errors_of(found, targets)[0]
    assert errors.inside > 0.9 and np.median(errors.error_m) < 5 and np.median(errors.radius_m) < 12


def landed(line):
    return line | {"boxes": [], "pose": line["pose"] | {"height_m": 0, "altitude_m": 400}}


@pytest.mark.ground
@pytest.mark.parametrize("datum_m", [0, 46])
def test_one_photo_on_terrain_whose_datum_nothing_shows(over_hills, tmp_path, datum_m):
    shot = Shot(0, 40, 100, down=55, **CAMERA)
    run, targets = over_hills([shot])
    flat = skytile.objects(run)
    found = skytile.objects(
        run, terrain=write_hills(tmp_path / "a.tif", "EPSG:32632", 700, 300, base_m=400 + datum_m)
    )
    truth = targets[shot.project(targets)[1]]
    assert all(errors_of([each], truth[at : at + 1])[0].inside for at, each in enumerate(found))
    assert radius_m(found) < radius_m(flat)


@pytest.mark.ground
def test_a_terrain_that_has_gone_is_an_error(cli, over_hills, tmp_path):
    run, _ = over_hills([Shot(0, 40, 100)])
    skytile.objects(run, terrain=(path := write_hills(tmp_path / "a.tif", "EPSG:32632", 700, 50, base_m=400)))
    before = (run / "objects/map.geojson").read_bytes()
    other = write_hills(tmp_path / "b.tif", "EPSG:32632", 50, 30, origin=(47.2, 8))
    assert "no heights under this flight" in cli("objects", run, "--terrain", other).err
    path.unlink()
    done = cli("objects", run)
    assert (done.code, "a.tif, is not there" in done.err) == (2, True)
    assert (run / "objects/map.geojson").read_bytes() == before
    assert cli("objects", run, "--terrain", "none").code == cli("objects", run).code == 0


def test_a_video_over_a_valley_has_no_movers(tmp_path, random):
    shots = lanes(2, 150, 2, 35, up=60, **CAMERA)
    targets = on_land(scattered(random, 12, (-20, 10), (55, 140), 10), LANDS["valley"])
    write_run(tmp_path / "run", shots, pose_errors(random, 150, 0.99), targets, random, fps=5)
    found = skytile.objects(tmp_path / "run")
    assert ([each.path for each in found], errors_of(found, targets)[0].inside) == ([()] * len(targets), 1)


@pytest.mark.parametrize("height_m", [8, -10])
def test_a_video_from_a_ridge(tmp_path, random, height_m):
    shots = lanes(2, 100, 2, 30, up=height_m)
    targets = on_land(
        scattered(random, 17, (-20, 0), (50, 100), 8), lambda east, north: 0 * east + height_m - 40
    )
    write_run(tmp_path / "run", shots, pose_errors(random, 100, 0.99), targets, random, fps=5)
    found = skytile.objects(tmp_path / "run")
    assert ([each.path for each in found], errors_of(found, targets)[0].inside) == ([()] * len(targets), 1)


@pytest.mark.shared
@pytest.mark.slow
@pytest.mark.parametrize(
    ("photos", "height"), [("*", b"+08."), ("DJI_003*", b"-05.")], ids=["all", "a strip"]
)
def test_real_photos_from_a_ridge(toy_bundle, tmp_path, photos, height):
    card = shutil.copytree(BRIGHTON, tmp_path / "card", copy_function=shutil.copyfile)
    for path in card.glob(f"{photos}.JPG"):
        path.write_bytes(re.sub(rb'(RelativeAltitude=")\+\d\d\.', rb"\1" + height, path.read_bytes()))
    run_on_points(toy_bundle, card, points := read_points(BRIGHTON / "points.csv"), tmp_path / "run")
    errors, found = object_errors(tmp_path / "run", points)
    assert (len(found), errors.inside) == (pytest.approx(93, rel=0.05), 1)


def test_a_barometers_drift_that_nothing_shows_is_inside_the_radius(tmp_path, random):
    def drifted(line):
        line["pose"]["altitude_m"] += 30 * (line["index"] >= 2)
        return line

    shots, targets = [Shot(0, 0), Shot(100, 0)] * 2, np.array([[25, 5, 0], [80, -8, 0]])
    write_run(tmp_path / "run", shots, pose_errors(random, 4), targets, random)
    assert errors_of(skytile.objects(rewrite(tmp_path / "run", drifted)), targets)[0].inside == 1


def test_a_hover_does_not_raise_what_the_rest_of_a_slow_video_must_show(tmp_path, random):
    shots = [Shot(0, 0, 30)] * 40 + lanes(1, 300, 13, 30, up=30)
    targets = scattered(random, 17, (-20, 30), (20, 280), 10)
    write_run(tmp_path / "run", shots, pose_errors(random, len(shots), 0.99), targets, random, fps=1)
    assert errors_of(skytile.objects(tmp_path / "run"), targets)[1] == len(targets)


@pytest.mark.ground
def test_a_folder_of_terrain_holds_from_anywhere_and_a_new_tile_is_read(tmp_path, random, monkeypatch):
    shots = [Shot(east, 0, 130, down=60) for east in (0, 2000)]
    write_run(tmp_path / "run", shots, np.zeros((2, 6)), np.array([(0, 70, 0), (2000, 70, 0)]), random)
    (tmp_path / "dem").mkdir()
    write_hills(tmp_path / "dem/a.tif", "EPSG:32632", 300, 100)
    monkeypatch.chdir(tmp_path)
    assert [each.lat is None for each in skytile.objects("run", terrain="dem")] == [False, True]
    monkeypatch.chdir(tmp_path / "run")
    write_hills(tmp_path / "dem/b.tif", "EPSG:4326", 300, 100, degrees(np.array([(2000, 0)]))[0].tolist())
    assert [each.lat is None for each in skytile.objects(".")] == [False, False]
