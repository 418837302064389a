import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"
HIT_UAV = SHARED / "data" / "hit-uav"
SOCC = SHARED / "data" / "socc"
SHARED_ONNX = SHARED / "models" / "hit-uav-yolov8n-p2.onnx"
SHARED_PT = SHARED_ONNX.with_suffix(".pt")
TINY_YOLO = ROOT / "tests" / "models" / "tiny_yolo.onnx"
"""Ours, with a YOLO's head. It knows only the simulator's vehicles. Its trainer is in commit 1c8f311."""


def fetched(name):
    if not (ROOT / ".models" / name).exists():
        lacking(f"{name} is missing: run `make models`")
    return ROOT / ".models" / name


def lacking(reason):
    """Skip, except in CI, where everything that a test needs has been installed."""
    (pytest.fail if os.environ.get("SKYTILE_NO_SKIPS") else pytest.skip)(reason)


def slow_but(cases, *everyday):
    """Each case takes seconds, so `make test` runs one or two of a kind. CI runs them all."""
    return [pytest.param(case, marks=() if case in everyday else pytest.mark.slow) for case in cases]
