"""The settings of a run. Each default is written here, and nowhere else.

`--help` reads this module, so it imports nothing heavy.
"""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

from skytile_edge.errors import InputError
from skytile_edge.pose_options import PoseOptions

if TYPE_CHECKING:
    from skytile_edge.sinks.sink import AnySink
    from skytile_edge.stages import Stage
else:
    AnySink = Stage = Any

BENCH_FRAMES = 30
USUAL_CONF = 0.25
TELLO_FOV_DEG, TELLO_PITCH_DEG = 54.6, 11.0


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    """How a bundle is run. A setting that is left as None is the bundle's own."""

    conf: float | None = None
    tiles: str | None = None
    overlap: float | None = None
    merge: str = "seam"
    classes: str | Iterable[str | int] | None = None
    backend: str = "auto"
    precision: str | None = None
    batch: int | None = None
    screen: bool = True
    zoom: bool = True
    imgsz: int | None = None
    soft: bool = False

    @property
    def changed(self) -> dict[str, Any]:
        """The model's settings that are not at their defaults."""
        values = ((each, getattr(self, each.name)) for each in fields(ModelOptions))
        return {each.name: value for each, value in values if value != each.default}


@dataclass(frozen=True, kw_only=True)
class RunOptions(ModelOptions, PoseOptions):
    """The options of `skytile run`, and the stages and sinks of a program's own."""

    track: bool = False
    deadline_ms: float | None = None
    revisit: int | None = None
    target_cm: float | None = None

    frames: int | None = None
    realtime: bool = False
    reconnect_s: float = 30.0
    stretch: str | tuple[int, int] | None = None

    out: str | os.PathLike[str] | None = None
    numbered: bool = False
    force: bool = False
    annotate: bool = False
    record: bool = False
    emit: str | None = None
    notify: bool = False
    send: str | Sequence[str] | None = None
    serve: Any = None
    """A port, or `HOST:PORT`."""
    basemap: str | os.PathLike[str] | None = None

    stages: Sequence[Stage] = ()
    sinks: Sequence[AnySink] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.emit not in (None, "-"):
            raise InputError(
                f"--emit is {self.emit!r}. Give `-` for standard output, and pipe or redirect that."
            )
        if self.revisit is not None and self.deadline_ms is None:
            raise InputError("--revisit is for a run with a deadline. Add --deadline-ms.")
        if self.basemap and self.serve is None:
            raise InputError("--basemap lies under the live page's map. Add --serve with a port.")
        if self.frames is not None and self.frames < 1:
            raise InputError(f"--frames is {self.frames}. Give 1 or more, or leave it out for every frame.")
        if not self.reconnect_s >= 0:
            raise InputError(f"--reconnect-s is {self.reconnect_s:g}. Give a time from 0 up, such as 30.")
        for name in ("numbered", "annotate", "record"):
            if getattr(self, name) and self.out is None:
                raise InputError(f"{name} writes into the run's folder, and there is none. Give `out`.")
        for name in ("stages", "sinks"):
            if not isinstance(given := getattr(self, name), Sequence):
                raise InputError(f"{name} is a {type(given).__name__}. Give a list, as in {name}=[mine].")
