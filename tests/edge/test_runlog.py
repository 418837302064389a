import json
import os
import threading

import numpy as np
import pytest

from skytile_edge.errors import InputError
from skytile_edge.formats import runlog
from skytile_edge.formats.frame_record import FrameRecord
from skytile_edge.formats.runlog import RunInfo, RunLog, RunWriter
from skytile_edge.sinks.destination import run_output

RECORD = FrameRecord(
    0, "ü.jpg", 0.5, size=(960, 720), boxes=np.array([[1, 2, 3.456, 4, 0.5, 2]]), ms={"total": 3.0}
)


def write_run(folder, frames=3):
    with run_output(folder) as output, RunWriter(output, RunInfo(classes=["a"])) as log:
        for index in range(frames):
            log.write(FrameRecord(index, f"{index}.jpg", 0.0).to_line())
    return folder / runlog.PREDICTIONS


def test_a_line_has_the_documented_form():
    assert json.loads(RECORD.to_line()) == {
        "index": 0,
        "frame": "ü.jpg",
        "t": 0.5,
        "status": "ok",
        "size": [960, 720],
        "boxes": [[1, 2, 3.46, 4, 0.5, 2]],
        "ms": {"total": 3.0},
    }


def test_keys_from_a_later_release_are_kept():
    line = json.dumps(json.loads(RECORD.to_line()) | {"track_id": [7]}).encode() + b"\n"
    assert json.loads(FrameRecord.from_line(line).to_line()) == json.loads(line)


def test_a_log_cut_at_any_byte_keeps_every_whole_line(tmp_path):
    path = write_run(tmp_path)
    content = path.read_bytes()
    for length in range(len(content)):
        path.write_bytes(content[:length])
        assert len(list(RunLog(tmp_path))) == content[: length + 1].count(b"\n")


def test_lines_after_a_hole_are_kept_and_the_hole_is_reported(tmp_path):
    path = write_run(tmp_path)
    first, second, third = path.read_bytes().splitlines(keepends=True)
    path.write_bytes(first + b"\0" * 40 + second[40:] + third)
    log = RunLog(tmp_path)
    assert [record.index for record in log] == [0, 2]
    assert log.damaged_lines == [2]


def test_a_line_is_readable_at_once_and_synced_with_no_further_write(tmp_path, monkeypatch):
    monkeypatch.setattr(runlog, "SYNC_EVERY_S", 0.01)
    synced = threading.Event()
    with run_output(tmp_path) as output, RunWriter(output, RunInfo(classes=["a"])) as log:
        log.write(RECORD.to_line())
        monkeypatch.setattr(os, "fsync", lambda descriptor: synced.set())
        assert [record.frame for record in RunLog(tmp_path)] == ["ü.jpg"]
        assert RunLog(tmp_path).info.ended is None
        assert synced.wait(10)
    assert RunLog(tmp_path).info.ended == "complete"


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        ('{"format": 99}', "Upgrade skytile"),
        ('{"format": 1}', "damaged .classes"),
        ("", "damaged"),
        ("[]", "damaged"),
    ],
)
def test_a_manifest_that_cannot_be_used(tmp_path, manifest, message):
    (tmp_path / runlog.MANIFEST).write_text(manifest)
    with pytest.raises(InputError, match=message):
        RunLog(tmp_path)
