"""Each family, exported from its real architecture and held against Ultralytics' own predictions."""

import shutil

import cv2
import pytest

import skytile
from benchmarks.recipe import recipe
from benchmarks.untrained import untrained_checkpoint
from skytile_edge.libraries import offline_ultralytics
from skytile_study.training import with_ultralytics
from tests.export.makers import assert_agreement, assert_like_the_recipe, each_box_once
from tests.paths import fetched, slow_but
from tests.toys import scene

pytestmark = [pytest.mark.torch, pytest.mark.usefixtures("gate_without_boxes", "one_core")]


@pytest.fixture(scope="module")
def coco_models():
    return fetched("yolo26n.pt").parent


@pytest.fixture(scope="module")
def photos():
    return [cv2.imread(str(path)) for path in sorted(offline_ultralytics().ASSETS.glob("*.jpg"))]


@pytest.mark.parametrize("name", ["yolov8n.pt", "yolo26n.pt"])
@pytest.mark.slow
def test_a_coco_checkpoint_on_colour_photos(coco_models, photos, tmp_path, name):
    bundle = skytile.export(coco_models / name, tmp_path / "b")
    assert (len(bundle.manifest.classes), bundle.manifest.input_size, bundle.manifest.head) == (
        80,
        (640, 480),
        "sparse",
    )
    assert_like_the_recipe(bundle, offline_ultralytics().YOLO(coco_models / name), photos)
    assert {path.suffix for path in coco_models.iterdir() if path.is_file()} == {".pt"}  # and no export


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "options", "layout"),
    [
        ("yolo26n.pt", {}, "yolo"),
        ("yolo26n.pt", {"nms": False}, "yolo-end2end"),
        ("yolov8n.pt", {"nms": True}, "yolo-nms"),
        ("yolov8n.pt", {"dynamic": True}, "yolo"),
        ("yolov8n.pt", {"simplify": False, "opset": 12, "batch": 2}, "yolo"),
    ],
)
def test_ultralytics_own_exports_take_a_new_size(coco_models, photos, tmp_path, name, options, layout):
    yolo, checkpoint = offline_ultralytics().YOLO, shutil.copy(coco_models / name, tmp_path)
    bundle = skytile.export(
        yolo(checkpoint).export(format="onnx", imgsz=256, **options),
        tmp_path / "b",
        imgsz=384,
        candidates=120,
    )
    manifest = bundle.manifest
    assert (manifest.source.layout, manifest.input_size, manifest.head) == (layout, (384, 288), "sparse")
    assert_like_the_recipe(
        bundle, yolo(checkpoint), photos, **({"nms": False} if layout == "yolo-end2end" else {})
    )


@pytest.fixture(
    scope="module",
    params=slow_but(
        [
            "yolov8n-p2",
            "yolo11n",
            "yolo26n",
            "yolov8n",
            "yolov8n-cbam",
            "yolov8n-p2-cbam",
            "yolov8s",
            "rtdetr-l",
        ]
    ),
)
def untrained(request, tmp_path_factory):
    """A checkpoint that is named after its architecture, and its bundle."""
    path = tmp_path_factory.mktemp("untrained") / f"{request.param}.pt"
    architecture = with_ultralytics.architecture(request.param)
    options = {"frame": "480x360", "candidates": 60, "target": "tensorrt"}
    if "rtdetr" in request.param:
        # Its decoder's six layers are alike, so two show all of its structure.
        architecture["head"][-1][-1] = ["nc", 256, 300, 4, 8, 2]
        options["precision"] = "fp32,fp16"
    untrained_checkpoint(architecture, path, 3, 320)
    return path, skytile.export(path, path.parent / "b", **options)


def test_nvidias_builder_takes_each_family(untrained, build_engine):
    checkpoint, bundle = untrained
    for precision in ("fp32", "fp16") if "rtdetr" in checkpoint.name else ("fp32",):
        assert len(build_engine(bundle, precision)) > 2e6


def keep_each_querys_best_class(predictor):
    """Ultralytics' RT-DETR may give one query's box under two classes, which skytile does not."""
    for result in predictor.results:
        result.boxes.data = result.boxes.data.new_tensor(each_box_once(result.boxes.data.numpy()))


def test_an_untrained_architecture(untrained, photos):
    checkpoint, bundle = untrained
    ultralytics, is_detr = offline_ultralytics(), "rtdetr" in checkpoint.name
    manifest = bundle.manifest
    expected = ((320, 320), "stretch", "dense") if is_detr else ((320, 256), "letterbox", "sparse")
    assert (manifest.input_size, manifest.resize, manifest.head) == expected
    assert manifest.variants["fp32"].parity.boxes >= 200
    if not is_detr:
        frame = scene(0, (480, 360))
        conf = float(skytile.load(bundle, conf=1e-6)(frame).score[19:21].mean())
        assert_like_the_recipe(bundle, ultralytics.YOLO(checkpoint), [frame], conf)
        return
    # On flat ground its queries tie, and each runtime picks other ones.
    model, frame = ultralytics.RTDETR(checkpoint), cv2.resize(photos[0], (480, 360))
    model.add_callback("on_predict_postprocess_end", keep_each_querys_best_class)
    theirs = recipe(model, frame, imgsz=(320, 320), rect=False, conf=1e-6)
    detector = skytile.load(bundle, tiles="2x2", merge="nms", conf=1e-6)
    with detector.single_passes():  # as its maker's code, which stops at its last query
        assert_agreement([(detector(frame).rows, theirs)])


def test_a_broken_checkpoint_gets_one_line(cli, tmp_path):
    (tmp_path / "yolov8n.pt").write_bytes(b"PK\3\4 cut short")
    done = cli("export", tmp_path / "yolov8n.pt", "--out", tmp_path / "b")
    assert (done.code, done.err.count("\n"), "not a checkpoint" in done.err) == (2, 1, True)
