"""What a search costs beside its decoding and detecting, and as it grows.

    python -m benchmarks.search PARK TOWN SCRATCH [photos|video|grown|many]...

PARK and TOWN are folders of real photos, which are laid side by side as the ground. The cards are drawn once,
and kept in SCRATCH.
"""

import shutil
import sys
from collections.abc import Callable
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.cards import Sortie, in_lanes
from benchmarks.command import Took, measure
from benchmarks.flights import side_by_side
from benchmarks.plain_video import Leg, PlainVideo
from skytile_edge.boxes import Floats, Image
from skytile_edge.sources.image_files import read_image

_TWELVE_MP, _NOISE, _LEGS = (4000, 3000), 3.0, (Leg(14, 8), Leg(4, 4, 22.5), Leg(12, 8))


class Ground(NamedTuple):
    name: str
    image: Image
    px_a_m: float

    @classmethod
    def of(cls, name: str, photos: Path, columns: int, px_a_m: float) -> "Ground":
        images = [read_image(path) for path in sorted(photos.glob("*.JPG"))]
        return cls(name, side_by_side(images[: len(images) // columns * columns], columns), px_a_m)

    def sortie(self, places: list[tuple[float, float, float]], people: Floats, day: int = 0) -> Sortie:
        began = datetime(2026, 5, 1) + timedelta(days=day)
        return Sortie(self.image, places, people, began, _TWELVE_MP, self.px_a_m, noise=_NOISE, seed=day)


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


def photos(ground: Ground, scratch: Path) -> None:
    """The bare runs have the two cameras' photos sorted for them."""
    sortie = ground.sortie(in_lanes(range(0, 160, 40), 435, 15), people(20, 120, 435))
    source = card(scratch / ground.name, lambda folder: [sortie.write(folder / each, each) for each in "WT"])
    runs = ("colour", "W"), ("thermal", "T"), ("warm", "T")
    bare = [
        measure("run", f"builtin:{name}", source / own, "--out", scratch / "run", "--force")
        for name, own in runs
    ]
    for title, path, seconds in (("pairs", source, bare), ("wide photos", source / "W", bare[:1])):
        _compare(
            f"{len(sortie.places)} {title}, {ground.name}",
            sum(each.seconds for each in seconds),
            searched(path, scratch / "out"),
        )


def video(ground: Ground, scratch: Path) -> None:
    drawn = PlainVideo(ground.image, _LEGS, size=(3840, 2160), fps=30, px_a_m=45)
    source = card(scratch / "video", lambda folder: drawn.write(folder / "DJI_0001.MP4"))
    bare = measure(
        "run", "builtin:colour", source / "DJI_0001.MP4", "--sweep", "--out", scratch / "run", "--force"
    )
    took, seconds = searched(source, scratch / "out"), sum(leg.seconds for leg in _LEGS)
    _compare("4K video", bare.seconds, took)
    rate = (source / "DJI_0001.MP4").stat().st_size * 8e-6 / seconds
    print(f"  {took.seconds / seconds:.2f} of its {seconds:g} s, at {rate:.0f} Mbit/s")


def grown(ground: Ground, scratch: Path) -> None:
    """Each day's card overlaps the last one's ground by half."""
    cards = []
    for day in range(11):
        sortie = ground.sortie(in_lanes((40 * day, 40 * day + 40), 435, 15), people(60, 440, 435), day)
        cards.append(card(scratch / f"day{day}", sortie.write))
    shutil.rmtree(scratch / "ten", ignore_errors=True)
    measure("search", *cards[:10], "--out", scratch / "ten")
    alone, added = searched(cards[10], scratch / "out"), searched(cards[10], scratch / "out", scratch / "ten")
    print(f"A card alone: {alone}. Added to ten: {added}, {added.seconds / alone.seconds:.2f}x")


def many(ground: Ground, scratch: Path) -> None:
    sortie = Sortie(
        ground.image, in_lanes(range(0, 2000, 40), 1485, 15), people(500, 2000, 1485), px_a_m=ground.px_a_m
    )
    source = card(scratch / "many", lambda folder: sortie.write(folder, "W"))
    print(f"{len(sortie.places)} small photos: {searched(source, scratch / 'out')}")


def _compare(title: str, bare_s: float, took: Took) -> None:
    print(f"{title}: `run` alone {bare_s:.1f} s; `search` {took}; {bare_s / took.seconds:.0%}", flush=True)


if __name__ == "__main__":
    park, town = Ground.of("park", Path(sys.argv[1]), 3, 14.8), Ground.of("town", Path(sys.argv[2]), 2, 69)
    for part, own in ((photos, park), (photos, town), (video, town), (grown, park), (many, park)):
        if part.__name__ in sys.argv[4:] or len(sys.argv) == 4:
            part(own, Path(sys.argv[3]))
