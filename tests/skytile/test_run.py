import importlib.util
import os
import shutil
import signal
import subprocess
import sys
import time

import av
import cv2
import numpy as np
import pytest

import skytile
from skytile_edge.formats.frame_record import FrameRecord
from skytile_edge.sinks import lettering
from skytile_edge.sinks.drawing import draw_record
from tests.paths import lacking
from tests.scoring.scenes import BOX, HIT, write_coco, write_run
from tests.toys import NAMES, scene
from tests.videos import cut, write_video


def start(*arguments, **options):
    return subprocess.Popen(
        [sys.executable, "-m", "skytile", *map(str, arguments)], stderr=subprocess.PIPE, text=True, **options
    )


def wait_for_lines(run, count):
    deadline, log = time.monotonic() + 600, run / "predictions.jsonl"
    while not (log.exists() and log.read_bytes().count(b"\n") >= count):
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.fixture
def many_scenes(scenes):
    for index in range(3, 3000):
        os.link(scenes / "0.png", scenes / f"{index}.png")
    return scenes


def test_a_folder_is_logged_with_the_boxes_of_the_api(cli, toy_bundle, scenes, tmp_path):
    cv2.imwrite(str(scenes / "3 hoch ü.PNG"), scene(0, (100, 300)))
    (scenes / "4.jpg").write_text("not a picture")
    done = cli("run", toy_bundle, scenes, "--out", tmp_path / "run", "--conf", 0.3, "--annotate")
    log = skytile.RunLog(tmp_path / "run")
    records = list(log)
    assert done.code == 0
    assert "5 frames, 1 unreadable" in done.out
    assert "192x144 frames: 2x2 tiles" in done.out
    assert "magnification is under 1" in done.err
    assert [(record.status, record.size) for record in records[2:]] == [
        ("ok", (192, 144)),
        ("ok", (100, 300)),
        ("unreadable", None),
    ]
    np.testing.assert_allclose(records[1].boxes, skytile.load(toy_bundle, conf=0.3)(scene(1)).rows, atol=0.01)
    assert (log.info.classes, log.info.settings.conf, log.info.ended) == (list(NAMES), 0.3, "complete")
    assert log.info.bundle_hash == skytile.Bundle.open(toy_bundle).hash
    assert len(os.listdir(tmp_path / "run" / "annotated")) == 4


@pytest.mark.parametrize(("frames", "ended"), [(2, "stopped"), (3, "complete"), (4, "complete")])
def test_a_run_that_frames_cut_short_is_not_complete(cli, toy_bundle, scenes, tmp_path, frames, ended):
    assert cli("run", toy_bundle, scenes, "--out", tmp_path / "run", "--frames", frames).code == 0
    assert skytile.RunLog(tmp_path / "run").info.ended == ended


def test_a_cut_video_keeps_its_frames_and_exits_1(cli, toy_bundle, tmp_path):
    video = cut(write_video(tmp_path / "a.mkv"), 0.6)
    done = cli("run", toy_bundle, video, "--out", tmp_path / "run", "--annotate")
    log = skytile.RunLog(tmp_path / "run")
    assert (done.code, "cut short" in done.err, "cut short" in log.info.ended) == (1, True, True)
    with av.open(tmp_path / "run" / "annotated.mp4") as annotated:
        times = [picture.time for picture in annotated.decode(video=0)]
    assert len(times) >= 9
    np.testing.assert_allclose(times, [record.t for record in log], atol=1e-3)


@pytest.fixture(scope="module")
def cramped(toy_onnx, tmp_path_factory):
    """A bundle with two candidates a level, and no graph that has more."""
    made = skytile.export(toy_onnx, tmp_path_factory.mktemp("cramped") / "b", frame="192x144", candidates=2)
    (made.folder / made.manifest.unlimited.file).unlink()
    return made.folder


def test_a_frame_that_stays_saturated_is_marked_and_summarised(cli, cramped, scenes, tmp_path):
    done = cli("run", cramped, scenes, "--out", tmp_path / "run", "--frames", 2, "--conf", 0.001)
    assert "2 of 2 frames were saturated" in done.err
    assert [record.extra for record in skytile.RunLog(tmp_path / "run")] == [{"saturated": True}] * 2


