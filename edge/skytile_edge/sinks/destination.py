"""A run's folder, and the sinks that its options ask for."""

import sys
from pathlib import Path
from typing import Any

from skytile_edge.errors import InputError
from skytile_edge.formats import runlog
from skytile_edge.formats.files import refuse_overwrite, remove
from skytile_edge.options import RunOptions
from skytile_edge.sinks import annotate, record
from skytile_edge.sinks.emit import Emitter
from skytile_edge.sinks.sink import BaseSink, as_sink
from skytile_edge.sources.source import FrameSource

_RESULTS = (runlog.MANIFEST, runlog.PREDICTIONS, runlog.MASKS, annotate.IMAGES, annotate.VIDEO, record.FRAMES)


def choose_folder(options: RunOptions, source: Path | None) -> Path | None:
    """Raises before any slow work if the run could not be written. None for a run that keeps no log."""
    if options.out is None:
        return None
    out = _next_numbered(Path(options.out)) if options.numbered else Path(options.out)
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file, and a run log is a folder. Choose another --out.")
    refuse_overwrite((out / name for name in _RESULTS), options.force)
    if source and any(source.resolve().is_relative_to((out / name).resolve()) for name in _RESULTS):
        raise InputError(f"This run would replace {source}, its own source. Choose another --out.")
    return out


def clear_folder(out: Path) -> None:
    for name in _RESULTS:
        remove(out / name)


def sinks_for(options: RunOptions, source: FrameSource, out: Path | None) -> list[BaseSink[Any]]:
    sinks: list[BaseSink[Any]] = [Emitter(sys.stdout.fileno())] if options.emit else []
    if out and options.record:
        sinks.append(record.FrameRecorder(out))
    if out and options.annotate:
        sinks.append(
            annotate.AnnotatedVideo(out, source.fps) if source.fps else annotate.AnnotatedImages(out)
        )
    return [*sinks, *map(as_sink, options.sinks)]


def _next_numbered(out: Path) -> Path:
    """A board's clock may be wrong, so a date cannot name its runs."""
    taken = (int(path.name) for path in out.glob("*") if path.name.isascii() and path.name.isdigit())
    return out / f"{max(taken, default=0) + 1:04d}"
