"""A bare model's bundle: exported once, in a process of its own, and kept in the user's cache.

That keeps torch, and the export's memory, out of the process that flies. So this module imports neither.
"""

import hashlib
import json
import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from skytile_edge.errors import CheckFailedError, InputError, SkytileError, explain
from skytile_edge.formats.bundle import Bundle
from skytile_edge.formats.files import cache_folder, remove
from skytile_edge.options import ModelOptions
from skytile_edge.sizes import format_grid, parse_grid

_REVISION = 2
"""Raise it when an export comes out differently, so that no earlier one is taken from the cache."""


def is_bare_model(model: object) -> bool:
    path = Path(model) if isinstance(model, str | os.PathLike) else None
    return path is not None and path.suffix.lower() in (".onnx", ".pt") and path.is_file()


def cached_export(model: Path, options: ModelOptions, frame: str | None) -> Bundle:
    given = {
        "frame": frame,
        "tiles": None if options.tiles is None else format_grid(parse_grid(options.tiles)),
        "overlap": options.overlap,
        "imgsz": options.imgsz,
        "precision": options.precision,
    }
    shape = json.dumps({name: value for name, value in given.items() if value is not None})
    key = hashlib.sha256(f"{version('skytile')} {_REVISION} {shape}".encode())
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
    with tempfile.TemporaryDirectory(dir=folder.parent) as empty:  # -m imports from the folder it starts in
        made = Path(empty, "bundle")
        command = [sys.executable, "-m", __name__, str(model.absolute()), str(made), shape]
        done = subprocess.run(
            command, cwd=empty, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
        )
        with suppress(OSError):  # the export failed, or another run of this model was first
            made.rename(folder)
    if done.returncode:
        message = done.stderr.rpartition("error: ")[2].strip()
        kind = InputError if done.returncode == InputError.exit_code else CheckFailedError
        raise kind(message or f"Exporting {model} ended with code {done.returncode}.")
    return Bundle.open(folder)


def _export(model: str, folder: str, shape: str) -> int:
    try:
        from skytile_export.build import export

        export(model, folder, **json.loads(shape))
    except Exception as error:
        if not (explained := explain(error)):
            raise
        sys.stderr.write(f"error: {explained[0]}")
        return explained[1]
    return 0


if __name__ == "__main__":
    sys.exit(_export(*sys.argv[1:]))
