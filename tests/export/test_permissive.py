"""The Apache-2.0 families, held against their makers' own code, from a frame to its boxes."""

import cv2
import pytest

import skytile
from tests.export import makers
from tests.export.makers import NAMES, as_rows, assert_agreement, each_box_once
from tests.paths import fetched

pytestmark = [
    pytest.mark.slow,
    pytest.mark.transformers,
    pytest.mark.makers,
    pytest.mark.torch,
    pytest.mark.usefixtures("gate_without_boxes", "one_core"),
]
FOR_A_GPU = {"precision": "fp32,fp16", "target": "tensorrt"}
BACKENDS = "onnxruntime", "openvino"


@pytest.fixture(scope="module")
def photos():
    return makers.photos()


def rows(bundle, frames, backend="onnxruntime", **options):
    """In one pass, as the makers' code has it: at so low a threshold, every tile overflows."""
    detector = skytile.load(bundle, backend=backend, tiles="1x1", **{"conf": 1e-4} | options)
    with detector, detector.single_passes():
        return [detector(frame).rows for frame in frames]


@pytest.mark.parametrize("is_decoded", [False, True])
def test_yolox_takes_a_new_size(tmp_path, photos, build_engine, is_decoded):
    import torch

    network, predict = makers.yolox()
    network.head.decode_in_inference = is_decoded
    model = makers.to_onnx(network, torch.rand(1, 3, 256, 256), tmp_path / "x.onnx", 11)
    bundle = skytile.export(
        model, tmp_path / "b", imgsz=320, names=NAMES, **({} if is_decoded else FOR_A_GPU)
    )
    assert (bundle.manifest.input_size, bundle.manifest.batch, bundle.manifest.notes) == (
        (320, 256),
        None,
        [],
    )
    frames = [cv2.resize(photo, (640, 400)) for photo in photos]
    theirs = [predict(frame, (256, 320)) for frame in frames]
    for backend in BACKENDS:
        assert_agreement(zip(rows(bundle, frames, backend), theirs, strict=True))
    for precision in () if is_decoded else ("fp32", "fp16"):
        assert len(build_engine(bundle, precision)) > 1e6


def test_rf_detr(tmp_path, photos, build_engine):
    # It shrinks a photo in floats. Untrained, it would reorder its queries over that half of a grey level.
    model, photos = makers.rf_detr(), [cv2.resize(photo, (384, 384)) for photo in photos]
    found = [model.predict(makers.rgb(photo), threshold=0) for photo in photos[:2]]
    theirs = [
        each_box_once(as_rows(photos[i], f.xyxy, f.confidence, f.class_id)) for i, f in enumerate(found)
    ]
    with makers.quietly():
        exported = model.export(output_dir=str(tmp_path), verbose=False)
    bundle = skytile.export(exported, tmp_path / "b", tiles="1x1", **FOR_A_GPU)
    assert (len(bundle.manifest.classes), bundle.manifest.notes) == (3, [])
    for backend in BACKENDS:
        assert_agreement(zip(rows(bundle, photos[:2], backend), theirs, strict=True))
    assert len(build_engine(bundle)) > 1.5 * len(build_engine(bundle, "fp16"))


@pytest.mark.parametrize(
    ("kind", "form"), [("d_fine", "onnx"), ("d_fine", "folder"), ("rt_detr_v2", "folder")]
)
def test_d_fine_and_rt_detr(tmp_path, photos, build_engine, kind, form):
    network, processor = makers.small_detr(kind, model := tmp_path / "model")
    if form == "onnx":
        model = makers.as_d_fine_exports(network, tmp_path / "model.onnx")
    options = FOR_A_GPU if form == "onnx" or kind != "d_fine" else {}
    bundle = skytile.export(model, tmp_path / "b", tiles="1x1", **options)
    assert (len(bundle.manifest.classes), bundle.manifest.input_size) == (3, (320, 320))
    # Random weights would make much of the filter that shrinks a photo, and of rounding.
    frames = [cv2.resize(photo, (320, 320)) for photo in photos]
    theirs = [each_box_once(makers.transformers_rows(network, processor, frame)) for frame in frames]
    for backend in BACKENDS:
        ours = rows(bundle, frames, backend)
        assert all(len(each_box_once(found)) == len(found) for found in ours)
        assert_agreement(zip(ours, theirs, strict=True))
    for precision in ("fp32", "fp16") if options else ():
        assert len(build_engine(bundle, precision)) > 1e6


def test_a_trained_detr_on_real_photos(tmp_path, photos, build_engine):
    from transformers import AutoImageProcessor, AutoModelForObjectDetection

    folder = fetched("facebook/detr-resnet-50")
    bundle = skytile.export(folder, tmp_path / "b", frame="640x512", tiles="1x1")
    assert (bundle.manifest.input_size, bundle.manifest.source.licence) == ((1000, 800), "apache-2.0")
    parts = AutoModelForObjectDetection.from_pretrained(folder), AutoImageProcessor.from_pretrained(folder)
    # Where each enlarges the frame itself, pixels differ by a level, and that moves some of DETR's boxes.
    for size, least_iou in (((1000, 800), 0.9), ((640, 512), 0.5)):
        frames = [cv2.resize(photo, size) for photo in photos[:2]]
        theirs = [makers.transformers_rows(*parts, frame) for frame in frames]
        pairs = zip(rows(bundle, frames, "openvino"), theirs, strict=True)
        assert_agreement(pairs, fewest=20, conf=0.5, least=least_iou)
    small = skytile.export(folder, tmp_path / "small", tiles="1x1", imgsz=256, **FOR_A_GPU)
    assert len(build_engine(small)) > 1.5 * len(build_engine(small, "fp16"))
