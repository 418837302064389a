"""`export`: shape the input, rewrite the graph, add the variants, and write the bundle once checked."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from skytile_edge.boxes import Image
from skytile_edge.errors import InputError
from skytile_edge.formats import bundle
from skytile_edge.formats.bundle import Bundle, Tiling
from skytile_edge.formats.files import StrPath
from skytile_edge.frame import Frame
from skytile_edge.sources.pattern import pattern_frame
from skytile_edge.tiling.plan import USUAL_GRID, check_overlap, parse_frame
from skytile_export.models import opening
from skytile_export.models.onnx_file import CONFIG, MAX_MODEL_BYTES
from skytile_export.models.options import SourceOptions
from skytile_export.precision.recipes import GraphFactory
from skytile_export.precision.variants import Variants, parse_precisions
from skytile_export.rewrite.assemble import TopK
from skytile_export.rewrite.base import ExportOptions, detector_base, segmenter_base
from skytile_export.samples import Sample, split_calibration, tiles_of
from skytile_export.verify.gates import BoxGate, MaskGate
from skytile_export.verify.reference import write_reference
from skytile_export.zoom.graphs import ZoomGraphMaker
from skytile_export.zoom.search import ZoomSearch, check_pays
from skytile_scoring.boxes.gate import TOLERANCE
from skytile_scoring.labels import read_labels

MAX_CANDIDATES = 3839  # TensorRT's TopK stops at 3840, and one more is taken to detect a crowd
TARGETS, TASKS = ("onnx", "tensorrt"), ("auto", "detect", "segment")
_USUAL_FRAME = 960, 720
_PARITY_FRAMES, _CALIBRATION_TILES, _REFERENCE_TILES = 16, 128, 8
_CHOOSING_FRAMES, _LEVEL_TILES, _REFERENCE_FRAMES = 32, 64, 4


def export(
    model: StrPath,
    out: StrPath,
    *,
    frame: str | None = None,
    tiles: str | None = None,
    overlap: float = 0.15,
    imgsz: int | None = None,
    precision: str = "fp32",
    calib: StrPath | None = None,
    check: StrPath | None = None,
    labels: StrPath | None = None,
    tolerance: float = TOLERANCE,
    candidates: int | str | None = None,
    screen: bool = True,
    zoom: bool = False,
    classes: str | Iterable[str | int] | None = None,
    target: str = "onnx",
    task: str = "auto",
    normalise: str | None = None,
    bgr: bool | None = None,
    names: str | Sequence[str] | None = None,
    prompts: str | Sequence[str] | None = None,
    text_encoder: StrPath | None = None,
    trust: bool = False,
    force: bool = False,
    report: Callable[[str], None] = lambda text: None,
) -> Bundle:
    """Turn a `.pt`, a `.onnx` or a transformers folder into a bundle. The arguments are the command's.

    `report` is told of each slow step. It builds no engine: `load` does, where one is needed.
    """
    path, folder = Path(model), Path(out)
    frame_size, keep = _USUAL_FRAME if frame is None else parse_frame(frame), parse_keep(candidates)
    check_overlap(overlap)
    tiling = Tiling(frame=frame_size, tiles=USUAL_GRID, overlap=overlap).with_grid(tiles)
    check_target(target)
    precisions = parse_precisions(precision, calib is not None)
    check_tolerance(tolerance)
    if labels is not None and (calib, check) == (None, None):
        raise InputError("--labels needs the frames that they belong to. Add --check.")
    check_paths(path, folder, force)
    is_segmenter = _is_segmenter(
        path,
        task,
        {"--labels": labels, "--candidates": candidates, "--classes": classes, "--zoom": zoom or None},
    )
    label_set = None if labels is None else read_labels(labels)
    calibration, given = split_calibration(calib, check, label_set)
    judged_on = given or Sample("a drawn pattern", [Frame(0, "pattern", 0.0, pattern_frame(frame_size))])

    report("Rewriting and checking the graph")
    told = SourceOptions(
        normalise, bgr, names, prompts, None if text_encoder is None else Path(text_encoder), trust
    )
    options = ExportOptions(
        path,
        tiling,
        imgsz,
        judged_on.spread(_PARITY_FRAMES).images,
        given is not None,
        told,
        frame is not None,
    )
    base = segmenter_base(options) if is_segmenter else detector_base(options, keep, classes)
    manifest, files = base.manifest.model_copy(update={"precision": precisions[0]}), base.files
    if manifest.variants[bundle.EXACT].backends and (list(precisions), target) != (["fp32"], "onnx"):
        raise InputError("Faster R-CNN has NMS and RoiAlign inside it, so it runs in fp32, on onnxruntime.")

    cut_input = partial(options.cut, manifest.input_size, manifest.resize)
    calibration_tiles = partial(tiles_of, calibration or judged_on, cut_input, _CALIBRATION_TILES)
    screens = {}
    if calibration and screen and base.detector:
        report("Fitting the screen")
        screens = base.detector.screens(calibration_tiles())
    factory, zoom_maker = GraphFactory(base.rebuild, screens, calibration_tiles), None
    if zoom and base.detector:
        zoom_maker = ZoomGraphMaker(manifest, base.detector, screens, factory, calibration or judged_on)
        check_pays(zoom_maker)

    terms = manifest, files, judged_on, tolerance, report
    accuracy_gate = MaskGate(*terms) if is_segmenter else BoxGate(*terms, label_set)
    variants = Variants(manifest, files, factory, accuracy_gate, report)
    manifest = variants.add_all(precisions, bool(screens), for_tensorrt=target == "tensorrt")
    references: dict[bundle.Role, Iterable[Image]] = {
        "tile": tiles_of(judged_on, cut_input, _REFERENCE_TILES)
    }
    if zoom_maker and isinstance(accuracy_gate, BoxGate):
        choosing = None
        if calibration:
            report("Choosing zoom's setting")
            zoom_maker.drop_idle_levels(tiles_of(calibration, cut_input, _LEVEL_TILES))
            choosing = replace(accuracy_gate, frames=calibration.spread(_CHOOSING_FRAMES), labels=None)
        judging = accuracy_gate if given else None
        manifest = ZoomSearch(manifest, files, variants.recipes, zoom_maker, choosing, judging).run()
        assert manifest.zoom
        for role in ("scout", "sheet"):
            references[role] = zoom_maker.inputs(role, manifest.zoom, judged_on.spread(_REFERENCE_FRAMES), 2)
    files[bundle.REFERENCE] = write_reference(manifest, files, references)
    return Bundle.write(folder, manifest, files, force)


def check_target(target: str) -> None:
    if target not in TARGETS:
        raise InputError(f"--target is {target!r}. Give one of: {', '.join(TARGETS)}.")


def check_task(task: str) -> None:
    if task not in TASKS:
        raise InputError(f"--task is {task!r}. Give one of: {', '.join(TASKS)}.")


def _is_segmenter(path: Path, task: str, for_boxes: dict[str, object]) -> bool:
    """A segmenter refuses the options that are `for_boxes`."""
    check_task(task)
    is_told = task != "auto" and path.suffix.lower() == ".onnx"
    is_segmenter = task == "segment" if is_told else opening.is_segmenter(path)
    kind = "a segmenter" if is_segmenter else "a detector"
    if task not in ("auto", "segment" if is_segmenter else "detect"):
        raise InputError(f"--task is {task}, and {path} can only be read as {kind}. Give the model as .onnx.")
    for option, value in for_boxes.items() if is_segmenter else ():
        if value is not None:
            raise InputError(f"{option} does not apply: {path} is {kind}.")
    return is_segmenter


def check_tolerance(tolerance: float) -> None:
    if not 0 < tolerance <= 0.5:
        raise InputError(
            f"--tolerance is {tolerance}. Give a share of recall above 0 and up to 0.5, such as 0.02."
        )


def check_model_path(path: Path) -> None:
    bundle.refuse_engine(path)
    if (path / CONFIG).is_file():
        return
    if not path.is_file():
        raise InputError(
            f"{path} {'is a folder' if path.is_dir() else 'does not exist'}. Give a .pt or .onnx model, "
            f"or a transformers folder with its {CONFIG}."
        )
    if path.suffix.lower() not in (".pt", ".onnx"):
        raise InputError(f"{path} is neither a .pt nor a .onnx file. See docs/models.md for how to make one.")
    if path.stat().st_size > MAX_MODEL_BYTES:
        raise InputError(
            f"{path} is {path.stat().st_size / 2**30:.1f} GB, and the limit for a model is 2 GB."
        )


def check_paths(path: Path, folder: Path, force: bool) -> None:
    check_model_path(path)
    if path.resolve().parent == folder.resolve() and re.fullmatch(
        r"model(\.(fp|bf|int)[\w.-]+)?\.onnx", path.name
    ):
        raise InputError(
            f"The bundle's {path.name} would replace {path}, its own source. Choose another --out."
        )
    bundle.check_destination(folder, force)


def parse_keep(candidates: int | str | None) -> TopK:
    if candidates is None:
        return None
    text = str(candidates).strip().lower()
    if text == "all":
        return "all"
    if not (text.isdecimal() and 1 <= int(text) <= MAX_CANDIDATES):
        raise InputError(f"--candidates is {candidates!r}. Give a number from 1 to {MAX_CANDIDATES}, or all.")
    return int(text)
