"""What `run --serve` costs the detector: with no page, and with three clients, one of which never reads."""

import argparse
import json
import multiprocessing
import socket
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from http.client import HTTPConnection, HTTPException
from itertools import count, islice, permutations
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import cv2
import numpy as np
import psutil

import skytile
from skytile.demo import MODEL
from skytile_capture.sim import scene
from skytile_edge.boxes import Image
from skytile_edge.frame import Frame
from skytile_edge.pose import Lens, Pose
from skytile_edge.sources import sample_frames
from skytile_edge.sources.source import Frames, FrameSource
from skytile_flightcards.sticks import LocalPose

_CASES = "no --serve", "no client", "three clients"
_WARM_UP, _TURN_FRAMES = 5, 16


def camera(images: list[Image]) -> FrameSource:
    """It always has the next frame ready, so the detector sets the rate."""
    height, width = images[0].shape[:2]
    lens = Lens(width, width, width / 2, height / 2)

    def frames() -> Frames:
        for index in count():
            pose = Pose(
                lat=47 + index * 3e-6, lon=8, height_m=60, yaw_deg=0, pitch_deg=90, roll_deg=0, lens=lens
            )
            image = images[index // 8 % len(images)]  # each is held long enough for its tracks to be finds
            yield Frame(
                index, f"camera_f{index:06d}.jpg", index / 30, image, pose=pose, arrived=time.monotonic()
            )

    return FrameSource("camera", frames())


def _ask_as_a_page(port: int, pictures: Any) -> None:
    connection, known = HTTPConnection("127.0.0.1", port), ""
    with suppress(OSError, HTTPException):
        while True:
            connection.request("GET", f"/api/state?{known}")
            state = json.loads(connection.getresponse().read())
            known = f"shown={state['shown']}&since={state['since']}"
            if state["frame"]:
                with pictures.get_lock():
                    pictures.value += 1


def _be_clients(orders: Any, pictures: Any) -> None:
    """In a process of their own, though on the detector's cores."""
    for port in iter(orders.recv, None):
        pages = [threading.Thread(target=_ask_as_a_page, args=(port, pictures)) for _ in range(2)]
        with socket.create_connection(("127.0.0.1", port)) as deaf:
            deaf.sendall(b"GET /api/state?shown=-1 HTTP/1.1\r\nHost: localhost\r\n\r\n" * 1000)
            for page in pages:
                page.start()
            for page in pages:
                page.join()


class Rig:
    def __init__(self) -> None:
        context = multiprocessing.get_context("spawn")
        (self._orders, theirs), self.pictures = context.Pipe(), context.Value("i", 0)
        context.Process(target=_be_clients, args=(theirs, self.pictures), daemon=True).start()

    def close(self) -> None:
        self._orders.send(None)

    @contextmanager
    def running(self, detector: Any, images: list[Image], case: str) -> Iterator[Iterator[Any]]:
        serve = None if case == _CASES[0] else 0
        with skytile.stream(detector, camera(images), track=True, serve=serve) as stream:
            next(stream)
            if case == _CASES[2]:
                self._orders.send(urlsplit(stream.url or "").port)
            list(islice(stream, _WARM_UP))
            yield stream


def compare(rig: Rig, title: str, detector: Any, images: list[Image], rounds: int) -> None:
    """The three runs stay open and take short turns, since the machine's speed drifts."""
    seconds = np.zeros((rounds, len(_CASES)))
    with ExitStack() as stack:
        streams = [stack.enter_context(rig.running(detector, images, case)) for case in _CASES]
        rig.pictures.value, orders = 0, list(permutations(range(len(_CASES))))
        for turn in range(rounds):
            for at in orders[turn % len(orders)]:
                start = time.perf_counter()
                for _ in islice(streams[at], _TURN_FRAMES):
                    pass
                seconds[turn, at] = time.perf_counter() - start
    print(f"{title}: {_TURN_FRAMES / seconds[:, 0].mean():.1f} frames a second with no --serve")
    for case, other in ((1, 0), (2, 1), (2, 0)):
        logs = np.log(seconds[:, other] / seconds[:, case])
        share = f"{np.exp(logs.mean()):.3f} ± {logs.std(ddof=1) / rounds**0.5:.3f}"
        print(f"  {_CASES[case]}: {share} of the rate with {_CASES[other]}")
    print(
        f"  a page got about {rig.pictures.value / 2 / seconds[:, 2].sum():.1f} pictures a second", flush=True
    )


def memory_mb(rig: Rig, detector: Any, images: list[Image], seconds: float) -> list[int]:
    """At the end of each sixth of the time."""
    readings, start = [], time.monotonic()
    with rig.running(detector, images, _CASES[2]) as stream:
        for sixth in range(1, 7):
            while time.monotonic() < start + seconds * sixth / 6:
                next(stream)
            readings.append(psutil.Process().memory_info().rss >> 20)
    return readings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle", help="for the images' size")
    parser.add_argument("images")
    parser.add_argument("--rounds", type=int, default=120)
    parser.add_argument("--memory-s", type=float, default=120)
    arguments = parser.parse_args()
    rig = Rig()
    with closing(skytile.load(arguments.bundle)) as detector:
        compare(rig, "BUNDLE", detector, sample_frames(arguments.images, 6), arguments.rounds)
    views = (scene.render(LocalPose(height_cm=100 + 20 * n), scene.line_up(9, 400))[0] for n in range(6))
    large = [np.asarray(cv2.resize(view, (3840, 2160)), np.uint8) for view in views]
    with (
        tempfile.TemporaryDirectory() as name,
        closing(skytile.load(skytile.export(MODEL, Path(name) / "bundle"), tiles="1x1")) as detector,
    ):
        compare(rig, "4K, with the demo's detector", detector, large, arguments.rounds)
        print(f"  MB, over {arguments.memory_s:g} s:", *memory_mb(rig, detector, large, arguments.memory_s))
    rig.close()


if __name__ == "__main__":
    main()
