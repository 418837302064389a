"""Finds the releases' folders, and compares what they hold with what today's code reads."""

import json
from pathlib import Path

import pytest

import skytile


def pinned(name):
    """The folder of each release that stored `name`, as a fixture's parameters."""
    found = sorted(Path(__file__).parent.glob(f"*/{name}"))
    assert found, name
    return [pytest.param(path.parent, id=path.parent.name) for path in found]


def files_in(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def assert_holds(now, then, where=""):
    """A later release may add keys, and may change nothing."""
    if isinstance(then, dict):
        assert then.keys() <= now.keys(), where
        for key, value in then.items():
            assert_holds(now[key], value, f"{where}/{key}")
    elif isinstance(then, list):
        assert len(now) == len(then), where
        for index, value in enumerate(then):
            assert_holds(now[index], value, f"{where}/{index}")
    else:
        assert now == (pytest.approx(then, abs=1e-9) if isinstance(then, float) else then), where


def assert_log_opens_whole(folder):
    log = skytile.RunLog(folder)
    assert_holds(log.info.model_dump(mode="json"), json.loads((folder / "run.json").read_text()))
    lines = [json.loads(line) for line in (folder / "predictions.jsonl").read_text().splitlines()]
    assert [json.loads(record.to_line()) for record in log] == lines
    for record, line in zip(log, lines, strict=True):
        assert len(record.detections) == len(line["boxes"])
        assert (record.pose.lat, record.pose.lens.fx) == (line["pose"]["lat"], line["pose"]["lens"]["fx"])
