"""A mosaic as a source of frames: its grid, its chips, and their pictures."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from skytile_edge.boxes import Bools, Floats, Image, Ints
from skytile_edge.chip import Box, Chip, ChipShape
from skytile_edge.errors import DamagedSourceError, InputError, gist
from skytile_edge.formats.frame_record import FrameRecord
from skytile_edge.formats.runlog import Affine, MosaicFile, MosaicGrid, matrix_of
from skytile_edge.frame import Frame
from skytile_edge.phrases import counted, some
from skytile_edge.sources.mosaic import Mosaic
from skytile_edge.sources.rasters import corners_of, metres_between
from skytile_edge.sources.signature import signature
from skytile_edge.sources.source import Bookmark, Frames, FrameSource

MAX_CHIPS = 100_000
_SQUARE, _CELL_PX, _COLLAR_SHARE, _GROUND_SHARE = 0.02, 32, 0.02, 0.05


def grid_of(mosaic: Mosaic, gsd_cm: float | None = None) -> MosaicGrid:
    """That of its finest file, with pixels that are square on the ground, as those of degrees are not."""
    finest = min(mosaic.parts, key=lambda each: round(np.log(abs(np.linalg.det(each.to_crs))), 2))
    middle, right, _, below = corners_of(finest.to_crs @ _shift(*np.divide(finest.size, 2)), (1, 1))
    sides_m = metres_between(mosaic.crs, np.array([middle, middle]), np.array([right, below]))
    px_m = gsd_cm / 100 if gsd_cm else float(sides_m.min())
    scale = px_m / sides_m
    to_crs = finest.to_crs @ np.diag([*np.where(np.abs(scale - 1) < _SQUARE, 1, scale), 1])
    corners = np.vstack(
        [corners_of(np.linalg.solve(to_crs, each.to_crs), each.size) for each in mosaic.parts]
    )
    first, last = np.floor(corners.min(axis=0).round(3)), np.ceil(corners.max(axis=0).round(3))
    to_crs = to_crs @ _shift(*first)
    return MosaicGrid(
        crs=mosaic.crs.to_wkt(),
        to_crs=_affine(to_crs),
        size=tuple((last - first).astype(int).tolist()),
        px_m=round(px_m, 6),
        own_px_m=round(float(np.sqrt(sides_m.prod())), 6),
        files=[
            MosaicFile(
                name=each.name, size=each.size, to_grid=_affine(np.linalg.solve(to_crs, each.to_crs).round(9))
            )
            for each in mosaic.parts
        ],
    )


def chips_of(path: Path, grid: MosaicGrid, shape: ChipShape, pads: bool = False) -> dict[str, Chip]:
    """Row by row, by name, wherever there is a file. If it `pads`, a small mosaic does not shorten a chip."""
    columns, rows = (
        _spans(*each, pads)
        for each in zip(grid.size, (shape.widths, shape.heights), shape.overlap, strict=True)
    )
    cells: set[tuple[int, int]] = set()
    for file in grid.files:
        corners = corners_of(matrix_of(file.to_grid), file.size)
        across, down = (
            np.flatnonzero((spans[:, 0] < own.max()) & (spans[:, 1] > own.min())).tolist()
            for spans, own in zip((columns, rows), corners.T, strict=True)
        )
        if len(cells) + len(across) * len(down) > 2 * MAX_CHIPS or len(cells) > MAX_CHIPS:
            raise InputError(
                f"{path} would be over {MAX_CHIPS:,} chips. Give a larger --gsd-cm, or a part of it."
            )
        cells.update((row, column) for row in down for column in across)
    chips = {}
    for row, column in sorted(cells):
        (x1, x2), (y1, y2) = columns[column].tolist(), rows[row].tolist()
        chips[f"{path.absolute().stem}_x{x1}_y{y1}.jpg"] = Chip((x1, y1, x2, y2), grid.px_m)
    if len(chips) == len(grid.files) == 1 and (x2 - x1, y2 - y1) == grid.files[0].size:
        return {grid.files[0].name: chips.popitem()[1]}
    return chips


def open_chips(
    path: Path, mosaic: Mosaic, grid: MosaicGrid, chips: dict[str, Chip], done: Bookmark | None = None
) -> FrameSource:
    """It takes the mosaic over."""
    frames = _read_all(path, mosaic, grid, list(chips.items()), done)
    source = FrameSource(str(path), frames, len(chips), is_stills=True, is_on_disk=True, mosaic=grid)
    return replace(source, warnings=mosaic.warnings, release=mosaic.close)


def read_chip(mosaic: Mosaic, grid: MosaicGrid, chip: Chip) -> tuple[Image | None, Chip]:
    """None if it shows no ground. What is masked gets its mean colour, so that it stands out least."""
    image, shown = mosaic.read(matrix_of(grid.to_crs) @ _shift(*chip.window[:2]), chip.size)
    # A file that has no mask has a collar of plain black or white. So may snow be, and that is searched too.
    not_black, not_white = (_without(image, shown, level) for level in (0, 255))
    if not (cv2.countNonZero(not_black) and cv2.countNonZero(not_white)):
        return None, chip._replace(empty=((0, 0, *chip.size),))
    is_empty, is_blank = _cells(shown) < 128, _cells(not_black & not_white) < 128
    if is_empty.any() and (~is_empty).mean() > _GROUND_SHARE:
        near = cv2.dilate(is_empty.astype(np.uint8), np.ones((3, 3))).repeat(_CELL_PX, 0).repeat(_CELL_PX, 1)
        image[(shown == 0) & (near[: len(shown), : shown.shape[1]] > 0)] = cv2.mean(image, shown)[:3]
    if (is_blank & ~is_empty).mean() > _COLLAR_SHARE:
        is_empty = is_blank
    return image, chip._replace(empty=tuple(_boxes(is_empty, *chip.size)))


class LoggedChips:
    """Reads a run's chips again, from wherever its mosaic now lies."""

    def __init__(self, grid: MosaicGrid, source: Path) -> None:
        self._grid, self._source = grid, source
        self._mosaic: Mosaic | None = None

    def pixels(self, record: FrameRecord) -> Image | None:
        """None if the mosaic is not there."""
        self._mosaic = self._mosaic or Mosaic.at(self._source, record.stretch)
        if not (self._mosaic and record.chip and record.size):
            return None
        image, _ = read_chip(self._mosaic, self._grid, record.chip)
        return np.zeros((*record.size[::-1], 3), np.uint8) if image is None else image

    def close(self) -> None:
        if self._mosaic:
            self._mosaic.close()


