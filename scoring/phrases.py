"""Pieces of the messages that scoring shows."""

from collections.abc import Iterable


def some(items: Iterable[object], most: int = 3) -> str:
    """`a, b, c and 4 more`."""
    texts = [str(item) for item in items]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def counted(n: int, noun: str) -> str:
    """`1 frame`, `2 frames`, `2 boxes`."""
    return f"{n} {noun}" + ("" if n == 1 else "es" if noun.endswith("x") else "s")
