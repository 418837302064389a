"""A run's predictions as COCO JSON and as YOLO text."""

import json
import re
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

_CLASSES = "classes.txt"
_YOLO_LINES = re.compile(rb"(\d+( -?\d\.\d{6}){4} [\d.e-]+\r?\n)*")


def export_predictions(
    run: StrPath,
    coco_out: StrPath | None,
    yolo_out: StrPath | None,
    conf: float | None,
    carried: bool,
    force: bool,
) -> list[str]:
    """With no labels. Returns the warnings about the run."""
    predictions = read_predictions(run, conf, carried)
    Exports(predictions, coco_out, yolo_out, [], force).write(predictions)
    return predictions.warnings


class Exports:
    """The files that were asked for. They are checked at once, and written when the scoring is done."""

    def __init__(
        self,
        run: Predictions,
        coco: StrPath | None,
        yolo: StrPath | None,
        inputs: Iterable[Path],
        force: bool,
    ) -> None:
        self._coco, self._yolo = (Path(path) if path else None for path in (coco, yolo))
        self._force = force
        _check_outputs(
            self._coco, self._yolo, [run.folder / MANIFEST, run.folder / PREDICTIONS, *inputs], force
        )

    def write(self, run: Predictions, aligned: Alignment | None = None) -> None:
        if self._yolo:
            write_yolo(self._yolo, run, self._force)
        if self._coco:
            write_coco(self._coco, run, aligned)


def _check_outputs(coco: Path | None, yolo: Path | None, keep: Iterable[Path], force: bool) -> None:
    """Raise before anything is written. Not even `force` replaces `keep`."""
    outputs = [path for path in (coco, yolo) if path]
    for kept in keep:
        for path in outputs:
            if kept.resolve().is_relative_to(path.resolve()):
                raise InputError(f"Writing {path} would replace {kept}. Choose another name.")
    if coco:
        refuse_overwrite(coco, force)
    if yolo:
        Output(yolo, "yolo").check([_CLASSES], force)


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
    x1, y1, x2, y2, score, _, *corners = row
    bbox = [round(value * by, 2) for value, by in zip((x1, y1, x2 - x1, y2 - y1), scale, strict=True)]
    result = {"image_id": image_id, "category_id": category_id, "bbox": bbox, "score": score}
    polygon = [round(value * scale[index % 2], 2) for index, value in enumerate(corners)]
    return result | {"segmentation": [polygon]} if polygon else result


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
    frames = list(frames)
    content = _coco_dataset(
        ((number, name, size, [row[:6] for row in rows]) for number, (name, rows) in enumerate(frames)),
        classes,
        has_scores=False,
    )
    for annotation, row in zip(
        content["annotations"], (row for _, rows in frames for row in rows), strict=True
    ):
        annotation.update(zip(["track_id"], row[6:], strict=False))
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
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomic(path, json.dumps(content).encode() + b"\n")


def write_yolo(folder: Path, run: Predictions, force: bool) -> None:
    """`classes.txt`, and a file of `class cx cy w h score` lines for each frame, or of corners."""
    with Output(folder, "yolo") as output:
        classes = "".join(f"{name}\n" for name in run.info.classes).encode()
        output.replace(chain([(_CLASSES, classes)], yolo_texts(run)), force, sync=False)


def yolo_texts(run: Predictions, has_scores: bool = True) -> Iterator[tuple[str, bytes]]:
    """Each frame's file, by name."""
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
    return f"{class_id:.0f} {' '.join(f'{value:.6f}' for value in box)}{f' {score:g}' * has_score}\n"
