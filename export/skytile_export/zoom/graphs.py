"""Zoom's graphs for any variant and setting, and the inputs that they are calibrated and checked on."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property

import cv2
import numpy as np

from skytile_edge.boxes import Floats, Image, area
from skytile_edge.detectors.zoom import ZoomPlan
from skytile_edge.formats.manifest import Gate, Manifest, Role, Zoom, ZoomGraphs
from skytile_edge.polygons import ROW
from skytile_edge.sizes import Size
from skytile_edge.tiling.merge import PUBLISHED_IOU, suppress
from skytile_edge.tiling.pixels import slot_image
from skytile_edge.tiling.plan import TilePlan
from skytile_edge.tiling.seams import merge_seams
from skytile_edge.tiling.selection import Selection, select
from skytile_export.draft import Draft
from skytile_export.graphs.graph import tile_runner
from skytile_export.graphs.heads import Screen
from skytile_export.precision.recipes import GraphFactory, Recipe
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
        assembler = self.exact.assembler
        stride, (width, height) = assembler.source.rule.stride, assembler.size
        if assembler.body and resized_body(assembler.source, (width + stride, height + stride)):
            return stride
        return None

    def tiles_for(self, frame: Size) -> TilePlan:
        return self.manifest.tiling.plan(frame, self.manifest.input_size, self.manifest.resize)

    def drop_idle_levels(self, tiles: Iterable[Image]) -> None:
        """A sheet holds small targets. Coarse levels of the head that find none are left out of its graph."""
        if not self.stride:
            return
        run, candidates = tile_runner(self.exact.model), self.exact.assembler.candidates
        level_of = np.repeat(range(len(candidates)), candidates)
        counts = np.zeros(len(candidates))
        for tile in tiles:
            rows = run(tile)[0][0]
            rows = suppress(np.column_stack([rows[:, :ROW], level_of])[rows[:, 4] > _CONF], PUBLISHED_IOU)
            counts += np.bincount(rows[area(rows) < LARGE_PX**2, -1].astype(int), minlength=len(counts))
        if counts.sum() >= _FEWEST_BOXES:
            # The next level stays too, for the faint large hints.
            self.sheet_levels = int(np.argmax(counts.cumsum() >= (1 - _RARE) * counts.sum())) + 2

    def add_to(self, draft: Draft, name: str, recipe: Recipe, gate: Gate | None = None) -> Draft:
        """Give a variant its two graphs, for the draft's zoom."""
        zoom = draft.manifest.zoom
        assert zoom
        draft, scout = draft.with_graph(f"{name}.scout", self._factory("scout", zoom).make(recipe))
        draft, sheet = draft.with_graph(f"{name}.sheet", self._factory("sheet", zoom).make(recipe))
        graphs = ZoomGraphs(scout=scout, sheet=sheet, gate=gate)
        return draft.with_variant(name, draft.manifest.variants[name], zoom=graphs)

    def inputs(self, role: Role, zoom: Zoom, frames: Sample, per_frame: int) -> Iterator[Image]:
        """Some of what the graph gets from each frame. A frame with no hint gives its middle as a sheet."""
        size = zoom.size_for(role)
        scout = tile_runner(self._factory("scout", zoom).fp32("tuned", "sparse")) if role == "sheet" else None
        selection = Selection(zoom.hint_conf, np.ones(0), PUBLISHED_IOU)
        for image in frames.images:
            frame = image.shape[1], image.shape[0]
            plan = ZoomPlan.of(self.manifest, self.tiles_for(frame), zoom)
            slots = plan.scout.slots
            if scout:
                found: list[Floats] = []
                for jobs in slots:
                    found += select(scout(slot_image(image, jobs, zoom.scout_size))[0][0], jobs, selection)
                hints = plan.sort(merge_seams(found, plan.scout.windows), _CONF).hints
                middle = np.array([[*frame, *frame]]) / 2
                slots = plan.sheets(hints) or plan.sheets(hints[:1] if len(hints) else middle) or []
            if slots:
                step = math.ceil(len(slots) / per_frame)
                yield from (slot_image(image, jobs, size) for jobs in slots[::step])
            else:
                yield np.asarray(cv2.resize(image, size), np.uint8)

    def _factory(self, role: Role, zoom: Zoom) -> GraphFactory:
        size = zoom.size_for(role)
        if not self.stride:
            return self.tile_factory
        if (role, size) not in self._factories:
            checked = self.inputs(role, zoom, self.frames.spread(_CHECKED_FRAMES), 2)
            exact = self.exact.for_zoom(size, self.sheet_levels if role == "sheet" else None, checked)
            frames = self.frames.spread(_CALIBRATION_FRAMES)
            calibration = cache(lambda: list(self.inputs(role, zoom, frames, 4)))
            self._factories[role, size] = GraphFactory(exact.rebuild, self.screens, calibration)
        return self._factories[role, size]
