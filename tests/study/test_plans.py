"""Reading a plan: its mistakes, its spellings, and which steps it comes to. Nothing here runs a step."""

import shutil
import sys

import pytest
import typer

import skytile
from skytile.cli import app
from skytile_study.runner import schedule
from skytile_study.runner.options import COMMANDS
from tests.scoring.scenes import write_files
from tests.study.plans import write_desk

PLAN = """test: {images: images/test, labels: labels/test}
baseline: whole
arms:
  whole: {weights: model.onnx, export: {imgsz: 320, tiles: 1x1}}
  tiled:
    weights: model.onnx
    export:
      tiles: 2x2
    run:
      merge: nms
"""
TRAINED = PLAN + "  mine:\n    recipe: p2\n    train: {from_scratch: true}\ndata: data.yaml\n"


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    return write_desk(tmp_path_factory.mktemp("desk"))


@pytest.fixture
def work(desk, monkeypatch):
    monkeypatch.setattr(schedule, "find_spec", bool)  # as if torch were installed

    def steps(text, folder=desk):
        (folder / "plan.yaml").write_bytes(text.encode())
        return skytile.study(folder / "plan.yaml", dry_run=True).work

    return steps


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "baseline: whole",
            "baseline: hole",
            "line 2, baseline: there is no arm 'hole'. Did you mean whole?",
        ),
        (
            "baseline: whole",
            "basline: whole",
            "line 2, basline: there is no such key. Did you mean baseline?",
        ),
        ("baseline: whole", "", "line 1: `baseline` is missing"),
        ("tiles: 2x2", "tiles: two", "line 8, arms.tiled.export.tiles: "),
        (
            "tiles: 2x2",
            "tile: 2x2",
            "line 8, arms.tiled.export.tile: there is no such key. Did you mean tiles?",
        ),
        ("tiles: 2x2", "conf: 0.3", "line 8, arms.tiled.export.conf: it is an option of run and of score"),
        ("tiles: 2x2", "precision: int8", "line 8, arms.tiled.export.precision: precision int8 needs calib"),
        ("tiles: 2x2", "zoom: maybe", "line 8, arms.tiled.export.zoom: it is 'maybe'. Give true or false"),
        ("tiles: 2x2", "calib: test", "line 8, arms.tiled.export.calib: "),
        ("tiles: 2x2", "check: images", "holds 3 files of the test split"),
        ("tiles: 1x1", "tiles:1x1", "line 4, arms.whole.export.tiles:1x1: there is no such key. Put a space"),
        ("imgsz: 320", "imgsz: big", "line 4, arms.whole.export.imgsz: it is 'big'. Give a whole number"),
        ("imgsz: 320", "imgsz: 99999", "line 4, arms.whole.export.imgsz: "),
        (
            "merge: nms",
            "merge: best",
            "line 10, arms.tiled.run.merge: merge is 'best'. Give one of: seam, nms",
        ),
        ("merge: nms", "conf: 25", "line 10, arms.tiled.run.conf: conf is 25"),
        ("merge: nms", "zoom: true", "line 10, arms.tiled.run.zoom: the bundle has no zoom"),
        ("merge: nms", "precision: fp16", "line 10, arms.tiled.run.precision: the bundle has only fp32"),
        (
            "true}",
            "true}\n    run: {classes: lorry}",
            "line 14, arms.mine.run.classes: classes names 'lorry'",
        ),
        ("merge: nms", "revisit: 4", "line 10, arms.tiled.run.revisit: revisit is for a run with a deadline"),
        ("merge: nms", "send: udp://x", "line 10, arms.tiled.run.send: there is no such key"),
        ("    weights: model.onnx", "    weights: gone.onnx", "line 6, arms.tiled.weights: "),
        ("    weights: model.onnx", "    weights: data.yaml", "neither a .pt nor a .onnx"),
        (
            "    weights: model.onnx",
            "    model: model.onnx",
            "line 6, arms.tiled.model: it takes an architecture",
        ),
        ("    weights: model.onnx\n", "", "line 5, arms.tiled: give a `recipe`"),
        ("    run:", "    bench: data.yaml\n    run:", "line 9, arms.tiled.bench: "),
        ("  tiled:", "  whole:", "line 5: whole is given twice"),
        ("labels/test", "labels/val", "line 1, test.labels: no image of"),
        (", labels: labels/test", "", "line 1, test: `labels` is missing"),
        ("images/test", "images/train", "line 1, test.labels: no image of"),
        ("recipe: p2", "recipe: p3", "line 12, arms.mine.recipe: recipe is 'p3'"),
        ("from_scratch: true", "epochs: 3", "line 12, arms.mine.recipe: under `train`, give either"),
        ("true}", "true, epochs: 0}", "line 13, arms.mine.train.epochs: epochs is 0"),
        ("data: data.yaml", "", "line 12, arms.mine.recipe: there is nothing to train on"),
        ("data: data.yaml", "data: data.yaml\nseeds: [1, 1]", "line 15, seeds: give 1 to 30 different"),
        ("data: data.yaml", "data: data.yaml\nslice: tiny", "line 15, slice: it is 'tiny'"),
        (
            "images/test, labels: labels/test",
            "images/val, labels: data.yaml",
            "line 14, data: its `val` holds 3",
        ),
    ],
)
def test_a_mistake_is_named_with_its_key_and_line_before_any_work(cli, desk, tmp_path, old, new, message):
    assert old in TRAINED
    (desk / "wrong.yaml").write_text(TRAINED.replace(old, new))
    done = cli("study", desk / "wrong.yaml", "--out", tmp_path / "out")
    assert (done.code, (tmp_path / "out").exists()) == (2, False)
    assert done.err.startswith(f"error: {desk / 'wrong.yaml'}, line")
    assert message in done.err


