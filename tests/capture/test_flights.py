"""Whole flights through the real processes and djitellopy, faster than real time."""

import json
import shutil
import socket
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pytest

import skytile
from skytile_capture.control.pilot import Pilot
from skytile_capture.options import FlightOptions
from skytile_capture.recording.summary import summarise
from skytile_capture.sim.faults import FAULTS
from skytile_capture.tello.endpoint import free_ports
from skytile_flightcards.card import shipped_cards
from skytile_flightcards.sticks import Gains
from tests.flights import airfield, side_by_side, wait_until, write_card
from tests.paths import slow_but
from tests.viewer.runs import Client, served


@pytest.mark.parametrize("card", slow_but(shipped_cards(), "hover-pairs"))
@pytest.mark.realtime
def test_a_shipped_card_flies_to_its_end_and_holds_its_heights(tmp_path, card):
    room_cm = 1400 if card == "far-orbit" else None
    result = skytile.fly(card, tmp_path, sim=True, yes=True, time_scale=12, prefix="S5_park", room_cm=room_cm)
    recording = skytile.Recording(result.recording)
    sent = [json.loads(line) for line in result.recording.with_suffix(".sim.jsonl").read_text().splitlines()]
    lead_s = (
        next(line["pose"]["t"] for line in sent if line.get("command") == "takeoff")
        - recording.events[0]["t_rel"]
    )
    assert result.completed
    assert recording.name.startswith(f"S5_park_{card}_")
    assert sent[-1]["pose"]["height_cm"] == 0
    holds = [entry for entry in recording.journal if entry["kind"] == "hold"]
    if card.endswith("-orbit"):
        marks = [row["t_rel"] for row in recording.events if row["note"] != "takeoff"]
        holds = [{"from_t": marks[0], "t": marks[-1], "goal_cm": 400 if room_cm else 140}]
        hidden = [
            (line["pose"]["t"] - lead_s > marks[1], line["boxes"][0][5]) for line in sent if line.get("boxes")
        ]
        assert sum(share > 0 for second_lap, share in hidden if not second_lap) <= 1  # the frame at the mark
        assert max(share for second_lap, share in hidden if second_lap) > 0.4
    assert holds
    times, heights = np.array([(line["pose"]["t"] - lead_s, line["pose"]["height_cm"]) for line in sent]).T
    for hold in holds:
        held = np.interp(np.linspace(hold["from_t"], hold["t"], 500), times, heights)
        assert np.abs(held - hold["goal_cm"]).max() <= 25


OUTCOMES = {
    "lost-replies": "flown to its end",
    "late-replies": "flown to its end",
    "packet-loss": "flown to its end",
    "binary-first-packet": "flown to its end",
    "tof-dropouts": "flown to its end",
    "wind": "flown to its end",
    "ignored-land": "flown to its end",
    "draining-battery": "battery was low",
    "updraft": "above the ceiling of 250 cm",
    "imu-error": "'error No valid imu': its downward camera",
    "overheating": "too hot",
    "motor-stop": "motors stopped",
    "link-gap": "telemetry was stale",
    "lost-takeoff": "did not take off",
    "refused-takeoff": "refused to take off, and said only 'error'",
}


@pytest.mark.slow
@pytest.mark.realtime
def test_the_command_saves_a_simulated_calibration_beside_its_recording(cli, tmp_path):
    card = write_card(tmp_path, "steps: [takeoff, {gauge: 3}, land]")
    done = cli("fly", card, "--sim", "--yes", "--time-scale", 12, "--out", tmp_path)
    (saved,) = tmp_path.glob("*.gains.yaml")
    assert (done.code, done.out.endswith(f"Saved in {saved}\n")) == (0, True)
    assert Gains.read(saved).forward_cm_s == pytest.approx(1, rel=0.15)


def test_every_fault_has_a_test():
    assert set(FAULTS) == {*OUTCOMES, "frozen-state", "lost-link", "no-video", "video-stall", "lost-video"}


