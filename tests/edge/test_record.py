import shutil
from types import SimpleNamespace

import cv2
import numpy as np

import skytile
from skytile_edge.sinks import record
from tests.toys import scene
from tests.videos import write_video


def test_recorded_frames_carry_the_logs_names_and_can_be_run_again(cli, toy_bundle, tmp_path, monkeypatch):
    monkeypatch.setattr(record, "SEGMENT_FRAMES", 4)
    video = write_video(tmp_path / "sortie.mkv", frames=6)
    assert cli("run", toy_bundle, video, "--out", tmp_path / "run", "--record").code == 0
    log, kept = skytile.RunLog(tmp_path / "run"), sorted((tmp_path / "run" / "frames").rglob("*.jpg"))
    assert [path.name for path in kept] == [line.frame for line in log]
    assert [path.parent.name for path in kept] == ["0000"] * 4 + ["0001"] * 2
    assert np.abs(cv2.imread(str(kept[3])).astype(int) - scene(3)).mean() < 12
    assert log.info.recorded == {"frames": 6, "skipped": 0, "stopped": None}


def test_low_disk_stops_the_recording_and_not_the_detector(cli, toy_bundle, scenes, tmp_path, monkeypatch):
    free = iter([1 << 40, 1 << 20])
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=next(free)))
    done = cli("run", toy_bundle, scenes, "--out", tmp_path / "run", "--record")
    log = skytile.RunLog(tmp_path / "run")
    assert (done.code, "Detection went on" in done.err) == (0, True)
    assert ([line.status for line in log], log.info.recorded["frames"]) == (["ok"] * 3, 1)


def test_numbered_runs_never_replace_each_other(cli, toy_bundle, scenes, tmp_path):
    for _ in range(2):
        assert cli("run", toy_bundle, scenes, "--out", tmp_path / "runs", "--numbered").code == 0
    assert sorted(path.name for path in (tmp_path / "runs").iterdir()) == ["0001", "0002"]
