"""A student of `learn --teacher` beside its teacher, both against the labels of other frames."""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from statistics import mean
from typing import Any

import skytile
from benchmarks import table
from benchmarks.contenders import Contender
from benchmarks.race import RECALL_TITLES, race, recall_cells
from skytile_edge.formats.predictions import predictions_of
from skytile_edge.formats.runlog import RunInfo
from skytile_edge.sensors.device import describe_device
from skytile_edge.sizes import format_size
from skytile_scoring.labels import read_labels
from skytile_study.learning.footage import Footage


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("teacher", "frames", "images", "labels"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--any-class", action="store_true", help="where the two sides' classes differ")
    parser.add_argument("--keep", type=Path, help="the student's file, which is used if it is there")
    given = parser.parse_args()
    print(describe_device())
    footage, labels = Footage(given.images), read_labels(given.labels)
    if given.any_class:
        labels = replace(
            labels,
            boxes=replace(labels.boxes, class_id=0 * labels.boxes.class_id),
            names={0: "any"},
            has_classes=False,
        )
    frames = [(frame.name, frame.size or (0, 0)) for frame in footage.frames()]
    with tempfile.TemporaryDirectory() as scratch:
        student, start = given.keep or Path(scratch, "student.onnx"), time.monotonic()
        if not student.exists():
            print(skytile.learn(given.frames, student, teacher=given.teacher, minutes=given.minutes))
            print(f"It took {(time.monotonic() - start) / 60:.1f} minutes")
        models: dict[str, Any] = {
            title: skytile.load(model, frame=format_size(frames[0][1]))
            for title, model in (("The teacher", given.teacher), ("The student", student))
        }
    entrants = [Contender(title, model.settings.precision, model) for title, model in models.items()]
    turns = race(entrants, (image for _, image in footage.pictures(dict(frames))))
    table.header("", "Mean ms", "Times as fast", *RECALL_TITLES)
    for entrant, each in turns.items():
        model = models[entrant.name]
        info = RunInfo(classes=list(model.class_names), settings=model.settings)
        cells = recall_cells(predictions_of(info, frames, [found.rows for found in each.found]), labels)
        table.row(
            entrant.name,
            f"{mean(each.ms):.1f}",
            f"{mean(turns[entrants[0]].ms) / mean(each.ms):.1f}×",
            *cells,
        )


if __name__ == "__main__":
    main()
