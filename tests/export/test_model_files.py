"""Model files as people really export them, and what they leave unsaid."""

import json
import shutil
import subprocess
import sys

import cv2
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

import skytile
from benchmarks.untrained import untrained_checkpoint
from skytile_capture.sim.scene import climbing_views
from skytile_edge.libraries import offline_ultralytics, onnxruntime
from skytile_export.models.names import COCO, for_slots
from skytile_export.models.pixels import UNIT, choose_pixels
from tests.export.makers import as_rows, assert_agreement
from tests.paths import TINY_YOLO, fetched
from tests.toys import constant_model, scene, toy_detr, toy_yolo

FRAME = scene(0, (128, 128))
WHOLE = {"frame": "128x128", "tiles": "1x1"}


def found_by(model, folder, frame=FRAME, **options):
    return skytile.load(skytile.export(model, folder / "b", force=True, **WHOLE, **options), conf=0.05)(frame)


def with_first_filter(path, change):
    model = onnx.load(path)
    first = next(node for node in model.graph.node if node.op_type == "Conv")
    weight = next(tensor for tensor in model.graph.initializer if tensor.name == first.input[1])
    weight.CopyFrom(numpy_helper.from_array(change(numpy_helper.to_array(weight)), weight.name))
    model.graph.input[0].type.tensor_type.shape.dim[1].dim_value = weight.dims[1]
    return model


def saved(model, path):
    onnx.save(model, path)
    return path


def test_one_input_channel_gets_opencvs_grey(toy_onnx, tmp_path):
    grey = saved(
        with_first_filter(toy_onnx, lambda weight: weight.sum(axis=1, keepdims=True)), tmp_path / "a.onnx"
    )
    ours, theirs = (
        found_by(grey, tmp_path),
        found_by(toy_onnx, tmp_path, cv2.cvtColor(FRAME, cv2.COLOR_BGR2GRAY)),
    )
    assert_agreement([(ours.rows, theirs.rows)], fewest=10, conf=0.1)


def test_a_detector_that_takes_bgr_from_0_to_255(toy_onnx, tmp_path):
    model = saved(with_first_filter(toy_onnx, lambda weight: weight[:, ::-1] / 255), tmp_path / "a.onnx")
    ours = found_by(model, tmp_path, bgr=True, normalise="none")
    np.testing.assert_allclose(ours.rows, found_by(toy_onnx, tmp_path).rows, atol=1e-3)


def test_fp16_from_its_input_to_its_output(toy_onnx, tmp_path):
    model = onnx.load(toy_onnx)
    for tensor in model.graph.initializer:
        if tensor.data_type == TensorProto.FLOAT and tensor.dims != [4]:  # a Resize's scales stay
            tensor.CopyFrom(numpy_helper.from_array(np.float16(numpy_helper.to_array(tensor)), tensor.name))
    for entry in (*model.graph.input, *model.graph.output):
        entry.type.tensor_type.elem_type = TensorProto.FLOAT16
    ours = found_by(saved(model, tmp_path / "a.onnx"), tmp_path)
    assert ["widened" in note for note in skytile.Bundle.open(tmp_path / "b").manifest.notes] == [True]
    assert_agreement([(ours.rows, found_by(toy_onnx, tmp_path).rows)], fewest=10, conf=0.1)


