"""From a torch module to an ONNX file, and the module's own outputs to check that file against."""

import tempfile
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from skytile_edge.libraries import library
from skytile_edge.sizes import Size
from skytile_export.graphs.graph import MIN_OPSET, Array
from skytile_export.models.base import failing_as
from skytile_export.models.onnx_file import OnnxFile, open_onnx

Runner = Callable[[Array], list[Array]]


def trace(
    network: Any, forward: Callable[[Any], Any], name: str, size: Size, outputs: Sequence[str], **stated: Any
) -> tuple[OnnxFile, Runner]:
    """`forward` takes one image through `network`. `stated` fills in the file's metadata and configs."""
    torch = library("torch")

    class Traced(torch.nn.Module):  # type: ignore[name-defined,misc]
        def __init__(self) -> None:
            super().__init__()
            self.network = network

        def forward(self, images: Any) -> Any:
            return forward(images)

    traced = Traced().eval()
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        path, example = Path(folder) / "model.onnx", torch.rand(1, 3, size[1], size[0])
        names = {"input_names": ["images"], "output_names": list(outputs)}
        with failing_as(f"torch could not export {name} to ONNX", but=OSError):
            torch.onnx.export(traced, (example,), str(path), opset_version=MIN_OPSET, dynamo=False, **names)
        return replace(open_onnx(path, name), folder=None, **stated), torch_runner(traced, len(outputs))


def torch_runner(module: Callable[[Any], Any], outputs: int) -> Runner:
    """For the module's first outputs."""
    torch = library("torch")

    def run(planes: Array) -> list[Array]:
        with torch.no_grad():
            given = module(torch.from_numpy(planes))
        return [values.numpy() for values in ([given] if torch.is_tensor(given) else given[:outputs])]

    return run
