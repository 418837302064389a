"""`dataset split`: train, validation and test, by whole flight family."""

import os
import re
import shutil
from collections import defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

import numpy as np

from skytile_edge.boxes import Floats, Ints
from skytile_edge.errors import InputError
from skytile_edge.formats.files import StrPath, refuse_overwrite, remove
from skytile_edge.formats.sheets import write_sheet
from skytile_scoring.boxes.bands import BANDS, count_by_band
from skytile_scoring.garbage import gc_paused
from skytile_scoring.labels.metadata import (
    ASSIGNMENT,
    ASSIGNMENT_COLUMNS,
    StrPaths,
    as_paths,
    frame_key,
    read_assignment,
)
from skytile_scoring.labels.pairing import fold
from skytile_scoring.phrases import counted, some
from skytile_study.dataset.frames import MANIFEST
from skytile_study.dataset.low_shot import training_masks, write_subsets
from skytile_study.dataset.manifest import Dataset, DatasetImage
from skytile_study.dataset.yolo_folder import label_text, write_yaml

DATA = "data.yaml"
SHARES = {"train": 0.70, "val": 0.11, "test": 0.19}
"""The study's."""
FEW_SMALL_BOXES = 30
_RESULTS = (ASSIGNMENT, DATA, "images", "labels")
_RESTARTS = 30


@dataclass(frozen=True)
class Subset:
    families: list[str]
    images: list[str]
    boxes: list[int]
    """By size band."""


@dataclass(frozen=True)
class Split:
    sides: dict[str, Subset]
    class_names: list[str]
    warnings: list[str]
    low_shot: dict[Path, int] = field(default_factory=dict)
    """Each list of training images that was written, and its length."""


def split_dataset(
    datasets: StrPaths,
    out: StrPath,
    *,
    labels: StrPath | None = None,
    val: Sequence[str] = (),
    test: Sequence[str] = (),
    assignment: StrPath | None = None,
    low_shot: bool = False,
    force: bool = False,
) -> Split:
    """Split by whole flight family, as `skytile dataset split` does.

    Families that are not named go to training, and a side that has none named is chosen here. Given a
    segmentation data set, `low_shot` writes its lists alone, and the result has no sides.
    """
    places, folder = as_paths(datasets), Path(out)
    if low_shot and len(places) == 1 and places[0].is_dir() and not (places[0] / MANIFEST).exists():
        return Split({}, [], [], write_subsets(training_masks(places[0]), folder, force))
    val, test = ([names] if isinstance(names, str) else names for names in (val, test))
    result = _split(
        Dataset(places, labels), folder, val, test, Path(assignment) if assignment else None, force
    )
    names = [f"./images/train/{name}" for name in result.sides["train"].images]
    return replace(result, low_shot=write_subsets(names, folder, force)) if low_shot else result


@gc_paused()
def _split(
    dataset: Dataset, out: Path, val: Sequence[str], test: Sequence[str], assignment: Path | None, force: bool
) -> Split:
    sources = [dataset.folder / "images", dataset.labels.path, *dataset.manifests]
    if any(path.resolve().is_relative_to((out / name).resolve()) for path in sources for name in _RESULTS):
        raise InputError(f"A split in {out} would replace its own images or labels. Choose another --out.")
    refuse_overwrite((out / name for name in _RESULTS), force)
    labelled = [item for item in dataset.items if item.xyxy is not None]
    families: dict[str, list[DatasetImage]] = defaultdict(list)
    if assignment and (val or test):
        raise InputError("Give --assignment, or else --val and --test.")
    if assignment:
        given = {frame_key(row["image"]): row for row in read_assignment(assignment)}
        for item in labelled:
            if row := given.get(frame_key(item.row["image"])):
                item.row.cells.update({name: row[name] for name in ("family", "scene", "venue") if row[name]})
                families[item.family].append(item)
        side_of = {name: given[frame_key(items[0].row["image"])]["split"] for name, items in families.items()}
    else:
        spellings: dict[str, str] = {}
        for item in labelled:
            families[spellings.setdefault(fold(item.family), item.family)].append(item)
        side_of = _assign(families, _named(families, {"val": val, "test": test}))

    chosen = {
        side: [
            item
            for name, items in families.items()
            for item in (items if side_of[name] == side else ())
            if side == "test" or not item.is_on_ground
        ]
        for side in SHARES
    }
    if empty := [side for side, items in chosen.items() if not items]:
        raise InputError(
            f"No labelled, airborne frame is left for {' or '.join(empty)}. Move a family there."
        )
    _write(chosen, dataset.class_names, out)
    sides = {
        side: Subset(
            [name for name in families if side_of[name] == side],
            [item.name for item in items],
            _by_band(items).tolist(),
        )
        for side, items in chosen.items()
    }
    return Split(sides, dataset.class_names, _warnings(sides, chosen, len(dataset.items) - len(labelled)))


