"""Signals, killed processes, the keyboard and a full disk, each against a real `skytile fly` process."""

import os
import pty
import resource
import signal
import subprocess
import sys
import threading
from itertools import pairwise

import numpy as np
import pytest

import skytile
from tests.flights import LONG_HOVER, airfield, children, side_by_side, wait_gone, wait_until, write_card
from tests.paths import slow_but
from tests.toys import toy_yolo


def airborne(place):
    wait_until(lambda: place.aircraft.phase == "flying" and place.aircraft.pose.height_cm > 100)


@pytest.mark.parametrize(
    ("kind", "scale"),
    [
        ("SIGKILL", 6),
        *(
            pytest.param(kind, 1, marks=pytest.mark.slow)
            for kind in ("SIGINT", "SIGHUP", "SIGSTOP", "SIGKILL")
        ),
    ],
)
@side_by_side
def test_a_signal_to_fly_puts_land_on_the_wire_in_time(tmp_path, kind, scale):
    with (
        airfield(tmp_path, scale) as place,
        place.start(write_card(tmp_path, LONG_HOVER), "--yes", start_new_session=True) as process,
    ):
        airborne(place)
        supervisor, signalled_t = children(process), place.clock.now()
        os.killpg(process.pid, getattr(signal, kind))  # as a terminal does
        wait_gone([supervisor["link"]])
        place.assert_landed_properly()
        assert (place.first("land") - signalled_t) / scale <= 4.5
        process.send_signal(signal.SIGCONT)
        output = process.stdout.read()
        wait_gone(supervisor.values())
    place.assert_recorded_to_the_end()
    if kind != "SIGKILL":
        assert (process.returncode, "The aircraft is down" in output) == (1, True), output


@pytest.mark.parametrize("kind", slow_but([signal.SIGINT, signal.SIGTSTP], signal.SIGINT))
@side_by_side
def test_ctrl_c_or_ctrl_z_during_takeoff_again_and_again(tmp_path, kind):
    with airfield(tmp_path, 4) as place, place.start(write_card(tmp_path), "--yes") as process:
        wait_until(lambda: "takeoff" in place.commands)
        for _ in range(3):
            process.send_signal(kind)
            wait_until(lambda: "land" in place.commands)
        assert kind.name in process.stdout.read()
        assert place.first("land") < place.first("takeoff") + 5  # while the aircraft still ignores it
        place.assert_landed_properly()
    place.assert_recorded_to_the_end()


@pytest.mark.parametrize("kind", slow_but([signal.SIGKILL, signal.SIGSTOP, signal.SIGTERM], signal.SIGKILL))
@pytest.mark.parametrize("role", slow_but(["link", "recorder", "detector"], "link", "recorder"))
@side_by_side
def test_a_child_that_is_killed_or_suspended_ends_in_a_landing(toy_bundle, tmp_path, role, kind):
    options = ["--yes", "--detect", toy_bundle] if role == "detector" else ["--yes"]
    with airfield(tmp_path, 6) as place, place.start(write_card(tmp_path, LONG_HOVER), *options) as process:
        airborne(place)
        supervisor = children(process)
        supervisor[role].send_signal(kind)
        output = process.stdout.read()
        place.assert_landed_properly()
        wait_gone(supervisor.values())
    assert (process.returncode, "is down" in output) == (1, True), output
    # A suspended link also stops the telemetry, and either may be noticed first.
    causes = [role, "telemetry"] if (role, kind) == ("link", signal.SIGSTOP) else [role]
    assert any(f"early because the {cause} " in output for cause in causes), output
    place.assert_recorded_to_the_end(hole_s=3)  # a new process takes a moment to start
    if role == "detector":
        assert any(record.status == "ok" for record in skytile.RunLog(f"{place.recording().stem}.run"))


@side_by_side
def test_a_full_disk_ends_in_a_landing_and_the_recording_opens(tmp_path):
    with airfield(tmp_path, 6) as place, place.start(write_card(tmp_path, LONG_HOVER), "--yes") as process:
        airborne(place)
        room = next((tmp_path / "flights").glob("*.h264")).stat().st_size + 50_000
        children(process)["recorder"].rlimit(resource.RLIMIT_FSIZE, (room, room))
        assert "the recorder failed: File too large" in process.stdout.read()
        place.assert_landed_properly()
    recording = place.recording()
    assert room - 50_000 <= recording.index[-1].offset + recording.index[-1].length <= room
    assert recording.telemetry[-1]["tof_cm"] == 10


@pytest.mark.slow
@pytest.mark.realtime
def test_a_killed_fly_sim_leaves_no_process_behind(tmp_path):
    command = [
        sys.executable,
        "-m",
        "skytile",
        "fly",
        write_card(tmp_path, LONG_HOVER),
        "--sim",
        "--time-scale",
        "10",
    ]
    with subprocess.Popen(
        [*command, "--out", tmp_path], stdin=subprocess.DEVNULL, stderr=subprocess.PIPE
    ) as process:
        next(line for line in process.stderr if b"hover" in line)
        supervisor = children(process)
        process.kill()
    wait_gone(supervisor.values())
    assert sorted(supervisor) == ["link", "recorder", "simulator"]
    assert skytile.Recording(tmp_path).journal[-1]["ending"] == "down"


