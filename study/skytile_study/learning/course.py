"""From labelled flights to what the trainer needs: the classes, the scale, and both sides' pixels."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from skytile_edge.boxes import Floats
from skytile_edge.detectors.heat import is_thermal
from skytile_edge.errors import InputError
from skytile_edge.phrases import some
from skytile_scoring.boxes.bands import size_px
from skytile_study.learning.chips import training_examples, validation_examples
from skytile_study.learning.flights import Flight
from skytile_study.speck.crops import THERMAL, Augmentation
from skytile_study.speck.examples import Example
from skytile_study.speck.layers import Weights
from skytile_study.speck.model_file import SpeckModel, head_for
from skytile_study.speck.trainer import Trainer
from skytile_study.speck.validation import Validation, validate

MAX_CLASSES = 100
_SMALL_PX, _TINY_PX, _LEAST_SCALE = 14, 5, 0.125
_SAMPLED_FRAMES = 4


@dataclass(frozen=True)
class Course:
    classes: list[str]
    scale: float
    is_thermal: bool
    training: list[Example]
    held_out: list[Example]

    @classmethod
    def of(cls, training: Sequence[Flight], held_out: Sequence[Flight], classes: list[str]) -> "Course":
        if len(classes) > MAX_CLASSES:
            raise InputError(
                f"There are {len(classes)} classes, and the limit is {MAX_CLASSES}. Give --classes."
            )
        frames = [frame for flight in training for frame in flight.frames]
        sizes = [size_px(frame.xyxy) for frame in frames]
        scale = scale_for(np.concatenate(sizes))
        about = classes, scale, all(map(_is_thermal, [*training, *held_out]))
        course = cls(*about, training_examples(training, *about), validation_examples(held_out, *about))
        for side, examples in ("to learn from", course.training), ("that were held out", course.held_out):
            if not any(len(each.xyxy) for each in examples):
                raise InputError(f"The frames {side} show no target. Give more frames that have some.")
        return course

    def trainer(self, start: SpeckModel | None, device: str | None, seed: int = 0) -> Trainer:
        """One that starts from a thermal model keeps its knack for other cameras."""
        keeps_knack = start and start.is_thermal and self.is_thermal
        augmentation = replace(THERMAL, scales=Augmentation.scales) if keeps_knack else Augmentation()
        weights = head_for(start, self.classes) if start else None
        return Trainer(self.training, len(self.classes), augmentation, weights, device, seed)

    def check(self, trainer: Trainer, miss_cost: float) -> Validation:
        return validate(trainer.detect, self.held_out, self.scale, miss_cost)

    def model(self, weights: Weights, result: Validation, licence: str) -> SpeckModel:
        return SpeckModel(
            weights, self.classes, result.threshold, licence, "Made by skytile", self.scale, self.is_thermal
        )


def classes_of(flights: Sequence[Flight], wanted: Sequence[str] | None) -> list[str]:
    """Those that have a box, the commonest first; or the `wanted` ones, in any letter case."""
    seen = Counter(name for flight in flights for frame in flight.frames for name in frame.classes)
    if not seen:
        raise InputError("The frames have no target at all, so there is nothing to learn.")
    by_spelling = {name.casefold(): name for name in seen}
    for name in wanted or ():
        if name.casefold() not in by_spelling:
            raise InputError(f"--classes has {name!r}, and the frames' targets are: {some(seen, 30)}.")
    if wanted:
        return list(dict.fromkeys(by_spelling[name.casefold()] for name in wanted))
    return [name for name, _ in seen.most_common()]


def scale_for(sizes_px: Floats) -> float:
    """Large targets are found as well in a smaller picture, and sooner. The steps are half octaves."""
    small_px = float(np.percentile(sizes_px, 10)) if len(sizes_px) else _SMALL_PX
    if small_px < _TINY_PX:
        return 2.0
    return round(float(max(_LEAST_SCALE, 2 ** (min(0, np.ceil(2 * np.log2(_SMALL_PX / small_px))) / 2))), 3)


def _is_thermal(flight: Flight) -> bool:
    names = [frame.name for frame in flight.frames[:: max(1, len(flight.frames) // _SAMPLED_FRAMES)]]
    return all(is_thermal(image) for _, image in islice(flight.pictures(names), _SAMPLED_FRAMES + 1))
