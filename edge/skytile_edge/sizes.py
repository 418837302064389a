"""Sizes, grids and ranges, their limits, and how they are typed. `--help` reads this, so it has no numpy."""

import re
from collections.abc import Sequence

from skytile_edge.errors import InputError

Size = tuple[int, int]
"""Width and height; or a grid's columns and rows."""
Range = tuple[float, float]
"""The counts of a 16-bit picture that become black and white."""

MAX_GRID = 32
"""That a user may give. A frame gets as many tiles as it needs."""
USUAL_OVERLAP, MAX_OVERLAP = 0.15, 0.5
MAX_FRAME_PX = 16384
MAX_INPUT_PX = 4096


def parse_size(text: str, name: str, example: str, limit: int) -> Size:
    """Read `960x720`, or a grid's `2x2`: columns, then rows."""
    match = re.fullmatch(r"\s*(\d{1,9})\s*[x×*,]\s*(\d{1,9})\s*", text.lower())
    if not match or not all(1 <= int(part) <= limit for part in match.groups()):
        raise InputError(f"{name} is {text!r}. Give two whole numbers from 1 to {limit}, such as {example}.")
    return int(match[1]), int(match[2])


def parse_grid(text: str) -> Size | None:
    """A grid, or None for `auto`."""
    return None if text.strip().lower() == "auto" else parse_size(text, "--tiles", "2x2, or auto", MAX_GRID)


def parse_frame(text: str) -> Size:
    return parse_size(text, "--frame", "960x720", MAX_FRAME_PX)


def format_size(size: Size) -> str:
    return f"{size[0]}x{size[1]}"


def format_grid(grid: Size | None) -> str:
    return format_size(grid) if grid else "auto"


def parse_range(given: str | Sequence[float] | None) -> Range | None:
    if given is None:
        return None
    text = given if isinstance(given, str) else ",".join(f"{value:g}" for value in given)
    ends = re.fullmatch(r"\s*(\d{1,5})\s*[-,:; ]\s*(\d{1,5})\s*", text)
    if not ends or not int(ends[1]) < int(ends[2]) <= 65535:
        raise InputError(f"--stretch is {given!r}. Give the counts of black and of white, such as 6700,7100.")
    return int(ends[1]), int(ends[2])


def fitted(size: Size, side_px: int) -> Size:
    """Shrunk, if need be, to this long side."""
    shrink = min(1, side_px / max(size))
    return max(1, round(size[0] * shrink)), max(1, round(size[1] * shrink))
