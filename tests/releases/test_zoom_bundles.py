"""A zoom bundle as a release exported it, and the log of what it found on a card of photos."""

import json
import shutil

import numpy as np
import pytest

import skytile
from tests.releases.stored import assert_holds, assert_log_opens_whole, pinned


@pytest.fixture(params=pinned("zoom"))
def zoom(request, tmp_path):
    return shutil.copytree(request.param / "zoom", tmp_path / "zoom")


def test_the_bundle_and_its_log_open_whole(zoom):
    bundle = skytile.Bundle.open(zoom / "bundle")
    assert_holds(
        bundle.manifest.model_dump(mode="json"), json.loads((zoom / "bundle/bundle.json").read_text())
    )
    assert bundle.hash == skytile.RunLog(zoom / "run").info.bundle_hash
    assert_log_opens_whole(zoom / "run")


@pytest.mark.parametrize("backend", ["onnxruntime", pytest.param("openvino", marks=pytest.mark.openvino)])
def test_it_zooms_on_the_same_patches_and_finds_the_same_boxes(zoom, backend):
    stored = [record.detections for record in skytile.RunLog(zoom / "run")]
    again = skytile.run(zoom / "bundle", zoom / "card", zoom / "run", backend=backend, force=True)
    for record, then in zip(again, stored, strict=True):
        now = record.detections
        assert len(then) and then.zoom.sheets
        assert (now.zoom, now.tiles) == (then.zoom, then.tiles)
        np.testing.assert_allclose(now.rows, then.rows, atol=0.011)
        np.testing.assert_allclose(now.ground[:, :2], then.ground[:, :2], rtol=0, atol=2e-7)
