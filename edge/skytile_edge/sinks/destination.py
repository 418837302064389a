"""A run's folder, and the sinks that its options ask for."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from skytile_edge.detectors.model import Model
from skytile_edge.errors import InputError
from skytile_edge.formats import runlog
from skytile_edge.formats.output import Output
from skytile_edge.formats.recorded import TLOG, frame_names, recorded_run, segment_name, segments_of
from skytile_edge.options import PipelineOptions
from skytile_edge.sinks import annotate, record
from skytile_edge.sinks.emit import Emitter
from skytile_edge.sinks.finds import FindCrops
from skytile_edge.sinks.sink import BaseSink, as_sink
from skytile_edge.sources.identity import is_same_source
from skytile_edge.sources.source import FrameSource

_EDIT_S = 60.0  # copying a folder scatters its files' times by less, and a person's edit comes later
OBJECTS, COUNT_OPTIONS = "objects", "options.json"
"""The folder of a run's count, and the file in it that has the count's options."""


@contextmanager
def claim_folder(options: PipelineOptions, source: Path | None) -> Iterator[Output | None]:
    """Raises before any slow work if the run could not be written. None for a run that keeps no log."""
    if options.out is None:
        yield None
        return
    out = _take_number(Path(options.out)) if options.numbered else Path(options.out)
    try:
        with run_output(out) as output:
            check_run_folder(output, options.force or options.resume)
            tops = {name.partition("/")[0] for name in output.earlier()}
            if (count := _count_output(out)) and count.earlier():
                tops.add(OBJECTS)
            if source and recorded_run(out) and source.resolve() == out.resolve():
                tops.add("")
            if source and any(source.resolve().is_relative_to((out / top).resolve()) for top in tops):
                raise InputError(f"This run would replace {source}, its own source. Choose another --out.")
            yield output
    finally:
        if options.numbered:
            with suppress(OSError):  # only a run that never began leaves it empty
                out.rmdir()


def run_output(folder: Path) -> Output:
    return Output(folder, "run", _listed)


def check_run_folder(output: Output, force: bool) -> None:
    output.check([runlog.MANIFEST, runlog.PREDICTIONS, *([] if force else output.earlier())], force)
    if (count := _count_output(output.folder)) and not force:
        count.check(count.earlier(), force)


def clear_run_folder(output: Output, source_path: str | None) -> None:
    """The earlier run goes, with its map and its crops. The count's options stay for the same source."""
    if count := _count_output(output.folder):
        is_same = False
        with suppress(InputError):  # the log is gone or damaged
            is_same = bool(source_path and is_same_source(runlog.RunLog(output.folder), Path(source_path)))
        with count:
            count.clear(keep=[COUNT_OPTIONS] if is_same else [])
        with suppress(OSError):
            count.folder.rmdir()
    output.clear()


def _count_output(run: Path) -> Output | None:
    return Output(run / OBJECTS, "objects", waits=True) if (run / OBJECTS).is_dir() else None


def sinks_for(
    options: PipelineOptions, source: FrameSource, output: Output | None, model: Model[Any], first: int
) -> list[BaseSink[Any]]:
    sinks: list[BaseSink[Any]] = [Emitter(sys.stdout.fileno())] if options.emit else []
    if output and options.record and source.keeps_packets:
        sinks.append(record.StreamRecorder(output))
    elif output and options.record:
        sinks.append(record.FrameRecorder(output, source.count))
    if output and source.kind == "live" and model.task == "detect":
        sinks.append(FindCrops(output, model.settings.conf, len(model.class_names)))
    if output and options.annotate and source.fps:
        sinks.append(annotate.AnnotatedVideo(output, source.count, source.fps, first))
    elif output and options.annotate:
        sinks.append(annotate.AnnotatedImages(output, source.count))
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


def _listed(folder: Path) -> list[str]:
    log, names = runlog.RunLog(folder), [annotate.VIDEO, runlog.CHECKPOINT, TLOG]
    names += map(segment_name, segments_of(folder))
    for line in log:
        names.append(annotate.image_names(line.index, line.frame)[0])
        names.append(frame_names(line.index, line.frame)[0])
        if mask := line.mask_file:
            names += [mask, f"{mask.removesuffix('.png')}.npy"]
    # A file of the user's may have a frame's name, and then it is older than the run, or newer than its log.
    started = datetime.fromisoformat(log.info.started_utc).timestamp() - 2  # FAT keeps even seconds
    ended = (folder / (runlog.MANIFEST if log.info.ended else runlog.PREDICTIONS)).stat().st_mtime + _EDIT_S
    there = (name for name in names if (folder / name).is_file())
    names = [name for name in there if started <= (folder / name).stat().st_mtime <= ended]
    return [runlog.MANIFEST, runlog.PREDICTIONS, *names]
