"""Tiny runs and label sets for the scoring tests."""

import csv
import json
import re

import numpy as np

from skytile_edge.formats.frame_record import FrameRecord
from skytile_edge.formats.runlog import RunInfo, RunSettings, RunWriter
from skytile_edge.sinks.destination import run_output

SIZE = (200, 100)
BOX = [20, 10, 60, 40]
LINE = "0 0.2 0.25 0.2 0.3\n"
"""`BOX` in a frame of `SIZE`, as class 0."""
HIT = [*BOX, 0.9, 0]


def write_run(folder, frames, classes=("person", "car"), size=SIZE, source="", only=None, **info):
    """`frames` maps a name to its rows, or to a status."""
    info = RunInfo(classes=list(classes), source=source, settings=RunSettings(classes=only), **info)
    with run_output(folder / "run") as output, RunWriter(output, info) as writer:
        for index, (name, rows) in enumerate(frames.items()):
            if isinstance(rows, str):
                record = FrameRecord(index, name, 0.0, rows, None if rows == "unreadable" else size)
            else:
                record = FrameRecord(index, name, 0.0, "ok", size, np.array(rows, float).reshape(-1, 6))
            writer.write(record.to_line())
    return folder / "run"


def write_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def write_coco(folder, frames, names=("person", "car"), size=SIZE, first_id=1):
    """`frames` maps a name to rows of `x1, y1, x2, y2, index into names`, and optionally `iscrowd`."""
    images, annotations = [], []
    for image_id, (name, rows) in enumerate(frames.items(), start=70):
        images.append({"id": image_id, "file_name": name, "width": size[0], "height": size[1]})
        for x1, y1, x2, y2, index, *crowd in rows:
            ids = {"id": len(annotations) + 1, "image_id": image_id, "category_id": index + first_id}
            annotations.append(ids | {"bbox": [x1, y1, x2 - x1, y2 - y1], "iscrowd": sum(crowd), "area": 1})
    categories = [{"id": i, "name": name} for i, name in enumerate(names, start=first_id)]
    path = folder / "coco.json"
    path.write_text(json.dumps({"images": images, "annotations": annotations, "categories": categories}))
    return path


def resaved(path, folder):
    """As a German spreadsheet saves it: a BOM, a title, semicolons, decimal commas and an empty last row."""
    rows = list(csv.reader(path.read_text().splitlines()))
    rows = [
        [cell.replace(".", ",") if re.fullmatch(r"-?\d+\.\d+", cell) else cell for cell in row]
        for row in rows
    ]
    folder.mkdir(exist_ok=True)
    with (folder / path.name).open("w", encoding="utf-8-sig", newline="") as file:
        blank = [""] * len(rows[0])
        csv.writer(file, delimiter=";").writerows([["Results", *blank[1:]], blank, *rows, blank])
    return folder / path.name


def tally(score, name="all"):
    return score.slices[name].n, score.slices[name].found
