"""The options of `tune`."""

from dataclasses import dataclass

from skytile_edge.declaration import StrPath, option
from skytile_edge.errors import InputError
from skytile_export.options import ModelFacts


@dataclass(frozen=True, kw_only=True)
class TuneOptions(ModelFacts):
    budget_ms: float | None = option(None, "The most that p90 may be.", "MS", gt=0, everyday=True)
    fps: float | None = option(None, "The same budget, as frames a second.", gt=0, le=1e6, everyday=True)
    labels: StrPath | None = option(None, "Default: the model's own confident boxes.", "PATH", everyday=True)
    calib: StrPath | None = option(
        None, "Frames to calibrate on. Default: some of SOURCE.", "SOURCE", everyday=True
    )
    force: bool = option(False, "Replace an earlier bundle.", everyday=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.budget_ms is None) == (self.fps is None):
            raise InputError("Give the budget, as --budget-ms or as --fps.")

    @property
    def limit_ms(self) -> float:
        return 1000 / self.fps if self.fps else self.budget_ms or 0.0
