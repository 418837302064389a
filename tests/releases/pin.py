"""Pins a release. With it installed: `python -m tests.releases.pin tests/releases/VERSION PART...`.

Each part stores small files as the release writes them. The tests beside this file hold every later commit
to them, so they are never written again. Pin the parts whose files have changed since they were last pinned.

Always pin `manual`. Then move shown.yaml from the release before, add what the new manual's tables and prose
show, and delete the earlier examples.md: only the last release's manual is held.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
import onnx

import skytile
from benchmarks.photos import DJI, attributes, write_photo
from tests.manual import PAGES, blocks
from tests.paths import TINY_YOLO
from tests.releases import contents
from tests.toys import toy_segmenter, toy_yolo
from tests.viewer.runs import judge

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
PLAN = """title: A stored study
test: {images: ../zoom/card, labels: test.json}
val: {images: val, labels: val.json}
baseline: tiles
false_per_frame: 1
arms:
  tiles: {weights: toy.onnx, export: {tiles: 2x2}, run: {conf: 0.25}}
  zoom: {weights: ../zoom/bundle, run: {conf: 0.1}, score: {conf: 0.25}}
"""
EVERY_KIND_OF_KEY = """data: data.yaml
test: {images: ../zoom/card, labels: test.json}
baseline: plain
seeds: [1]
arms:
  plain: {weights: toy.onnx, export: {overlap: 0.15, precision: fp32}, run: {merge: seam}}
  exported:
    weights: toy.onnx
    export: {frame: 640x480, tiles: 3x2, overlap: 0.2, imgsz: 256, candidates: 64, classes: [person, car]}
  cheap:
    weights: toy.onnx
    export: {precision: [int8, fp16], calib: val, check: train, tolerance: 0.1, no-screen: true, zoom: true}
  told: {weights: toy.onnx, export: {names: "a,b,c", normalise: imagenet, rgb: true, task: detect}}
  run:
    weights: ../zoom/bundle
    run:
      {tiles: auto, merge: nms, backend: onnxruntime, batch: 2, no-zoom: true, stretch: "10,900", frames: 2}
    score: {conf: 0.5, map: {bicycle: car}, ignore: person, missing-as-negative: true, no-carried: true}
  timed:
    weights: ../zoom/bundle
    run: {track: true, deadline-ms: 50, revisit: 4, fov-deg: 60, pitch-deg: 90}
  trained:
    recipe: yolov8n-p2
    train: {from_scratch: true, preset: augmented, epochs: 2, imgsz: 64, workers: 0}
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
    skytile.export(TINY_YOLO, "bundles/int8", precision="int8", candidates=16, **small)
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


def pin_manual():
    text = "# The code blocks of this release's manual, by page\n"
    for page, path in PAGES.items():
        shown = [
            f"\n```{language}\n{block}```\n"
            for language, block in blocks(path.read_text())
            if language or "skytile " in block
        ]
        if shown:
            text += f"\n## {page}\n" + "".join(shown)
    Path("examples.md").write_text(text)


def pin_flight():
    """Cards, a recording, bundles, run logs and a ledger; and what the release reads out of them."""
    write_cards()
    with tempfile.TemporaryDirectory() as scratch:
        write_bundles(Path(scratch))
    write_logs()
    write_json("expected.json", read_back())


def write_quiet_toy(path):
    """Bare ground scores too low to give a hint."""
    model = onnx.load(toy_yolo(path))
    for tensor in model.graph.initializer:
        values = onnx.numpy_helper.to_array(tensor)
        if values.shape == (3,) and values.max() < -2:  # the classes' biases
            tensor.CopyFrom(onnx.numpy_helper.from_array(values - 2, tensor.name))
    onnx.save(model, path)
    return path


def write_card(folder, spots):
    """Three photos from straight above, 10 m apart, of bare ground with bright spots."""
    folder.mkdir(parents=True)
    tags = attributes("drone-dji", DJI | {"GimbalYawDegree": "0.0", "GimbalPitchDegree": "-90.0"})
    for index in range(3):
        pixels = np.zeros((450, 600, 3), np.uint8)
        for x, y in np.add(spots, (0, 104 * index)):
            pixels[y : y + 10, x : x + 14] = 255, 200, 0
        write_photo(folder / f"{index}.jpg", tags, (47 + index * 9e-5, 8), pixels)


def pin_zoom():
    """A zoom bundle, a card of photos, and the log of what it found on them."""
    write_card(Path("zoom/card"), [(100, 60), (430, 170)])
    with tempfile.TemporaryDirectory() as scratch:
        toy = write_quiet_toy(Path(scratch, "toy.onnx"))
        skytile.export(toy, "zoom/bundle", frame="600x450", tiles="4x4", imgsz=160, zoom=True)
    skytile.run("zoom/bundle", "zoom/card", "zoom/run", backend="onnxruntime")


def pin_count():
    """A run with positions, its count, and reviews. The card is not kept."""
    spots = [(100, 60), (430, 170), (250, 120)]

    def on_the_spots(frame, found):
        corners = np.add(spots, (0, 104 * frame.index))
        rows = np.column_stack([corners, corners + 12, np.tile((0.9, 0), (len(spots), 1))])
        return skytile.Detections.from_rows(rows, found.class_names, False, {})

    with tempfile.TemporaryDirectory() as scratch:
        write_card(Path(scratch, "card"), spots)
        skytile.run(TINY_YOLO, Path(scratch, "card"), "located", stages=[on_the_spots])
        judge(Path("located"), (1, "rejected"), (2, "accepted", "tent"))
        skytile.objects("located", gps_error_m=4)


def pin_study():
    """A finished study, which needs `zoom`; and the keys of a plan that is never run."""
    write_card(Path("study/val"), [(300, 100)])
    write_card(Path("study/learn/images"), [(200, 200)])
    Path("study/learn/labels").mkdir()
    Path("study/learn/labels/0.txt").write_text("0 0.345 0.455 0.023 0.022\n")
    Path("study/data.yaml").write_text("{train: learn/images, val: val, names: [person, car, bicycle]}\n")
    write_quiet_toy("study/toy.onnx")
    for split, images in (("test", "zoom/card"), ("val", "study/val")):
        with tempfile.TemporaryDirectory() as scratch:
            log = skytile.run("zoom/bundle", images, scratch)
            command("score", log.folder, "--coco-out", f"study/{split}.json")
    Path("study/plan.yaml").write_text(PLAN)
    assert not skytile.study("study/plan.yaml", "study/results").failed
    for pattern in ("report.html", "*.svg", "*.pdf"):  # they are large, and are drawn again from the steps
        for path in list(Path("study/results").rglob(pattern)):
            path.unlink()
    Path("study/keys.yaml").write_text(EVERY_KIND_OF_KEY)
    cells = skytile.study("study/keys.yaml", dry_run=True).cells
    write_json("study/keys.json", {cell.arm: cell.steps for cell in cells})


PARTS = {"manual": pin_manual, "flight": pin_flight, "zoom": pin_zoom, "count": pin_count, "study": pin_study}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="+", choices=PARTS)
    given = parser.parse_args()
    folder, home = given.folder.absolute(), Path.cwd()
    with tempfile.TemporaryDirectory() as scratch:  # logs name their sources, which must not be found again
        os.chdir(scratch)
        for part in given.parts:
            PARTS[part]()
        os.chdir(home)
        shutil.copytree(scratch, folder, dirs_exist_ok=True)


if __name__ == "__main__":
    main()
