"""A run that is served live, at the test's own pace."""

import queue
import threading
from contextlib import contextmanager
from unittest import mock

import skytile
from skytile_edge.pose import Lens, Pose
from tests.toys import scene


def frame_of(index):
    pose = Pose(
        lat=47 + index * 2e-5,
        lon=8,
        height_m=400,
        yaw_deg=0,
        pitch_deg=90,
        roll_deg=0,
        lens=Lens(200, 200, 96, 72),
    )
    return skytile.Frame(index, f"cam_f{index:06d}.jpg", index / 10, scene(), pose=pose)


@contextmanager
def camera(bundle, **options):
    """A run whose frames come when the test calls `send`. `send(None)` ends it."""
    from skytile_viewer.live import LiveView

    frames, done, noted = queue.SimpleQueue(), queue.SimpleQueue(), threading.Semaphore(0)
    consume = LiveView.consume

    def consume_and_tell(view, finished):
        consume(view, finished)
        noted.release()

    options = {"serve": 0, "track": True, "conf": 0.01} | options
    stream = skytile.stream(bundle, iter(frames.get, None), **options)
    thread = threading.Thread(target=lambda: list(map(done.put, stream)))
    thread.start()

    def send(index):
        frames.put(None if index is None else frame_of(index))
        if index is not None:
            found = done.get(timeout=30)[1]
            assert noted.acquire(timeout=30)
            threading.Event().wait(0.09)  # finds are noted about twelve times a second
            return found
        return None

    try:
        with mock.patch.object(LiveView, "consume", consume_and_tell):
            yield stream, send
    finally:
        frames.put(None)
        thread.join()
