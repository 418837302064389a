"""A review holds for as long as its picture and its box do."""

import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest

import skytile
from skytile_ground.review.reviewer import Reviewer
from tests.paths import ROOT
from tests.toys import scene
from tests.videos import write_video
from tests.viewer.runs import saved_count, say

PERSON, ROCK = [20, 20, 30, 30, 0.8, 0], [120, 90, 130, 100, 0.5, 0]


@pytest.fixture(scope="module")
def model(toy_bundle):
    with skytile.load(toy_bundle) as loaded:
        yield loaded


@pytest.fixture
def search(model, tmp_path):
    def run(source, *rows, where=("3.png", "_f000002.jpg")):
        """The frames whose names end in `where` have these boxes."""

        def planted(frame, found):
            own = np.array(rows if frame.name.endswith(where) else [], float).reshape(-1, 6)
            return skytile.Detections.from_rows(own, found.class_names, False, found.ms)

        return skytile.run(model, source, tmp_path / "run", force=True, stages=[planted]).folder

    return run


def card(folder, **photos):
    folder.mkdir(parents=True, exist_ok=True)
    for name, index in photos.items():
        cv2.imwrite(str(folder / f"{name.removeprefix('p')}.png"), scene(index))
    return folder


def shifted(row, px=2, gain=0.1):
    return [*(each + px for each in row[:4]), row[4] + gain, row[5]]


def reviewer_of(run):
    skytile.objects(run)
    return Reviewer(run, saved_count(run))


def judge(run, *verdicts):
    """Each is a row, a verdict, and perhaps a class."""
    reviewer = reviewer_of(run)
    for row, *said in verdicts:
        say(
            reviewer,
            next(view for view in reviewer.count.views.values() if list(view[1:5]) == row[:4]),
            *said,
        )


def verdicts(run):
    """From left to right."""
    reviewer = reviewer_of(run)
    return [each.review for each in sorted(reviewer.reviewed.objects, key=lambda at: at.box)]


def test_reviews_outlive_added_photos_shifted_boxes_and_a_moved_folder(search, tmp_path):
    photos = card(tmp_path / "card" / "DCIM", p3=3, p7=7)
    judge(search(photos, PERSON, ROCK), (PERSON, "accepted", "hiker"), (ROCK, "rejected"))
    run = search(card(photos, p1=1, p2=2), shifted(ROCK), shifted(PERSON))
    assert verdicts(run) == ["accepted", "rejected"]
    assert [each.class_name for each in skytile.objects(run)] == ["hiker"]
    assert not any("review" in each for each in skytile.objects(run).warnings)

    judge(run, (shifted(PERSON), "rejected"), (shifted(ROCK), None))
    moved = (tmp_path / "card").rename(tmp_path / "day one")
    assert verdicts(search(moved, PERSON, ROCK)) == ["rejected", None]


def test_another_cards_photo_never_takes_a_review(search, tmp_path):
    first, second = card(tmp_path / "cards" / "b", p3=3), card(tmp_path / "cards" / "a", p3=4)
    judge(search(first, ROCK), (ROCK, "rejected"))
    run = search(second, ROCK)
    assert verdicts(run) == [None]
    assert any("1 review" in each for each in skytile.objects(run).warnings)
    assert verdicts(search(first, ROCK)) == ["rejected"]


def test_lines_may_move_under_the_same_first_line(search, tmp_path):
    photos = card(tmp_path / "card", p3=3)
    (photos / "0.png").write_bytes(b"no picture")
    judge(search(photos, ROCK), (ROCK, "rejected"))
    assert verdicts(search(card(photos, p1=1), ROCK)) == ["rejected"]


def test_a_rejection_never_passes_to_the_box_beside_it(search, tmp_path):
    photos, shadow = card(tmp_path / "card", p3=3), [23, 21, 33, 31, 0.3, 1]
    judge(search(photos, PERSON, shadow), (shadow, "rejected"))
    assert verdicts(search(photos, shifted(PERSON, 0.5))) == [None]
    assert verdicts(search(photos, shifted(PERSON, 0.5), shifted(shadow, 0.5))) == [None, "rejected"]


def test_where_a_run_joins_two_boxes_the_acceptance_wins_and_can_be_changed(search, tmp_path):
    photos, halves = card(tmp_path / "card", p3=3), ([20, 20, 25, 30, 0.6, 0], [25, 20, 30, 30, 0.6, 0])
    judge(search(photos, *halves), (halves[0], "accepted"), (halves[1], "rejected"))
    run = search(photos, PERSON)
    assert verdicts(run) == ["accepted"]
    judge(run, (PERSON, "rejected"))
    assert verdicts(run) == ["rejected"]


def test_a_video_is_known_by_its_first_frame_and_not_by_its_name(search, tmp_path):
    video = write_video(tmp_path / "DJI_0001.mp4", 4)
    judge(run := search(video, PERSON, ROCK), (PERSON, "accepted"), (ROCK, "rejected"))
    assert [each.confirmed for each in skytile.objects(run)] == [True]
    renamed = video.rename(tmp_path / "north.mp4")
    assert verdicts(search(renamed, shifted(PERSON), shifted(ROCK))) == ["accepted", "rejected"]
    another = write_video(video, 4, draw=lambda index, size: scene(index + 5, size))
    assert verdicts(search(another, PERSON, ROCK)) == [None, None]


def test_a_recording_is_known_by_its_name_and_a_camera_only_in_its_own_log(search):
    flight = ROOT / "tests" / "releases" / "0.1.0" / "flight"
    for source, after in ((flight, "rejected"), ([scene(index) for index in range(3)], None)):
        judge(run := search(source, ROCK), (ROCK, "rejected"))
        assert verdicts(run) == ["rejected"]
        assert verdicts(search(source, ROCK)) == [after]


def test_reviews_in_format_1_apply_and_outlive_a_new_run(search, tmp_path):
    run = shutil.copytree(Path(__file__).parent / "format-1", tmp_path / "run")
    before = (run / "reviews.jsonl").read_bytes()
    assert verdicts(run) == ["accepted", "rejected"]
    search(card(tmp_path / "card", p1=1, p3=3, p7=7), shifted(PERSON), shifted(ROCK))
    found = skytile.objects(run)
    assert ([each.class_name for each in found], found.rejected) == (["hiker"], 1)
    assert not any("review" in each for each in found.warnings)
    assert (run / "reviews.jsonl").read_bytes().startswith(before)


def test_undo_restores_what_was_there_and_spares_a_later_review(search, tmp_path):
    reviewer = reviewer_of(run := search(card(tmp_path / "card", p3=3), PERSON))
    (view,) = reviewer.count.views.values()
    say(reviewer, view, "accepted", "hiker", "theirs")
    say(reviewer, view, "rejected", None, "mine")
    reviewer.undo("mine")
    say(reviewer, view, "rejected", None, "mine")  # it was sent twice
    assert [(each.class_name, each.review) for each in skytile.objects(run)] == [("hiker", "accepted")]
    say(reviewer, view, "rejected", None, "later")
    reviewer.undo("theirs")
    assert verdicts(run) == ["rejected"]