def colour_segmenter(path, ending=(), shape=(1, 3, 64, 64), weight=None, bias=(0, 0, 0)):
    """By default each channel scores a class."""
    constants = {"w": (np.eye(3) if weight is None else np.array(weight))[..., None, None], "b": bias}
    nodes = [helper.make_node("Conv", ["x", "w", "b"], ["t0"])]
    nodes += [
        helper.make_node(kind, [f"t{n}"], [f"t{n + 1}"], **more) for n, (kind, more) in enumerate(ending)
    ]
    graph = helper.make_graph(
        nodes,
        "colours",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)],
        [helper.make_empty_tensor_value_info(nodes[-1].output[0])],
        [numpy_helper.from_array(np.float32(value), name) for name, value in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    return saved(onnx.shape_inference.infer_shapes(model), path)


@pytest.mark.parametrize(
    "ending",
    [
        [],
        [("ArgMax", {"axis": 1, "keepdims": 0})],
        [("Softmax", {"axis": 1}), ("ArgMax", {"axis": 1}), ("Cast", {"to": TensorProto.UINT8})],
        [("Transpose", {"perm": [0, 2, 3, 1]}), ("ArgMax", {"axis": -1, "keepdims": 0})],
    ],
)
def test_a_segmenter_that_takes_bgr_and_may_end_in_argmax(cli, tmp_path, ending):
    model = colour_segmenter(tmp_path / "a.onnx", ending)
    for flag, class_id in (("--bgr", 0), ("--rgb", 2)):
        assert cli("export", model, "--out", tmp_path / flag, "--normalise", "unit", flag).code == 0
        assert (
            skytile.load(tmp_path / flag)(np.full((64, 64, 3), (255, 0, 0), np.uint8)).mask == class_id
        ).all()


def test_a_wrong_scale_is_noticed_in_a_thermal_segmenter(tmp_path, scenes):
    model = colour_segmenter(tmp_path / "a.onnx", shape=(1, 1, 64, 64), weight=[[0], [1]], bias=(0, -0.45))
    right, wrong = (
        skytile.export(model, tmp_path / how, normalise=how, check=scenes) for how in ("unit", "none")
    )
    assert skytile.load(right)(np.uint8([[100] * 64 + [130] * 64] * 64)).mask[0, [0, -1]].tolist() == [0, 1]
    assert ["prepared wrongly" in " ".join(each.manifest.notes) for each in (right, wrong)] == [False, True]


def test_a_clearly_better_scale_is_the_one_that_is_written(tmp_path, scenes):
    model = colour_segmenter(tmp_path / "a.onnx", shape=(1, 1, 64, 64), weight=[[0], [1]], bias=(0, -115))
    made = skytile.export(model, tmp_path / "b", check=scenes)
    assert skytile.load(made)(np.uint8([[100] * 64 + [130] * 64] * 64)).mask[0, [0, -1]].tolist() == [0, 1]
    assert "assumed" not in " ".join(made.manifest.notes)


@pytest.mark.parametrize(
    ("change", "advice"),
    [(lambda w: w, None), (lambda w: w / 255, "--normalise none"), (lambda w: w[:, ::-1], "--bgr")],
)
@pytest.mark.slow
def test_a_wrong_choice_of_pixels_is_mended_in_a_trained_detector(cli, tmp_path, change, advice):
    model = with_first_filter(TINY_YOLO, change)
    del model.metadata_props[:]
    for index, view in enumerate(climbing_views(4)):
        cv2.imwrite(str(tmp_path / f"{index}.jpg"), view)
    done = cli("export", saved(model, tmp_path / "a.onnx"), "--out", tmp_path / "b", "--check", tmp_path)
    assert (done.code, "were measured" in done.err) == (0, bool(advice))
    assert not advice or f"with {advice}," in done.err
    found, expected = (skytile.load(each)(view) for each in (tmp_path / "b", TINY_YOLO))
    assert len(expected)
    np.testing.assert_allclose(found.rows, expected.rows, atol=0.01)


@pytest.mark.parametrize(
    ("outputs", "names", "activation"),
    [
        (("dets", "labels"), "a,b,c", "sigmoid"),
        (("pred_boxes", "logits"), "a,b,c", "softmax"),
        (("pred_boxes", "logits"), "a,b,c,background", "softmax"),
        (("pred_boxes", "logits"), "a,b,c,d", "sigmoid"),
    ],
)
def test_a_query_is_one_box_under_its_best_class(tmp_path, outputs, names, activation):
    model = toy_detr(tmp_path / "a.onnx", outputs)
    found = found_by(model, tmp_path, names=names, normalise="unit")
    planes = np.float32(FRAME[None, ..., ::-1].transpose(0, 3, 1, 2) / 255)
    (boxes,), (logits,) = onnxruntime().InferenceSession(model).run(None, {"images": planes})
    odds = np.exp(logits)
    scores = (odds / (1 + odds if activation == "sigmoid" else odds.sum(axis=1, keepdims=True)))[
        :, : len(found.class_names)
    ]
    xyxy = 128 * np.hstack([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, :2] + boxes[:, 2:] / 2])
    expected = as_rows(FRAME, xyxy, scores.max(axis=1), scores.argmax(axis=1))
    assert ((scores > 0.05).sum(axis=1) > 1).any()
    np.testing.assert_allclose(found.rows, expected[expected[:, 4] > 0.05], atol=1e-3)