@pytest.mark.parametrize("fault", slow_but(OUTCOMES, "ignored-land", "draining-battery"))
@side_by_side
def test_the_aircraft_ends_on_the_ground(tmp_path, fault):
    reason = OUTCOMES[fault]
    with airfield(tmp_path, 6 if fault == "link-gap" else 12, faults=(fault,)) as place:
        code, out, err = place.fly(write_card(tmp_path))
        assert reason in out + err
        assert "The aircraft is down" in out + err
        assert code == (reason != "flown to its end")
        place.assert_landed_properly()
        place.assert_recorded_to_the_end(hole_s=2.5 if fault == "link-gap" else 1)


@pytest.mark.parametrize(
    ("fault", "phase", "reason"), [("lost-link", "flying", "stale"), ("frozen-state", "ground", "frozen")]
)
@pytest.mark.slow
@side_by_side
def test_a_landing_that_cannot_be_seen_is_called_unconfirmed(tmp_path, fault, phase, reason):
    with airfield(tmp_path, 12, faults=(f"{fault}@6",)) as place:
        code, _, err = place.fly(write_card(tmp_path))
        assert place.aircraft.phase == phase
    assert (code, "landing unconfirmed" in err, reason in err) == (1, True, True)
    recording = place.recording()
    assert recording.telemetry[-1]["t_rel"] > recording.events[0]["t_rel"] + 5
    assert summarise(recording)["landing"] == "unconfirmed"


@pytest.mark.slow
@side_by_side
def test_a_stalled_video_is_asked_for_within_three_seconds_and_the_flight_goes_on(tmp_path):
    with airfield(tmp_path, 1, faults=("video-stall@2",)) as place:
        code, _, err = place.fly(write_card(tmp_path, "steps: [takeoff, {hover: 2}, land]"))
    stalled_t = place.first("takeoff") + 2
    assert next(t for t, text in place.heard if text == "streamon" and t > stalled_t) - stalled_t < 3
    assert code == 0, err


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ("{hover: 100}, land", "did not come back when it was asked for"),
        pytest.param("land", "The video stopped before the card's end", marks=pytest.mark.slow),
    ],
)
@side_by_side
def test_a_flight_that_loses_its_video_lands_counts_the_loss_and_fails(tmp_path, steps, message):
    with airfield(tmp_path, 5, faults=("lost-video@4",)) as place:
        code, _, err = place.fly(write_card(tmp_path, f"steps: [takeoff, {steps}]"))
        place.assert_landed_properly()
    assert (code, message in err) == (1, True), err
    summary = summarise(place.recording())
    silent_s = place.first("streamoff") - place.first("takeoff") - 4
    assert summary["video_stopped_s"] == pytest.approx(silent_s, abs=1.5)
    assert summary["frames_lost"] >= (silent_s - 1.5) * 30 / 5


@pytest.mark.slow
@side_by_side
def test_an_aircraft_as_hot_as_real_ones_get_flies_with_a_warning(tmp_path):
    with airfield(tmp_path) as place:
        place.aircraft.temperature_c = 96
        code, _, err = place.fly(write_card(tmp_path, "steps: [takeoff, land]"))
    assert (code, "warning: The aircraft is at 96 °C" in err) == (0, True)


@pytest.mark.realtime
def test_a_fault_in_the_pilot_lands_and_is_then_raised(tmp_path, monkeypatch):
    monkeypatch.setattr(Pilot, "_hover", lambda *_: 1 / 0)
    with airfield(tmp_path) as place:
        ports = {name: getattr(place.endpoint, name) for name in ("host", "port", "state_port", "video_port")}
        with pytest.raises(ZeroDivisionError):
            skytile.fly(write_card(tmp_path), tmp_path / "flights", yes=True, time_scale=10, **ports)
        place.assert_landed_properly()
    place.assert_recorded_to_the_end()


