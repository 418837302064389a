"""A run's folder, and the sinks that its options ask for."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from skytile_edge.errors import InputError
from skytile_edge.formats import runlog
from skytile_edge.formats.output import Output
from skytile_edge.formats.ownership import not_edited_since
from skytile_edge.options import RunOptions
from skytile_edge.sinks import annotate, record
from skytile_edge.sinks.emit import Emitter
from skytile_edge.sinks.sink import BaseSink, as_sink
from skytile_edge.sources.source import FrameSource


@contextmanager
def claim_folder(options: RunOptions, source: Path | None) -> Iterator[Output | None]:
    """Raises before any slow work if the run could not be written. None for a run that keeps no log."""
    if options.out is None:
        yield None
        return
    out = _take_number(Path(options.out)) if options.numbered else Path(options.out)
    try:
        with run_output(out) as output:
            check_run_folder(output, options.force)
            tops = {name.partition("/")[0] for name in output.earlier()}
            if source and any(source.resolve().is_relative_to((out / top).resolve()) for top in tops):
                raise InputError(f"This run would replace {source}, its own source. Choose another --out.")
            yield output
    finally:
        if options.numbered:
            with suppress(OSError):  # only a run that never began leaves it empty
                out.rmdir()


def run_output(folder: Path) -> Output:
    return Output(folder, "run", _released)


def check_run_folder(output: Output, force: bool) -> None:
    output.check([runlog.MANIFEST, runlog.PREDICTIONS, *([] if force else output.earlier())], force)


def sinks_for(options: RunOptions, source: FrameSource, output: Output | None) -> list[BaseSink[Any]]:
    sinks: list[BaseSink[Any]] = [Emitter(sys.stdout.fileno())] if options.emit else []
    if output and options.record:
        sinks.append(record.FrameRecorder(output))
    if output and options.annotate:
        sinks.append(
            annotate.AnnotatedVideo(output, source.fps) if source.fps else annotate.AnnotatedImages(output)
        )
    return [*sinks, *map(as_sink, options.sinks)]


def _take_number(out: Path) -> Path:
    """A board's clock may be wrong, so a date cannot name its runs. Making the folder takes the number."""
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file, and numbered runs go in a folder. Choose another --out.")
    taken = (int(path.name) for path in out.glob("*") if path.name.isascii() and path.name.isdigit())
    number = max(taken, default=0)
    while True:
        number += 1
        with suppress(FileExistsError):
            (out / f"{number:04d}").mkdir(parents=True)
            return out / f"{number:04d}"


def _released(folder: Path) -> list[str]:
    log, names = runlog.RunLog(folder), [annotate.VIDEO]
    for line in log:
        names += [
            annotate.image_names(line.index, line.frame)[0],
            record.frame_names(line.index, line.frame)[0],
        ]
        if mask := line.extra.get("mask"):
            names += [mask, f"{mask.removesuffix('.png')}.npy"]
    last_written = runlog.MANIFEST if log.info.ended else runlog.PREDICTIONS
    started = datetime.fromisoformat(log.info.started_utc).timestamp() - 2  # FAT keeps even seconds
    # A file of the user's may have a frame's name, and then it is older than the run.
    names = [
        name
        for name in not_edited_since(folder / last_written, names)
        if (folder / name).stat().st_mtime >= started
    ]
    return [runlog.MANIFEST, runlog.PREDICTIONS, *names]
