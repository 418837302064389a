"""Photos with no positions are not the frames of a video."""

import cv2
import numpy as np
import pytest

import skytile
from benchmarks.photos import write_photo
from benchmarks.rig import free_port
from skytile_ground.review.reviewer import Reviewer
from tests.paths import HIT_UAV
from tests.toys import scene
from tests.viewer.runs import saved_count, say


def land(seed):
    noise = np.random.default_rng(seed).integers(0, 255, (60, 100), np.uint8)
    return cv2.resize(noise, (800, 480), interpolation=cv2.INTER_CUBIC)


def run_with(bundle, card, boxes):
    """`boxes` gives the centres in a frame."""

    def planted(frame, found):
        rows = [[x - 6, y - 10, x + 6, y + 10, 0.9, 0] for x, y in boxes(frame)]
        return skytile.Detections.from_rows(np.array(rows, float), found.class_names, False, found.ms)

    return skytile.run(bundle, card, card.parent / "run", tiles="1x1", stages=[planted])


@pytest.mark.parametrize("names", ["{}.jpg", "clip_f00000{}.jpg"])
@pytest.mark.parametrize("has_places", [False, True])
def test_boxes_at_one_place_of_unlike_photos_are_not_one_object(toy_bundle, tmp_path, names, has_places):
    for at in range(4):
        place = (47 + at / 500, 8) if has_places else None
        write_photo(tmp_path / "card" / names.format(at), "", place, land(0 if has_places else at))
    log = run_with(toy_bundle, tmp_path / "card", lambda frame: [(300 + frame.index, 240)])
    assert log.info.source_kind == "stills"
    assert [each.sightings for each in skytile.objects(log)] == [1] * 4


@pytest.mark.parametrize("step_px", [0, 90])
def test_photos_of_the_same_ground_are_joined_with_the_card_or_without(toy_bundle, tmp_path, step_px):
    for at in range(3):
        write_photo(tmp_path / "card" / f"{at}.jpg", "", None, land(0)[:, step_px * at :][:, :600])

    def boxes(frame):
        return [(400 - step_px * frame.index, 200), (400, 60 + 50 * frame.index)]

    log = run_with(toy_bundle, tmp_path / "card", boxes)
    first = skytile.objects(log)
    assert sorted(each.sightings for each in first) == [1, 1, 1, 3]
    (tmp_path / "card").rename(tmp_path / "out")
    assert skytile.objects(log).objects == first.objects


def test_a_photos_own_time_is_logged(toy_bundle, tmp_path):
    write_photo(tmp_path / "card/a.jpg", DateTimeOriginal="2026:05:01 10:00:07")
    (line,) = skytile.run(toy_bundle, tmp_path / "card", tmp_path / "run")
    assert line.extra["taken"] == "2026-05-01T10:00:07.000"


@pytest.mark.shared
@pytest.mark.slow
def test_a_renamed_folder_of_real_photos_has_the_same_objects_and_verdicts(toy_bundle, tmp_path):
    (card := tmp_path / "card").mkdir()
    for path in sorted((HIT_UAV / "images").glob("*.jpg"))[::12]:
        (card / path.name).write_bytes(path.read_bytes())
    log = run_with(toy_bundle, card, lambda frame: [(100, 100), (320, 256)])
    assert len(skytile.objects(log)) == 2 * len(list(card.iterdir()))
    say(Reviewer(log.folder, count := saved_count(log.folder)), count.views[1], "rejected")
    first = skytile.objects(log)
    card.rename(tmp_path / "renamed")
    assert (skytile.objects(log, source=tmp_path / "renamed").objects, first.rejected) == (first.objects, 1)


def test_ids_that_another_option_needs_do_not_make_photos_a_video(toy_bundle, tmp_path):
    for at in range(6):
        write_photo(tmp_path / "card" / f"{at}.jpg", "", None, scene(at))
    plain, sent = (
        skytile.objects(skytile.run(toy_bundle, tmp_path / "card", tmp_path / name, send=url))
        for name, url in (("plain", None), ("sent", f"cot://127.0.0.1:{free_port()}"))
    )
    assert (len(sent), sent.unconfirmed) == (pytest.approx(len(plain), rel=0.1), ())
