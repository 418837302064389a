"""Reads the pixels to train on: at the network's scale, cut into chips, and no more than memory holds."""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from skytile_edge.boxes import Floats, Image, area, intersection
from skytile_edge.detectors.heat import heat_of
from skytile_edge.errors import PROGRESS
from skytile_edge.sizes import Size
from skytile_edge.tiling.plan import Window, auto_grid, grid_windows
from skytile_study.learning.flights import Flight, LabelledFrame
from skytile_study.speck.examples import Example

TRAINING_PX, VALIDATION_PX = 800_000_000, 100_000_000
"""In colour, 2.7 GB in all."""
_CHIP, _OVERLAP = (800, 800), 0.05
_TARGETS_SHARE, _LEAST_SHOWN = 0.7, 0.5
Chip = tuple[Flight, LabelledFrame, Window]


def training_examples(
    flights: Sequence[Flight], classes: Sequence[str], scale: float, is_thermal: bool
) -> list[Example]:
    """Where not all fit, those with targets or rejected boxes go first. Each kind is spread evenly."""
    busy, empty = list[Chip](), list[Chip]()
    for flight in flights:
        for frame in flight.frames:
            size, boxes = _scaled(frame.size, scale), np.vstack([frame.xyxy, frame.rejected]) * scale
            windows = grid_windows(size, auto_grid(size, _CHIP, _OVERLAP), _OVERLAP)
            for window, is_busy in zip(
                windows, intersection(np.array(windows), boxes).sum(axis=1) > 0, strict=True
            ):
                (busy if is_busy else empty).append((flight, frame, window))
    room_px = max(_TARGETS_SHARE * TRAINING_PX, TRAINING_PX - _pixels(empty))
    busy = _spread(busy, room_px)
    return _read([*busy, *_spread(empty, TRAINING_PX - _pixels(busy))], classes, scale, is_thermal)


def validation_examples(
    flights: Sequence[Flight], classes: Sequence[str], scale: float, is_thermal: bool
) -> list[Example]:
    """Whole frames, so that false finds are as frequent as they will be in use."""
    frames = [(f, frame, Window(0, 0, *_scaled(frame.size, scale))) for f in flights for frame in f.frames]
    return _read(_spread(frames, VALIDATION_PX), classes, scale, is_thermal)


def _pixels(chips: Iterable[Chip]) -> int:
    return sum(window.size[0] * window.size[1] for *_, window in chips)


def _spread(chips: list[Chip], room_px: float) -> list[Chip]:
    count = int(len(chips) * room_px / max(_pixels(chips), 1)) or 1
    return (
        chips
        if count >= len(chips)
        else [chips[at] for at in np.linspace(0, len(chips) - 1, count).astype(int)]
    )


def _read(chips: list[Chip], classes: Sequence[str], scale: float, is_thermal: bool) -> list[Example]:
    wanted: dict[Flight, dict[str, list[Chip]]] = {}
    for chip in chips:
        wanted.setdefault(chip[0], {}).setdefault(chip[1].name, []).append(chip)
    examples: list[Example] = []
    for flight, by_name in wanted.items():
        for name, image in flight.pictures(by_name):
            PROGRESS.info(f"Reading the frames: {len(examples)} of {len(chips)} parts.")
            pixels = heat_of(image, is_damaged=True) if is_thermal else image
            if scale != 1:
                method = cv2.INTER_LINEAR  # as a run resizes its tiles
                pixels = np.asarray(
                    cv2.resize(pixels, _scaled(image.shape[1::-1], scale), interpolation=method)
                )
            examples += [_cut(pixels, frame, window, classes, scale) for _, frame, window in by_name[name]]
    return examples


def _cut(
    pixels: Image, frame: LabelledFrame, window: Window, classes: Sequence[str], scale: float
) -> Example:
    def inside(xyxy: Floats) -> Floats:
        return (xyxy * scale - window[:2] * 2).clip(0, window.size * 2)

    shown, rejected = inside(frame.xyxy), inside(frame.rejected)
    is_target = area(shown) >= _LEAST_SHOWN * area(frame.xyxy * scale)
    ignored = np.vstack([inside(frame.ignored), shown[~is_target]])
    return Example(
        pixels[window.y1 : window.y2, window.x1 : window.x2].copy(),
        shown[is_target],
        np.array([classes.index(frame.classes[at]) for at in np.flatnonzero(is_target)], int),
        ignored[area(ignored) > 0],
        rejected[area(rejected) > 0],
    )


def _scaled(size: Size, scale: float) -> Size:
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))
