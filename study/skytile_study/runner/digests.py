"""SHA-256 of a study's inputs. It is of their content alone, so it is the same on every machine."""

import hashlib
import json
from collections.abc import Iterable
from functools import cache
from importlib.metadata import version
from pathlib import Path

from skytile_edge.builtin import builtin_name
from skytile_edge.formats.bundle import MANIFEST, Bundle, sha256
from skytile_edge.sources.images import list_images
from skytile_scoring.labels.labelset import LabelSet
from skytile_scoring.labels.yolo_dataset import YAML_SUFFIXES, labels_beside, read_yaml
from skytile_study.training.images import training_images


def digest_of(value: object) -> str:
    return sha256(json.dumps(value, sort_keys=True).encode())


def file_digest(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def frames_of(source: Path) -> list[Path]:
    """The images that a run reads; or a video."""
    return [source / name for name in list_images(source).photos] if source.is_dir() else [source]


class Digests:
    """Each file is read once."""

    def __init__(self) -> None:
        self.of_file = cache(file_digest)
        self.inputs: dict[str, str] = {}
        """By path, all that a key was made of."""

    def of(self, path: Path) -> str:
        """A file, a bundle or a model's folder. A detector with no network changes with skytile."""
        if name := builtin_name(path):
            return self._noted(path, digest_of([name, version("skytile")]))
        if (path / MANIFEST).is_file():
            return self._noted(path, Bundle.open(path).hash)
        files = sorted(each for each in path.glob("[!.]*") if each.is_file())
        return self._noted(path, self._of_files(files, path) if path.is_dir() else self.of_file(path))

    def of_source(self, path: Path) -> str:
        """Frames are known by their names, so those count."""
        if path.is_dir():
            return self._noted(path, self._of_files(frames_of(path), path))
        return digest_of([path.name, self.of(path)])

    def of_labels(self, labels: LabelSet) -> str:
        """Those in many files are taken as they were read, without whatever else their folder holds."""
        if labels.path.is_file() and labels.path.suffix.lower() not in YAML_SUFFIXES:
            return self.of(labels.path)
        boxes = labels.boxes
        arrays = boxes.frame, boxes.xyxy, boxes.class_id, boxes.corners, boxes.track_id, labels.ignored
        digest = hashlib.sha256(digest_of([labels.frames, labels.names, sorted(labels.faults)]).encode())
        for array in (each for each in arrays if each is not None):
            digest.update(array.astype("<f8").tobytes())
        return self._noted(labels.path, digest.hexdigest(), "labels")

    def of_training(self, data: Path) -> str:
        """The classes, and the images and labels of train and val. The test split is no part of it."""
        sides = {}
        for split in ("train", "val"):
            images = training_images(data, split)
            texts = ((labels_beside(image) or image).with_suffix(".txt") for image in images)
            sides[split] = [
                (image.name, self.of_file(image), self.of_file(text) if text.is_file() else None)
                for image, text in zip(images, texts, strict=True)
            ]
        return self._noted(data, digest_of([read_yaml(data)["names"], sides]), "train and val")

    def _of_files(self, files: Iterable[Path], root: Path) -> str:
        return digest_of([(path.relative_to(root).as_posix(), self.of_file(path)) for path in files])

    def _noted(self, path: Path, digest: str, part: str = "") -> str:
        self.inputs[f"{path} ({part})" if part else str(path)] = digest
        return digest
