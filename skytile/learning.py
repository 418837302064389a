"""`learn`: joins labels, reviews or a teacher to the speck network's trainer."""

import os
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import median
from typing import Any

from skytile.loading import load_model, open_model
from skytile_edge.builtin import THERMAL_FILE, model_path
from skytile_edge.declaration import StrPath
from skytile_edge.detectors.model import Model
from skytile_edge.errors import LOG, InputError
from skytile_edge.formats.files import refuse_overwrite, write_atomic
from skytile_edge.formats.recorded import recorded_run
from skytile_edge.formats.runlog import MANIFEST
from skytile_edge.libraries import torch_alone
from skytile_edge.options import ModelOptions
from skytile_edge.phrases import counted
from skytile_edge.sizes import format_size
from skytile_ground.search.folder import is_search
from skytile_scoring.labels import read_labels
from skytile_scoring.options import StrPaths, as_paths
from skytile_study.learning.flights import Flight
from skytile_study.learning.from_labels import labelled_flights
from skytile_study.learning.from_reviews import reviewed_flights, reviewed_runs
from skytile_study.learning.from_teacher import taught_flights
from skytile_study.learning.holdout import hold_out
from skytile_study.learning.mosaic_footage import open_footage
from skytile_study.options import PAIRING, LearnOptions
from skytile_study.speck.layers import Weights
from skytile_study.speck.model_file import OWN_LICENCE, read_speck
from skytile_study.speck.validation import MISS_COST, Validation

_TEACHING_SHARE, _TIMING_S, _TIMED_FRAMES = 0.3, 5.0, 8
_FEW_TARGETS = 30


@dataclass(frozen=True)
class Learnt:
    """What `skytile.learn` wrote, and how it did on the frames that were held out."""

    path: Path
    classes: list[str]
    licence: str
    held_out: str
    recall: float
    precision: float
    """Under a teacher, these two take its boxes as the truth."""
    by_size: dict[str, tuple[int, int]]
    """For each band of size in pixels: the targets, and those that were found."""
    ms: float
    teacher_ms: float | None
    """This and `ms` are medians for a frame, on this machine."""
    frames: int
    """Those that it learnt from."""
    steps: int

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"path": str(self.path)}


def learn(sources: StrPaths, out: StrPath, **options: Any) -> Learnt:
    """Train a speck network, and write it to the ONNX file `out`. `options` are the command's.

    `sources` are images or videos, with `labels` or a `teacher`; or runs or searches that were reviewed. The
    file holds the best network so far from the first minute on, so an interrupt loses little.
    """
    pairing = {name: options.pop(name) for name in PAIRING if name in options}
    asked, path, started = LearnOptions(**options), Path(out), time.monotonic()
    if path.suffix.lower() != ".onnx":
        raise InputError(f"--out is {path}. Give a file that ends in .onnx.")
    refuse_overwrite(path, asked.force)
    torch_alone()
    from skytile_study.learning.course import Course, classes_of
    from skytile_study.speck.fitting import fit
    from skytile_study.speck.trainer import device_named

    device_named(asked.device)
    start = read_speck(model_path(asked.weights)) if asked.weights else None
    teacher_ms: list[float] = []
    flights, licences = _flights(as_paths(sources), asked, pairing, teacher_ms)
    wanted = (
        [each.strip() for each in asked.classes.split(",")]
        if isinstance(asked.classes, str)
        else asked.classes
    )
    classes = classes_of(flights, wanted)
    sides = hold_out([flight.with_only(classes) for flight in flights])
    course = Course.of(sides.training, sides.held_out, classes)
    if course.is_thermal and not (start or asked.from_scratch or teacher_ms):
        start = read_speck(THERMAL_FILE)
    if start and start.licence != OWN_LICENCE:
        licences.append(start.licence)
    licence, trainer = "; ".join(dict.fromkeys(licences)) or OWN_LICENCE, course.trainer(start, asked.device)

    def keep(weights: Weights, result: Validation) -> None:
        write_atomic(path, course.model(weights, result, licence).to_bytes())

    left_s = max(1.0, started + asked.minutes * 60 - time.monotonic() - min(_TIMING_S, asked.minutes * 6))
    # A student should agree with its teacher, whose own threshold has already weighed misses.
    best = fit(trainer, lambda: course.check(trainer, 1.0 if teacher_ms else MISS_COST), keep, left_s)
    if (targets := sum(count for count, _ in best.by_size.values())) < _FEW_TARGETS:
        LOG.warning(
            f"Only {counted(targets, 'target')} could be held out, so the figures and threshold are rough."
        )
    return Learnt(
        path,
        classes,
        licence,
        sides.what,
        best.recall,
        best.precision,
        best.by_size,
        _ms_a_frame(path, sides.held_out[0]),
        median(teacher_ms) if teacher_ms else None,
        sum(len(flight.frames) for flight in sides.training),
        trainer.steps,
    )


def _flights(
    sources: Sequence[Path], asked: LearnOptions, pairing: dict[str, Any], teacher_ms: list[float]
) -> tuple[list[Flight], list[str]]:
    """And the licences that come with them."""
    sources = [run for each in sources for run in (reviewed_runs(each) if is_search(each) else [each])]
    runs = [each for each in sources if os.path.isfile(each / MANIFEST)]  # noqa: PTH113 - Path raises on a long name
    wants_footage = asked.labels is not None or asked.teacher is not None
    if wants_footage and runs == sources:
        runs = [each for each in runs if not recorded_run(each)]
    footage = [open_footage(each) for each in sources if each not in runs]
    if not sources or bool(footage) != wants_footage:
        raise InputError(
            "Give images or video with --labels or --teacher, or runs that were reviewed with neither."
        )
    flights = reviewed_flights(runs)
    if asked.labels is not None:
        labels = read_labels(asked.labels)
        flights += [flight for each in footage for flight in labelled_flights(each, labels, **pairing)]
    if asked.teacher is None:
        return flights, []
    with ExitStack() as owned:
        with closing(footage[0].frames()) as frames:
            size = next((frame.size for frame in frames), None)
        teacher: Model[Any] = open_model(asked.teacher, ModelOptions(), size and format_size(size), owned)
        if teacher.task != "detect":
            raise InputError("--teacher is a segmenter, and the speck network learns boxes.")
        frame_s = _TEACHING_SHARE * asked.minutes * 60 / sum(each.count for each in footage)
        for each in footage:
            flights += taught_flights(each, teacher, frame_s * each.count, teacher_ms)
        return flights, [teacher.licence]


def _ms_a_frame(path: Path, flight: Flight) -> float:
    """As `run` would run it."""
    images = [image for _, image in flight.pictures([frame.name for frame in flight.frames[:_TIMED_FRAMES]])]
    with load_model(path, ModelOptions(), format_size(images[0].shape[1::-1])) as model:
        return median([model(image).ms["total"] for image in images * 2][len(images) :])
