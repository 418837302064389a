"""A bundle's exact graph and manifest, for a detector or a segmenter, before any variant is added."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from skytile_edge.boxes import Image
from skytile_edge.errors import InputError
from skytile_edge.formats.bundle import MODEL, class_ids, sha256
from skytile_edge.formats.manifest import EXACT, Manifest, Origin, Parity, Tiling, Variant
from skytile_edge.sizes import MAX_INPUT_PX, USUAL_OVERLAP, Size, parse_frame, parse_grid
from skytile_edge.tiling.pixels import tile_images
from skytile_edge.tiling.plan import USUAL_GRID, Resize, auto_grid, grid_windows, input_for
from skytile_export.draft import Draft
from skytile_export.graphs.heads import Screen
from skytile_export.models.base import InputRule, SourceModel
from skytile_export.models.opening import open_detector, open_segmenter, weights_hash
from skytile_export.models.pixel_check import S, with_best_pixels
from skytile_export.options import ExportOptions, parse_keep
from skytile_export.rewrite.assemble import BodyStyle
from skytile_export.rewrite.exact import ExactGraph, exact_graph
from skytile_export.rewrite.segmenter import bundle_graph, check_pixels

_CHECKED_TILES = 4
_USUAL_FRAME = 960, 720
_LONGEST_TILE_PX, _THIN_OVERLAP = 2176, 0.03

Rebuild = Callable[[BodyStyle, Mapping[int, Screen], bool], onnx.ModelProto]
"""The same model with another form of body, with these levels screened, and dense or not."""


def tiling_of(options: ExportOptions) -> Tiling:
    frame = _USUAL_FRAME if options.frame is None else parse_frame(options.frame)
    overlap = USUAL_OVERLAP if options.overlap is None else options.overlap
    return Tiling(frame=frame, tiles=USUAL_GRID, overlap=overlap).with_grid(options.tiles)


def tiles_in(
    tiling: Tiling, size: Size, resize: Resize, image: Image, max_tiles: int = 16
) -> Iterator[Image]:
    return tile_images(image, tiling.plan((image.shape[1], image.shape[0]), size, resize), size, max_tiles)


@dataclass(frozen=True)
class ExportJob:
    """A model, what is asked of its bundle, and the frames that the exact graph is checked on."""

    path: Path
    options: ExportOptions
    checked: Sequence[Image]
    are_real: bool
    scale: float | None = None
    """The model's own, once that is known."""

    @cached_property
    def tiling(self) -> Tiling:
        usual = tiling_of(self.options)
        if not self.scale:
            return usual
        overlap = _THIN_OVERLAP if self.options.overlap is None else usual.overlap
        own = Tiling(frame=usual.frame, tiles="auto", overlap=overlap, scale=self.scale)
        return own.with_grid(self.options.tiles)

    def input_size(self, rule: InputRule) -> Size:
        if rule.scale and not self.options.imgsz:
            return self._input_at(rule.scale, rule.stride)
        if rule.stretched and self.options.imgsz in (None, max(rule.stretched)):
            return rule.stretched
        grid = parse_grid(self.tiling.tiles)
        size = self._input_for(rule, grid)
        if self.options.frame and self.tiling.plan(self.tiling.frame, size, "letterbox").grid != grid:
            return self._input_for(rule, None)
        return size

    def _input_at(self, scale: float, stride: int) -> Size:
        """It holds a tile at this magnification. A frame is one tile, unless it is very large."""
        frame, overlap, room = self.tiling.frame, self.tiling.overlap, int(_LONGEST_TILE_PX / scale)
        grid = parse_grid(self.tiling.tiles) or auto_grid(frame, (room, room), overlap)
        longest = np.max([window.size for window in grid_windows(frame, grid, overlap)], axis=0)
        width, height = np.minimum(np.ceil(longest * scale / stride) * stride, MAX_INPUT_PX)
        return int(width), int(height)

    def _input_for(self, rule: InputRule, grid: Size | None) -> Size:
        stride, long_px, frame, overlap = rule.stride, rule.long_px, self.tiling.frame, self.tiling.overlap
        if rule.short_px:
            tile = grid_windows(frame, grid, overlap)[0].size if grid else (1, 1)
            long_px = min(long_px, rule.short_px * max(tile) // min(tile))
        long_side = self.options.imgsz or -(-long_px // stride) * stride
        if long_side % stride:
            nearest = min(MAX_INPUT_PX, max(stride, round(long_side / stride) * stride))
            raise InputError(
                f"--imgsz is {long_side}. Give a multiple of the model's stride, {stride}, such as {nearest}."
            )
        if rule.stretched:
            return long_side, long_side
        return input_for(frame, grid, overlap, long_side, stride)

    def check_tiles(self, size: Size, resize: Resize) -> Iterator[Image]:
        return (
            tile
            for image in self.checked
            for tile in tiles_in(self.tiling, size, resize, image, _CHECKED_TILES)
        )

    def with_best_pixels(self, source: S, resize: Resize) -> S:
        if not self.are_real:
            return source
        return with_best_pixels(source, self.check_tiles(source.size, resize), self.options.say_pixels)

    def draft(
        self, source: SourceModel, layout: str, model: onnx.ModelProto, exact: dict[str, Any], **fields: Any
    ) -> Draft:
        """`exact` has the exact variant's own fields, and `fields` the manifest's."""
        content = model.SerializeToString()
        origin = Origin(
            name=source.name, sha256=weights_hash(self.path), licence=source.licence, layout=layout
        )
        manifest = Manifest(
            version=version("skytile"),
            classes=source.classes,
            tiling=self.tiling,
            source=origin,
            variants={EXACT: Variant(file=MODEL, sha256=sha256(content), precision="fp32", **exact)},
            **fields,
        )
        return Draft(self.path, manifest, {MODEL: content})


def draft_detector(job: ExportJob) -> tuple[Draft, ExactGraph]:
    source, wanted = open_detector(job.path, job.input_size, job.options), None
    job = replace(job, scale=source.rule.scale)
    if job.options.classes is not None:
        wanted = [source.classes[index] for index in class_ids(job.options.classes, source.classes)]
    adapter, size = source.adapter, job.input_size(source.rule)
    source = job.with_best_pixels(source, adapter.resize)
    inputs = partial(job.check_tiles, resize=adapter.resize)
    exact = exact_graph(source, size, parse_keep(job.options.candidates), inputs)
    parity = Parity(frames=len(job.checked), real_frames=job.are_real, **asdict(exact.check))
    draft = job.draft(
        source,
        adapter.layout,
        exact.model,
        {"backends": list(adapter.backends), "parity": parity},
        default_classes=wanted,
        conf=source.conf,
        input_size=exact.assembler.size,
        batch=exact.assembler.batch,
        resize=adapter.resize,
        head="sparse" if exact.assembler.is_sparse else "dense",
        candidates=exact.assembler.candidates,
        nms_free=adapter.nms_free,
        oriented=adapter.is_oriented or None,
        thermal=adapter.is_thermal or None,
        notes=[*source.notes, *exact.notes],
    )
    if dense := exact.unlimited(islice(inputs(exact.assembler.size), 1)):
        draft, unlimited = draft.with_graph("fp32-unlimited", dense)
        draft = draft.changed(unlimited=unlimited)
    return draft, exact


def draft_segmenter(job: ExportJob) -> tuple[Draft, Rebuild]:
    source = job.with_best_pixels(open_segmenter(job.path, job.input_size, job.options), "stretch")
    model = bundle_graph(source)
    draft = job.draft(
        source,
        "class-scores",
        model,
        {"pixel_agreement": check_pixels(model, source, job.check_tiles(source.size, "stretch"))},
        task="segment",
        input_size=source.size,
        batch=source.batch,
        resize="stretch",
        head="dense",
        candidates=[],
        notes=source.notes,
    )
    return draft, lambda style, screens, is_dense: model
