"""Zoom's rules: which of the scout's boxes stand, which get a closer look, and how the two are joined."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skytile_edge.boxes import Floats, area
from skytile_edge.formats.manifest import Manifest, Zoom
from skytile_edge.polygons import meeting_pairs, own_area
from skytile_edge.sizes import Size
from skytile_edge.tiling.merge import suppress_sparse
from skytile_edge.tiling.packing import Scale, pack
from skytile_edge.tiling.plan import Slots, TilePlan, Window, plan_scout

CONFIRMING_SHARE = 0.6
"""Of the run's threshold: a sheet must give a box this score, whatever the scout gave it."""
_SAME_IOU = 0.2
_LARGE_HINT_CONF = 0.1
_PART_OF = 0.7
_EDGE_PX = 1.0


class Scouted(NamedTuple):
    large: Floats
    """Rows that stand as the scout gave them."""
    hints: Floats


@dataclass(frozen=True)
class ZoomPlan:
    """Zoom on frames that have these tiles."""

    zoom: Zoom
    tiles: TilePlan
    scout: TilePlan
    tile_size: Size
    max_share: float = 0.85
    """Of the tiles' pixels: sheets that come to more would take longer, since each call has its own cost."""

    @classmethod
    def of(cls, manifest: Manifest, tiles: TilePlan, zoom: Zoom | None = None) -> "ZoomPlan":
        """With the manifest's own zoom, unless another is given."""
        zoom = zoom or manifest.zoom
        assert zoom
        scout = plan_scout(tiles, zoom.scale, zoom.scout_size, manifest.resize)
        return cls(zoom, tiles, scout, manifest.input_size)

    @property
    def scout_share(self) -> float:
        """The scout's pixels over the tiles'."""
        return len(self.scout.windows) * math.prod(self.zoom.scout_size) / self._tile_pixels

    @property
    def sheet_share(self) -> float:
        return math.prod(self.zoom.sheet_size) / self._tile_pixels

    @property
    def can_pay(self) -> bool:
        """A frame with few tiles is better off without a scout."""
        return self.scout_share + self.sheet_share < self.max_share

    def sort(self, rows: Floats, conf: float) -> Scouted:
        """A large box that is faint gets a closer look too, if it fits a sheet."""
        size, score = (rows[:, 2:4] - rows[:, :2]) * self._scale, rows[:, 4]
        is_large = self.is_large(rows)
        fits = (size[:, 0] < self.zoom.sheet_size[0]) & (size[:, 1] < self.zoom.sheet_size[1])
        stands = (is_large | ~fits) & (score > conf)
        is_hint = fits & ~stands & (~is_large | (score > min(conf, _LARGE_HINT_CONF)))
        large, hints = rows[stands], rows[is_hint]
        both = np.concatenate([large, hints])
        whole, part, shared = meeting_pairs(both)
        is_part = (whole < len(large)) & (part >= len(large)) & (shared > _PART_OF * own_area(both)[part])
        return Scouted(large, np.delete(hints, part[is_part] - len(large), axis=0))

    def is_large(self, rows: Floats) -> NDArray[np.bool_]:
        """Those that are the scout's to find."""
        return np.asarray(area(rows) * math.prod(self._scale) >= self.zoom.large_px**2)

    def sheets(self, hints: Floats, max_sheets: int | None = None) -> Slots | None:
        """None where they would be more than `max_sheets`; by default, cost more than the tiles."""
        limit = int(self.max_share / self.sheet_share) if max_sheets is None else max_sheets
        return pack(hints, self._frame, self._scale, self.zoom.sheet_size, self.zoom.margin_px, limit)

    def join(
        self, scouted: Scouted, patches: Sequence[Floats], windows: Sequence[Window], conf: float
    ) -> Floats:
        """The large boxes, and those that lie whole inside a patch, each once and best first.

        A patch shows less context than a tile, which lowers a speck's score. So its hint's may count.
        """
        rows = np.concatenate([scouted.large[:0], *patches])
        edges = np.repeat(np.array(windows, float).reshape(-1, 4), list(map(len, patches)), axis=0)
        is_clear = ((rows[:, :4] - edges) * (1, 1, -1, -1) > _EDGE_PX) | (edges == (0, 0, *self._frame))
        rows = _with_best_scores(rows[is_clear.all(axis=1)], scouted.hints, CONFIRMING_SHARE * conf)
        return suppress_sparse(np.concatenate([scouted.large, rows]))

    @cached_property
    def _scale(self) -> Scale:
        return self.tiles.placements[0].scale_x, self.tiles.placements[0].scale_y

    @property
    def _frame(self) -> Size:
        return self.tiles.windows[-1][2:]

    @property
    def _tile_pixels(self) -> int:
        return len(self.tiles.windows) * math.prod(self.tile_size)


def _with_best_scores(rows: Floats, hints: Floats, min_score: float) -> Floats:
    both = np.concatenate([rows, hints])
    box, hint, shared = meeting_pairs(both)
    areas = own_area(both)
    is_same = (box < len(rows)) & (hint >= len(rows)) & (both[box, 4] > min_score)
    is_same &= shared > _SAME_IOU * (areas[box] + areas[hint] - shared)
    np.maximum.at(rows[:, 4], box[is_same], both[hint[is_same], 4])
    return rows
