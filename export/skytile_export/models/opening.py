"""From the path that a user gives to a source model: a detector's or a segmenter's."""

from collections.abc import Callable
from pathlib import Path

from skytile_edge.errors import InputError
from skytile_edge.formats.bundle import sha256
from skytile_export.models.base import SizeFor
from skytile_export.models.checkpoint import read_checkpoint
from skytile_export.models.folders import clip, detr, owl_vit, segformer
from skytile_export.models.onnx_file import CONFIG, open_onnx, read_config
from skytile_export.models.prompts import refuse_prompts
from skytile_export.models.segmenter import SegmenterSource, gives_scores, read_segmenter
from skytile_export.models.source import Source, read_detector
from skytile_export.models.two_stage import is_two_stage, read_two_stage
from skytile_export.options import ModelFacts

DETECTOR_FOLDERS: dict[str, Callable[[Path, SizeFor, ModelFacts], Source]] = {
    **dict.fromkeys(("detr", "rt_detr", "rt_detr_v2", "d_fine"), detr.read),
    "owlvit": owl_vit.read,
}
SEGMENTER_FOLDERS: dict[str, Callable[[Path, SizeFor, ModelFacts], SegmenterSource]] = {
    "segformer": segformer.read,
    "clip": clip.read,
}
_PROMPTED = ("owlvit", "clip")


def is_segmenter(path: Path) -> bool:
    if path.is_dir():
        return _model_type(path) in SEGMENTER_FOLDERS
    return path.suffix.lower() == ".onnx" and gives_scores(open_onnx(path, path.name))


def open_detector(path: Path, size_for: SizeFor, options: ModelFacts) -> Source:
    is_checkpoint = path.suffix.lower() == ".pt" and path.is_file() and not is_two_stage(path)
    _check_prompts(options, path, is_checkpoint)
    if is_checkpoint:
        return read_checkpoint(path, size_for, options)
    if path.is_dir():
        return DETECTOR_FOLDERS[_model_type(path)](path, size_for, options)
    if path.suffix.lower() == ".pt":
        return read_two_stage(path, size_for, options)
    return read_detector(open_onnx(path, path.name), options)


def open_segmenter(path: Path, size_for: SizeFor, options: ModelFacts) -> SegmenterSource:
    _check_prompts(options, path, is_checkpoint=False)
    if path.is_dir():
        return SEGMENTER_FOLDERS[_model_type(path)](path, size_for, options)
    return read_segmenter(open_onnx(path, path.name), size_for, options)


def weights_hash(path: Path) -> str:
    weights = [path]
    if path.is_dir():
        weights = [file for file in sorted(path.iterdir()) if file.suffix in (".safetensors", ".bin")]
    return sha256(b"".join(file.read_bytes() for file in weights))


def _check_prompts(options: ModelFacts, path: Path, is_checkpoint: bool) -> None:
    if not is_checkpoint and not (path.is_dir() and _model_type(path) in _PROMPTED):
        refuse_prompts(options.prompts, path.name)
    if options.text_encoder and not (is_checkpoint and options.prompts):
        raise InputError("--text-encoder is for the --prompts of a YOLO-World checkpoint.")
    if options.text_encoder and read_config(Path(options.text_encoder) / CONFIG).get("model_type") != "clip":
        raise InputError(
            f"{options.text_encoder} is not a CLIP folder with its {CONFIG}. See docs/models.md."
        )
    if options.prompts is not None and options.names is not None:
        raise InputError('--names does not go with --prompts, which names its classes: "vehicle=car|truck".')


def _model_type(folder: Path) -> str:
    kind, known = read_config(folder / CONFIG).get("model_type"), [*DETECTOR_FOLDERS, *SEGMENTER_FOLDERS]
    if kind not in known:
        raise InputError(
            f"{folder} holds a model of type {kind!r}, and skytile loads {', '.join(known)}. A segmenter's "
            "ONNX file, or one that gives `logits` and `pred_boxes`, works too: see docs/models.md."
        )
    return str(kind)
