"""`--record` of a stream: from mediamtx, and from a file that is served as a camera."""

import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import av
import numpy as np
import pytest

import skytile
from benchmarks import rig
from skytile_capture.recording.run_images import RunImages
from skytile_edge.sinks import record, room
from skytile_edge.sources import open_source
from tests.flights import wait_until
from tests.viewer.runs import Client, pixels

LANE = rig.Lane(2, (320, 180), crossing_s=1)


@contextmanager
def camera_of(*files):
    """Each connection gets the next file, as fast as it reads."""

    def serve():
        for path in files:
            with suppress(OSError), server.accept()[0] as reader:
                reader.sendall(path.read_bytes())

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=serve, daemon=True).start()
        yield f"tcp://127.0.0.1:{server.getsockname()[1]}"


def recorded(folder, *files, frames=60, **options):
    with camera_of(*files) as address:
        return skytile.run("builtin:colour", address, folder, record=True, frames=frames, **options)


def numbers(run):
    return [LANE.index_of(frame.image) for frame in open_source(run).frames]


@pytest.fixture(autouse=True)
def short_segments(monkeypatch):
    monkeypatch.setattr(record, "SEGMENT_MS", 10)


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.ts", "libx264", {}),
        ("a.ts", "libx264", {"bf": "3", "preset": "fast"}),
        ("a.h264", "libx264", {"bf": "3", "preset": "fast"}),
        ("a.ts", "libx265", {}),
        ("a.mkv", "libx264", {}),
    ],
)
def test_every_frame_is_kept_at_its_own_time_and_read_in_any_order(tmp_path, name, codec, options):
    log = recorded(tmp_path / "run", LANE.film(tmp_path / name, codec, **options), frames=50)
    lines = list(log)
    assert len(list(log.folder.glob("video/*.mkv"))) == 2 and not (log.folder / "frames").exists()
    again = [(frame.name, frame.t, LANE.index_of(frame.image)) for frame in open_source(log.folder).frames]
    assert again == [(line.frame, line.t, index) for index, line in enumerate(lines)] and len(lines) == 50
    images = RunImages.of(log, None)
    for index in (49, 31, 30, 29, 28, 0):
        assert [LANE.index_of(image) for _, image in images([lines[index].frame])] == [index]


@pytest.mark.parametrize("is_another_codec", [False, True])
def test_it_goes_on_after_a_reconnection(tmp_path, is_another_codec):
    """With the same codec, it joins between two key frames."""
    first, second = LANE.film(tmp_path / "a.ts", bf="2"), tmp_path / "b.ts"
    second.write_bytes(first.read_bytes()[first.stat().st_size // 188 // 4 * 188 :])
    log = recorded(
        tmp_path / "run", first, LANE.film(second, "libx265") if is_another_codec else second, frames=80
    )
    assert numbers(log.folder) == [*range(60), *(range(20) if is_another_codec else range(30, 50))]
    assert [line.index for line in log if line.reconnected] == [60]


def test_view_objects_dataset_and_run_read_it(cli, tmp_path):
    run = recorded(tmp_path / "run", LANE.film(tmp_path / "a.ts")).folder
    again = skytile.run("builtin:colour", run / "video", tmp_path / "again")
    assert [line.status for line in again] == ["ok"] * 60
    assert [each.crop.exists() for each in skytile.objects(again) if each.score > 0.5] == [True] * 6
    for folder in (run, again.folder):
        with skytile.view(folder, serve=0) as viewer:
            pictures = (Client(viewer.url).get("frame", line=line)["picture"] for line in (45, 3))
            assert [LANE.index_of(pixels(each)) for each in pictures] == [
                45,
                3,
            ]
    assert cli("dataset", "frames", run, "--out", tmp_path / "data").code == 0
    assert len(list((tmp_path / "data/images").iterdir())) == 7
    done = cli("run", "builtin:colour", run, "--out", run, "--force")
    assert (done.code, "its own source" in done.err, len(numbers(run))) == (2, True, 60)


def test_search_and_view_say_what_to_do_with_a_boards_runs(cli, tmp_path):
    recorded(tmp_path / "runs", LANE.film(tmp_path / "a.ts"), numbered=True, frames=5)
    done = cli("search", tmp_path / "runs", "--out", tmp_path / "search")
    assert (done.code, f"give {tmp_path}/runs/0001 to `skytile objects`" in done.err) == (2, True)
    assert f"such as {tmp_path}/runs/0001" in cli("view", tmp_path / "runs").err


@pytest.mark.slow
@pytest.mark.learn
def test_a_teacher_labels_it(tmp_path):
    video = rig.Lane(20, LANE.size, fps=5).film(tmp_path / "a.ts")
    run = recorded(tmp_path / "run", video, frames=90).folder
    taught = skytile.learn(run, tmp_path / "a.onnx", teacher="builtin:colour", minutes=0.1)
    assert taught.classes == ["unusual colour"] and taught.frames > 5


@pytest.mark.parametrize("has_stamps", [True, False])
def test_a_new_run_replaces_the_earlier_recording_and_keeps_its_own_first_frames(tmp_path, has_stamps):
    video = LANE.film(tmp_path / "a.ts")
    recorded(tmp_path / "run", video)
    for stamps in () if has_stamps else (tmp_path / "run").glob(".skytile-*"):
        stamps.unlink()
    assert numbers(recorded(tmp_path / "run", video, frames=20, force=True).folder) == list(range(20))


@pytest.mark.parametrize("share", [0, 0.01, 0.5])
def test_a_segment_that_a_power_cut_tore_loses_only_its_end(tmp_path, share):
    run = recorded(tmp_path / "run", LANE.film(tmp_path / "a.ts")).folder
    last = max(run.glob("video/*"))
    last.write_bytes(last.read_bytes()[: int(share * last.stat().st_size)])
    with pytest.raises(skytile.DamagedSourceError, match="lacks"):
        skytile.run("builtin:colour", run, tmp_path / "again")
    statuses = [line.status for line in skytile.RunLog(tmp_path / "again")]
    assert (statuses[:30], statuses[-1], len(statuses)) == (["ok"] * 30, "unreadable", 60)


def test_a_raw_cameras_pictures_are_run_again_at_their_times(tmp_path):
    first = skytile.run(
        "builtin:colour", LANE.film(tmp_path / "a.mp4"), tmp_path / "run", record=True, frames=9
    )
    again = skytile.run("builtin:colour", first.folder, tmp_path / "again", sweep=True)
    assert [(line.frame, line.t) for line in again] == [(line.frame, line.t) for line in first]
    assert all(each.crop.exists() for each in skytile.objects(again)) and len(skytile.objects(again))


@pytest.mark.parametrize(
    ("free", "kept"),
    [
        (room.RECORDING_BYTES - 1, {"finds", "predictions.jsonl"}),
        (room.CROPS_BYTES - 1, {"predictions.jsonl"}),
        (room.LOG_BYTES - 1, set()),
    ],
)
def test_the_recording_gives_way_first_and_the_log_last(tmp_path, monkeypatch, free, kept):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=free))
    seen, video = [], LANE.film(tmp_path / "a.ts")
    sinks = {"send": f"udp://127.0.0.1:{rig.free_port()}", "sinks": [lambda frame, found: seen.append(found)]}
    log = recorded(tmp_path / "run", video, **sinks)
    written = {each.name for each in log.folder.glob("[fpv]*") if each.stat().st_size}
    assert (written, log.info.ended, len(seen[-1]) > 0) == (kept, "stopped", True)
    assert len([text for text in log.info.warnings if "full" in text]) == 3 - len(kept)


