import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest

import skytile
from skytile_edge.percentiles import spread
from skytile_edge.timing import time_detector
from tests.toys import NAMES, scene, toy_yolo


@pytest.fixture(scope="module")
def detector(toy_bundle):
    return skytile.load(toy_bundle)


def assert_same(found, expected):
    assert len(expected)
    np.testing.assert_allclose(found.rows, expected.rows, atol=1e-3)


def test_three_lines_give_detections(toy_bundle):
    found = skytile.load(str(toy_bundle))(scene())
    assert isinstance(found, skytile.Detections)
    assert found.xyxy.shape == (len(found), 4)
    assert found.score.tolist() == sorted(found.score, reverse=True)
    assert found.score.min() > 0.25
    assert found.labels == [NAMES[class_id] for class_id in found.class_id]
    assert found.ms["total"] == pytest.approx(found.ms["tile"] + found.ms["infer"] + found.ms["merge"])


@pytest.mark.parametrize(
    "form",
    [
        lambda image: cv2.cvtColor(image, cv2.COLOR_BGR2BGRA),
        lambda image: image.astype(np.uint16) * 257,
        lambda image: image.astype(">u2") * 257,
        lambda image: image[:, :, ::-1].copy()[:, :, ::-1],
        np.asfortranarray,
    ],
)
def test_other_forms_of_an_array(detector, form):
    assert_same(detector(form(scene())), detector(scene()))


def test_a_grey_array(detector):
    grey = scene()[:, :, 1]
    assert_same(detector(grey), detector(np.dstack([grey] * 3)))


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (None, "got NoneType"),
        (np.zeros((3, 64, 64), np.uint8), r"\(3, 64, 64\)"),
        (np.zeros((8, 8, 3)), "float64"),
    ],
)
def test_an_array_that_is_no_image(detector, image, message):
    with pytest.raises(skytile.InputError, match=message):
        detector(image)


@pytest.mark.parametrize("size", [(1, 1), (5, 300), (144, 192), (641, 17)])
def test_any_frame_size_gives_boxes_inside_it_and_leaves_nothing_behind(detector, size):
    before = detector(scene())
    found = detector(scene(0, size))
    assert (found.xyxy >= 0).all()
    assert (found.xyxy <= size * 2).all()
    assert_same(detector(scene()), before)


def test_a_4k_frame_in_sixteen_tiles(toy_bundle):
    found = skytile.load(toy_bundle, tiles="4x4")(scene(0, (3840, 2160)))
    quadrants = {(x > 1920, y > 1080) for x, y in found.xyxy[:, :2]}
    assert len(quadrants) == 4


@pytest.mark.parametrize("batch", [2, 4, 9, 16])
def test_the_batch_does_not_change_the_boxes(toy_bundle, detector, batch):
    assert_same(skytile.load(toy_bundle, batch=batch)(scene(), "3x3"), detector(scene(), "3x3"))


def test_calls_from_several_threads(detector):
    with ThreadPoolExecutor(4) as pool:
        for index, found in enumerate(pool.map(detector, map(scene, range(12)))):
            assert_same(found, detector(scene(index)))


def test_a_class_filter_gives_that_class_of_the_full_result(toy_bundle, detector):
    everything = detector(scene()).rows
    assert len(set(everything[:, 5])) > 1
    for class_id, name in enumerate(NAMES):
        found = skytile.load(toy_bundle, classes=name.upper())(scene())
        np.testing.assert_allclose(found.rows, everything[everything[:, 5] == class_id], atol=1e-3)


def test_a_crowd_is_reported_and_a_class_filter_frees_its_candidates(toy_onnx, tmp_path, detector):
    everything = detector(scene())
    few = skytile.export(toy_onnx, tmp_path / "few", frame="192x144", candidates=4)
    rare = min(set(everything.labels), key=everything.labels.count)
    whole, narrow = skytile.load(few), skytile.load(few, classes=[rare])
    with whole.single_passes(), narrow.single_passes():
        crowded, filtered = whole(scene()), narrow(scene())
    assert (everything.saturated, crowded.saturated) == (False, True)
    assert crowded.labels.count(rare) < len(filtered)


@pytest.mark.parametrize(
    "stored",
    [{"conf": 0.1}, {"notes": ["OWL-ViT scores a true object from about 0.1, so run it with --conf 0.1."]}],
)
def test_a_bundle_carries_its_own_threshold(cli, toy_bundle, scenes, tmp_path, stored):
    path = shutil.copytree(toy_bundle, tmp_path / "b") / "bundle.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | stored))
    assert_same(skytile.load(path.parent)(scene()), skytile.load(toy_bundle, conf=0.1)(scene()))
    assert skytile.load(path.parent, conf=0.25).conf == 0.25
    assert cli("run", path.parent, scenes, "--out", tmp_path / "run").code == 0
    assert skytile.RunLog(tmp_path / "run").info.settings.conf == 0.1


def test_an_80_class_model(tmp_path):
    model = toy_yolo(tmp_path / "m.onnx", names=[f"class {index}" for index in range(80)])
    found = skytile.load(skytile.export(model, tmp_path / "bundle", frame="192x144"))(scene())
    assert found.class_id.max() > 40


def test_a_bundle_whose_model_was_changed_is_refused(toy_bundle, tmp_path):
    copy = shutil.copytree(toy_bundle, tmp_path / "copy")
    (copy / "model.onnx").write_bytes((copy / "model.onnx").read_bytes()[:-9])
    with pytest.raises(skytile.InputError, match=r"model\.onnx is damaged"):
        skytile.load(copy)


def test_a_slow_sample_is_never_dropped():
    assert spread([1.0] * 98 + [50.0, 900.0]) == {"p50": 1, "p90": 1, "p99": 50, "max": 900, "mean": 10.48}


def test_timing_for_seconds_stops_by_the_clock(detector):
    report = time_detector(detector, [scene()], None, 5, clock=iter(range(100)).__next__)
    assert report["frames"] == report["whole_frame"]["frames"] == 5
