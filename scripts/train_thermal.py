"""Trains `builtin:thermal` on HIT-UAV (Suo et al. 2023, CC BY 4.0). It needs torch.

    python scripts/train_thermal.py HIT_UAV

`HIT_UAV` has the folders `train` and `val`, and COCO labels in `train.json` and `val.json`. The shipped file
had 50 minutes of one Zen 5 core.
"""

import argparse
from dataclasses import replace
from pathlib import Path

from benchmarks.hit_uav import CLASSES, is_unseen
from skytile_edge.builtin import THERMAL_FILE
from skytile_edge.formats.files import write_atomic
from skytile_scoring.labels import read_labels
from skytile_study.learning.chips import training_examples, validation_examples
from skytile_study.learning.flights import Flight
from skytile_study.learning.footage import Footage
from skytile_study.learning.from_labels import labelled_flights
from skytile_study.speck.crops import THERMAL
from skytile_study.speck.fitting import fit
from skytile_study.speck.layers import Weights
from skytile_study.speck.model_file import SpeckModel
from skytile_study.speck.trainer import Trainer
from skytile_study.speck.validation import MISS_COST, Validation, validate

LICENCE = "CC BY 4.0: trained on HIT-UAV, by Suo, Wang, Zhang, Chen, Zhou and Shi (2023)"
NAMES = list(dict.fromkeys(CLASSES.values()))


def read_split(folder: Path, split: str) -> list[Flight]:
    (flight,) = labelled_flights(Footage(folder / split), read_labels(folder / f"{split}.json"))
    frames = [
        replace(frame, classes=[CLASSES.get(name, name) for name in frame.classes])
        for frame in flight.frames
        if not is_unseen(frame.name)
    ]
    return [replace(flight, frames=frames).with_only(NAMES)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--minutes", type=float, default=50)
    parser.add_argument("--out", type=Path, default=THERMAL_FILE)
    given = parser.parse_args()
    training = training_examples(read_split(given.data, "train"), NAMES, 1.0, is_thermal=True)
    held_out = validation_examples(read_split(given.data, "val"), NAMES, 1.0, is_thermal=True)
    trainer = Trainer(training, len(NAMES), THERMAL)

    def keep(weights: Weights, result: Validation) -> None:
        about = "People and cars in thermal pictures from a UAV"
        write_atomic(
            given.out,
            SpeckModel(weights, NAMES, result.threshold, LICENCE, about, is_thermal=True).to_bytes(),
        )
        print(f"Step {trainer.steps}: {result}", flush=True)

    fit(trainer, lambda: validate(trainer.detect, held_out, 1.0, MISS_COST), keep, given.minutes * 60)


if __name__ == "__main__":
    main()