@pytest.mark.slow
@pytest.mark.realtime
@pytest.mark.mediamtx
@pytest.mark.ground
@pytest.mark.parametrize("codec", ["libx264", "libx265"])
def test_from_mediamtx_a_kill_loses_little_and_a_new_run_finds_the_same(tmp_path, codec):
    lane, port, run = rig.Lane(24), rig.free_port(), tmp_path / "run"
    video = lane.film(tmp_path / "a.mp4", codec, tune="zerolatency")
    with (
        rig.rtsp_server(tmp_path) as server,
        rig.Camera(video, f"{server}/camera") as camera,
        rig.Autopilot(lane, port, camera.start),
    ):
        options = f"--record --sweep --pose udpin:127.0.0.1:{port} --fov-deg {rig.FOV_DEG} --pitch-deg 90"
        command = [sys.executable, "-m", "skytile", "run", "builtin:colour", camera.url, "--out", run]
        with subprocess.Popen([*command, *options.split()]) as process:
            wait_until(lambda: time.monotonic() > camera.start + 16)
            process.kill()
            sent = list(camera.sent)
    kept, packets = [], 0
    for path in sorted(run.glob("video/*.mkv")):
        with av.open(path) as segment:
            packets += sum(bool(each.size) for each in segment.demux())
    with suppress(skytile.DamagedSourceError):
        kept.extend(
            (frame.damaged, lane.index_of(frame.image)) for frame in open_source(run).frames if frame.picture
        )
    whole = [index for is_damaged, index in kept if not is_damaged]
    first, last = whole[lane.fps], whole[-1]  # it joined between two key frames
    assert whole[lane.fps :] == list(range(first, last + 1)) and len(sent) - last <= 2 * lane.fps
    stream_bytes = sum(size for _, size in sent[last + 1 - packets : last + 1])
    assert sum(path.stat().st_size for path in run.glob("video/*")) <= 1.1 * stream_bytes

    with suppress(skytile.DamagedSourceError):  # the log may hold a few frames more
        skytile.run("builtin:colour", run, tmp_path / "again", sweep=True)
    posed_t = next(line.t for line in skytile.RunLog(run) if line.pose)  # the first frames have no time
    live, again, later = (
        np.array(
            [
                (each.lat * 111_200, each.lon * 75_900, each.radius_m)
                for each in found
                if each.last_t > max(4, posed_t + 1) and each.score > 0.5
            ]
        )
        for found in (
            skytile.objects(run),
            skytile.objects(tmp_path / "again"),
            skytile.objects(run, camera_delay_ms=400),
        )
    )
    assert len(live) >= 5 and abs(len(live) - len(again)) <= 1
    apart = np.linalg.norm(live[:-1, None, :2] - again[:, :2], axis=2).min(axis=1)
    assert apart.max() < 1 < live[:, 2].min()
    behind = np.abs(live[:, None, 0] - later[:, 0]).min(axis=1)
    assert np.median(behind) == pytest.approx(lane.north_m(0.4), abs=0.7)
