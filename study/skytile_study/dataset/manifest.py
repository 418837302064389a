"""A data set on disk: the rows of its manifests, joined to their images and labels."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from skytile_edge.boxes import Floats, Ints
from skytile_edge.declaration import StrPath
from skytile_edge.errors import InputError
from skytile_edge.formats.spreadsheets import Row
from skytile_edge.garbage import gc_paused
from skytile_edge.phrases import some
from skytile_edge.sizes import Size
from skytile_edge.sources.image_files import upright_size
from skytile_edge.sources.photo_folder import SUFFIXES
from skytile_scoring.labels import read_labels
from skytile_scoring.labels.labelset import pixels_from_fractions
from skytile_scoring.labels.metadata import frame_key, read_manifest
from skytile_scoring.labels.textfiles import files_under
from skytile_scoring.options import StrPaths, as_paths
from skytile_study.dataset.frames import ON_GROUND_CM
from skytile_study.dataset.frames_folder import IMAGES, MANIFEST, PROPOSED, TRUE_LABELS

_STUDY_FRAME = (960, 720)


@dataclass(frozen=True, slots=True)
class DatasetImage:
    row: Row
    image: str | None
    """Its path, if it is there."""
    size: Size
    xyxy: Floats | None
    """In pixels. None for a frame that has no labels, as against no boxes."""
    class_id: Ints

    @property
    def name(self) -> str:
        return (self.image or self.row["image"]).replace("\\", "/").rpartition("/")[2]

    @property
    def family(self) -> str:
        """The study calls a card's second flight `_b`."""
        row = self.row
        return row["family"] or re.sub(r"_[a-z]$", "", row["role"] or row["flight_key"])

    @property
    def is_on_ground(self) -> bool:
        if self.row["on_ground"]:
            return self.row.flag("on_ground")
        height = self.row.number("tof_cm" if self.row["tof_cm"] else "height_cm")
        return height is not None and height <= ON_GROUND_CM


class Dataset:
    @gc_paused()
    def __init__(self, places: StrPaths, labels: StrPath | None) -> None:
        """Each place is a data set's folder, or a manifest with an `images` folder beside it."""
        self.manifests = [place / MANIFEST if place.is_dir() else place for place in as_paths(places)]
        if not self.manifests:
            raise InputError("No data set was given. Give the --out of `dataset frames`, or a manifest.")
        self.folder = self.manifests[0].parent
        self._rows = [row for path in self.manifests for row in read_manifest(path)]
        if labels is None and not (self.folder / TRUE_LABELS).is_dir():
            proposed = self.folder / PROPOSED
            hint = f" The model's unreviewed proposals are in {proposed}." if proposed.is_dir() else ""
            raise InputError(f"There is no {self.folder / TRUE_LABELS}. Give the labels with --labels.{hint}")
        self.labels = read_labels(labels or self.folder / TRUE_LABELS)
        ids = sorted(self.labels.names) or range(int(self.labels.boxes.class_id.max(initial=0)) + 1)
        self._ids = np.array(ids)
        self.class_names = [self.labels.names.get(i, str(i)) for i in ids]

    @cached_property
    def items(self) -> list[DatasetImage]:
        labels, rows = self.labels, dict[str, Row]()
        for row in self._rows:
            if rows.setdefault(frame_key(row["image"]), row) is not row:
                raise row.fault(f"{row['image']} is listed twice")
        index_of: dict[str, int] = {}
        for index, name in enumerate(labels.frames):
            if (key := frame_key(name)) in rows and index in labels.faults:
                raise InputError(labels.faults[index])
            if key in rows and index_of.setdefault(key, index) != index:
                raise InputError(
                    f"{labels.path} labels one frame twice: {name} and {labels.frames[index_of[key]]}."
                )
        if index_of.keys().isdisjoint(rows):
            raise InputError(
                f"No frame of {self.manifests[0]} has labels in {labels.path}. The manifest has "
                f"{some(row['image'] for row in self._rows) or 'no rows'}; the labels have "
                f"{some(labels.frames)}."
            )
        images, sizes = self._images(), dict[str, Size]()
        label_sizes = np.ones((len(labels.frames), 2), int)
        for key, row in rows.items():
            if key in images and row["flight_key"] not in sizes:  # a flight has one camera
                sizes[row["flight_key"]] = upright_size(Path(images[key]))
        for key, index in index_of.items():
            label_sizes[index] = sizes.get(rows[key]["flight_key"], _STUDY_FRAME)
        xyxy, class_id, firsts = self._boxes(label_sizes)
        items = []
        for key, row in rows.items():
            size = sizes.get(row["flight_key"], _STUDY_FRAME)
            if key in index_of:
                mine = slice(*firsts[index_of[key] : index_of[key] + 2])
                items.append(DatasetImage(row, images.get(key), size, xyxy[mine], class_id[mine]))
            else:
                items.append(DatasetImage(row, images.get(key), size, None, class_id[:0]))
        return items

    def unlisted(self) -> list[str]:
        """The labelled frames that no manifest has."""
        listed, labels = {frame_key(row["image"]) for row in self._rows}, self.labels
        names = (name for index, name in enumerate(labels.frames) if index not in labels.faults)
        return [name for name in names if frame_key(name) not in listed]

    def _images(self) -> dict[str, str]:
        return {
            frame_key(name): f"{folder}/{name}"
            for folder in dict.fromkeys(path.parent / IMAGES for path in self.manifests)
            for name in files_under(folder)
            if name[name.rfind(".") :].lower() in SUFFIXES
        }

    def _boxes(self, sizes: Ints) -> tuple[Floats, Ints, list[int]]:
        """In frame order, and where each frame's begin."""
        labels = self.labels
        boxes = labels.boxes[~labels.ignored]
        boxes = boxes[np.argsort(boxes.frame, kind="stable")]
        if labels.fractions:
            xyxy = pixels_from_fractions(boxes.xyxy, sizes[boxes.frame])
        else:
            stated = sizes if labels.sizes is None else np.where(labels.sizes > 0, labels.sizes, sizes)
            xyxy = boxes.xyxy * np.tile(sizes / stated, 2)[boxes.frame]
        firsts = np.searchsorted(boxes.frame, range(len(labels.frames) + 1)).tolist()
        return xyxy, np.searchsorted(self._ids, boxes.class_id), firsts


def all_xyxy(items: Sequence[DatasetImage]) -> Floats:
    return np.concatenate([np.empty((0, 4)), *(item.xyxy for item in items if item.xyxy is not None)])
