"""Fixed, nested subsets of a training set."""

import math
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from skytile_edge.errors import InputError
from skytile_edge.formats.bundle import sha256
from skytile_edge.formats.output import Output
from skytile_scoring.masks.layouts import find_masks

PERCENTS = (5, 10, 25, 50, 100)
LISTS = tuple(f"train_{percent}.txt" for percent in PERCENTS)


def subsets(names: Sequence[str]) -> dict[int, list[str]]:
    """Ordered by a hash of each name, so they are the same on every machine and each holds the last."""
    order = sorted(names, key=lambda name: sha256(str(PurePosixPath(name).with_suffix("")).encode()))
    return {percent: sorted(order[: math.ceil(len(order) * percent / 100)]) for percent in PERCENTS}


def training_masks(root: Path) -> list[str]:
    """Of a segmentation data set, from its root. One with no splits is all for training."""
    try:
        masks = find_masks(root, "train")[0]
    except InputError:
        masks = find_masks(root)[0]
    return [mask.file.relative_to(root).as_posix() for mask in masks]


def lists_output(out: Path) -> Output:
    return Output(out, "low-shot")


def write_subsets(names: Sequence[str], out: Path, force: bool) -> dict[Path, int]:
    """Each list, and its length."""
    lists = dict(zip(LISTS, subsets(names).values(), strict=True))
    with lists_output(out) as output:
        texts = ("".join(f"{name}\n" for name in chosen).encode() for chosen in lists.values())
        output.replace(zip(LISTS, texts, strict=True), force)
    return {out / name: len(chosen) for name, chosen in lists.items()}