def logged_chips(
    grid: MosaicGrid, source: Path, records: Iterable[FrameRecord]
) -> Iterator[tuple[FrameRecord, Image]]:
    """Of those that were searched. It ends at once if the mosaic is not there."""
    with closing(LoggedChips(grid, source)) as chips:
        for record in (each for each in records if each.status == "ok"):
            if (pixels := chips.pixels(record)) is None:
                return
            yield record, pixels


def _read_all(
    path: Path, mosaic: Mosaic, grid: MosaicGrid, chips: Sequence[tuple[str, Chip]], done: Bookmark | None
) -> Frames:
    first, lost, start = (
        (done.frames, done.damaged, time.monotonic() - done.t) if done else (0, 0, time.monotonic())
    )
    with closing(mosaic):
        for index, (name, chip) in enumerate(chips[first:], first):
            frame = Frame(
                index, name, time.monotonic() - start, None, "skipped", chip.size, is_timed=False, chip=chip
            )
            try:
                image, frame.chip = read_chip(mosaic, grid, chip)
            except Exception as error:  # GDAL raises classes of its own on a damaged file
                frame.status, frame.error, lost = "unreadable", gist(error.__cause__ or error), lost + 1
            else:
                if image is not None:
                    frame.image, frame.status, frame.signature = image, "ok", signature(image)
                    frame.stretch = mosaic.stretch
            yield frame
    if mosaic.unreadable:
        raise DamagedSourceError(
            f"{path} has files that are unreadable, and were not searched: {some(mosaic.unreadable)}."
        )
    if lost:
        raise DamagedSourceError(
            f"{path} is damaged, and {counted(lost, 'chip')} of it could not be searched."
        )


def _spans(length: int, lengths: Sequence[int], overlap: int, pads: bool) -> Ints:
    """Rows of a start and an end. The last is as short as it may be, and ends where the mosaic does."""
    starts = np.arange(0, max(length - overlap, 1), lengths[-1] - overlap)
    spans = np.column_stack([starts, starts + lengths[-1]])
    last = next(each for each in lengths if starts[-1] + each >= length)
    spans[-1] = max(length - last, 0), max(length, last if pads else 0)
    return spans


def _without(image: Image, shown: Image, level: int) -> Image:
    plain = np.full(3, level, np.uint8)
    return np.asarray(cv2.subtract(shown, cv2.inRange(image, plain, plain)), np.uint8)


def _cells(mask: Image) -> Image:
    """Each cell's mean. Those at the far edges may be smaller."""
    ends = [(0, -side % _CELL_PX) for side in mask.shape]
    padded = np.pad(mask, ends, "edge")[::4, ::4]
    return np.asarray(
        cv2.resize(padded, None, fx=4 / _CELL_PX, fy=4 / _CELL_PX, interpolation=cv2.INTER_AREA)
    )


def _boxes(cells: Bools, width: int, height: int) -> Iterator[Box]:
    """Each run of cells in a row, with the rows below that are alike."""
    (tops,) = np.nonzero(np.append(True, (cells[1:] != cells[:-1]).any(axis=1)))
    for top, bottom in zip(tops.tolist(), [*tops[1:].tolist(), len(cells)], strict=True):
        for left, right in np.flatnonzero(np.diff(cells[top], prepend=0, append=0)).reshape(-1, 2).tolist():
            yield (
                left * _CELL_PX,
                top * _CELL_PX,
                min(right * _CELL_PX, width),
                min(bottom * _CELL_PX, height),
            )


def _shift(x: float, y: float) -> Floats:
    return matrix_of((1, 0, x, 0, 1, y))


def _affine(matrix: Floats) -> Affine:
    (a, b, c), (d, e, f) = matrix[:2].tolist()
    return a, b, c, d, e, f
