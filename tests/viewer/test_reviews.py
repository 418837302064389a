"""Reviews: saved, honoured by `objects`, and written as labels."""

import json
from xml.etree import ElementTree

import pytest

import skytile
from skytile_edge.formats.runlog import RunLog
from tests.viewer.runs import FRAMES, SCRIPT, Client, judge, line_of, saved_count, served, write_run


@pytest.fixture
def run(tmp_path):
    return write_run(tmp_path)


def waypoints(content):
    return [each.text for each in ElementTree.fromstring(content).findall("{*}wpt/{*}name")]


def kept(run, **options):
    return [(each.class_name, each.review) for each in skytile.objects(run, **options)]


@pytest.mark.slow
def test_a_review_survives_a_killed_server_and_changes_the_gpx(run, tmp_path):
    log = [(run / name).read_bytes() for name in ("run.json", "predictions.jsonl")]
    with served("view", run, "--serve", 0) as (process, url):
        client = Client(url)
        objects = client.objects()
        assert waypoints(client.ask("/objects.gpx")[1]) == ["person 1", "car 2", f"{SCRIPT} 3"]
        assert client.judge(objects[1]["view"], "rejected")[0] == 200
        assert client.judge(objects[2]["view"], "accepted", " Käfer ")[0] == 200
        process.kill()
    with (run / "reviews.jsonl").open("a") as file:
        file.write('{"format": 1, "run"')
    with skytile.view(run, serve=0) as one, skytile.view(run, serve=0) as other:
        first, second = Client(one.url), Client(other.url)
        assert first.objects() == second.objects() == objects
        assert first.get("reviews") == {"1": ["rejected", "person"], "2": ["accepted", "Käfer"]}
        first.judge(objects[3]["view"], "accepted", "dog")
        assert json.loads(second.judge(objects[3]["view"], "accepted")[1])["3"] == ["accepted", "dog"]
        assert waypoints(first.ask("/objects.gpx")[1]) == ["Käfer 2", "dog 3"]
    found = skytile.objects(run, out=tmp_path / "finds.gpx")
    assert (waypoints((tmp_path / "finds.gpx").read_bytes()), found.rejected) == (["Käfer 2", "dog 3"], 1)
    assert "1 damaged line" in found.warnings[0]
    assert [(run / name).read_bytes() for name in ("run.json", "predictions.jsonl")] == log


def test_an_acceptance_outranks_the_filters_and_can_be_taken_back(run):
    judge(run, (3, "accepted", "dog"), (1, "rejected"))
    assert kept(run, min_sightings=FRAMES) == [("car", None), ("dog", "accepted")]
    assert kept(run, accepted=True) == [("dog", "accepted")]
    judge(run, (3, None), (1, None))
    assert kept(run, reset=True) == [("person", None), ("car", None), (SCRIPT, None)]


def test_a_review_follows_its_object_into_another_count(tmp_path):
    lines = [
        {key: each for key, each in line_of(i).items() if key != "track_id"} for i in range(0, FRAMES, 5)
    ]
    for line in lines:
        line["boxes"].reverse()
    run = write_run(tmp_path, lines, settings={})
    (person,) = (each for each in skytile.objects(run) if each.class_name == "person")
    judge(run, (person.id, "rejected"))
    apart = skytile.objects(run, pose="none")  # with no poses, each photo's box is an object
    assert (apart.counts, apart.rejected) == ({"car": 3, "person": 2, SCRIPT: 2}, 1)
    assert person.box not in [each.box for each in apart]


def test_a_rejection_does_not_cover_a_better_view_or_another_run(run, toy_bundle, scenes):
    judge(run, (1, "rejected"), (2, "rejected"))
    line = line_of(FRAMES)
    line["boxes"][0][4] = 0.99
    with (run / "predictions.jsonl").open("a") as log:
        print(json.dumps(line), file=log)
    assert saved_count(run) is None
    assert kept(run) == [("person", None), (SCRIPT, None)]

    reviews = (run / "reviews.jsonl").read_bytes()
    (run / "predictions.jsonl").write_text(
        "".join(f"{json.dumps(line_of(i) | {'ms': {}})}\n" for i in range(12))
    )
    found = skytile.objects(run)
    assert (len(found), "2 reviews" in found.warnings[0]) == (3, True)
    other = skytile.run(toy_bundle, scenes, run.parent / "other").folder
    (other / "reviews.jsonl").write_bytes(reviews)
    assert (
        skytile.run(toy_bundle, scenes, other, force=True).folder / "reviews.jsonl"
    ).read_bytes() == reviews


def test_only_frames_that_are_wholly_reviewed_become_labels(cli, run, tmp_path):
    outputs = "--coco-out", tmp_path / "l.json", "--yolo-out", tmp_path / "yolo", "--force"
    done = cli("objects", run, *outputs)
    assert (done.code, "skytile view" in done.err) == (2, True)
    judge(run, (1, "accepted", "hiker: adult"), (2, "rejected"))
    assert "leave out 8 frames" in cli("objects", run, *outputs).err
    coco = json.loads((tmp_path / "l.json").read_text())
    assert (len(coco["images"]), coco["categories"][3]["name"]) == (4, "hiker: adult")
    assert coco["annotations"][0] == {
        **{"id": 1, "image_id": 1, "category_id": 3, "bbox": [60, 40, 12, 10], "area": 120, "iscrowd": 0}
    }
    assert sorted(path.name for path in (tmp_path / "yolo" / "images").iterdir()) == [
        line.frame for line in RunLog(run) if line.index < 4
    ]
    for labels in (tmp_path / "l.json", tmp_path / "yolo" / "data.yaml"):
        score = skytile.score(run, labels, class_map={"person": "hiker: adult"})
        assert (score.true_positives, score.slices["all"].n) == (4, 4)
    assert len((tmp_path / "yolo" / "labels" / "clip_f000000.txt").read_text().split()) == 5
