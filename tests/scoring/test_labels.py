import json

import pytest

import skytile
from skytile_edge.errors import InputError
from skytile_edge.formats.text import MAX_TEXT_BYTES
from skytile_scoring.labels.pairing import pair_frames
from tests.scoring.scenes import BOX, HIT, LINE, tally, write_coco, write_files, write_run

CAR_FIRST = "names: [car, person]"
PERSON = "1" + LINE[1:]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff0 0.2 0.25 0.2 0.3\r\n\r\n",
        " 0.0\t2e-1\t.25\t0.2\t0.3",
        "0, 0.2, 0.25, 0.2, 0.3,",
        "0;0,2;0,25;0,2;0,3\n;;;;",
        "0 , 0.2 , 0.25 , 0.2 , 0.3",
        "0 0,2 0,25 0,2 0,3",
        "Flight 7\nclass x y w h\n# checked\n0 0.2 0.25 0.2 0.3 # ok",
        "0 0.2 0.25 0.2 0.3 0.87",
        "0 0.1 0.1 0.3 0.1 0.2 0.4",
        "0 0.1 0.1 0.3 0.1 0.2 0.4 0.87",
        "20,10,40,30,1,1,0,0,",
        "left;top;w;h;score;category;truncation;occlusion\r\n20;10;40;30;1;1;0;0",
    ],
)
def test_ways_to_write_one_box(tmp_path, text):
    run = write_run(tmp_path, {"a.jpg": [HIT]}, ["Pedestrian"])
    score = skytile.score(run, write_files(tmp_path / "labels", {"a.TXT": text}))
    assert (tally(score), score.map50_95) == ((1, 1), pytest.approx(1))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (LINE + "0 0.2 0.25 0.2", "line 2: got 4 numbers"),
        ("person 0.2 0.25 0.2 0.3\n" + LINE, "line 1: got 'person"),
        ("0 40 25 40 30", "line 1: got 40; expected fractions"),
        ("0 nan 0.25 0.2 0.3", "line 1: got nan"),
        ("0.5 0.2 0.25 0.2 0.3", "line 1: the class is 0.5"),
        ("7 0.2 0.25 0.2 0.3", "line 1: class 7 has no name"),
        ("0 0.2 0.25 -0.2 0.3", "line 1: .*positive width"),
        ("#DIV/0! 0.2 0.25 0.2 0.3\n" + LINE, "line 1: got '#DIV"),
        ("0,0.2,,0.2,0.3,0.9", "line 1: got '0,0.2,,"),
        ("to do", "line 1: got 'to do'"),
        ("0 0.2 0.25 0.2 é".encode("cp1252"), "line 1: got '0 0.2 0.25 0.2 é'"),
        ("20,10,40,30,1,12,0,0", "line 1: the category is 12"),
        ("20,10,40,30,1,1,0,0\n20,10,40", "line 2: got 3 numbers"),
    ],
)
def test_a_bad_line_is_named(tmp_path, text, words):
    labels = write_files(tmp_path / "labels", {"a.txt": text, "b.txt": "", "classes.txt": "person"})
    with pytest.raises(InputError, match=rf"a\.txt, {words}"):
        skytile.score(write_run(tmp_path, {"a.jpg": []}), labels)


ULTRALYTICS = {"data.yaml": "path: /gone\nval: images/val\n" + CAR_FIRST, "labels/val/a.txt": PERSON}
ROBOFLOW = {"data.yaml": "val: ../valid/images\nnames: {0: no, 1: person}", "valid/labels/a.txt": PERSON}
STRAY = {"README.txt": "Hi", "._a.txt": b"\0\xff", "train.txt": "a.jpg", "notes.txt": "x", "ci.yml": "{"}


