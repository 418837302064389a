"""A tile whose candidates overflow is run again."""

import json
import shutil

import numpy as np
import pytest

import skytile
from skytile_capture.sim.scene import climbing_views
from skytile_edge.boxes import class_iou
from tests.paths import TINY_YOLO
from tests.toys import scene, toy_yolo, toy_yolov5

BACKENDS = ["onnxruntime", pytest.param("openvino", marks=pytest.mark.openvino)]


@pytest.fixture(scope="module")
def crowd(few):
    view = climbing_views(16)[9]
    x, y = skytile.load(few, zoom=False)(view).xyxy[:, :2].mean(axis=0).astype(int)
    crowd = np.full_like(view, 90)
    crowd[:300, :400] = np.tile(view[y - 40 : y + 60, x - 200 : x + 200], (3, 1, 1))
    return crowd


@pytest.fixture(scope="module")
def few(tmp_path_factory):
    return skytile.export(
        TINY_YOLO, tmp_path_factory.mktemp("few") / "b", imgsz=640, candidates=12, zoom=True
    ).folder


@pytest.fixture(scope="module")
def earlier(few):
    """As a release stored it, with no graph for a crowd."""
    path = shutil.copytree(few, few.parent / "earlier") / "bundle.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"unlimited": None}))
    return path.parent


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("make", [toy_yolo, toy_yolov5])
def test_a_crowd_gets_the_boxes_of_a_graph_with_no_limit(tmp_path, make, backend):
    model = make(tmp_path / "a.onnx")
    few, every = (skytile.export(model, tmp_path / str(k), frame="192x144", candidates=k) for k in (2, "all"))
    found, expected = (skytile.load(each, backend=backend)(scene()) for each in (few, every))
    assert (found.saturated, len(expected) > 8, every.manifest.unlimited) == (False, True, None)
    np.testing.assert_allclose(found.rows, expected.rows, atol=1e-3)


@pytest.mark.parametrize("zoom", [False, True])
@pytest.mark.parametrize("bundle", ["few", "earlier"])
def test_tiles_and_sheets_lose_no_target_to_the_limit(request, few, crowd, bundle, zoom):
    def share_found(found):
        return (class_iou(targets, found.rows) > 0.5).any(axis=1).mean()

    every = skytile.load(few, zoom=False)(crowd)
    targets, detector = (
        every.rows[every.score > 0.5],
        skytile.load(request.getfixturevalue(bundle), zoom=zoom),
    )
    with detector.single_passes():
        limited = detector(crowd)
    found = detector(crowd)
    assert (limited.saturated, share_found(limited) < 1) == (True, True)
    assert (found.saturated, share_found(found), bool(found.zoom)) == (False, 1, zoom)
    assert np.count_nonzero(found.score > 0.5) <= len(targets) + 1


def test_under_a_deadline_too(few, crowd):
    assert not skytile.Scheduler(skytile.load(few, zoom=False), 1e6)(crowd).saturated


def test_only_the_crowded_tile_runs_again(few, crowd, monkeypatch):
    detector, counts = skytile.load(few, zoom=False, backend="onnxruntime"), []
    kind, frame = type(detector.backend), np.full_like(crowd, 90)
    infer = kind.infer
    monkeypatch.setattr(
        kind, "infer", lambda self, tiles, mask: counts.append(len(tiles)) or infer(self, tiles, mask)
    )
    detector(frame)
    assert sum(counts) == 4
    counts.clear()
    detector(crowd)
    assert sum(counts) == 5
