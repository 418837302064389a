"""`export`: shape the input, rewrite the graph, add the variants, and write the bundle once checked."""

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from skytile_edge.boxes import Image
from skytile_edge.builtin import model_path
from skytile_edge.declaration import StrPath
from skytile_edge.errors import InputError
from skytile_edge.formats import bundle
from skytile_edge.formats.bundle import Bundle
from skytile_edge.formats.manifest import EXACT, Role
from skytile_edge.sources.pattern import pattern_frame
from skytile_export.draft import Report
from skytile_export.models import opening
from skytile_export.models.onnx_file import CONFIG, MAX_MODEL_BYTES
from skytile_export.options import ExportOptions
from skytile_export.precision.recipes import GraphFactory
from skytile_export.precision.variants import Variants, parse_precisions
from skytile_export.rewrite.base import ExportJob, draft_detector, draft_segmenter, tiles_in, tiling_of
from skytile_export.rewrite.screen import fit_screens
from skytile_export.samples import Sample, split_calibration, tiles_of
from skytile_export.verify.gates import BoxGate, MaskGate
from skytile_export.verify.reference import write_reference
from skytile_export.zoom.graphs import ZoomGraphMaker
from skytile_export.zoom.search import ZoomSearch, check_pays
from skytile_scoring.labels import read_labels

_PARITY_FRAMES, _CALIBRATION_TILES, _REFERENCE_TILES = 16, 128, 8
_LEVEL_TILES, _REFERENCE_FRAMES = 64, 4


def export(model: StrPath, out: StrPath, *, report: Report = lambda text: None, **options: Any) -> Bundle:
    """Turn a `.pt`, a `.onnx` or a transformers folder into a bundle. `options` are the command's.

    `report` is told of each slow step. It builds no engine: `load` does, where one is needed.
    """
    path, folder, asked = model_path(model), Path(out), ExportOptions(**options)
    precisions = parse_precisions(asked.precision or "fp32", asked.calib is not None)
    if asked.labels is not None and (asked.calib, asked.check) == (None, None):
        raise InputError("--labels needs the frames that they belong to. Add --check.")
    check_paths(path, folder, asked.force)
    is_segmenter = _is_segmenter(path, asked)
    label_set = None if asked.labels is None else read_labels(asked.labels)
    calibration, given = split_calibration(asked.calib, asked.check, label_set)
    judged_on = given or Sample.of("a drawn pattern", pattern_frame(tiling_of(asked).frame))

    report("Rewriting and checking the graph")
    job = ExportJob(path, asked, judged_on.spread(_PARITY_FRAMES).images, are_real=given is not None)
    if is_segmenter:
        exact = None
        draft, rebuild = draft_segmenter(job)
    else:
        draft, exact = draft_detector(job)
        rebuild = exact.rebuild
    draft = draft.changed(precision=precisions[0])
    if draft.manifest.variants[EXACT].backends and (precisions, asked.target) != (["fp32"], "onnx"):
        raise InputError("Faster R-CNN has NMS and RoiAlign inside it, so it runs in fp32, on onnxruntime.")

    cut_input = partial(tiles_in, draft.manifest.tiling, draft.manifest.input_size, draft.manifest.resize)
    calibration_tiles = partial(tiles_of, calibration or judged_on, cut_input, _CALIBRATION_TILES)
    screens = {}
    if calibration and asked.screen and exact:
        report("Fitting the screen")
        screens = fit_screens(exact.assembler, calibration_tiles())
    factory, zoom_maker = GraphFactory(rebuild, screens, calibration_tiles), None
    if asked.zoom and exact:
        zoom_maker = ZoomGraphMaker(draft.manifest, exact, screens, factory, calibration or judged_on)
        check_pays(zoom_maker)

    terms = draft, judged_on, asked.tolerance, report
    accuracy_gate = MaskGate(*terms) if is_segmenter else BoxGate(*terms, label_set)
    variants = Variants(draft, factory, accuracy_gate)
    draft = variants.add_all(precisions, bool(screens), for_tensorrt=asked.target == "tensorrt")
    references: dict[Role, Iterable[Image]] = {"tile": tiles_of(judged_on, cut_input, _REFERENCE_TILES)}
    if zoom_maker and isinstance(accuracy_gate, BoxGate):
        choosing = None
        if calibration:
            report("Choosing zoom's setting")
            zoom_maker.drop_idle_levels(tiles_of(calibration, cut_input, _LEVEL_TILES))
            choosing = replace(accuracy_gate, frames=calibration, labels=None)
        judging = accuracy_gate if given else None
        draft = ZoomSearch(draft, variants.recipes, zoom_maker, choosing, judging).run()
        zoom = draft.manifest.zoom
        assert zoom
        for role in ("scout", "sheet"):
            references[role] = zoom_maker.inputs(role, zoom, judged_on.spread(_REFERENCE_FRAMES), 2)
    files = {**draft.files, bundle.REFERENCE: write_reference(draft, references)}
    return Bundle.write(folder, draft.manifest, files, asked.force)


def _is_segmenter(path: Path, options: ExportOptions) -> bool:
    """A segmenter refuses the options that are for boxes."""
    task = options.task
    is_told = task != "auto" and path.suffix.lower() == ".onnx"
    is_segmenter = task == "segment" if is_told else opening.is_segmenter(path)
    kind = "a segmenter" if is_segmenter else "a detector"
    if task not in ("auto", "segment" if is_segmenter else "detect"):
        raise InputError(f"--task is {task}, and {path} can only be read as {kind}. Give the model as .onnx.")
    for name in ("labels", "candidates", "classes", "zoom"):
        if is_segmenter and name in options.changed():
            raise InputError(f"--{name} does not apply: {path} is {kind}.")
    return is_segmenter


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
    is_named_as_ours = re.fullmatch(r"model(\.(fp|bf|int)[\w.-]+)?\.onnx", path.name)
    if is_named_as_ours and path.resolve().parent == folder.resolve():
        raise InputError(
            f"The bundle's {path.name} would replace {path}, its own source. Choose another --out."
        )
    bundle.check_destination(folder, force)
