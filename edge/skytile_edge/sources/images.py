"""Still images: one file, or a folder of them."""

import math
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from skytile_edge.errors import DamagedSourceError, InputError, gist
from skytile_edge.formats.files import natural
from skytile_edge.formats.runlog import MANIFEST
from skytile_edge.frame import Frame
from skytile_edge.sources.image_files import read_pixels
from skytile_edge.sources.signature import signature
from skytile_edge.sources.source import Frames, FrameSource
from skytile_edge.tiling.pixels import stretched_bgr
from skytile_edge.tiling.stretch import Range, Stretch

SUFFIXES = frozenset(
    {
        ".jpg",
        ".jpeg",
        ".jpe",
        ".jfif",
        ".png",
        ".bmp",
        ".tif",
        ".tiff",
        ".webp",
        ".gif",
        ".pgm",
        ".ppm",
        ".jp2",
    }
)
_UNREAD_MEDIA = frozenset({".heic", ".heif", ".dng", ".raw", ".mp4", ".mov", ".avi", ".mkv", ".h264"})
_CARD_DEPTH, _NAMED = 3, 3  # as in DCIM/100MEDIA/PANORAMA


def open_images(path: Path, max_images: int | None = None, stretch: Range | None = None) -> FrameSource:
    """With `max_images`, only that many images are read, spread over the folder."""
    stills = partial(FrameSource, str(path), is_stills=True, is_on_disk=True)
    if path.is_file():
        return stills(_read_all(path.parent, [path], Stretch(stretch)), count=1)
    images, left_out = list_images(path)
    if max_images is not None and max_images < len(images):
        images = [images[index] for index in np.linspace(0, len(images) - 1, max_images).round().astype(int)]
    frames = _read_all(path, images, Stretch(stretch))
    return stills(frames, count=len(images), notes=_notes(path, left_out))


def list_images(path: Path) -> tuple[list[Path], list[Path]]:
    """Those that are read of a folder, and what a user might have expected to be read too."""
    files, folders = _entries(path)
    if has_own := any(map(_is_image, files)):
        folders = list(filter(_holds_media, folders))
    else:
        files += _files_below(folders, {path.resolve()})
    images = list(filter(_is_image, files))
    left_out = [entry for entry in files if entry.suffix.lower() in _UNREAD_MEDIA] + folders * has_own
    if not images:
        hint = f" Give a video by its own name, such as {left_out[0]}." if left_out else ""
        raise InputError(f"{path} holds no images ({', '.join(sorted(SUFFIXES))}).{hint}")
    return images, left_out


def _notes(path: Path, left_out: Sequence[Path]) -> list[str]:
    kinds = {
        f"Only the images directly in {path} are read, and not its folders.": True,
        "Videos are run one at a time, by their own names, and RAW or HEIC photos are not read.": False,
    }
    notes = []
    for text, is_folder in kinds.items():
        if names := [each.relative_to(path).as_posix() for each in left_out if each.is_dir() == is_folder]:
            rest = f" and {len(names) - _NAMED} more" * (len(names) > _NAMED)
            notes.append(f"{text} Left out: {', '.join(names[:_NAMED])}{rest}")
    return notes


def _read_all(root: Path, paths: Sequence[Path], stretch: Stretch) -> Frames:
    start, any_read, problem = time.monotonic(), False, ""
    for index, path in enumerate(paths):
        name, t = path.relative_to(root).as_posix(), time.monotonic() - start if index else 0.0
        try:
            image, applied = stretched_bgr(pixels := read_pixels(path), stretch)
            frame = Frame(index, name, t, image, stretch=applied, is_timed=False, signature=signature(pixels))
            any_read = True
        except Exception as error:  # the decoders raise many kinds on a damaged file
            problem = gist(error)
            frame = Frame(index, name, t, None, "unreadable", error=problem)
        yield frame
    if not any_read:
        raise DamagedSourceError(
            f"No image could be read from {paths[0] if len(paths) == 1 else root}: {problem}"
        )


def is_stills(source: Path) -> bool:
    return os.path.isdir(source) or _is_image(source)  # noqa: PTH112 - Path raises on a long pipeline


def _is_image(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def _holds_media(folder: Path) -> bool:
    with suppress(PermissionError):  # such as a card's lost+found
        files = _files_below([folder], set(), _CARD_DEPTH)
        return any(path.suffix.lower() in SUFFIXES | _UNREAD_MEDIA for path in files)
    return False


def _entries(folder: Path) -> tuple[list[Path], list[Path]]:
    """Files and subfolders in natural order, less hidden ones, archive litter and earlier runs' output."""
    files, folders = [], []
    for entry in sorted(folder.iterdir(), key=lambda path: natural(path.name)):
        if entry.name.startswith((".", "@")) or entry.name == "__MACOSX":
            continue
        if not entry.is_dir():
            files.append(entry)
        elif not (entry / MANIFEST).exists():
            folders.append(entry)
    return files, folders


def _files_below(folders: Sequence[Path], seen: set[Path], depth: float = math.inf) -> Iterator[Path]:
    for folder in folders if depth else ():
        if folder.resolve() not in seen:  # a link may lead back up
            seen.add(folder.resolve())
            files, below = _entries(folder)
            yield from files
            yield from _files_below(below, seen, depth - 1)
