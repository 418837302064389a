"""A bundle's exact graph and manifest, for a detector or a segmenter, before any variant is added."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import onnx

from skytile_edge.boxes import Image
from skytile_edge.errors import InputError
from skytile_edge.formats import bundle
from skytile_edge.formats.bundle import Manifest, Origin, Tiling, Variant
from skytile_edge.tiling.pixels import tile_images
from skytile_edge.tiling.plan import Resize, Size, input_for, parse_grid, plan_tiles
from skytile_export.models.checkpoint import Checkpoint
from skytile_export.models.layouts import TWO_STAGE
from skytile_export.models.segformer import read_segformer
from skytile_export.models.segmenter import read_segmenter
from skytile_export.models.source import Source, read_onnx
from skytile_export.models.two_stage import TwoStageCheckpoint, is_two_stage
from skytile_export.rewrite.assemble import BodyStyle, TopK
from skytile_export.rewrite.exact import ExactGraph, exact_graph
from skytile_export.rewrite.heads import Screen
from skytile_export.rewrite.segmenter import bundle_graph, check_pixels

MAX_INPUT_PX = 4096
_CHECKED_TILES = 4

Rebuild = Callable[[BodyStyle, Mapping[int, Screen], bool], onnx.ModelProto]
"""The same model with another form of body, with these levels screened, and dense or not."""


@dataclass(frozen=True)
class ExportOptions:
    """What shapes the exact graph, and the frames that it is checked on."""

    path: Path
    tiling: Tiling
    imgsz: int | None
    checked: Sequence[Image]
    are_real: bool

    def input_size(self, trained_px: int, stride: int, is_square: bool = False) -> Size:
        long_side = -(-trained_px // stride) * stride if self.imgsz is None else self.imgsz
        if self.imgsz is not None and (long_side % stride or not stride <= long_side <= MAX_INPUT_PX):
            nearest = min(MAX_INPUT_PX, max(stride, round(long_side / stride) * stride))
            raise InputError(
                f"--imgsz is {long_side}. Give a multiple of the model's stride, {stride}, up to "
                f"{MAX_INPUT_PX}, such as {nearest}."
            )
        if is_square:  # a model trained on stretched squares knows no other shape
            return long_side, long_side
        return input_for(
            self.tiling.frame, parse_grid(self.tiling.tiles), self.tiling.overlap, long_side, stride
        )

    def cut(self, size: Size, resize: Resize, image: Image, max_tiles: int = 16) -> Iterator[Image]:
        frame, grid = (image.shape[1], image.shape[0]), parse_grid(self.tiling.tiles)
        return tile_images(image, plan_tiles(frame, grid, self.tiling.overlap, size, resize), size, max_tiles)

    def check_tiles(self, size: Size, resize: Resize) -> Iterator[Image]:
        return (tile for image in self.checked for tile in self.cut(size, resize, image, _CHECKED_TILES))


@dataclass(frozen=True)
class BaseGraph:
    manifest: Manifest
    content: bytes
    rebuild: Rebuild
    detector: ExactGraph | None = None


def detector_base(options: ExportOptions, keep: TopK, classes: str | Iterable[str | int] | None) -> BaseGraph:
    source, size = _open_detector(options)
    wanted = (
        None if classes is None else [source.classes[i] for i in bundle.class_ids(classes, source.classes)]
    )
    layout = source.layout
    exact = exact_graph(source, size, keep, lambda at: options.check_tiles(at, layout.resize))
    content = exact.graph.model.SerializeToString()
    variant = _exact_variant(
        content,
        backends=["onnxruntime", "onnxruntime-cuda"] * (layout is TWO_STAGE),
        parity=exact.check.parity(len(options.checked), options.are_real),
    )
    manifest = Manifest(
        version=version("skytile"),
        classes=source.classes,
        default_classes=wanted,
        input_size=exact.graph.size,
        batch=exact.graph.batch,
        resize=layout.resize,
        tiling=options.tiling,
        head="sparse" if exact.graph.is_sparse else "dense",
        candidates=exact.graph.candidates,
        nms_free=layout.nms_free,
        source=_origin(options.path, source.licence, layout.name),
        variants=variant,
        notes=exact.notes,
    )
    return BaseGraph(manifest, content, exact.rebuild, exact)


def segmenter_base(options: ExportOptions, normalise: str | None, names: str | None) -> BaseGraph:
    def size_for(trained_px: int) -> Size:
        return options.input_size(trained_px, 32)

    if options.path.is_dir():
        source = read_segformer(options.path, size_for, normalise, names)
    else:
        source = read_segmenter(options.path, size_for, normalise, names, options.path.parent)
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
        source=_origin(options.path, source.licence, "class-scores"),
        variants=_exact_variant(content, pixel_agreement=agreement),
        notes=source.notes,
    )
    return BaseGraph(manifest, content, lambda style, screens, is_dense: model)


def _open_detector(options: ExportOptions) -> tuple[Source, Size]:
    """The model, and the input size that it should get."""
    path = options.path
    if path.suffix.lower() == ".pt":
        checkpoint = TwoStageCheckpoint(path) if is_two_stage(path) else Checkpoint(path)
        size = options.input_size(checkpoint.trained_px, checkpoint.stride, checkpoint.is_stretched)
        return checkpoint.to_source(size), size
    source = read_onnx(path, path.name)
    return source, options.input_size(source.trained_px, source.stride, source.layout.resize == "stretch")


def _exact_variant(content: bytes, **fields: Any) -> dict[str, Variant]:
    return {
        bundle.EXACT: Variant(file=bundle.MODEL, sha256=bundle.sha256(content), precision="fp32", **fields)
    }


def _origin(path: Path, licence: str, layout: str) -> Origin:
    files = (
        sorted(file for file in path.iterdir() if file.suffix in (".safetensors", ".bin"))
        if path.is_dir()
        else [path]
    )
    digest = bundle.sha256(b"".join(file.read_bytes() for file in files))
    return Origin(
        name=path.resolve().name if path.is_dir() else path.name,
        sha256=digest,
        licence=licence,
        layout=layout,
    )
