"""No command loses a file of the user's. The commands, and their output options, are found in the CLI."""

import os
import re
import shutil
import subprocess
import sys
import threading

import cv2
import pytest
import typer

import skytile
from skytile.cli import app
from skytile_edge.formats.output import Output
from skytile_edge.formats.recorded import recorded_frame
from skytile_edge.sinks.destination import run_output
from skytile_study.dataset.simulated_scene import write_scene
from tests.flights import write_card
from tests.paths import ROOT
from tests.scoring.scenes import LINE, write_files
from tests.toys import scene, toy_segmenter
from tests.videos import write_video
from tests.viewer.runs import judge, write_run

# What to give a required parameter, by the name that --help shows for it, or by its flag.
SAMPLES = {
    "MODEL": "toy.onnx",
    "SOURCE": "frames",
    "SOURCE...": "clip.mp4",
    "RUN": "run",
    "RUN...": "run",
    "INPUT...": "run",
    "MASKS...": "scene/masks",
    "--scene": "scene",
    "DATASET...": "data",
    "DATA.yaml": "split/data.yaml",
    "CARD": "card.yaml",
    "PLAN.yaml": "plan.yaml",
}
# Given to every command that has them: it then writes all that it can, soon, and flies only the simulator.
OPTIONS = {
    **dict.fromkeys(
        ("--sim", "--yes", "--annotate", "--record", "--low-shot", "--self-test", "--from-scratch"), ()
    ),
    **{"--time-scale": (12,), "--propose": ("bundle",), "--budget-ms": (1e5,), "--frame": ("192x144",)},
    **{"--epochs": (1,), "--seeds": (1,), "--workers": (0,), "--stride": (16,), "--imgsz": (128,)},
    **{"--teacher": ("bundle",), "--minutes": (0.01,)},
}
MARKS = {
    **dict.fromkeys(("doctor", "search", "stability"), (pytest.mark.slow,)),
    **dict.fromkeys(("demo", "fly"), (pytest.mark.slow, pytest.mark.realtime)),
    "sim": (pytest.mark.slow, pytest.mark.ground),
    **dict.fromkeys(("report", "study", "tune"), (pytest.mark.slow, pytest.mark.report)),
    "learn": (pytest.mark.slow, pytest.mark.learn),
    "train": (pytest.mark.slow, pytest.mark.torch),
}
USUAL_FOLDERS = ("", "frames", "masks", "annotated", "images", "labels")


def commands(command, words=()):
    for name, inner in getattr(command, "commands", {}).items():
        yield from commands(inner, (*words, name))
    if not hasattr(command, "commands"):
        yield words, command


def writers():
    for words, command in commands(typer.main.get_command(app)):
        options = {
            each.opts[0]: each for each in command.params if each.param_type_name == "option" and each.opts
        }
        outputs = [flag for flag in options if flag.endswith("-out") and flag != "--video-out"]
        if not outputs and "--force" in options:
            outputs = [flag for flag, each in options.items() if each.metavar == "DIR"]
            assert outputs, f"{words} has --force, and no option that names its output"
        for flag in outputs:
            yield pytest.param(
                words, command, flag, id=" ".join((*words, flag)), marks=MARKS.get(words[0], ())
            )


@pytest.fixture(scope="module")
def desk(tmp_path_factory, toy_onnx, toy_bundle):
    folder, rows = tmp_path_factory.mktemp("desk"), ["image,flight_key,role,segment"]
    files = {f"frames/{index}.png": cv2.imencode(".png", scene(index))[1].tobytes() for index in range(12)}
    for flight, segment in (("a", "clean lap"), ("b", "occluded lap"), ("c", "")):
        for name in (f"{flight}_f{index:06d}" for index in range(2)):
            rows.append(f"{name}.jpg,{flight},{flight},{segment}")
            files[f"data/images/{name}.jpg"] = cv2.imencode(".jpg", scene())[1].tobytes()
            files[f"data/labels/{name}.txt"] = LINE
    write_files(folder, files | {"data/frames_manifest.csv": "\n".join(rows)})
    shutil.copy(toy_onnx, folder)
    skytile.run(shutil.copytree(toy_bundle, folder / "bundle"), folder / "frames", folder / "run")
    skytile.dataset_split(folder / "data", folder / "split")
    write_video(folder / "clip.mp4")
    plan = "{test: {images: data/images, labels: data/labels}, arms: {a: {weights: bundle}}}"
    write_files(folder, {"plan.yaml": plan})
    write_card(folder, "steps: [takeoff, land]")
    return folder


