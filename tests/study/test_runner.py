"""Whole studies: stopped, shared out, merged and in part broken."""

import csv
import json
import os
import shutil
import subprocess
import sys
import time
from unittest import mock

import psutil
import pytest

import skytile
from skytile import study_steps
from skytile_study.runner.digests import file_digest
from tests.paths import HIT_UAV, ROOT, SHARED_ONNX
from tests.study.plans import write_desk

pytestmark = [pytest.mark.slow, pytest.mark.report]
READY = """data: data.yaml
baseline: whole
slice: size:12-20
export: {imgsz: 320, tiles: 2x2}
arms:
  whole: {weights: model.onnx, run: {tiles: 1x1}}
  tiled: {weights: model.onnx}
"""
TRAINED = """data: data.yaml
baseline: whole
seeds: [1]
export: {tiles: 2x2}
run: {conf: 0.001}
train: {from_scratch: true, imgsz: 128, epochs: 3, batch: 2, workers: 0}
arms:
  whole: {model: mine.yaml, run: {tiles: 1x1}}
  tiled: {model: mine.yaml}
"""


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    folder = write_desk(tmp_path_factory.mktemp("desk"))
    (folder / "ready.yaml").write_text(READY)
    (folder / "trained.yaml").write_text(TRAINED)
    return folder


@pytest.fixture(scope="module")
def ready(desk):
    """It is made where torch cannot be imported."""
    (desk / "bare").mkdir()
    for name in ("torch", "ultralytics"):
        (desk / "bare" / f"{name}.py").write_text("raise SystemExit('it needs torch')")
    path = os.pathsep.join([str(desk / "bare"), os.environ["PYTHONPATH"]])
    assert start(desk / "ready.yaml", desk / "ready", env=os.environ | {"PYTHONPATH": path}).wait() == 0
    return desk / "ready"


@pytest.fixture(scope="module")
def trained(desk):
    """Its two cells are run side by side."""
    both = [
        start(desk / "trained.yaml", desk / "trained", "--only", f"{arm}:1") for arm in ("whole", "tiled")
    ]
    assert [process.wait() for process in both] == [0, 0]
    return desk / "trained"


def start(plan, out, *more, **options):
    return subprocess.Popen([sys.executable, "-m", "skytile", "study", plan, "--out", out, *more], **options)


def counts(folder):
    """The ledger, less its times."""
    return [row[:-2] for row in csv.reader((folder / "ledger.csv").read_text().splitlines())]


def boxes(folder):
    return {run.name: [line.boxes.tolist() for line in skytile.RunLog(run)] for run in folder.glob("run/*")}


def records(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.glob("*/*/step.json")}


def test_the_ledger_is_what_the_commands_give_with_a_last_column_of_time(desk, ready, tmp_path):
    bundle = skytile.export(desk / "model.onnx", tmp_path / "bundle", imgsz=320, tiles="2x2")
    for arm, tiles in (("whole", "1x1"), ("tiled", None)):
        run = skytile.run(bundle, desk / "images" / "test", tmp_path / arm, tiles=tiles)
        skytile.score(run.folder, desk / "data.yaml", ledger=tmp_path / "l.csv", tag=f"{arm}_s42")
    rows = list(csv.reader((ready / "ledger.csv").read_text().splitlines()))
    assert [row[:6] for row in rows] == list(csv.reader((tmp_path / "l.csv").read_text().splitlines()))
    assert (rows[0][-1], float(rows[1][-1]) > 0) == ("latency_ms", True)
    saved = json.loads((ready / "study.json").read_text())
    assert (saved["plan"], saved["sha256"]["model.onnx"]) == (READY, file_digest(desk / "model.onnx"))
    assert all("numpy" in step["versions"] for step in saved["steps"].values())


def test_only_what_is_missing_runs_and_a_failed_arm_stops_no_other(cli, desk, ready, tmp_path):
    out = shutil.copytree(ready, tmp_path / "out")
    page = (out / "report.html").stat().st_mtime_ns
    assert (skytile.study(desk / "ready.yaml", out).work, (out / "report.html").stat().st_mtime_ns) == (
        {},
        page,
    )

    (desk / "junk.onnx").write_text("junk")
    more = "  junk: {weights: junk.onnx}\n  nms: {weights: model.onnx, run: {merge: nms}}\n"
    (desk / "more.yaml").write_text(READY + more)
    done = cli("study", desk / "more.yaml", "--out", out)
    assert (done.code, "junk:42: Its export step failed" in done.err) == (1, True)
    assert records(ready).items() <= records(out).items()
    assert sorted(path.parts[0] for path in records(out).keys() - records(ready).keys()) == [
        "export",
        "run",
        "score",
        "time",
    ]
    assert {row[0] for row in counts(out)[1:]} == {"whole_s42", "tiled_s42", "nms_s42"}
    assert "junk,42,failed" in (out / "cells.csv").read_text()
    assert "junk:42: Its export step failed" in (out / "report.html").read_text()


def test_two_machines_folders_merge_by_copying(desk, ready, tmp_path):
    for arm in ("whole", "tiled"):
        skytile.study(desk / "ready.yaml", tmp_path / arm, only=f"{arm}:42")
    assert {row[0] for row in counts(tmp_path / "whole")[1:]} == {"whole_s42"}
    subprocess.run("cp -r tiled/* whole", shell=True, cwd=tmp_path, check=True)
    assert skytile.study(desk / "ready.yaml", tmp_path / "whole").work == {}
    assert counts(tmp_path / "whole") == counts(ready)


