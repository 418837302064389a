"""From a card to one map, day after day."""

import json
import os
import shutil
import subprocess
import sys
import time
import zipfile
from contextlib import nullcontext
from dataclasses import replace

import cv2
import numpy as np
import PIL.Image
import pytest

import skytile
from benchmarks import rig
from benchmarks.photos import write_photo
from benchmarks.plain_video import Leg, PlainVideo
from benchmarks.surveys import degrees
from skytile.searching import runs
from skytile.searching.search import Search
from skytile_edge.builtin import THERMAL_FILE
from skytile_edge.sources.image_files import read_image
from skytile_ground.options import SearchOptions
from skytile_ground.review.reviews import Change
from skytile_ground.search.folder import SearchFolder
from skytile_study.learning.from_reviews import reviewed_flight, reviewed_runs
from tests.flights import wait_until
from tests.paths import SHARED
from tests.search.cards import (
    GROUND,
    PEOPLE,
    PLANE,
    contents,
    in_colour,
    listing,
    near,
    review,
    sortie,
    waypoints,
)

MAPS = "finds.gpx", "finds.kml", "finds.kmz", "finds.geojson", "finds.csv", "report.html"


@pytest.fixture(scope="module")
def monday(tmp_path_factory):
    """A search of one lane with both cameras. Its card has been taken out."""
    folder = tmp_path_factory.mktemp("monday")
    sortie().write(folder / "card/DCIM/100MEDIA")
    before = contents(folder / "card")
    found = skytile.search(folder / "card", folder / "search")
    assert contents(folder / "card") == before
    (folder / "card").rename(folder / "taken out")
    return folder, found


@pytest.fixture
def search(monday, tmp_path):
    return shutil.copytree(monday[0] / "search", tmp_path / "search")


def detectors(search):
    return sorted(path.name[4:] for path in (search / "runs").iterdir())


def test_each_camera_gets_its_detectors_and_a_person_is_one_object(monday):
    folder, found = monday
    assert detectors(folder / "search") == [
        "thermal-photos-thermal",
        "thermal-photos-warm",
        "wide-photos-colour",
    ]
    best = found.objects[:5]
    assert all({"wide, builtin:colour", "thermal, builtin:warm"} <= set(each.found_by) for each in best)
    gps_error = np.mean([PLANE.to_xy(each.lat, each.lon) for each in best] - PEOPLE[:5], axis=0)
    assert [len(near(found, place + gps_error, 1)) for place in PEOPLE[:5]] == [1] * 5 and len(found) == 5
    assert [each.score for each in found] == sorted((each.score for each in found), reverse=True)
    assert list(waypoints(folder / "search/finds.gpx")) == [each.name for each in found]
    assert (found.warnings, best[0].taken[:16]) == ((), "2026-05-01 10:00")
    assert all(row["runs"] for row in listing(folder / "search").values())


def test_the_files_to_hand_over(monday):
    folder, found = monday
    first = found.objects[0]
    with zipfile.ZipFile(folder / "search/finds.kmz") as file:
        assert file.read(f"files/{first.id}.jpg") == first.crop.read_bytes()
        assert f'img src="files/{first.id}.jpg"' in file.read("doc.kml").decode()
    assert min(cv2.imread(str(first.crop)).shape[:2]) > 100
    marker = json.loads((folder / "search/finds.geojson").read_text())["features"][0]["properties"]
    assert (marker["title"], marker["marker-symbol"], marker["description"][:6]) == (
        first.name,
        "point",
        "Within",
    )
    page = (folder / "search/report.html").read_text()
    assert page.count('<article class="find">') == len(found) and "32T MT" in page and "://" not in page