def test_a_dry_run_names_what_this_machine_lacks(work, monkeypatch, caplog):
    for name in ("tensorrt", "matplotlib"):
        monkeypatch.setitem(sys.modules, name, None)
    assert work(PLAN.replace("merge: nms", "backend: tensorrt"))
    assert "line 10, arms.tiled.run.backend: this machine cannot run it" in caplog.text
    assert '".[report]"' in caplog.text


def test_no_threshold_is_chosen_on_the_test_split(work):
    with pytest.raises(skytile.InputError, match="line 11, false_per_frame: a threshold is never chosen"):
        work(PLAN + "false_per_frame: 1")
    with pytest.raises(skytile.InputError, match=r"line 12, val\.images: .* holds 3 files of the test split"):
        work(PLAN + "false_per_frame: 1\nval: {images: images/test, labels: labels/test}")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff---\n# mine\n\n" + PLAN.replace("\n", "\r\n").replace("  ", "\t"),
        PLAN.replace("tiles: 2x2", "Tiles: 2 X 2")
        .replace("nms", "NMS")
        .replace("baseline: whole", "BASELINE: Whole"),
        PLAN.replace("merge:", "--merge:").replace("images/test", "images\\test\\"),
        PLAN + "      conf: 0,25\n      no-screen: no\n      classes:\n",
        PLAN + "export: {frame: 960x720, tiles: 3x3, overlap: .15}\nseeds: 42\nslice: 'Size: <12'",
        PLAN.replace("whole: {", "whole: &w {").replace("    weights: model.onnx", "    <<: *w"),
        PLAN.replace(
            "test: {images: images/test, labels: labels/test}",
            "test:\n  images: images/test\n  labels: labels/test",
        ),
    ],
)
def test_a_plan_as_people_type_it(work, text):
    assert work(text) == work(PLAN)


def test_steps_are_keyed_by_content_and_shared(work, desk, tmp_path):
    twin = "  twin: {recipe: yolov8n-p2, train: {from_scratch: true, workers: 1}, run: {tiles: 1x1}}\n"
    text = TRAINED.replace("  mine:", f"{twin}  mine:")
    before = work(text)
    assert [cells for place, cells in before.items() if place.startswith("train")] == [
        [f"twin:{seed}", f"mine:{seed}"] for seed in (42, 123, 456)
    ]
    assert sum("whole:42" in cells and "whole:456" in cells for cells in before.values()) == 4
    copy = shutil.copytree(desk, tmp_path / "elsewhere")
    assert work(text, copy) == before

    def kinds_changed_by(name):
        (copy / name).write_text("0 0.5 0.5 0.1 0.1")
        changed = {place.partition("/")[0] for place in work(text, copy).keys() - before.keys()}
        shutil.copy(desk / name, copy / name)
        return changed

    assert kinds_changed_by("labels/test/2.txt") == {"score"}
    assert kinds_changed_by("labels/train/0.txt") == {"train", "export", "run", "score", "time"}


def test_steps_that_were_stored_with_2x2_as_the_default_keep_their_keys(desk, tmp_path):
    def first_step(export, out):
        plan = f"{PLAN.splitlines()[0]}\narms: {{a: {{weights: model.onnx, export: {export}}}}}"
        (desk / "plan.yaml").write_text(plan)
        return skytile.study(desk / "plan.yaml", out, dry_run=True).cells[0].steps["export"]

    unnamed = first_step("{}", tmp_path)
    assert first_step("{tiles: 2x2}", tmp_path) != unnamed  # with no grid, a large frame gets more tiles
    for form in (1, 2):
        write_files(tmp_path, {f"{unnamed}/step.json": f'{{"format": {form}}}'})
        assert (first_step("{tiles: 2x2}", tmp_path) == unnamed) == (form == 1)
        assert first_step("{tiles: 3x3}", tmp_path) != unnamed


def test_the_example_is_a_sound_plan(cli, work, desk, tmp_path):
    shutil.copytree(desk, tmp_path / "split")
    (tmp_path / "yolov8n.pt").touch()
    steps = work(cli("study", "--example").out, tmp_path)
    assert sum(place.startswith("train") for place in steps) == 9
    assert "To run: 9 train, 15 export" in cli("study", tmp_path / "plan.yaml", "--dry-run").out


def test_a_plan_takes_each_option_of_its_commands():
    apart = {
        "train": {"data", "out", "arm", "seeds", "study", "force"},
        "export": {"model", "out", "batch", "force"},
        "run": {
            "bundle",
            "source",
            "out",
            "numbered",
            "force",
            "resume",
            "emit",
            "notify",
            "send",
            "soft",
            "imgsz",
        },
    }
    for name, left_out in apart.items():
        parameters = {each.name for each in typer.main.get_command(app).commands[name].params}
        assert parameters - COMMANDS[name].keys() == left_out
