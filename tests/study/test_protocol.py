"""The whole study, on simulated flights."""

import json
from pathlib import Path

import numpy as np
import pytest

import skytile
from skytile.demo import MODEL
from skytile_capture.control.mission import TRUTH
from skytile_capture.recording.writer import part
from skytile_capture.sim.truth import true_boxes
from skytile_scoring.labels.metadata import read_manifest
from skytile_scoring.sheets import read_sheet
from tests.flights import write_card

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def field(tmp_path_factory):
    """A paired orbit and two short flights."""
    folder = tmp_path_factory.mktemp("field")
    options = {"out": folder / "flights", "sim": True, "yes": True, "quiet": True}
    assert skytile.fly("paired-orbit", time_scale=6, **options).completed
    for name, height in (("low", 110), ("high", 170)):
        card = write_card(
            folder, f"{{name: {name}, targets: 3, steps: [takeoff, {{climb: {height}}}, land]}}"
        )
        assert skytile.fly(card, time_scale=8, **options).completed
    return folder


@pytest.fixture
def dataset(cli, field):
    if not (field / "data").exists():
        assert cli("dataset", "frames", field / "flights", "--out", field / "data").code == 0
    return field / "data"


def test_the_manifest_has_the_flights_telemetry(dataset):
    rows = [
        row for row in read_manifest(dataset / "frames_manifest.csv") if row.number("occ_deployed_pct") == 50
    ]
    assert np.median(np.diff([row.number("t_rel") for row in rows])) == pytest.approx(1 / 3, abs=0.04)
    lap = [row.number("height_cm") for row in rows if row["segment"] == "clean lap"]
    assert np.median(lap) == pytest.approx(140, abs=15)
    assert (rows[0].flag("on_ground"), sum(row.flag("is_anchor") for row in rows)) == (True, 2)


def test_measured_occlusion_follows_the_simulators(cli, field, dataset, tmp_path):
    done = cli("dataset", "occlusion", dataset, "--out", tmp_path)
    assert done.code == 0, done.err
    recording = skytile.Recording(next((field / "flights").glob("*paired*.h264")))
    truth = {
        name: boxes[0].occluded for name, boxes in true_boxes(recording, part(recording.stem, TRUTH)) if boxes
    }
    rows = read_sheet(tmp_path / "occlusion_partition.csv", "a partition", ("image", "verdict"))
    errors = {
        verdict: [
            abs(row.number("realised") - truth[row["image"]])
            for row in rows
            if row["verdict"] == verdict and row["image"] in truth
        ]
        for verdict in ("OCCLUDED", "LIGHT", "BYPASSED")
    }
    errors["frontal"] = errors["OCCLUDED"] + errors["LIGHT"]
    errors["all"] = errors["frontal"] + errors["BYPASSED"]
    print({name: (len(each), round(float(np.median(each)), 3)) for name, each in errors.items()})
    assert min(map(len, errors.values())) >= 10
    assert max(np.median(errors[name]) for name in ("all", "frontal", "OCCLUDED")) <= 0.15
    assert {"NOT_OCCLUDED", "OCCLUDED", "BYPASSED"} <= {row["verdict"] for row in rows}


@pytest.mark.torch
@pytest.mark.report
def test_from_flights_to_the_report(cli, field, dataset, tmp_path, monkeypatch):
    def call(*arguments):
        done = cli(*arguments)
        assert done.code == 0, done.err + done.out
        return done

    monkeypatch.chdir(tmp_path)
    call("dataset", "occlusion", dataset, "--out", ".")
    call("dataset", "split", dataset, "--out", "split", "--val", "low", "--test", "paired-orbit_occ50")
    for path in sorted(Path("split/images/test").iterdir())[1::2]:
        path.unlink()
    short = ["--from-scratch", "--imgsz", 128, "--epochs", 1, "--batch", 8, "--workers", 0, "--seeds", 42]
    call("train", "split/data.yaml", "--out", "runs", "--arm", "p2", "--preset", "augmented", *short)
    (row,) = read_sheet(Path("runs/RUN_STATUS.csv"), "the runs", ("run", "status"))
    assert (row["run"], row["epochs_run"], row["status"]) == ("yolov8n-p2_augmented_s42", "1", "completed")

    scored = ["--labels", "split/data.yaml", "--split", "test", "--occlusion", "occlusion_partition.csv"]
    call("export", f"runs/{row['run']}/weights/best.pt", "--out", "bundle")
    call("run", "bundle", "split/images/test", "--out", "trained")
    call("run", MODEL, "split/images/test", "--out", "demo", "--tiles", "1x1")
    call("score", "trained", *scored, "--ledger", "BANDS.csv", "--tag", row["run"])
    call("score", "demo", *scored, "--ledger", "BANDS.csv", "--tag", "baseline_s42")
    arm = ["--arm", "yolov8n-p2_augmented", "--baseline", "baseline", "--runs", "runs/RUN_STATUS.csv"]
    result = call("compare", "BANDS.csv", *arm, "--slice", "occ:NOT_OCCLUDED", "--json").json
    assert (result["completed"], result["verdict"]) == (1, "underpowered")
    assert result["difference"] < -0.5  # one epoch, against a trained model

    Path("bench.json").write_text(json.dumps(call("bench", "bundle", "--frames", 3, "--json").json))
    inputs = ["demo", "trained", "BANDS.csv", "bench.json", field / "flights"]
    call("report", *inputs, *scored, "--slice", "occ:NOT_OCCLUDED")
    page = Path("report.html").read_text()
    for text in (
        "Recall by occlusion",
        "underpowered",
        "Latency by stage",
        "Cost against recall",
        "is simulated",
    ):
        assert text in page
