"""The manual's commands. Those in `sh` and `python` blocks are run, and the others are parsed."""

import re
import shlex
import shutil

import cv2
import pytest
import typer

import skytile
from skytile.cli import app
from skytile.demo import MODEL
from skytile_capture.sim import scene, survey
from skytile_flightcards.camera import FRAME_SIZE
from skytile_flightcards.sticks import LocalPose
from skytile_scoring.boxes.exports import write_coco_labels
from tests.paths import ROOT
from tests.photos import write_photo
from tests.toys import toy_segmenter
from tests.videos import write_video

PAGES = {path.name: path for path in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))}


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", PAGES[page].read_text(), re.MULTILINE | re.DOTALL)


def commands(block):
    return [
        shlex.split(line, comments=True)[1:] for line in block.splitlines() if line.startswith("skytile ")
    ]


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    """The files that the manual supposes a reader has."""
    folder = tmp_path_factory.mktemp("desk")
    (folder / "frames").mkdir()
    views = {
        f"{i}.jpg": scene.render(LocalPose(height_cm=100 + 40 * i), scene.line_up(3, 600)) for i in range(3)
    }
    for name, (image, _) in views.items():
        cv2.imwrite(str(folder / "frames" / name), image)
    labels = [(name, [[*box[:4], 1, box.class_id] for box in boxes]) for name, (_, boxes) in views.items()]
    write_coco_labels(folder / "labels.json", labels, FRAME_SIZE, scene.CLASSES)
    shutil.copy(folder / "frames" / "0.jpg", folder / "frame.jpg")
    skytile.export(shutil.copy(MODEL, folder / "best.onnx"), folder / "bundle")
    toy_segmenter(folder / "segmenter.onnx", names=survey.CLASSES)
    write_video(folder / "flight.mp4", 5)
    for index in range(3):
        write_photo(
            folder / "card" / f"{index}.JPG",
            place=(47 + index / 1e4, 8),
            pixels=views[f"{index}.jpg"][0][..., ::-1],
        )
    return folder


@pytest.mark.parametrize("page", PAGES)
def test_commands_parse_and_links_lead_somewhere(page):
    for words in (words for _, block in blocks(page) for words in commands(block)):
        command = typer.main.get_command(app)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        assert command.make_context("skytile", words).args == []
    for target, _, anchor in re.findall(r"\]\((?!https:)([^)#]*)(#([^)]*))?\)", PAGES[page].read_text()):
        path = PAGES[page].parent / (target or page)
        assert path.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


@pytest.mark.slow
@pytest.mark.report
@pytest.mark.view
@pytest.mark.parametrize("page", [page for page in PAGES if {"sh", "python"} & dict(blocks(page)).keys()])
def test_the_examples_run(cli, desk, tmp_path, monkeypatch, page):
    monkeypatch.chdir(shutil.copytree(desk, tmp_path / "desk"))
    for language, block in blocks(page):
        if language == "python":
            exec(block, {})
        for words in commands(block) if language == "sh" else ():
            assert words[0] != "fly" or "--sim" in words
            if words[0] == "export":
                shutil.rmtree(words[words.index("--out") + 1], ignore_errors=True)
            done = cli(*words)
            assert done.code == 0, (words, done.err)
