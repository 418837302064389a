"""The result of scoring tracks. It stands apart so that a score with no tracks loads no SciPy."""

from dataclasses import dataclass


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
