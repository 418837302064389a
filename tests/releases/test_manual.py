"""The first promise: a program that follows the last release's manual keeps working."""

import re
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
import yaml

import skytile
from tests.desk import write_desk
from tests.manual import PAGES, as_case, assert_commands_parse, blocks, examples, find_command, run_examples
from tests.paths import ROOT
from tests.videos import write_video

RELEASES = Path(__file__).parent
(RELEASE,) = (path.parent for path in RELEASES.glob("*/examples.md"))
MANUAL = (RELEASE / "examples.md").read_text()
SHOWN = yaml.safe_load((RELEASE / "shown.yaml").read_text())
TODAY = "".join(path.read_text() for path in PAGES.values())

GONE = {"extras": "segformer view"}
"""By section or entry of shown.yaml: the names that have an upgrade step instead."""


def kept(names, entry):
    return set(names.split()) - set(GONE.get(entry, "").split())


def pages_to_run():
    """Each page's examples, up to the last one that test_docs.py does not run from today's manual."""
    todays = examples(TODAY)
    for page, text in re.findall(r"^## (\S+\.md)\n(.*?)(?=^## |\Z)", MANUAL, re.MULTILINE | re.DOTALL):
        steps = examples(text)
        while steps and steps[-1] in todays:
            steps.pop()
        if steps:
            yield as_case(page, steps)


def file_shown(language, holding):
    (block,) = (block for kind, block in blocks(MANUAL) if kind == language and holding in block)
    return block


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = write_desk(tmp_path_factory.mktemp("desk"))
    shutil.copytree(folder / "frames", folder / "images")
    shutil.copy(folder / "labels.json", folder / "coco.json")
    shutil.copy(folder / "best.onnx", folder / "model.onnx")
    for name, text in SHOWN["files"].items():
        (folder / name).write_text(text)
    for name in ("learn/images", "learn/labels", "masks"):
        (folder / name).mkdir(parents=True)
    cv2.imwrite(str(folder / "learn/images/0.jpg"), np.zeros((32, 32), np.uint8))
    (folder / "learn/labels/0.txt").write_text("0 0.5 0.5 0.2 0.2\n")
    write_scene(folder / "masks")
    write_video(folder / "long.mp4", 10)
    shutil.copytree(RELEASES / "1c8f311" / "located", folder / "stored")
    return folder


def write_scene(folder):
    """Three masks of a wall 10 m ahead, with their depths and poses."""
    (folder / "classes.txt").write_text("sky\ncar\n")
    np.savetxt(folder / "camera-intrinsics.txt", [[32, 0, 16], [0, 32, 16], [0, 0, 1]])
    for index in range(3):
        cv2.imwrite(str(folder / f"{index}.png"), np.ones((32, 32), np.uint8))
        cv2.imwrite(str(folder / f"{index}.depth.png"), np.full((32, 32), 10_000, np.uint16))
        np.savetxt(folder / f"{index}.pose.txt", np.eye(4))


@pytest.fixture
def desk(files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "desk"))


def test_what_is_gone_has_its_upgrade_step():
    steps = (ROOT / "CHANGELOG.md").read_text().partition(RELEASE.name)[2].partition("\n## ")[0]
    for name in " ".join(GONE.values()).split():
        assert f"`{name}`" in steps


def test_its_extras_and_public_names_are_there():
    table = (ROOT / "pyproject.toml").read_text().partition("optional-dependencies]")[2].partition("\n[")[0]
    assert kept(SHOWN["extras"], "extras") <= set(re.findall(r"^(\w+) =", table, re.MULTILINE))
    for name in kept(SHOWN["public"], "public"):
        assert name in skytile.__all__ and callable(getattr(skytile, name))


def test_its_commands_parse():
    assert_commands_parse(MANUAL)


@pytest.mark.parametrize("name", SHOWN["flags"])
def test_its_flags_are_there(name):
    command, _ = find_command(name.split())
    flags = {flag for each in command.params for flag in (*each.opts, *each.secondary_opts)}
    assert not kept(SHOWN["flags"][name], name) - flags


@pytest.mark.parametrize("call", SHOWN["keywords"])
def test_its_keywords_are_taken(desk, call):
    """Most functions take `**options`, so only a call can tell. Python names the first that is unknown."""
    keywords = [f"{name}=None" for name in sorted(kept(SHOWN["keywords"][call], call))]
    with pytest.raises(TypeError, match="unexpected keyword argument 'misspelt'"):
        eval(f"skytile.{call[:-1]}, {', '.join(keywords)}, misspelt=None)")


@pytest.mark.slow
@pytest.mark.torch
@pytest.mark.parametrize("words", SHOWN["choices"])
def test_its_choices_are_offered(cli, desk, words):
    refusal = cli(*words.split(), "wrong")
    assert refusal.code == 2
    assert not kept(SHOWN["choices"][words], words) - set(re.findall(r"[\w-]+", refusal.err)), refusal.err


@pytest.mark.slow
@pytest.mark.torch
def test_its_attributes_and_keys_are_there(cli, desk):
    made = {"printed": lambda words: cli(*words.split()).json, "flight": RELEASES / "0.1.0" / "flight"}
    exec(SHOWN["program"], made)
    missing = []
    for expression, names in SHOWN["members"].items():
        thing = eval(expression, made)
        present = thing if isinstance(thing, dict | list) else dir(thing)
        missing += [f"{expression}: {name}" for name in kept(names, expression) if name not in present]
    assert not missing


@pytest.mark.slow
@pytest.mark.report
@pytest.mark.parametrize("steps", list(pages_to_run()))
def test_its_examples_run(cli, desk, steps):
    run_examples(cli, steps)


@pytest.mark.slow
def test_its_card_table_of_poses_and_merge_of_classes_are_read(cli, desk):
    Path("card.yaml").write_text(file_shown("yaml", "takeoff"))
    assert cli("cards", "card.yaml").code == 0
    Path("poses.csv").write_text(file_shown("csv", "lat,lon"))
    log = skytile.run("bundle", "flight.mp4", "run", pose="poses.csv", fov_deg=60, frames=1)
    assert [(line.pose.lat, line.pose.pitch_deg) for line in log] == [(47, 45)]
    Path("merge.yaml").write_text(file_shown("yaml", "vehicle"))
    Path("uavid").mkdir()
    cv2.imwrite("uavid/0.png", np.array([[3, 4]], np.uint8))  # a static car and a tree
    scored = skytile.score_masks("uavid", "uavid", vocabulary="uavid", merge_classes="merge.yaml")
    assert scored.iou == {"vehicle": 1, "nature": 1}


@pytest.mark.slow
@pytest.mark.report
def test_its_plan_runs(desk):
    plan = file_shown("yaml", "arms:")
    Path("plan.yaml").write_text(plan)
    is_todays = plan in TODAY  # tests/study/test_runner.py runs that one
    study = skytile.study("plan.yaml", "results", dry_run=is_todays)
    status = "not run" if is_todays else "done"
    assert [(cell.arm, cell.status) for cell in study.cells] == [
        (arm, status) for arm in yaml.safe_load(plan)["arms"]
    ]
