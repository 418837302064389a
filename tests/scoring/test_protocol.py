import json

import numpy as np
import pytest
from faster_coco_eval import COCO, COCOeval_faster

import skytile
from skytile_edge import run_boxes
from skytile_edge.errors import InputError
from skytile_scoring.boxes import bands
from tests.paths import HIT_UAV
from tests.scoring.scenes import BOX, HIT, LINE, tally, write_coco, write_files, write_run

FAR = [100, 50, 140, 90]


@pytest.mark.parametrize(
    ("box", "band"),
    [
        ([0, 0, 11, 13], "<12"),
        ([0, 0, 11.999, 12], "<12"),
        ([0, 0, 9, 16], "12-20"),
        ([4.4, 4.4, 16.4, 16.4], "12-20"),
        ([0, 0, 20, 20], "20-32"),
        ([0, 0, 31, 33], "20-32"),
        ([0, 0, 32, 32], "32+"),
    ],
)
def test_a_band_includes_its_lower_bound(box, band):
    boxes = np.array([box], float)
    assert bands.band_of(boxes).tolist() == [bands.BANDS.index(band)]


@pytest.mark.parametrize(
    ("predictions", "labels", "expected", "any_class", "precision", "map50"),
    [
        ([HIT], [[*BOX, 0]], (1, 1), 1, 1, 1),
        ([HIT, HIT], [[*BOX, 0]], (1, 1), 1, 0.5, 1),
        ([HIT], [[*BOX, 0], [*BOX, 0]], (2, 2), 2, 1, 51 / 101),
        ([[*BOX, 0.9, 1]], [[*BOX, 0]], (1, 0), 1, 0, 0),
        ([[20, 10, 40, 40, 0.9, 0]], [[*BOX, 0]], (1, 1), 1, 1, 1),
        ([[20, 10, 39.9, 40, 0.9, 0]], [[*BOX, 0]], (1, 0), 0, 0, 0),
        ([HIT, [*FAR, 0.95, 0]], [[*BOX, 0]], (1, 1), 1, 0.5, 0.5),
        ([HIT, [110, 60, 120, 70, 0.95, 0]], [[*BOX, 0], [*FAR, 0, 1]], (1, 1), 1, 1, 1),
        ([HIT, [110, 60, 120, 70, 0.95, 0]], [[*BOX, 0], [*FAR, 1, 1]], (1, 1), 1, 0.5, 0.5),
        ([HIT, [110, 60, 120, 70, 0.95, 0]], [[*BOX, 0], [*FAR, 2, 1]], (1, 1), 1, 1, 1),
        ([HIT, [136, 60, 146, 70, 0.95, 0]], [[*BOX, 0], [*FAR, 2, 1]], (1, 1), 1, 0.5, 0.5),
        ([HIT], [[*BOX, 0], [*BOX, 2, 1]], (1, 1), 1, 1, 1),
        ([], [[*BOX, 0]], (1, 0), 0, None, 0),
        ([HIT], [], (0, 0), 0, 0, None),
    ],
)
def test_one_frame(tmp_path, predictions, labels, expected, any_class, precision, map50):
    run = write_run(tmp_path, {"a.jpg": predictions})
    score = skytile.score(
        str(run), str(write_coco(tmp_path, {"a.jpg": labels}, ["person", "car", "DontCare"]))
    )
    assert (tally(score), score.slices["all"].found_any_class) == (expected, any_class)
    assert (score.precision, score.map50) == (precision, pytest.approx(map50))


def test_a_crowded_frame_is_not_capped_at_100(tmp_path):
    grid = [[x, y, x + 8, y + 8] for x in range(0, 200, 10) for y in range(0, 100, 10)]
    run = write_run(tmp_path, {"a.jpg": [[*box, 0.9, 0] for box in grid]})
    score = skytile.score(run, write_coco(tmp_path, {"a.jpg": [[*box, 0] for box in grid]}))
    assert (score.map50, score.map50_95, score.boxes_per_image) == pytest.approx((1, 1, 200))


def _shared(a, b):
    return max(min(a[2], b[2]) - max(a[0], b[0]), 0) * max(min(a[3], b[3]) - max(a[1], b[1]), 0)


def _iou(a, b):
    return _shared(a, b) / (_shared(a, a) + _shared(b, b) - _shared(a, b))


