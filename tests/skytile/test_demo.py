import cv2
import pytest

import skytile
from skytile.demo import MODEL


def test_the_bundled_detector_is_small_and_takes_the_fast_path(tmp_path):
    manifest = skytile.export(MODEL, tmp_path).manifest
    assert MODEL.stat().st_size < 1e6
    assert (manifest.head, manifest.source.licence, manifest.notes) == ("sparse", "MIT", [])


@pytest.mark.slow
def test_the_demo_flies_exports_runs_and_scores(cli, tmp_path):
    done = cli("demo", "--out", tmp_path)
    assert (done.code, "simulated" in done.out, "recall, <12 px" in done.out) == (0, True, True), done.err
    assert cv2.imread(str(tmp_path / "annotated.jpg")).shape == (720, 960, 3)
    whole, tiled = (
        skytile.score(tmp_path / name, next(tmp_path.glob("*.labels.json"))) for name in ("whole", "tiled")
    )
    assert whole.slices["size:32+"].recall > 0.9
    assert tiled.slices["size:<12"].recall > 0.8
    assert cli("demo", "--out", tmp_path).code == 2
