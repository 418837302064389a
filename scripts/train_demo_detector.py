"""Trains the demo's speck network on the simulator's scenes, and writes skytile/demo_detector.onnx.

    python scripts/train_demo_detector.py        (needs torch)

It learns at many magnifications, so that neither the whole frame nor the tiles are favoured, and on other
ground than the simulator flies over.
"""

import argparse
from dataclasses import replace

import cv2
import numpy as np

from skytile.demo import MODEL
from skytile_capture.sim.scene import CLASSES, render, strip, vehicle
from skytile_edge.formats.files import write_atomic
from skytile_flightcards.camera import PITCH_DOWN_DEG
from skytile_flightcards.occluder import Occluder
from skytile_flightcards.sticks import LocalPose
from skytile_study.speck.crops import Augmentation
from skytile_study.speck.examples import Example
from skytile_study.speck.fitting import fit
from skytile_study.speck.layers import Weights
from skytile_study.speck.model_file import SpeckModel
from skytile_study.speck.trainer import Trainer
from skytile_study.speck.validation import Validation, validate

TRAINING_VIEWS, HELD_OUT_VIEWS, VIEWS_A_GROUND = 700, 70, 14


def random_view(random: np.random.Generator, ground_seed: int) -> Example:
    """From a Tello, or from a gimbal that looks further down."""
    is_tello = random.random() < 0.6
    height = random.uniform(80, 800) if is_tello else random.uniform(150, 400)
    pitch_deg, distances = (PITCH_DOWN_DEG, (1.6, 4)) if is_tello else (random.uniform(30, 50), (0.7, 2))
    x_cm, y_cm = random.uniform(0, 3000, 2)
    pose = LocalPose(0, x_cm, y_cm, height, random.uniform(0, 360))
    solids = []
    for _ in range(8):
        distance = height * random.uniform(*distances)
        spot = pose.moved(0, distance, distance * random.uniform(-0.5, 0.5))
        solids.append(vehicle(int(random.integers(3)), spot.x_cm, spot.y_cm, random.uniform(0, 360)))
    card = strip(Occluder(percent=random.uniform(25, 75)), solids[0].x_cm)
    solids.append(replace(card, y_cm=solids[0].y_cm))
    image, boxes = render(pose, tuple(solids), ground_seed, pitch_deg)
    jpeg = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(50, 95))])[1]
    rows = np.array([box[:5] for box in boxes]).reshape(-1, 5)
    return Example(
        np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR), np.uint8), rows[:, :4], rows[:, 4].astype(int)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=5)
    minutes, random = parser.parse_args().minutes, np.random.default_rng(0)
    training, held_out = (
        [random_view(random, 1 + at // VIEWS_A_GROUND) for at in range(n)]
        for n in (TRAINING_VIEWS, HELD_OUT_VIEWS)
    )
    trainer = Trainer(
        training, len(CLASSES), Augmentation(scales=(0.45, 1.3), strong=0.4, has_other_cameras=False)
    )

    def keep(weights: Weights, result: Validation) -> None:
        model = SpeckModel(weights, list(CLASSES), result.threshold, "MIT", "Knows only skytile's simulator")
        write_atomic(MODEL, model.to_bytes())
        print(f"Step {trainer.steps}: {result}", flush=True)

    fit(trainer, lambda: validate(trainer.detect, held_out, 1.0, 1.0), keep, minutes * 60)


if __name__ == "__main__":
    main()