def test_a_second_day_changes_no_number_review_or_crop(monday, search, tmp_path):
    kept, gone = monday[1].objects[:2]
    review(search, kept.id, verdict="accepted", note="red jacket")
    review(search, gone.id, verdict="rejected")
    logs, crops = contents(search / "runs", "predictions.jsonl"), contents(search / "crops", "*.jpg")
    sortie((0, 40), day=2).write(tmp_path / "card/DCIM/101MEDIA")
    shutil.copytree(monday[0] / "taken out/DCIM/100MEDIA", tmp_path / "card/DCIM/renamed")
    found = skytile.search(tmp_path / "card", search)

    assert contents(search / "runs", "predictions.jsonl").items() > logs.items()
    assert sum(len(list(skytile.RunLog(run))) for run in (search / "runs").iterdir()) == 3 * (4 + 8)
    assert contents(search / "crops", "*.jpg").items() > crops.items()
    by_number = {each.id: each for each in found}
    assert (by_number[kept.id].review, by_number[kept.id].note, gone.id in by_number) == (
        "accepted",
        "red jacket",
        False,
    )
    assert len(in_colour(found)) == len(PEOPLE) - 1
    for before in monday[1].objects[2:5]:
        after = by_number[before.id]
        assert after.sightings > before.sightings and after.crop.name == before.crop.name
    written = {name: (search / name).read_bytes() for name in MAPS}
    assert (
        skytile.search(tmp_path / "card", search).objects == found.objects == skytile.objects(search).objects
    )
    assert {name: (search / name).read_bytes() for name in MAPS} == written


def test_a_rejection_does_not_hide_somebody_else_who_is_there_the_next_day(tmp_path):
    sortie(people=PEOPLE[:1], error=0).write(tmp_path / "a", "W")
    (litter,) = skytile.search(tmp_path / "a", tmp_path / "search")
    review(tmp_path / "search", litter.id, verdict="rejected")
    sortie(day=2, people=np.array([(999, 0)] * 3 + [PEOPLE[0]]), error=0).write(tmp_path / "b", "W")
    (person,) = skytile.search(tmp_path / "b", tmp_path / "search")
    assert (person.id, person.review, len(near([person], PEOPLE[0], 1))) == (litter.id + 1, None, 1)


@pytest.mark.parametrize(("first", "verdict"), [("T", "rejected"), ("T", None), ("W", None)])
def test_a_warm_person_is_not_taken_for_what_lay_there_the_day_before(tmp_path, first, verdict):
    sortie(people=PEOPLE[1:2], error=0).write(tmp_path / "a", first)
    (stone,) = near(skytile.search(tmp_path / "a", tmp_path / "search"), PEOPLE[1], 1)
    review(tmp_path / "search", stone.id, verdict=verdict)
    sortie(day=2, people=PEOPLE[1:2] + np.array((3, 0)), error=0).write(tmp_path / "b", "T")
    (person,) = near(skytile.search(tmp_path / "b", tmp_path / "search"), PEOPLE[1] + (3, 0), 1)
    assert (person.id > stone.id, person.review) == (True, None)


def test_numbers_outlast_a_new_count_without_the_card(monday, search):
    found = skytile.objects(search, gps_error_m=4)
    for before, after in zip(
        *(sorted(in_colour(each), key=lambda at: at.id) for each in (monday[1], found)), strict=True
    ):
        assert (before.id, before.box) == (after.id, after.box) and after.radius_m > 1.5 * before.radius_m
    assert skytile.search([], search).objects == found.objects


@pytest.mark.parametrize("comes_back_as", ["card", "NO NAME", "card/DCIM"])
def test_a_card_that_is_pulled_out_is_said_to_be_unsearched_and_goes_on(
    cli, tmp_path, monkeypatch, comes_back_as
):
    sortie(length_m=150).write(tmp_path / "card/DCIM", "W")
    find = runs.features_of

    def pull(*given):
        if not (tmp_path / "out").exists():
            (tmp_path / "card").rename(tmp_path / "out")
        return find(*given)

    with monkeypatch.context() as patch:
        patch.setattr(runs, "features_of", pull)
        done = cli("search", tmp_path / "card", "--out", tmp_path / "search")
    assert (done.code, "taken out" in done.err) == (1, True)
    assert "Not yet searched to the end" in (tmp_path / "search/finds.gpx").read_text()
    (tmp_path / "out").rename(tmp_path / comes_back_as.partition("/")[0])
    found = skytile.search(tmp_path / comes_back_as, tmp_path / "search")
    logs = map(skytile.RunLog, (tmp_path / "search/runs").iterdir())
    assert sorted(line.frame[-10:-6] for log in logs for line in log if line.status == "ok") == [
        f"{at:04d}" for at in range(1, 12)
    ]
    assert sum(each.score > 0.5 for each in found) == 5
    assert not any("Not yet" in text for text in found.warnings)


