"""Walks a card, and sorts it: each file is to be searched, or goes with one that is, or has a reason."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from skytile_edge.errors import PROGRESS, InputError, gist
from skytile_edge.formats.recorded import recorded_run
from skytile_edge.phrases import counted, some
from skytile_edge.sources.photo_folder import RAW, VIDEO, PhotoFolder, is_hidden, is_image, list_photos
from skytile_ground.pose.footage import unix_time
from skytile_ground.pose.logs import READERS
from skytile_ground.search.media import Media, NotSearchedError, read_photo, read_video

MAX_FILES, MOST_IN_A_RUN = 200_000, 1000
_NEW_FLIGHT_S = 600
_PREVIEWS = ".lrf", ".lrv", ".thm", ".scr"
_SPHERES, _PREVIEW_BYTES = (".insv", ".insp", ".osv", ".360"), 2 << 20
_PANORAMA = re.compile(r"(^|/)(panorama/|pano_?\d+\.)")
_SCREEN = re.compile(r"\d_s(_[^/]*)?\.\w+$")
_CAMERA_LETTER = re.compile(r"(?<=\d)_[a-z](?=(_[^/]*)?$)")


@dataclass
class Card:
    root: Path
    media: list[Media] = field(default_factory=list)
    logs: list[str] = field(default_factory=list)
    """The files that may be flight logs."""
    reasons: dict[str, str] = field(default_factory=dict)
    """Why each other file is not searched."""
    lost: list[str] = field(default_factory=list)
    """Those of them that may show ground which no other file does."""

    @property
    def warnings(self) -> list[str]:
        reasons = (f"{name} ({self.reasons[name]})" for name in self.lost)
        return [f"Not searched: {counted(len(self.lost), 'file')}: {some(reasons)}."] if self.lost else []

    def lose(self, name: str, why: str) -> None:
        self.reasons[name] = why
        self.lost.append(name)


def read_card(path: Path) -> Card:
    """Of a folder, or of one file."""
    if not os.path.exists(path):  # noqa: PTH110 - Path raises on a name that is too long
        raise InputError(f"{path} does not exist. Give the card, or a folder of photos and videos.")
    folder = list_photos(path) if path.is_dir() else PhotoFolder(path.parent, other=[path.name])
    names = [*folder.photos, *folder.other_media, *folder.other]
    if len(names) > MAX_FILES:
        raise InputError(f"{path} has over {MAX_FILES} files, which is the limit. Give the card alone.")
    card = Card(folder.root)
    card.reasons |= dict.fromkeys(folder.derived, "a thumbnail, a preview or a label mask")
    for name in folder.derived:
        with suppress(OSError):
            if (card.root / name).stat().st_size > _PREVIEW_BYTES:
                card.lose(name, "named as a preview is, but large. To search it, give its folder as the card")
    card.reasons |= dict.fromkeys(folder.own, "skytile wrote it")
    for each in folder.unreadable:
        name, _, why = each.rpartition(" (")
        card.lose(name, f"the folder cannot be read: {why[:-1]}")
    pictured = {_stem(name) for name in names if is_image(name) or name.lower().endswith(VIDEO)}
    of_cameras = {_CAMERA_LETTER.sub("", stem) for stem in pictured if not _SCREEN.search(f"{stem}.x")}
    wanted = [name for name in names if _is_wanted(card, name, pictured, of_cameras)]
    with ThreadPoolExecutor(2) as pool:
        for at, (name, found) in enumerate(
            zip(wanted, pool.map(lambda name: _read(card.root, name), wanted), strict=True)
        ):
            if at:
                PROGRESS.info(f"Sorting file {at + 1} of {len(wanted)}")
            if isinstance(found, Media):
                card.media.append(found)
            else:
                card.lose(name, found)
    card.media = list(_agreed(card.media))
    return card


def in_runs(media: Iterable[Media]) -> Iterator[list[Media]]:
    """A video or a mosaic alone; and the photos that each camera took in one flight."""
    cameras = defaultdict[object, list[Media]](list)
    for each in media:
        folder = "" if each.taken else PurePosixPath(each.name).parent
        key = each.root, each.camera, each.model, each.size if each.model else None, folder
        cameras[key if each.kind == "photos" else each].append(each)
    for own in cameras.values():
        own.sort(key=lambda each: unix_time(each.taken) or 0)
        times = [unix_time(each.taken) or 0 for each in own]
        starts = [at for at in range(len(own)) if not at or times[at] - times[at - 1] > _NEW_FLIGHT_S]
        for start, end in zip(starts, [*starts[1:], len(own)], strict=True):
            step = -((start - end) // -((start - end) // MOST_IN_A_RUN))
            yield from (own[at : min(at + step, end)] for at in range(start, end, step))


def _is_wanted(card: Card, name: str, pictured: set[str], of_cameras: set[str]) -> bool:
    """If it is not, the card is given the reason."""
    lower, stem, why = name.lower(), _stem(name), "not a photo, a video or a flight log"
    if is_hidden(name):
        why = "hidden, or the system's own"
    elif lower.endswith(_PREVIEWS):
        why = "a preview"
    elif lower.endswith(".srt"):
        why = "read with its video" if stem in pictured else "subtitles with no video of their name"
    elif lower.endswith(RAW) and stem not in pictured:
        card.lose(name, "RAW and HEIC are not read: set the camera to JPEG, or convert it")
        return False
    elif lower.endswith(_SPHERES):
        card.lose(name, "a 360° camera's own form is not read: export it as MP4 or JPEG")
        return False
    elif lower.endswith(".mkv") and (run := recorded_run((card.root / name).parent)):
        card.lose(name, f"recorded on board: give {run} to `skytile objects`, or to `skytile run`")
        return False
    elif lower.endswith(RAW):
        why = "its JPEG is searched"
    elif lower.endswith((*READERS, ".csv")):
        card.logs.append(name)
        why = "no picture here needs it as a flight log, or it fits none"
    elif is_image(name) or lower.endswith(VIDEO):
        if _PANORAMA.search(lower) and "/" in name:
            why = "a part of a panorama. To search those, give their folder as the card"
        elif _SCREEN.search(lower) and _CAMERA_LETTER.sub("", stem) in of_cameras:
            why = "the screen's copy of another camera's picture"
        else:
            return True
    card.reasons[name] = why
    return False


def _stem(name: str) -> str:
    return name.rpartition(".")[0].lower()


def _read(root: Path, name: str) -> Media | str:
    try:
        return (read_photo if is_image(name) else read_video)(root, name)
    except NotSearchedError as error:
        return str(error)
    except Exception as error:  # the decoders raise many kinds on a damaged file
        return "it cannot be read: " + gist(error).replace(f"{root}{os.sep}", "").rstrip(".")


def _agreed(media: list[Media]) -> Iterator[Media]:
    """A colour camera's picture of snow or fog may be all grey. Its others in that folder show what it is."""

    def series(each: Media) -> object:
        return re.sub(r"\d+", "", each.name), each.model, each.size

    in_colour = {series(each): each.camera for each in media if each.model and each.camera != "thermal"}
    for each in media:
        is_grey = each.camera == "thermal" and not each.is_stated and series(each) in in_colour
        yield replace(each, camera=in_colour[series(each)]) if is_grey else each