def test_a_box_that_is_chosen_under_two_classes_is_one_box(tmp_path):
    rows = [[0.5, 0.5, 0.2, 0.2, 0.9, 1], [0.2, 0.2, 0.2, 0.2, 0.7, 0], [0.5, 0.5, 0.2, 0.2, 0.6, 0], [0] * 6]
    model = constant_model(tmp_path / "a.onnx", [rows], {"head": "RTDETRDecoder", "names": {0: "a", 1: "b"}})
    found = found_by(model, tmp_path)
    assert (found.labels, found.saturated) == (["b", "a"], False)
    assert skytile.load(tmp_path / "b", classes="a")(FRAME).score.tolist() == pytest.approx([0.7])


@pytest.mark.parametrize("loudness", [1, 2e3, 1e6])
def test_nothing_overflows_in_real_fp16(tmp_path, loudness):
    """onnx's own evaluator rounds every tensor as a GPU does. At 2e3 a square overflows, and at 1e6 a sum."""
    model = toy_detr(tmp_path / "a.onnx", loudness=loudness)
    bundle = skytile.export(model, tmp_path / "b", precision="fp16", **WHOLE)
    exact, half = (
        ReferenceEvaluator(bundle.model(name)).run(None, {"tiles": FRAME[None]})[0][0]
        for name in ("fp32", "fp16")
    )
    np.testing.assert_allclose(half[:, :4], exact[:, :4], atol=0.2)
    np.testing.assert_allclose(half[:, 4], exact[:, 4], atol=0.02)
    weights = onnx.load_from_string(bundle.model("fp16")).graph.initializer
    linear = [weight.data_type for weight in weights if weight.dims == [32, 32]]
    assert (len(linear), linear.count(TensorProto.FLOAT)) == (5, loudness > 1e5)


def test_cocos_names_go_by_position_or_by_category_id():
    by_id = for_slots(COCO, 91)
    assert (len(COCO), for_slots(COCO, 80)[2], len(by_id)) == (80, "car", 91)
    assert [by_id[index] for index in (0, 1, 13, 67, 90)] == [
        "0",
        "person",
        "stop sign",
        "dining table",
        "toothbrush",
    ]


@pytest.mark.parametrize("text", ["// an app's own", '{"id2label": {"0": "sky", "1": "road", "2": "tree"}}'])
def test_a_config_beside_a_yolo_is_not_its_own(tmp_path, text):
    (tmp_path / "config.json").write_text(text)
    assert found_by(toy_yolo(tmp_path / "a.onnx", metadata={}), tmp_path).class_names == ("0", "1", "2")


def test_names_come_from_a_data_yaml_and_means_keep_their_sign(toy_onnx, tmp_path):
    (tmp_path / "data.yaml").write_text("val: images/val\nnames:\n  0: no\n  1: boat\n  2: tent\n")
    assert found_by(toy_onnx, tmp_path, names=str(tmp_path / "data.yaml")).class_names == (
        "no",
        "boat",
        "tent",
    )
    assert choose_pixels(UNIT, "-1,-1,-1/2,2,2", None, 3)(FRAME * 0).min() == 0.5


def folder_of(kind):
    def make(path):
        path.mkdir()
        (path / "config.json").write_text(json.dumps({"model_type": kind}))

    return make


