"""The options of `bench`."""

from dataclasses import dataclass

from skytile_edge.declaration import option
from skytile_edge.errors import InputError
from skytile_edge.options import BENCH_FRAMES, ModelOptions


@dataclass(frozen=True, kw_only=True)
class BenchOptions(ModelOptions):
    frames: int | None = option(
        None, f"Time this many frames. Default: {BENCH_FRAMES}.", "N", ge=1, everyday=True
    )
    seconds: float | None = option(None, "Time for this long instead.", "N", gt=0, le=86400, everyday=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.frames and self.seconds:
            raise InputError("Give --frames or --seconds, not both.")

    @property
    def frames_to_time(self) -> int | None:
        return None if self.seconds else self.frames or BENCH_FRAMES
