"""Segmenters, from export to the scored run."""

import json

import cv2
import numpy as np
import onnxruntime
import pytest

import skytile
from skytile_edge.detectors.segmenter import blend
from skytile_edge.tiling.plan import Window
from tests.toys import NAMES, scene, toy_segmenter

MEAN, STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])


def normalised(frame):
    return ((frame[:, :, ::-1] / 255 - MEAN) / STD).astype(np.float32).transpose(2, 0, 1)[None]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return toy_segmenter(tmp_path_factory.mktemp("segmenter") / "model.onnx")


@pytest.fixture(scope="module")
def bundle(model):
    return skytile.export(model, model.parent / "bundle", frame="192x192", overlap=1 / 3).folder


@pytest.mark.parametrize("backend", ["onnxruntime", pytest.param("openvino", marks=pytest.mark.openvino)])
def test_the_mask_is_the_sources_own(model, bundle, backend):
    frame = scene(0, (128, 128))
    expected = (
        onnxruntime.InferenceSession(model).run(None, {"images": normalised(frame)})[0][0].argmax(axis=0)
    )
    found = skytile.load(bundle, tiles="1x1", backend=backend)(frame)
    assert (len(np.unique(expected)), found.class_names) == (3, NAMES)
    assert np.mean(found.mask == expected) > 0.999


def test_tiles_leave_no_seam(model, bundle, tmp_path):
    """The model sees 5×5 pixels, and these tiles are not scaled: only a tile's cut edge could differ."""
    frame = scene(0, (192, 192))
    whole = skytile.export(toy_segmenter(tmp_path / "m.onnx", (192, 192)), tmp_path / "b", frame="192x192")
    expected, found = skytile.load(whole, tiles="1x1")(frame).mask, skytile.load(bundle)(frame).mask
    differs = found != expected
    assert max(differs.mean(axis=0).max(), differs.mean(axis=1).max()) <= 0.02
    assert differs.mean() < 0.001


def test_two_tiles_that_disagree_hand_over_smoothly():
    scores = [np.array([[[4.0]], [[0.0]]], np.float32), np.array([[[0.0]], [[4.0]]], np.float32)]
    mask, soft = blend(scores, (Window(0, 0, 70, 4), Window(30, 0, 100, 4)), (100, 4), soft=True)
    assert mask[0].tolist() == [0] * 50 + [1] * 50
    assert 0 <= np.diff(soft[0, :, 1]).min() <= np.diff(soft[0, :, 1]).max() < 0.11


def test_a_run_logs_masks_that_score_and_bench_times_it(cli, bundle, scenes, tmp_path):
    run = tmp_path / "run"
    assert cli("run", bundle, scenes, "--out", run, "--soft", "--annotate").code == 0
    mask, soft = cv2.imread(str(run / "masks/0.png"), cv2.IMREAD_UNCHANGED), np.load(run / "masks/0.npy")
    assert (mask.shape, soft.shape) == ((144, 192), (144, 192, 3))
    assert np.mean(soft.argmax(axis=2) == mask) > 0.99
    assert cli("score", run, "--labels", run / "masks", "--json").json["iou"] == dict.fromkeys(NAMES, 1)
    assert "blend" in cli("bench", bundle, "--frames", 2, "--json").json["stages_ms"]
    assert cli("bench", bundle, "--frames", 2).code == 0
    for option in (["--deadline-ms", 50], ["--classes", "car"]):
        assert cli("run", bundle, scenes, "--out", tmp_path / "other", *option).code == 2


def test_names_and_normalisation_can_be_given(cli, model, tmp_path):
    done = cli("export", model, "--out", tmp_path / "b", "--names", "a,b,c", "--normalise", "unit")
    assert done.code == 0, done.err
    assert json.loads((tmp_path / "b" / "bundle.json").read_text())["classes"] == ["a", "b", "c"]
    assert (
        "3 classes, and 8 are named" in cli("export", model, "--out", tmp_path / "c", "--names", "uavid").err
    )


def test_lower_precisions_pass_a_gate_on_pixels(model, tmp_path):
    (tmp_path / "calib").mkdir()
    for index in range(24):
        cv2.imwrite(str(tmp_path / "calib" / f"{index}.png"), scene(index))
    options = {"frame": "192x144", "precision": "int8,fp16", "calib": tmp_path / "calib", "tolerance": 0.1}
    bundle = skytile.export(model, tmp_path / "b", **options)
    exact = skytile.load(bundle, precision="fp32")(scene()).mask
    segmenter = skytile.load(bundle, backend="onnxruntime")
    assert (segmenter.settings.precision, np.mean(segmenter(scene()).mask == exact) > 0.9) == ("int8", True)


@pytest.mark.transformers
@pytest.mark.slow
def test_a_segformer_agrees_with_pytorch(tmp_path):
    import torch
    from transformers import SegformerConfig, SegformerForSemanticSegmentation

    torch.manual_seed(0)
    network = SegformerForSemanticSegmentation(SegformerConfig(id2label=dict(enumerate("abcdefgh")))).eval()
    network.save_pretrained(tmp_path / "b0")
    bundle = skytile.export(tmp_path / "b0", tmp_path / "b", frame="256x192", tiles="1x1", imgsz=256)
    frame = scene(3, (256, 192))
    with torch.no_grad():
        logits = network(torch.from_numpy(normalised(frame))).logits
    expected = torch.nn.functional.interpolate(logits, (192, 256), mode="bilinear")[0].argmax(0).numpy()
    assert len(np.unique(expected)) > 3
    assert np.mean(skytile.load(bundle)(frame).mask == expected) >= 0.995
    assert skytile.load(bundle, tiles="2x2")(frame).mask.shape == (192, 256)