def reviewed_run(folder):
    run = write_run(folder)
    judge(run, (1, "accepted"), (2, "rejected"))
    return run


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


def plant(paths):
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)  # it may be a link to an input
        path.write_text(f"my own {path.name}")
    return {path: path.read_bytes() for path in paths}


@pytest.mark.parametrize(("words", "command", "flag"), list(writers()))
def test_no_command_loses_a_foreign_file(cli, desk, tmp_path, monkeypatch, words, command, flag):
    monkeypatch.chdir(desk)
    if flag == "--paper-out":
        monkeypatch.setitem(OPTIONS, "--out", (tmp_path / "report.html",))
    if words == ("objects",):  # labels need a review
        monkeypatch.setitem(SAMPLES, "RUN...", reviewed_run(tmp_path))
    if words == ("run",):
        monkeypatch.setitem(SAMPLES, "MODEL", "bundle")
    if words == ("learn",):
        monkeypatch.setitem(SAMPLES, "SOURCE...", "frames")
    monkeypatch.setattr("skytile_capture.sim.lawnmower.FRAMES", 30)  # a shorter survey has the same files
    if words == ("demo",):  # and so has a shorter flight
        card = "{targets: 3, target_cm: 250, steps: [takeoff, {hover: 1}, land]}"
        monkeypatch.setattr("skytile.demo._CARD", write_card(tmp_path, card))
    arguments, flags = list(words), {each.opts[0]: each for each in command.params if each.opts}
    for each in flags.values():
        name = each.metavar if each.param_type_name == "argument" else each.opts[0]
        if each.required and name != flag:
            arguments += [name, SAMPLES[name]] if name.startswith("--") else [SAMPLES[name]]
        elif name in OPTIONS and (name != "--imgsz" or words != ("run",)):
            arguments += [name, *OPTIONS[name]]
    arguments += ["frames"] if words == ("search",) else []
    if "scene" in arguments and not (desk / "scene").exists():
        write_scene(desk / "scene", False, lambda: None)
    is_file = "FILE" in (flags[flag].metavar or "") or " file" in (flags[flag].help or "")
    suffix = next(iter(re.findall(r"\.[a-z]{3,}", f"{flags[flag].metavar} {flags[flag].help}")[-1:]), ".txt")
    force = ["--force"] if "--force" in flags else []

    def write(folder, *more):
        done = cli(*arguments, flag, folder / f"result{suffix}" if is_file else folder, *more)
        return 0 if done.code == 1 and words == ("doctor",) else done.code  # it has no GPU to test

    def assert_kept(files):
        assert {path: path.read_bytes() for path in files} == files

    ours, theirs = tmp_path / "ours", tmp_path / "theirs"
    mine = plant([ours / folder / f"mine{suffix}" for folder in USUAL_FOLDERS for suffix in (".jpg", ".md")])
    assert write(ours) == 0
    written = {path: content for path, content in contents(ours).items() if path not in mine}
    assert written
    mine |= plant({path.with_name(f"mine{path.suffix}") for path in written})
    write(ours)
    assert_kept(mine | written)
    assert write(ours, *force) == 0
    assert_kept(mine)

    # The same names, in a folder that skytile never wrote; then in its own, as if edited.
    names = [path.relative_to(ours) for path in written]
    for folder in (theirs, ours):
        foreign = plant([folder / name for name in names])
        write(folder)
        assert_kept(foreign | mine)
        if force and not is_file:
            write(folder, *force)
            assert_kept(foreign | mine)


