"""A split on disk, in the layout that Ultralytics trains on."""

import re
from collections.abc import Collection, Mapping, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from skytile_edge.errors import InputError
from skytile_edge.formats.output import Output
from skytile_edge.formats.spreadsheets import to_csv
from skytile_edge.phrases import counted, some
from skytile_edge.sources.photo_folder import is_image
from skytile_scoring.labels.metadata import ASSIGNMENT, ASSIGNMENT_COLUMNS
from skytile_scoring.labels.textfiles import files_under
from skytile_study.dataset.low_shot import lists_output
from skytile_study.dataset.manifest import Dataset, DatasetImage, all_xyxy
from skytile_study.dataset.yolo_folder import data_yaml, label_text

DATA = "data.yaml"
Sides = Mapping[str, list[DatasetImage]]


def split_output(dataset: Dataset, out: Path, force: bool) -> Output:
    """Raises before any slow work if the split could not be written."""
    sources = [dataset.folder / "images", dataset.labels.path, *dataset.manifests]
    places = [(out / name).resolve() for name in (ASSIGNMENT, DATA, "images", "labels")]
    if any(path.resolve().is_relative_to(place) for path in sources for place in places):
        raise InputError(f"A split in {out} would replace its own images or labels. Choose another --out.")
    output = Output(out, "split")
    output.check([ASSIGNMENT, DATA], force)
    subsets = lists_output(out)
    subsets.check(subsets.earlier(), force)
    return output


def write_split(sides: Sides, class_names: Sequence[str], output: Output, force: bool) -> list[str]:
    """Returns the warnings."""
    images = {
        f"images/{side}/{item.name}": item.image for side in sides for item in sides[side] if item.image
    }
    labels = {name: text for side, items in sides.items() for name, text in _labels(side, items).items()}
    rows = (_assignment_row(side, item) for side, items in sides.items() for item in items)
    folders = [f"{kind}/{side}" for kind in ("images", "labels") for side in sides]
    with output:
        present = [f"{at}/{name}" for at in folders for name in files_under(output.folder / at)]
        strays = [
            name for name in present if is_image(name) and name not in images and output.is_foreign(name)
        ]
        tables = {ASSIGNMENT: to_csv(ASSIGNMENT_COLUMNS, rows), **_descriptions(images, strays, class_names)}
        output.check([*tables, *(name for name in present if name in images or name in labels)], force)
        with lists_output(output.folder) as subsets:  # they list the earlier split's training images
            subsets.clear()
        output.replace([*images.items(), *labels.items(), *tables.items()], force, sync=False)
    if not strays:
        return []
    return [
        f"{output.folder} also holds {counted(len(strays), 'image')} that this split did not write: "
        f"{some(strays)}. Training does not read them."
    ]


def _descriptions(
    images: Collection[str], strays: Sequence[str], class_names: Sequence[str]
) -> dict[str, bytes]:
    """A trainer reads all of a folder, so where that holds other images too, it is given a list."""
    places, lists = {side: f"images/{side}" for side in ("train", "val", "test")}, {}
    for side in ("train", "val"):
        if any(name.startswith(f"images/{side}/") for name in strays):
            own = (name for name in images if name.startswith(f"images/{side}/"))
            places[side] = f"{side}.txt"
            lists[places[side]] = "".join(f"./{name}\n" for name in own).encode()
    return lists | {DATA: data_yaml(places, class_names)}


def _labels(side: str, items: Sequence[DatasetImage]) -> dict[str, bytes]:
    counts = [len(item.class_id) for item in items]
    fractions = all_xyxy(items) / np.repeat([item.size * 2 for item in items], counts, axis=0)
    text = label_text(fractions, np.concatenate([item.class_id for item in items]).tolist())
    lines = iter(text.encode().splitlines(keepends=True))
    names = (f"labels/{side}/{item.name.rpartition('.')[0] or item.name}.txt" for item in items)
    return {name: b"".join(islice(lines, count)) for name, count in zip(names, counts, strict=True)}


def _assignment_row(side: str, item: DatasetImage) -> dict[str, object]:
    row = item.row
    named = re.match(r"(S\d+)_(?:([a-z\d]+)_.*\d{8}_\d{6})?", row["stem"] or row["flight_key"])
    tof_cm = row.number("tof_cm")
    return {
        "split": side,
        "scene": row["scene"] or (named[1] if named else None),
        "image": row["image"],
        "flight": row["flight_key"],
        "family": item.family,
        "venue": row["venue"] or (named[2] if named else None),
        "tof_cm": None if tof_cm is None else f"{tof_cm:g}",
        "boxes": len(item.class_id),
    }
