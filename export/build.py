"""`export`: shape the input, rewrite the graph, check it, and only then write the bundle."""

import io
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from importlib.metadata import version
from itertools import islice
from pathlib import Path

import numpy as np

from edge import bundle
from edge.boxes import Image
from edge.bundle import Bundle, Manifest, Origin, Tiling, Variant
from edge.errors import CheckFailedError, InputError
from edge.pattern import pattern_frame
from edge.pixels import tile_images
from edge.sources import sample_frames
from edge.tiles import (
    Size,
    check_overlap,
    format_grid,
    format_size,
    input_for,
    parse_frame,
    parse_grid,
    plan_tiles,
)
from export import parity
from export.checkpoint import Checkpoint
from export.layouts import WITH_NMS
from export.resize import resized_body
from export.rewrite import Keep, Rewritten, with_new_head, with_own_head
from export.source import MAX_MODEL_BYTES, Source, read_onnx, unknown_layout

MAX_INPUT_PX = 4096
MAX_CANDIDATES = 3839  # TensorRT's TopK stops at 3840, and one more is taken to detect a crowd
CHECK_FRAMES = 16
PRECISIONS = ("fp32",)

Inputs = Callable[[Size], Iterator[Image]]
"""The check frames' tiles, as network inputs of a given size."""


@dataclass(frozen=True)
class _Result:
    graph: Rewritten
    check: parity.Tally
    notes: list[str]


def export(
    model: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    frame: str = "960x720",
    tiles: str = "2x2",
    overlap: float = 0.15,
    imgsz: int | None = None,
    precision: str = "fp32",
    check: str | os.PathLike[str] | None = None,
    candidates: int | str | None = None,
    classes: str | Iterable[str | int] | None = None,
    force: bool = False,
) -> Bundle:
    """Turn a `.pt` or `.onnx` detector into a bundle at `out`. The arguments are the command's options."""
    path, folder = Path(model), Path(out)
    frame_size, grid, keep = parse_frame(frame), parse_grid(tiles), _parse_keep(candidates)
    check_overlap(overlap)
    if precision not in PRECISIONS:
        raise InputError(f"--precision is {precision!r}. Give one of: {', '.join(PRECISIONS)}.")
    _check_model_file(path)
    bundle.check_destination(folder, force)
    if (folder / bundle.MODEL).resolve() == path.resolve():
        raise InputError(
            f"The bundle's {bundle.MODEL} would replace {path}, its own source. Choose another --out."
        )
    frames = [pattern_frame(frame_size)] if check is None else sample_frames(check, CHECK_FRAMES)

    def size_for(trained_px: int, stride: int, is_stretched: bool) -> Size:
        long_side = _long_side(imgsz, trained_px, stride)
        # A model trained on stretched squares knows no other shape.
        return (
            (long_side, long_side)
            if is_stretched
            else input_for(frame_size, grid, overlap, long_side, stride)
        )

    if path.suffix.lower() == ".pt":
        checkpoint = Checkpoint(path)
        size = size_for(checkpoint.trained_px, checkpoint.stride, checkpoint.is_stretched)
        source = checkpoint.to_source(size)
    else:
        source = read_onnx(path, path.name)
        size = size_for(source.trained_px, source.stride, source.layout.resize == "stretch")
    wanted = (
        None if classes is None else [source.classes[i] for i in bundle.class_ids(classes, source.classes)]
    )

    def inputs(input_size: Size) -> Iterator[Image]:
        for image in frames:
            plan = plan_tiles(
                (image.shape[1], image.shape[0]), grid, overlap, input_size, source.layout.resize
            )
            yield from tile_images(image, plan, input_size, most=4)

    result = _rebuild(source, size, keep, inputs) or _wrap(source, size, keep, inputs)
    if not result.check.passed:
        raise CheckFailedError(
            f"The export does not agree with {source.name}: {result.check.agreed} of {result.check.boxes} "
            f"boxes match, and {parity.REQUIRED_AGREEMENT:.0%} must. No bundle was written. Check that the "
            "model gives finite outputs; if it does, try --candidates all."
        )
    content = result.graph.model.SerializeToString()
    checked = result.check.parity(len(frames), real_frames=check is not None)
    manifest = Manifest(
        version=version("skytile"),
        classes=source.classes,
        default_classes=wanted,
        input_size=result.graph.size,
        batch=result.graph.batch,
        resize=source.layout.resize,
        tiling=Tiling(frame=frame_size, tiles=format_grid(grid), overlap=overlap),
        head="sparse" if result.graph.is_sparse else "dense",
        candidates=result.graph.candidates,
        nms_free=source.layout.nms_free,
        source=Origin(
            name=path.name,
            sha256=bundle.sha256(path.read_bytes()),
            licence=source.licence,
            layout=source.layout.name,
        ),
        variants={
            "fp32": Variant(
                file=bundle.MODEL, sha256=bundle.sha256(content), precision="fp32", parity=checked
            )
        },
        notes=result.notes,
    )
    reference = _reference(result.graph, inputs(result.graph.size))
    return Bundle.write(folder, manifest, {bundle.MODEL: content, bundle.REFERENCE: reference})