@pytest.mark.parametrize("seed", range(12))
def test_random_scenes_agree_with_a_plain_loop_and_with_coco(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(run_boxes, "_PAIRS_AT_ONCE", 37)
    random = np.random.default_rng(seed)

    def boxes():
        xy = random.integers(0, 4, (random.integers(0, 9), 2)) * 3
        return np.hstack([xy, xy + random.choice([9, 12, 16, 20, 32], xy.shape)]).tolist()

    names = [f"{n}.jpg" for n in range(12)]
    run = {
        n: [[*b, int(random.integers(3, 9)) / 10, int(random.integers(2))] for b in boxes()] for n in names
    }
    truth = {n: [[*b, int(random.integers(2)), int(random.random() < 0.1)] for b in boxes()] for n in names}
    labels = write_coco(tmp_path, truth)
    score = skytile.score(write_run(tmp_path, run), labels)

    counts = {band: [0, 0] for band in bands.BANDS}
    right = wrong = 0
    for name in names:
        free = [t for t in truth[name] if not t[5]]
        for t in free:
            band = bands.BANDS[sum(_shared(t, t) >= edge for edge in (144, 400, 1024))]
            counts[band][0] += 1
            counts[band][1] += any(p[5] == t[4] and _iou(p, t) >= 0.5 for p in run[name])
        for p in sorted(run[name], key=lambda p: -p[4]):
            if close := [(_iou(p, t), j) for j, t in enumerate(free) if t[4] == p[5] and _iou(p, t) >= 0.5]:
                del free[max(close)[1]]
                right += 1
            else:
                wrong += not any(
                    t[5] and t[4] == p[5] and 2 * _shared(p, t) >= _shared(p, p) for t in truth[name]
                )
    assert {band: list(tally(score, f"size:{band}")) for band in bands.BANDS} == counts
    assert (score.true_positives, score.false_positives) == (right, wrong)

    coco = COCO(str(labels))
    results = [
        {"image_id": i, "category_id": c + 1, "bbox": [x, y, x2 - x, y2 - y], "score": s}
        for i, name in enumerate(names, start=70)
        for x, y, x2, y2, s, c in run[name]
    ]
    whole = COCOeval_faster(coco, coco.loadRes(results), "bbox")
    whole.run()
    assert (score.map50_95, score.map50) == pytest.approx(tuple(whole.stats[:2]))


@pytest.mark.parametrize(("negatives", "scored", "precision"), [(False, 4, 1 / 2), (True, 5, 1 / 3)])
def test_coverage(tmp_path, negatives, scored, precision):
    frames = {"a.jpg": [HIT], "b.jpg": [HIT], "c.jpg": [HIT], "d.jpg": "dropped", "e.jpg": "unreadable"}
    files = {"a.txt": LINE, "b.txt": "", "d.txt": LINE, "e.txt": LINE, "z.txt": LINE}
    labels = write_files(tmp_path / "labels", files)
    score = skytile.score(write_run(tmp_path, frames), labels, missing_as_negative=negatives)
    assert (tally(score, "size:32+"), score.precision) == ((3, 1), precision)
    assert list(score.to_dict()["coverage"].values()) == [5, 4, scored, 1, 1, 1]
    assert "e.jpg, so labels there take the run's usual size, 200×100" in score.warnings[1]


def test_a_killed_run_scores_with_warnings(tmp_path):
    run = write_run(tmp_path, {"a.jpg": [HIT], "b.jpg": [HIT]})
    log, manifest = run / "predictions.jsonl", run / "run.json"
    log.write_text(log.read_text().replace('"ms"', '"saturated": true, "ms"')[:-20])
    manifest.write_text(manifest.read_text().replace('"complete"', "null"))
    score = skytile.score(run, write_files(tmp_path / "labels", {"a.txt": LINE, "b.txt": LINE}))
    assert (tally(score), score.coverage.labelled_not_run) == ((1, 1), 1)
    for words, warning in zip(
        ["did not end", "(line 2)", "saturated on 1 frame"], score.warnings, strict=True
    ):
        assert words in warning


def test_conf_only_rises(tmp_path):
    run = write_run(tmp_path, {"a.jpg": [HIT, [*FAR, 0.3, 0]]})
    labels = write_coco(tmp_path, {"a.jpg": [[*BOX, 0]]})
    assert [skytile.score(run, labels, conf=c).precision for c in (None, 0.25, 0.3, 0.9, 1)] == [
        0.5,
        0.5,
        0.5,
        1,
        None,
    ]
    for conf, words in [(0.1, "lower than the 0.25"), (25, "from 0 to 1"), (float("nan"), "from 0 to 1")]:
        with pytest.raises(InputError, match=words):
            skytile.score(run, labels, conf=conf)


def test_labels_made_at_another_size(tmp_path):
    run = write_run(tmp_path, {"a.jpg": [HIT]})
    labels = write_coco(tmp_path, {"a.jpg": [[40, 20, 120, 80, 0]]}, size=(400, 200))
    with pytest.raises(InputError, match=r"labelled at 400×200 and run at 200×100.*--rescale-labels"):
        skytile.score(run, labels)
    assert tally(skytile.score(run, labels, rescale_labels=True)) == (1, 1)
    with pytest.raises(InputError, match="EXIF"):
        skytile.score(run, write_coco(tmp_path, {"a.jpg": []}, size=(100, 200)), rescale_labels=True)


@pytest.mark.shared
@pytest.mark.parametrize("form", ["coco", "{:.6f}", "{:.4f}", "{:g}"])
def test_hit_uav_fills_the_published_bands(tmp_path, form):
    labels = HIT_UAV / "coco.json"
    content = json.loads(labels.read_text())
    names = {image["id"]: image["file_name"] for image in content["images"]}
    classes = [category["name"] for category in content["categories"]]
    frames = {name: [] for name in names.values()}
    files = {name[:-3] + "txt": "" for name in frames}
    for box in content["annotations"]:
        (x, y, w, h), name, class_id = box["bbox"], names[box["image_id"]], box["category_id"]
        frames[name].append([x, y, x + w, y + h, 0.9, 0 if box["iscrowd"] else class_id])
        fractions = (x + w / 2) / 640, (y + h / 2) / 512, w / 640, h / 512
        files[name[:-3] + "txt"] += f"{class_id} {' '.join(map(form.format, fractions))}\n"
    if form != "coco":
        labels = write_files(tmp_path / "labels", files | {"classes.txt": "\n".join(classes)})
    run = write_run(tmp_path, frames, classes[:4], (640, 512))
    score = skytile.score(run, labels)
    assert [tally(score, f"size:{band}") for band in bands.BANDS] == [(n, n) for n in (196, 662, 308, 506)]
    assert (score.precision, score.map50, score.warnings) == (1, pytest.approx(1), ())