class Terminal:
    def __init__(self, place, card):
        self._master, slave = pty.openpty()
        self.process, self.screen = place.start(card, stdin=slave, stdout=slave, stderr=slave), ""
        os.close(slave)
        self._closing = threading.Event()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        while not self._closing.is_set():
            try:
                self.screen += os.read(self._master, 4096).decode(errors="replace")
            except OSError:
                return

    def press(self, keys, once_shown=""):
        wait_until(lambda: once_shown in self.screen)
        os.write(self._master, keys.encode())

    def close(self):
        self._closing.set()
        self._reader.join()
        os.close(self._master)


@side_by_side
def test_the_operator_confirms_marks_takes_over_and_lands(tmp_path):
    card = write_card(tmp_path, "steps: [takeoff, {wait: 'Place [red]it'}, {hover: 120}, land]")
    with airfield(tmp_path, 4) as place:
        terminal = Terminal(place, card)
        wait_until(lambda: "press Enter to take off" in terminal.screen)
        assert "takeoff" not in place.commands
        terminal.press("\r")
        terminal.press("\r", once_shown="Place [red]it")
        terminal.press("mt", once_shown="hover")
        terminal.press("\x1b[A", once_shown="You have the sticks")
        wait_until(lambda: place.aircraft.pose.x_cm > 10 and not any(place.aircraft.sticks[:2]))
        terminal.press("L")
        assert terminal.process.wait(60) == 1
        terminal.close()
        place.assert_landed_properly()
        assert place.aircraft.pose.y_cm == pytest.approx(0, abs=3)
    assert ("battery 100%" in terminal.screen, "the operator asked to land" in terminal.screen) == (
        True,
        True,
    )
    assert [row["note"] for row in place.recording().events] == ["takeoff", "MARK", "land"]


@pytest.mark.parametrize("how", slow_but(["close", "cut"], "cut"))
@side_by_side
def test_a_closed_terminal_lands_and_two_keys_cut_the_motors(tmp_path, how):
    with airfield(tmp_path, 6) as place:
        terminal = Terminal(place, write_card(tmp_path, LONG_HOVER))
        terminal.press("\r", once_shown="press Enter to take off")
        airborne(place)
        if how == "cut":
            terminal.press("xxx")
            terminal.press("y", once_shown="CUT THE MOTORS")
            terminal.process.wait(60)
        terminal.close()
        assert terminal.process.wait(60) != 0
        place.assert_landed_properly()
    assert ("emergency" in place.commands) == (how == "cut")
    place.assert_recorded_to_the_end()


@pytest.mark.slow
@pytest.mark.realtime
def test_a_slow_detector_disturbs_neither_the_sticks_nor_the_recording(tmp_path):
    bundle = skytile.export(
        toy_yolo(tmp_path / "toy.onnx", names="abcdefghij"), tmp_path / "bundle", imgsz=960
    ).folder
    card = write_card(tmp_path, "steps: [takeoff, {hover: 12}, land]")
    with (
        airfield(tmp_path, 1, truth=tmp_path / "truth") as place,
        place.start(card, "--yes", "--detect", bundle, "--tiles", "4x4", "--conf", 0.9) as process,
    ):
        assert process.wait(120) == 0
    sticks = [t for t, text in place.heard if text.startswith("rc") and t > place.first("takeoff")]
    assert len(sticks) / (sticks[-1] - sticks[0]) == pytest.approx(20, rel=0.05)
    assert max(after - before for before, after in pairwise(sticks)) < 0.3

    recording = place.recording()
    assert (
        len(recording.index) >= (tmp_path / "truth").read_text().count('"key"') - 1
    )  # one may follow the end
    assert {entry.damage for entry in recording.index} == {"none"}

    records = list(skytile.RunLog(f"{recording.stem}.run"))
    detected = [record for record in records if record.status == "ok"]
    assert len(records) == len(recording.index) > 2 * len(detected)
    behind = np.array(
        [
            record.extra["age_ms"] - record.ms["total"]
            for record in detected
            if record.t > recording.events[0]["t_rel"]
        ]
    )
    first, last = np.array_split(behind, 3)[::2]
    assert np.median(last) < np.median(first) + 200


@pytest.mark.slow
@pytest.mark.parametrize(("fault", "why"), [(None, "`fly` was killed"), ("motor-stop@12", "motors stopped")])
@side_by_side
def test_the_run_log_of_a_flight_that_ended_early_says_why(toy_bundle, tmp_path, fault, why):
    with (
        airfield(tmp_path, 6, faults=(fault,) if fault else ()) as place,
        place.start(write_card(tmp_path, LONG_HOVER), "--yes", "--detect", toy_bundle) as process,
    ):
        airborne(place)
        helpers = children(process)
        if not fault:
            process.kill()
        process.stdout.read()
        wait_gone(helpers.values())
    log = skytile.RunLog(f"{place.recording().stem}.run")
    assert log.info.ended.startswith("The flight ended early") and why in log.info.ended
    assert any(record.status == "ok" for record in log)
