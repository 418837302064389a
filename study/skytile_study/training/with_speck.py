"""Trains the speck arm. An epoch is as many crops as hold the training split's pixels."""

import io
import math
from pathlib import Path

import torch

from skytile_edge.errors import LOG
from skytile_edge.formats.files import write_atomic
from skytile_edge.formats.spreadsheets import write_sheet
from skytile_scoring.labels import read_labels
from skytile_scoring.labels.labelset import LabelSet
from skytile_study.learning.course import Course
from skytile_study.learning.flights import Flight
from skytile_study.learning.footage import Footage
from skytile_study.learning.from_labels import labelled_flights
from skytile_study.speck.model_file import OWN_LICENCE, read_speck
from skytile_study.speck.trainer import STEP_PX
from skytile_study.speck.validation import MISS_COST
from skytile_study.training.images import training_images
from skytile_study.training.recipe import BEST_SPECK, EPOCH_COLUMNS, Recipe, best_epoch

_FEWEST_STEPS = 10


def train(recipe: Recipe, folder: Path) -> None:
    """Goes on from `weights/last.pt` where there is one."""
    labels = read_labels(recipe.data)
    classes = [labels.names[index] for index in sorted(labels.names)]
    course = Course.of(_split(recipe.data, "train", labels), _split(recipe.data, "val", labels), classes)
    start = read_speck(Path(recipe.weights)) if recipe.weights else None
    last, history = folder / "weights" / "last.pt", []
    saved = torch.load(last, map_location="cpu", weights_only=True) if last.exists() else None
    trainer = course.trainer(start, recipe.device, recipe.seed + (len(saved["history"]) if saved else 0))
    if saved:
        trainer.network.load_state_dict(saved["network"])
        history = saved["history"]
    pixels = sum(math.prod(each.image.shape[:2]) for each in course.training)
    steps = max(_FEWEST_STEPS, pixels // STEP_PX)
    while len(history) < recipe.epochs and len(history) - best_epoch(history) < recipe.patience:
        losses = [trainer.step((len(history) + step / steps) / recipe.epochs) for step in range(steps)]
        result = course.check(trainer, MISS_COST)
        history.append((len(history) + 1, sum(losses) / steps, float(result.map50), float(result.map50_95)))
        if best_epoch(history) == len(history):
            model = course.model(trainer.network.folded(), result, start.licence if start else OWN_LICENCE)
            write_atomic(folder / BEST_SPECK, model.to_bytes())
        content = io.BytesIO()
        torch.save({"network": trainer.network.state_dict(), "history": history}, content)
        write_atomic(last, content.getvalue())
        rows = (dict(zip(EPOCH_COLUMNS, row, strict=True)) for row in history)
        write_sheet(folder / "results.csv", EPOCH_COLUMNS, rows)
        LOG.info("Epoch %d: loss %.4f, mAP50 %.4f, mAP50-95 %.4f", *history[-1])


def _split(data: Path, name: str, labels: LabelSet) -> list[Flight]:
    return labelled_flights(Footage.of_photos(training_images(data, name)), labels, missing_as_negative=True)