@pytest.mark.parametrize(
    ("arguments", "foreign"),
    [
        ("export toy.onnx --out", "reference.npz"),
        ("sim --scene", "frame_003.pose.txt"),
        ("dataset frames clip.mp4 --out", "images/clip_f000000.jpg"),
        ("dataset frames clip.mp4 --propose bundle --out", "proposed/data.yaml"),
        ("run bundle clip.mp4 --annotate --out", "annotated.mp4"),
        ("score run --yolo-out", "3.txt"),
    ],
)
def test_one_file_of_the_same_name_is_refused_by_name(cli, desk, tmp_path, monkeypatch, arguments, foreign):
    monkeypatch.chdir(desk)
    mine = plant([tmp_path / foreign])
    for force in ([], ["--force"]):
        done = cli(*arguments.split(), tmp_path, *force)
        assert (done.code, f"{tmp_path / foreign} already exists" in done.err) == (2, True)
        assert contents(tmp_path) == mine


@pytest.mark.parametrize(
    "arguments",
    [
        "run bundle frames --annotate --record --out",
        "score run --yolo-out",
        "dataset split data --low-shot --out",
        "dataset occlusion data --out",
        "dataset frames clip.mp4 --propose bundle --out",
        pytest.param("sim --scene", marks=pytest.mark.slow),
    ],
)
def test_force_replaces_a_copy_but_without_its_stamps_only_a_run(cli, desk, tmp_path, monkeypatch, arguments):
    monkeypatch.chdir(desk)
    assert cli(*arguments.split(), tmp_path / "a").code == 0
    before = contents(tmp_path / "a")
    if "split" not in arguments:  # its images are known by their times
        shutil.copytree(tmp_path / "a", tmp_path / "copy", copy_function=shutil.copyfile)
        assert cli(*arguments.split(), tmp_path / "copy", "--force").code == 0
    for stamps in (tmp_path / "a").glob(".skytile-*"):
        stamps.unlink()
    assert cli(*arguments.split(), tmp_path / "a").code == 2
    forced = cli(*arguments.split(), tmp_path / "a", "--force")
    if arguments.startswith("run"):
        assert (forced.code, contents(tmp_path / "a").keys()) == (0, before.keys())
    else:
        assert (forced.code, "Move it away" in forced.err, contents(tmp_path / "a")) == (2, True, before)


def test_an_appended_file_is_ours_though_its_stamp_is_not_held_in_memory(tmp_path):
    with Output(tmp_path, "run") as output:
        for index in range(100):
            output.append(f"frames/{index}.jpg", b"first", sync=False)
        assert not output._stamps
        output.append("frames/7.jpg", b"second")
        (tmp_path / "frames/8.jpg").write_bytes(b"the user's")
        output.clear()
    assert contents(tmp_path) == {tmp_path / "frames/8.jpg": b"the user's"}


def test_force_replaces_the_releases_own_bundle_and_run(cli, desk, tmp_path):
    release = ROOT / "tests" / "releases" / "0.1.0"
    bundle, run = (
        shutil.copytree(release / name, tmp_path / name, copy_function=shutil.copyfile)
        for name in ("bundles/int8", "runs/masks")
    )
    mine = plant([run / "masks" / "mine.png", bundle / "model.mine.onnx"])
    assert cli("export", desk / "toy.onnx", "--out", bundle, "--force").code == 0
    assert cli("run", bundle, desk / "frames", "--out", run, "--force").code == 0
    left = {path.name for path in contents(tmp_path).keys() - mine.keys()}
    assert left == {
        "bundle.json",
        "reference.npz",
        *skytile.Bundle.open(bundle).manifest.files,
        "run.json",
        "predictions.jsonl",
    }
    assert not any("int8" in name for name in left)
    assert mine.items() <= contents(tmp_path).items()


