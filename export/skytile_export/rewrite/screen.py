"""Fits the screened head: one 3×3 filter a level, which guesses where the class branch would fire."""

from collections.abc import Iterable

import numpy as np

from skytile_edge.boxes import Image
from skytile_export.graphs.graph import Array
from skytile_export.graphs.heads import Screen
from skytile_export.rewrite.assemble import Assembler

_NEAR_MISS, _FIRES = -6.0, -3.0  # logits; the second is a score of 0.05
_FEWEST_FIRING = 50
"""With fewer, the calibration frames hardly show a level's objects, and it stays exact."""
_SAMPLED = 100
_FIRING_WEIGHT, _RIDGE, _STEPS = 10.0, 1.0, 7


def fit_screens(assembler: Assembler, tiles: Iterable[Image]) -> dict[int, Screen]:
    """By stride. The targets are the model's own scores, so no labels are needed."""
    source, body, levels, batch = assembler.source, assembler.body, assembler.screenable, assembler.batch or 1
    if body is None or assembler.keep == "all" or not levels:
        return {}
    names = [name for level in levels for name in (level.features, level.class_map)]
    run = body.runner(names, {source.input: [batch, len(source.pixels.mean), None, None]})
    random = np.random.default_rng(0)
    samples: dict[int, list[tuple[Array, Array, Array]]] = {level.stride: [] for level in levels}
    for tile in tiles:
        maps = run({source.input: source.pixels(tile, batch)})
        for level, features, logits in zip(levels, maps[0::2], maps[1::2], strict=True):
            samples[level.stride].append(_sample(features[0], logits[0].max(axis=0).ravel(), random))
    screens = {}
    for stride, found in samples.items():
        patches, logits, stands_for = (np.concatenate(part) for part in zip(*found, strict=True))
        if (logits > _FIRES).sum() >= _FEWEST_FIRING:
            weight = stands_for * np.where(logits > _FIRES, _FIRING_WEIGHT, 1)
            target = _sigmoid(logits - _FIRES / 2)
            fitted = _regress(patches, target, (weight / weight.mean()).astype(np.float32))
            screens[stride] = fitted.reshape(-1, 9).T
    return screens


def _sample(features: Array, logits: Array, random: np.random.Generator) -> tuple[Array, Array, Array]:
    """Some cells' patches and logits, and how many cells each stands for. Near misses teach the most."""
    kinds = np.digitize(logits, [_NEAR_MISS, _FIRES])
    every = [np.flatnonzero(kinds == kind) for kind in range(3)]
    cells = np.concatenate([random.permutation(some)[:_SAMPLED] for some in every])
    stands_for = np.maximum(1, np.bincount(kinds) / _SAMPLED)[kinds[cells]]
    padded = np.pad(features, ((0, 0), (1, 1), (1, 1)))
    around = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), axis=(1, 2)).transpose(1, 2, 0, 3, 4)
    return around[np.divmod(cells, features.shape[2])].reshape(len(cells), -1), logits[cells], stands_for


def _regress(patches: Array, target: Array, weight: Array) -> Array:
    """Logistic regression by Newton's method. The bias ranks nothing, so only the weights are returned."""
    spread = patches.std(axis=0) + 1e-6
    x = np.column_stack([(patches - patches.mean(axis=0)) / spread, np.ones(len(patches), np.float32)])
    fitted, ridge = np.zeros(x.shape[1], np.float32), _RIDGE * np.eye(x.shape[1], dtype=np.float32)

    def loss(candidate: Array) -> float:
        logits = x @ candidate
        return float(weight @ (np.logaddexp(0, logits) - target * logits) + candidate @ ridge @ candidate / 2)

    for _ in range(_STEPS):
        chance = _sigmoid(x @ fitted)
        root = x * np.sqrt(weight * chance * (1 - chance))[:, None]
        step = np.linalg.solve(root.T @ root + ridge, x.T @ (weight * (chance - target)) + ridge @ fitted)
        fitted = min((fitted - share * step for share in (2, 1, 0.5, 0.1, 0)), key=loss)
    return fitted[:-1] / spread


def _sigmoid(logits: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(logits / 2)
