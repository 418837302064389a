"""What `score`, `view`, `objects` and the alerts make of a sweep."""

import json
import shutil

import numpy as np
import pytest

import skytile
from benchmarks.surveys import ORIGIN
from skytile.building import build_pipeline
from skytile_edge.boxes import iou
from skytile_edge.formats.predictions import read_predictions
from skytile_edge.sinks.drawing import draw_record
from skytile_edge.sinks.sink import BaseSink
from skytile_ground.alerts.finds import Finds, Seen
from skytile_ground.geometry.earth import Plane
from tests.edge.test_sweep import AS_LIVE, STILL_TARGETS
from tests.flights import wait_until
from tests.swept import SIZE, Flight, Leg
from tests.viewer.runs import Client


def targets(t):
    return [*STILL_TARGETS, (3 * t - 10, 11 * t, 0.8), (-12, 45, 0.0), *[(-8, 10, 0.5)] * (t < 0.05)]


FLIGHT = Flight([Leg(8, 12)], targets=targets)
"""Four stand, one walks, one is black and cannot be found, and one is a glint."""


def true_boxes(index):
    """By id."""
    centres = FLIGHT.pixels(index, np.array(targets(index / FLIGHT.fps))[:6, :2])
    return {
        at + 1: np.hstack([each - 7, each + 7])
        for at, each in enumerate(centres)
        if (each > 8).all() and (each + 8 < SIZE).all()
    }


@pytest.fixture(scope="module")
def run(spotter, tmp_path_factory):
    folder = tmp_path_factory.mktemp("swept")
    return skytile.run(spotter, FLIGHT.film(folder / "clip.mp4"), folder / "run", sweep=True).folder


def write_mot(path, left_out=()):
    rows = (
        f"{index + 1},{target},{box[0] + 1},{box[1] + 1},14,14,1,1,1\n"
        for index in range(len(FLIGHT))
        for target, box in true_boxes(index).items()
        if target not in left_out
    )
    path.write_text("".join(rows))
    return path


def test_each_object_is_carried_to_every_frame_that_shows_it(run):
    boxes = read_predictions(run).boxes
    fits = [
        iou(box[None], boxes.xyxy[boxes.frame == index]).max(initial=0)
        for index in range(len(FLIGHT))
        for target, box in true_boxes(index).items()
        if target != 6
    ]
    assert (len(set(boxes.track_id)), min(fits) > 0.4, np.median(fits) > 0.7) == (5, True, True)
    assert len(read_predictions(run, carried=False).boxes) < len(boxes) / 3


def test_score_counts_each_object_and_each_target_once(run, tmp_path):
    score = skytile.score(run, write_mot(tmp_path / "gt.txt", left_out=[2]))
    assert (score.slices["all"].n, score.slices["all"].found, score.false_positives) == (5, 4, 1)
    assert (score.tracks.objects, score.tracks.id_switches) == (5, 0)
    assert any("counts once" in each for each in score.warnings)


def test_a_track_file_has_the_objects_in_the_skipped_frames_too(run, tmp_path):
    skytile.objects(run, mot_out=tmp_path / "tracks.txt")
    rows = np.loadtxt(tmp_path / "tracks.txt", delimiter=",")
    assert (len(set(rows[:, 0])), len(set(rows[:, 1]))) == (len(FLIGHT), 5)


def test_ground_that_is_flown_twice_has_each_object_on_the_map_once(spotter, tmp_path):
    flight = Flight(
        [Leg(12, 12), Leg(12, -12)], targets=lambda t: [*STILL_TARGETS, *[(-8, 10, 0.5)] * (t < 0.05)]
    )
    found = skytile.objects(skytile.run(spotter, flight.frames(has_poses=True), tmp_path, sweep=True))
    places = sorted(Plane(*ORIGIN).to_xy(each.lat, each.lon).tolist() for each in found)
    np.testing.assert_allclose(places, np.array(sorted(STILL_TARGETS))[:, :2], atol=0.7)
    assert ([each.path for each in found], len(found.unconfirmed)) == ([()] * 4, 1)


def test_labels_come_only_from_frames_that_were_searched_whole(run, tmp_path):
    copy = shutil.copytree(run, tmp_path / "run")
    with skytile.view(copy) as viewer:
        client = Client(viewer.url)
        for each in client.objects().values():
            assert client.judge(each["view"], "accepted")[0] == 200
    skytile.objects(copy, coco_out=tmp_path / "labels.json")
    names = {each["file_name"] for each in json.loads((tmp_path / "labels.json").read_text())["images"]}
    looked = {line.frame: len(line.tiles) for line in skytile.RunLog(copy) if line.tiles}
    assert ({looked[name] for name in names}, min(looked.values())) == ({9}, 1)


def test_each_object_is_told_of_once_and_a_glint_is_not(spotter):
    finds, told = Finds(), []

    class Telling(BaseSink):
        select = staticmethod(Seen.of)

        def consume(self, item):
            told.extend(find for find in finds.update(item) if find.is_new)

    with skytile.stream(
        spotter, FLIGHT.frames(has_poses=True), sweep=True, sinks=[Telling()], **AS_LIVE
    ) as results:
        assert len(list(results)) < len(FLIGHT)
    assert len(told) == 5


def test_view_plays_the_skipped_frames_with_their_objects(run):
    skipped = [line.index for line in skytile.RunLog(run) if line.status == "skipped"][20]
    with skytile.view(run) as viewer:
        client = Client(viewer.url)
        wait_until(lambda: not client.get("state")["is_reading"])
        frame = client.get("frame", line=skipped, step=1)
    truth = np.array([box for target, box in true_boxes(skipped).items() if target != 6])
    assert (frame["line"], frame["status"], "picture" in frame) == (skipped, "skipped", True)
    assert iou(truth, np.array(frame["boxes"])).max(axis=1).min() > 0.5
    assert all(frame["carried"]) and all(frame["objects"])


def test_the_live_page_shows_a_skipped_frame_with_its_objects(spotter):
    options, shown = {"sweep": True, "serve": "127.0.0.1:0", **AS_LIVE}, []
    pipeline = build_pipeline(spotter, FLIGHT.frames(), skytile.RunOptions(**options))
    client = Client(pipeline.urls[0])

    class Watching(BaseSink):
        def select(self, finished):
            if finished.record.status == "skipped" and finished.frame.index > 20 and not shown:
                shown.append(client.get("state")["frame"])

        def consume(self, item):
            pass

    pipeline.sinks.append(Watching())
    pipeline.run()
    assert (shown[0]["status"], len(shown[0]["boxes"]) >= 2, all(shown[0]["carried"])) == (
        "skipped",
        True,
        True,
    )


def test_a_carried_box_is_drawn_dashed_and_a_sighting_whole():
    record = skytile.FrameRecord(
        0, "a", 0.0, boxes=np.array([[50.0, 50, 130, 90, 0.9, 0]]), class_names=("a",)
    )
    drawn = []
    for is_carried in (False, True):
        record.carried = [is_carried]
        drawn.append(draw_record(np.zeros((200, 200, 3), np.uint8), record)[90, 50:130].any(axis=1).mean())
    assert (drawn[0], 0.4 < drawn[1] < 0.75) == (1, True)
