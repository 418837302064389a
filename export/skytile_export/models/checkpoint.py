"""Turns an Ultralytics checkpoint into a source model."""

import copy
import tempfile
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

from skytile_edge.declaration import StrPath
from skytile_edge.errors import InputError
from skytile_edge.libraries import library, offline_ultralytics
from skytile_edge.sizes import Size
from skytile_export.graphs.graph import MIN_OPSET
from skytile_export.models.base import InputRule, SizeFor, failing_as
from skytile_export.models.families.ultralytics_rtdetr import HEAD as RTDETR_HEAD
from skytile_export.models.folders.clip import embed_texts
from skytile_export.models.onnx_file import open_onnx
from skytile_export.models.pickles import TO_ONNX, safe_checkpoints
from skytile_export.models.prompts import Prompts, parse_prompts, refuse_prompts
from skytile_export.models.source import Source, check_task, read_detector
from skytile_export.models.tracing import torch_runner
from skytile_export.options import ModelFacts


def read_checkpoint(path: Path, size_for: SizeFor, options: ModelFacts) -> Source:
    """The source's own predictions come from torch, so a check covers the export to ONNX too."""
    offline_ultralytics()
    from ultralytics.nn.tasks import load_checkpoint

    with (
        failing_as(f"{path.name} is not a checkpoint that Ultralytics can load", TO_ONNX),
        safe_checkpoints(options.trust),
    ):
        # Not YOLO(path): that swaps some names for downloads, and reads "rtdetr" in a name as a family.
        network, _ = load_checkpoint(str(path.resolve()))
    check_task(network.task, path.name)
    head, prompts = type(network.model[-1]).__name__, None
    if head == "WorldDetect" and options.prompts is not None:
        prompts = parse_prompts(options.prompts, path.name)
        _set_prompts(network, prompts, options.text_encoder)
    else:
        refuse_prompts(options.prompts, path.name)
    trained = dict(network.args).get("imgsz") or 640
    # The first YOLO-World pools each map to 3×3, which ONNX can do only where that divides it.
    pools = any(type(layer).__name__ == "ImagePoolingAttn" for layer in network.model)
    stride = max(32, int(network.stride.max())) * (3 if pools else 1)
    long_px = max(trained) if isinstance(trained, list | tuple) else trained
    rule = InputRule(long_px, stride, (long_px,) * 2 if head == RTDETR_HEAD else None)
    source = _export(network, path.name, size_for(rule), options)
    if prompts:
        source = replace(source, classes=prompts.classes, class_of=prompts.class_of)
    return replace(source, rule=rule)


def _set_prompts(network: Any, prompts: Prompts, encoder: StrPath | None) -> None:
    """The checkpoint holds the embeddings of its own classes, so those words need no encoder."""
    known = [str(name).casefold() for name in network.names.values()][: network.txt_feats.shape[1]]
    new = [text for text in prompts.texts if text.casefold() not in known]
    if encoder:
        embeddings = embed_texts(Path(encoder), prompts.texts)[None]
        if embeddings.shape[2] != network.txt_feats.shape[2]:
            raise InputError(
                f"{encoder} gives embeddings of {embeddings.shape[2]} numbers, and the model takes "
                f"{network.txt_feats.shape[2]}. Give the CLIP that it was trained with, ViT-B/32."
            )
    elif new:
        raise InputError(
            f"The checkpoint has no embedding for {new[0]!r}. Add --text-encoder FOLDER, with the CLIP that "
            "it was trained with: hf download openai/clip-vit-base-patch32 --local-dir FOLDER"
        )
    else:
        embeddings = network.txt_feats[:, [known.index(text.casefold()) for text in prompts.texts]]
    network.txt_feats, network.names = embeddings.float(), dict(enumerate(prompts.texts))
    network.model[-1].nc = len(prompts.texts)


def _export(network: Any, name: str, size: Size, options: ModelFacts) -> Source:
    overrides = {
        "format": "onnx",
        "imgsz": [size[1], size[0]],
        "batch": 1,
        "opset": MIN_OPSET,
        "device": "cpu",
    }
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        network = copy.deepcopy(network)
        network.pt_path = str(Path(folder) / "model.pt")  # the exporter writes beside this
        with failing_as(f"Ultralytics could not export {name} to ONNX", but=OSError):
            exporter = library("ultralytics.engine.exporter").Exporter(overrides=overrides)
            written = exporter(model=network)
        source = read_detector(open_onnx(Path(written), name), options)
    return replace(source, run=torch_runner(exporter.model, 1))  # fused, and with the head that was exported
