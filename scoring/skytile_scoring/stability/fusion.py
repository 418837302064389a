"""Fuses each frame's labelled points into voxels, and follows every voxel's belief from frame to frame."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from skytile_edge.boxes import Floats, Ints
from skytile_edge.errors import InputError

RECURRENT = 3
"""The persistence from which a voxel's figures mean something."""
_BITS = 21  # three of them fill one integer key
_LEAST = 1e-12


@dataclass(frozen=True)
class Points:
    """One frame's, in metres. `soft` is N × classes, where the model's scores were kept."""

    xyz: Floats
    labels: Ints
    soft: Floats | None = None


@dataclass(frozen=True)
class Voxels:
    """Parallel arrays."""

    cell: Ints
    """N × 3: floor(world / size)."""
    op: Ints
    label: Ints
    vss: Floats
    sbd: Floats
    """NaN for a voxel that was seen once."""
    entropy: Floats


def fuse(points: Iterable[Points], voxel_m: float, classes: int) -> Voxels:
    """`classes` is what the entropy is normalised by. At least one frame must have points."""
    frames = [frame for frame in points if len(frame.xyz)]
    origin = np.floor(frames[0].xyz[0] / voxel_m).astype(np.int64) - (1 << _BITS - 1)
    seen = [np.unique(_keys(frame.xyz, voxel_m, origin), return_inverse=True) for frame in frames]
    keys = np.concatenate([own for own, _ in seen])
    keys.sort(kind="stable")  # a merge of runs that are sorted already
    keys = keys[np.concatenate([[True], keys[1:] != keys[:-1]])]
    width = max(
        int(frame.labels.max()) + 1 if frame.soft is None else frame.soft.shape[1] for frame in frames
    )
    sums, op = np.zeros((len(keys), width), np.float32), np.zeros(len(keys), np.int32)
    drift, bits = np.zeros(len(keys)), np.zeros(len(keys))
    for frame, (own, voxel_of) in zip(frames, seen, strict=True):
        at = np.searchsorted(keys, own)
        evidence = _evidence(frame, voxel_of, len(own), width)
        before, count = sums[at].astype(float), op[at, None]
        belief = (before + evidence) / (count + 1)
        now, again = _bits(belief), np.flatnonzero(count)
        # Jensen-Shannon: the entropy of the mean, less the mean of the entropies.
        middle = (before[again] / count[again] + belief[again]) / 2
        drift[at[again]] += (_bits(middle) - (bits[at[again]] + now[again]) / 2).clip(0)
        sums[at], bits[at] = before + evidence, now
        op[at] += 1
    cell = (keys[:, None] >> [2 * _BITS, _BITS, 0] & (1 << _BITS) - 1) + origin
    sbd = np.where(op > 1, drift / np.maximum(op - 1, 1), np.nan)
    return Voxels(cell, op, sums.argmax(axis=1), sums.max(axis=1) / op, sbd, bits / np.log2(classes))


def _keys(xyz: Floats, voxel_m: float, origin: Ints) -> Ints:
    cell = np.floor(xyz / voxel_m).astype(np.int64) - origin
    if cell.min() < 0 or cell.max() >= 1 << _BITS:
        raise InputError(
            f"The scene reaches over {voxel_m * (1 << _BITS - 1):g} m from its first point, the limit at "
            "this --voxel. Check that the poses are in metres."
        )
    return cell[:, 0] << 2 * _BITS | cell[:, 1] << _BITS | cell[:, 2]


def _evidence(frame: Points, voxel_of: Ints, voxels: int, width: int) -> Floats:
    """One vector for each voxel that the frame saw, however many of its pixels did."""
    if frame.soft is None:
        votes = np.bincount(voxel_of * width + frame.labels, minlength=voxels * width).reshape(voxels, width)
        return votes / votes.sum(axis=1, keepdims=True)
    shares = frame.soft / np.maximum(frame.soft.sum(axis=1, keepdims=True), _LEAST)
    totals = np.zeros((voxels, width))
    for class_id, column in enumerate(shares.T):
        totals[:, class_id] = np.bincount(voxel_of, column, voxels)
    return totals / np.maximum(totals.sum(axis=1, keepdims=True), _LEAST)


def _bits(beliefs: Floats) -> Floats:
    return np.abs(np.einsum("ij,ij->i", beliefs, np.log2(np.maximum(beliefs, _LEAST))))
