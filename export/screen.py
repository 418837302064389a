"""Fits the screened head: one 1×1 layer a level, which guesses where the class branch would fire."""

from collections.abc import Iterable, Sequence

import numpy as np
from onnx import TensorProto, helper

from edge.boxes import Image
from export.graph import Array, Graph, open_session
from export.heads import FreeLevel, Screen
from export.source import planar_rgb

_FIRES_ABOVE = -3.0  # a logit: a score of 0.05
_FEWEST_FIRING = 50
"""With fewer, the calibration frames hardly show a level's objects, and it stays exact."""
_SAMPLED, _HARD_ABOVE = 400, -6.0
_FIRING_WEIGHT, _RIDGE, _STEPS = 10.0, 1.0, 12


def fit_screens(
    body: Graph, input_name: str, levels: Sequence[FreeLevel], batch: int, tiles: Iterable[Image]
) -> dict[int, Screen]:
    """By stride. The targets are the model's own scores, so no labels are needed."""
    names = [name for level in levels for name in (level.features, level.class_map)]
    image = helper.make_tensor_value_info(input_name, TensorProto.FLOAT, [batch, 3, None, None])
    session = open_session(
        body.to_model([image], [helper.make_empty_tensor_value_info(name) for name in names])
    )
    random = np.random.default_rng(0)
    samples: dict[int, list[tuple[Array, Array, Array]]] = {level.stride: [] for level in levels}
    for tile in tiles:
        maps = session.run(None, {input_name: planar_rgb(tile, batch)})
        for level, features, logits in zip(levels, maps[0::2], maps[1::2], strict=True):
            samples[level.stride].append(_sample(features[0], logits[0].max(axis=0).ravel(), random))
    cells = {
        stride: [np.concatenate(part) for part in zip(*found, strict=True)]
        for stride, found in samples.items()
    }
    return {stride: _regress(*found) for stride, found in cells.items() if found[1].sum() >= _FEWEST_FIRING}


def _sample(features: Array, logits: Array, random: np.random.Generator) -> tuple[Array, Array, Array]:
    """Features, whether each cell fires, and how many cells it stands for. Near misses teach the most."""
    kinds = np.digitize(logits, [_HARD_ABOVE, _FIRES_ABOVE])
    every = [np.flatnonzero(kinds == kind) for kind in range(3)]
    chosen = [random.choice(cells, min(len(cells), _SAMPLED), replace=False) for cells in every]
    stands_for = [
        np.full(len(some), len(cells) / max(1, len(some))) for cells, some in zip(every, chosen, strict=True)
    ]
    cells = np.concatenate(chosen)
    return features.reshape(len(features), -1)[:, cells].T, kinds[cells] == 2, np.concatenate(stands_for)


def _regress(features: Array, fires: Array, stands_for: Array) -> Array:
    """Logistic regression by Newton's method. The bias ranks nothing, so only the weights are returned."""
    spread = features.std(axis=0) + 1e-6
    x = np.column_stack([(features - features.mean(axis=0)) / spread, np.ones(len(features), np.float32)])
    weight = stands_for * np.where(fires, _FIRING_WEIGHT, 1)
    fitted = np.zeros(x.shape[1])

    def loss(candidate: Array) -> float:
        logits = x @ candidate
        return float(weight @ (np.logaddexp(0, logits) - fires * logits) + _RIDGE / 2 * candidate @ candidate)

    for _ in range(_STEPS):
        chance = 0.5 + 0.5 * np.tanh(x @ fitted / 2)
        curvature = (x.T * (weight * chance * (1 - chance)).astype(np.float32)) @ x + _RIDGE * np.eye(
            len(fitted)
        )
        step = np.linalg.solve(curvature, x.T @ (weight * (chance - fires)) + _RIDGE * fitted)
        fitted = min((fitted - share * step for share in (2, 1, 0.5, 0.1, 0)), key=loss)
    return (fitted[:-1] / spread).astype(np.float32)
