"""IoU of masks, in each data set's own layout."""

import shutil

import numpy as np
import PIL.Image
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import jaccard_score

import skytile
from skytile_scoring.masks.vocabulary import load_merge, load_vocabulary, shipped
from tests.paths import SHARED
from tests.scoring.scenes import write_files

AEROSCAPES = SHARED / "data" / "aeroscapes"


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    PIL.Image.fromarray(np.array(pixels, np.uint8)).save(path)


def painted(vocabulary, rows, as_ids=False):
    classes = load_vocabulary(vocabulary).classes
    return [[classes[name].id if as_ids else classes[name].colours[0] for name in row] for row in rows]


@settings(max_examples=15)
@given(st.integers(0, 1000), st.integers(2, 9))
def test_iou_is_scikit_learns(tmp_path_factory, seed, used):
    folder, random = tmp_path_factory.mktemp("masks"), np.random.default_rng(seed)
    truth, ours = random.integers(0, used, (2, 3, 12, 16))
    truth[random.random(truth.shape) < 0.1] = 255
    for index in range(3):
        save(folder / "truth" / f"{index}.png", truth[index])
        save(folder / "ours" / f"{index}.png", ours[index])
    write_files(folder / "truth", {"classes.txt": "\n".join("abcdefghi")})
    score, kept = skytile.score_masks(folder / "ours", folder / "truth"), truth != 255
    expected = jaccard_score(truth[kept], ours[kept], labels=range(9), average=None, zero_division=0)
    assert list(score.iou.values()) == pytest.approx(expected)
    assert score.miou == pytest.approx(expected.mean())
    assert score.miou_present == pytest.approx(jaccard_score(truth[kept], ours[kept], average="macro"))


@pytest.mark.shared
def test_aeroscapes_scores_alike_as_ids_and_as_colours(cli, tmp_path):
    palette = np.full((256, 3), 255)
    palette[:12] = [entry.colours[0] for entry in load_vocabulary("aeroscapes").classes.values()]
    pairs = []
    for path in (AEROSCAPES / "SegmentationClass").iterdir():
        truth = np.asarray(PIL.Image.open(path))
        ours = np.roll(np.where(truth == 255, 0, truth), 9, axis=1)
        save(tmp_path / "ids" / path.name, ours)
        save(tmp_path / "colours" / path.name, palette[ours])
        save(tmp_path / "set" / "Visualizations" / path.name, palette[truth])
        pairs.append(np.stack([truth, ours])[:, truth != 255])
    shutil.copytree(AEROSCAPES / "ImageSets", tmp_path / "set" / "ImageSets")
    expected = jaccard_score(*np.hstack(pairs), labels=range(12), average="macro", zero_division=0)
    for ours in ("ids", "colours"):
        for labels in (AEROSCAPES, tmp_path / "set"):
            score = cli("score", tmp_path / ours, "--labels", labels, "--split", "val", "--json").json
            assert (score["frames"], score["miou"]) == (8, pytest.approx(expected))
    assert list(score["unknown_labels"]) == ["255,255,255"]


@pytest.mark.parametrize(
    ("vocabulary", "label", "ours", "as_ids"),
    [
        ("uavid", "uavid_val/seq16/Labels/000100.png", "seq16/000100.png", False),
        ("icg", "training_set/gt/semantic/label_images/7.png", "7.png", False),
        ("icg", "label_images_semantic/007.png", "007.png", True),
        ("syndrone", "Town01_Opt_120/ClearNoon/height20m/semantic/00001.png", "00001.png", True),
        (
            "skyscenes",
            "Segment/H_35_P_45/ClearNoon/Town01/12_semsegCarla_clrnoon.png",
            "12_clrnoon.png",
            False,
        ),
    ],
)
def test_a_data_set_as_its_authors_lay_it_out(tmp_path, vocabulary, label, ours, as_ids):
    a, b = load_vocabulary(vocabulary).names[1:3]
    save(tmp_path / "set" / label, painted(vocabulary, [[a, a, b, b]], as_ids))
    save(tmp_path / "set" / "Images" / ours, np.full((1, 4, 3), 9))
    save(tmp_path / "ours" / ours, painted(vocabulary, [[a, b, b, b]], as_ids))
    score = skytile.score_masks(tmp_path / "ours", tmp_path / "set")
    assert (score.iou[a], score.iou[b], score.miou_present) == pytest.approx((1 / 2, 2 / 3, 7 / 12))


