"""How long `skytile view` takes to show a long survey and a short one in Chromium, and to reach any frame."""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
from playwright.sync_api import sync_playwright

import skytile
from skytile_edge.formats.frame_record import FrameRecord
from skytile_edge.formats.runlog import MANIFEST, PREDICTIONS
from skytile_edge.sources import sample_frames
from skytile_edge.sources.source import frame_name

_SIZE, _FPS, _KEY_EVERY, _FRAMES_PER_OBJECT, _SEEN_IN = (1920, 1080), 30, 250, 20, 100
_FOCAL_PX, _HEIGHT_M, _M_PER_DEGREE = 1500, 60, 111_170


def write_video(path: Path, images: str, frames: int) -> None:
    """One stretch between key frames, as long as x264 makes it by default, again and again."""
    ground = cv2.resize(sample_frames(images, 1)[0], _SIZE)
    once = path.with_name("once.mp4")
    with av.open(str(once), "w") as container:
        stream = container.add_stream(
            "libx264", _FPS, {"preset": "veryfast", "g": "250", "sc_threshold": "0"}
        )
        stream.codec_context.width, stream.codec_context.height = _SIZE
        for index in range(_KEY_EVERY):
            moved = np.roll(ground, index * _SIZE[1] // _SEEN_IN, axis=0).astype(np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(moved, format="bgr24")))
        container.mux(stream.encode(None))
    with av.open(str(path), "w") as container:
        for turn in range(frames // _KEY_EVERY):
            with av.open(str(once)) as source:
                copy = (
                    container.streams.video[0]
                    if turn
                    else container.add_stream_from_template(source.streams.video[0])
                )
                for packet in source.demux(video=0):
                    if packet.pts is not None and packet.dts is not None and packet.time_base:
                        later = int(Fraction(turn * _KEY_EVERY, _FPS) / packet.time_base)
                        packet.pts, packet.dts, packet.stream = packet.pts + later, packet.dts + later, copy
                        container.mux(packet)


def write_run(folder: Path, frames: int, video: Path) -> None:
    """Straight north over a line of objects, with a pose and five tracked boxes in each frame."""
    folder.mkdir()
    random, step_px = np.random.default_rng(0), _SIZE[1] / _SEEN_IN
    xs, scores = random.uniform((50, 0.3), (_SIZE[0] - 50, 0.9), (frames // _FRAMES_PER_OBJECT, 2)).T
    lens = {"fx": _FOCAL_PX, "fy": _FOCAL_PX, "cx": _SIZE[0] / 2, "cy": _SIZE[1] / 2}
    pose = {"lon": 8, "height_m": _HEIGHT_M, "yaw_deg": 0, "pitch_deg": 90, "roll_deg": 0, "lens": lens}
    info = {
        "classes": ["person", "car"],
        "source": str(video),
        "settings": {"track": True},
        "ended": "complete",
    }
    (folder / MANIFEST).write_text(json.dumps({"format": 1} | info))
    with (folder / PREDICTIONS).open("wb") as log:
        for index in range(frames):
            ids = np.arange(
                max(0, (index - _SEEN_IN) // _FRAMES_PER_OBJECT + 1), index // _FRAMES_PER_OBJECT + 1
            )
            x, y = random.normal([xs[ids], (index - ids * _FRAMES_PER_OBJECT) * step_px], 0.5)
            rows = np.column_stack([x, y, x + 20, y + 10, scores[ids] + random.uniform(0, 0.05), ids % 2])
            lat = 47 + index * step_px * _HEIGHT_M / _FOCAL_PX / _M_PER_DEGREE
            extra = {"track_id": (ids + 1).tolist(), "pose": pose | {"lat": round(lat, 8)}}
            name, ms = frame_name(video.stem, index), {"total": 30.0}
            log.write(FrameRecord(index, name, index / _FPS, "ok", _SIZE, rows, ms, extra).to_line())


def opening(browser: Any, run: Path, frames: int, with_objects: bool) -> str:
    """From the command's start."""
    page, start = browser.new_page(), time.perf_counter()
    command = [sys.executable, "-m", "skytile", "view", str(run), "--serve", "0"]

    def shown(index: int) -> None:
        page.wait_for_function("(name) => caption.textContent.includes(name)", arg=f"_f{index:06d}")
        assert page.is_hidden("#picture-note"), page.inner_text("#picture-note")

    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            page.goto(re.findall(r"http://\S+", process.stdout.readline())[0])
            shown(0)
            text = f"the first frame in {time.perf_counter() - start:.2f} s"
            if with_objects:
                page.wait_for_selector("#gallery button")
                text += f", {page.inner_text('#gallery-title')} in {time.perf_counter() - start:.2f} s"
                page.wait_for_function("() => [...document.images].slice(0, 8).every((one) => one.complete)")
                took = []
                for index in np.random.default_rng(0).integers(1, frames, 30).tolist():
                    start = time.perf_counter()
                    page.fill("#scrub", str(index))
                    shown(index)
                    took.append(time.perf_counter() - start)
                text += f"; any frame in {np.median(took):.2f} s, and at most {max(took):.2f}"
        finally:
            page.close()
            process.terminate()
    return text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", help="the first of them is the video's ground")
    parser.add_argument("--frames", type=int, nargs="+", default=[1000, 100_000])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for frames in arguments.frames:
            run, video = Path(name, str(frames)), Path(name, f"flight{frames}.mp4")
            write_run(run, frames, video)
            start = time.perf_counter()
            skytile.objects(run)  # with no video yet, so the page must cut every crop itself
            print(f"{frames:,} frames. `objects` took {time.perf_counter() - start:.1f} s")
            write_video(video, arguments.images, frames)
            print(f"  Counted: {opening(browser, run, frames, True)}")
            shutil.rmtree(run / "objects")
            print(f"  Not yet counted: {opening(browser, run, frames, False)}", flush=True)


if __name__ == "__main__":
    main()
