import json
import threading
import time

import numpy as np
import pytest

import skytile
from skytile.sources import open_frames
from skytile_capture.recording import writer
from skytile_capture.recording.playback import open_recording
from skytile_capture.recording.recorder import Recorder
from skytile_capture.sim import scene
from skytile_capture.sim.airframe import Airframe
from skytile_capture.sim.camera import Encoder
from skytile_capture.sim.faults import Faults
from skytile_capture.tello.h264 import DATAGRAM_BYTES, Assembler
from skytile_capture.tello.state import DOWN_AFTER_S, HeightFilter, StateMonitor, parse_state
from skytile_edge.sources.read_ahead import ReadAhead
from skytile_flightcards.sticks import LocalPose
from tests.paths import SHARED
from tests.videos import cut

SOCC = SHARED / "data" / "socc"


@pytest.fixture(scope="module")
def video():
    encoder = Encoder()
    return [
        encoder.datagrams(scene.render(LocalPose(0, 2 * index, 0, 100), scene.line_up(1, 300))[0])
        for index in range(40)
    ]


def record(stem, frames, first_t=0.0):
    recorder, packet = Recorder(stem), Airframe(Faults(), 77).state_packet().decode()
    for index, datagrams in enumerate(frames):
        recorder.message({"kind": "state", "t": first_t + index / 30, "text": packet})
        for datagram in datagrams:
            recorder.video(first_t + index / 30, datagram)
    recorder.video(99, None)
    return skytile.Recording(stem)


def test_a_recording_holds_the_aircrafts_bytes_and_the_published_headers(tmp_path, video):
    recording = record(tmp_path / "a", video)
    assert (tmp_path / "a.h264").read_bytes() == b"".join(b"".join(frame) for frame in video)
    assert [data for _, data in recording.frame_bytes()] == [b"".join(frame) for frame in video]
    assert (tmp_path / "a.telemetry.csv").read_text().splitlines()[:2] == [
        "t_rel,height_cm,tof_cm,baro_rel_cm,yaw_deg,pitch_deg,roll_deg,battery_pct",
        "0.000,0,10,0.0,0,0,0,77",
    ]
    frame = list(open_recording(recording).frames)[0]  # noqa: RUF015
    x1, y1, x2, y2 = map(int, scene.render(LocalPose(0, 0, 0, 100), scene.line_up(1, 300))[1][0][:4])
    blue, _, red = frame.image[y1:y2, x1:x2].mean(axis=(0, 1))
    assert red > blue + 40  # the car is red, and frames are BGR
    assert (frame.name, frame.telemetry.battery_pct) == ("a_f000000.jpg", 77)


def test_damage_is_indexed_and_frames_keep_their_arrival_index(tmp_path, video):
    frames = [list(datagrams) for datagrams in (*video[27:30], *video)]  # joined between key frames
    largest = max(range(10, 30), key=lambda index: len(frames[index]))
    del frames[largest][1]
    recording = record(tmp_path / "a", frames)
    assert [entry.damage for entry in recording.index] == (
        ["undecodable"] * 3 + ["none"] * (largest - 3) + ["patched"] * (33 - largest) + ["none"] * 10
    )
    played = list(open_recording(recording).frames)
    assert [frame.index for frame in played if frame.status == "ok"] == list(range(3, 43))


def test_a_frame_of_whole_datagrams_ends_at_the_next_start_code():
    full, assembler = b"\0\0\0\1\x41".ljust(DATAGRAM_BYTES, b"\7"), Assembler()
    assert assembler.add(1, full) == []
    assert assembler.add(2, b"\0\0\0\1\x41\7") == [(1, full), (2, b"\0\0\0\1\x41\7")]


def test_a_second_recorder_carries_on(tmp_path, video):
    record(tmp_path / "a", video[:20])
    recording = record(tmp_path / "a", video[30:], first_t=1)
    assert [(entry.index, entry.damage) for entry in recording.index] == [
        (index, "none") for index in range(30)
    ]
    assert len(recording.telemetry) == 30


