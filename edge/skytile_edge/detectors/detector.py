"""A frame in, merged boxes out."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from copy import copy
from dataclasses import replace
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from skytile_edge.backends.base import Backend, Request, TileOutputs
from skytile_edge.boxes import Floats, Image
from skytile_edge.detections import Detections, ScoutView, ZoomCounts
from skytile_edge.detectors.inference import Pass, Passes
from skytile_edge.detectors.model import FAINT_SHARE
from skytile_edge.detectors.overflow import Overflow
from skytile_edge.detectors.tiled import TiledModel
from skytile_edge.detectors.zoom import CONFIRMING_SHARE, FAINTEST_HINT, Scouted, ZoomPlan
from skytile_edge.formats.bundle import Bundle, class_ids
from skytile_edge.options import ModelOptions
from skytile_edge.picture import Picture
from skytile_edge.sizes import USUAL_OVERLAP, Size
from skytile_edge.tiling.merge import MERGES, TILE_PROBIOU, suppress_sparse
from skytile_edge.tiling.packing import whole_in
from skytile_edge.tiling.pixels import as_picture
from skytile_edge.tiling.plan import Slots, Window, least_magnification, place
from skytile_edge.tiling.seams import merge_seams
from skytile_edge.tiling.selection import Selection

_MOSAIC_OVERLAP = 0.05


class Detector(TiledModel[Detections]):
    """A bundle, ready to be called on BGR arrays of any size. Settings left as None are the bundle's."""

    task, _JOINING = "detect", "merge"
    _original: "Detector | None" = None
    """The back ends are closed when that one is collected."""

    def __init__(self, bundle: Bundle, opened: Backend | None = None, **settings: Any) -> None:
        """`settings` are those of `ModelOptions`."""
        options, manifest = ModelOptions(**settings), bundle.manifest
        conf = self.conf = manifest.default_conf if options.conf is None else options.conf
        self._merge = MERGES[options.merge]
        self._has_own_overlap = options.overlap is not None or manifest.tiling.overlap != USUAL_OVERLAP
        names = manifest.classes
        classes = manifest.default_classes if options.classes is None else options.classes
        wanted = None if classes is None else class_ids(classes, names)
        mask = np.zeros(len(names), np.float32)
        mask[slice(None) if wanted is None else wanted] = 1
        tile_iou = TILE_PROBIOU if manifest.oriented else self._merge.tile_iou
        self._selection = Selection(conf, mask, None if manifest.nms_free else tile_iou)

        super().__init__(bundle, options, opened)
        self._overflow: Overflow | None = Overflow(self.backend, conf, self._owned)
        kept = None if wanted is None else [names[index] for index in wanted]
        self._scout, self._sheets = self._open_zoom() if options.zoom and manifest.zoom else (None, None)
        settings = {"conf": conf, "merge": options.merge, "classes": kept, "zoom": self._scout is not None}
        self.settings = self.settings.model_copy(update=settings)

    def zoom_plan(self, frame: Size) -> ZoomPlan | None:
        """None where a frame of this size gets its tiles, and no scout."""
        if self._scout is None:
            return None
        plan = ZoomPlan.of(self.bundle.manifest, self.plan(frame))
        return plan if plan.can_pay else None

    def with_faint(self, share: float = FAINT_SHARE) -> "Detector":
        faint = copy(self)
        faint._selection, faint._original = replace(self._selection, conf=share * self.conf), self
        return faint

    def for_a_mosaic(self) -> "Detector":
        """With narrow strips, since its tiles have seams on every side."""
        if self._has_own_overlap or self._tiling.overlap <= _MOSAIC_OVERLAP:
            return self
        narrow, overlap = copy(self), {"overlap": _MOSAIC_OVERLAP}
        narrow._tiling, narrow._original = self._tiling.model_copy(update=overlap), self
        narrow.settings = self.settings.model_copy(update=overlap)
        return narrow

    @contextmanager
    def single_passes(self) -> Iterator[None]:
        """To time or to judge a graph by itself: a tile that overflows is not run again."""
        overflow, self._overflow = self._overflow, None
        try:
            yield
        finally:
            self._overflow = overflow

    def scout(self, picture: Picture, plan: ZoomPlan, slots: Slots) -> Detections:
        """Zoom's first pass alone, on some of the plan's slots."""
        return self._start(self._scouting(picture, plan, slots)).result()

    def sort(self, seen: Detections, plan: ZoomPlan) -> Scouted:
        """What the scout has `seen`, as large boxes and hints."""
        return plan.sort(seen.rows_with_corners, self.conf)

    def look(self, picture: Picture, plan: ZoomPlan, sheets: Slots, scouted: Scouted) -> Detections:
        """Zoom's second pass alone."""
        return self._start(self._looking(picture, plan, sheets, scouted)).result()

    def in_windows(self, frame: Image | Picture, windows: Sequence[Window], sheets: Slots = ()) -> Detections:
        """Detect in some parts of an 8-bit BGR frame. Each window must lie inside it.

        `sheets` are further inputs of a tile's size. Their boxes count where they lie whole in a patch.
        """
        manifest = self.bundle.manifest
        most = self._tiling.scale if self._tiling.tiles == "auto" else None
        slots = [[(each, place(each.size, manifest.input_size, manifest.resize, most))] for each in windows]
        return self._start(self._tiled(as_picture(frame), slots, sheets)).result()

    def _passes(self, image: Picture | NDArray[Any], tiles: str | None) -> Passes[Detections]:
        picture = as_picture(image)
        plan = self.plan(picture.size, tiles)
        if tiles is None and (zoom := self.zoom_plan(picture.size)):
            return (yield from self._zoomed(picture, zoom))
        found = yield from self._tiled(picture, plan.slots)
        return replace(found, tiles=plan.windows) if self._scout and tiles is None else found

    def _zoomed(self, picture: Picture, plan: ZoomPlan) -> Passes[Detections]:
        seen = yield from self._scouting(picture, plan, plan.scout.slots)
        large, hints = self.sort(seen, plan)
        if (sheets := plan.ranked_sheets(hints)) is None:
            found = yield from self._tiled(picture, plan.tiles.slots)
            counts = ZoomCounts(len(hints), None)
            return replace(found, tiles=plan.tiles.windows, zoom=counts, scout=seen.scout)
        found = yield from self._looking(picture, plan, sheets, Scouted(large, hints))
        return replace(found, saturated=found.saturated or seen.saturated, scout=seen.scout)

    def _scouting(self, picture: Picture, plan: ZoomPlan, slots: Slots) -> Passes[Detections]:
        assert self._scout
        faint = replace(self._selection, conf=min(self.conf, FAINTEST_HINT))
        outputs = yield from self._run(self._scout, Request(picture, slots, faint))
        windows = tuple(window for ((window, _),) in slots)
        found = self._found(merge_seams(outputs.tiles, windows), outputs, ())
        part = None if len(windows) == len(plan.scout.windows) else windows
        return replace(found, scout=ScoutView(plan.scout.magnification, part))

    def _looking(
        self, picture: Picture, plan: ZoomPlan, sheets: Slots, scouted: Scouted
    ) -> Passes[Detections]:
        assert self._sheets
        windows = tuple(window for sheet in sheets for window, _ in sheet)
        seen = TileOutputs([], [], {})
        if sheets:
            faint = replace(self._selection, conf=min(self._selection.conf, CONFIRMING_SHARE * self.conf))
            seen = yield from self._run(self._sheets, Request(picture, sheets, faint))
        rows = plan.join(scouted, seen.tiles, windows, self.conf)
        found = self._found(rows[rows[:, 4] > self._selection.conf], seen, sheets)
        return replace(found, tiles=windows, zoom=ZoomCounts(len(scouted.hints), len(sheets)))

    def _open_zoom(self) -> tuple[Backend | None, Backend | None]:
        if self.bundle.manifest.variants[self.backend.variant].zoom is None:
            self.warnings = [*self.warnings, f"{self.backend.variant} has no zoom, so every tile runs."]
            return None, None
        try:
            scout = self._owned.enter_context(closing(self.backend.beside("scout")))
            return scout, self._owned.enter_context(closing(self.backend.beside("sheet")))
        except BaseException:
            self.close()
            raise

    def _tiled(self, picture: Picture, slots: Slots, sheets: Slots = ()) -> Passes[Detections]:
        every = [*slots, *sheets] if sheets else slots
        outputs = yield from self._run(self.backend, Request(picture, every, self._selection))
        tiles, patches = outputs.tiles[: len(slots)], outputs.tiles[len(slots) :]
        rows = self._merge.across(tiles, [window for ((window, _),) in slots]) if slots else patches[0][:0]
        if sheets:
            whole = whole_in(patches, [window for sheet in sheets for window, _ in sheet], picture.size)
            rows = suppress_sparse(np.concatenate([rows, whole]))
        return self._found(rows, outputs, every)

    def _run(self, backend: Backend, request: Request) -> Passes[TileOutputs]:
        if self.bundle.manifest.thermal:
            request = replace(request, picture=self._as_heat(request.picture))
        if self._overflow:
            return (yield from self._overflow.run(backend, request))
        return (yield Pass(backend, request))

    @property
    def vouches_for_ground(self) -> bool:
        return bool(self.bundle.manifest.thermal)

    def _as_heat(self, picture: Picture) -> Picture:
        grey = cv2.cvtColor(self._heat_of(picture), cv2.COLOR_GRAY2BGR)
        return Picture.of(np.asarray(grey, np.uint8))

    def _found(self, rows: Floats, outputs: TileOutputs, slots: Slots) -> Detections:
        found = Detections.from_rows(rows, self.class_names, max(outputs.cutoffs, default=0) > self.conf, {})
        return replace(found, magnification=least_magnification(slots)) if slots else found
