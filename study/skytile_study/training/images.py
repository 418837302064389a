"""The images that a `data.yaml` gives a trainer."""

from pathlib import Path

from skytile_edge.errors import InputError
from skytile_edge.sources.photo_folder import SUFFIXES
from skytile_scoring.labels.textfiles import read_list
from skytile_scoring.labels.yolo_dataset import read_splits


def training_images(data: Path, split: str) -> list[Path]:
    """As Ultralytics finds them: all below a folder, or those of a list."""
    images = []
    for place in read_splits(data)[1].get(split, []):
        if not place.exists():
            raise InputError(f"{data} gives {place} as its `{split}`, and that does not exist.")
        if place.is_dir():
            images += [path for path in sorted(place.rglob("[!.]*")) if path.suffix.lower() in SUFFIXES]
        else:
            images += [place.parent / name for name in read_list(place)]
    if not images:
        raise InputError(f"{data} has no images in its `{split}`.")
    return images
