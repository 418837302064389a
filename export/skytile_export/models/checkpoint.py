"""Turns an Ultralytics checkpoint into a source model."""

import copy
import dataclasses
import tempfile
import warnings
from pathlib import Path

from skytile_edge.boxes import Image
from skytile_edge.errors import InputError, gist
from skytile_edge.libraries import offline_ultralytics
from skytile_edge.tiling.plan import Size
from skytile_export.models.source import Source, check_task, planar_rgb, read_onnx
from skytile_export.rewrite.graph import MIN_OPSET, Array


class Checkpoint:
    def __init__(self, path: Path) -> None:
        offline_ultralytics()
        from ultralytics.nn.tasks import load_checkpoint

        self.name = path.name
        try:
            # Not YOLO(path): that swaps some names for downloads, and reads "rtdetr" in a name as a family.
            self._network, _ = load_checkpoint(str(path.resolve()))
        except Exception as error:  # unpickling can raise anything
            raise InputError(
                f"{self.name} is not a checkpoint that Ultralytics can load ({gist(error)}). "
                "For classic YOLOv5, export it to ONNX with its own repository and give that file."
            ) from None
        check_task(self._network.task, self.name)
        self.stride = max(32, int(self._network.stride.max()))
        trained = dict(self._network.args).get("imgsz") or 640
        self.trained_px: int = max(trained) if isinstance(trained, list | tuple) else trained
        self.is_stretched = type(self._network.model[-1]).__name__ == "RTDETRDecoder"

    def to_source(self, size: Size) -> Source:
        """Export at `size`. The source's own predictions come from torch, so a check covers this step too."""
        import torch
        from ultralytics.engine.exporter import Exporter

        options = {
            "format": "onnx",
            "imgsz": [size[1], size[0]],
            "batch": 1,
            "opset": MIN_OPSET,
            "device": "cpu",
        }
        with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            network = copy.deepcopy(self._network)
            network.pt_path = str(Path(folder) / "model.pt")  # the exporter writes beside this
            try:
                exporter = Exporter(overrides=options)
                written = exporter(model=network)
            except OSError:
                raise
            except Exception as error:  # tracing a user's modules can raise anything
                raise InputError(
                    f"Ultralytics could not export {self.name} to ONNX ({gist(error)})."
                ) from None
            source = read_onnx(Path(written), self.name)
        traced = exporter.model  # fused, and with the head that was exported

        def predict(image: Image) -> Array:
            with torch.inference_mode():
                return traced(torch.from_numpy(planar_rgb(image)))[0].numpy()

        return dataclasses.replace(source, predict=predict)
