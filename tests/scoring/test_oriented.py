"""Scoring oriented boxes: DOTA's and YOLO's labels, polygon IoU, and DOTA's average precision."""

import json

import numpy as np
import pytest
import shapely

import skytile
from skytile_edge.polygons import hulls
from skytile_scoring.labels import read_labels
from tests.oriented import corners, polygons, rectangle
from tests.paths import SHARED
from tests.scoring.scenes import write_files, write_run

SHIP, CROSSING = (corners(rectangle(300, 200, 200, 20, turn * np.pi / 4)).round(1) for turn in (1, -1))
LINE = " ".join(map(str, SHIP))


def oriented_run(folder, frames, classes):
    """`frames` has each one's rows of a score, a class and eight corners."""
    frames = {name: np.reshape(rows, (-1, 10)) for name, rows in frames.items()}
    upright = {name: np.hstack([hulls(rows[:, 2:]), rows[:, :2]]).tolist() for name, rows in frames.items()}
    log = write_run(folder, upright, classes=classes, size=(640, 512)) / "predictions.jsonl"
    lines = zip(map(json.loads, log.read_text().splitlines()), frames.values(), strict=True)
    log.write_text(
        "".join(json.dumps(line | {"corners": rows[:, 2:].tolist()}) + "\n" for line, rows in lines)
    )
    return log.parent


def labelled(folder, text, name="labelTxt/a.txt"):
    return write_files(folder, {name: text})


@pytest.mark.parametrize(
    "text",
    [
        f"{LINE} small-vehicle 0",
        f"imagesource:GoogleEarth\ngsd:0.146\n{LINE} small-vehicle\n",
        f"\ufeffSurvey 3\r\n\r\n{LINE} Small_Vehicle 0\r\n",
        f"{LINE.replace(' ', ',')},small vehicle,0",
        f"{LINE.replace(' ', ';').replace('.', ',')};small-vehicle;0",
        f"{LINE} small vehicle 0  # checked".replace(" ", "\t", 8),
        f"{' '.join(map(str, SHIP.reshape(4, 2)[[0, 1, 3, 2]].ravel()))} small-vehicle 0",
    ],
)
def test_dota_labels_as_they_are_saved(tmp_path, text):
    run = oriented_run(tmp_path, {"a.jpg": [[0.9, 0, *CROSSING], [0.8, 0, *SHIP]]}, ["small vehicle"])
    score = skytile.score(run, labelled(tmp_path / "dota", text))
    assert (score.slices["all"].recall, score.precision) == (1, 0.5)
    assert score.oriented.map == pytest.approx(0.5)  # the hulls are the same, and would give 1


@pytest.mark.parametrize(
    "bad",
    [
        "1 2 3 4 5 6 7 car 0",
        f"{LINE} car 7",
        f"{LINE} car 0 checked",
        f"nan {LINE[6:]} car 0",
        "see the notes",
    ],
)
def test_a_bad_line_is_named(tmp_path, bad):
    run = oriented_run(tmp_path, {"a.jpg": []}, ["car"])
    with pytest.raises(skytile.InputError, match=r"a\.txt, line 2.*DOTA"):
        skytile.score(run, labelled(tmp_path / "dota", f"{LINE} car 0\n{bad}\n"))


def test_a_runs_yolo_text_is_read_back_as_oriented_labels(cli, tmp_path):
    run = oriented_run(tmp_path, {"a.jpg": [[0.8, 0, *SHIP]], "b.jpg": []}, ["ship"])
    assert cli("score", run, "--yolo-out", tmp_path / "yolo", "--coco-out", tmp_path / "a.json").code == 0
    assert json.loads((tmp_path / "a.json").read_text())["annotations"][0]["segmentation"] == [SHIP.tolist()]
    assert cli("score", run, "--labels", tmp_path / "yolo", "--json").json["oriented"] == {
        "map": 1,
        "ap": {"ship": 1},
    }
    other = oriented_run(tmp_path / "other", {"a.jpg": [[0.8, 0, *CROSSING]]}, ["ship"])
    assert "DOTA's mAP 0.000" in cli("score", other, "--labels", tmp_path / "yolo").out


