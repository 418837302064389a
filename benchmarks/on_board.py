"""What `--video-out` and `--record` cost beside a run without them, the video's delay, and an hour's memory.

It needs mediamtx and GStreamer on the PATH.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path
from socket import SOCK_STREAM

import numpy as np
import psutil

from benchmarks import rig
from skytile_edge.formats.runlog import RunLog

_SLOW_RUN = """
import contextlib, json, sys, time, skytile
def slow(frame, found):
    time.sleep(0.2 - time.monotonic() % 0.2)
    return found
with contextlib.suppress(KeyboardInterrupt):
    skytile.run("builtin:colour", *sys.argv[1:3], stages=[slow], track=True, **json.loads(sys.argv[3]))
"""
_SETTLE_S, _SECONDS = 5, 20


@contextmanager
def _running(*command: object) -> Iterator[psutil.Process]:
    with subprocess.Popen([sys.executable, *map(str, command)], stdout=subprocess.DEVNULL) as process:
        try:
            yield psutil.Process(process.pid)
        finally:
            process.send_signal(2)


def _core_share(process: psutil.Process) -> float:
    time.sleep(_SETTLE_S)
    process.cpu_percent()
    time.sleep(_SECONDS)
    return process.cpu_percent()


def costs(folder: Path, codec: str) -> None:
    lane, port = rig.Lane(16, (1280, 720)), rig.free_port()
    video = lane.film(folder / f"{codec}.mp4", codec, tune="zerolatency", crf="-1", b="4M")
    cases = {"alone": {}, "record": {"record": True}, "video": {"video_out": f"rtp://{rig.LOOPBACK}:{port}"}}
    shares, shown = dict[str, float](), list[tuple[float, int]]()
    with rig.rtsp_server(folder) as server, rig.Camera(video, f"{server}/camera") as camera:
        for name, options in cases.items():
            with _running("-c", _SLOW_RUN, camera.url, folder / codec / name, json.dumps(options)) as process:
                shares[name] = _core_share(process)
                if name == "video":
                    with rig.screen(
                        port, lane.size, lambda image: shown.append((time.monotonic(), lane.index_of(image)))
                    ):
                        time.sleep(_SECONDS)
        times, sizes = np.transpose(camera.sent)
    log, frames = RunLog(folder / codec / "record"), round(lane.seconds * lane.fps)
    kept = (
        sum(each.stat().st_size for each in log.folder.glob("video/*")) / (log.info.recorded or {})["frames"]
    )
    delays = [1000 * (t - times[index::frames][times[index::frames] < t][-1]) for t, index in shown]
    more = {name: share - shares["alone"] for name, share in shares.items()}
    print(f"{codec} at {sizes.mean() * lane.fps * 8e-6:.1f} Mbit/s: {shares['alone']:.1f}% of a core")
    print(f"  --record adds {more['record']:.1f}%, in {kept / sizes.mean():.3f}x the bytes")
    print(
        f"  --video-out adds {more['video']:.1f}%. GStreamer shows "
        f"{(len(shown) - 1) / (shown[-1][0] - shown[0][0]):.1f} frames a second, {np.median(delays):.0f} ms "
        f"behind the camera; 99% within {np.percentile(delays, 99):.0f} ms"
    )


def memory(folder: Path, minutes: float) -> None:
    """The ground repeats, but the aircraft flies on, so there is a new person every 2 s."""
    lane, link, page = rig.Lane(16, fps=15), rig.free_port(), rig.free_port(SOCK_STREAM)
    video = lane.film(folder / "lane.mp4")
    with ExitStack() as stack:
        camera = stack.enter_context(
            rig.Camera(video, f"{stack.enter_context(rig.rtsp_server(folder))}/camera")
        )
        stack.enter_context(rig.Autopilot(lane, link, camera.start))
        options = f"--each-flight --sweep --record --notify --serve {page} --pose udpin:{rig.LOOPBACK}:{link}"
        options += (
            f" --video-out rtp://{rig.LOOPBACK}:{rig.free_port()} --fov-deg {rig.FOV_DEG} --pitch-deg 90"
        )
        command = "run", "builtin:colour", camera.url, "--out", folder / "runs", *options.split()
        process = stack.enter_context(_running("-m", "skytile", *command))
        for step in range(1, 13):
            while time.monotonic() < camera.start + step * minutes * 5:
                with suppress(OSError):
                    (browser := HTTPConnection(rig.LOOPBACK, page)).request(
                        "GET", "/api/state?since=999999999"
                    )
                    browser.getresponse().read()
                time.sleep(0.5)
            used = process.memory_info()  # libraries' pages come and go as the system pleases
            print(f"{step * minutes / 12:4.0f} min: {(used.rss - used.shared) / 1e6:.1f} MB", flush=True)
    print(RunLog(folder / "runs/0001").info.recorded)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--minutes", type=float, help="Fly this long, and give the memory in place of the costs."
    )
    minutes = parser.parse_args().minutes
    with tempfile.TemporaryDirectory() as scratch:
        if minutes:
            memory(Path(scratch), minutes)
        for codec in () if minutes else ("libx264", "libx265"):
            costs(Path(scratch), codec)


if __name__ == "__main__":
    main()
