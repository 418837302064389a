"""What a tuning run measured. It is saved after every step, which is how one resumes."""

from collections.abc import Sequence

from pydantic import BaseModel, ConfigDict

FORMAT = 1
_ENOUGH_TARGETS = 30
_SMALL = {
    "under 20 px": ("size:<12", "size:12-20"),
    "under 32 px": ("size:<12", "size:12-20", "size:20-32"),
    "of any size": ("all",),
}

Counts = dict[str, tuple[int, int]]
"""By slice: the targets found, and how many there are."""


class Trial(BaseModel):
    model_config = ConfigDict(extra="allow")

    bundle: str
    """Its folder among the work files."""
    tiles: str
    imgsz: int
    magnification: float
    backend: str
    precision: str
    screened: bool
    zoom: bool = False
    p50_ms: float
    p90_ms: float
    counts: Counts
    boxes_per_frame: float

    @property
    def title(self) -> str:
        screened = " screened" if self.screened else ""
        zoomed = " zoomed" if self.zoom else ""
        return f"{self.tiles} at {self.imgsz}, {self.precision}{screened}{zoomed}, {self.backend}"

    @property
    def recall(self) -> float:
        return small_recall(self.counts)


class Tuning(BaseModel):
    model_config = ConfigDict(extra="allow")

    format: int = FORMAT
    inputs: str
    """A hash of the model, the frames, the labels and the device. The budget may change between runs."""
    labelled: bool
    budget_ms: float
    trials: list[Trial] = []
    done: list[str] = []
    """The bundles that need no more measuring."""
    notes: list[str] = []
    winner: Trial | None = None
    held_out: Counts = {}
    """The winner on frames that took no part in choosing it."""
    held_out_frames: int = 0
    held_out_p90_ms: float | None = None

    def to_json(self) -> bytes:
        return self.model_dump_json(indent=2).encode() + b"\n"


def small_targets(counts: Counts) -> str:
    """The smallest sizes of which there are enough targets to rank by."""
    enough = (name for name, slices in _SMALL.items() if sum(counts[s][1] for s in slices) >= _ENOUGH_TARGETS)
    return next(enough, "of any size")


def small_recall(counts: Counts) -> float:
    found, n = map(sum, zip(*(counts[name] for name in _SMALL[small_targets(counts)]), strict=True))
    return found / n if n else 0.0


def front(trials: Sequence[Trial]) -> list[Trial]:
    """Fastest first: each finds more small targets than any that is faster."""
    best: list[Trial] = []
    for trial in sorted(trials, key=lambda trial: (trial.p90_ms, -trial.recall)):
        if not best or trial.recall > best[-1].recall:
            best.append(trial)
    return best
