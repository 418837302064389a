"""Turns a torchvision Faster R-CNN checkpoint, as `skytile train` writes it, into a source model."""

import zipfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from skytile_edge.libraries import library
from skytile_export.models.base import InputRule, SizeFor, failing_as
from skytile_export.models.families.faster_rcnn import HEAD
from skytile_export.models.pickles import safe_checkpoints
from skytile_export.models.source import Source, read_detector
from skytile_export.models.tracing import trace
from skytile_export.options import ModelFacts

_ROWS = 100
_FORM = (
    "A Faster R-CNN checkpoint is a dictionary with the `model`, its class `names` without the background, "
    "and `imgsz`."
)


def is_two_stage(path: Path) -> bool:
    """Read off the pickle's text, without running it."""
    with suppress(zipfile.BadZipFile, StopIteration), zipfile.ZipFile(path) as archive:
        name = next(name for name in archive.namelist() if name.endswith("data.pkl"))
        return b"torchvision.models.detection.faster_rcnn" in archive.read(name)
    return False


def read_two_stage(path: Path, size_for: SizeFor, options: ModelFacts) -> Source:
    torch = library("torch")
    with failing_as(f"{path.name} does not load", _FORM), safe_checkpoints(options.trust):
        saved = torch.load(path, map_location="cpu", weights_only=False)
        network, names, rule = saved["model"].eval(), list(saved["names"]), InputRule(saved["imgsz"])
    size = size_for(rule)
    network.transform.min_size, network.transform.max_size = (min(size),), max(size)  # it must not resize

    def rows(images: Any) -> Any:
        found = network([images[0]])[0]
        columns = found["boxes"], found["scores"][:, None], (found["labels"][:, None] - 1).float()
        return torch.cat([torch.cat(columns, 1), torch.zeros(_ROWS, 6)])[:_ROWS].reshape(1, _ROWS, 6)

    file, run = trace(network, rows, path.name, size, ["rows"], metadata={"head": HEAD, "names": names})
    return replace(read_detector(file, options), run=run, rule=rule)
