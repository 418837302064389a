"""`run` and `stream`."""

from contextlib import closing
from typing import Any

from skytile.building import build_pipeline
from skytile.on_board import Flights, waits_for_arming
from skytile.sources import Source
from skytile_edge.declaration import StrPath
from skytile_edge.detectors.model import Model
from skytile_edge.errors import InputError
from skytile_edge.formats.bundle import Bundle
from skytile_edge.formats.runlog import RunLog
from skytile_edge.stream import Stream
from skytile_ground.options import RunOptions


def run(model: StrPath | Bundle | Model[Any], source: Source, out: StrPath, **options: Any) -> RunLog:
    """Detect in every frame of a source, write the run log in the folder `out`, and return it.

    `model` is a bundle, a bare `.onnx` or `.pt`, or what `load` returned. `source` is anything that
    `skytile run` takes, or an iterable of BGR arrays or `Frame`s. `options` are the fields of
    `RunOptions`: the command's options, and `stages` and `sinks`. What the command would warn of is in
    the log's `info.warnings`. With `each_flight` it returns the last flight's, once the camera has ended.
    """
    if out is None:
        raise InputError("`out` is None. Give a folder for the run log, or use `skytile.stream`.")
    if waits_for_arming(asked := RunOptions(out=out, **options)):
        with closing(Flights(model, source, asked)) as flights:
            flights.run()
        if not flights.runs:
            raise InputError(
                "The camera has ended with no run: the autopilot was never armed, or the disk had no room."
            )
        return RunLog(flights.runs[-1])
    pipeline = build_pipeline(model, source, asked)
    pipeline.run()
    return RunLog(pipeline.out or out)


def stream(model: StrPath | Bundle | Model[Any], source: Source, **options: Any) -> Stream:
    """As `run`, but gives each `(Frame, Detections)` as it is ready. It keeps a log only if given `out`.

    Frames that were skipped, dropped or unreadable are passed over, which shows as a gap in `frame.index`.
    """
    if waits_for_arming(asked := RunOptions(**options)):
        raise InputError("A stream is one run. For `each_flight`, use `skytile.run` with a sink.")
    return Stream(build_pipeline(model, source, asked))
