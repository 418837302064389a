"""Which files below a folder are photos to search."""

import os
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from skytile_edge.formats.files import natural
from skytile_edge.formats.ownership import read_stamps
from skytile_edge.formats.runlog import MANIFEST
from skytile_edge.phrases import some

_JPEG = (".jpg", ".jpeg", ".jpe", ".jfif")
SUFFIXES = frozenset((*_JPEG, ".png", ".bmp", ".tif", ".tiff", ".webp", ".gif", ".pgm", ".ppm", ".jp2"))
RAW = (
    ".heic",
    ".heif",
    ".avif",
    ".dng",
    ".raw",
    ".arw",
    ".cr2",
    ".cr3",
    ".nef",
    ".raf",
    ".rw2",
    ".orf",
    ".iiq",
)
VIDEO = (
    *(".mp4", ".m4v", ".mov", ".3gp", ".avi", ".mkv", ".webm", ".wmv", ".flv", ".mxf"),
    *(".mpg", ".mpeg", ".ts", ".mts", ".m2ts", ".h264", ".h265", ".hevc"),
)

# These are held against names in lower case.
_SYSTEM = re.compile(
    r"[.@].*|__macosx|lost\+found|lost\.dir|system volume information|[$#]recycle(\.bin)?|recycler"
)
_THUMBNAIL = re.compile(r"(^|/)_?(thumbs?|thumbnails?|thmbnl|thm|previews?)/")
_MASK_FOLDER = re.compile(
    r"(^|/)(labels?|masks?|annotations?|ann_dir|gt|ground_?truth|semantic|segment(ation\w*)?|depth)/"
)
_MAYBE_MASK_FOLDER = re.compile(
    r"(^|[/_ -])(label\w*|masks?|seg|segmentation\w*|annot\w*|visualizations|gt(fine|coarse)?)([_ -][^/]*)?/"
)
_SIDECAR = re.compile(r"[._-](mask|labels?|gt|seg|semseg|depth|thumb|thumbnail|thm|preview)$")
_UNSTAMPED_RUN = ("annotated/", "frames/", "masks/", "objects/")


@dataclass
class PhotoFolder:
    """Names are relative to `root`, with slashes, in natural order: a folder's files, then its folders."""

    root: Path
    photos: list[str] = field(default_factory=list)
    derived: list[str] = field(default_factory=list)
    """Thumbnails and label masks."""
    own: list[str] = field(default_factory=list)
    """The images that skytile wrote."""
    other_media: list[str] = field(default_factory=list)
    other: list[str] = field(default_factory=list)
    """Every other file; and the system's folders, which are not entered."""
    unreadable: list[str] = field(default_factory=list)
    """Folders, each with the reason."""

    def __fspath__(self) -> str:
        """As a source, it is its folder with only these photos."""
        return os.fspath(self.root)

    @property
    def warnings(self) -> list[str]:
        unread = "Videos are run one at a time, by their own names, and RAW or HEIC photos are not read."
        left_out = {
            "Some folders are unreadable.": self.unreadable,
            "Thumbnails and label masks are not searched.": self.derived,
            unread: self.other_media,
        }
        return [f"{why} Left out: {some(names)}" for why, names in left_out.items() if names]


def list_photos(root: Path) -> PhotoFolder:
    folder, images = PhotoFolder(root), list[str]()
    for name, is_own in _walk(folder, "", (), set()):
        if is_image(name):
            (folder.own if is_own else images).append(name)
        elif not is_own and name.lower().endswith(RAW + VIDEO):
            folder.other_media.append(name)
        else:
            folder.other.append(name)
    stems = {_stem(name) for name in images if not _may_be_mask(name.lower())}
    for name in images:
        (folder.derived if _is_derived(name.lower(), stems) else folder.photos).append(name)
    return folder


def is_image(name: str) -> bool:
    return os.path.splitext(name)[1].lower() in SUFFIXES  # noqa: PTH122 - Path is slow


def is_hidden(name: str) -> bool:
    return bool(_SYSTEM.fullmatch(name.rpartition("/")[2].lower()))


def _is_derived(name: str, photo_stems: Collection[str]) -> bool:
    """A folder's name alone makes no mask of a JPEG or a TIFF: cameras write those."""
    stem = _stem(name)
    if _THUMBNAIL.search(name) or (_MASK_FOLDER.search(name) and name.endswith((".png", ".bmp"))):
        return True
    if _may_be_mask(name) and stem in photo_stems:
        return True
    sidecar = _SIDECAR.search(stem)
    return sidecar is not None and stem[: sidecar.start()] in photo_stems


def _may_be_mask(name: str) -> bool:
    return not name.endswith(_JPEG) and bool(_MASK_FOLDER.search(name) or _MAYBE_MASK_FOLDER.search(name))


def _stem(name: str) -> str:
    return name.rpartition("/")[2].rpartition(".")[0].lower()


def _walk(
    folder: PhotoFolder, prefix: str, own: Collection[str], seen: set[Path]
) -> Iterator[tuple[str, bool]]:
    """Each file, and whether skytile wrote it. `own` has the files and folders known for that so far."""
    here = folder.root / prefix
    if here.resolve() in seen:
        return
    seen.add(here.resolve())
    try:
        entries = sorted(os.scandir(here), key=lambda entry: natural(entry.name))
    except OSError as error:
        if not prefix:
            raise
        folder.unreadable.append(f"{prefix} ({error.strerror})")
        return
    if written := _written_in(here, [entry.name for entry in entries], is_root=not prefix):
        own = {*own, *(prefix + name for name in written)}
    below = []
    for entry in entries:
        name = prefix + entry.name
        if is_hidden(entry.name):
            folder.other.append(name)
        elif _is_folder(entry):
            below.append(entry)
        else:
            yield name, name in own
    for entry in below:
        if entry.is_symlink() and here.resolve().is_relative_to(os.path.realpath(entry)):
            continue  # a link that leads back up
        inner = f"{prefix}{entry.name}/"
        yield from ((name, is_own or inner in own) for name, is_own in _walk(folder, inner, own, seen))


def _is_folder(entry: os.DirEntry[str]) -> bool:
    """A link to nothing, with no suffix, led to a folder: such as a card that is out."""
    if entry.is_symlink():
        return os.path.isdir(entry) or not ("." in entry.name or os.path.exists(entry))  # noqa: PTH110, PTH112
    return entry.is_dir()


def _written_in(folder: Path, names: list[str], is_root: bool) -> Collection[str]:
    """A data set that skytile made is searched when it is named as the source. A run's pictures never are."""
    stamps = [name for name in names if name.startswith(".skytile-") and (folder / name).is_file()]
    if is_root:
        stamps = [name for name in stamps if name == ".skytile-run"]
    if not stamps and MANIFEST in names:
        return _UNSTAMPED_RUN
    return [name for each in stamps for name in read_stamps(folder / each)]
