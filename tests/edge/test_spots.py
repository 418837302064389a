"""builtin:colour and builtin:warm, on made-up ground and on real."""

import cv2
import numpy as np
import pytest

import skytile
from benchmarks import spots as benchmark
from benchmarks.planting import BRIGHT, holds_centre, planted
from skytile_edge.detectors.heat import heat_of, is_thermal
from skytile_edge.frame import Frame
from skytile_edge.pose import Lens, Pose
from tests.paths import HIT_UAV, SHARED
from tests.swept import Flight, Leg, ground

PLACES = [(100, 120), (330, 260), (560, 400)]
RED, BLUE = (40, 40, 200), (190, 90, 40)


def grass(width=640, height=512):
    return (ground()[:height, :width] * (0.35, 0.9, 0.6)).astype(np.uint8)


def warm_ground(places=PLACES, radius=4):
    image = ground()[:512, :640, 0] // 2 + 30
    for place in places:
        cv2.ellipse(image, place, (radius, radius * 3 // 2), 0, 0, 360, 220, -1)
    return image


def middles(found):
    return sorted(((found.xyxy[:, :2] + found.xyxy[:, 2:]) / 2).tolist())


def as_jpeg(image):
    return cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 90])[1], cv2.IMREAD_COLOR)


FORMS = {
    "white-hot": lambda grey: grey,
    "black-hot": lambda grey: 255 - grey,
    "counts": lambda grey: grey.astype(np.uint16) * 3 + 7000,
    "inferno": lambda grey: as_jpeg(cv2.applyColorMap(grey, cv2.COLORMAP_INFERNO)),
    "jet": lambda grey: as_jpeg(cv2.applyColorMap(grey, cv2.COLORMAP_JET)),
    "red-hot": lambda grey: np.where(grey[..., None] > 200, np.uint8([0, 0, 255]), grey[..., None]),
}


@pytest.mark.parametrize("form", FORMS)
def test_warm_spots_in_every_form_of_thermal_picture(form):
    found = skytile.load("builtin:warm")(FORMS[form](warm_ground()))
    assert found.labels[:3] == ["warm spot"] * 3
    assert np.allclose(middles(found[found.score > 0.5]), PLACES, atol=2)


@pytest.mark.parametrize(("name", "image"), [("warm", warm_ground([])), ("colour", grass())])
def test_empty_ground_gives_few_finds_and_only_weak_ones(name, image):
    found = skytile.load(f"builtin:{name}")(image)
    assert len(found) <= 3 and (found.score < 0.33).all()


@pytest.mark.parametrize("name", ["warm", "colour"])
@pytest.mark.parametrize("size", [(1, 1), (3, 40), (17, 9), (33, 2000)])
def test_a_blank_or_tiny_frame_has_no_finds(name, size):
    assert len(skytile.load(f"builtin:{name}")(np.full((*size, 3), 90, np.uint8))) == 0


def test_a_car_that_its_windows_cut_in_three_is_one_find():
    image = grass(1280, 720)
    cv2.rectangle(image, (300, 300), (370, 328), RED, -1)
    for left in (318, 350):
        cv2.rectangle(image, (left, 300), (left + 7, 328), (50, 50, 50), -1)
    found = skytile.load("builtin:colour", conf=0.3)(image)
    assert found.labels == ["unusual colour"]
    assert np.allclose(found.xyxy, [300, 300, 370, 328], atol=4)


def test_a_red_roof_does_not_hide_a_red_jacket():
    image = cv2.circle(cv2.rectangle(grass(1280, 720), (10, 10), (100, 150), RED, -1), (900, 500), 4, RED, -1)
    assert holds_centre(np.array([[895, 495, 905, 505]]), skytile.load("builtin:colour")(image).xyxy).any()


def test_a_team_in_the_same_jackets_is_found_to_the_last():
    image, places = grass(), [(x, y) for x in range(50, 600, 97) for y in range(50, 500, 83)]
    for place in places:
        cv2.circle(image, place, 5, RED, -1)
    found = skytile.load("builtin:colour")(image)
    assert np.allclose(middles(found[found.score > 0.4]), places, atol=2)


def test_a_score_does_not_depend_on_what_else_is_found():
    detector, alone = (
        skytile.load("builtin:colour", conf=0.3),
        cv2.circle(grass(), PLACES[0], 4, (110, 150, 200), -1),
    )
    weak, (strong, beside) = (
        detector(alone).score[0],
        detector(cv2.circle(alone, PLACES[1], 4, RED, -1)).score,
    )
    assert strong > beside == pytest.approx(weak, abs=0.01)


