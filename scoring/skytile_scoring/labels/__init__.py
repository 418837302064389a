"""Label formats. Each is a module with `recognise` and `read`, and an entry of `FORMATS`."""

import re
from contextlib import suppress
from pathlib import Path

from skytile_edge.declaration import StrPath
from skytile_edge.errors import InputError
from skytile_edge.formats.text import read_text
from skytile_scoring.labels import coco, dota, mot, visdrone, xml_labels, yolo
from skytile_scoring.labels.labelset import LabelSet
from skytile_scoring.labels.textfiles import label_files, number_lines

# The first to recognise a path reads it.
FORMATS = (coco, xml_labels, dota, mot, visdrone, yolo)
_KITTI_LINE = re.compile(r"[^\W\d]\w*(,-?\d+(\.\d*)?){14,15}")
_EXPECTED = (
    "a YOLO folder or its data.yaml, a COCO .json, a VisDrone, DOTA or Pascal VOC folder, a CVAT .xml, "
    "or MOTChallenge tracks"
)


def read_labels(labels: StrPath) -> LabelSet:
    path = Path(labels)
    if not path.exists():
        raise InputError(f"{path} does not exist. --labels takes {_EXPECTED}.")
    if (file := _kitti_file(path)) and not xml_labels.recognise(path):
        raise InputError(
            f"{file} holds KITTI labels, a format that is not read. Convert it: --labels takes {_EXPECTED}."
        )
    for reader in FORMATS:
        if reader.recognise(path):
            return reader.read(path)
    raise InputError(f"{path} is in no known label format. --labels takes {_EXPECTED}.{_damage(path)}")


def _kitti_file(path: Path) -> Path | None:
    """They are named, so that no other reader gives wrong advice about them."""
    root, files = label_files(path)
    for file in files[:9]:
        with suppress(InputError):
            for line in read_text(root / file).split("\n", 5)[:5]:
                if _KITTI_LINE.fullmatch(re.sub(r"[\s,;|]+", ",", line.strip()[:400])):
                    return root / file
    return None


def _damage(path: Path) -> str:
    """One bad cell hides the format of a sequence's tracks, since they are all in one file."""
    try:
        if path.is_file() and path.suffix.lower() in (".txt", ".csv"):
            number_lines(path)
    except InputError as error:
        return f" If it is one of those, see {error}"
    return ""