@pytest.mark.parametrize(
    "files",
    [
        {"labelTxt/a.txt": f"{LINE} 1 0"},
        {
            "labels/val/a.txt": "1 " + " ".join(map(str, SHIP / ((640, 512) * 4))),
            "labels/val_original/a.txt": f"{LINE} ship 0",
        },
    ],
)
def test_classes_as_ids_and_a_converted_data_set(tmp_path, files):
    run = oriented_run(tmp_path, {"a.jpg": [[0.8, 1, *SHIP]]}, ["plane", "ship"])
    assert skytile.score(run, write_files(tmp_path / "data", files)).oriented.ap == {"ship": 1}


def test_upright_boxes_are_scored_against_the_hulls_with_a_warning(tmp_path):
    run = write_run(tmp_path, {"a.jpg": [[*hulls(SHIP[None])[0], 0.9, 0]]}, classes=["car"])
    score = skytile.score(run, labelled(tmp_path / "dota", f"{LINE} car 0"))
    assert (score.slices["all"].recall, score.oriented, "upright hulls" in score.warnings[-1]) == (
        1,
        None,
        True,
    )


def plain_dota_ap(found, truth):
    """For one class. `found` has a score, a frame and a polygon; `truth`, each frame's polygons and flags."""
    taken, hits = set(), []
    for _, frame, polygon in sorted(found, key=lambda each: -each[0]):
        ious = [polygon.intersection(label).area / polygon.union(label).area for label, _ in truth[frame]]
        if max(ious, default=0) <= 0.5:
            hits.append(False)
        elif not truth[frame][best := int(np.argmax(ious))][1]:
            hits.append((frame, best) not in taken)
            taken.add((frame, best))
    recall = np.cumsum(hits) / sum(not flag for labels in truth.values() for _, flag in labels)
    precision = np.cumsum(hits) / np.arange(1, len(hits) + 1)
    return np.mean([precision[recall >= least].max(initial=0) for least in np.arange(0, 1.1, 0.1)])


@pytest.mark.shared
@pytest.mark.parametrize("difficult_share", [0, 0.2])
def test_the_ap_on_real_labels_is_that_of_plain_shapely(tmp_path, difficult_share):
    """Each label gives up to three boxes that are shifted and turned, some under another class."""
    random, names = np.random.default_rng(0), ["Person", "Car", "Bicycle", "OtherVehicle"]
    folder, frames, truth = SHARED / "data/hit-uav-obb", {}, {name: {} for name in (*names, "DontCare")}
    for file in sorted(folder.glob("labelTxt/*.txt")):
        lines, rows = [line.split() for line in file.read_text().splitlines()], []
        for name in truth:
            truth[name][file.stem] = []
        for line in lines:
            line[9] = str(int(line[9] == "1" or random.random() < difficult_share))
            (label,) = polygons(list(map(float, line[:8])))
            truth[line[8]][file.stem].append((label, line[9] == "1"))
            for _ in range(random.integers(4)):
                moved = shapely.affinity.translate(label, *random.normal(0, 0.12 * label.area**0.5, 2))
                class_id = names.index(line[8]) if line[8] in names and random.random() < 0.9 else 1
                turned = shapely.affinity.rotate(moved, random.normal(0, 15))
                rows.append([round(random.uniform(0.3, 1), 3), class_id, *corners(turned).round(2)])
        frames[f"{file.stem}.jpg"] = rows
        labelled(tmp_path, "\n".join(map(" ".join, lines)), f"labelTxt/{file.name}")
    labels = tmp_path / "labelTxt" if difficult_share else folder
    assert len(read_labels(labels).boxes) == 1682
    ours = skytile.score(oriented_run(tmp_path, frames, names), labels).oriented
    for class_id, name in enumerate(names):
        found = [
            (r[0], key[:-4], polygons(r[2:])[0])
            for key, rows in frames.items()
            for r in rows
            if r[1] == class_id
        ]
        assert 0.1 < ours.ap[name] == pytest.approx(plain_dota_ap(found, truth[name]), abs=1e-12)
    assert ours.map == pytest.approx(np.mean([ours.ap[name] for name in names]))