def test_a_bench_file_gives_the_time_and_val_gives_the_threshold(cli, desk, ready, tmp_path):
    out, bundle = shutil.copytree(ready, tmp_path / "out"), next(ready.glob("export/*"))
    board = {"device": {"name": "Orin", "power_mode": "15W"}, "joules_per_frame": 0.25}
    (desk / "orin.json").write_text(json.dumps(bench := skytile.bench(bundle, frames=2) | board))
    text = READY.replace("model.onnx}\n", "model.onnx, bench: orin.json}\n").replace(
        "arms", "false_per_frame: 0\narms"
    )
    (desk / "board.yaml").write_text(text)
    study = skytile.study(desk / "board.yaml", out)
    assert [place.partition("/")[0] for place in study.work] == ["budget"] * 2
    tiled, (compared,) = study.cells[1], study.comparisons
    assert (tiled.cost.device, tiled.cost.joules_per_frame, compared.latency_ratio) == (
        "Orin, 15W",
        0.25,
        None,
    )
    assert tiled.cost.latency_ms == round(bench["latency_ms"]["p50"], 2)
    assert not any("bench" in warning for warning in study.warnings)

    val = skytile.run(bundle, desk / "images" / "val", tmp_path / "val", conf=0.05)
    assert (
        tiled.budget["conf"]
        == skytile.score(val.folder, desk / "data.yaml", false_per_frame=0).operating_point.conf
    )
    assert skytile.RunLog(out / tiled.steps["budget"] / "test").info.settings.conf == tiled.budget["conf"]
    (desk / "orin.json").write_text(json.dumps(bench | {"tiles": "3x3"}))
    assert "another tiles setting" in cli("study", desk / "board.yaml", "--out", out).err


@pytest.mark.torch
def test_killed_in_each_kind_of_step_it_ends_the_same_and_repeats_none(desk, trained, tmp_path):
    out, finished = tmp_path / "out", {}
    moments = (
        "train/*/*/results.csv",
        "export/*/log.txt",
        "run/*/run.json",
        "score/*/log.txt",
        "time/*/log.txt",
    )
    for moment in moments:
        process = start(desk / "trained.yaml", out)
        while not (begun := next(out.glob(moment), None)) or not (
            children := psutil.Process(process.pid).children()
        ):
            assert process.poll() is None
            time.sleep(0.002)
        process.kill()
        process.wait()
        assert not [
            child for child in psutil.wait_procs(children, 10)[1] if child.status() != psutil.STATUS_ZOMBIE
        ]
        assert not out.joinpath(*begun.relative_to(out).parts[:2], "step.json").exists()
        assert finished.items() <= (finished := records(out)).items()
    assert start(desk / "trained.yaml", out).wait() == 0
    assert finished.items() <= records(out).items()
    assert (counts(out), boxes(out)) == (counts(trained), boxes(trained))
    assert any(map(any, boxes(out).values()))


@pytest.mark.torch
def test_two_cells_side_by_side_train_once_and_give_one_ledger(trained):
    """The test above holds their results equal to those of one process."""
    assert {row[0] for row in counts(trained)[1:]} == {"whole_s1", "tiled_s1"}
    assert (len(list(trained.glob("train/*"))), (trained / "report.html").exists()) == (1, True)


@pytest.mark.torch
def test_a_model_that_cannot_be_built_is_named_before_any_work(cli, desk, tmp_path):
    (desk / "broken.yaml").write_text((desk / "mine.yaml").read_text().replace("Conv", "Convv"))
    (desk / "wrong.yaml").write_text(TRAINED.replace("tiled: {model: mine", "tiled: {model: broken"))
    done = cli("study", desk / "wrong.yaml", "--out", tmp_path / "out")
    assert (done.code, (tmp_path / "out").exists()) == (2, False)
    assert "line 9, arms.tiled.model: Ultralytics cannot build" in done.err


def time_one_frame(folder, **task):
    with (
        mock.patch("skytile.study_steps._TIMED_FRAMES", 1),
        mock.patch("skytile_edge.options.BENCH_FRAMES", 1),
    ):
        return study_steps.time(folder, **task)


@pytest.mark.shared
def test_the_manuals_plan_on_real_images(tmp_path, monkeypatch):
    """On every eighth image. No time is judged here."""
    monkeypatch.setitem(study_steps.WORK, "time", time_one_frame)
    page = (ROOT / "docs" / "plans.md").read_text()
    (tmp_path / "plan.yaml").write_text(page.split("```yaml\n")[1].split("```")[0])
    shutil.copy(SHARED_ONNX, tmp_path / "model.onnx")
    shutil.copy(HIT_UAV / "coco.json", tmp_path)
    (tmp_path / "images").mkdir()
    for path in sorted((HIT_UAV / "images").iterdir())[::8]:
        shutil.copy(path, tmp_path / "images")
    whole, tiles, zoom = skytile.study(tmp_path / "plan.yaml", tmp_path / "out").cells
    assert [cell.settings.split(", ")[:2] for cell in (whole, tiles, zoom)] == [
        ["1x1", "fp32"],
        ["2x2", "fp32"],
        ["2x2", "zoom"],
    ]
    assert min(tiles.recall_on("size:<12"), zoom.recall_on("size:<12")) > whole.recall_on("size:<12")