def test_sampling_again_keeps_corrections_and_labelled_images(cli, desk, tmp_path):
    arguments = [
        "dataset",
        "frames",
        write_video(tmp_path / "a.mp4", 60),
        "--out",
        (out := tmp_path / "data"),
    ]
    assert cli(*arguments, "--propose", desk / "bundle").code == 0
    corrections = {
        "proposed/labels/train/a_f000000.txt": LINE,
        "proposed/labels/train/a_f000010.txt": LINE,
        "labels/a_f000020.txt": LINE,
        "coco.json": '{"images": [{"file_name": "a_f000040.jpg"}]}',
    }
    header, *rows = (out / "frames_manifest.csv").read_text().splitlines()
    manifest = "\n".join([f"{header},family", *(f"{row},park" for row in rows)])
    write_files(out, corrections | {"frames_manifest.csv": manifest})
    done = cli(*arguments, "--propose", desk / "bundle", "--fps", 1, "--force")
    assert (done.code, "Kept 4 earlier frames" in done.err) == (0, True)
    assert {name: (out / name).read_text() for name in corrections} == corrections
    assert sorted(os.listdir(out / "images")) == [f"a_f{index:06d}.jpg" for index in (0, 10, 20, 30, 40)]
    assert not (out / "proposed/labels/train/a_f000050.txt").exists()
    assert [row[-4:] for row in (out / "frames_manifest.csv").read_text().splitlines()[1:]] == ["park"] * 5
    assert (out / "frames_manifest.csv.1.bak").read_text() == manifest


def test_an_earlier_run_stays_until_the_new_one_has_detected_a_frame(cli, desk, tmp_path):
    run, frames = (
        shutil.copytree(desk / "run", tmp_path / "run"),
        write_files(tmp_path / "f", {"0.jpg": "junk"}),
    )
    earlier = contents(run)
    done = cli("run", desk / "bundle", frames / "0.jpg", "--out", run, "--force")
    assert (done.code, "was kept" in done.err, contents(run)) == (1, True, earlier)
    with pytest.raises(skytile.InputError, match="gave no frame"):
        skytile.run(desk / "bundle", [], run, force=True)
    assert contents(run) == earlier
    shutil.copy(desk / "frames" / "1.png", frames)
    assert [line.status for line in skytile.run(desk / "bundle", frames, run, force=True)] == [
        "unreadable",
        "ok",
    ]


def counted_run(desk, source, run):
    """With a count that has options, a live page's crop, a review, and the user's own files."""
    skytile.run(desk / "bundle", source, run)
    skytile.objects(run)
    with Output(run / "objects", "objects") as count, run_output(run) as output:
        count.append("options.json", b"{}")
        output.append("finds/1.jpg", b"a crop")
    assert list(run.glob("objects/crops/*.jpg"))
    return plant([run / "reviews.jsonl", run / "mine.gpx"])


@pytest.mark.parametrize("other", ["another folder", "another card in its place", "a video"])
def test_another_flights_map_and_crops_go_with_their_log(desk, scenes, tmp_path, other):
    mine = counted_run(desk, scenes, run := tmp_path / "run")
    source = {"another folder": desk / "data/images", "a video": desk / "clip.mp4"}.get(other, scenes)
    cv2.imwrite(str(scenes / "1.png"), 255 - scene(1))
    skytile.run(desk / "bundle", source, run, force=True)
    assert contents(run).keys() == {*mine, run / "run.json", run / "predictions.jsonl"}
    assert (mine.items() <= contents(run).items(), (run / "objects").exists()) == (True, False)


@pytest.mark.parametrize("has_moved", [False, True])
def test_a_counts_options_outlive_a_new_run_of_the_same_source(desk, scenes, tmp_path, has_moved):
    counted_run(desk, scenes, run := tmp_path / "run")
    mine = plant([run / "objects/crops/mine.jpg"])
    source = scenes.rename(tmp_path / "moved") if has_moved else scenes
    cv2.imwrite(str(source / "00.png"), scene(7))
    skytile.run(desk / "bundle", source, run, force=True)
    assert contents(run / "objects") == mine | {run / "objects/options.json": b"{}"}


