"""Pins a release. Run once, with it installed: `python -m tests.releases.pin tests/releases/VERSION`.

It writes one small file of each kind that a release stores, what the release reads out of them, and its
public names and flags. test_releases.py holds every later commit to them, so they are never written again.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import cv2

import skytile
from tests.releases import contents
from tests.releases.surface import command_surface, python_surface
from tests.toys import toy_segmenter, toy_yolo

DEMO_DETECTOR = Path(skytile.__file__).with_name("demo_detector.onnx")
SHORT_CARD = "{name: hop, targets: 3, steps: [takeoff, {mark: up}, {hover: 2}, land]}\n"
LOW_PASS = "{targets: 7, steps: [takeoff, {climb: 130}, {move: {right_cm: 100}}, {climb: 70}, land]}\n"
EVERY_STEP = """about: Every kind of step.
parameters: {heights_cm: [100, 150]}
target_cm: 4 m
ceiling_cm: 400
occluder: {percent: 25}
steps:
  - takeoff
  - each: $heights_cm
    steps: [{climb: $each}, {mark: $each cm}, {hover: 1}]
  - {repeat: 2, steps: [{turn: 180}]}
  - move: {forward_cm: 50, right_cm: -20}
  - standoff: {per_height: 2}
  - orbit: {radius_cm: 300, laps: 0.25, direction: left}
  - wait: {prompt: Ready, seconds: 5}
  - manual: 3
  - replay: sticks.csv
  - gauge: 3
  - land
"""


def command(*arguments):
    words = [sys.executable, "-m", "skytile", *map(str, arguments)]
    return subprocess.run(words, capture_output=True, text=True, check=True).stdout


def write_cards():
    Path("cards").mkdir()
    for card in json.loads(command("cards", "--json"))["cards"]:
        Path(f"cards/{card['name']}.yaml").write_text(command("cards", card["name"], "--yaml"))
    Path("cards/hop.yaml").write_text(SHORT_CARD)
    Path("cards/every-step.yaml").write_text(EVERY_STEP)
    Path("cards/sticks.csv").write_text("t_rel,lr,fb,ud,yaw\n0,0,20,0,0\n0.5,20,0,0,10\n1,0,0,0,0\n")
    Path("gains.yaml").write_text("forward_cm_s: 0.800\nright_cm_s: 1.250\n")


def write_bundles(scratch):
    (scratch / "low.yaml").write_text(LOW_PASS)
    skytile.fly(scratch / "low.yaml", scratch, sim=True, yes=True, quiet=True, time_scale=10)
    command("dataset", "frames", scratch, "--out", scratch / "data", "--fps", 2)
    frames = scratch / "data" / "images"
    middle = sorted(frames.iterdir())[len(list(frames.iterdir())) // 2]
    cv2.imwrite("frame.jpg", cv2.imread(str(middle)), [cv2.IMWRITE_JPEG_QUALITY, 70])
    small = {"imgsz": 320, "tiles": "3x3", "calib": frames, "tolerance": 0.1}
    skytile.export(DEMO_DETECTOR, "bundles/int8", precision="int8", candidates=16, **small)
    skytile.export(toy_yolo(scratch / "toy.onnx"), "bundles/exact", frame="192x144")
    skytile.export(toy_segmenter(scratch / "seg.onnx"), "bundles/segmenter", frame="192x144")


def write_logs():
    flown = skytile.fly("cards/hop.yaml", "flight", sim=True, yes=True, quiet=True, time_scale=20)
    run = ["run", "bundles/int8", f"flight/{flown.recording.name}", "--backend", "onnxruntime"]
    command(*run, "--out", "runs/plain", "--precision", "fp32")
    command(*run, "--out", "runs/whole", "--tiles", "1x1")
    command(*run, "--out", "runs/deadline", "--deadline-ms", 1)
    command("run", "bundles/segmenter", "frame.jpg", "--out", "runs/masks", "--tiles", "1x1")
    # As a power cut leaves it: the last line torn, and the manifest as it was at the start.
    cut = Path(shutil.copytree("runs/plain", "runs/cut-short"))
    lines = (cut / "predictions.jsonl").read_bytes().splitlines(keepends=True)
    (cut / "predictions.jsonl").write_bytes(b"".join(lines[:-5]) + lines[-5][:70])
    info = json.loads((cut / "run.json").read_text()) | {"ended": None}
    (cut / "run.json").write_text(json.dumps(info, indent=2) + "\n")
    labels = f"flight/{flown.recording.name}.labels.json"
    for seed, tiled in enumerate(("plain", "deadline", "plain")):
        for arm, name in (("tiled", tiled), ("whole", "whole")):
            command(
                "score",
                f"runs/{name}",
                "--labels",
                labels,
                "--ledger",
                "ledger.csv",
                "--tag",
                f"{arm}_s{seed}",
            )


def read_back():
    bundles, runs = (sorted(path.as_posix() for path in Path(kind).iterdir()) for kind in ("bundles", "runs"))
    found = [
        [
            path,
            variant.precision,
            variant.screened,
            contents.detect(path, variant.precision, variant.screened),
        ]
        for path in bundles
        for variant in skytile.Bundle.open(path).manifest.variants.values()
        if "onnxruntime" in (variant.backends or ["onnxruntime"])
    ]
    cards = sorted(path.as_posix() for path in Path("cards").glob("*.yaml"))
    return {
        "bundles": {path: contents.bundle(path) for path in bundles},
        "found": found,
        "runs": {path: contents.run_log(path) for path in runs},
        "scores": {path: contents.score(path) for path in runs if "masks" not in path},
        "recording": contents.recording("flight"),
        "summary": json.loads(command("recording", "flight", "--json")),
        "cards": {
            path: json.loads(command("cards", path, "--gains", "gains.yaml", "--json")) for path in cards
        },
        "ledger": contents.ledger("ledger.csv"),
    }


def write_json(path, content):
    """One line a key, at the top two levels."""
    parts = []
    for name, value in content.items():
        entries = value.items() if isinstance(value, dict) else ()
        inner = ",\n".join(f"  {json.dumps(key)}: {json.dumps(each)}" for key, each in entries)
        parts.append(f"{json.dumps(name)}: " + (f"{{\n{inner}\n}}" if inner else json.dumps(value)))
    Path(path).write_text("{\n" + ",\n".join(parts) + "\n}\n")


def main():
    Path(sys.argv[1]).mkdir()
    os.chdir(sys.argv[1])
    write_cards()
    with tempfile.TemporaryDirectory() as scratch:
        write_bundles(Path(scratch))
    write_logs()
    write_json("expected.json", read_back())
    write_json("surface.json", {"python": python_surface(), "commands": command_surface()})


if __name__ == "__main__":
    main()
