"""Gets a detector from a bundle, or from a bare model through a cache of bundles."""

import hashlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from skytile_edge.errors import CheckFailedError, InputError, NoEngineError, SkytileError
from skytile_edge.formats.bundle import Bundle
from skytile_edge.formats.files import cache_folder
from skytile_edge.tiling.detector import Detector
from skytile_edge.tiling.plan import format_grid, parse_grid
from skytile_edge.tiling.segmenter import Segmenter


def load(
    model: str | os.PathLike[str] | Bundle,
    *,
    conf: float = 0.25,
    tiles: str | None = None,
    overlap: float | None = None,
    merge: str = "seam",
    classes: str | Iterable[str | int] | None = None,
    backend: str = "auto",
    precision: str | None = None,
    batch: int | None = None,
    frame: str | None = None,
    imgsz: int | None = None,
    screen: bool = True,
    soft: bool = False,
) -> Detector | Segmenter:
    """Open a bundle as a `Detector`, or a `Segmenter`. The arguments are `skytile run`'s options.

    A bare `.onnx` or `.pt` is exported first, once, for frames of size `frame` and a long side of `imgsz`.
    A TensorRT engine that is missing or stale is built first, which takes minutes.
    """
    if isinstance(model, Bundle):
        bundle = model
    elif is_bare_model(Path(model)):
        grid = None if tiles is None else format_grid(parse_grid(tiles))
        bundle = _cached_export(
            Path(model),
            {"frame": frame, "tiles": grid, "overlap": overlap, "imgsz": imgsz, "precision": precision},
        )
    else:
        bundle = Bundle.open(model)
    long_side = max(bundle.manifest.input_size)
    if imgsz not in (None, long_side) and (isinstance(model, Bundle) or not is_bare_model(Path(model))):
        raise InputError(
            f"--imgsz is {imgsz}, and this bundle was exported at {long_side}. Export it again to change it."
        )
    common: dict[str, Any] = {"tiles": tiles, "overlap": overlap, "backend": backend, "precision": precision}
    detector: Callable[[], Detector | Segmenter]
    if bundle.manifest.task == "segment":
        if classes is not None or merge != "seam":
            raise InputError(f"--classes and --merge are for boxes, and {model} is a segmenter.")
        detector = partial(Segmenter, bundle, batch=batch, soft=soft, **common)
    elif soft:
        raise InputError(f"--soft is for a segmenter's scores, and {model} is a detector.")
    else:
        detector = partial(
            Detector, bundle, conf=conf, merge=merge, classes=classes, batch=batch, screen=screen, **common
        )
    try:
        return detector()
    except NoEngineError as missing:
        from skytile.cli.console import status, warn
        from skytile_export.engine import ensure_engine

        warn(f"{missing} Building one, which takes minutes.")
        with status("Building the engine") as report:
            ensure_engine(bundle, missing.variant, batch, force=True, report=report)
    return detector()


def load_detector(model: str | os.PathLike[str] | Bundle, **options: Any) -> Detector:
    """For work that needs boxes."""
    loaded = load(model, **options)
    if not isinstance(loaded, Detector):
        raise InputError(f"{loaded.bundle.folder} is a segmenter, and this needs a detector's boxes.")
    return loaded


def is_bare_model(path: Path) -> bool:
    return path.suffix.lower() in (".onnx", ".pt") and path.is_file()


def _cached_export(model: Path, options: dict[str, object]) -> Bundle:
    flags = [f"--{name}={value}" for name, value in options.items() if value is not None]
    key = hashlib.sha256(repr((version("skytile"), flags)).encode())
    with model.open("rb") as file:
        while block := file.read(1 << 20):
            key.update(block)
    folder = cache_folder() / "bundles" / key.hexdigest()[:24]
    with suppress(SkytileError, OSError):  # a missing or damaged entry is made again
        bundle = Bundle.open(folder)
        for variant in bundle.manifest.variants:
            bundle.model(variant)
        return bundle

    # Its own process keeps torch, and the export's memory, out of the one that flies. It starts in an
    # empty folder because `-m` imports from there, and model repositories have an export.py of their own.
    command = [
        sys.executable,
        "-m",
        "skytile",
        "export",
        str(model.absolute()),
        f"--out={folder}",
        "--force",
        *flags,
    ]
    with tempfile.TemporaryDirectory() as empty:
        done = subprocess.run(
            command, cwd=empty, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
        )
    if done.returncode:
        message = (
            done.stderr.rpartition("error: ")[2].strip()
            or f"Exporting {model} ended with code {done.returncode}."
        )
        raise (InputError if done.returncode == InputError.exit_code else CheckFailedError)(message)
    return Bundle.open(folder)