def _named(families: Mapping[str, list[DatasetImage]], wanted: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """A flight's name stands for its whole family."""
    known = {fold(item.row["flight_key"]): name for name, items in families.items() for item in items}
    known |= {fold(name): name for name in families}
    side_of: dict[str, str] = {}
    for side, texts in wanted.items():
        parts = [part for each in texts for part in ([each] if fold(each) in known else each.split(","))]
        for text in map(str.strip, parts):
            if fold(text) not in known:
                raise InputError(f"--{side} names {text!r}, and the families are: {some(families, 30)}.")
            if side_of.setdefault(known[fold(text)], side) != side:
                raise InputError(
                    f"The family {known[fold(text)]} is in both --val and --test. Its frames are near "
                    "copies, so it must lie whole on one side."
                )
    return side_of


def _assign(families: Mapping[str, list[DatasetImage]], fixed: Mapping[str, str]) -> dict[str, str]:
    """Nearest to the study's shares, in frames and in the smallest boxes alike. The search is seeded."""
    sides = [side for side in SHARES if side not in fixed.values()]
    free = sorted(name for name in families if name not in fixed)
    if len(free) < len(sides):
        raise InputError(
            f"A split needs a family for each of train, val and test, and the labelled frames have "
            f"{len(families)}: {some(families)}. Fly other cards, or add a `family` column to the manifest."
        )
    airborne = [[item for item in families[name] if not item.is_on_ground] for name in free]
    sizes = np.array([[len(items), _by_band(items)[0]] for items in airborne], float)
    sizes /= np.maximum(sizes.sum(axis=0), 1)
    wanted = np.array([SHARES[side] for side in sides])[:, None] / sum(SHARES[side] for side in sides)

    def cost(choice: Ints) -> float:
        held = np.eye(len(sides))[choice].T @ sizes
        return float(
            ((held - wanted * sizes.sum(axis=0)) ** 2 / wanted).sum() + 100 * (held[:, 0] == 0).sum()
        )

    random, found = np.random.default_rng(0), []
    for _ in range(_RESTARTS):
        choice = random.permutation(np.arange(len(free)) % len(sides))
        for index in np.tile(random.permutation(len(free)), 2):
            options = [np.where(np.arange(len(free)) == index, side, choice) for side in range(len(sides))]
            choice = min(options, key=cost)
        found.append(choice)
    best = min(found, key=cost)
    return {name: sides[side] for name, side in zip(free, best, strict=True)} | dict(fixed)


def _by_band(items: Sequence[DatasetImage]) -> Ints:
    return count_by_band(_xyxy(items))


def _xyxy(items: Sequence[DatasetImage]) -> Floats:
    return np.concatenate([np.empty((0, 4)), *(item.xyxy for item in items if item.xyxy is not None)])


def _warnings(
    sides: Mapping[str, Subset], chosen: Mapping[str, list[DatasetImage]], unlabelled: int
) -> list[str]:
    warnings = [f"Left out {counted(unlabelled, 'frame')} with no labels."] * bool(unlabelled)
    if missing := [item.row["image"] for items in chosen.values() for item in items if item.image is None]:
        warnings.append(f"{counted(len(missing), 'image')} are not in the images folder: {some(missing)}.")
    if sides["val"].boxes[0] < FEW_SMALL_BOXES:
        warnings.append(
            f"Validation has {counted(sides['val'].boxes[0], 'box')} in the {BANDS[0]} band, so the choice "
            "of checkpoint can hardly see it. Move a family that was flown high to --val."
        )
    return warnings


def _write(chosen: Mapping[str, list[DatasetImage]], class_names: Sequence[str], out: Path) -> None:
    for name in _RESULTS:
        remove(out / name)
    with ThreadPoolExecutor(1) as linker:  # most of the time is the system's, so two threads overlap
        linked = [linker.submit(_link_images, items, out / "images" / side) for side, items in chosen.items()]
        for side, items in chosen.items():
            _write_labels(items, out / "labels" / side)
        for each in linked:
            each.result()
    rows = (_assignment_row(side, item) for side, items in chosen.items() for item in items)
    write_sheet(out / ASSIGNMENT, ASSIGNMENT_COLUMNS, rows)
    write_yaml(out / DATA, {side: f"images/{side}" for side in chosen}, class_names)


def _write_labels(items: Sequence[DatasetImage], folder: Path) -> None:
    folder.mkdir(parents=True)
    counts = [len(item.class_id) for item in items]
    fractions = _xyxy(items) / np.repeat([item.size * 2 for item in items], counts, axis=0)
    text = label_text(fractions, np.concatenate([item.class_id for item in items]).tolist())
    lines = iter(text.encode().splitlines(keepends=True))
    for item, count in zip(items, counts, strict=True):
        path = f"{folder}/{item.name.rpartition('.')[0] or item.name}.txt"
        with open(path, "wb") as file:  # noqa: PTH123 - Path is slow
            file.write(b"".join(islice(lines, count)))


def _link_images(items: Sequence[DatasetImage], folder: Path) -> None:
    folder.mkdir(parents=True)
    for source, copy in ((item.image, f"{folder}/{item.name}") for item in items if item.image):
        try:
            os.link(source, copy)
        except OSError:  # another disk, or a card formatted as exFAT
            shutil.copyfile(source, copy)


def _assignment_row(side: str, item: DatasetImage) -> dict[str, object]:
    row = item.row
    named = re.match(r"(S\d+)_(?:([a-z\d]+)_.*\d{8}_\d{6})?", row["stem"] or row["flight_key"])
    tof_cm = row.number("tof_cm")
    return {
        "split": side,
        "scene": row["scene"] or (named and named[1]),
        "image": row["image"],
        "flight": row["flight_key"],
        "family": item.family,
        "venue": row["venue"] or (named and named[2]),
        "tof_cm": None if tof_cm is None else f"{tof_cm:g}",
        "boxes": len(item.class_id),
    }