@pytest.mark.parametrize("share", [0.0, 0.013, 0.5, 0.987])
def test_a_recording_cut_by_a_power_failure_opens(cli, tmp_path, video, share):
    whole = record(tmp_path / "a", video)
    expected = dict(whole.frame_bytes())
    for path in tmp_path.iterdir():
        path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    recording = skytile.Recording(tmp_path)
    assert all(expected[entry] == data for entry, data in recording.frame_bytes())
    assert len(recording.index) >= 40 * share - 8
    assert cli("recording", tmp_path, "--json").json["frames_delivered"] >= 40 * share - 3


def test_a_recording_whose_video_was_cut_gives_its_frames_and_then_says_so(tmp_path, video):
    record(tmp_path / "a", video)
    cut(tmp_path / "a.h264", 0.5)
    frames = []
    with pytest.raises(skytile.DamagedSourceError, match="cut short"):
        frames.extend(open_recording(skytile.Recording(tmp_path)).frames)
    assert 0 < len(frames) < 40


def test_realtime_replay_drops_frames_for_a_slow_reader(tmp_path, video):
    record(tmp_path / "a", video)
    statuses = []
    for frame in ReadAhead(open_frames(tmp_path / "a").in_real_time(), threading.Event()):
        statuses.append(frame.status)
        time.sleep(0.3 * (frame.status == "ok"))
    assert (len(statuses), statuses[-1], "dropped" in statuses) == (40, "ok", True)


def test_a_folder_of_several_recordings_and_a_later_format_are_explained(tmp_path, video):
    for name in "ab":
        record(tmp_path / name, video[:1])
    with pytest.raises(skytile.InputError, match="holds 2 recordings"):
        skytile.Recording(tmp_path)
    (tmp_path / "a.json").write_text('{"format": 2}')
    with pytest.raises(skytile.InputError, match="Upgrade"):
        skytile.Recording(tmp_path / "a.frames.csv")


@pytest.mark.shared
def test_every_published_log_opens_whole(cli, toy_bundle, tmp_path):
    logs = [path for path in SOCC.glob("S[1-4]_*.csv") if "excerpt" not in path.name]
    assert len(logs) >= 18
    for path in logs:
        table = path.name.split(".")[1]
        recording, lines = skytile.Recording(path), path.read_text().splitlines()
        assert set(lines[0].split(",")) <= set(writer.HEADERS[table].split(","))
        if len(list(SOCC.glob(f"{recording.name}.{table}*"))) == 1:
            assert [row["t_rel"] for row in getattr(recording, table)] == [
                float(line.split(",")[table == "frames"]) for line in lines[1:]
            ]
        assert recording.name in cli("recording", path).out
    refused = cli("run", toy_bundle, logs[0], "--out", tmp_path / "run")
    assert (refused.code, "has no video" in refused.err) == (2, True)


@pytest.mark.shared
def test_a_real_aircrafts_packets_give_its_height_and_its_landing():
    packets = map(
        json.loads, (SHARED / "data" / "tello" / "tello_takeoff_fly_land.jsonl").read_text().splitlines()
    )
    monitor, height, heights, down = StateMonitor(1.0), HeightFilter(), {}, []
    for packet in packets:
        state = parse_state(
            packet["t"], packet["text"].encode() if "text" in packet else bytes.fromhex(packet["hex"])
        )
        assert (state is not None) == (packet["dst_port"] == 8890)
        if state:
            monitor.add(state)
            heights[state.t] = height.add(state.t, state.tof_cm, state.baro_cm), state.tof_cm
            down += [state.t] * (monitor.still_s >= DOWN_AFTER_S and state.motor_s > 0)
    fused, tof = np.array([pair for t, pair in heights.items() if 6 < t < 22]).T
    assert np.abs(fused - tof).max() < 15
    assert down[0] == pytest.approx(31.5, abs=0.6)  # it touched down at 28.7 s
