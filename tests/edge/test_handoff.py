import json
import os
import threading

import pytest

from skytile_edge.errors import DamagedSourceError
from skytile_edge.formats.runlog import FrameRecord
from skytile_edge.sinks import emit
from skytile_edge.sources import Frame, FrameSource
from skytile_edge.sources.read_ahead import ReadAhead, WriteBehind
from tests.toys import scene

IMAGE = scene()


def numbered(count, before_each=lambda index: None, error=None):
    for index in range(count):
        before_each(index)
        yield Frame(index, f"{index}", 0.0, IMAGE)
    if error:
        raise error


def test_a_file_loses_no_frame_and_is_never_far_ahead():
    decoded = []
    seen = []
    for frame in ReadAhead(FrameSource("", numbered(200, decoded.append)), threading.Event()):
        assert len(decoded) <= frame.index + 4
        seen.append((frame.index, frame.status))
    assert seen == [(index, "ok") for index in range(200)]


def test_live_the_newest_frame_wins_and_the_rest_are_reported_dropped():
    busy, all_sent = threading.Event(), threading.Event()

    def camera():
        yield from numbered(10, lambda index: index == 1 and busy.wait(10))
        all_sent.set()

    seen = []
    for frame in ReadAhead(FrameSource("", camera(), is_live=True), threading.Event()):
        seen.append((frame.status, frame.image is None, frame.size))
        busy.set()
        all_sent.wait(10)
    assert seen == [
        ("ok", False, (192, 144)),
        *[("dropped", True, (192, 144))] * 8,
        ("ok", False, (192, 144)),
    ]


def test_a_sources_error_comes_after_its_last_frame():
    seen = []
    with pytest.raises(DamagedSourceError):
        seen.extend(ReadAhead(FrameSource("", numbered(5, error=DamagedSourceError())), threading.Event()))
    assert len(seen) == 5


def test_a_silent_camera_does_not_hold_up_a_stop():
    stop, never = threading.Event(), threading.Event()
    seen = []
    for frame in ReadAhead(
        FrameSource("", numbered(2, lambda index: index and never.wait(60)), is_live=True), stop
    ):
        seen.append(frame.index)
        stop.set()
    assert seen == [0]


def test_a_writers_failure_reaches_the_loop():
    written = []
    with pytest.raises(ZeroDivisionError), WriteBehind(lambda item: written.append(6 // item)) as writer:
        for item in (3, 2, 0, 1):
            writer.put(item)
    assert written == [2, 3]


def test_a_stalled_reader_of_emit_blocks_nothing_and_then_gets_the_newest_lines():
    read_end, write_end = os.pipe()
    emitter = emit.Emitter(write_end)
    for index in range(5000):  # far more than a pipe holds
        emitter(None, FrameRecord(index, "a" * 100, 0.0))
    closer = threading.Thread(target=lambda: (emitter.close(), os.close(write_end)))
    closer.start()
    with os.fdopen(read_end) as pipe:
        indices = [json.loads(line)["index"] for line in pipe]
    closer.join()
    assert indices == sorted(indices)
    assert indices[-emit.BACKLOG_LINES :] == list(range(5000 - emit.BACKLOG_LINES, 5000))
    assert emitter.lost == 5000 - len(indices) > 0


def test_a_reader_of_emit_may_leave():
    read_end, write_end = os.pipe()
    os.close(read_end)
    emitter = emit.Emitter(write_end)
    for index in range(3):
        emitter(None, FrameRecord(index, "a", 0.0))
    emitter.close()
    os.close(write_end)
    assert emitter.lost == 3