def test_one_skyscenes_mask_serves_every_weather_and_viewpoints_are_sliced(cli, tmp_path):
    road, car = (painted("skyscenes", [[name]]) for name in ("road", "car"))
    for view, ours in (("H_15_P_0", road), ("H_60_P_90", car)):
        save(tmp_path / f"set/Segment/{view}/ClearNoon/Town01/1_semsegCarla_clrnoon.png", road)
        for weather in ("ClearNoon", "ClearNight"):
            save(tmp_path / f"ours/{view}/{weather}/Town01/1_x.png", ours)
    command = ["score", tmp_path / "ours", "--labels", tmp_path / "set"]
    slices = cli(*command, "--json").json["slices"]
    roads = [slices[name]["iou"]["road"] for name in ("height:15", "pitch:90", "weather:ClearNight")]
    assert roads == [1, 0, 0.5]
    assert cli(*command, "--only", "height=15", "--json").json["miou_present"] == 1
    assert "height=60" in cli(*command, "--only", "height=35").err
    assert "town:Town01" in cli(*command).out


def test_a_manifest_gives_the_slices(tmp_path):
    for name, value in (("a", 0), ("b", 1)):
        save(tmp_path / "truth" / f"{name}.png", [[0]])
        save(tmp_path / "ours" / f"{name}.png", [[value]])
    write_files(tmp_path, {"m.csv": "Image;Height\na.jpg;7,5\nb.jpg;20\n"})
    score = skytile.score_masks(tmp_path / "ours", tmp_path / "truth", manifest=tmp_path / "m.csv")
    assert {name: each.pixel_accuracy for name, each in score.slices.items()} == {
        "height:7.5": 1,
        "height:20": 0,
    }


def test_classes_merge_between_vocabularies(tmp_path):
    save(tmp_path / "set/seq1/Labels/0.png", painted("uavid", [["tree", "moving car", "road", "clutter"]]))
    save(tmp_path / "ours/0.png", painted("syndrone", [["terrain", "bus", "sky", "road"]], as_ids=True))
    options = {"predicted_vocabulary": "syndrone", "merge_classes": "syndrone-shared"}
    score = skytile.score_masks(tmp_path / "ours", tmp_path / "set", **options)
    assert score.iou == {"road": 0, "nature": 1, "person": 0, "vehicle": 1, "construction": 0}


@pytest.mark.parametrize("name", shipped("merges"))
def test_a_shipped_merge_names_only_real_classes(name):
    for vocabulary, column in load_merge(name).columns.items():
        if vocabulary in shipped("vocabularies"):
            assert set(column) <= set().union(*load_vocabulary(vocabulary).spellings)
    assert shipped("merges")[name].read_text().startswith("source:")


def test_unknown_colours_are_counted(tmp_path):
    road = painted("uavid", [["road"]])[0]
    save(tmp_path / "set/seq1/Labels/0.png", [[*road, *road, (1, 2, 3)]])
    save(tmp_path / "ours/0.png", [[*road, (4, 5, 6), *road]])
    score = skytile.score_masks(tmp_path / "ours", tmp_path / "set")
    assert (score.unknown_labels, score.unknown_predictions) == ({"1,2,3": 1}, {"4,5,6": 1})
    assert (score.iou["road"], len(score.warnings)) == (0.5, 2)


@pytest.mark.parametrize(
    ("name", "shape", "cause"), [("b", (4, 4), "Names must agree"), ("a", (4, 8), "not of one picture")]
)
def test_masks_that_do_not_belong_are_refused(cli, tmp_path, name, shape, cause):
    save(tmp_path / "truth/a.png", np.ones((4, 4)))
    save(tmp_path / f"ours/{name}.png", np.ones(shape))
    done = cli("score", tmp_path / "ours", "--labels", tmp_path / "truth")
    assert (done.code, cause in done.err) == (2, True)


def test_a_list_of_names_takes_the_merges_entries_for_any_vocabulary(tmp_path):
    (tmp_path / "merge.yaml").write_text("vehicle: [car, van]\nnature: {uavid: [tree]}")
    (tmp_path / "classes.txt").write_text("sky\ncar\ntree")
    merge, names = load_merge(str(tmp_path / "merge.yaml")), load_vocabulary(str(tmp_path / "classes.txt"))
    assert merge.table(names) == [255, 0, 1]


def test_an_option_for_masks_without_labels_asks_for_them(cli, tmp_path):
    save(tmp_path / "ours/a.png", np.ones((4, 4)))
    done = cli("score", tmp_path / "ours", "--vocabulary", "uavid")
    assert (done.code, "Scoring needs --labels" in done.err) == (2, True)
