"""`dataset split`: train, validation and test, by whole flight family."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from skytile_edge.boxes import Ints
from skytile_edge.declaration import StrPath
from skytile_edge.errors import InputError
from skytile_edge.garbage import gc_paused
from skytile_edge.phrases import counted, some
from skytile_scoring.boxes.bands import BANDS, band_of
from skytile_scoring.labels.metadata import frame_key, read_assignment
from skytile_scoring.labels.pairing import fold
from skytile_scoring.options import StrPaths, as_paths
from skytile_study.dataset.frames_folder import MANIFEST
from skytile_study.dataset.low_shot import LISTS, lists_output, training_masks, write_subsets
from skytile_study.dataset.manifest import Dataset, DatasetImage, all_xyxy
from skytile_study.dataset.split_folder import split_output, write_split
from skytile_study.options import SplitOptions

SHARES = {"train": 0.70, "val": 0.11, "test": 0.19}
"""The study's."""
FEW_SMALL_BOXES = 30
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


def dataset_split(datasets: StrPaths, out: StrPath, **options: Any) -> Split:
    """Split by whole flight family, as `skytile dataset split` does.

    Families that are not named go to training, and a side that has none named is chosen here. Given a
    segmentation data set, `low_shot` writes its lists alone, and the result has no sides.
    """
    asked = SplitOptions(**options)
    places, folder = as_paths(datasets), Path(out)
    if not asked.low_shot:
        return _split(Dataset(places, asked.labels), folder, asked)
    if len(places) == 1 and places[0].is_dir() and not (places[0] / MANIFEST).exists():
        return Split({}, [], [], write_subsets(training_masks(places[0]), folder, asked.force))
    lists_output(folder).check(LISTS, asked.force)
    result = _split(Dataset(places, asked.labels), folder, asked)
    names = [f"./images/train/{name}" for name in result.sides["train"].images]
    return replace(result, low_shot=write_subsets(names, folder, asked.force))


@gc_paused()
def _split(dataset: Dataset, out: Path, asked: SplitOptions) -> Split:
    output = split_output(dataset, out, asked.force)
    labelled = [item for item in dataset.items if item.xyxy is not None]
    families: dict[str, list[DatasetImage]] = defaultdict(list)
    if asked.assignment and (asked.val or asked.test):
        raise InputError("Give --assignment, or else --val and --test.")
    if asked.assignment:
        given = {frame_key(row["image"]): row for row in read_assignment(Path(asked.assignment))}
        for item in labelled:
            if row := given.get(frame_key(item.row["image"])):
                item.row.cells.update({name: row[name] for name in ("family", "scene", "venue") if row[name]})
                families[item.family].append(item)
        side_of = {name: given[frame_key(items[0].row["image"])]["split"] for name, items in families.items()}
    else:
        spellings: dict[str, str] = {}
        for item in labelled:
            families[spellings.setdefault(fold(item.family), item.family)].append(item)
        side_of = _assign(families, _named(families, {"val": asked.val, "test": asked.test}))

    chosen: dict[str, list[DatasetImage]] = {side: [] for side in SHARES}
    for name, items in families.items():
        chosen[side_of[name]] += [item for item in items if side_of[name] == "test" or not item.is_on_ground]
    if empty := [side for side, items in chosen.items() if not items]:
        raise InputError(
            f"No labelled, airborne frame is left for {' or '.join(empty)}. Move a family there."
        )
    others = write_split(chosen, dataset.class_names, output, asked.force)
    sides = {}
    for side, items in chosen.items():
        own = [name for name in families if side_of[name] == side]
        sides[side] = Subset(own, [item.name for item in items], _by_band(items).tolist())
    warnings = [*_left_out(dataset, families), *_weaknesses(chosen, dataset.class_names), *others]
    return Split(sides, dataset.class_names, warnings)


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
        misfit = ((held - wanted * sizes.sum(axis=0)) ** 2 / wanted).sum()
        return float(misfit + 100 * (held[:, 0] == 0).sum())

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
    return np.bincount(band_of(all_xyxy(items)), minlength=len(BANDS))


def _left_out(dataset: Dataset, families: Mapping[str, list[DatasetImage]]) -> Iterator[str]:
    assigned = {id(item) for items in families.values() for item in items}
    unassigned = [item.name for item in dataset.items if item.xyxy is not None and id(item) not in assigned]
    for table, names in (("manifest", dataset.unlisted()), ("assignment", unassigned)):
        if names:
            images = counted(len(names), "labelled image")
            yield f"Left out {images} that the {table} does not list: {some(names)}."
    if dataset.labels.boxes.corners is not None:
        yield "The labels are oriented, and the split's are their upright hulls."
    if unlabelled := sum(item.xyxy is None for item in dataset.items):
        yield f"Left out {counted(unlabelled, 'frame')} with no labels."


def _weaknesses(chosen: Mapping[str, list[DatasetImage]], class_names: Sequence[str]) -> Iterator[str]:
    if missing := [item.row["image"] for items in chosen.values() for item in items if item.image is None]:
        yield f"{counted(len(missing), 'image')} are not in the images folder: {some(missing)}."
    if (small := int(_by_band(chosen["val"])[0])) < FEW_SMALL_BOXES:
        yield (
            f"Validation has {counted(small, 'box')} in the {BANDS[0]} band, so the choice of checkpoint can "
            "hardly see it. Move a family that was flown high to --val."
        )
    counts = {
        side: np.bincount(np.concatenate([item.class_id for item in items]), minlength=len(class_names))
        for side, items in chosen.items()
    }
    for side, items in chosen.items():
        if not counts[side].any():
            yield f"The {side} side has no boxes in its {counted(len(items), 'image')}. Move a family there."
    for class_id in np.flatnonzero((counts["train"] == 0) & (counts["val"] + counts["test"] > 0)).tolist():
        held = [f"{side} ({counted(n, 'box')})" for side in counts if (n := int(counts[side][class_id]))]
        yield f"The class {class_names[class_id]} is only in {' and '.join(held)}, so no model can learn it."
