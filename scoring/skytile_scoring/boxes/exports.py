"""A run's predictions as COCO JSON and as YOLO text."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from skytile_edge.declaration import StrPath
from skytile_edge.errors import InputError
from skytile_edge.formats.files import refuse_overwrite, write_atomic
from skytile_edge.formats.output import Output
from skytile_edge.formats.ownership import is_inside
from skytile_edge.formats.predictions import Predictions, read_predictions
from skytile_edge.formats.runlog import MANIFEST, PREDICTIONS
from skytile_scoring.boxes.alignment import Alignment
from skytile_scoring.labels.pairing import fold, without_extension
from skytile_scoring.options import ScoreOptions

_CLASSES = "classes.txt"


def export_predictions(run: StrPath, options: ScoreOptions) -> list[str]:
    """With no labels. Returns the warnings about the run."""
    predictions = read_predictions(run, options.conf, options.carried)
    check_exports(predictions, options)
    write_exports(predictions, options)
    return predictions.warnings


def check_exports(run: Predictions, options: ScoreOptions, *inputs: StrPath | None) -> None:
    """Raise before the work of scoring. Not even `force` replaces the run's log or one of `inputs`."""
    for kept in (run.folder / MANIFEST, run.folder / PREDICTIONS, *filter(None, inputs)):
        for path in filter(None, (options.coco_out, options.yolo_out)):
            if Path(kept).resolve().is_relative_to(Path(path).resolve()):
                raise InputError(f"Writing {path} would replace {kept}. Choose another name.")
    if options.coco_out:
        refuse_overwrite(Path(options.coco_out), options.force)
    if options.yolo_out:
        Output(Path(options.yolo_out), "yolo").check([_CLASSES], options.force)


def write_exports(run: Predictions, options: ScoreOptions, aligned: Alignment | None = None) -> None:
    if options.yolo_out:
        classes = "".join(f"{name}\n" for name in run.info.classes).encode()
        with Output(Path(options.yolo_out), "yolo") as output:
            output.replace(chain([(_CLASSES, classes)], yolo_texts(run)), options.force, sync=False)
    if options.coco_out:
        write_coco(Path(options.coco_out), run, aligned)


def _frames(run: Predictions) -> Iterator[tuple[int, list[list[float]]]]:
    """Each frame that the detector saw, with its rows. A frame that it missed must not become a negative."""
    boxes = run.boxes
    rows = np.column_stack([boxes.xyxy, boxes.score, boxes.class_id])
    rows = rows if boxes.corners is None else np.hstack([rows, boxes.corners])
    starts = np.searchsorted(boxes.frame, np.arange(len(run.frames) + 1)).tolist()
    for frame, status in enumerate(run.statuses):
        if status == "ok":
            yield frame, rows[starts[frame] : starts[frame + 1]].tolist()


def _result(
    row: list[float], image_id: int | str, category_id: int, scale: Sequence[float] = (1,) * 4
) -> dict[str, Any]:
    """After its class, a row may have a track's id or four corners."""
    x1, y1, x2, y2, score, _, *rest = row
    bbox = [round(value * by, 2) for value, by in zip((x1, y1, x2 - x1, y2 - y1), scale, strict=True)]
    result: dict[str, Any] = {"image_id": image_id, "category_id": category_id, "bbox": bbox, "score": score}
    if len(rest) == 1:
        result["track_id"] = rest[0]
    elif rest:
        result["segmentation"] = [[round(value * scale[index % 2], 2) for index, value in enumerate(rest)]]
    return result


def _coco_results(aligned: Alignment, image_ids: list[int | str]) -> list[dict[str, Any]]:
    run, links, sizes = aligned.run, aligned.classes.links, aligned.labels.sizes
    labelled = {frame: index for index, frame in aligned.pairs.items()}
    results = []
    for frame, rows in _frames(run):
        if (index := labelled.get(frame)) is not None:
            scale = [1.0] * 4
            if sizes is not None and sizes[index].all() and run.sizes[frame].all():
                scale = (sizes[index] / run.sizes[frame]).tolist() * 2
            results += [
                _result(r, image_ids[index], links[int(r[5])][0], scale) for r in rows if int(r[5]) in links
            ]
    return results


def _coco_dataset(
    frames: Iterable[tuple[int, str, Sequence[int], list[list[float]]]],
    classes: Sequence[str],
    has_scores: bool,
) -> dict[str, Any]:
    """From each frame's number, name, size and rows."""
    images = []
    annotations: list[dict[str, Any]] = []
    for frame, name, (width, height), rows in frames:
        images.append({"id": frame + 1, "file_name": name, "width": width, "height": height})
        for row in rows:
            box = _result(row, frame + 1, int(row[5]))
            if not has_scores:
                del box["score"]
            area = round(box["bbox"][2] * box["bbox"][3], 2)
            annotations.append({"id": len(annotations) + 1, **box, "area": area, "iscrowd": 0})
    categories = [{"id": class_id, "name": name} for class_id, name in enumerate(classes)]
    return {"images": images, "annotations": annotations, "categories": categories}


def write_coco_labels(
    path: Path, frames: Iterable[tuple[str, list[list[float]]]], size: Sequence[int], classes: Sequence[str]
) -> None:
    """Labels for frames of one size, from each one's name and rows. A seventh column is a track's id."""
    numbered = ((number, name, size, rows) for number, (name, rows) in enumerate(frames))
    content = _coco_dataset(numbered, classes, has_scores=False)
    write_atomic(path, json.dumps(content).encode() + b"\n")


def write_coco(
    path: Path, run: Predictions, aligned: Alignment | None = None, has_scores: bool = True
) -> None:
    """With COCO labels, a results list in their ids and pixels. Otherwise a data set that stands alone."""
    content: object
    if aligned and aligned.labels.image_ids:
        content = _coco_results(aligned, aligned.labels.image_ids)
    else:
        frames = ((frame, run.frames[frame], run.sizes[frame].tolist(), rows) for frame, rows in _frames(run))
        content = _coco_dataset(frames, run.info.classes, has_scores)
    write_atomic(path, json.dumps(content).encode() + b"\n")


def yolo_texts(run: Predictions, has_scores: bool = True) -> Iterator[tuple[str, bytes]]:
    """By name, each frame's file of `class cx cy w h score` lines, or of corners."""
    taken = {_CLASSES}
    for frame, rows in _frames(run):
        name = without_extension(run.frames[frame]) + ".txt"
        width, height = run.sizes[frame].tolist()
        if not (is_inside(name) and width and height):
            raise InputError(
                f"{run.folder}: frame {run.frames[frame]} has no size, or a name that leads out of the "
                "folder, so it cannot be written as YOLO text. Use --coco-out."
            )
        if fold(name) in taken:
            raise InputError(
                f"Frame {run.frames[frame]} and another file would both be {name}. Use --coco-out."
            )
        taken.add(fold(name))
        yield name, "".join(_yolo_line(row, width, height, has_scores) for row in rows).encode()


def _yolo_line(row: list[float], width: int, height: int, has_score: bool) -> str:
    x1, y1, x2, y2, score, class_id, *corners = row
    pixels = corners or [(x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1]
    box = [value / (height if index % 2 else width) for index, value in enumerate(pixels)]
    cells = [f"{class_id:.0f}", *(f"{value:.6f}" for value in box)]
    if has_score:
        cells.append(f"{score:g}")
    return " ".join(cells) + "\n"