def test_a_count_stays_without_force_and_until_a_frame_is_detected(cli, desk, scenes, tmp_path):
    counted_run(desk, scenes, run := tmp_path / "run")
    earlier, junk = contents(run / "objects"), write_files(tmp_path / "junk", {"0.jpg": "junk"})
    assert cli("run", desk / "bundle", junk, "--out", run, "--force").code == 1
    assert cli("run", desk / "bundle", run / "objects/crops", "--out", run, "--force").code == 2
    for name in ("run.json", "predictions.jsonl", "finds/1.jpg"):
        (run / name).unlink()
    assert cli("run", desk / "bundle", scenes, "--out", run).code == 2
    assert contents(run / "objects") == earlier


def test_a_second_run_into_one_folder_is_refused(desk, tmp_path):
    arguments = ["run", desk / "bundle", desk / "frames", "--out", tmp_path, "--force"]
    with skytile.stream(desk / "bundle", desk / "frames", out=tmp_path) as first:
        second = subprocess.run([sys.executable, "-m", "skytile", *arguments], capture_output=True, text=True)
        assert len(list(first)) == 12
    assert (second.returncode, "Another skytile command is writing" in second.stderr) == (2, True)
    assert len(list(skytile.RunLog(tmp_path))) == 12


def test_numbered_runs_at_once_each_take_their_own_number(desk, tmp_path):
    together = threading.Barrier(4)

    def run(frames):
        together.wait()
        skytile.run(desk / "bundle", desk / "frames", tmp_path, numbered=True, frames=frames)

    threads = [threading.Thread(target=run, args=(frames,)) for frames in (1, 2, 3, 4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(len(list(skytile.RunLog(tmp_path / f"000{n}"))) for n in (1, 2, 3, 4)) == [1, 2, 3, 4]


def test_frames_with_one_stem_are_each_recorded_drawn_and_segmented(cli, tmp_path):
    names = ("a.bmp", "a.png", "a.png.jpg", "a.tif")
    write_files(
        tmp_path, {f"f/{n}": cv2.imencode(n[-4:], scene(i))[1].tobytes() for i, n in enumerate(names)}
    )
    bundle = skytile.export(toy_segmenter(tmp_path / "s.onnx"), tmp_path / "b", frame="192x144")
    done = cli(
        "run", bundle.folder, tmp_path / "f", "--out", (run := tmp_path / "r"), "--record", "--annotate"
    )
    assert "Recorded 4 frames" in done.out
    assert [len(contents(run / folder)) for folder in ("frames", "annotated", "masks")] == [4, 4, 4]
    for line in skytile.RunLog(run):
        kept = cv2.imread(str(recorded_frame(run, line)))
        assert min(range(4), key=lambda index: cv2.norm(kept, scene(index))) == line.index


@pytest.mark.torch
@pytest.mark.slow
def test_earlier_weights_come_back_if_the_new_training_cannot_start(desk, tmp_path, monkeypatch):
    from skytile_study.training import with_ultralytics

    def train(**options):
        return skytile.train(desk / "split" / "data.yaml", tmp_path, weights=None, seeds=[1], **options)

    monkeypatch.setattr(
        with_ultralytics, "train", lambda _, folder: write_files(folder, {"weights/best.pt": "1"})
    )
    train()
    earlier = contents(tmp_path / "yolov8n_s1")
    monkeypatch.setattr(with_ultralytics, "train", lambda *_: 1 / 0)
    assert "crashed" in train(force=True, epochs=5)["yolov8n_s1"]
    assert contents(tmp_path / "yolov8n_s1") == earlier
    assert train() == {"yolov8n_s1": "completed"}
