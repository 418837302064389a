"""Label formats. Each is a module with `recognise` and `read`, and a line of `FORMATS`."""

import os
from pathlib import Path

from skytile_edge.errors import InputError
from skytile_scoring.labels import coco, dota, mot, unread, visdrone, xml_labels, yolo
from skytile_scoring.labels.labelset import LabelSet
from skytile_scoring.labels.textfiles import number_lines

# The first to recognise a path reads it.
FORMATS = (
    (coco.recognise, coco.read),
    (xml_labels.recognise, xml_labels.read),
    (dota.recognise, dota.read),
    (mot.recognise, mot.read),
    (visdrone.recognise, visdrone.read),
    (yolo.recognise, yolo.read),
)
_EXPECTED = (
    "a YOLO folder or its data.yaml, a COCO .json, a VisDrone, DOTA or Pascal VOC folder, a CVAT .xml, "
    "or MOTChallenge tracks"
)


def read_labels(labels: str | os.PathLike[str]) -> LabelSet:
    path = Path(labels)
    if not path.exists():
        raise InputError(f"{path} does not exist. --labels takes {_EXPECTED}.")
    if (other := unread.name_format(path)) and not xml_labels.recognise(path):
        raise InputError(f"{other}, a format that is not read. Convert it: --labels takes {_EXPECTED}.")
    for recognise, read in FORMATS:
        if recognise(path):
            return read(path)
    raise InputError(f"{path} is in no known label format. --labels takes {_EXPECTED}.{_damage(path)}")


def _damage(path: Path) -> str:
    """One bad cell hides the format of a sequence's tracks, since they are all in one file."""
    try:
        if path.is_file() and path.suffix.lower() in (".txt", ".csv"):
            number_lines(path)
    except InputError as error:
        return f" If it is one of those, see {error}"
    return ""
