"""The angles of a video's frames between its key frames, carried there by the picture's own motion."""

from collections.abc import Sequence

import numpy as np

from skytile_edge.boxes import Floats, Ints
from skytile_edge.pose import Pose
from skytile_edge.warps import warped
from skytile_ground.orientation.block import ANGLES, PLACE, Block, axes_of, off_axis, rays_of, seen_from
from skytile_ground.orientation.bundle import Fit
from skytile_ground.orientation.key_frames import PROBES, Motions, from_keys
from skytile_ground.orientation.priors import gps_errors_m

_ROUNDED_M = 1.0
_LONGEST_S = 2.2  # between two frames whose motion was measured


def attitudes(
    block: Block, fit: Fit, keys: Ints, motions: Motions, poses: Sequence[Pose | None], t: Floats, size: Ints
) -> Floats:
    """Frames × 3 × 3: the camera's axes, or NaN. `keys` has each view's frame."""
    view_of = {frame: view for view, frame in enumerate(keys.tolist()) if fit.is_fixed[view]}
    points, key_axes = PROBES * size, axes_of(fit.unknowns[:, ANGLES])
    sums = np.zeros((len(poses), 3, 3))
    sums[list(view_of)] = key_axes[fit.is_fixed]
    followed = [each for each in from_keys(motions, list(view_of)) if poses[each[0]]]
    followed = [each for each in followed if _is_near(each[0], each[1], keys)]
    if followed:
        frame, key, warps = map(np.array, zip(*followed, strict=True))
        own = [pose for each in frame if (pose := poses[each])]
        row, view = np.arange(len(frame)).repeat(len(points)), np.searchsorted(keys, key).repeat(len(points))
        before = fit.lens.straightened(off_axis(block.poses, view, np.tile(points, (len(frame), 1))))
        after = fit.lens.straightened(off_axis(own, row, np.vstack([warped(points, warp) for warp in warps])))
        start = block.places + fit.unknowns[:, PLACE]
        end = places(block, fit, keys, frame, own)
        sights = seen_from(rays_of(key_axes[view], before), fit.unknowns[view], start[view], end[row])
        pairs = _unit(sights)[:, :, None] * _unit(rays_of(np.eye(3), after))[:, None]
        axes = _nearest_rotations(np.nan_to_num(pairs).reshape(len(frame), -1, 3, 3).sum(axis=1))
        np.add.at(sums, frame, axes / np.abs(frame - key)[:, None, None])
    axes = np.where(sums.any(axis=(1, 2), keepdims=True), _nearest_rotations(sums), np.nan)
    return _filled(axes, np.array(list(motions)), t)


def places(block: Block, fit: Fit, keys: Ints, frames: Ints, poses: Sequence[Pose]) -> Floats:
    """A GPS that is rounded to several metres says less than the key frames on either side do."""
    by_gps = block.places_of(poses) + at_frames(fit.unknowns[:, PLACE], fit, keys, frames)
    by_keys = at_frames(block.places + fit.unknowns[:, PLACE], fit, keys, frames)
    is_between = np.isin(
        np.searchsorted(keys, frames), 1 + np.flatnonzero(fit.is_fixed[:-1] & fit.is_fixed[1:])
    )
    is_rounded = np.median(gps_errors_m(block)[1]) > _ROUNDED_M
    return np.where((is_between & is_rounded)[:, None], by_keys, by_gps)


def at_frames(values: Floats, fit: Fit, keys: Ints, frames: Ints) -> Floats:
    """Each column, from the key frames on either side."""
    return np.column_stack([np.interp(frames, keys[fit.is_fixed], each) for each in values[fit.is_fixed].T])


def _is_near(frame: int, key: int, keys: Ints) -> bool:
    """It is not carried past a key frame whose own angles could not be found."""
    return (
        bool(np.ptp(np.searchsorted(keys, (min(frame, key) + 1, max(frame, key)))) == 0) and frame not in keys
    )


def _filled(axes: Floats, measured: Ints, t: Floats) -> Floats:
    """The frames that lie between two measured ones."""
    frames = np.setdiff1d(np.arange(measured[0], measured[-1]), measured)
    after = np.searchsorted(measured, frames)
    a, b = measured[after - 1], measured[after]
    is_known = np.isfinite(axes[a] + axes[b]).all(axis=(1, 2)) & (np.abs(t[b] - t[a]) < _LONGEST_S)
    share = ((frames - a) / (b - a))[:, None, None]
    axes[frames[is_known]] = _nearest_rotations((axes[a] * (1 - share) + axes[b] * share)[is_known])
    return axes


def _nearest_rotations(matrices: Floats) -> Floats:
    left, _, right = np.linalg.svd(matrices)
    left[:, :, 2] *= np.linalg.det(left @ right)[:, None]
    return left @ right


def _unit(vectors: Floats) -> Floats:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
