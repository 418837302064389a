"""Which labelled frame is which frame of the run: by stem, with folders to tell equal stems apart."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache

from skytile_edge.errors import InputError
from skytile_edge.phrases import some

Folders = tuple[str, ...]

# These say what a folder holds, not which frames, so images/val, labels/val and val/labels are one place.
_KIND_FOLDERS = {
    "",
    ".",
    "images",
    "labels",
    "labeltxt",
    "annfiles",
    "annotations",
    "sequences",
    "obj_train_data",
    "gt",
    "img1",
}
SPLITS = {"train": "train", "val": "val", "valid": "val", "validation": "val", "test": "test"}
_EXTENSION = re.compile(
    r"\.(txt|xml|jpe?g|jp2|png|bmp|tiff?|webp|p[bgpn]m|gif|avif|heic|dng|mpo)$", re.IGNORECASE
)
_VIDEO_FRAME = re.compile(r"(.+)_f(\d{6,})")
_NUMBERED_FRAME = re.compile(r"frame[_-]?(\d{1,12})")
# Roboflow's a_jpg.rf.<hash>, and Label Studio's <hash>-a.
_RENAMED = re.compile(r"(.+?)(?:_(?:jpe?g|png|bmp|tiff?|webp))?\.rf\.[0-9a-z]{16,32}|[0-9a-f]{8}(?:-|__)(.+)")


def fold(text: str) -> str:
    """The spelling under which names are compared: macOS decomposes accents, and Windows ignores case."""
    return unicodedata.normalize("NFC", text).casefold()


def without_extension(name: str) -> str:
    return _EXTENSION.sub("", name)


@lru_cache(maxsize=1024)
def _folders(path: str) -> Folders:
    parts = fold(path).replace("\\", "/").split("/")
    return tuple(SPLITS.get(part, part) for part in parts if part not in _KIND_FOLDERS)


class _Side:
    """The names of one side, taken apart."""

    def __init__(self, names: Sequence[str], root: str) -> None:
        self.names = names
        self.stems = [fold(without_extension(name.rpartition("/")[2])) for name in names]
        self.own = [_folders(name.rpartition("/")[0]) for name in names]
        self.root = _folders(root)

    def keys(self, other: "_Side") -> dict[int, Hashable]:
        """Each name's stem, with as much of the end of its folder path as the other side has too."""
        theirs = {end for own in set(other.own) for end in _ends(other.root + own)}
        shared = {own: next(end for end in _ends(self.root + own) if end in theirs) for own in set(self.own)}
        return {
            i: (shared[own], stem) for i, (own, stem) in enumerate(zip(self.own, self.stems, strict=True))
        }

    def numbers(self) -> dict[int, int]:
        """By index, of the names that are `frame_0001` and the like."""
        matches = enumerate(map(_NUMBERED_FRAME.fullmatch, self.stems))
        return {index: int(named[1]) for index, named in matches if named}

    def file(self, i: int) -> str:
        return unicodedata.normalize("NFC", self.names[i].rpartition("/")[2])


def _ends(folders: Folders) -> Iterator[Folders]:
    return (folders[start:] for start in range(len(folders) + 1))


def pair_frames(
    frames: Sequence[str], source: str, labelled: Sequence[str], folder: str, first_frame: int = 0
) -> dict[int, int]:
    """For each index into `labelled` that the run holds, the index into `frames`.

    `source` and `folder` are what the two lists are relative to. `first_frame` is the number that labels
    such as `frame_0001` give a video's first frame.
    """
    run, labels = _Side(frames, source), _Side(labelled, folder)
    _undo_renaming(run, labels)
    pairs = _pair(run, labels)
    if not pairs and _rename_as_video_frames(run, labels, first_frame):
        return _pair(run, labels)
    return pairs


def pair_by_number(indices: Sequence[int], source: str, labelled: Sequence[str]) -> dict[int, int]:
    """As `pair_frames`, for sequences whose frames are known only by their numbers from 1."""
    labels = _Side(labelled, "")
    sequences = set(labels.own)
    if len(sequences) > 1:
        place = _folders(source.rpartition(".")[0]) + _folders(source)
        sequences = {own for own in sequences if own and own[-1] in place}
    if len(sequences) != 1 and labelled:
        raise InputError(
            f"The labels hold several sequences, and the run's source, {source}, is not named after one of "
            "them. Give --labels that sequence's own file."
        )
    position = {index + 1: at for at, index in enumerate(indices)}
    numbered = (
        (j, stem) for j, stem in enumerate(labels.stems) if labels.own[j] in sequences and stem.isdecimal()
    )
    return {j: position[int(stem)] for j, stem in numbered if int(stem) in position}


def could_pair(labelled: Sequence[str]) -> Callable[[str, int], bool]:
    """A quick test, on a frame's name and index, that passes every frame that may have labels."""
    stems = set(_Side(labelled, "").stems)
    numbers = set(frame_numbers(labelled))
    originals = set(map(_original, stems))

    def passes(name: str, index: int) -> bool:
        (stem,) = _Side([name], "").stems
        return stem in stems or _loosely(stem) in originals or index in numbers

    return passes


