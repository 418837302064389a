"""Coverage is what the detector saw, and each result says what went wrong before it."""

import json

import numpy as np
import pytest

import skytile
from benchmarks.surveys import Shot, write_run
from tests.ground.worlds import CAMERA, covered_m2, rewrite

FRAME_M2, CM_PER_PX = 960 * 720 * (60 / 930) ** 2, 6000 / 930


@pytest.fixture
def run(tmp_path):
    """Four photos that lie apart, one of which shows a car."""
    shots = [Shot(200 * at, 0, 60, **CAMERA) for at in range(4)]
    write_run(tmp_path / "run", shots, np.zeros((4, 6)), np.zeros((1, 3)), np.random.default_rng(0))
    return tmp_path / "run"


@pytest.mark.parametrize(
    ("keys", "share"),
    [
        ({}, 1),
        ({"tiles": [[0, 0, 480, 360], [480, 360, 960, 720]]}, 0.5),
        ({"tiles": []}, 0),
        ({"damaged": True}, 0),
        ({"status": "dropped"}, 0),
    ],
    ids=str,
)
def test_only_the_windows_that_ran_on_sound_frames(run, keys, share):
    found = skytile.objects(rewrite(run, lambda line: line | keys if line["index"] else line))
    assert 0.93 < covered_m2(found) / FRAME_M2 / (1 + 3 * share) <= 1


@pytest.mark.parametrize(
    ("keys", "bands"),
    [
        ({"magnification": 0.28}, [(1 / 0.28, 1)]),
        ({"magnification": 2, "scout_magnification": 0.5, "tiles": [[0, 0, 96, 72]]}, [(1, 0.01), (2, 0.99)]),
    ],
    ids=["shrunk", "zoomed"],
)
def test_the_pixels_are_those_that_reached_the_network(run, keys, bands):
    found = skytile.objects(rewrite(run, lambda line: line | keys))
    got = [(band.cm_per_px / CM_PER_PX, band.area_m2 / covered_m2(found)) for band in found.coverage]
    np.testing.assert_allclose(got, bands, rtol=0.02)


@pytest.mark.report
@pytest.mark.parametrize(
    ("keys", "info", "words"),
    [
        ({"damaged": True}, {}, "3 damaged frames"),
        ({"status": "unreadable", "size": None}, {}, "3 of 4 frames"),
        ({"pose": None}, {}, "lacks 3 frames with no position"),
        ({}, {"ended": "The card went away."}, "The card went away."),
        ({}, {"warnings": ["Left out: DJI_0009.MP4"]}, "Left out: DJI_0009.MP4"),
    ],
    ids=["damaged", "unreadable", "no pose", "ended early", "the run's own"],
)
def test_every_result_says_what_went_wrong(run, tmp_path, keys, info, words):
    rewrite(run, lambda line: line | keys if line["index"] else line, **info)
    files = [tmp_path / f"a.{suffix}" for suffix in ("gpx", "kml", "geojson")]
    assert words in "".join(skytile.objects(run, out=files).warnings)
    skytile.report(run, tmp_path / "a.html")
    assert all(words in path.read_text() for path in (*files, tmp_path / "a.html"))
    assert words in "".join(json.loads((run / "objects/map.geojson").read_text())["warnings"])


def test_a_warning_is_no_markup_in_a_map_file(run, tmp_path):
    rewrite(run, lambda line: line, warnings=["Left out: <img src=x>.mp4"])
    skytile.objects(run, out=[tmp_path / "a.kml", tmp_path / "a.gpx"])
    assert all("&amp;lt;img" in (tmp_path / name).read_text() for name in ("a.kml", "a.gpx"))