@pytest.mark.parametrize(
    ("world", "message"),
    [
        ({"battery": 25}, "The battery is at 25%, and this card needs 33%"),
        ({"faults": ("no-video",)}, "No video arrives. Allow incoming UDP"),
    ],
)
@pytest.mark.realtime
def test_preflight_refuses_and_leaves_no_files(cli, tmp_path, world, message):
    with airfield(tmp_path, **world) as place:
        done = cli(*place.arguments(write_card(tmp_path), "--yes"))
    assert (done.code, message in done.err) == (1, True), done.err
    assert "takeoff" not in place.commands
    assert not list((tmp_path / "flights").iterdir())


@pytest.mark.slow
@pytest.mark.realtime
def test_preflight_tells_a_hot_aircraft_a_firewall_and_no_aircraft_apart(cli, tmp_path):
    card = write_card(tmp_path)
    with airfield(tmp_path) as place:
        place.aircraft.temperature_c = 101
        assert "at 101 °C, and must be under 100" in cli(*place.arguments(card, "--yes")).err
        place.aircraft.temperature_c = 87
        assert "must be under 80" in cli(*place.arguments(card, "--yes", "--max-takeoff-c", 80)).err
        assert (
            "answers, but its state does not arrive"
            in cli(*place.arguments(card, "--yes", "--state-port", *free_ports(1))).err
        )
    assert "No aircraft answers" in cli(*place.arguments(card, "--yes")).err
    assert "takeoff" not in place.commands


@pytest.mark.realtime
def test_an_aircraft_found_flying_is_landed(cli, tmp_path):
    with airfield(tmp_path) as place:
        place.aircraft.enter("takeoff")
        done = cli(*place.arguments(write_card(tmp_path), "--yes"))
        assert (place.aircraft.phase, "already running" in done.err) == ("ground", True)
    assert "takeoff" not in place.commands


def test_the_simulator_is_flown_on_loopback_with_its_own_gains_and_none_is_a_default(tmp_path, monkeypatch):
    missions = []
    monkeypatch.setattr("skytile.flying.fly_mission", lambda mission, operator: missions.append(mission))
    monkeypatch.setattr("skytile.flying._write_labels", lambda recording: None)
    monkeypatch.setattr("skytile.flying.Recording", str)
    monkeypatch.setenv("SKYTILE_GAINS", str(tmp_path / "gains.yaml"))
    (tmp_path / "gains.yaml").write_text("forward_cm_s: 2")
    unset = dict.fromkeys(FlightOptions.declared())
    skytile.fly(write_card(tmp_path), tmp_path, quiet=True, **unset | {"sim": True})
    (mission,) = missions
    assert (mission.endpoint.host, mission.endpoint.local_host) == ("127.0.0.1", "127.0.0.1")
    assert mission.plan.gains == Gains()
    assert mission.options == FlightOptions(sim=True)


def test_nothing_is_sent_if_the_laptop_or_the_request_is_not_ready(cli, tmp_path, monkeypatch):
    card = write_card(tmp_path)
    with airfield(tmp_path) as place, socket.socket(type=socket.SOCK_DGRAM) as squatter:
        for options, message in (
            ([], "Add --yes"),
            (["--yes", "--set", "laps=2"], "no parameter 'laps'"),
            (["--yes", "--fault", "wind"], "--fault is for the simulator"),
            (["--yes", "--sim"], "not both"),
            (["--yes", "--set", "laps"], "Give NAME=VALUE"),
            (["--yes", "--time-scale", 21], "--time-scale is 21"),
            (["--yes", "--max-flight-c", 151], "--max-flight-c is 151"),
            (["--yes", "--port", 0], "--port is 0"),
            (["--yes", "--track"], "--track is for the live detector"),
            (["--yes", "--detect", tmp_path / "none"], "does not exist"),
        ):
            done = cli(*place.arguments(card, *options))
            assert (done.code, message in done.err) == (2, True), done.err
        with monkeypatch.context() as patch:
            patch.setattr(shutil, "disk_usage", lambda path: shutil._ntuple_diskusage(9, 9, 5e6))
            assert "has 5 MB free" in cli(*place.arguments(card, "--yes")).err
        squatter.bind(("127.0.0.1", place.endpoint.state_port))
        assert f"port {place.endpoint.state_port} is in use" in cli(*place.arguments(card, "--yes")).err
    assert place.heard == []


