"""Still images: one file, or a folder of them."""

import errno
import os
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from skytile_edge.errors import DamagedSourceError, InputError, gist
from skytile_edge.formats.recorded import recorded_run
from skytile_edge.frame import Frame
from skytile_edge.phrases import some
from skytile_edge.sizes import Range
from skytile_edge.sources.image_files import read_pixels
from skytile_edge.sources.photo_folder import SUFFIXES, PhotoFolder, is_image, list_photos
from skytile_edge.sources.signature import signature
from skytile_edge.sources.source import Bookmark, Frames, FrameSource
from skytile_edge.tiling.pixels import stretched_bgr
from skytile_edge.tiling.stretch import Stretch


def open_images(
    path: Path | PhotoFolder,
    max_images: int | None = None,
    stretch: Range | None = None,
    done: Bookmark | None = None,
) -> FrameSource:
    """With `max_images`, only that many images are read, spread over the folder."""
    folder = list_images(path)
    names = folder.photos
    if max_images is not None and max_images < len(names):
        names = [names[index] for index in np.linspace(0, len(names) - 1, max_images).round().astype(int)]
    first = done.frames if done else 0
    if done:
        names = [name for name in names if name not in done.photos]
    frames = _read_all(folder, names, Stretch(stretch, last=done.stretch if done else None), done)
    return FrameSource(
        os.fspath(path), frames, first + len(names), is_stills=True, is_on_disk=True, warnings=folder.warnings
    )


def list_images(path: Path | PhotoFolder) -> PhotoFolder:
    """Of one file, or of a folder. Raises if it has no photos."""
    if isinstance(path, PhotoFolder):
        return path
    if path.is_file():
        return PhotoFolder(path.parent, [path.name])
    folder = list_photos(path)
    if folder.photos:
        return folder
    hint = ""
    if folder.unreadable:
        hint = f" Unreadable: {some(folder.unreadable)}."
    elif folder.other_media:
        hint = f" Give a video by its own name, such as {path / folder.other_media[0]}."
    elif passed_over := folder.own + folder.derived:
        hint = (
            " Thumbnails, label masks and skytile's own pictures do not count. To search those, give their "
            f"folder, such as {(path / passed_over[0]).parent}."
        )
    raise InputError(f"{path} holds no images ({', '.join(sorted(SUFFIXES))}).{hint}")


def is_stills(source: Path) -> bool:
    is_folder = os.path.isdir(source)  # noqa: PTH112 - Path raises on a long pipeline
    return not recorded_run(source) if is_folder else is_image(source.name)


def _read_all(folder: PhotoFolder, names: Sequence[str], stretch: Stretch, done: Bookmark | None) -> Frames:
    """A few broken files do not spoil a run. One that the disk withheld does: it has yet to be searched."""
    first, lost, last_t = (done.frames, done.damaged, done.t) if done else (0, 0, 0.0)
    start, searched, count = time.monotonic() - last_t, first - lost, first + len(names)
    problem = withheld = ""
    for index, name in enumerate(names, first):
        t = time.monotonic() - start if index else 0.0
        try:
            pixels = read_pixels(folder.root / name)
            image, applied = stretched_bgr(pixels, stretch)
            frame = Frame(index, name, t, image, stretch=applied, is_timed=False, signature=signature(pixels))
            searched += 1
        except Exception as error:  # the decoders raise many kinds on a damaged file
            problem = gist(error)
            if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
                if _is_gone(folder.root):
                    withheld = "the folder has gone, as when a card is pulled out"
                    break
                withheld = withheld or f"{name}: {error.strerror}"
            frame = Frame(index, name, t, None, "unreadable", error=problem)
        yield frame
    if not searched:
        where = folder.root / names[0] if len(names) == 1 else folder.root
        raise DamagedSourceError(f"No image could be read from {where}: {withheld or problem}")
    faults = []
    if withheld or searched * 2 < count:
        faults.append(
            f"{count - searched} of the {count} photos in {folder.root} were unreadable, and were "
            f"not searched ({withheld or problem})."
        )
    if folder.unreadable:
        faults.append(
            f"{folder.root} has unreadable folders, whose photos were not searched: "
            f"{some(folder.unreadable)}."
        )
    if faults:
        raise DamagedSourceError(" ".join(faults))


def _is_gone(folder: Path) -> bool:
    """A card's mount point may stay behind, empty."""
    try:
        return not any(folder.iterdir())
    except OSError:
        return True
