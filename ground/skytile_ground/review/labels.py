"""Reviewed objects as labels for the next training."""

import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from skytile_edge.errors import InputError
from skytile_edge.formats.output import Output
from skytile_edge.formats.predictions import Predictions
from skytile_edge.phrases import counted
from skytile_ground.alignment.features import Images
from skytile_ground.objects.summary import TrackedObject
from skytile_ground.review.sides import split_frames
from skytile_scoring.boxes.exports import yolo_texts
from skytile_scoring.labels.pairing import without_extension

DATA = "data.yaml"


def reviewed_frames(seen: Predictions, objects: Sequence[TrackedObject]) -> tuple[Predictions, list[str]]:
    """The frames whose every object has a verdict, with the accepted ones' boxes; and warnings.

    A box that nobody has judged must become neither a label nor background.
    """
    boxes, by_id = seen.boxes, sorted(objects, key=lambda each: each.id)
    owner = np.searchsorted([each.id for each in by_id], np.asarray(boxes.track_id))
    accepted = (each.class_name for each in by_id if each.review == "accepted")
    classes = [*seen.info.classes, *sorted(set(accepted) - set(seen.info.classes))]
    ids = {name: at for at, name in enumerate(classes)}
    class_id = np.array([ids[each.class_name] if each.review == "accepted" else -1 for each in by_id], int)
    is_judged = np.array([each.review is not None for each in by_id], bool)[owner]
    begun = np.unique(boxes.frame[is_judged])
    whole = np.setdiff1d(begun, boxes.frame[~is_judged])
    if not len(whole):
        raise InputError(
            f"No frame of {seen.folder} has all of its objects reviewed, so there are no labels to write. "
            "Accept or reject them in `skytile view`."
        )
    labelled = replace(
        seen,
        info=seen.info.model_copy(update={"classes": classes}),
        boxes=replace(boxes, class_id=class_id[owner])[class_id[owner] >= 0],
    )
    left = len(begun) - len(whole)
    warning = f"The labels leave out {counted(left, 'frame')} in which some object has no review."
    return labelled.only(whole.tolist()), [warning] * bool(left)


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
