import sys

import cv2
import pytest

import skytile
from skytile.cli.show.demo import verdict
from skytile.demo import MODEL


def test_the_bundled_detector_is_a_speck_network(tmp_path):
    manifest = skytile.export(MODEL, tmp_path).manifest
    assert (manifest.source.layout, manifest.source.licence, manifest.notes) == ("speck", "MIT", [])


def test_the_demo_says_what_zoom_found_and_whether_it_saved_time():
    assert verdict(100, 108, 0.5).endswith("1.08 times as many. It took 0.50 of the tiles' time.")
    assert verdict(0, 1, 1.0).endswith("whole frame 0. It took 1.00 of the tiles' time, so it saved none.")


@pytest.mark.slow
@pytest.mark.realtime
def test_the_demo_compares_three_ways_and_ends_with_a_search(cli, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pymavlink", None)
    done = cli("demo", "--out", tmp_path)
    assert (done.code, "simulated" in done.out, "recall at 6 px" in done.out) == (0, True, True), done.err
    assert "magnification" not in done.err and "without labels" not in done.err
    assert cv2.imread(str(tmp_path / "annotated.jpg")).shape[1] > 960
    whole, tiled, zoom = (
        skytile.score(tmp_path / name, next(tmp_path.glob("*.labels.json"))).slices["size:<12"]
        for name in ("whole", "tiled", "zoom")
    )
    assert min(tiled.recall, zoom.recall) > max(whole.recall, 0.8)
    assert f"Zoom found {zoom.found} targets and the whole frame {whole.found}" in done.out
    assert sum(len(each.found_by) == 2 for each in skytile.objects(tmp_path / "search")) == 8
    assert done.out.endswith(f"skytile view {tmp_path / 'search'}\n")
    assert cli("demo", "--out", tmp_path).code == 2
