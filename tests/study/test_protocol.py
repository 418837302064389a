"""The whole study, on simulated flights."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import skytile
from skytile.demo import MODEL
from skytile_edge.formats.spreadsheets import read_sheet
from skytile_scoring.labels.metadata import read_manifest
from tests.flights import write_card
from tests.study.plans import TINY_MODEL
from tests.study.recordings import RecordedFlight

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def field(tmp_path_factory):
    return tmp_path_factory.mktemp("field")


@pytest.fixture(scope="module")
def orbit(field):
    return RecordedFlight(field, "paired-orbit")


@pytest.fixture(scope="module")
def dataset(field, orbit):
    """Of the paired orbit and two short flights, with its occlusion measured."""
    for name, height in (("low", 110), ("high", 170)):
        card = field / f"{name}.yaml"
        card.write_text(f"{{name: {name}, targets: 3, steps: [takeoff, {{climb: {height}}}, land]}}")
        RecordedFlight(field, card)
    skytile.dataset_frames(field / "flights", field / "data")
    skytile.dataset_occlusion(field / "data")
    return field / "data"


@pytest.mark.realtime
def test_a_flight_in_real_time_gives_labelled_frames(cli, tmp_path):
    card = write_card(tmp_path, "{targets: 3, steps: [takeoff, {mark: up}, {hover: 2}, land]}")
    assert skytile.fly(card, tmp_path / "flights", sim=True, yes=True, quiet=True, time_scale=8).completed
    assert cli("dataset", "frames", tmp_path / "flights", "--out", tmp_path / "data", "--fps", 1).code == 0
    rows = read_manifest(tmp_path / "data" / "frames_manifest.csv")
    assert (rows[0].flag("on_ground"), sum(row.flag("is_anchor") for row in rows)) == (True, 1)
    assert [row["segment"] for row in (rows[0], rows[-1])] == ["transitional", "up"]
    assert "simulated" in {row["review_provenance"] for row in rows if not row.flag("on_ground")}


def test_the_manifest_has_the_flights_telemetry(dataset):
    rows = [
        row for row in read_manifest(dataset / "frames_manifest.csv") if row.number("occ_deployed_pct") == 50
    ]
    # The flight has five frames a second, so single steps are 0.2 or 0.4 s, and three make a second.
    t = np.array([row.number("t_rel") for row in rows])
    assert np.median(t[3:] - t[:-3]) / 3 == pytest.approx(1 / 3, abs=0.04)
    lap = [row.number("height_cm") for row in rows if row["segment"] == "clean lap"]
    assert np.median(lap) == pytest.approx(140, abs=15)
    assert (rows[0].flag("on_ground"), sum(row.flag("is_anchor") for row in rows)) == (True, 2)


def test_measured_occlusion_follows_the_simulators(orbit, dataset):
    truth = {name: boxes[0].occluded for name, boxes in orbit.truth.items() if boxes}
    rows = read_sheet(dataset / "occlusion_partition.csv", "a partition", ("image", "verdict"))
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
    assert min(map(len, errors.values())) >= 10
    assert max(np.median(errors[name]) for name in ("all", "frontal", "OCCLUDED")) <= 0.15
    # The manual's limit: a strip across the middle leaves the box whole.
    read, true = np.array(
        [
            (row.number("realised"), truth[row["image"]])
            for row in rows
            if row["realised"] and truth.get(row["image"], 0) > 0.25
        ]
    ).T
    is_missed = read < 0.15
    assert np.abs(read - true).mean() == pytest.approx(0.24, abs=0.06)
    assert is_missed.mean() == pytest.approx(0.5, abs=0.12)
    assert np.median(np.abs(read - true)[~is_missed]) <= 0.06
    assert {"NOT_OCCLUDED", "OCCLUDED", "BYPASSED"} <= {row["verdict"] for row in rows}


@pytest.mark.torch
@pytest.mark.report
def test_from_flights_to_the_report(cli, field, dataset, tmp_path, monkeypatch):
    def call(*arguments):
        done = cli(*arguments)
        assert done.code == 0, done.err + done.out
        return done

    monkeypatch.chdir(tmp_path)
    shutil.copy(dataset / "occlusion_partition.csv", tmp_path)
    call("dataset", "split", dataset, "--out", "split", "--val", "low", "--test", "paired-orbit_occ50")
    for path in sorted(Path("split/images/test").iterdir())[1::2]:
        path.unlink()
    short = ["--from-scratch", "--imgsz", 128, "--epochs", 1, "--batch", 8, "--workers", 0]
    call("train", "split/data.yaml", "--out", "runs", "--arm", "p2", "--preset", "augmented", *short)
    statuses = read_sheet(Path("runs/RUN_STATUS.csv"), "the runs", ("run", "status"))
    assert [(row["run"], row["epochs_run"], row["status"]) for row in statuses] == [
        (f"yolov8n-p2_augmented_s{seed}", "1", "completed") for seed in (42, 123, 456)
    ]

    scored = ["--labels", "split/data.yaml", "--split", "test", "--occlusion", "occlusion_partition.csv"]
    call("run", MODEL, "split/images/test", "--out", "demo", "--tiles", "1x1")
    for row in statuses:
        call("export", f"runs/{row['run']}/weights/best.pt", "--out", "bundle", "--tiles", "2x2", "--force")
        call("run", "bundle", "split/images/test", "--out", "trained", "--force")
        call("score", "trained", *scored, "--ledger", "BANDS.csv", "--tag", row["run"])
        call("score", "demo", *scored, "--ledger", "BANDS.csv", "--tag", f"baseline_s{row['seed']}")
    arm = ["--arm", "yolov8n-p2_augmented", "--baseline", "baseline", "--runs", "runs/RUN_STATUS.csv"]
    result = call("compare", "BANDS.csv", *arm, "--slice", "occ:NOT_OCCLUDED", "--json").json
    assert (result["completed"], result["verdict"]) == (3, "refuted")
    assert result["difference"] < -0.5  # one epoch, against a trained model

    Path("bench.json").write_text(json.dumps(call("bench", "bundle", "--frames", 3, "--json").json))
    inputs = ["demo", "trained", "BANDS.csv", "bench.json", field / "flights"]
    call("report", *inputs, *scored, "--slice", "occ:NOT_OCCLUDED")
    page = Path("report.html").read_text()
    for text in (
        "Recall by occlusion",
        "refuted",
        "Latency by stage",
        "Cost against recall",
        "is simulated",
    ):
        assert text in page


PLAN = f"""
data: split/data.yaml
baseline: ready
seeds: [1, 2]
slice: occ:NOT_OCCLUDED
train: {{from_scratch: true, imgsz: 128, epochs: 1, batch: 8, workers: 0}}
export: {{tiles: 2x2}}
score: {{occlusion: occlusion_partition.csv}}
arms:
  ready: {{weights: "{MODEL}", export: {{tiles: 1x1}}}}
  mine: {{model: mine.yaml}}
  mine whole: {{model: mine.yaml, run: {{tiles: 1x1}}}}
