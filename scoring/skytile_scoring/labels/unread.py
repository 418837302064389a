"""KITTI labels are not read. They are named, so that no other reader gives wrong advice about them."""

import re
from contextlib import suppress
from pathlib import Path

from skytile_edge.errors import InputError
from skytile_scoring.labels.textfiles import label_files, read_text

_KITTI_LINE = re.compile(r"[^\W\d]\w*(,-?\d+(\.\d*)?){14,15}")


def name_format(path: Path) -> str | None:
    if not path.is_dir() and path.suffix.lower() != ".txt":
        return None
    root, files = label_files(path)
    for file in files[:9]:
        with suppress(InputError):
            for line in read_text(root / file).split("\n", 5)[:5]:
                if _KITTI_LINE.fullmatch(re.sub(r"[\s,;|]+", ",", line.strip()[:400])):
                    return f"{root / file} holds KITTI labels"
    return None
