"""Checks a plan's data before any work: it reads, its labels fit, and its test split is apart."""

import json
from collections.abc import Iterable
from contextlib import closing
from functools import cached_property
from pathlib import Path

import numpy as np

from skytile_edge.errors import InputError
from skytile_edge.formats.text import read_text
from skytile_edge.phrases import counted, some
from skytile_edge.sizes import Size
from skytile_edge.sources import open_source
from skytile_scoring.boxes.bands import BANDS, band_of
from skytile_scoring.boxes.cost import cost_of_bench
from skytile_scoring.labels import read_labels
from skytile_scoring.labels.labelset import LabelSet
from skytile_scoring.labels.metadata import read_metadata
from skytile_scoring.labels.pairing import fold, pair_frames
from skytile_scoring.labels.yolo_dataset import read_splits
from skytile_scoring.tables import Json
from skytile_study.runner.digests import Digests, frames_of
from skytile_study.runner.entries import Entry
from skytile_study.runner.options import Options
from skytile_study.runner.plan import Plan, Split
from skytile_study.training.images import training_images


class Data:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.digests = plan, Digests()
        self.warnings: list[str] = []
        self._labels: dict[Path, LabelSet] = {}
        images = plan.test.images
        with images.blamed(), closing(open_source(images.value)) as source:
            self.frame: Size = source.first_size()
            self._test = {self.digests.of_file(path): path for path in frames_of(images.value)}
        self._warn_of_empty_slice(self._paired(plan.test))
        if plan.val and plan.false_per_frame is not None:
            self.source(plan.val.images)
            self._paired(plan.val)

    @cached_property
    def training(self) -> str:
        data = self.plan.data
        assert data
        with data.blamed():
            for split in ("train", "val"):
                self._keep_apart(data, training_images(data.value, split), f"its `{split}`")
            return self.digests.of_training(data.value)

    def labels(self, entry: Entry) -> LabelSet:
        if entry.value not in self._labels:
            with entry.blamed():
                self._labels[entry.value] = read_labels(entry.value)
        return self._labels[entry.value]

    def source(self, entry: Entry) -> Path:
        """Frames that something is chosen on."""
        path = entry.value
        if isinstance(path, str):
            splits = read_splits(self.plan.data.value)[1] if self.plan.data else {}
            split = {"val": self.plan.val, "test": self.plan.test}.get(path)
            folders = [split.images.value] if split else [at for at in splits.get(path, []) if at.is_dir()]
            if not folders and not entry.place().exists():
                raise entry.fault(f"the plan has no folder of `{path}` images. Give a path.")
            path = folders[0] if folders else entry.place()
        with entry.blamed():
            self._keep_apart(entry, frames_of(path), str(path))
        return path

    def _keep_apart(self, entry: Entry, files: Iterable[Path], what: str) -> None:
        digests = map(self.digests.of_file, files)
        if both := [self._test[digest] for digest in digests if digest in self._test]:
            raise entry.fault(
                f"{what} holds {counted(len(both), 'file')} of the test split, such as {both[0].name}. The "
                "test split must choose nothing, or its figures are too good. Give other frames."
            )

    def _paired(self, split: Split) -> list[int] | None:
        """The labelled frames that the images have. A video's are known only once it is run."""
        labels, folder = self.labels(split.labels), split.images.value
        if not folder.is_dir():
            return None
        names = [path.relative_to(folder).as_posix() for path in frames_of(folder)]
        with split.labels.blamed():
            pairs = pair_frames(names, str(folder), labels.frames, labels.folder)
        if fault := next((fault for index, fault in labels.faults.items() if index in pairs), None):
            raise split.labels.fault(fault)
        if not pairs and not labels.sequences:
            raise split.labels.fault(
                f"no image of {folder} has labels here. The images are {some(names)}, and the labels are of "
                f"{some(labels.frames)}."
            )
        return list(pairs) or None

    def _warn_of_empty_slice(self, frames: list[int] | None) -> None:
        labels, (kind, _, name) = self.labels(self.plan.test.labels), self.plan.slice.partition(":")
        boxes = labels.boxes[np.isin(labels.boxes.frame, frames or labels.boxes.frame) & ~labels.ignored]
        if kind == "size":
            scale = np.tile(self.frame, 2) if labels.fractions else 1
            is_empty = BANDS.index(name) not in band_of((boxes.xyxy * scale).round(2))
        elif kind == "class":
            is_empty = bool(labels.names) and fold(name) not in map(fold, labels.names.values())
        else:
            is_empty = not any("occlusion" in arm.options["score"] for arm in self.plan.arms)
        if is_empty:
            self.warnings.append(
                f"No test label is in {self.plan.slice}, so there can be no verdict. Choose another `slice`."
            )


def check_tables(options: Options) -> None:
    for name in ("occlusion", "manifest"):
        if entry := options.get(name):
            with entry.blamed():
                read_metadata(**{name: entry.value})


def read_bench(entry: Entry) -> Json:
    with entry.blamed():
        try:
            cost_of_bench(bench := json.loads(read_text(entry.value)))
        except InputError:
            raise
        except (ValueError, LookupError, TypeError, AttributeError):
            raise entry.fault(f"{entry.value} is not what `skytile bench --json` prints.") from None
    return bench