@pytest.mark.slow
@side_by_side
def test_calibration_takes_the_operators_distances_and_finds_the_true_gains(tmp_path):
    true = Gains(forward_cm_s=0.8, right_cm_s=1.25, climb_cm_s=0.9, yaw_deg_s=0.5)
    script = """
import sys, skytile
from skytile.cli.console import ask_line
from skytile.cli.warnings import printing_warnings
from skytile_capture.control.calibration import finish_calibration
ports = dict(zip(("port", "state_port", "video_port"), map(int, sys.argv[2:])))
result = skytile.fly("calibrate", sys.argv[1], host="127.0.0.1", yes=True, time_scale=5, **ports)
with printing_warnings():
    finish_calibration(result, ask_line)
"""
    with airfield(tmp_path, 5) as place:
        place.aircraft.gains = true
        ports = [
            str(port) for port in (place.endpoint.port, place.endpoint.state_port, place.endpoint.video_port)
        ]
        done = subprocess.run(
            [sys.executable, "-c", script, tmp_path, *ports],
            input="far\n9000\n1,28 m\n200\n",
            capture_output=True,
            text=True,
        )
        assert (place.aircraft.pose.x_cm, place.aircraft.pose.y_cm) == pytest.approx((128, 200), abs=15)
    assert ("'far': expected a number" in done.stderr, "Not believable" in done.stderr) == (True, True), (
        done.stderr
    )
    assert Gains.read(next(tmp_path.glob("*.gains.yaml"))).model_dump() == pytest.approx(
        true.model_dump(), rel=0.15
    )


@pytest.mark.slow
@pytest.mark.realtime
def test_a_flight_is_watched_in_the_page_and_then_viewed_where_it_has_moved(toy_bundle, tmp_path):
    options = "--sim", "--yes", "--time-scale", 4, "--detect", toy_bundle, "--track", "--serve", 0
    with served("fly", write_card(tmp_path), "--out", tmp_path / "f", *options) as (process, url):
        client, states = Client(url), []

        def has_a_picture():
            with suppress(ConnectionError):
                states.append(client.get("state"))
            return states and states[-1]["frame"]

        wait_until(has_a_picture)
        assert (states[-1]["frame"]["size"], "track_id" in states[-1]["frame"]) == ([960, 720], True)
        assert (process.communicate(), process.returncode)[1] == 0
    with skytile.view(next((tmp_path / "f").rename(tmp_path / "moved").glob("*.run")), serve=0) as viewer:
        assert "picture" in Client(viewer.url).get("frame", line=40, step=1)


@pytest.mark.realtime
def test_live_detection_logs_telemetry_and_a_recording_replays(cli, toy_bundle, tmp_path):
    done = cli(
        "fly",
        write_card(tmp_path),
        "--sim",
        "--time-scale",
        10,
        "--out",
        tmp_path / "f",
        "--detect",
        toy_bundle,
    )
    assert done.code == 0, done.err
    recording = skytile.Recording(tmp_path / "f")
    live = list(log := skytile.RunLog(f"{recording.stem}.run"))
    assert log.info.ended == "complete"
    assert [record.index for record in live] == [entry.index for entry in recording.index]
    assert max(
        record.extra["telemetry"]["fused_height_cm"] for record in live if "telemetry" in record.extra
    ) == pytest.approx(150, abs=25)

    assert cli("run", toy_bundle, f"{recording.stem}.h264", "--out", tmp_path / "again").code == 0
    again = list(skytile.RunLog(tmp_path / "again"))
    assert [(r.frame, r.t, r.status) for r in again] == [
        (recording.frame_name(e.index), e.t, "ok") for e in recording.index
    ]
    assert all((a.boxes == b.boxes).all() for a, b in zip(live, again, strict=True) if a.status == "ok")
    labels = json.loads(recording.stem.with_suffix(".labels.json").read_text())
    assert [image["file_name"] for image in labels["images"]] == [record.frame for record in again]
