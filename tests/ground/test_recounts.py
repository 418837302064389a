"""A crew counts, reviews and counts again, while the card is taken out or another takes its place."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
import pytest

import skytile
from benchmarks.photos import write_photo
from benchmarks.positions import read_points, run_on_points
from skytile_edge.sources.arrays import open_arrays
from skytile_ground.review.reviewer import Reviewer
from skytile_ground.saved import folder
from tests.flights import wait_until
from tests.ground.worlds import each_photo_is_matched_once  # noqa: F401
from tests.paths import SHARED
from tests.toys import scene
from tests.videos import write_video
from tests.viewer.runs import FRAMES, Client, judge, line_of, saved_count, say, write_run

BRIGHTON = SHARED / "data" / "geo" / "brighton"
NAMES = [f"DJI_{number:04d}.JPG" for number in range(18, 23)]


@pytest.fixture
def card(toy_bundle, tmp_path):
    """It has been run, into `run` beside it."""
    (tmp_path / "card").mkdir()
    for name in NAMES:
        shutil.copyfile(BRIGHTON / name, tmp_path / "card" / name)
    points = read_points(BRIGHTON / "points.csv")
    run_on_points(toy_bundle, tmp_path / "card", points, tmp_path / "run")
    return tmp_path / "card"


def places(found):
    return [(each.id, each.lat, each.lon, each.radius_m) for each in found]


@pytest.mark.shared
def test_a_count_needs_no_card_once_it_has_been_made(card, tmp_path):
    first = skytile.objects(run := tmp_path / "run")
    crops = [each.crop.read_bytes() for each in first]
    card.rename(tmp_path / "out")
    say(Reviewer(run, count := saved_count(run)), count.views[4], "accepted")
    accepted = skytile.objects(run, accepted=True)
    assert (places(accepted), accepted.unreviewed) == (places(first)[3:4], len(first) - 1)
    again = skytile.objects(run)
    assert (places(again), again.warnings) == (places(first), ())
    assert [each.crop.read_bytes() for each in again] == crops
    shutil.rmtree(run / "objects")
    assert places(skytile.objects(run)) != places(first)


@pytest.mark.shared
def test_another_cards_photos_are_not_taken_for_the_runs(card, tmp_path):
    own = card.rename(tmp_path / "own")
    alone = skytile.objects(run := tmp_path / "run")
    card.mkdir()
    for name, other in zip(NAMES, [*NAMES[2:], *NAMES[:2]], strict=True):
        shutil.copyfile(own / other, card / name)
    found = skytile.objects(run)
    assert (places(found), {each.crop for each in found}) == (places(alone), {None})
    assert "now has other pictures" in found.warnings[-1]
    with pytest.raises(skytile.InputError, match="other pictures"):
        skytile.objects(run, source=card)
    with pytest.raises(skytile.InputError, match="need the run's own"):
        skytile.objects(run, camera_delay_ms=10)
    assert all(each.crop for each in skytile.objects(run, source=own))


@pytest.mark.parametrize("name", ["DJI_0001.jpg", "DJI_0001.mp4"])
def test_a_source_may_be_saved_again_but_not_replaced(toy_bundle, tmp_path, name):
    def save(image, quality):
        if name.endswith("jpg"):
            PIL.Image.fromarray(image[..., ::-1]).save(tmp_path / name, quality=quality)
        else:
            write_video(tmp_path / name, 3, size=image.shape[1::-1], draw=lambda *_: image)

    save(scene(), 95)
    log = skytile.run(toy_bundle, tmp_path / name, tmp_path / "run")
    for image, is_same in ((scene(), True), (scene() // 2, False)):
        save(image, 60)
        shutil.rmtree(log.folder / "objects", ignore_errors=True)
        assert {bool(each.crop) for each in skytile.objects(log)} == {is_same}


@pytest.mark.parametrize("name", ["DJI_0001.jpg", "DJI_0001.mp4"])
def test_the_page_draws_no_boxes_on_another_picture(toy_bundle, tmp_path, name):
    def save(level):
        image = np.full((240, 320, 3), level, np.uint8)
        if name.endswith("jpg"):
            PIL.Image.fromarray(image).save(tmp_path / name)
        else:
            write_video(tmp_path / name, 3, size=(320, 240), draw=lambda *_: image)

    save(30)
    log = skytile.run(toy_bundle, tmp_path / name, tmp_path / "run")
    save(60)
    with skytile.view(log, serve=0) as viewer:
        frame = Client(viewer.url).get("frame")
    assert ("picture" in frame, "is not the one that was run" in frame["problem"]) == (False, True)


def test_a_videos_own_frames_may_stand_in_for_it(toy_bundle, tmp_path):
    video = write_video(tmp_path / "a.mp4", 2, size=(192, 144), draw=scene)
    (tmp_path / "frames").mkdir()
    for frame, _ in skytile.stream(toy_bundle, video, out=tmp_path / "run"):
        cv2.imwrite(str(tmp_path / "frames" / frame.name), frame.image)
    assert {bool(each.crop) for each in skytile.objects(tmp_path / "run", source=tmp_path / "frames")} == {
        True
    }


@pytest.fixture
def counts(monkeypatch):
    """One entry for each count that is made, and not read."""
    made, count = [], folder.count_objects
    monkeypatch.setattr(folder, "count_objects", lambda *given: made.append(given) or count(*given))
    return made


def test_the_saved_count_is_read_until_the_log_an_option_or_a_file_changes(tmp_path, counts):
    run, files = write_run(tmp_path), [tmp_path / name for name in ("a.kml", "a.geojson", "a.csv")]

    def results():
        found = skytile.objects(run, out=files, mot_out=tmp_path / "mot.txt", force=True)
        return found.objects, found.to_dict(), [path.read_bytes() for path in found.written]

    assert (results() == results(), len(counts)) == (True, 1)
    judge(run, (1, "rejected"))
    assert (skytile.objects(run).rejected, len(counts)) == (1, 1)
    skytile.objects(run, gps_error_m=5)
    assert len(counts) == 2
    with (run / "predictions.jsonl").open("a") as log:
        print(json.dumps(line_of(FRAMES)), file=log)
    assert (skytile.objects(run).objects[0].sightings, len(counts)) == (FRAMES + 1, 3)
    (tmp_path / "images").rename(tmp_path / "out")
    assert saved_count(run), "the page and the report go on with it"
    skytile.objects(run)
    assert len(counts) == 4


def test_a_count_is_out_of_date_once_its_options_are_edited_or_its_run_has_ended(tmp_path):
    run = write_run(tmp_path, ended=None)
    for name, change in (("run.json", {"ended": "complete"}), ("objects/options.json", {"min_sightings": 9})):
        skytile.objects(run)
        assert saved_count(run)
        (run / name).write_text(json.dumps(json.loads((run / name).read_text()) | change))
        assert saved_count(run) is None


def test_the_page_has_each_warning_once_and_none_of_poses_that_were_replaced(tmp_path):
    run = write_run(tmp_path, warnings=["No lens.", "A slow disk."], warning_topics=["pose", "output"])
    found = skytile.objects(run, gps_error_m=5)
    with skytile.view(run, serve=0) as viewer:
        client = Client(viewer.url)
        wait_until(lambda: not client.get("state")["is_reading"])
        shown = client.get("state")["run"]["warnings"]
    assert (shown, shown[0], "No lens." in shown) == (list(found.warnings), "A slow disk.", False)


def test_an_option_is_kept_until_it_is_changed(cli, tmp_path):
    plain = places(skytile.objects(run := write_run(tmp_path)))
    first = places(skytile.objects(run, height_offset_m=20, gps_error_m=3, min_sightings=9))
    assert (places(skytile.objects(run)), len(first)) == (first, 2)
    changed = places(skytile.objects(run, gps_error_m=9))
    assert [each[:3] for each in changed] == [pytest.approx(each[:3], abs=1e-6) for each in first]
    assert changed[0][3] > first[0][3]
    assert cli("objects", run, "--reset").code == 0
    assert places(skytile.objects(run)) == plain


@pytest.mark.shared
def test_a_pose_file_on_the_card_is_not_needed_again(card, tmp_path):
    names = "lat", "lon", "height_m", "yaw_deg", "pitch_deg"
    rows = [["image", *names]]
    for line in skytile.RunLog(run := tmp_path / "run"):
        rows.append([line.frame, line.pose.lat + 2e-5, *(getattr(line.pose, name) for name in names[1:])])
    (card / "poses.csv").write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    plain, first = skytile.objects(run), skytile.objects(run, pose=card / "poses.csv")
    assert first.objects[0].lat - plain.objects[0].lat == pytest.approx(2e-5, abs=5e-6)
    card.rename(tmp_path / "out")
    assert skytile.objects(run).objects == first.objects
    card.mkdir()
    (card / "poses.csv").write_text("".join(",".join(map(str, row)) + "\n" for row in rows[:2]))
    assert "lacks 4 frames" in "".join(skytile.objects(run).warnings), "a file that has changed is read again"


@pytest.mark.shared
def test_a_crop_outlasts_a_count_that_has_no_use_for_it(card, tmp_path):
    apart = skytile.objects(run := tmp_path / "run", pose="none", min_sightings=1)
    crops = {each.crop.read_bytes() for each in skytile.objects(run, reset=True)}
    crops |= {each.crop.read_bytes() for each in skytile.objects(run, pose="none")}
    card.rename(tmp_path / "out")
    for options in ({"reset": True}, {"yaw_offset_deg": 90}, {"pose": "none"}):
        skytile.objects(run, **options)
        assert crops <= {path.read_bytes() for path in (run / "objects").rglob("*.jpg")}
    assert skytile.objects(run).objects == apart.objects
    (run / "objects/census.npz").unlink()
    for _ in range(2):
        skytile.objects(run)
        assert crops <= {path.read_bytes() for path in (run / "objects").rglob("*.jpg")}


def test_a_stopped_search_says_so_unless_it_was_a_cameras(tmp_path):
    for kind, is_told in (("video", True), ("live", False)):
        (tmp_path / kind).mkdir()
        found = skytile.objects(write_run(tmp_path / kind, ended="stopped", source_kind=kind))
        assert ("stopped after 12 frames" in "".join(found.warnings)) == is_told


@pytest.mark.parametrize("track", [False, True])
def test_a_live_run_keeps_a_crop_of_each_find(toy_bundle, tmp_path, track):
    def planted(frame, found):
        return found[np.argsort(-found.score)[:5]]

    frames = [np.roll(scene(), 2 * at, axis=1) for at in range(20)]
    camera = replace(open_arrays(frames), is_live=True)
    log = skytile.run(toy_bundle, camera, tmp_path / "run", track=track, stages=[planted])
    found = skytile.objects(log, min_sightings=1)
    assert len(found) and all(cv2.imread(str(each.crop)).size for each in found)
    assert len(list((log.folder / "finds").iterdir())) <= 6 * len(found)


@pytest.mark.report
def test_the_report_has_the_newest_reviews(tmp_path):
    first, *_ = skytile.objects(run := write_run(tmp_path))
    say(Reviewer(run, count := saved_count(run)), count.views[1], "rejected")
    skytile.report(run, tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text()
    assert ("leaves out 1 that a review rejected" in page, f"{first.lon:.6f}</td>" in page) == (True, False)


def test_the_table_keeps_its_figures_whole_in_a_pipe(cli, tmp_path):
    judge(run := write_run(tmp_path), (1, "accepted", "a name that is far too long for a line " * 2))
    first, *_ = skytile.objects(run)
    assert any(
        f"{first.lat:.6f}" in line and first.frame in line for line in cli("objects", run).out.split("\n")
    )


def test_paths_that_were_typed_hold_from_another_folder(toy_bundle, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_photo(tmp_path / "card/a.jpg", pixels=scene())
    lens = {"image_width": 192, "image_height": 144, "camera_matrix": [300, 0, 96, 0, 300, 72, 0, 0, 1]}
    Path("lens.json").write_text(json.dumps(lens))
    skytile.run(toy_bundle, "card", "run")
    first = places(skytile.objects("run", calibration="192x144=lens.json"))
    monkeypatch.chdir(tmp_path / "card")
    assert places(skytile.objects("../run")) == first != places(skytile.objects("../run", reset=True))
