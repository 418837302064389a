"""What a search costs beside its decoding and detecting, and as it grows.

python -m benchmarks.search PHOTOS SCRATCH [photos|video|grown|many]...

PHOTOS is a folder with four real photos of 4000 px, which are laid side by side as the ground. The cards
are drawn once, and kept in SCRATCH.
"""

import shutil
import sys
from collections.abc import Callable
from datetime import datetime, timedelta
from pathlib import Path

import cv2
import numpy as np

from benchmarks.cards import Sortie, in_lanes, meadow
from benchmarks.command import Took, measure
from benchmarks.plain_video import Leg, PlainVideo
from skytile_edge.boxes import Floats, Image

_TWELVE_MP, _PX_A_M, _LEGS = (4000, 3000), 69.0, (Leg(14, 8), Leg(4, 4, 22.5), Leg(12, 8))


def town(photos: Path) -> Image:
    a, b, c, d = (cv2.imread(str(path)) for path in sorted(photos.glob("*.JPG"))[:4])
    return np.vstack([np.hstack([a, b]), np.hstack([c, d])])  # type: ignore[list-item]


def card(folder: Path, write: Callable[[Path], object]) -> Path:
    if not folder.exists():
        (partial := folder.with_suffix(".partial")).mkdir(parents=True, exist_ok=True)
        write(partial)
        partial.rename(folder)
    return folder


def searched(source: Path, out: Path, earlier: Path | None = None) -> Took:
    shutil.rmtree(out, ignore_errors=True)
    if earlier:
        shutil.copytree(earlier, out)
    return measure("search", source, "--out", out)


def people(count: int, east_m: float, north_m: float) -> Floats:
    return np.random.default_rng(0).uniform(0, (east_m, north_m), (count, 2))


def photos(ground: Image, scratch: Path) -> None:
    sortie = Sortie(
        ground, in_lanes(range(0, 160, 40), 435, 15), people(20, 120, 435), size=_TWELVE_MP, px_a_m=_PX_A_M
    )
    wide = card(scratch / "wide", lambda folder: sortie.write(folder, "W"))
    thermal = card(scratch / "thermal", lambda folder: sortie.write(folder, "T"))
    for source, detectors in ((wide, ["colour"]), (thermal, ["thermal", "warm"])):
        bare = [
            measure("run", f"builtin:{name}", source, "--out", scratch / "run", "--force")
            for name in detectors
        ]
        _compare(
            f"{len(sortie.places)} {source.name} photos",
            sum(each.seconds for each in bare),
            searched(source, scratch / "out"),
        )


def video(ground: Image, scratch: Path) -> None:
    drawn = PlainVideo(ground, _LEGS, size=(3840, 2160), fps=30, px_a_m=45)
    source = card(scratch / "video", lambda folder: drawn.write(folder / "DJI_0001.MP4"))
    bare = measure(
        "run", "builtin:colour", source / "DJI_0001.MP4", "--sweep", "--out", scratch / "run", "--force"
    )
    took, seconds = searched(source, scratch / "out"), sum(leg.seconds for leg in _LEGS)
    _compare("4K video", bare.seconds, took)
    rate = (source / "DJI_0001.MP4").stat().st_size * 8e-6 / seconds
    print(f"  {took.seconds / seconds:.2f} of its {seconds:g} s, at {rate:.0f} Mbit/s")


def grown(ground: Image, scratch: Path) -> None:
    """Each day's card overlaps the last one's ground by half."""
    cards = []
    for day in range(11):
        began, places = (
            datetime(2026, 5, 1) + timedelta(days=day),
            in_lanes((40 * day, 40 * day + 40), 210, 15),
        )
        sortie = Sortie(ground, places, people(60, 440, 210), began, _TWELVE_MP, _PX_A_M, seed=day)
        cards.append(card(scratch / f"day{day}", sortie.write))
    shutil.rmtree(scratch / "ten", ignore_errors=True)
    measure("search", *cards[:10], "--out", scratch / "ten")
    alone, added = searched(cards[10], scratch / "out"), searched(cards[10], scratch / "out", scratch / "ten")
    print(f"A card alone: {alone}. Added to ten: {added}, {added.seconds / alone.seconds:.2f}x")


def many(ground: Image, scratch: Path) -> None:
    sortie = Sortie(meadow(), in_lanes(range(0, 2000, 40), 1485, 15), people(5000, 2000, 1485))
    source = card(scratch / "many", lambda folder: sortie.write(folder, "W"))
    print(f"{len(sortie.places)} small photos: {searched(source, scratch / 'out')}")


def _compare(title: str, bare_s: float, took: Took) -> None:
    print(f"{title}: `run` alone {bare_s:.1f} s; `search` {took}; {bare_s / took.seconds:.0%}", flush=True)


if __name__ == "__main__":
    for part in (photos, video, grown, many):
        if part.__name__ in sys.argv[3:] or len(sys.argv) == 3:
            part(town(Path(sys.argv[1])), Path(sys.argv[2]))