def _rebuild(source: Source, size: Size, keep: Keep, inputs: Inputs) -> _Result | None:
    """The fast path; None unless our decoding of the head reproduces the source's own."""
    if not source.head:
        return None
    theirs = parity.source_model(source)
    plain = parity.rewritten_model(
        with_new_head(source, source.graph, source.size, source.batch, "all", False)
    )
    probe = parity.compare(plain, theirs, [pattern_frame(source.size)])
    if not probe.passed or not probe.boxes:
        return None

    notes = ["The graph's own NMS was left out: skytile suppresses when it merges."] * (
        source.layout is WITH_NMS
    )
    body, batch = resized_body(source, size), None
    if body is None:
        notes += _kept_size(source, size)
        body, batch, size = source.graph, source.batch, source.size
    checks = []
    if source.is_static and size != source.size:
        # The source cannot run at the new size, so its untouched body stands in: checked here at the
        # source's size, and then run at the new one as the yardstick.
        checks.append(parity.compare(plain, theirs, islice(inputs(source.size), 0, None, 3)))
        theirs = parity.rewritten_model(with_new_head(source, body, size, batch, "all", False))
    graph = with_new_head(source, body, size, batch, keep, tuned=True)
    checks.append(parity.compare(parity.rewritten_model(graph), theirs, inputs(size)))
    return _Result(graph, parity.worst(checks), notes)


def _wrap(source: Source, size: Size, keep: Keep, inputs: Inputs) -> _Result:
    """The path that any known layout can take: the source's whole graph, dense."""
    if not source.is_declared:
        raise unknown_layout(
            source.name, [[source.batch or 1, *source.predict(pattern_frame(source.size)).shape]]
        )
    notes = ["The graph has no YOLO head that skytile recognises, so it stays dense."]
    if source.is_static:
        notes += _kept_size(source, size)
        size = source.size
    graph = with_own_head(source, size, keep)
    return _Result(
        graph, parity.compare(parity.rewritten_model(graph), parity.source_model(source), inputs(size)), notes
    )


def _kept_size(source: Source, wanted: Size) -> list[str]:
    if wanted == source.size:
        return []
    return [
        f"The graph's input cannot be resized, so it stays {format_size(source.size)} instead of "
        f"{format_size(wanted)}. To change it, export from the .pt checkpoint."
    ]


def _reference(graph: Rewritten, inputs: Iterator[Image]) -> bytes:
    """Two tiles and their best candidates, against which another device can check its engine."""
    tiles = list(islice(inputs, 2))
    results = map(parity.rewritten_model(graph), tiles)
    best = [found.rows[np.argsort(-found.rows[:, 4], kind="stable")[:1000]] for found in results]
    file = io.BytesIO()
    np.savez_compressed(file, tiles=np.stack(tiles), candidates=np.stack(best))
    return file.getvalue()


def _check_model_file(path: Path) -> None:
    if not path.is_file():
        raise InputError(
            f"{path} {'is a folder' if path.is_dir() else 'does not exist'}. Give a .pt or .onnx model."
        )
    if path.suffix.lower() not in (".pt", ".onnx"):
        raise InputError(f"{path} is neither a .pt nor a .onnx file. Give the model in one of those forms.")
    if path.stat().st_size > MAX_MODEL_BYTES:
        raise InputError(
            f"{path} is {path.stat().st_size / 2**30:.1f} GB, and the limit for a model is 2 GB."
        )


def _long_side(imgsz: int | None, trained_px: int, stride: int) -> int:
    if imgsz is None:
        return -(-trained_px // stride) * stride
    if imgsz % stride or not stride <= imgsz <= MAX_INPUT_PX:
        nearest = min(MAX_INPUT_PX, max(stride, round(imgsz / stride) * stride))
        raise InputError(
            f"--imgsz is {imgsz}. Give a multiple of the model's stride, {stride}, up to {MAX_INPUT_PX}, "
            f"such as {nearest}."
        )
    return imgsz


def _parse_keep(candidates: int | str | None) -> Keep:
    if candidates is None:
        return None
    text = str(candidates).strip().lower()
    if text == "all":
        return "all"
    if not (text.isdecimal() and 1 <= int(text) <= MAX_CANDIDATES):
        raise InputError(f"--candidates is {candidates!r}. Give a number from 1 to {MAX_CANDIDATES}, or all.")
    return int(text)
