"""Labels and tables as labelling tools, converters and spreadsheets really write them."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import skytile
from skytile_edge.boxes import area, intersection, iou
from skytile_edge.formats.spreadsheets import read_sheet
from skytile_edge.run_boxes import Boxes, overlaps
from skytile_scoring.labels import read_labels
from tests.scoring.scenes import BOX, HIT, LINE, write_files, write_run

VOC = """<?xml version="1.0"?>
<annotation><filename>stale.jpg</filename><size><width>200</width><height>100</height></size>
<object><name>person</name><difficult>0</difficult>
<bndbox><xmin>20</xmin><ymin>10.0</ymin><xmax>60</xmax><ymax>40</ymax></bndbox></object></annotation>"""
CVAT = """<annotations><meta><task><labels><label><name>person</name></label></labels></task></meta>
<image id="0" name="a.jpg" width="200" height="100"><tag label="day"/>{}</image></annotations>"""
CVAT_BOX = CVAT.format('<box label="person" xtl="20.00" ytl="10.00" xbr="60.00" ybr="40.00"/>')
POLYGON = {"segmentation": [[20, 10, 60, 10, 60, 40, 20, 40]]}


def coco(shape=None, name="a.jpg", categories=({"id": 1, "name": "person"},)):
    annotation = {"image_id": 1, "category_id": 1} | (shape or {"bbox": [20, 10, 40, 30]})
    images = [{"id": 1, "file_name": name, "width": 200, "height": 100}]
    return json.dumps({"images": images, "annotations": [annotation], "categories": categories})


def voc(shape):
    return VOC[: VOC.index("<bndbox>")] + shape + "</object></annotation>"


def tags(**values):
    return "".join(f"<{tag}>{value}</{tag}>" for tag, value in values.items())


def score(tmp_path, name, text, **options):
    write_files(tmp_path / "set", {name: text})
    labels = tmp_path / "set" / name if name.endswith(".json") else tmp_path / "set"
    return skytile.score(write_run(tmp_path, {"a.jpg": [HIT]}), labels, **options)


READ = {
    "Roboflow's name": ("a.json", coco(name=f"a_jpg.rf.{'5e' * 16}.jpg")),
    "Roboflow's YOLO": (f"train/labels/a_jpg.rf.{'5e' * 16}.txt", LINE),
    "Label Studio's name": ("a.json", coco(name="images\\1a2b3c4d-a.jpg")),
    "CVAT's rotation": ("a.json", coco({"bbox": [25, 5, 30, 40], "attributes": {"rotation": 90.0}})),
    "a polygon alone": ("a.json", coco(POLYGON)),
    "a polygon, and an empty bbox": ("a.json", coco(POLYGON | {"bbox": []})),
    "Detectron2's corners": ("a.json", coco({"bbox": BOX, "bbox_mode": 0})),
    "HIT-UAV's keys": (
        "a.json",
        coco().replace("file_name", "filename").replace("annotations", "annotation"),
    ),
    "a track id of 1": ("a.txt", LINE[:-1] + " 0.9 1"),
    "a track id of 7": ("a.txt", LINE[:-1] + " 0.9 7"),
    "keypoints": ("a.txt", LINE[:-1] + " 0.5 0.5 2"),
    "VOC": ("Annotations/a.xml", VOC),
    "VOC, with a BOM and CRLF": ("a.xml", "\ufeff" + VOC.replace("\n", "\r\n")),
    "VOC, in capitals": ("A.XML", VOC.partition("\n")[2].upper()),
    "VOC, with a decimal comma": ("a.xml", VOC.replace("10.0", " 10,0 ")),
    "VOC, turned": ("a.xml", voc(tags(robndbox=tags(cx=40, cy=25, w=30, h=40, angle=np.pi / 2)))),
    "VOC, by corners": (
        "a.xml",
        voc(tags(polygon=tags(x1=20, x2=60, x3=60, x4=20, y1=10, y2=10, y3=40, y4=40))),
    ),
    "CVAT": ("annotations.xml", CVAT_BOX),
    "CVAT, with a BOM and capitals": ("annotations.xml", "\ufeff" + CVAT_BOX.upper()),
    "CVAT, turned": (
        "a.xml",
        CVAT.format('<box label="person" xtl="25" ytl="5" xbr="55" ybr="45" rotation="90"/>'),
    ),
    "CVAT's polygon": ("a.xml", CVAT.format('<polygon label="person" points="20,10;60,10;40,40"/>')),
    "CVAT's ellipse": ("a.xml", CVAT.format('<ellipse label="person" cx="40" cy="25" rx="20" ry="15"/>')),
    "CVAT's mask": ("a.xml", CVAT.format('<mask label="person" left="20" top="10" width="40" height="30"/>')),
}


@pytest.mark.parametrize("case", READ)
def test_it_gives_the_box_that_was_meant(tmp_path, case):
    result = score(tmp_path, *READ[case])
    assert (result.slices["all"].n, result.map50_95, result.warnings) == (1, 1, ())


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.txt", "Car 0.00 0 -1.58 587 173 614 200 1.6 1.6 3.6 -0.6 1.7 46.7 -1.5", "holds KITTI"),
        ("a.xml", "My labels\n" + VOC, "a.xml: it is not valid XML"),
        ("a.xml", VOC.replace(">20<", ">2O<"), "xmin of a <bndbox> is '2O'"),
        ("a.xml", VOC.replace(">20<", ">90<"), "the box is -30 by 30"),
        ("a.xml", '<!DOCTYPE a [<!ENTITY a "b">]><annotation/>', "declares entities"),
        ("a.xml", "<kml/>", "has no Pascal VOC"),
        ("annotations.xml", CVAT_BOX.replace('xtl="20.00"', ""), "xtl of a <box> is ''"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, name, text, message):
    with pytest.raises(skytile.InputError, match=message):
        score(tmp_path, name, text)


def test_a_voc_root_has_lists_of_frames_and_difficult_boxes(tmp_path):
    files = {"ImageSets/Main/person_val.txt": "a 1\n", "Annotations/b.xml": VOC.replace(">0<", ">1<")}
    write_files(tmp_path / "set", files | {"Annotations/a.xml": VOC, "Annotations/c.xml": "<annotation/>"})
    result = skytile.score(write_run(tmp_path, {f"{name}.jpg": [HIT] for name in "abc"}), tmp_path / "set")
    assert (result.slices["all"].n, result.true_positives, result.false_positives) == (1, 1, 1)


def test_cvats_tracks_label_every_frame_of_their_task(tmp_path):
    box = '<box frame="{}" outside="{}" xtl="20" ytl="10" xbr="60" ybr="40"/>'
    task = tags(meta=tags(task=tags(start_frame=1, stop_frame=3)))
    text = tags(
        annotations=f'{task}<track id="0" label="person">{box.format(1, 0)}{box.format(2, 1)}</track>'
    )
    run = write_run(tmp_path, {f"clip_f{index:06d}.jpg": [HIT] for index in range(5)})
    result = skytile.score(run, write_files(tmp_path, {"a.xml": text}) / "a.xml")
    assert (result.coverage.frames_scored, result.true_positives, result.false_positives) == (3, 1, 2)


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ({"bbox": [20, 10, 40, 30], "iscrowd": 1}, "Every label of person is marked `iscrowd`"),
        ({"bbox": BOX}, "seem to give two corners"),
        ({"bbox": [40, 25, 40, 30]}, "seem to give the centre"),
        ({"bbox": [150, 50, 10, 10]}, "None of the 1 label overlaps a prediction. They may be"),
    ],
)
def test_a_zero_is_never_silent(tmp_path, shape, message):
    result = score(tmp_path, "a.json", coco(shape).replace("[20, 10, 60, 40]", "[20, 10, 60, 45]"))
    assert not result.slices["all"].found
    assert message in " ".join(result.warnings)


def test_roboflows_unused_twin_is_not_the_category_of_an_export(tmp_path):
    twins = [{"id": 0, "name": "person"}, {"id": 1, "name": "person"}]
    score(tmp_path, "a.json", coco(categories=twins), coco_out=tmp_path / "out.json")
    assert [box["category_id"] for box in json.loads((tmp_path / "out.json").read_text())] == [1]


def test_visdrones_own_labels_come_before_their_yolo_copy(tmp_path):
    write_files(
        tmp_path / "set",
        {"annotations/a.txt": "100,0,90,90,0,0,0,0\n20,10,40,30,1,4,0,0", "labels/a.txt": LINE},
    )
    run = write_run(tmp_path, {"a.jpg": [HIT, [110, 10, 150, 40, 0.8, 0]]}, classes=["car"])
    assert skytile.score(run, tmp_path / "set").precision == 1


def test_folders_tell_equal_stems_apart_in_splits_and_tables(tmp_path):
    names = [f"{side}/{number}" for side in ("train", "test") for number in ("0001", "0002")]
    run = write_run(
        tmp_path, {f"{name}.jpg": [HIT] * ("train" in name) for name in names}, source="set/images"
    )
    tables = {
        "heights.csv": "image,flight_key,tof_cm\n"
        + "".join(f"{n}.jpg,a,{150 if 'train' in n else 750}\n" for n in names),
        "hidden.csv": "image,run_len\ntest/0001.jpg,1",
        "verdicts.csv": "image,target,verdict\ntrain/0001.jpg,person,LIGHT\ntest/0001.jpg,person,OCCLUDED",
        "assignment.csv": "image,split,family\n"
        + "".join(f"{n[-4:]}.jpg,{n[:-5]},{n[:-5]}\n" for n in names),
    }
    labels = write_files(tmp_path / "set", {f"labels/{name}.txt": LINE for name in names})
    write_files(tmp_path, tables)
    for assignment in (None, tmp_path / "assignment.csv"):
        every = skytile.score(run, labels, split="test", assignment=assignment).slices["all"]
        assert (every.n, every.found) == (2, 0)
    occlusion = [tmp_path / "hidden.csv", tmp_path / "verdicts.csv"]
    result = skytile.score(run, labels, manifest=tmp_path / "heights.csv", occlusion=occlusion)
    counts = {name: (each.n, each.found) for name, each in result.slices.items() if name[0] in "ho"}
    assert counts == {
        "occ:LIGHT": (1, 1),
        "occ:OCCLUDED": (1, 0),
        "height:1-2m": (2, 2),
        "height:5-10m": (2, 0),
    }
    assert (result.ungrounded.frames, result.ungrounded.boxes) == (1, 0)


@pytest.mark.parametrize("step_px", [1, 10])
def test_labels_numbered_from_one_are_noticed(cli, tmp_path, step_px):
    lefts = [20 + step_px * index for index in range(10)]
    run = write_run(
        tmp_path, {f"clip_f{i:06d}.jpg": [[x, 10, x + 12, 22, 0.9, 0]] for i, x in enumerate(lefts)}
    )
    lines = [f"0 {(x + 6) / 200} 0.16 0.06 0.12" for x in lefts]
    labels = write_files(tmp_path / "a", {f"frame_{i + 1:04d}.txt": line for i, line in enumerate(lines)})
    assert "add --first-frame 1" in cli("score", run, "--labels", labels).err
    assert cli("score", run, "--labels", labels, "--first-frame", 1, "--json").json["map50_95"] == 1
    from_zero = write_files(tmp_path / "b", {f"frame_{i:06d}.txt": lines[i] for i in range(1, 10)})
    assert skytile.score(run, from_zero).map50_95 == 1


@pytest.mark.parametrize(
    ("rows", "value"),
    [
        ('image,n\na,"1,250"\nb,0.5', 1250),
        ('image,n\na,"1,250"\nb,"0,5"', 1.25),
        ("image;n\na;1.250\nb;0,5", 1250),
        ("image,n\na,1.250", 1.25),
        ('image,n\na,"1,250.5"', 1250.5),
        ("image;n\na;1 250", 1250),
        ('image,n\na,"1,250"', None),
        ("image;n\na;1.250", None),
    ],
)
def test_thousands_are_read_by_the_other_numbers_or_refused(tmp_path, rows, value):
    first, *_ = read_sheet(write_files(tmp_path, {"a.csv": rows}) / "a.csv", "a table", ("image", "n"))
    if value is None:
        with pytest.raises(
            skytile.InputError, match=r"line 2: n is '1[.,]250', which may mean 1250 or 1\.250"
        ):
            first.number("n")
    else:
        assert first.number("n") == value


def test_a_row_with_only_a_name_is_a_frame_and_a_note_is_not(tmp_path):
    text = "image,flight,run_len\na.jpg,x,2\nfl_f000005.jpg,,\nChecked twice,,\nTotal,,2"
    rows = read_sheet(write_files(tmp_path, {"a.csv": text}) / "a.csv", "a table", ("image", "run_len"))
    assert [row["image"] for row in rows] == ["a.jpg", "fl_f000005.jpg"]


def write_ledger(folder, rows):
    return (
        write_files(folder, {"a.csv": "tag,slice,n,found,recall,recall_any_class\n" + "\n".join(rows)})
        / "a.csv"
    )


def test_arms_at_different_thresholds_are_not_compared(tmp_path):
    arms = (("base", 80, 0.25), ("mine", 130, 0.05))
    rows = [
        f"{a}_s{s},size:<12,993,{n + s},,\n{a}_s{s},pred_budget,9,9,1,{c}"
        for a, n, c in arms
        for s in (1, 2, 3)
    ]
    with pytest.raises(skytile.InputError, match=r"threshold of 0\.05, and base_s1 at 0\.25"):
        skytile.compare_arms(write_ledger(tmp_path, rows), "base")


@pytest.mark.report
def test_with_no_small_labels_compare_says_so_and_the_report_shows_the_rest(cli, tmp_path):
    ledger = write_ledger(
        tmp_path, [f"{a}_s42,size:<12,0,0,,\n{a}_s42,size:32+,50,45,0.9,0.9" for a in ("base", "mine")]
    )
    assert "No labels under 12 px" in cli("compare", ledger, "--baseline", "base").err
    assert cli("report", ledger, "--out", tmp_path / "a.html").code == 0
    assert all(
        text in (tmp_path / "a.html").read_text() for text in ("No labels under 12 px", "Recall by size")
    )


def test_a_yaml_that_unfolds_without_end_is_refused(tmp_path):
    lines = [
        "a0: &a0 [x]",
        *(f"a{n}: &a{n} [{f'*a{n - 1},' * 10}]" for n in range(1, 12)),
        "names: [car]",
        "val: *a11",
    ]
    with pytest.raises(skytile.InputError, match="aliases"):
        read_labels(write_files(tmp_path, {"data.yaml": "\n".join(lines)}) / "data.yaml")


@settings(max_examples=30)
@given(st.integers(0, 2**32), st.booleans())
def test_the_grid_finds_the_pairs_that_trying_every_one_does(seed, inside):
    random = np.random.default_rng(seed)
    corner, size = random.integers(-50, 300, (150, 2)), (2 ** random.uniform(0, 9, (150, 2))).round()
    xyxy = np.hstack([corner, corner + size])
    moved = xyxy + np.tile(size * random.choice([0, 0.25, 0.5, -0.5], (150, 2)), 2)
    a, b = (Boxes(np.arange(150) % 2, each, np.ones(150), np.zeros(150, int)) for each in (xyxy, moved))
    share = intersection(xyxy, moved) / area(xyxy)[:, None] if inside else iou(xyxy, moved)
    expected = np.nonzero((share >= 0.5) & (a.frame[:, None] == b.frame))
    np.testing.assert_array_equal(overlaps(a, b, inside=inside)[:2], expected)