@pytest.mark.parametrize(
    ("files", "given"),
    [
        *((ULTRALYTICS, given) for given in ("", "data.yaml", "labels", "labels/val", "labels/val/a.txt")),
        *((ROBOFLOW, given) for given in ("", "data.yaml", "valid", "valid/labels")),
        ({"cfg/uav.yml": "path: ../set\n" + CAR_FIRST, "set/labels/a.txt": PERSON}, "cfg/uav.yml"),
        ({"cfg/uav.yml": "val: [../set/images]\n" + CAR_FIRST, "set/labels/a.txt": PERSON}, "cfg/uav.yml"),
        ({"labels/classes.txt": "\ufeffcar\r\nPERSON \r\n\r\n", "labels/a.txt": PERSON}, ""),
        ({"obj.names": "car\nperson", "obj_train_data/a.txt": PERSON}, "obj_train_data"),
        ({"data.yaml": CAR_FIRST + "\nkpt_shape: [1, 3]", "a.txt": PERSON.strip() + " 0.2 0.2 2"}, ""),
        ({"a.txt": LINE} | STRAY, ""),
    ],
)
def test_yolo_layouts(tmp_path, files, given):
    score = skytile.score(
        write_run(tmp_path, {"a.jpg": [HIT]}), write_files(tmp_path / "data", files) / given
    )
    assert (tally(score), score.coverage.labelled_not_run, score.warnings) == ((1, 1), 0, ())


@pytest.mark.parametrize("digits", [4, 5, 6, 17])
@pytest.mark.parametrize(
    ("size", "wh"), [((640, 512), (12, 12)), ((960, 720), (9, 16)), ((3840, 2160), (12, 12))]
)
def test_rounded_fractions_keep_a_box_of_12_px_in_its_band(tmp_path, digits, size, wh):
    lines = [f"0 0.5 0.5 {w / size[0]:.{digits}f} {h / size[1]:.{digits}f}" for w, h in (wh, (11, 13))]
    labels = write_files(tmp_path / "labels", {"a.txt": "\n".join(lines)})
    score = skytile.score(write_run(tmp_path, {"a.jpg": []}, size=size), labels)
    assert (score.slices["size:<12"].n, score.slices["size:12-20"].n) == (1, 1)


@pytest.mark.parametrize("region", ["0,0", "1,11", "0,4"])
@pytest.mark.parametrize(("file", "lead", "frame"), [("a", "", "a.jpg"), ("s", "3,1,", "s/0000003.jpg")])
def test_visdrone_regions_are_ignored(tmp_path, region, file, lead, frame):
    text = f"{lead}20,10,40,30,1,4,0,0\n{lead}100,50,40,40,{region},0,0\n"
    labels = write_files(tmp_path / "set", {f"annotations/{file}.txt": text})
    score = skytile.score(write_run(tmp_path, {frame: [HIT, [110, 60, 120, 70, 1, 0]]}, ["car"]), labels)
    assert (tally(score), score.precision, score.map50) == ((1, 1), 1, pytest.approx(1))


@pytest.mark.parametrize(
    ("change", "outcome"),
    [
        ({"image_id": "70", "category_id": "1", "bbox": ["20", 10, 40, 30], "iscrowd": "0"}, (1, 1)),
        ({"ignore": True}, (0, 0)),
        ({"bbox": [20, 10, 0, 30]}, (0, 0)),
        ({"image_id": 9}, r"annotations\[0\]: image_id 9 is not"),
        ({"category_id": 9}, "category_id 9 is not"),
        ({"bbox": None}, r"annotations\[0\].*bbox \[x, y"),
        ({"bbox": [0.1, 0.1, 0.2, 0.3]}, "expected pixels"),
    ],
)
def test_coco_annotations(tmp_path, change, outcome):
    run, labels = write_run(tmp_path, {"a.jpg": [HIT]}), write_coco(tmp_path, {r"C:\set\a.png": [[*BOX, 0]]})
    content = json.loads(labels.read_text())
    content["annotations"][0] |= change
    labels.write_text(json.dumps(content), encoding="utf-8-sig")
    if isinstance(outcome, str):
        with pytest.raises(InputError, match=outcome):
            skytile.score(run, labels)
    else:
        assert tally(skytile.score(run, labels)) == outcome