@pytest.mark.slow
def test_killed_at_any_moment_it_ends_the_same(tmp_path):
    sortie((0, 40), length_m=75).write(tmp_path / "card")
    PlainVideo(GROUND, [Leg(8, 8)], size=(960, 540), fps=10).write(tmp_path / "card/DJI_0100.MP4")
    command = [sys.executable, "-m", "skytile", "search", "../card", "--out", "search"]
    for name in ("whole", "killed"):
        (tmp_path / name).mkdir()
    start = time.monotonic()
    subprocess.run(command, cwd=tmp_path / "whole", check=True, capture_output=True)
    # Each try is let live until the folder has gained a few more files.
    random, kills, took_s = np.random.default_rng(0), 0, time.monotonic() - start
    while True:
        enough = len(list((tmp_path / "killed").rglob("*"))) + random.integers(3, 25)
        with subprocess.Popen(command, cwd=tmp_path / "killed", stdout=subprocess.DEVNULL) as process:
            while (
                process.poll() is None
                and sum(len(names) + len(folders) for _, folders, names in os.walk(tmp_path / "killed"))
                < enough
            ):
                time.sleep(took_s / 1000)
            process.kill()
        if process.returncode >= 0:
            break
        kills += 1
    assert (process.returncode, kills > 5) == (0, True)
    for pattern in (*MAPS, "crops/*.jpg", "numbers.jsonl", "*.zip"):
        assert contents(tmp_path / "killed", pattern) == contents(tmp_path / "whole", pattern), pattern


def test_a_model_of_ones_own_goes_only_to_its_cameras_and_is_kept(cli, toy_onnx, tmp_path):
    heat = shutil.copy(THERMAL_FILE, tmp_path / "heat.onnx")
    for day in (1, 2):
        sortie(day=day, length_m=0).write(tmp_path / f"card{day}")
    done = cli(
        "search",
        tmp_path / "card1",
        "--out",
        tmp_path / "search",
        "--model",
        heat,
        "--model",
        f"Wide={toy_onnx}",
    )
    assert (
        done.code == 0
        and "heat.onnx will search 1 thermal photo." in done.out
        and "will take about" in done.out
    )
    assert cli("search", tmp_path / "card2", "--out", tmp_path / "search", "--json").json["objects"]
    own = [name for name in detectors(tmp_path / "search") if name.endswith("onnx")]
    assert own == ["thermal-photos-heat-onnx"] * 2 + [f"wide-photos-{toy_onnx.stem}-onnx"] * 2
    done = cli("search", tmp_path / "card2", "--out", tmp_path / "search", "--model", toy_onnx)
    assert "will search colour and thermal pictures alike" in done.err


