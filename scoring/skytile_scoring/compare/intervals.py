"""The bias-corrected bootstrap of a ratio of sums, and SOCC-Bench's decision rule."""

import math
from collections.abc import Sequence
from fractions import Fraction
from itertools import product
from statistics import NormalDist
from typing import Literal

import numpy as np

Verdict = Literal["supported", "below-floor", "null", "refuted", "underpowered", "over-budget"]

FLOOR = 0.02
MAX_BOXES = 2.0
FEWEST_PAIRS = 3
_RESAMPLES = 10_000


def interval(parts: Sequence[Fraction | int], wholes: Sequence[int] | None = None) -> tuple[float, float]:
    """95% for sum(parts) / sum(wholes), resampling the pairs. With no `wholes` that is the mean.

    Few pairs give many resamples that tie with the observed value, so the arithmetic is exact, and up to
    five pairs are enumerated.
    """
    count, scale = len(parts), math.lcm(*(part.denominator for part in parts))
    tops = np.array([int(part * scale) for part in parts], object)
    bottoms = np.array(wholes or [1] * count, object) * scale
    if count**count <= _RESAMPLES:
        draws = np.array(list(product(range(count), repeat=count)))
    else:
        draws = np.random.default_rng(0).integers(count, size=(_RESAMPLES, count), dtype=np.int32)
    top, bottom = tops[draws].sum(axis=1), bottoms[draws].sum(axis=1)
    below = float(np.mean(top * bottoms.sum() < tops.sum() * bottom))
    normal = NormalDist()
    bias = normal.inv_cdf(below) if 0 < below < 1 else 0.0
    ends = [normal.cdf(2 * bias + z) for z in (-1.96, 1.96)]
    low, high = np.quantile((top / bottom).astype(float), ends, method="inverted_cdf").tolist()
    return low, high


def decide(difference: float, ends: tuple[float, float] | None, box_ratio: float | None) -> Verdict:
    if ends is None:
        return "underpowered"
    if ends[0] <= 0:
        return "refuted" if ends[1] < 0 else "null"
    if box_ratio is not None and box_ratio > MAX_BOXES:
        return "over-budget"
    return "supported" if difference > FLOOR else "below-floor"