@pytest.mark.parametrize(
    ("make", "options", "message"),
    [
        (lambda path: toy_detr(path, ("pred_boxes", "logits")), "", "DETR-style detector from transformers"),
        (lambda path: toy_detr(path, ("a", "b")), "", "named a, b, from images [1, 3, 128, 128]"),
        (
            lambda path: toy_detr(path, ("a", "b")),
            "",
            "YOLOX; and any segmenter's class scores. To add a family",
        ),
        (toy_detr, "--names a,b", "--names gives 2 classes, and the model scores 4"),
        (toy_yolo, "--names car,car,boat", "one name of its own"),
        (toy_yolo, "--names classes.txt", "no such file"),
        (toy_yolo, "--prompts car", "--prompts does not apply"),
        (toy_yolo, "--normalise 0,1,2", "--normalise is '0,1,2'"),
        (folder_of("bert"), "", "type 'bert', and skytile loads detr"),
        (folder_of("owlvit"), "", "needs some. Give --prompts"),
        (folder_of("clip"), "--prompts car,Car", "'car' twice"),
        (folder_of("clip"), "--prompts vehicle=", "no word in 'vehicle='"),
        pytest.param(
            folder_of("detr"),
            "",
            "does not load as a detector",
            marks=[pytest.mark.transformers, pytest.mark.slow],
        ),
    ],
)
def test_what_cannot_be_exported_is_named(cli, tmp_path, make, options, message):
    make(tmp_path / "a.onnx")
    done = cli("export", tmp_path / "a.onnx", "--out", tmp_path / "b", *options.split())
    assert (done.code, done.err.count("\n"), (tmp_path / "b").exists()) == (2, 1, False)
    assert message in done.err


WITHOUT_AGPL = """
import sys
sys.modules.update(ultralytics=None, torch=None)
from skytile.cli import main
main(sys.argv[1:])
"""


@pytest.mark.slow
def test_a_permissive_model_is_zoomed_tracked_and_timed_with_no_agpl_package(tmp_path, scenes):
    toy_detr(tmp_path / "a.onnx")
    for command in (
        "export a.onnx --out b --names car,boat,tent --frame 192x144 --zoom",
        "run b scenes --out run --track",
        "bench b --frames 2",
    ):
        done = subprocess.run(
            [sys.executable, "-c", WITHOUT_AGPL, *command.split()], cwd=tmp_path, capture_output=True
        )
        assert done.returncode == 0, done.stderr
    zoom, lines = skytile.Bundle.open(tmp_path / "b").manifest.zoom, list(skytile.RunLog(tmp_path / "run"))
    assert zoom.scout_size == zoom.sheet_size == (128, 128)
    assert [len(line.boxes) > 0 and {"zoom", "track_id"} <= line.extra.keys() for line in lines] == [True] * 3


@pytest.mark.slow
@pytest.mark.torch
@pytest.mark.parametrize(
    ("architecture", "options", "note"),
    [
        (None, {"half": True}, "widened"),
        ("yolov8n-seg.yaml", None, "masks are left out"),
        ("yolo26n-pose.yaml", {"nms": False}, "keypoints are left out"),
    ],
)
@pytest.mark.usefixtures("gate_without_boxes", "one_core")
def test_ultralytics_other_files_run_as_detectors(tmp_path, build_engine, architecture, options, note):
    ultralytics, checkpoint = offline_ultralytics(), tmp_path / "a.pt"
    if architecture:
        untrained_checkpoint(architecture, checkpoint, 3, 320)
    else:
        shutil.copy(fetched("yolov8n.pt"), checkpoint)
    model = (
        checkpoint
        if options is None
        else ultralytics.YOLO(checkpoint).export(format="onnx", imgsz=256, **options)
    )
    shape = {"frame": "320x256", "tiles": "1x1", "imgsz": 320, "candidates": "all"}
    bundle = skytile.export(model, tmp_path / "b", precision="fp32,fp16", **shape)
    assert [note in each for each in bundle.manifest.notes] == [True]  # and none of a head that was not found
    frame = cv2.resize(cv2.imread(str(ultralytics.ASSETS / "bus.jpg")), (320, 256))
    head = {"nms": False} if "nms" in (options or ()) else {}
    found = ultralytics.YOLO(checkpoint).predict(
        frame, imgsz=(256, 320), conf=1e-6, iou=0.5, verbose=False, **head
    )
    theirs = as_rows(frame, found[0].boxes.xyxy.numpy(), found[0].boxes.conf, found[0].boxes.cls)
    how = {} if architecture else {"conf": 0.25, "fewest": 8}
    with (detector := skytile.load(bundle, conf=1e-6)).single_passes():
        assert_agreement([(detector(frame).rows, theirs)], **how)
    for precision in ("fp32", "fp16") if architecture else ():
        assert len(build_engine(bundle, precision)) > 2e6