@pytest.mark.parametrize(
    ("ground", "people", "cameras"),
    [(GROUND // 10, PEOPLE[:5], "W"), (np.full_like(GROUND, 200), PEOPLE[:0], "WT")],
    ids=["night", "fog"],
)
def test_pictures_that_show_nothing_search_no_ground(tmp_path, ground, people, cameras):
    replace(sortie(people=people, noise=1), ground=ground).write(tmp_path / "card", cameras)
    found = skytile.search(tmp_path / "card", tmp_path / "search")
    assert (found.coverage, len(found)) == ((), len(people))
    assert any("4 frames" in text and "showed too little" in text for text in found.warnings)


def test_a_stopped_search_hands_over_its_finds_so_far(tmp_path, monkeypatch):
    sortie().write(tmp_path / "card", "W")

    def stop(*given):
        raise KeyboardInterrupt

    monkeypatch.setattr(runs, "_keep_the_rest", stop)
    with pytest.raises(KeyboardInterrupt):
        skytile.search(tmp_path / "card", tmp_path / "search")
    assert len(waypoints(tmp_path / "search/finds.gpx")) == 5


def test_view_brings_the_finds_of_a_killed_search_into_its_files(tmp_path):
    sortie().write(tmp_path / "card", "W")
    with Search(tmp_path / "search", [tmp_path / "card"], SearchOptions()) as killed:
        runs.detect_files(killed.folder, killed.plan().jobs[0], lambda *_: nullcontext(lambda: None))
    with skytile.view(tmp_path / "search", serve=0):
        wait_until((tmp_path / "search/finds.gpx").exists)
    assert len(waypoints(tmp_path / "search/finds.gpx")) == 5


def test_a_photo_that_cannot_be_read_is_not_listed_as_searched(tmp_path):
    broken = sortie().write(tmp_path / "card", "W")[1]
    content = broken.read_bytes()
    broken.write_bytes(content[: content.rindex(b"\xff\xda") + 20])
    for _ in range(2):
        skytile.search(tmp_path / "card", tmp_path / "search")
        rows = [(row["runs"], row["why_not"][:10]) for row in listing(tmp_path / "search").values()]
        assert rows.pop(1) == ("", "unreadable") and rows == [("001-wide-photos-colour", "")] * 3


def test_a_flight_log_that_is_copied_late_puts_its_video_on_the_map(tmp_path):
    lane = rig.Lane(4, fps=5)
    (card := tmp_path / "card").mkdir()
    lane.film(card / "clip.mp4")
    assert not skytile.search(card, tmp_path / "search").coverage
    places = degrees(np.array([(0, lane.north_m(t)) for t in range(5)]))
    rows = [f"{t},{lat},{lon},{rig.HEIGHT_M},0,90,{rig.FOV_DEG}" for t, (lat, lon) in enumerate(places)]
    (card / "clip.csv").write_text("\n".join(["t,lat,lon,height_m,yaw_deg,pitch_deg,fov_deg", *rows]))
    found = skytile.search(card, tmp_path / "search")
    shutil.rmtree(card)
    for each in (found, skytile.objects(tmp_path / "search", reset=True)):
        assert [len(near(each, place, 1)) for place in lane.people(0)[1:4]] == [1] * 3
    assert len(detectors(tmp_path / "search")) == 1


def test_names_that_are_not_unicode(search, tmp_path):
    card = tmp_path / os.fsdecode(b"c\xe4")
    for path in sortie(day=2).write(card, "W"):
        path.rename(card / os.fsdecode(b"\xe4" + path.name.encode()))
    (card / os.fsdecode(b"\xe4.txt")).touch()
    assert len(skytile.search(card, search)) == len(skytile.objects(search)) == 5
    assert len(listing(search, 2)) == 5


@pytest.mark.slow
def test_subtitles_that_are_copied_late_put_their_video_on_the_map(tmp_path):
    (tmp_path / "card").mkdir()
    PlainVideo(GROUND, [Leg(8, 8)], size=(960, 540), fps=10).write(tmp_path / "card/DJI_0100.MP4")
    (subtitles,) = (each for each in (tmp_path / "card").iterdir() if each.suffix.lower() == ".srt")
    subtitles.rename(tmp_path / "late")
    assert not skytile.search(tmp_path / "card", tmp_path / "search").coverage
    (tmp_path / "late").rename(subtitles)
    assert skytile.search(tmp_path / "card", tmp_path / "search").coverage


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("card --out card/search", "only reads its card"),
        ("nowhere --out search", "does not exist"),
        ("empty --out search", "no photo or video"),
        ("--out search", "Give a card"),
        ("card --out search --model nothing.onnx", "--model none"),
        ("card --out search --model left=builtin:warm", "wide, zoom, colour or thermal"),
        ("card --out search --model wide=builtin:thermal", "is for thermal pictures"),
        ("card --out search --area card/a.JPG", "a.JPG is not"),
        ("card --out search --terrain nothing.tif", "is not there"),
        ("card --out mine", "is not skytile's"),
    ],
)
def test_a_mistake_is_told_before_any_work(cli, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    write_photo(tmp_path / "card/a.JPG")
    for name in ("empty", "mine"):
        (tmp_path / name).mkdir()
    (tmp_path / "mine/finds.csv").write_text("mine")
    before = sorted(tmp_path.rglob("*"))
    done = cli("search", *arguments.split())
    assert (done.code, message in done.err, sorted(tmp_path.rglob("*"))) == (2, True, before), done.err


def test_a_table_that_the_crew_edited_is_kept(search):
    (search / "finds.csv").write_text("team 2 went to 4")
    assert "was edited" in skytile.objects(search).warnings[-1]
    assert (search / "finds.csv").read_text() == "team 2 went to 4"


def test_several_runs_give_one_map(cli, tmp_path):
    folders = [tmp_path / "a", tmp_path / "b"]
    for day, (folder, easts) in enumerate(zip(folders, [(0,), (10, 40)], strict=True), 1):
        sortie(easts, day).write(tmp_path / f"card{day}", "W")
        skytile.run("builtin:colour", tmp_path / f"card{day}", folder)
    done = cli("objects", *folders, "--out", tmp_path / "all.kmz", "--json")
    assert sorted(len(each["found_by"]) for each in done.json["objects"]) == [1, 1, 2, 2, 2, 2, 2]
    assert len(zipfile.ZipFile(tmp_path / "all.kmz").namelist()) == 1 + len(PEOPLE)
    assert "one run at a time" in cli("objects", *folders, "--mot-out", tmp_path / "a.txt").err


@pytest.mark.report
def test_a_report_of_several_runs_or_of_a_search_has_one_map(monday, search, tmp_path):
    for inputs in (search, sorted((search / "runs").iterdir())):
        titles = skytile.report(inputs, tmp_path / "a.html", force=True)
        assert sum(title.startswith("Map") for title in titles) == 1
        assert (tmp_path / "a.html").read_text().count('<article class="find">') == len(monday[1])


def test_marks_and_redrawn_boxes_are_labels(tmp_path):
    sortie(people=PEOPLE[:1], length_m=0, error=0).write(tmp_path / "card", "W")
    (found,) = skytile.search(tmp_path / "card", tmp_path / "search")
    ((part, _, view),) = SearchFolder(tmp_path / "search").saved().members[found.id]
    wider = tuple(np.add(found.box, (-4, -4, 40, 4)).tolist())
    part.reviewer.change([view], Change(verdict="accepted", box=wider))
    part.reviewer.mark(0, (500 + 173.3, 375, 500 + 173.3, 375), "dog")
    mark, redrawn = skytile.objects(tmp_path / "search")
    assert (mark.id, mark.class_name, mark.marked, len(near([mark], (10, 0), 0.1))) == (2, "dog", True, 1)
    assert mark.box[2] - mark.box[0] == pytest.approx(17.3, abs=0.2) and mark.crop.exists()
    assert redrawn.box == wider and near([redrawn], PEOPLE[0] + (18 / 17.33, 0), 0.3)

    (run,) = reviewed_runs(tmp_path / "search")
    (frame,) = reviewed_flight(run).frames
    assert (frame.xyxy.tolist(), frame.classes) == ([list(wider), list(mark.box)], ["unusual colour", "dog"])
    skytile.objects(run, coco_out=tmp_path / "a.json")
    assert len(json.loads((tmp_path / "a.json").read_text())["annotations"]) == 2
    skytile.run("builtin:colour", tmp_path / "card", run, force=True, conf=0.3)
    assert [each.box for each in skytile.objects(run)] == [wider, mark.box]


@pytest.mark.slow
@pytest.mark.shared
def test_a_card_of_real_photos(tmp_path):
    """The thermal twins are the same photos in grey, with whatever is vivid made bright."""
    folder = tmp_path / "card/DCIM/100MEDIA"
    folder.mkdir(parents=True)
    for path in sorted((SHARED / "data/geo/brighton").glob("*.JPG")):
        shutil.copyfile(path, folder / f"{path.stem}_W.JPG")
        with PIL.Image.open(path) as photo:
            heat = (0.6 * np.mean(photo, axis=2) + 1.5 * np.ptp(photo, axis=2)).clip(0, 255).astype(np.uint8)
            twin = PIL.Image.fromarray(heat).resize((640, 360))
            twin.save(folder / f"{path.stem}_T.JPG", exif=photo.getexif(), xmp=photo.info["xmp"])
    for name in (
        "geo/dji-thermal/DJI_H20T.jpg",
        "geo/brighton/points.csv",
        "aerial-cars/images/DJI_0010.JPG",
    ):
        shutil.copyfile(SHARED / "data" / name, tmp_path / "card" / name.rpartition("/")[2])
    PlainVideo(read_image(folder / "DJI_0030_W.JPG"), [Leg(10, 8), Leg(4, 4, 22)]).write(
        folder / "DJI_0040.MP4"
    )
    found, files = skytile.search(tmp_path / "card", tmp_path / "search"), listing(tmp_path / "search")
    assert [files[name]["camera"] for name in ("DJI_H20T.jpg", "DJI_0010.JPG", "points.csv")] == [
        "thermal",
        "wide",
        "",
    ]
    (red_car,) = (
        each for each in found if each.lat and abs(each.lat - 46.84255) + abs(each.lon + 91.993414) < 1.5e-5
    )
    assert {text.partition(",")[0] for text in red_car.found_by} == {"wide", "thermal"}
    assert sum(each.frame.startswith("DJI_0040") and each.lat is not None for each in found) > 10
