"""A bundle's exact graph and manifest, for a detector or a segmenter, before any variant is added."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import Any

import onnx

from skytile_edge.boxes import Image
from skytile_edge.errors import InputError
from skytile_edge.formats import bundle
from skytile_edge.formats.manifest import EXACT, GraphFile, Manifest, Origin, Tiling, Variant
from skytile_edge.sizes import MAX_INPUT_PX, Size, parse_grid
from skytile_edge.tiling.pixels import tile_images
from skytile_edge.tiling.plan import Resize, grid_windows, input_for
from skytile_export.graphs.heads import Screen
from skytile_export.models.base import InputRule
from skytile_export.models.opening import open_detector, open_segmenter, weights_hash
from skytile_export.models.pixel_check import with_best_pixels
from skytile_export.options import ModelFacts
from skytile_export.rewrite.assemble import BodyStyle, TopK
from skytile_export.rewrite.exact import ExactGraph, exact_graph
from skytile_export.rewrite.segmenter import bundle_graph, check_pixels

_CHECKED_TILES = 4
_UNLIMITED = "model.fp32-unlimited.onnx"

Rebuild = Callable[[BodyStyle, Mapping[int, Screen], bool], onnx.ModelProto]
"""The same model with another form of body, with these levels screened, and dense or not."""


@dataclass(frozen=True)
class GraphShape:
    """What shapes the exact graph, and the frames that it is checked on."""

    path: Path
    tiling: Tiling
    imgsz: int | None
    checked: Sequence[Image]
    are_real: bool
    source: ModelFacts = field(default_factory=ModelFacts)
    is_frame_known: bool = True

    def input_size(self, rule: InputRule) -> Size:
        if rule.stretched and self.imgsz in (None, max(rule.stretched)):
            return rule.stretched
        grid = parse_grid(self.tiling.tiles)
        size = self._input_for(rule, grid)
        if self.is_frame_known and self.tiling.plan(self.tiling.frame, size, "letterbox").grid != grid:
            return self._input_for(rule, None)
        return size

    def _input_for(self, rule: InputRule, grid: Size | None) -> Size:
        stride, long_px, frame, overlap = rule.stride, rule.long_px, self.tiling.frame, self.tiling.overlap
        if rule.short_px:
            tile = grid_windows(frame, grid, overlap)[0].size if grid else (1, 1)
            long_px = min(long_px, rule.short_px * max(tile) // min(tile))
        long_side = -(-long_px // stride) * stride if self.imgsz is None else self.imgsz
        if self.imgsz is not None and (long_side % stride or not stride <= long_side <= MAX_INPUT_PX):
            nearest = min(MAX_INPUT_PX, max(stride, round(long_side / stride) * stride))
            raise InputError(
                f"--imgsz is {long_side}. Give a multiple of the model's stride, {stride}, up to "
                f"{MAX_INPUT_PX}, such as {nearest}."
            )
        return (
            (long_side, long_side) if rule.stretched else input_for(frame, grid, overlap, long_side, stride)
        )

    def cut(self, size: Size, resize: Resize, image: Image, max_tiles: int = 16) -> Iterator[Image]:
        plan = self.tiling.plan((image.shape[1], image.shape[0]), size, resize)
        return tile_images(image, plan, size, max_tiles)

    def check_tiles(self, size: Size, resize: Resize) -> Iterator[Image]:
        return (tile for image in self.checked for tile in self.cut(size, resize, image, _CHECKED_TILES))


@dataclass(frozen=True)
class BaseGraph:
    manifest: Manifest
    files: dict[str, bytes]
    rebuild: Rebuild
    detector: ExactGraph | None = None


def detector_base(options: GraphShape, keep: TopK, classes: str | Iterable[str | int] | None) -> BaseGraph:
    source = open_detector(options.path, options.input_size, options.source)
    wanted = (
        None if classes is None else [source.classes[i] for i in bundle.class_ids(classes, source.classes)]
    )
    adapter, size = source.adapter, options.input_size(source.rule)
    if options.are_real:
        source = with_best_pixels(
            source, options.check_tiles(source.size, adapter.resize), options.source.say_pixels
        )
    exact = exact_graph(source, size, keep, lambda at: options.check_tiles(at, adapter.resize))
    files, unlimited = {bundle.MODEL: exact.graph.model.SerializeToString()}, None
    if dense := exact.unlimited(islice(options.check_tiles(exact.graph.size, adapter.resize), 1)):
        files[_UNLIMITED] = dense.SerializeToString()
        unlimited = GraphFile(file=_UNLIMITED, sha256=bundle.sha256(files[_UNLIMITED]))
    variant = _exact_variant(
        files[bundle.MODEL],
        backends=list(adapter.backends),
        parity=exact.check.parity(len(options.checked), options.are_real),
    )
    manifest = Manifest(
        version=version("skytile"),
        classes=source.classes,
        default_classes=wanted,
        conf=source.conf,
        input_size=exact.graph.size,
        batch=exact.graph.batch,
        resize=adapter.resize,
        tiling=options.tiling,
        head="sparse" if exact.graph.is_sparse else "dense",
        candidates=exact.graph.candidates,
        nms_free=adapter.nms_free,
        oriented=adapter.is_oriented or None,
        source=_origin(options.path, source.name, source.licence, adapter.layout),
        variants=variant,
        unlimited=unlimited,
        notes=[*source.notes, *exact.notes],
    )
    return BaseGraph(manifest, files, exact.rebuild, exact)


def segmenter_base(options: GraphShape) -> BaseGraph:
    source = open_segmenter(options.path, options.input_size, options.source)
    if options.are_real:
        source = with_best_pixels(
            source, options.check_tiles(source.size, "stretch"), options.source.say_pixels
        )
    model = bundle_graph(source)
    agreement, content = (
        check_pixels(model, source, options.check_tiles(source.size, "stretch")),
        model.SerializeToString(),
    )
    manifest = Manifest(
        version=version("skytile"),
        task="segment",
        classes=source.classes,
        input_size=source.size,
        batch=source.batch,
        resize="stretch",
        tiling=options.tiling,
        head="dense",
        candidates=[],
        source=_origin(options.path, source.name, source.licence, "class-scores"),
        variants=_exact_variant(content, pixel_agreement=agreement),
        notes=source.notes,
    )
    return BaseGraph(manifest, {bundle.MODEL: content}, lambda style, screens, is_dense: model)


def _exact_variant(content: bytes, **fields: Any) -> dict[str, Variant]:
    return {EXACT: Variant(file=bundle.MODEL, sha256=bundle.sha256(content), precision="fp32", **fields)}


def _origin(path: Path, name: str, licence: str, layout: str) -> Origin:
    return Origin(name=name, sha256=weights_hash(path), licence=licence, layout=layout)
