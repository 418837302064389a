import errno
import shutil
import subprocess
import sys
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

import skytile
from skytile_edge.formats import recorded
from skytile_edge.formats.output import Output
from tests.toys import scene
from tests.videos import write_video


def test_recorded_frames_carry_the_logs_names_and_can_be_run_again(cli, toy_bundle, tmp_path, monkeypatch):
    monkeypatch.setattr(recorded, "FRAMES_A_FOLDER", 4)
    video = write_video(tmp_path / "sortie.mkv", frames=6)
    assert cli("run", toy_bundle, video, "--out", tmp_path / "run", "--record").code == 0
    log, kept = skytile.RunLog(tmp_path / "run"), sorted((tmp_path / "run" / "frames").rglob("*.jpg"))
    assert [path.name for path in kept] == [line.frame for line in log]
    assert [path.parent.name for path in kept] == ["0000"] * 4 + ["0001"] * 2
    assert np.abs(cv2.imread(str(kept[3])).astype(int) - scene(3)).mean() < 12
    assert log.info.recorded == {"frames": 6, "skipped": 0, "stopped": None, "in": "frames"}


def test_low_disk_stops_the_recording_and_not_the_detector(cli, toy_bundle, scenes, tmp_path, monkeypatch):
    free = iter([1 << 40, 1 << 20])
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=next(free)))
    done = cli("run", toy_bundle, scenes, "--out", tmp_path / "run", "--record")
    log = skytile.RunLog(tmp_path / "run")
    assert (done.code, "Detection went on" in done.err) == (0, True)
    assert ([line.status for line in log], log.info.recorded["frames"]) == (["ok"] * 3, 1)


@pytest.mark.parametrize("name", ["scenes", "a.mp4"])
def test_pictures_leave_the_log_its_room(cli, toy_bundle, scenes, tmp_path, monkeypatch, name):
    """On a disk that is too small for all of them."""
    write_video(tmp_path / "a.mp4", frames=3)
    run, free = tmp_path / "run", iter([2 << 20])
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=next(free, 1 << 20)))
    done = cli("run", toy_bundle, tmp_path / name, "--out", run, "--annotate")
    log = skytile.RunLog(run)
    assert (done.code, log.info.ended, len(list(log))) == (0, "complete", 3)
    assert any(text.startswith("Annotating stopped after 1 frames") for text in log.info.warnings)
    assert len([*run.glob("annotated/*"), *run.glob("annotated.mp4")]) == 1


def test_a_picture_that_cannot_be_written_does_not_stop_the_detector(toy_bundle, scenes, monkeypatch):
    def over_quota(*_):
        raise OSError(errno.EDQUOT, "Disk quota exceeded")

    monkeypatch.setattr(Output, "first_free", over_quota)
    log = skytile.run(toy_bundle, scenes, scenes / "run", annotate=True, record=True)
    assert (log.info.ended, len(list(log))) == ("complete", 3)
    assert sum("Disk quota exceeded" in text for text in log.info.warnings) == 2


@pytest.mark.slow
def test_a_video_that_cannot_grow_does_not_stop_the_detector(toy_bundle, tmp_path):
    import resource

    video, run = write_video(tmp_path / "a.mp4", frames=70), tmp_path / "run"
    whole = skytile.run(toy_bundle, video, tmp_path / "whole", annotate=True).folder
    limit = (whole / "predictions.jsonl").stat().st_size + 2000
    assert (whole / "annotated.mp4").stat().st_size > limit
    subprocess.run(
        [sys.executable, "-m", "skytile", "run", toy_bundle, video, "--out", run, "--annotate"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
        check=True,
    )
    log = skytile.RunLog(run)
    assert (len(list(log)), "Annotating stopped" in " ".join(log.info.warnings)) == (70, True)


def test_numbered_runs_never_replace_each_other(cli, toy_bundle, scenes, tmp_path):
    for _ in range(2):
        assert cli("run", toy_bundle, scenes, "--out", tmp_path / "runs", "--numbered").code == 0
    assert sorted(path.name for path in (tmp_path / "runs").iterdir()) == ["0001", "0002"]
