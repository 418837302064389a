"""Fixed, nested subsets of a training set."""

import hashlib
import math
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from skytile_edge.errors import InputError
from skytile_edge.formats.files import refuse_overwrite, write_atomic
from skytile_scoring.masks.layouts import find_masks

PERCENTS = (5, 10, 25, 50, 100)


def subsets(names: Sequence[str]) -> dict[int, list[str]]:
    """Ordered by a hash of each name, so they are the same on every machine and each holds the last."""
    order = sorted(
        names, key=lambda name: hashlib.sha256(str(PurePosixPath(name).with_suffix("")).encode()).digest()
    )
    return {percent: sorted(order[: math.ceil(len(order) * percent / 100)]) for percent in PERCENTS}


def training_masks(root: Path) -> list[str]:
    """Of a segmentation data set, from its root. One with no splits is all for training."""
    try:
        masks = find_masks(root, "train")[0]
    except InputError:
        masks = find_masks(root)[0]
    return [mask.file.relative_to(root).as_posix() for mask in masks]


def write_subsets(names: Sequence[str], out: Path, force: bool) -> dict[Path, int]:
    """Each list, and its length."""
    lists = {out / f"train_{percent}.txt": chosen for percent, chosen in subsets(names).items()}
    refuse_overwrite(lists, force)
    out.mkdir(parents=True, exist_ok=True)
    for path, chosen in lists.items():
        write_atomic(path, "".join(f"{name}\n" for name in chosen).encode())
    return {path: len(chosen) for path, chosen in lists.items()}
