"""`objects --yolo-out`: joins reviewed frames to the writer of YOLO text."""

import json
import os
from collections.abc import Iterator
from pathlib import Path

import cv2

from skytile_edge.formats.output import Output
from skytile_edge.formats.predictions import Predictions
from skytile_edge.phrases import counted
from skytile_ground.alignment.features import Images
from skytile_ground.review.sides import split_frames
from skytile_scoring.boxes.exports import yolo_texts
from skytile_scoring.labels.pairing import without_extension

DATA = "data.yaml"


def yolo_output(folder: Path) -> Output:
    return Output(folder, "labels")


def write_yolo_dataset(folder: Path, labelled: Predictions, images: Images, force: bool) -> list[str]:
    """In Ultralytics' layout. Returns warnings."""
    paths: dict[str, str] = {}
    sides = split_frames(labelled)

    def files() -> Iterator[tuple[str, bytes]]:
        names = json.dumps(labelled.info.classes, ensure_ascii=False)
        note = "# Model-labelled boxes, of objects that were accepted in a review."
        yield DATA, f"{note}\ntrain: train.txt\nval: val.txt\nnames: {names}\n".encode(errors="replace")
        yield from ((f"labels/{name}", text) for name, text in yolo_texts(labelled, has_scores=False))
        for name, image in images(labelled.frames):
            suffix = ".jpg" if name.lower().endswith((".jpg", ".jpeg")) else ".png"
            paths[name] = f"images/{without_extension(name)}{suffix}"
            yield paths[name], cv2.imencode(suffix, image)[1].tobytes()
        for side, frames in sides.items():
            yield (
                f"{side}.txt",
                os.fsencode("".join(f"./{paths[name]}\n" for name in frames if name in paths)),
            )

    with yolo_output(folder) as output:
        output.replace(files(), force, sync=False)
    warnings = []
    if missing := len(set(labelled.frames) - paths.keys()):
        warnings.append(f"{folder} lacks {counted(missing, 'image')}. If they have moved, give --source.")
    if not sides["val"]:
        warnings.append(
            f"{folder} has no frames for validation, since all show the same objects or ground. "
            "Review another part of the flight."
        )
    return warnings
