"""What a flight's child processes must keep to, for their libraries' sake."""

import json
import os
import shutil
import stat
import subprocess

import cv2
import pytest

from skytile_capture.processes.child import release, spawn
from skytile_capture.processes.mailbox import Addresses
from tests.flights import airfield, write_card
from tests.paths import ROOT, lacking


def report_standard_input(child, path):
    path.write_text(json.dumps([stat.S_ISFIFO(os.fstat(0).st_mode), child.released.wait(30)]))


def test_a_child_waits_for_its_release_on_another_file_than_standard_input(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", f"{os.environ['PYTHONPATH']}{os.pathsep}{ROOT}")
    release(process := spawn("link", Addresses.new(), report_standard_input, tmp_path / "a.json"))
    assert process.wait(60) == 0
    assert json.loads((tmp_path / "a.json").read_text()) == [False, True]


@pytest.mark.slow
@pytest.mark.realtime
def test_the_window_shows_the_video_though_av_is_loaded_beside_it(cli, tmp_path, monkeypatch):
    if not shutil.which("Xvfb") or "GUI:                           NONE" in cv2.getBuildInformation():
        lacking("Xvfb is not installed, or OpenCV is headless")
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as screen:
        try:
            monkeypatch.setenv("DISPLAY", f":{screen.stdout.readline().strip()}")
            with airfield(tmp_path, 4) as place:  # it takes off only once a frame has been shown
                done = cli(
                    *place.arguments(write_card(tmp_path, "steps: [takeoff, land]"), "--yes", "--window")
                )
        finally:
            screen.terminate()
    assert done.code == 0, done.err
