"""Zoom's graphs for any variant and setting, and the inputs that they are calibrated and checked on."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property

import cv2
import numpy as np

from skytile_edge.boxes import Floats, Image, area
from skytile_edge.detectors.zoom import ZoomPlan
from skytile_edge.formats.manifest import TILES, Manifest, Role, Variant, Zoom, ZoomGraphs
from skytile_edge.polygons import ROW
from skytile_edge.sizes import Size
from skytile_edge.tiling.merge import PUBLISHED_IOU, suppress
from skytile_edge.tiling.pixels import write_slot
from skytile_edge.tiling.plan import Job, TilePlan
from skytile_edge.tiling.seams import merge_seams
from skytile_edge.tiling.selection import Selection, select
from skytile_export.graphs.graph import open_session
from skytile_export.graphs.heads import Screen
from skytile_export.precision.recipes import GraphFactory, Recipe
from skytile_export.precision.variants import graph_file
from skytile_export.rewrite.exact import ExactGraph
from skytile_export.rewrite.resize import resized_body
from skytile_export.samples import Sample
from skytile_export.zoom.settings import LARGE_PX

_CHECKED_FRAMES, _CALIBRATION_FRAMES = 2, 32
_CONF = 0.25
_FEWEST_BOXES, _RARE = 100, 0.01


@dataclass
class ZoomGraphMaker:
    manifest: Manifest
    exact: ExactGraph
    screens: Mapping[int, Screen]
    tile_factory: GraphFactory
    frames: Sample
    """To calibrate on."""
    sheet_levels: int | None = None
    """How many of the head's finest levels a sheet keeps; None for all."""
    _factories: dict[tuple[Role, Size], GraphFactory] = field(default_factory=dict)

    @cached_property
    def stride(self) -> int | None:
        """None for a graph whose size is fixed."""
        source, (width, height) = self.exact.source, self.manifest.input_size
        stride = source.rule.stride
        is_free = self.exact.body and resized_body(source, (width + stride, height + stride))
        return stride if is_free else None

    def tiles_for(self, frame: Size) -> TilePlan:
        return self.manifest.tiling.plan(frame, self.manifest.input_size, self.manifest.resize)

    def drop_idle_levels(self, tiles: Iterable[Image]) -> None:
        """A sheet holds small targets. Coarse levels of the head that find none are left out of its graph."""
        if not self.stride:
            return
        graph = self.exact.graph
        session, level_of = (
            open_session(graph.model),
            np.repeat(range(len(graph.candidates)), graph.candidates),
        )
        counts = np.zeros(len(graph.candidates))
        for tile in tiles:
            rows = session.run(None, {TILES: np.repeat(tile[None], graph.batch or 1, axis=0)})[0][0]
            rows = suppress(np.column_stack([rows[:, :ROW], level_of])[rows[:, 4] > _CONF], PUBLISHED_IOU)
            counts += np.bincount(rows[area(rows) < LARGE_PX**2, -1].astype(int), minlength=len(counts))
        if counts.sum() >= _FEWEST_BOXES:
            # The next level stays too, for the faint large hints.
            self.sheet_levels = int(np.argmax(counts.cumsum() >= (1 - _RARE) * counts.sum())) + 2

    def add_to(
        self, name: str, variant: Variant, recipe: Recipe, zoom: Zoom, files: dict[str, bytes]
    ) -> Variant:
        """The variant with its two graphs, which go into `files`."""
        graphs = []
        for role in ("scout", "sheet"):
            content = self._factory(role, zoom).make(recipe).SerializeToString()
            graphs.append(graph_file(f"{name}.{role}", content, files))
            files[graphs[-1].file] = content
        return variant.model_copy(update={"zoom": ZoomGraphs(scout=graphs[0], sheet=graphs[1])})

    def inputs(self, role: Role, zoom: Zoom, frames: Sample, per_frame: int) -> Iterator[Image]:
        """Some of what the graph gets from each frame. A frame with no hint gives its middle as a sheet."""
        manifest, size = self.manifest.model_copy(update={"zoom": zoom}), _size(role, zoom)
        scout = (
            open_session(self._factory("scout", zoom).fp32("tuned", "sparse")) if role == "sheet" else None
        )
        selection = Selection(zoom.hint_conf, np.ones(0), PUBLISHED_IOU)
        for image in frames.images:
            frame = image.shape[1], image.shape[0]
            plan = ZoomPlan.of(manifest, self.tiles_for(frame))
            slots = plan.scout.slots
            if scout:
                found: list[Floats] = []
                for jobs in slots:
                    batch = np.repeat(_input(image, jobs, zoom.scout_size)[None], manifest.batch or 1, axis=0)
                    found += select(scout.run(None, {TILES: batch})[0][0], jobs, selection)
                hints = plan.sort(merge_seams(found, plan.scout.windows), _CONF).hints
                middle = np.array([[*frame, *frame]]) / 2
                slots = plan.sheets(hints) or plan.sheets(hints[:1] if len(hints) else middle) or slots[:0]
                if not slots:
                    yield np.asarray(cv2.resize(image, size), np.uint8)
            yield from (_input(image, jobs, size) for jobs in slots[:: -(-len(slots) // per_frame) or 1])

    def _factory(self, role: Role, zoom: Zoom) -> GraphFactory:
        size = _size(role, zoom)
        if not self.stride:
            return self.tile_factory
        if (role, size) not in self._factories:
            checked = self.inputs(role, zoom, self.frames.spread(_CHECKED_FRAMES), 2)
            levels = self.sheet_levels if role == "sheet" else None
            exact = self.exact.for_zoom(size, levels, checked)
            assert exact
            calibration = cache(
                lambda: list(self.inputs(role, zoom, self.frames.spread(_CALIBRATION_FRAMES), 4))
            )
            self._factories[role, size] = GraphFactory(exact.rebuild, self.screens, calibration)
        return self._factories[role, size]


def _size(role: Role, zoom: Zoom) -> Size:
    return zoom.scout_size if role == "scout" else zoom.sheet_size


def _input(image: Image, jobs: Sequence[Job], size: Size) -> Image:
    slot = np.empty((*size[::-1], 3), np.uint8)
    write_slot(image, jobs, slot)
    return slot
