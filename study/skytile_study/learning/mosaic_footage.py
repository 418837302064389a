"""A mosaic as footage: small chips that do not overlap, so that any area of them can be held out."""

from contextlib import suppress
from pathlib import Path

from skytile_edge.chip import ChipShape
from skytile_edge.errors import LOG, NotInstalledError, gist
from skytile_edge.frame import Coded, Frame
from skytile_edge.sources.chips import chips_of, grid_of, read_chip
from skytile_edge.sources.mosaic import Mosaic
from skytile_edge.sources.source import Frames
from skytile_study.learning.footage import Footage

_CHIP_PX = 640


class MosaicFootage(Footage):
    def __init__(self, path: Path, mosaic: Mosaic) -> None:
        self.path, self.is_stills, self._mosaic = path, True, mosaic
        self._photos = self._poses = None
        self.grid = grid = grid_of(mosaic)
        width, height = (-(-side // max(round(side / _CHIP_PX), 1)) for side in grid.size)
        widths, heights = (tuple(range(1, side + 1)) for side in (width, height))
        self.chips = chips_of(path, grid, ChipShape(widths, heights, (0, 0)))
        self.count = len(self.chips)

    def frames(self) -> Frames:
        for index, (name, chip) in enumerate(self.chips.items()):
            coded = Coded(0, self._read)
            yield Frame(index, name, 0.0, None, size=chip.size, is_timed=False, coded=coded, chip=chip)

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
