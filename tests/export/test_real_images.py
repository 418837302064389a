"""The shared model on every image of HIT-UAV: against the published recipe, and with each merge."""

import hashlib

import cv2
import pytest

import skytile
from skytile_edge.backends import BACKENDS
from skytile_edge.libraries import offline_ultralytics
from tests.export.makers import assert_like_the_recipe
from tests.paths import HIT_UAV, SHARED_ONNX, SHARED_PT

pytestmark = [pytest.mark.shared, pytest.mark.slow, pytest.mark.usefixtures("one_core")]


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    """Each pass cuts the same tiles, so its network is run once on each, and the outputs are kept."""
    bundle = skytile.export(SHARED_ONNX, tmp_path_factory.mktemp("real") / "b", frame="640x512", imgsz=640)
    kind = next(kind for kind in BACKENDS.values() if kind.is_available())
    infer, outputs = kind.infer, {}

    def infer_once(backend, tiles, class_mask):
        key = backend.variant, backend.config.role, hashlib.sha1(tiles).digest(), class_mask.tobytes()
        if key not in outputs:
            outputs[key] = infer(backend, tiles, class_mask)
        return [values.copy() for values in outputs[key]]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(kind, "infer", infer_once)
        yield bundle


@pytest.mark.torch
def test_the_published_recipe(bundle):
    assert bundle.manifest.head == "sparse"
    frames = (cv2.imread(str(path)) for path in (HIT_UAV / "images").iterdir())
    assert_like_the_recipe(bundle, offline_ultralytics().YOLO(SHARED_PT), frames)


def test_the_seam_merge_is_as_precise_as_nms_and_finds_as_much(bundle, cli, tmp_path):
    scores = {}
    for merge in ("seam", "nms"):
        done = cli("run", bundle.folder, HIT_UAV / "images", "--out", tmp_path / merge, "--merge", merge)
        assert "saturated" not in done.err
        scores[merge] = cli("score", tmp_path / merge, "--labels", HIT_UAV / "coco.json", "--json").json
    assert scores["seam"]["precision"] >= scores["nms"]["precision"]
    assert scores["seam"]["slices"]["all"]["recall"] == pytest.approx(
        scores["nms"]["slices"]["all"]["recall"], abs=0.01
    )
    assert scores["nms"]["coverage"]["labelled_not_run"] == 0
    assert scores["nms"]["slices"]["size:<12"]["recall"] == pytest.approx(0.709, abs=0.01)
