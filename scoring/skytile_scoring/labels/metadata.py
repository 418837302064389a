"""What the study's tables say of a frame beyond its boxes: its split, its height and its occlusion."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from skytile_edge.declaration import StrPath
from skytile_edge.errors import InputError
from skytile_edge.formats.predictions import Predictions
from skytile_edge.formats.spreadsheets import Row, read_sheet
from skytile_edge.phrases import some
from skytile_scoring.labels.labelset import LabelSet
from skytile_scoring.labels.pairing import SPLITS, fold, pair_frames, place_key, without_extension
from skytile_scoring.options import StrPaths, as_paths

ASSIGNMENT = "assignment.csv"
ASSIGNMENT_COLUMNS = ("split", "scene", "image", "flight", "family", "venue", "tof_cm", "boxes")
VERDICTS = ("NOT_OCCLUDED", "BYPASSED", "LIGHT", "OCCLUDED", "AMBIGUOUS")
NO_TOF_CM = 6553


@dataclass
class FrameMetadata:
    """By `place_key`."""

    verdicts: dict[str, dict[str, str]] = field(default_factory=dict)
    """For each target class, as `fold` spells it."""
    hidden: set[str] = field(default_factory=set)
    height_cm: dict[str, float] = field(default_factory=dict)


def frame_key(name: str) -> str:
    return fold(without_extension(name.replace("\\", "/").rpartition("/")[2]))


def listed_as(run: Predictions, keys: Iterable[str]) -> list[str]:
    """For each frame of a run, its key in a table, or "". Folders tell equal stems apart."""
    listed, found = sorted(keys), [""] * len(run.frames)
    for at, frame in pair_frames(run.frames, run.info.source, listed, "").items():
        found[frame] = listed[at]
    return found


def flight_of(name: str) -> str:
    """From `<flight>_f000012.jpg`; or else the frame's folder."""
    named = re.fullmatch(r"(.+)_f\d{6,}", without_extension(PurePosixPath(name).name))
    return named[1] if named else str(PurePosixPath(name).parent)


def read_metadata(occlusion: StrPaths = (), manifest: StrPaths = ()) -> FrameMetadata:
    metadata = FrameMetadata()
    for path in as_paths(occlusion):
        what = "an occlusion partition, a list of fully hidden frames or a release manifest"
        headers = ("image", "target", "verdict"), ("image", "fully_occluded"), ("image", "run_len")
        for row in read_sheet(path, what, *headers):
            if "verdict" in row.cells:
                _add_verdict(metadata, row)
            elif "run_len" in row.cells or row.flag("fully_occluded"):
                metadata.hidden.add(place_key(row["image"]))
    for path in as_paths(manifest):
        for row in read_manifest(path):
            if (height := height_of(row)) is not None:
                metadata.height_cm[place_key(row["image"])] = height
            if row.flag("fully_occluded"):
                metadata.hidden.add(place_key(row["image"]))
    return metadata


def read_manifest(path: Path) -> list[Row]:
    """A capture or release manifest. Every row gets `image` and `flight_key`, which S1's lacks."""
    rows = read_sheet(path, "a frames manifest", ("image", "flight_key"), ("stem", "frame_idx"))
    for row in rows:
        if not row["image"]:
            row.cells["image"] = f"{row['stem']}_f{row.number('frame_idx') or 0:06.0f}.jpg"
        row.cells["flight_key"] = row["flight_key"] or row["stem"] or flight_of(row["image"])
    return rows


def height_of(row: Row) -> float | None:
    """The aircraft's own `height_cm` is well under the truth, so `tof` comes first unless one was fused."""
    tof, height = row.number("tof_cm"), row.number("height_cm")
    return height if tof in (None, NO_TOF_CM) or (row["height_src"] and height is not None) else tof


def read_assignment(path: Path) -> list[Row]:
    """With each split spelled train, val or test. A family on two sides is refused."""
    rows = read_sheet(path, "an assignment", ("image", "split", "family"))
    split_of: dict[str, str] = {}
    for row in rows:
        if (split := SPLITS.get(row["split"].lower())) is None:
            raise row.fault(f"split is {row['split'][:40]!r}; expected train, val or test")
        row.cells["split"] = split
        if (other := split_of.setdefault(fold(row["family"]), split)) != split:
            raise InputError(
                f"{path}, line {row.line}: the family {row['family']} is in both {other} and {split}. Its "
                "frames are near copies, so one side would be scored on memory. Move it whole."
            )
    return rows


def frames_of_split(
    run: Predictions, labels: LabelSet, split: str, assignment: StrPath | None, first_frame: int | None
) -> list[int]:
    """Which frames of a run are in a split: by the assignment, or else by the folders of their labels."""
    if (wanted := SPLITS.get(split.strip().lower())) is None:
        raise InputError(f"--split is {split!r}. Give train, val or test.")
    if assignment:
        sides = defaultdict(set)
        for row in read_assignment(Path(assignment)):
            sides[place_key(row["image"])].add(row["split"])
        # A name that is on two sides stands for two frames, each in its side's folder.
        named = [
            (f"{side}/{key}" if len(each) > 1 else key, side) for key, each in sides.items() for side in each
        ]
        inside = {index for index, (_, side) in enumerate(named) if side == wanted}
        pairs = pair_frames(run.frames, run.info.source, [name for name, _ in named], "")
    else:
        root = Path(labels.folder).parts[-2:]
        inside = {
            index
            for index, name in enumerate(labels.frames)
            if wanted in (SPLITS.get(part.lower()) for part in (*root, *name.split("/")[:-1]))
        }
        pairs = pair_frames(run.frames, run.info.source, labels.frames, labels.folder, first_frame or 0)
    if not inside:
        fix = "" if assignment else f" Its labels are {some(labels.frames)}. Give --assignment {ASSIGNMENT}."
        raise InputError(f"{assignment or labels.path} has no frame in the split {wanted}.{fix}")
    frames = sorted(frame for index, frame in pairs.items() if index in inside)
    if not frames:
        raise InputError(f"{run.folder} holds no frame of the split {split}. Run the detector on that split.")
    return frames


def _add_verdict(metadata: FrameMetadata, row: Row) -> None:
    verdict = re.sub(r"[\s-]+", "_", row["verdict"].upper())
    if verdict not in VERDICTS:
        raise row.fault(f"verdict is {row['verdict'][:40]!r}; expected one of {', '.join(VERDICTS)}")
    known = metadata.verdicts.setdefault(place_key(row["image"]), {})
    if known.setdefault(fold(row["target"]), verdict) != verdict:
        raise row.fault(f"{row['image']} has the verdict {known[fold(row['target'])]} already")
