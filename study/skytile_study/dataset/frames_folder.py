"""A data set's folder, which people label in while flights are added to it and sampled again."""

import re
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any

from skytile_edge.errors import InputError
from skytile_edge.formats.output import Output
from skytile_edge.formats.spreadsheets import to_csv
from skytile_edge.formats.text import read_text
from skytile_scoring.labels.coco import MAX_JSON_BYTES
from skytile_scoring.labels.metadata import frame_key, read_manifest
from skytile_scoring.labels.pairing import fold
from skytile_scoring.labels.textfiles import files_under
from skytile_study.dataset.yolo_folder import data_yaml

MANIFEST, IMAGES, TRUE_LABELS, PROPOSED = "frames_manifest.csv", "images", "labels", "proposed"
PROPOSALS = f"{PROPOSED}/labels/train"
_PROPOSAL_INDEX = (f"{PROPOSED}/train.txt", f"{PROPOSED}/data.yaml")
_CLASSES = "classes.txt"

Record = dict[str, Any]


class FramesFolder:
    def __init__(self, output: Output, columns: Sequence[str]) -> None:
        self.output, self.folder, self._columns = output, output.folder, columns
        manifest = self.folder / MANIFEST
        self._rows: list[Record] = [row.cells for row in read_manifest(manifest)] if manifest.exists() else []
        self.flights = {fold(row["flight_key"]) for row in self._rows}
        self.warnings: list[str] = []

    def check(self, flights: Sequence[str], proposes: bool) -> None:
        """Raise if a file of the user's has a name that these flights may need."""
        new = "|".join(re.escape(name) for name in flights if fold(name) not in self.flights)
        places = {IMAGES: "jpg"}
        if proposes:
            places[PROPOSALS] = "txt"
            self.output.check(_PROPOSAL_INDEX, force=True)
        for folder, suffix in places.items():
            names = [path.name for path in (self.folder / folder).glob("*")] if new else []
            taken = [name for name in names if re.fullmatch(rf"({new})_f\d{{6,}}\.{suffix}", name)]
            self.output.check((f"{folder}/{name}" for name in taken), force=True)

    def offer(self, name: str, data: bytes) -> bool:
        """Write it, unless the user's own version is there."""
        if is_free := not self.output.is_foreign(name):
            self.output.append(name, data)
        return is_free

    def name_classes(self, folder: str, names: Sequence[str]) -> None:
        path = self.folder / folder / _CLASSES
        if not path.exists():
            self.output.append(f"{folder}/{_CLASSES}", "".join(f"{name}\n" for name in names).encode())
        elif read_text(path).split("\n")[: len(names)] != list(names):
            raise InputError(f"{path} names other classes than {', '.join(names)}. Choose another --out.")

    def set_flight(self, flight: str, rows: list[Record]) -> None:
        """The flight's earlier frames go, but for those that somebody has worked on."""
        earlier = {row["image"]: row for row in self._rows if fold(row["flight_key"]) == fold(flight)}
        worked_on = self._worked_on(flight) if earlier else set()
        kept = {name: row for name, row in earlier.items() if frame_key(name) in worked_on}
        own = {
            name: {k: v for k, v in row.items() if k not in self._columns} for name, row in earlier.items()
        }
        # A column of the user's, such as `family`, holds for the new frames if it held for all the old.
        common = dict(set.intersection(*(set(cells.items()) for cells in own.values()))) if own else {}
        new = {row["image"]: own.get(row["image"], common) | row for row in rows} | kept
        self._rows = [row for row in self._rows if row["image"] not in earlier]
        self._rows += [new[name] for name in sorted(new)]
        self._write_manifest()
        self.output.remove(file for name in earlier.keys() - new.keys() for file in _files_of(name))
        if kept:
            self.warnings.append(
                f"Kept {len(kept)} earlier frames of {flight} as they were: you labelled or changed them."
            )

    def index_proposals(self, class_names: Sequence[str], comment: str) -> None:
        stems = sorted(path.stem for path in (self.folder / PROPOSALS).glob("*_f[0-9]*.txt"))
        listed, described = _PROPOSAL_INDEX
        self.output.append(listed, "".join(f"data/images/train/{stem}.jpg\n" for stem in stems).encode())
        self.output.append(described, data_yaml({"train": "train.txt"}, class_names, comment))

    def _worked_on(self, flight: str) -> set[str]:
        """The frames that a file of the user's is named after, or that their COCO or CVAT labels name."""
        keys, frame = set(), re.compile(rf"{re.escape(flight)}_f\d{{6,}}", re.IGNORECASE)
        for name in files_under(self.folder):
            if name.lower().endswith((".json", ".xml")):
                keys.update(frame.findall(read_text(self.folder / name, MAX_JSON_BYTES)))
            if (named := frame.search(name)) and self.output.is_foreign(name):
                keys.add(named[0])
        return set(map(fold, keys))

    def _write_manifest(self) -> None:
        if self.output.is_foreign(MANIFEST):
            copies = (self.folder / f"{MANIFEST}.{number}.bak" for number in count(1))
            copy = next(path for path in copies if not path.exists())
            copy.write_bytes((self.folder / MANIFEST).read_bytes())
            self.output.seal([MANIFEST])
            self.warnings.append(
                f"{MANIFEST} may hold your edits. Its rows carry over, and it is kept as {copy}."
            )
        columns = dict.fromkeys([*self._columns, *(column for row in self._rows for column in row)])
        self.output.append(MANIFEST, to_csv(list(columns), self._rows))


def _files_of(image: str) -> tuple[str, str, str]:
    """The image, its proposal and its simulated labels."""
    name = Path(image)
    return f"{IMAGES}/{name.name}", f"{PROPOSALS}/{name.stem}.txt", f"{TRUE_LABELS}/{name.stem}.txt"
