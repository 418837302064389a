"""Pieces of messages."""

from collections.abc import Iterable, Sequence
from pathlib import Path


def some(items: Iterable[object], max_items: int = 3) -> str:
    """`a, b, c and 4 more`."""
    texts = [str(item) for item in items]
    rest = f" and {len(texts) - max_items} more" if len(texts) > max_items else ""
    return ", ".join(texts[:max_items]) + rest


def duration(seconds: float) -> str:
    """No more exactly than a forecast can be."""
    if seconds < 90:
        return f"{max(1, round(seconds / 5)) * 5} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def counted(n: int, noun: str) -> str:
    """`1 frame`, `2 frames`, `2 boxes`."""
    return f"{n} {noun}" + ("" if n == 1 else "es" if noun.endswith("x") else "s")


def short_names(paths: Sequence[Path]) -> list[str]:
    """Each by the shortest end of its path that tells it from the others."""
    parts = [path.absolute().parts for path in paths]
    length = next((n for n in range(1, 9) if len({each[-n:] for each in parts}) == len(parts)), 9)
    return ["/".join(each[-length:]) for each in parts]
