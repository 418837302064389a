"""The speck network as a family, and builtin:thermal."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

import skytile
from skytile.demo import MODEL, TILED
from skytile_capture.sim.scene import climbing_views
from skytile_edge.boxes import class_iou
from skytile_edge.builtin import THERMAL_FILE
from skytile_study.speck.model_file import read_speck
from tests.edge.test_spots import FORMS, grass
from tests.paths import HIT_UAV

BUSY = HIT_UAV / "calibration" / "0_60_60_0_01723.jpg"


@pytest.fixture(scope="module")
def thermal():
    with skytile.load("builtin:thermal", frame="640x512") as detector:
        yield detector


def test_the_shipped_file_is_small_and_keeps_its_credit(thermal):
    assert THERMAL_FILE.stat().st_size < 2e6
    assert (thermal.class_names, thermal.conf, thermal.warnings) == (("person", "car"), 0.25, [])
    assert "HIT-UAV" in thermal.bundle.manifest.source.licence


def test_a_colour_photo_stops_it(thermal):
    with pytest.raises(skytile.InputError, match=r"ordinary colour photo.*builtin:colour"):
        thermal(grass())


def test_a_file_reads_back_as_it_was_written(tmp_path):
    model = replace(read_speck(MODEL), threshold=0.7, classes=["it's", "b, c", "Ü"], licence="1.0", scale=0.5)
    (tmp_path / "a.onnx").write_bytes(model.to_bytes())
    again = read_speck(tmp_path / "a.onnx")
    assert replace(again, weights={}) == replace(model, weights={})
    for name, arrays in model.weights.items():
        assert all(np.allclose(*pair, atol=1e-5) for pair in zip(arrays, again.weights[name], strict=True))


@pytest.mark.parametrize(
    ("frame", "scale", "grid", "size"),
    [
        ("650x500", 1, (1, 1), (672, 512)),
        ("3840x2160", 1, (2, 1), (1984, 2176)),
        ("3840x2160", 0.25, (1, 1), (960, 544)),
    ],
)
def test_a_frame_gets_few_tiles_at_the_scale_that_it_learnt(tmp_path, frame, scale, grid, size):
    (tmp_path / "a.onnx").write_bytes(replace(read_speck(MODEL), scale=scale).to_bytes())
    with skytile.load(skytile.export(tmp_path / "a.onnx", tmp_path / "b", frame=frame)) as detector:
        manifest = detector.bundle.manifest
        assert (manifest.plan.grid, manifest.input_size, manifest.plan.shrinks) == (grid, size, False)
        for other in (320, 256), (1000, 3000), (8000, 6000):
            assert detector.plan(other).magnification == pytest.approx(scale, rel=0.01)


@pytest.mark.shared
@pytest.mark.parametrize("form", sorted(FORMS.keys() - {"red-hot"}))
def test_it_finds_the_same_people_in_every_form_of_picture(thermal, form):
    grey = cv2.imread(str(BUSY), cv2.IMREAD_GRAYSCALE)
    plain, other = thermal(grey), thermal(FORMS[form](grey))
    sure = plain[plain.score > 0.5]
    assert len(sure) >= 5 and (class_iou(sure.rows, other.rows) > 0.5).any(axis=1).mean() >= 0.8


@pytest.mark.shared
def test_it_finds_most_real_people_and_cars(thermal, tmp_path):
    score = skytile.score(skytile.run(thermal, HIT_UAV / "images", tmp_path).folder, HIT_UAV / "coco.json")
    assert score.slices["all"].recall >= 0.8 and score.slices["size:<12"].recall >= 0.72
    assert score.precision >= 0.68


@pytest.fixture(scope="module")
def lowered(tmp_path_factory):
    folder = tmp_path_factory.mktemp("speck")
    for index, view in enumerate(climbing_views(32)):
        cv2.imwrite(str(folder / f"{index}.png"), view)
    options = {"precision": "fp32,fp16,int8", "tolerance": 0.05, "target": "tensorrt"}
    return skytile.export(MODEL, folder / "b", calib=folder, zoom=True, **TILED, **options)


@pytest.mark.slow
@pytest.mark.openvino
@pytest.mark.parametrize("backend", ["onnxruntime", "openvino"])
@pytest.mark.parametrize("precision", ["fp16", "int8"])
def test_each_back_end_and_precision_with_zoom(lowered, backend, precision):
    view = climbing_views(8)[3]
    with (
        skytile.load(lowered, backend=backend, precision=precision) as fast,
        skytile.load(lowered, zoom=False) as exact,
    ):
        found, expected = fast(view), exact(view)
    assert found.zoom and len(expected) and (class_iou(expected.rows, found.rows) > 0.5).any(axis=1).all()


@pytest.mark.slow
@pytest.mark.shared
def test_nvidias_builder_builds_it_in_fp16_and_int8(build_engine, tmp_path):
    options = {"frame": "640x512", "precision": "fp16,int8", "target": "tensorrt"}
    bundle = skytile.export("builtin:thermal", tmp_path / "b", calib=HIT_UAV / "calibration", **options)
    assert min(len(build_engine(bundle, precision)) for precision in ("fp16", "int8")) > 3e5
    assert bundle.manifest.variants["int8-tensorrt"].float_layers == 0