def test_bench_warns_of_missing_boxes_only_on_real_frames(cli, cramped, scenes):
    for source in ([scenes], []):
        done = cli("bench", cramped, *source, "--frames", 2, "--conf", 0.001, "--json")
        assert done.json["saturated_frames"] == 2
        assert ("boxes may be missing" in done.err) == bool(source)


def test_an_earlier_run_needs_force_and_outlives_a_mistake(cli, toy_bundle, scenes, tmp_path):
    run = tmp_path / "run"
    cli("run", toy_bundle, scenes, "--out", run, "--annotate")
    earlier = (run / "predictions.jsonl").read_bytes()
    for mistake in (
        [scenes],
        [scenes, "--force", "--conf", 7],
        [tmp_path / "gone", "--force"],
        [run / "annotated", "--force"],
    ):
        assert cli("run", toy_bundle, *mistake, "--out", run).code == 2
        assert (run / "predictions.jsonl").read_bytes() == earlier
    assert cli("run", toy_bundle, scenes / "0.png", "--out", run, "--force").code == 0
    assert (len(list(skytile.RunLog(run))), sorted(os.listdir(run))) == (
        1,
        [".skytile-run", "predictions.jsonl", "run.json"],
    )


@pytest.mark.parametrize(
    "options",
    [
        ["--conf", 25],
        ["--tiles", "0x0"],
        ["--overlap", -1],
        ["--merge", "mean"],
        ["--classes", "boat"],
        ["--backend", "abacus"],
        ["--precision", "int8"],
        ["--batch", 0],
        ["--imgsz", 256],
        ["--emit", "file"],
    ],
)
def test_an_impossible_setting_gets_one_line(cli, toy_bundle, scenes, tmp_path, options):
    done = cli("run", toy_bundle, scenes, "--out", tmp_path / "run", *options)
    assert (done.code, done.err.count("\n"), (tmp_path / "run").exists()) == (2, 1, False)
    assert done.err.startswith(f"error: {options[0]} ")


def test_a_bare_model_is_exported_once_for_the_sources_frames(cli, toy_onnx, scenes, tmp_path, monkeypatch):
    monkeypatch.setenv("SKYTILE_CACHE", str(tmp_path / "cache"))
    assert "into a 128x96 input" in cli("run", toy_onnx, scenes, "--out", tmp_path / "first").out
    monkeypatch.setattr(subprocess, "Popen", None)
    assert (
        cli(
            "run", shutil.copy(toy_onnx, tmp_path / "renamed.onnx"), scenes, "--out", tmp_path / "second"
        ).code
        == 0
    )


def test_a_broken_bare_model_gets_one_line(cli, scenes, tmp_path):
    (tmp_path / "a.onnx").write_text("broken")
    done = cli("run", tmp_path / "a.onnx", scenes, "--out", tmp_path / "run")
    assert (done.code, done.err.count("\n")) == (2, 1)
    assert done.err.startswith("error: a.onnx is not a readable ONNX model")


@pytest.mark.realtime
def test_emit_puts_the_logs_lines_and_nothing_else_on_standard_output(cli, toy_bundle, scenes, tmp_path):
    done = cli("run", toy_bundle, scenes, "--out", tmp_path / "run", "--emit", "-")
    assert done.out == (tmp_path / "run" / "predictions.jsonl").read_text()
    assert done.out.count("\n") == 3


@pytest.mark.slow
def test_a_run_ends_though_nobody_reads_emit(toy_bundle, many_scenes, tmp_path):
    with start(
        "run",
        toy_bundle,
        many_scenes,
        "--out",
        tmp_path / "run",
        "--emit",
        "-",
        "--frames",
        300,
        stdout=subprocess.PIPE,
    ) as process:
        assert process.wait(600) == 0
        assert "missed" in process.stderr.read()
    assert len(list(skytile.RunLog(tmp_path / "run"))) == 300