@pytest.mark.parametrize(
    ("colour", "first"), [("red", 0), ("Dark Blue", 1), ("#2050c0", 1), ("green, blue", 1)]
)
def test_the_colour_that_the_crew_knows_comes_first_even_in_shade(colour, first):
    image = grass()
    for at, paint in enumerate((RED, BLUE)):
        cv2.circle(image, PLACES[at], 4, [c // 2 for c in paint] if at == first else paint, -1)
    assert np.allclose(
        middles(skytile.load("builtin:colour", colour=colour)(image)[0]), PLACES[first], atol=2
    )


@pytest.mark.parametrize(
    ("height_m", "magnification"), [(None, 1), (40, 0.5), (80, 1), (-3, 1), (0.1, 1 / 3)]
)
def test_the_targets_size_follows_the_pose(height_m, magnification):
    pose = Pose(height_m=height_m, pitch_deg=90, lens=Lens(1067, 1067, 320, 256))
    frame = Frame(0, "a.jpg", 0, cv2.cvtColor(warm_ground(radius=8), cv2.COLOR_GRAY2BGR), pose=pose)
    ((_, found),) = skytile.stream("builtin:warm", [frame])
    assert found.magnification == pytest.approx(magnification, abs=0.01)


def test_a_size_that_is_given_finds_what_is_too_large_for_the_default():
    image = warm_ground(radius=20)
    assert np.allclose(middles(skytile.load("builtin:warm", target_px=48)(image)[:3]), PLACES, atol=4)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["builtin:hot"], "The built-in detectors are builtin:colour, builtin:warm, builtin:thermal"),
        (["builtin:warm", "--colour", "red"], "--colour does not apply to builtin:warm"),
        (["builtin:colour", "--tiles", "2x2"], "--tiles does not apply to builtin:colour"),
        (["builtin:colour", "--colour", "reddish"], "Give a colour's name"),
        (["builtin:thermal", "--target-px", "9"], "--target-px is for builtin:colour and builtin:warm"),
        (["builtin:colour", "--deadline-ms", "9"], "Add --sweep"),
        (["builtin:warm"], "a.jpg is an ordinary colour photo"),
    ],
)
def test_mistakes_are_named(cli, tmp_path, words, message):
    cv2.imwrite(str(tmp_path / "a.jpg"), grass())
    done = cli("run", words[0], tmp_path / "a.jpg", "--out", tmp_path / "run", *words[1:])
    assert (done.code, message in done.err) == (2, True), done.err


def test_a_damaged_frame_does_not_stop_a_thermal_run():
    frames = [Frame(0, "a.jpg", 0, grass(), damaged=True), Frame(1, "b.jpg", 1, as_jpeg(warm_ground()))]
    assert len(list(skytile.stream("builtin:warm", frames))) == 2


def test_snow_with_one_jacket_is_not_taken_for_thermal():
    snow = cv2.cvtColor(warm_ground([]), cv2.COLOR_GRAY2BGR)
    assert is_thermal(snow) and not is_thermal(cv2.circle(snow, (50, 50), 3, RED, -1))


def test_they_bench_and_are_not_exported(cli, tmp_path):
    assert cli("bench", "Builtin:Color", "--frames", 2, "--json").json["backend"] == "opencv"
    assert "whole frame" in cli("bench", "builtin:colour", "--frames", 2).out
    assert "has no network" in cli("export", "builtin:warm", "--out", tmp_path / "b").err


def test_they_sweep_and_locate(tmp_path):
    targets = [(-10, 5, 1), (12, 30, 1), (0, 60, 1)]
    flight = Flight([Leg(8, ahead_m=8)], targets=lambda t: targets)
    frames = (Frame(at, f"{at}.jpg", at / 10, flight.image(at), pose=flight.poses[at]) for at in range(80))
    log = skytile.run("builtin:colour", frames, tmp_path / "run", sweep=True)
    assert sum(line.status == "ok" for line in log) < 40
    found = skytile.objects(log)
    assert found.counts == {"unusual colour": 3} and all(each.lat for each in found)


@pytest.mark.shared
def test_every_real_colour_photo_is_refused_and_a_real_rainbow_is_read():
    data = SHARED / "data"
    for path in [
        *data.glob("geo/brighton/*.JPG"),
        *data.glob("aero*/JPEG*/*"),
        *data.glob("aerial-cars/images/*3.jpg"),
    ]:
        with pytest.raises(skytile.InputError, match="ordinary colour photo"):
            heat_of(cv2.imread(str(path)))
    rainbow = cv2.imread(str(data / "geo/dji-thermal/DJI_H20T.jpg"))
    heat = heat_of(rainbow).astype(int)
    # A magenta tree, a blue lawn and a cyan wall lie in that order in the palette, but not in brightness.
    steps = np.diff(
        [np.median(heat[y - 4 : y + 4, x - 4 : x + 4]) for x, y in ((530, 220), (200, 310), (70, 130))]
    )
    assert (steps > 0).all() or (steps < 0).all()


@pytest.mark.shared
def test_three_quarters_of_real_people_are_among_the_best_warm_spots():
    assert benchmark.warm_people(HIT_UAV / "images", HIT_UAV / "coco.json").found >= 0.75


@pytest.mark.shared
def test_clothing_in_real_forest_with_few_false_finds():
    detector, random, found, false = skytile.load("builtin:colour"), np.random.default_rng(5), [], []
    for forest in benchmark.forests(SHARED / "data/geo/brighton"):
        image, patches = planted(forest, BRIGHT, 9, random)
        found += (
            holds_centre(np.array([each.xyxy for each in patches]), detector(image).xyxy).any(axis=1).tolist()
        )
        false.append(len(detector(forest)))
    assert np.mean(found) >= 0.9 and np.mean(false) <= 2


@pytest.mark.shared
@pytest.mark.slow
@pytest.mark.parametrize("way", ["track", "sweep"])
def test_the_real_wakeboarder_is_among_the_best_three_objects(tmp_path, way):
    assert benchmark.rank_of_target(SHARED / "data/uav123/wakeboard10.mp4", tmp_path, **{way: True}) <= 3
