"""A run's predictions as COCO JSON and as YOLO text."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from skytile_edge.errors import InputError
from skytile_edge.formats.files import StrPath, refuse_overwrite, remove, write_atomic
from skytile_edge.formats.runlog import MANIFEST, PREDICTIONS
from skytile_scoring.boxes.alignment import Alignment
from skytile_scoring.boxes.predictions import Predictions, read_predictions
from skytile_scoring.labels.pairing import without_extension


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
        _check_outputs(
            self._coco, self._yolo, [run.folder / MANIFEST, run.folder / PREDICTIONS, *inputs], force
        )

    def write(self, run: Predictions, aligned: Alignment | None = None) -> None:
        if self._yolo:
            write_yolo(self._yolo, run)
        if self._coco:
            write_coco(self._coco, run, aligned)


def _check_outputs(coco: Path | None, yolo: Path | None, keep: Iterable[Path], force: bool) -> None:
    """Raise before anything is written. Not even `force` replaces `keep`, or a folder of other files."""
    outputs = [path for path in (coco, yolo) if path]
    for kept in keep:
        for path in outputs:
            if kept.resolve().is_relative_to(path.resolve()):
                raise InputError(f"Writing {path} would replace {kept}. Choose another name.")
    if coco and yolo and coco.resolve().is_relative_to(yolo.resolve()):
        raise InputError(
            f"--coco-out {coco} lies in --yolo-out {yolo}, which is replaced whole. Keep them apart."
        )
    if coco and coco.is_dir():
        raise InputError(
            f"--coco-out {coco} is a folder; expected a file, such as {coco / 'predictions.json'}."
        )
    if yolo and yolo.exists():
        if not yolo.is_dir() or any(p.is_file() and p.suffix != ".txt" for p in yolo.rglob("[!.]*")):
            raise InputError(
                f"--yolo-out {yolo} exists, and is not a folder of text files. Name a new folder."
            )
        if not any(yolo.iterdir()):
            outputs.remove(yolo)
    refuse_overwrite(outputs, force)


def _frames(run: Predictions) -> Iterator[tuple[int, list[list[float]]]]:
    """Each frame that the detector saw, with its rows. A frame that it missed must not become a negative."""
    boxes = run.boxes
    rows = np.column_stack([boxes.xyxy, boxes.score, boxes.class_id])
    starts = np.searchsorted(boxes.frame, np.arange(len(run.frames) + 1)).tolist()
    for frame, status in enumerate(run.statuses):
        if status == "ok":
            yield frame, rows[starts[frame] : starts[frame + 1]].tolist()


def _result(
    row: list[float], image_id: int | str, category_id: int, scale: Iterable[float] = (1,) * 4
) -> dict[str, Any]:
    x1, y1, x2, y2, score, _ = row
    bbox = [round(value * by, 2) for value, by in zip((x1, y1, x2 - x1, y2 - y1), scale, strict=True)]
    return {"image_id": image_id, "category_id": category_id, "bbox": bbox, "score": score}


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
    frames: Iterable[tuple[int, str, Sequence[int], list[list[float]]]], classes: Sequence[str]
) -> dict[str, Any]:
    """From each frame's number, name, size and rows."""
    images = []
    annotations: list[dict[str, Any]] = []
    for frame, name, (width, height), rows in frames:
        images.append({"id": frame + 1, "file_name": name, "width": width, "height": height})
        for row in rows:
            box = _result(row, frame + 1, int(row[5]))
            area = round(box["bbox"][2] * box["bbox"][3], 2)
            annotations.append({"id": len(annotations) + 1, **box, "area": area, "iscrowd": 0})
    categories = [{"id": class_id, "name": name} for class_id, name in enumerate(classes)]
    return {"images": images, "annotations": annotations, "categories": categories}


def write_coco_labels(
    path: Path, frames: Iterable[tuple[str, list[list[float]]]], size: Sequence[int], classes: Sequence[str]
) -> None:
    """Labels for frames of one size, from each one's name and rows."""
    content = _coco_dataset(
        ((number, name, size, rows) for number, (name, rows) in enumerate(frames)), classes
    )
    for annotation in content["annotations"]:
        del annotation["score"]
    write_atomic(path, json.dumps(content).encode() + b"\n")


def write_coco(path: Path, run: Predictions, aligned: Alignment | None = None) -> None:
    """With COCO labels, a results list in their ids and pixels. Otherwise a data set that stands alone."""
    content: object
    if aligned and aligned.labels.image_ids:
        content = _coco_results(aligned, aligned.labels.image_ids)
    else:
        frames = ((frame, run.frames[frame], run.sizes[frame].tolist(), rows) for frame, rows in _frames(run))
        content = _coco_dataset(frames, run.info.classes)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomic(path, json.dumps(content).encode() + b"\n")


def write_yolo(folder: Path, run: Predictions) -> None:
    """Replace `folder` with `classes.txt` and a file of `class cx cy w h score` lines for each frame."""
    folder = folder.resolve()
    partial = folder.with_name(f".{folder.name}.{os.getpid()}.partial")
    partial.mkdir(parents=True)
    try:
        (partial / "classes.txt").write_text(
            "".join(f"{name}\n" for name in run.info.classes), encoding="utf-8"
        )
        for frame, rows in _frames(run):
            name = PurePosixPath(without_extension(run.frames[frame]) + ".txt")
            width, height = run.sizes[frame].tolist()
            if name.is_absolute() or ".." in name.parts or not (width and height):
                raise InputError(
                    f"{run.folder}: frame {run.frames[frame]} has no size, or a name that leads out of the "
                    "folder, so it cannot be written as YOLO text. Use --coco-out."
                )
            file = partial / name
            if file.exists():
                raise InputError(
                    f"Frame {run.frames[frame]} and another file would both be {name}. Use --coco-out."
                )
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text("".join(_yolo_line(row, width, height) for row in rows), encoding="utf-8")
        remove(folder)
        partial.rename(folder)
    finally:
        remove(partial)


def _yolo_line(row: list[float], width: int, height: int) -> str:
    x1, y1, x2, y2, score, class_id = row
    box = (x1 + x2) / 2 / width, (y1 + y2) / 2 / height, (x2 - x1) / width, (y2 - y1) / height
    return f"{class_id:.0f} {' '.join(f'{value:.6f}' for value in box)} {score:g}\n"
