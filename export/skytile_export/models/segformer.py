"""Turns a Hugging Face SegFormer folder into a source model."""

import dataclasses
import os
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from skytile_edge.boxes import Image
from skytile_edge.errors import InputError, gist
from skytile_edge.libraries import library
from skytile_edge.tiling.plan import Size
from skytile_export.models.segmenter import SegmenterSource, read_config, read_segmenter, trained_px
from skytile_export.rewrite.graph import MIN_OPSET, Array

CONFIG = "config.json"


def read_segformer(
    folder: Path, wanted: Callable[[int], Size], normalise: str | None, names: str | None
) -> SegmenterSource:
    """The source's own scores come from torch, so a check covers this step too."""
    if (kind := read_config(folder / CONFIG).get("model_type")) != "segformer":
        raise InputError(
            f"{folder} holds a model of type {kind!r}, not SegFormer. Export it to ONNX, and give that."
        )
    os.environ.update(HF_HUB_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_PROGRESS_BARS="1")
    transformers, torch = library("transformers"), library("torch")
    transformers.logging.set_verbosity_error()
    try:
        network, loading = transformers.SegformerForSemanticSegmentation.from_pretrained(
            folder, local_files_only=True, output_loading_info=True, attn_implementation="eager"
        )
    except Exception as error:  # its loaders raise many kinds
        raise InputError(f"{folder} does not load as a SegFormer ({gist(error)}).") from None
    if missing := sorted(loading["missing_keys"]):
        raise InputError(
            f"{folder} has no weights for {missing[0]}. Give a model that was trained to segment."
        )

    class Logits(torch.nn.Module):  # type: ignore[name-defined,misc]
        def __init__(self) -> None:
            super().__init__()
            self.network = network.float()

        def forward(self, images: Any) -> Any:
            return self.network(images).logits

    logits, size = Logits().eval(), wanted(trained_px(read_config(folder / "preprocessor_config.json")))
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        path, example = Path(scratch) / "model.onnx", torch.zeros(1, 3, size[1], size[0])
        torch.onnx.export(logits, (example,), str(path), opset_version=MIN_OPSET, dynamo=False)
        source = read_segmenter(path, lambda _: size, normalise, names, folder)

    def predict(image: Image) -> Array:
        with torch.inference_mode():
            return logits(torch.from_numpy(source.normalisation(image)).permute(2, 0, 1)[None])[0].numpy()

    return dataclasses.replace(source, name=folder.resolve().name, predict=predict)
