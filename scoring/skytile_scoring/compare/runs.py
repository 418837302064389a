"""Compares two run logs on the frames that both hold: what a cheaper deployment gains, and what it loses."""

from dataclasses import dataclass, replace

import numpy as np

from skytile_edge.declaration import StrPath
from skytile_edge.errors import InputError
from skytile_edge.formats.predictions import Predictions, read_predictions
from skytile_edge.phrases import some
from skytile_scoring.boxes.alignment import Alignment, align
from skytile_scoring.boxes.bands import size_slices
from skytile_scoring.boxes.cost import describe_settings, device_name, latency_of
from skytile_scoring.boxes.matching import Matcher
from skytile_scoring.boxes.result import Score
from skytile_scoring.boxes.score import score_aligned
from skytile_scoring.boxes.slices import slices_of
from skytile_scoring.compare.intervals import FEWEST_PAIRS, Verdict, decide, interval
from skytile_scoring.labels import read_labels
from skytile_scoring.labels.metadata import FrameMetadata, flight_of
from skytile_scoring.labels.pairing import fold, pair_frames
from skytile_scoring.options import PRIMARY


@dataclass(frozen=True)
class RunSummary:
    run: str
    settings: str
    latency_ms: dict[str, float] | None
    boxes: int
    agreement: dict[str, tuple[int, int]]
    """By size band and `all`: its boxes that the other run has too, at IoU 0.5, and how many it has."""
    score: Score | None
    device: str = ""


@dataclass(frozen=True)
class RunComparison:
    """`difference` is the second run's recall less the first's, and its interval resamples whole flights."""

    frames: int
    runs: tuple[RunSummary, RunSummary]
    warnings: list[str]
    slice: str
    flights: int = 0
    difference: float | None = None
    interval: tuple[float, float] | None = None
    box_ratio: float | None = None
    verdict: Verdict | None = None


def compare_runs(
    first: StrPath, second: StrPath, labels: StrPath | None = None, *, slice: str = PRIMARY
) -> RunComparison:
    """Without `labels` there is no recall, and the two are held against each other's boxes."""
    a, b = read_predictions(first), read_predictions(second)
    warnings = [f"{run.folder}: {warning}" for run in (a, b) for warning in run.warnings]
    if a.conf != b.conf:
        warnings.append(
            f"The runs were logged at different thresholds; both are cut at {max(a.conf, b.conf):g}."
        )
        a, b = (run.above(max(a.conf, b.conf)) for run in (a, b))
    a, b = _in_common(a, b, warnings)
    label_set = None if labels is None else read_labels(labels)
    aligned = [align(run, label_set) for run in (a, b)] if label_set else []
    scores: list[Score | None] = [score_aligned(each) for each in aligned] or [None, None]
    sides = _side(a, b, scores[0]), _side(b, a, scores[1])
    if sides[0].device != sides[1].device:
        warnings.append("The runs were made on different devices, so their times cannot be compared.")
    if not aligned:
        return RunComparison(len(a.frames), sides, warnings, slice)

    gains, counts = _by_flight(aligned[0], aligned[1], slice)
    if not counts:
        warnings.append(f"No label is in {slice}, so it has no difference. Choose another --slice.")
        return RunComparison(len(a.frames), sides, warnings, slice)
    difference = sum(gains) / sum(counts)
    ratio = len(b.boxes) / len(a.boxes) if len(a.boxes) else None
    if is_partial := any(each.is_partial for each in aligned):
        warnings.append("A run was cut short before the last labelled frame, so there is no interval.")
    ends = interval(gains, counts) if len(counts) >= FEWEST_PAIRS and not is_partial else None
    verdict = decide(difference, ends, ratio)
    return RunComparison(len(a.frames), sides, warnings, slice, len(counts), difference, ends, ratio, verdict)


def _in_common(a: Predictions, b: Predictions, warnings: list[str]) -> tuple[Predictions, Predictions]:
    """Frame for frame."""
    if a.frames == b.frames:
        return a, b
    pairs = sorted((i, j) for j, i in pair_frames(a.frames, "", b.frames, "").items())
    if not pairs:
        raise InputError(
            f"The runs have no frame in common: {a.folder} has {some(a.frames)}, and {b.folder} has "
            f"{some(b.frames)}. Run both on the same source."
        )
    if len(pairs) < max(len(a.frames), len(b.frames)):
        warnings.append(f"Of {len(a.frames)} and {len(b.frames)} frames, {len(pairs)} are in both runs.")
    return a.only([i for i, _ in pairs]), b.only([j for _, j in pairs])


def _side(run: Predictions, other: Predictions, score: Score | None) -> RunSummary:
    ids = {fold(name): index for index, name in enumerate(run.info.classes)}
    theirs = np.array([ids.get(fold(name), -1) for name in other.info.classes])[other.boxes.class_id]
    shared = Matcher(replace(other.boxes, class_id=theirs), run.boxes).found
    members = size_slices(run.boxes.xyxy) | {"all": np.ones(len(shared), bool)}
    agreement = {name: (int(shared[among].sum()), int(among.sum())) for name, among in members.items()}
    settings, device = describe_settings(run), device_name(run.info.device)
    return RunSummary(str(run.folder), settings, latency_of(run), len(run.boxes), agreement, score, device)


def _by_flight(a: Alignment, b: Alignment, slice: str) -> tuple[list[int], list[int]]:
    """For each flight with labels in the slice: how many more the second run found, and their number."""
    flights = np.unique([flight_of(name) for name in a.run.frames], return_inverse=True)[1]
    found, counts = [], []
    for each in (a, b):
        members = {fold(name): among for name, among in slices_of(each, FrameMetadata()).items()}
        if fold(slice) not in members:
            raise InputError(f"--slice is {slice!r}. Give one of: {', '.join(members)}.")
        among, flight = members[fold(slice)], flights[each.truth.frame]
        found.append(np.bincount(flight[among & each.matcher.found], minlength=flights.max() + 1))
        counts.append(np.bincount(flight[among], minlength=flights.max() + 1))
    if not np.array_equal(counts[0], counts[1]):
        raise InputError(
            f"The runs are not scored on the same labels in {slice}: one has {counts[0].sum()}, and the "
            f"other {counts[1].sum()}. Run both with the same --classes, on frames of the same size."
        )
    return (found[1] - found[0])[counts[0] > 0].tolist(), counts[0][counts[0] > 0].tolist()
