"""The result of scoring a run's boxes."""

from dataclasses import asdict, dataclass, field
from typing import Any


@dataclass(frozen=True)
class Slice:
    """Recall over some of the labels. A rate is None where there are no labels."""

    n: int
    found: int
    recall: float | None
    found_any_class: int
    recall_any_class: float | None


@dataclass(frozen=True)
class Coverage:
    frames_run: int
    frames_labelled: int
    """Frames of the run that have labels, or an empty label file."""
    frames_scored: int
    """The labelled frames, or every frame where missing labels count as negatives."""
    labelled_not_run: int
    dropped: int
    """This and `unreadable` count labelled frames only."""
    unreadable: int


@dataclass(frozen=True)
class Ungrounded:
    """Boxes on the frames whose target is fully hidden."""

    frames: int
    boxes: int
    per_frame: float


@dataclass(frozen=True)
class TrackScore:
    hota: float
    det_a: float
    """This and `ass_a` are HOTA's two parts: detection, and association."""
    ass_a: float
    idf1: float
    id_switches: int
    objects: int
    true_objects: int
    count_error: int
    """The run's objects less the true ones."""


@dataclass(frozen=True)
class OrientedScore:
    """By DOTA's rule: polygon IoU above 0.5, and precision at 11 recalls."""

    map: float | None
    ap: dict[str, float]
    """By class."""


@dataclass(frozen=True)
class OperatingPoint:
    """The lowest threshold that keeps to a budget of false boxes a frame, and the figures there."""

    budget: float
    conf: float | None
    """None where too many false boxes score 1."""
    false_per_frame: float
    recall: float | None


@dataclass(frozen=True)
class Score:
    slices: dict[str, Slice]
    """`size:<12` and the other bands, `occ:<VERDICT>`, `height:<band>`, `class:<name>`, and `all`."""
    precision: float | None
    map50: float | None
    map50_95: float | None
    conf: float
    """The threshold that every figure rests on."""
    boxes: int
    """Predictions on the scored frames, of any class."""
    boxes_per_image: float
    true_positives: int
    false_positives: int
    coverage: Coverage
    warnings: tuple[str, ...]
    ungrounded: Ungrounded | None = None
    tracks: TrackScore | None = None
    """Where both the run and the labels have ids."""
    oriented: OrientedScore | None = None
    """Where both have corners. Every other figure is then by polygon IoU too."""
    ap50: dict[str, float] = field(default_factory=dict)
    """By class. Their mean is `map50`."""
    operating_point: OperatingPoint | None = None

    def to_dict(self) -> dict[str, Any]:
        """Plain values that JSON can hold."""
        return asdict(self) | {"warnings": list(self.warnings)}