def frame_numbers(labelled: Sequence[str]) -> list[int]:
    """Of the labels that are called `frame_0001` and the like."""
    likely = [name for name in labelled if "rame" in name.lower()]
    return list(_Side(likely, "").numbers().values())


def place_key(name: str) -> str:
    """One spelling of a frame's folders and stem."""
    folder, _, file = name.replace("\\", "/").rpartition("/")
    return "/".join((*_folders(folder), fold(without_extension(file))))


def _loosely(stem: str) -> str:
    """The tools also replace spaces and dots, or drop brackets."""
    return re.sub(r"[\W_]+", "-", stem).strip("-")


def _original(stem: str) -> str | None:
    named = _RENAMED.fullmatch(stem)
    return _loosely(named[1] or named[2]) if named else None


def _undo_renaming(run: _Side, labels: _Side) -> None:
    """Give labels that a labelling tool renamed the stems of their frames."""
    present = set(run.stems)
    renamed = {
        j: name for j, stem in enumerate(labels.stems) if stem not in present and (name := _original(stem))
    }
    if not renamed:
        return
    stems_of = defaultdict(list)
    for stem in present:
        stems_of[_loosely(stem)].append(stem)
    for j, name in renamed.items():
        if len(stems_of[name]) > 1:
            raise InputError(f"{labels.names[j]} may label any of {some(sorted(stems_of[name]))}. Rename it.")
        labels.stems[j] = next(iter(stems_of[name]), labels.stems[j])


def _pair(run: _Side, labels: _Side) -> dict[int, int]:
    pairs: dict[int, int] = {}
    for frames, files in _groups(run.keys(labels), labels.keys(run)):
        pairs.update(_settle(run, labels, frames, files))

    # A flat folder on one side says nothing against subfolders on the other.
    paired = set(pairs.values())
    left_frames = {i: stem for i, stem in enumerate(run.stems) if i not in paired}
    left_files = {j: stem for j, stem in enumerate(labels.stems) if j not in pairs}
    for frames, files in _groups(left_frames, left_files):
        if flat := [j for j in files if not labels.own[j]]:
            pairs.update(_settle(run, labels, frames, flat))

    def other_split(i: int, j: int) -> bool:
        ends = {run.own[i][-1:], (labels.root + labels.own[j])[-1:]}
        return len(ends) == 2 and all(end and end[0] in SPLITS for end in ends)

    return {j: i for j, i in pairs.items() if not (run.own[i] and other_split(i, j))}


def _groups(a: Mapping[int, Hashable], b: Mapping[int, Hashable]) -> Iterable[tuple[list[int], list[int]]]:
    """The indices of both sides for each key that both have."""
    groups: dict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for j, key in b.items():
        groups[key][1].append(j)
    for i, key in a.items():
        if key in groups:
            groups[key][0].append(i)
    return (group for group in groups.values() if group[0])


def _settle(run: _Side, labels: _Side, frames: list[int], files: list[int]) -> dict[int, int]:
    """Pair names that stem and folder do not tell apart, by their extension or their letter case."""
    if len(frames) == len(files) == 1:
        return {files[0]: frames[0]}
    for spell in (str, without_extension):
        groups = list(
            _groups({i: spell(run.file(i)) for i in frames}, {j: spell(labels.file(j)) for j in files})
        )
        if len(groups) == min(len(frames), len(files)) and all(len(a) == len(b) == 1 for a, b in groups):
            return {b[0]: a[0] for a, b in groups}
    raise InputError(
        "It is ambiguous which labels belong to which frame: "
        f"the run has {some(run.names[i] for i in frames)}, "
        f"and the labels have {some(labels.names[j] for j in files)}. Give --labels the one split that was "
        "run, lay the labels out in the same folders as the images, or rename one of them."
    )


def _rename_as_video_frames(run: _Side, labels: _Side, first_frame: int) -> bool:
    """Give labels called `frame_000012`, as CVAT exports them, the names of the run's video frames."""
    videos = {named[1] for stem in run.stems if (named := _VIDEO_FRAME.fullmatch(stem))}
    numbered = labels.numbers()
    if not videos or not numbered:
        return False
    video_of = {
        own: next((part for part in reversed(labels.root + own) if part in videos), None)
        for own in {labels.own[j] for j in numbered}
    }
    if not any(video_of.values()):
        if len(videos) > 1 or len(video_of) > 1:
            raise InputError(
                f"It is ambiguous which video labels such as {some(labels.names[j] for j in numbered)} "
                f"belong to: the run has {some(sorted(videos))}. Put each video's labels in a folder named "
                "after it."
            )
        video_of = dict.fromkeys(video_of, videos.pop())
    for j, index in numbered.items():
        if video := video_of[labels.own[j]]:
            labels.stems[j], labels.own[j] = f"{video}_f{index - first_frame:06d}", ()
    return True