"""


@pytest.mark.torch
@pytest.mark.report
def test_one_command_from_flights_to_verdicts_and_costs(cli, dataset, tmp_path):
    shutil.copy(dataset / "occlusion_partition.csv", tmp_path)
    split = ["--out", tmp_path / "split", "--val", "low", "--test", "paired-orbit_occ50"]
    assert cli("dataset", "split", dataset, *split).code == 0
    for index, path in enumerate(sorted((tmp_path / "split/images/test").iterdir())):
        if index % 8:
            path.unlink()
    (tmp_path / "mine.yaml").write_text(TINY_MODEL)
    (tmp_path / "plan.yaml").write_text(PLAN)
    study = cli("study", tmp_path / "plan.yaml", "--out", (out := tmp_path / "out"), "--json").json
    assert [cell["status"] for cell in study["cells"]] == ["done"] * 6
    assert [len(list((out / kind).iterdir())) for kind in ("train", "export", "run")] == [2, 3, 5]
    compared = cli(
        "compare", out / "ledger.csv", "--baseline", "ready", "--slice", "occ:NOT_OCCLUDED", "--json"
    )
    assert compared.json["comparisons"] == study["comparisons"]
    for each in study["comparisons"]:
        # Where both seeds find the same and their times tie too, the ledger holds one result twice.
        one, two = (cell for cell in study["cells"] if cell["arm"] == each["arm"])
        is_repeat = all(one["score"][key] == two["score"][key] for key in ("slices", "boxes"))
        seeds = [1] if is_repeat and one["cost"] == two["cost"] else [1, 2]
        assert (each["seeds"], each["verdict"], each["difference"] < -0.5) == (seeds, "underpowered", True)
        assert each["latency_ratio"] == each["cost"]["latency_ms"] / each["baseline_cost"]["latency_ms"]
    page = (out / "report.html").read_text()
    assert all(text in page for text in ("mine whole", "underpowered", "What each arm costs", "ultralytics"))