@pytest.mark.parametrize(
    ("files", "given", "words"),
    [
        ({}, "gone", "does not exist"),
        ({"a.docx": ""}, "a.docx", "no known label format"),
        ({"sub/a.json": "{}"}, "", r"no label files.*a\.json"),
        ({"a.json": "[]"}, "a.json", "not a list of results"),
        ({"a.json": "{\n,"}, "a.json", "line 2: not valid JSON"),
        ({"data.yaml": "names: [", "a.txt": LINE}, "", "not valid YAML"),
        ({"data.yaml": "names: 3", "a.txt": LINE}, "", "no list of classes"),
        ({"classes.txt": "a", "obj.names": "b", "a.txt": LINE}, "", "name the classes differently"),
        ({"z.txt": LINE}, "", r"run has a\.jpg; the labels have z\.txt"),
    ],
)
def test_unusable_labels(tmp_path, files, given, words):
    with pytest.raises(InputError, match=words):
        skytile.score(write_run(tmp_path, {"a.jpg": []}), write_files(tmp_path / "data", files) / given)


def test_a_file_past_the_limit_is_refused(tmp_path):
    with (tmp_path / "a.txt").open("wb") as file:
        file.truncate(MAX_TEXT_BYTES + 1)
    with pytest.raises(InputError, match="over 64 MiB"):
        skytile.score(write_run(tmp_path, {"a.jpg": []}), tmp_path)


@pytest.mark.parametrize(
    ("frames", "source", "labels", "folder", "pairs"),
    [
        (["val/a.JPG", "a.b.png"], "", ["a.b.txt", "A.txt"], "", {0: 1, 1: 0}),
        (["caf\u00e9.jpg"], "", ["cafe\u0301.txt"], "", {0: 0}),
        (["train/a.jpg", "val/a.jpg"], "", ["valid/labels/a.txt", "train/labels/a.txt"], "", {0: 1, 1: 0}),
        (["a.jpg"], "set/images/val", ["train/a.txt", "val/a.txt"], "/set/labels", {1: 0}),
        (["train/a.jpg", "val/a.jpg"], "", ["a.txt"], "/set/labels/val", {0: 1}),
        (["train/a.jpg"], "", ["a.txt"], "/set/labels/val", {}),
        (["x/a.jpg", "y/b.jpg"], "", ["y/a.txt", "y/b.txt"], "", {1: 1}),
        (["x/a.jpg", "b.jpg"], "/set/images", ["a.txt", "b.txt"], "/set/labels", {0: 0, 1: 1}),
        (["a.jpg", "a.png"], "", ["a.png"], "", {0: 1}),
        (["a.jpg", "A.jpg"], "", ["A.txt", "a.txt"], "", {0: 1, 1: 0}),
        (["v_f000011.jpg", "v_f000012.jpg"], "v.mp4", ["obj_train_data/frame_000012.txt"], "/x", {0: 1}),
        (["v_f000012.jpg"], "v.mp4", ["w/frame_000012.txt", "v/frame_000012.txt"], "/x", {1: 0}),
        (["v_f000012.jpg"], "v.mp4", ["w_f000012.txt"], "", {}),
        (["a.jpg", "a.png"], "", ["a.txt"], "", None),
        (["a.jpg"], "pictures", ["train/a.txt", "val/a.txt"], "", None),
        (["x/a.jpg", "y/a.jpg"], "", ["a.txt"], "", None),
        (["v_f000012.jpg", "w_f000012.jpg"], "", ["frame_000012.txt"], "", None),
    ],
)
def test_pairing(frames, source, labels, folder, pairs):
    if pairs is None:
        with pytest.raises(InputError, match="ambiguous"):
            pair_frames(frames, source, labels, folder)
    else:
        assert pair_frames(frames, source, labels, folder) == pairs
