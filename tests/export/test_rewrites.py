"""Bundles made from toy graphs, held against the source run and decoded here, with none of export's code."""

import numpy as np
import onnx
import pytest

import skytile
from skytile_edge.libraries import onnxruntime
from tests import toys
from tests.toys import scene, toy_yolo, toy_yolov5


def run(path, feed):
    return onnxruntime().InferenceSession(str(path)).run(None, feed)


def source_rows(path, tile, batch=1, classic=False):
    planes = np.stack([tile[:, :, ::-1].transpose(2, 0, 1)] * batch).astype(np.float32) / 255
    output = run(path, {"images": planes})[0][0]
    xywh, scores = (
        (output[:, :4], output[:, 5:] * output[:, 4:5]) if classic else (output[:4].T, output[4:].T)
    )
    centre, half = xywh[:, :2], xywh[:, 2:] / 2
    return np.column_stack([centre - half, centre + half, scores.max(axis=1), scores.argmax(axis=1)])


def assert_exact(bundle, source, tiles=1, **how):
    """Every candidate is a row of the source, and every row above the cutoff is a candidate."""
    images = np.stack([scene(index, bundle.manifest.input_size) for index in range(tiles)])
    for image, rows, cutoff in zip(
        images, *run(bundle.folder / "model.onnx", {"tiles": images}), strict=True
    ):
        expected = source_rows(source, image, **how)
        same = np.all(np.abs(rows[:, None] - expected[None]) < np.array([0.01] * 4 + [1e-4, 0.5]), axis=2)
        assert same.any(axis=1).all()
        assert same.any(axis=0)[expected[:, 4] > cutoff + 1e-4].all()
        assert cutoff == pytest.approx(expected[~same.any(axis=0), 4].max(initial=0), abs=1e-4)


@pytest.mark.parametrize("form", [{}, {"bins": 1}, {"groups": 4}, {"middle": toys.attention}, {"batch": 2}])
@pytest.mark.parametrize("candidates", [3, 40, "all"])
def test_a_resized_bundle_equals_the_model_exported_at_that_size(tmp_path, form, candidates):
    bundle = skytile.export(
        toy_yolo(tmp_path / "a.onnx", **form), tmp_path / "b", imgsz=256, candidates=candidates
    )
    assert (bundle.manifest.input_size, bundle.manifest.batch, bundle.manifest.notes) == (
        (256, 192),
        None,
        [],
    )
    assert bundle.manifest.head == ("dense" if candidates == "all" else "sparse")
    twin = toy_yolo(tmp_path / "twin.onnx", size=(256, 192), **form)
    assert_exact(bundle, twin, tiles=3, batch=form.get("batch", 1))


def test_patches_at_every_edge_and_corner_are_exact(tmp_path, monkeypatch):
    monkeypatch.setattr("skytile_export.graphs.sparse._GATHER_OVERHEAD", 0)
    model = toy_yolo(tmp_path / "a.onnx", size=(128, 96))
    bundle = skytile.export(model, tmp_path / "b", candidates=16 * 12 - 1)
    assert_exact(bundle, model)


def test_the_graph_has_static_standard_operators_and_no_copies(toy_onnx, tmp_path):
    model = onnx.load(skytile.export(toy_onnx, tmp_path / "b", imgsz=256, candidates=3).folder / "model.onnx")
    onnx.checker.check_model(model, full_check=True)
    assert model.graph.input[0].type.tensor_type.elem_type == onnx.TensorProto.UINT8
    assert {node.domain for node in model.graph.node} == {""}
    assert not {node.op_type for node in model.graph.node} & {
        "NonMaxSuppression",
        "NonZero",
        "If",
        "Loop",
        "Split",
    }
    joined = {node.output[0] for node in model.graph.node if node.op_type == "Concat"}
    assert not [node for node in model.graph.node if node.op_type == "Conv" and node.input[0] in joined]


