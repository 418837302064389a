"""A bare model's bundle: exported once, in a process of its own, and kept in the user's cache.

That keeps torch, and the export's memory, out of the process that flies. So this module imports neither.
"""

import hashlib
import json
import os
import tempfile
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

from skytile_edge.builtin import THERMAL, builtin_name
from skytile_edge.child import Child, ChildDiedError
from skytile_edge.errors import CheckFailedError, SkytileError
from skytile_edge.formats.bundle import Bundle
from skytile_edge.formats.files import cache_folder, remove
from skytile_edge.options import ModelOptions

_SHAPING = ("tiles", "overlap", "imgsz", "precision")
_REVISION = 2
"""Raise it when an export comes out differently, so that no earlier one is taken from the cache."""


def is_bare_model(model: object) -> bool:
    if not isinstance(model, str | os.PathLike):
        return False
    if name := builtin_name(model):
        return name == THERMAL
    return Path(model).suffix.lower() in (".onnx", ".pt") and Path(model).is_file()


def cached_export(model: Path, options: ModelOptions, frame: str | None) -> Bundle:
    given = {"frame": frame} | {name: getattr(options, name) for name in _SHAPING}
    shape = {name: value for name, value in given.items() if value is not None}
    key = hashlib.sha256(f"{version('skytile')} {_REVISION} {json.dumps(shape)}".encode())
    with model.open("rb") as file:
        while block := file.read(1 << 20):
            key.update(block)
    folder = cache_folder() / "bundles" / key.hexdigest()[:24]
    if folder.exists():
        with suppress(SkytileError, OSError):
            bundle = Bundle.open(folder)
            for variant in bundle.manifest.variants:
                bundle.model(variant)
            return bundle
        remove(folder)  # it is damaged

    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        made = Path(scratch, "bundle")
        try:
            Child(_export, model.absolute(), made, shape, cwd=Path(scratch)).result()
        except ChildDiedError as death:
            raise CheckFailedError(f"{model} could not be exported. {death}") from None
        with suppress(OSError):  # another run of this model was first
            made.rename(folder)
    return Bundle.open(folder)


def _export(model: Path, folder: Path, shape: dict[str, Any]) -> None:
    from skytile_export.build import export

    export(model, folder, **shape)
