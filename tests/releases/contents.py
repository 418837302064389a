"""All that the public API reads out of a release's files, as plain values. Call these in its folder."""

import dataclasses
import hashlib
import json
from pathlib import Path

import cv2

import skytile

TABLES = ("telemetry", "frames", "events", "replay", "journal")


def plain(value):
    return json.loads(json.dumps(value))


def digest(rows):
    """Stands for a table that is too long to keep twice."""
    return [len(rows), hashlib.sha256(json.dumps(rows, sort_keys=True).encode()).hexdigest()]


def bundle(path):
    opened = skytile.Bundle.open(path)
    return plain({"hash": opened.hash, "manifest": opened.manifest.model_dump()})


def detect(path, precision, screen, backend="onnxruntime"):
    """A detector's rows, or the pixels that a segmenter gives to each class."""
    tiles = skytile.Bundle.open(path).manifest.tiling.tiles
    with skytile.load(path, tiles=tiles, backend=backend, precision=precision, screen=screen) as model:
        found = model(cv2.imread("frame.jpg"))
    if isinstance(found, skytile.Segmentation):
        return [int((found.mask == index).sum()) for index in range(len(found.class_names))]
    return found.rows.round(3).tolist()


def run_log(path):
    log = skytile.RunLog(path)
    keys = ("index", "frame", "t", "status", "size", "ms", "extra")
    lines = [{key: getattr(line, key) for key in keys} | {"boxes": line.boxes.tolist()} for line in log]
    return plain({"info": log.info.model_dump(), "lines": digest(lines), "damaged": log.damaged_lines})


def score(path):
    return plain(skytile.score(path, next(Path("flight").glob("*.labels.json"))).to_dict())


def recording(path):
    opened = skytile.Recording(path)
    video = [[*dataclasses.astuple(entry), data.hex()] for entry, data in opened.frame_bytes()]
    tables = {name: digest(getattr(opened, name)) for name in TABLES}
    return plain({"info": opened.info.model_dump(), "video": digest(video), **tables})


def ledger(path):
    return plain([dataclasses.asdict(each) for each in skytile.compare_arms(path, "whole", slice="size:32+")])
