"""The second promise: what a release stored opens whole. These are the files of pin.py's part `flight`."""

import json
import platform
import shutil
from pathlib import Path

import numpy as np
import pytest

import skytile
from skytile_edge.boxes import area, intersection
from tests.releases import contents
from tests.releases.stored import assert_holds, pinned


@pytest.fixture(params=pinned("expected.json"))
def release(request, tmp_path, monkeypatch):
    """What the release saw. The test runs in a copy of its files."""
    monkeypatch.chdir(shutil.copytree(request.param, tmp_path / "release"))
    return json.loads(Path("expected.json").read_text())


def assert_same_objects(now, then, atol):
    """Release 0.1.0's seam merge was wrong twice: it left slivers, and lent a box another piece's score."""
    is_twin = (np.abs(now[:, None] - then)[..., [0, 1, 2, 3, 5]] <= atol).all(axis=2)
    assert is_twin.any(axis=1).all()
    assert (now[:, 4] <= then[is_twin.argmax(axis=1), 4] + 0.01).all()
    gone = then[~is_twin.any(axis=0)]
    assert (intersection(gone, now).max(axis=1, initial=0) > 0.8 * area(gone)).all()


def test_bundles_open_whole(release):
    for path, then in release["bundles"].items():
        assert_holds(contents.bundle(path), then, path)
        assert all(map(skytile.Bundle.open(path).model, then["manifest"]["variants"]))


@pytest.mark.parametrize("backend", ["onnxruntime", pytest.param("openvino", marks=pytest.mark.openvino)])
def test_bundles_find_what_they_found(release, backend):
    kinds = {(precision, screened) for _, precision, screened, _ in release["found"]}
    assert kinds == {("fp32", False), ("fp32", True), ("int8", True)}
    for path, precision, screened, then in release["found"]:
        now, then = np.array(contents.detect(path, precision, screened, backend)), np.array(then)
        assert len(then) >= 2
        if then.ndim == 1:
            np.testing.assert_allclose(now, then, rtol=1e-3)
        elif precision == "fp32":
            assert_same_objects(now, then, atol=0.01)
        else:  # each CPU and back end rounds its integers in its own way
            nearest_px = np.abs(then[then[:, 4] > 0.7, None, :4] - now[:, :4]).max(axis=2).min(axis=1)
            assert nearest_px.max() < 4


def test_run_logs_open_whole_and_score_the_same(release):
    assert release["runs"]["runs/cut-short"]["damaged"]
    for path, then in release["runs"].items():
        assert_holds(contents.run_log(path), then, path)
    for path, then in release["scores"].items():
        now = contents.score(path)
        for each in (now, then):  # what a warning advises may change, and what it tells of may not
            each["warnings"] = [text.partition(". ")[0].rstrip(".") for text in each["warnings"]]
        assert_holds(now, then, path)
    assert skytile.score_masks("runs/masks", "runs/masks/masks").pixel_accuracy == 1


def test_the_recording_opens_whole_and_runs_to_the_same_log(release, cli):
    assert_holds(contents.recording("flight"), release["recording"])
    assert_holds(cli("recording", "flight", "--json").json, release["summary"])
    done = cli("run", "bundles/int8", "flight", "--out", "again", "--precision", "fp32")
    assert done.code == 0, done.err
    for now, then in zip(skytile.RunLog("again"), skytile.RunLog("runs/plain"), strict=True):
        assert (now.frame, now.t, now.status, now.size) == (then.frame, then.t, then.status, then.size)
        was_saturated = then.extra.pop("saturated", False)
        assert_holds(now.extra, then.extra)
        if platform.machine() == "aarch64":  # FFmpeg's colours are a level off x86's, and the boxes with them
            assert abs(len(now.boxes) - len(then.boxes)) <= 1
        elif was_saturated:  # its crowded tiles are now run again
            assert (intersection(then.boxes, now.boxes).max(axis=1) > 0.8 * area(then.boxes)).all()
            assert len(now.boxes) <= len(then.boxes) + 1
        else:
            assert_same_objects(now.boxes, then.boxes, atol=0.05)


def test_cards_plan_the_same_flights(release, cli):
    for path, then in release["cards"].items():
        assert_holds(cli("cards", path, "--gains", "gains.yaml", "--json").json, then, path)


def test_the_ledger_gives_its_verdict_and_takes_new_rows(release, cli):
    assert_holds(contents.ledger("ledger.csv"), release["ledger"])
    before, labels = Path("ledger.csv").read_bytes(), next(Path("flight").glob("*.labels.json"))
    assert cli("score", "runs/plain", "--labels", labels, "--ledger", "ledger.csv", "--tag", "new").code == 0
    assert Path("ledger.csv").read_bytes().removeprefix(before).startswith(b"new,size:<12,")