def test_a_killed_run_scores(cli, toy_bundle, many_scenes, tmp_path):
    x1, y1, x2, y2, _, class_id = skytile.load(toy_bundle)(scene()).rows[0]
    (tmp_path / "labels").mkdir()
    (tmp_path / "labels" / "0.txt").write_text(
        f"{class_id:.0f} {(x1 + x2) / 384} {(y1 + y2) / 288} {(x2 - x1) / 192} {(y2 - y1) / 144}"
    )
    with start("run", toy_bundle, many_scenes, "--out", tmp_path / "run") as process:
        wait_for_lines(tmp_path / "run", 5)
        process.kill()
    score = cli("score", tmp_path / "run", "--labels", tmp_path / "labels", "--json").json
    assert process.returncode == -signal.SIGKILL
    assert score["slices"]["all"]["recall"] == 1
    assert 5 <= score["coverage"]["frames_run"] < 3000


@pytest.mark.parametrize("kind", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_closes_the_log(toy_bundle, many_scenes, tmp_path, kind):
    with start("run", toy_bundle, many_scenes, "--out", tmp_path / "run") as process:
        wait_for_lines(tmp_path / "run", 2)
        process.send_signal(kind)
        assert "Stopped before the end" in process.stderr.read()
    assert (process.returncode, skytile.RunLog(tmp_path / "run").info.ended) == (130, "stopped")


def test_a_full_disk_gets_one_message_and_keeps_the_lines_before(toy_bundle, many_scenes, tmp_path):
    import resource

    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    with start("run", toy_bundle, many_scenes, "--out", tmp_path / "run", preexec_fn=small_disk) as process:
        errors = process.stderr.read()
    assert (process.returncode, errors.count("\n")) == (1, 1)
    assert "predictions.jsonl: the disk is full" in errors
    assert len(list(skytile.RunLog(tmp_path / "run"))) >= 3


def test_bench_reports_each_stage_beside_the_whole_frame(cli, toy_bundle, scenes):
    report = cli("bench", toy_bundle, scenes, "--frames", 7, "--json").json
    for timing, tiles in ((report, "2x2"), (report["whole_frame"], "1x1")):
        latency = timing["latency_ms"]
        assert (timing["tiles"], timing["frames"], list(timing["stages_ms"])) == (
            tiles,
            7,
            ["tile", "infer", "merge"],
        )
        assert 0 < latency["p50"] <= latency["p90"] <= latency["p99"] <= latency["max"]
        assert timing["fps"] == pytest.approx(1000 / latency["mean"], rel=0.01)
    best = "openvino" if importlib.util.find_spec("openvino") else "onnxruntime"
    assert (report["backend"], report["precision"]) == (best, "fp32")
    assert report["peak_memory_mb"] > 0 < report["device"]["cores"]
    assert "Tiling costs" in cli("bench", toy_bundle, "--seconds", 0.05).out
    assert cli("bench", toy_bundle, "--seconds", 1, "--frames", 1).code == 2


def test_control_characters_in_names_do_not_reach_the_terminal(cli, tmp_path):
    evil = "a\x1b]0;b\x07\x9b2J\u202e"
    run = write_run(tmp_path, {"a.jpg": [HIT, [0, 0, 5, 5, 0.5, 1]]}, classes=[evil, f"{evil}2"])
    labels = write_coco(tmp_path, {"a.jpg": [[*BOX, 0]]}, names=[evil])
    for done in (cli("score", run, "--labels", labels), cli("score", run, "--labels", tmp_path / evil)):
        assert r"a\x1b]0;b\x07\x9b2J\u202e" in done.err
        assert (done.out + done.err).replace("\n", "").isprintable()


def test_a_name_outside_ascii_is_drawn_in_its_own_letters_or_else_as_its_id():
    if not lettering._installed(12):
        lacking("no font is installed")
    drawn = [lettering.caption(name, 3, ": 1", 1).tobytes() for name in ("кот", "кит", "???", "class 3")]
    assert len(set(drawn)) == 4
    assert lettering.caption("\U0010fffd", 3, ": 1", 1).tobytes() == drawn[3]
    cat, whale = (
        FrameRecord(0, "a.jpg", 0, boxes=np.array([HIT], float), class_names=(name,))
        for name in ("кот", "кит")
    )
    assert draw_record(scene(), cat)[:16, :40].tobytes() != draw_record(scene(), whale)[:16, :40].tobytes()
