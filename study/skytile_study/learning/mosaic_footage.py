"""A mosaic as footage: small chips that do not overlap, so that any area of them can be held out."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from skytile_edge.boxes import Image
from skytile_edge.chip import ChipShape
from skytile_edge.errors import LOG, NotInstalledError, gist
from skytile_edge.frame import Coded, Frame
from skytile_edge.pose import Pose
from skytile_edge.sources.chips import chips_of, grid_of, read_chip
from skytile_edge.sources.mosaic import Mosaic
from skytile_edge.sources.source import Frames
from skytile_study.learning.footage import Footage

_CHIP_PX = 640


class MosaicFootage(Footage):
    def __init__(self, path: Path, mosaic: Mosaic) -> None:
        self.path, self.is_stills, self._mosaic = path, True, mosaic
        self.grid = grid = grid_of(mosaic)
        width, height = (-(-side // max(round(side / _CHIP_PX), 1)) for side in grid.size)
        widths, heights = (tuple(range(1, side + 1)) for side in (width, height))
        self.chips = chips_of(path, grid, ChipShape(widths, heights, (0, 0)))
        self.count = len(self.chips)

    def frames(self) -> Frames:
        for index, (name, chip) in enumerate(self.chips.items()):
            x1, y1, x2, y2 = chip.window
            coded = Coded(0, self._read)
            yield Frame(
                index, name, 0.0, None, size=(x2 - x1, y2 - y1), is_timed=False, coded=coded, chip=chip
            )

    def pictures(self, names: Collection[str]) -> Iterator[tuple[str, Image]]:
        for frame in (each for each in self.frames() if each.name in names):
            frame.decode()
            if frame.image is not None:
                yield frame.name, frame.image

    def pose_of(self, frame: Frame) -> Pose | None:
        return None

    def _read(self, frame: Frame, in_a_run: bool) -> None:
        assert self.grid and frame.chip
        try:
            frame.image, _ = read_chip(self._mosaic, self.grid, frame.chip)
        except OSError as error:
            LOG.warning(f"{frame.name} of {self.path} is unreadable ({gist(error)}), and is left out.")


def open_footage(path: Path) -> Footage:
    with suppress(NotInstalledError):  # small GeoTIFFs are then plain pictures
        if mosaic := Mosaic.at(path):
            return MosaicFootage(path, mosaic)
    return Footage(path)