@pytest.mark.parametrize("metadata", [None, {}])
def test_classic_yolov5_takes_a_new_size(tmp_path, metadata):
    bundle = skytile.export(
        toy_yolov5(tmp_path / "a.onnx", metadata=metadata), tmp_path / "b", imgsz=192, candidates=50
    )
    assert (bundle.manifest.source.layout, bundle.manifest.input_size) == ("yolov5", (192, 160))
    assert_exact(bundle, toy_yolov5(tmp_path / "twin.onnx", size=(192, 160)), tiles=2, classic=True)


def test_a_head_can_prove_its_layout_without_metadata(tmp_path):
    model = toy_yolo(tmp_path / "a.onnx", size=(128, 96), metadata={})
    bundle = skytile.export(model, tmp_path / "b")
    assert bundle.manifest.classes == ["0", "1", "2"]
    assert_exact(bundle, model)


def test_a_graph_tied_to_its_size_keeps_it_and_says_so(tmp_path):
    model = toy_yolo(tmp_path / "a.onnx", middle=toys.position_embedding, batch=3)
    bundle = skytile.export(model, tmp_path / "b", imgsz=256, candidates=5)
    assert (bundle.manifest.input_size, bundle.manifest.batch, bundle.manifest.head) == (
        (128, 128),
        3,
        "sparse",
    )
    assert "stays 128x128 instead of 256x192" in bundle.manifest.notes[0]
    assert_exact(bundle, model, tiles=3, batch=3)
    assert len(skytile.load(bundle)(scene()))  # four tiles through a graph that takes three


def test_a_look_alike_head_keeps_its_own_decoding_and_says_so(tmp_path):
    model = toy_yolo(tmp_path / "a.onnx", box_scale=0.9)
    bundle = skytile.export(model, tmp_path / "b", candidates=20)
    assert bundle.manifest.head == "dense"
    assert "stays dense" in bundle.manifest.notes[0]
    assert_exact(bundle, model)


DETR = {"task": "detect", "head": "RTDETRDecoder", "names": {0: "a", 1: "b"}}
YOLO = {"task": "detect", "head": "Detect", "names": {0: "a", 1: "b"}}


@pytest.mark.parametrize(
    ("metadata", "row", "expected"),
    [
        (DETR, [0.5, 0.25, 0.25, 0.125, 0.9, 1], [96, 24, 160, 40, 0.9, 1]),
        (DETR, [0.5, 0.25, 0.25, 0.125, 0.1, 0.9], [96, 24, 160, 40, 0.9, 1]),
        (YOLO | {"end2end": True}, [16, 40, 32, 64, 0.9, 1], [32, 16, 64, 64, 0.9, 1]),
        (YOLO | {"args": {"nms": True}}, [16, 40, 32, 64, 0.9, 1], [32, 16, 64, 64, 0.9, 1]),
    ],
)
def test_metadata_tells_layouts_of_one_shape_apart(tmp_path, metadata, row, expected):
    model = toys.constant_model(tmp_path / "a.onnx", [[row, *[[0] * 6] * 9]], metadata)
    bundle = skytile.export(model, tmp_path / "b", tiles="1x1")
    found = skytile.load(bundle)(scene(0, (256, 128)))
    np.testing.assert_allclose(found.rows, [expected], atol=1e-4)
    assert not found.saturated
    assert len(skytile.load(bundle, classes="a")(scene())) == 0


def test_classes_that_tie_do_not_fail_the_check(tmp_path):
    model = onnx.load(toy_yolo(tmp_path / "a.onnx"))
    for bias in (
        tensor for tensor in model.graph.initializer if tensor.dims == [3] and tensor.data_type == 1
    ):
        bias.CopyFrom(
            onnx.numpy_helper.from_array(np.array([40, 50, 60], np.float32), bias.name)
        )  # all score 1.0
    onnx.save(model, tmp_path / "a.onnx")
    parity = skytile.export(tmp_path / "a.onnx", tmp_path / "b").manifest.variants["fp32"].parity
    assert parity.agreed == parity.boxes > 0
