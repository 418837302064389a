"""`export`: shape the input, rewrite the graph, add the variants, and write the bundle once checked."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path

from edge import bundle
from edge.boxes import Image
from edge.bundle import Bundle, Manifest, Origin, Tiling, Variant
from edge.errors import InputError
from edge.pattern import pattern_frame
from edge.pixels import tile_images
from edge.sources import Frame
from edge.tiles import Size, check_overlap, format_grid, input_for, parse_frame, parse_grid, plan_tiles
from export.checkpoint import Checkpoint
from export.exact import Exact, exact_graph
from export.reference import write_reference
from export.rewrite import Keep
from export.samples import Place, Sample, share_out, tiles_of
from export.source import MAX_MODEL_BYTES, Source, read_onnx
from export.variants import Variants, parse_precisions
from scoring.gate import TOLERANCE
from scoring.labels import read_labels

MAX_INPUT_PX = 4096
MAX_CANDIDATES = 3839  # TensorRT's TopK stops at 3840, and one more is taken to detect a crowd
TARGETS = ("onnx", "tensorrt")
_PARITY_FRAMES, _CALIBRATION_TILES, _REFERENCE_TILES = 16, 128, 8


def export(
    model: Place,
    out: Place,
    *,
    frame: str = "960x720",
    tiles: str = "2x2",
    overlap: float = 0.15,
    imgsz: int | None = None,
    precision: str = "fp32",
    calib: Place | None = None,
    check: Place | None = None,
    labels: Place | None = None,
    tolerance: float = TOLERANCE,
    candidates: int | str | None = None,
    screen: bool = True,
    classes: str | Iterable[str | int] | None = None,
    target: str = "onnx",
    force: bool = False,
    report: Callable[[str], None] = lambda text: None,
) -> Bundle:
    """Turn a `.pt` or `.onnx` detector into a bundle at `out`. The arguments are the command's options.

    `report` is told of each slow step. It builds no engine: `load` does, where one is needed.
    """
    path, folder = Path(model), Path(out)
    frame_size, grid, keep = parse_frame(frame), parse_grid(tiles), _parse_keep(candidates)
    check_overlap(overlap)
    check_target(target)
    precisions = parse_precisions(precision, calib is not None)
    _check_gate_options(tolerance, labels is not None, has_frames=(calib, check) != (None, None))
    check_paths(path, folder, force)
    label_set = None if labels is None else read_labels(labels)
    calibration, given = share_out(calib, check, label_set)
    judged_on = given or Sample("a drawn pattern", [Frame(0, "pattern", 0.0, pattern_frame(frame_size))])

    report("Rewriting and checking the graph")
    source, size = _open_source(path, imgsz, partial(input_for, frame_size, grid, overlap))
    wanted = (
        None if classes is None else [source.classes[i] for i in bundle.class_ids(classes, source.classes)]
    )

    def cut(input_size: Size, image: Image, most: int = 16) -> Iterator[Image]:
        plan = plan_tiles((image.shape[1], image.shape[0]), grid, overlap, input_size, source.layout.resize)
        return tile_images(image, plan, input_size, most)

    checked = judged_on.spread(_PARITY_FRAMES).images
    exact = exact_graph(
        source, size, keep, lambda at: (tile for image in checked for tile in cut(at, image, 4))
    )
    files = {bundle.MODEL: exact.graph.model.SerializeToString()}
    variant = Variant(
        file=bundle.MODEL,
        sha256=bundle.sha256(files[bundle.MODEL]),
        precision="fp32",
        parity=exact.check.parity(len(checked), real_frames=given is not None),
    )
    tiling = Tiling(frame=frame_size, tiles=format_grid(grid), overlap=overlap)
    manifest = _describe(path, exact, tiling, wanted, precisions[0], variant)

    cut_input = partial(cut, exact.graph.size)
    calibration_tiles = partial(tiles_of, calibration or judged_on, cut_input, _CALIBRATION_TILES)
    screens = {}
    if calibration and screen:
        report("Fitting the screen")
        screens = exact.screens(calibration_tiles())
    graph = cache(lambda form, screened: exact.again(form, screens if screened else {}))
    variants = Variants(manifest, files, graph, calibration_tiles, judged_on, label_set, tolerance, report)
    if screens:
        variants.add_screen()
    if target == "tensorrt" and "fp32" in precisions:
        variants.add_tensorrt_fp32()
    for name in precisions:
        variants.add(name)
    manifest = manifest.model_copy(
        update={"variants": manifest.variants | variants.made, "notes": manifest.notes + variants.notes}
    )
    files[bundle.REFERENCE] = write_reference(
        manifest, files, tiles_of(judged_on, cut_input, _REFERENCE_TILES)
    )
    return Bundle.write(folder, manifest, files)


def check_target(target: str) -> None:
    if target not in TARGETS:
        raise InputError(f"--target is {target!r}. Give one of: {', '.join(TARGETS)}.")


def _open_source(path: Path, imgsz: int | None, shaped: Callable[[int, int], Size]) -> tuple[Source, Size]:
    """The model, and the input size that it should get."""

    def size_for(trained_px: int, stride: int, is_stretched: bool) -> Size:
        long_side = _long_side(imgsz, trained_px, stride)
        # A model trained on stretched squares knows no other shape.
        return (long_side, long_side) if is_stretched else shaped(long_side, stride)

    if path.suffix.lower() == ".pt":
        checkpoint = Checkpoint(path)
        size = size_for(checkpoint.trained_px, checkpoint.stride, checkpoint.is_stretched)
        return checkpoint.to_source(size), size
    source = read_onnx(path, path.name)
    return source, size_for(source.trained_px, source.stride, source.layout.resize == "stretch")


def _describe(
    path: Path, exact: Exact, tiling: Tiling, wanted: list[str] | None, precision: str, variant: Variant
) -> Manifest:
    source, digest = exact.source, bundle.sha256(path.read_bytes())
    return Manifest(
        version=version("skytile"),
        classes=source.classes,
        default_classes=wanted,
        input_size=exact.graph.size,
        batch=exact.graph.batch,
        resize=source.layout.resize,
        tiling=tiling,
        head="sparse" if exact.graph.is_sparse else "dense",
        candidates=exact.graph.candidates,
        nms_free=source.layout.nms_free,
        source=Origin(name=path.name, sha256=digest, licence=source.licence, layout=source.layout.name),
        precision=precision,
        variants={bundle.EXACT: variant},
        notes=exact.notes,
    )


def _check_gate_options(tolerance: float, has_labels: bool, has_frames: bool) -> None:
    if not 0 < tolerance <= 0.5:
        raise InputError(
            f"--tolerance is {tolerance}. Give a share of recall above 0 and up to 0.5, such as 0.02."
        )
    if has_labels and not has_frames:
        raise InputError("--labels needs the frames that they belong to. Add --check.")


def check_paths(path: Path, folder: Path, force: bool) -> None:
    bundle.refuse_engine(path)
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
    bundle.check_destination(folder, force)
    if path.resolve().parent == folder.resolve() and re.fullmatch(
        r"model(\.(fp|int)[\w-]+)?\.onnx", path.name
    ):
        raise InputError(
            f"The bundle's {path.name} would replace {path}, its own source. Choose another --out."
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
