"""Turns a torchvision Faster R-CNN checkpoint, as `skytile train` writes it, into a source model."""

import dataclasses
import tempfile
import warnings
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import onnx

from skytile_edge.boxes import Image
from skytile_edge.errors import InputError, gist
from skytile_edge.libraries import library
from skytile_edge.tiling.plan import Size
from skytile_export.models.layouts import TWO_STAGE_HEAD
from skytile_export.models.source import Source, planar_rgb, read_onnx
from skytile_export.rewrite.graph import MIN_OPSET, Array

_ROWS = 100


def is_two_stage(path: Path) -> bool:
    """Read off the pickle's text, without running it."""
    with suppress(zipfile.BadZipFile, StopIteration), zipfile.ZipFile(path) as archive:
        name = next(name for name in archive.namelist() if name.endswith("data.pkl"))
        return b"torchvision.models.detection.faster_rcnn" in archive.read(name)
    return False


class TwoStageCheckpoint:
    stride, is_stretched = 32, False

    def __init__(self, path: Path) -> None:
        torch, self.name = library("torch"), path.name
        try:
            saved = torch.load(path, map_location="cpu", weights_only=False)
            self._network, self._names, self.trained_px = (
                saved["model"].eval(),
                saved["names"],
                saved["imgsz"],
            )
        except Exception as error:  # unpickling can raise anything
            raise InputError(
                f"{self.name} does not load ({gist(error)}). A Faster R-CNN checkpoint is a dictionary with "
                "the `model`, its class `names` without the background, and `imgsz`."
            ) from None

    def to_source(self, size: Size) -> Source:
        torch, network = library("torch"), self._network
        network.transform.min_size, network.transform.max_size = (min(size),), max(size)  # it must not resize

        class Rows(torch.nn.Module):  # type: ignore[name-defined,misc]
            def __init__(self) -> None:
                super().__init__()
                self.network = network

            def forward(self, images: Any) -> Any:
                found = self.network([images[0]])[0]
                columns = found["boxes"], found["scores"][:, None], (found["labels"][:, None] - 1).float()
                return torch.cat([torch.cat(columns, 1), torch.zeros(_ROWS, 6)])[:_ROWS].reshape(1, _ROWS, 6)

        rows = Rows().eval()
        with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            path, example = Path(folder) / "model.onnx", torch.rand(1, 3, size[1], size[0])
            torch.onnx.export(rows, (example,), str(path), opset_version=MIN_OPSET, dynamo=False)
            model = onnx.load(path)
            onnx.helper.set_model_props(model, {"head": TWO_STAGE_HEAD, "names": repr(list(self._names))})
            onnx.save(model, path)
            source = read_onnx(path, self.name)

        def predict(image: Image) -> Array:
            with torch.no_grad():
                return rows(torch.from_numpy(planar_rgb(image)))[0].numpy()

        return dataclasses.replace(source, predict=predict)
