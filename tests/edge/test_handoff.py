import json
import os
import threading

import pytest

from skytile_edge.errors import DamagedSourceError
from skytile_edge.formats.frame_record import FrameRecord
from skytile_edge.frame import Frame
from skytile_edge.sinks.emit import Emitter
from skytile_edge.sinks.sink import Finished, Sink
from skytile_edge.sinks.worker import SinkWorker
from skytile_edge.sources.read_ahead import ReadAhead
from skytile_edge.sources.source import FrameSource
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
        yield from numbered(10, lambda index: index == 1 and busy.wait(600))
        all_sent.set()

    seen = []
    for frame in ReadAhead(FrameSource("", camera(), is_live=True), threading.Event()):
        seen.append((frame.status, frame.image is None, frame.size))
        busy.set()
        all_sent.wait(600)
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


def finished(index):
    return Finished(Frame(index, "a", 0.0, IMAGE), "boxes", FrameRecord(index, "a" * 100, 0.0))


def test_a_sinks_failure_reaches_the_loop():
    written = []
    worker = SinkWorker(Sink(lambda frame, found: written.append(6 // frame.index)), may_wait=True)
    for index in (3, 2, 0, 1):
        worker.put(finished(index))
    with pytest.raises(ZeroDivisionError):
        worker.close()
    assert written == [2, 3]


@pytest.mark.parametrize(("policy", "kept"), [("keep-all", [0, 1, 2]), ("newest-wins", [0, 8, 9])])
def test_on_a_live_source_a_stalled_sink_drops_by_its_policy(policy, kept):
    busy, go, written = threading.Event(), threading.Event(), []
    sink = Sink(
        lambda frame, _: (written.append(frame.index), busy.set(), go.wait(600)), policy=policy, backlog=2
    )
    worker = SinkWorker(sink, may_wait=False)
    for index in range(10):
        worker.put(finished(index))
        busy.wait(600)
    go.set()
    worker.close()
    assert (written, sink.written, sink.dropped) == (kept, 3, 7)


@pytest.mark.realtime
def test_a_stalled_reader_of_emit_blocks_nothing_and_then_gets_the_newest_lines():
    read_end, write_end = os.pipe()
    worker = SinkWorker(emitter := Emitter(write_end), may_wait=True)
    for index in range(5000):  # far more than a pipe holds
        worker.put(finished(index))
    closer = threading.Thread(target=lambda: (worker.close(), os.close(write_end)))
    closer.start()
    with os.fdopen(read_end) as pipe:
        indices = [json.loads(line)["index"] for line in pipe]
    closer.join()
    assert indices == sorted(indices)
    assert indices[-emitter.backlog :] == list(range(5000 - emitter.backlog, 5000))
    assert emitter.dropped == 5000 - len(indices) > 0


@pytest.mark.realtime
def test_a_reader_of_emit_may_leave():
    read_end, write_end = os.pipe()
    os.close(read_end)
    worker = SinkWorker(emitter := Emitter(write_end), may_wait=True)
    for index in range(3):
        worker.put(finished(index))
    worker.close()
    os.close(write_end)
    assert "missed 3 lines" in emitter.report(None)[0]
