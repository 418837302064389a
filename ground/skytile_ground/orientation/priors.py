"""What is known of a block's unknowns before its ties are read. Each is a row of a linear system."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from skytile_edge.boxes import Floats
from skytile_ground.geometry import errors
from skytile_ground.orientation import block as unknown
from skytile_ground.orientation.block import BANK, GROUND, PITCH, UNKNOWNS, UP, YAW, Block

_DRIFT_M, _DRIFT_S, _BAROMETER_M, _GPS_ALTITUDE_M, _LEVEL_S = 0.8, 8.0, 0.6, 1.5, 30.0
_SLOPE, _SLOPE_M, _GROUND_M, _ANY_GROUND_M = 0.1, 150.0, 600.0, 300.0
_STATED_DEG, _ANY_DEG, _BEND = (3.0, 1.0), 100.0, 0.05
_KEPT, _PHOTOS_KEPT, _MOST_KEPT = 0.8, 0.5, 0.995  # of an error, from one view to the next


class Steadiness(NamedTuple):
    """How a camera is held, in radians. A gimbal keeps it level, at one pitch until that is changed."""

    bank: float
    pitch_step: float

    @classmethod
    def shown_by(cls, unknowns: Floats) -> "Steadiness":
        bank, pitch = 1.5 * np.median(np.abs(np.diff(unknowns[:, [BANK, PITCH]], axis=0)), axis=0)
        return cls(max(bank, np.radians(0.8)), max(pitch, np.radians(0.2)))


UNSTEADY = Steadiness(np.radians(5), np.radians(3))


def gps_errors_m(block: Block) -> tuple[Floats, Floats]:
    """What drifts slowly; and what is new at each view, as from degrees that were rounded."""
    stated_m = np.array([pose.position_error_m or errors.GPS_M for pose in block.poses])
    return np.minimum(0.6 * stated_m, _DRIFT_M), np.sqrt(np.maximum(stated_m**2 - errors.GPS_M**2, 0))


def lens_errors(block: Block) -> Floats:
    """Of the zoom's logarithm, and of the bend. A lens that was calibrated has none of that left."""
    pose = block.poses[0]
    return np.array(
        [errors.sigmas(pose)[errors.FOCAL], 1e-6 if pose.lens and any(pose.lens.distortion) else _BEND]
    )


def priors(block: Block, guess: Floats, steadiness: Steadiness) -> tuple[Any, Floats]:
    """A matrix and its right side, in standard deviations."""
    count, places = len(block.poses), block.places
    seconds = None if block.t is None else np.abs(np.diff(block.t))
    drift_m, scatter_m = gps_errors_m(block)
    gps_m = np.hypot(drift_m, scatter_m)
    gps_kept = (_PHOTOS_KEPT if seconds is None else np.exp(-seconds / _DRIFT_S)) * (drift_m / gps_m)[1:] ** 2
    level_kept = _KEPT if seconds is None else np.exp(-seconds / _LEVEL_S)
    drop_m = np.maximum(np.median(places[:, UP] - guess[:, GROUND]), 1)
    # A camera that turns sees other ground, as one that travels does.
    turned = np.abs(np.diff(np.exp(1j * guess[:, YAW])))
    moved_m = np.linalg.norm(np.diff(places[:, :UP], axis=0), axis=1) + drop_m * turned / 2
    ground = 0, errors.unseen_ground_m(np.array([drop_m]), np.zeros((1, 2)))[0]
    if not block.has_heights:
        ground = guess[0, GROUND], _ANY_GROUND_M
    ground_kept = 1 - (1 - np.exp(-moved_m / _GROUND_M)) * min((20 / ground[1]) ** 2, 1)

    turns = np.round((guess[:, YAW] - block.stated[:, 0]) / (2 * np.pi))
    stated = block.stated + np.outer(np.nan_to_num(turns), (2 * np.pi, 0, 0))
    stated_deg = np.array([(pose.yaw_error_deg, pose.tilt_error_deg) for pose in block.poses], float)
    yaw_error, tilt_error = np.radians(np.fmax(stated_deg, _STATED_DEG)).T
    chains = [
        _chain(count, unknown.NORTH, 0, gps_m, gps_kept),
        _chain(count, unknown.EAST, 0, gps_m, gps_kept),
        _chain(count, UP, 0, _BAROMETER_M if block.has_heights else _GPS_ALTITUDE_M, level_kept),
        _chain(count, YAW, stated[:, 0], yaw_error, _KEPT),
        _chain(count, YAW, guess[:, YAW], np.radians(10 * _ANY_DEG), 0),
        _chain(count, PITCH, stated[:, 1], tilt_error, _KEPT),
        _chain(
            count, PITCH, np.pi / 3, np.radians(_ANY_DEG), _kept(steadiness.pitch_step, np.radians(_ANY_DEG))
        ),
        _chain(count, BANK, np.nan_to_num(stated[:, 2]), steadiness.bank, _PHOTOS_KEPT),
        _chain(count, GROUND, *ground, np.minimum(ground_kept, _kept(0.5, ground[1]))),
        _chain(count, unknown.SLOPE_NORTH, 0, _SLOPE, np.minimum(np.exp(-moved_m / _SLOPE_M), _MOST_KEPT)),
        _chain(count, unknown.SLOPE_EAST, 0, _SLOPE, np.minimum(np.exp(-moved_m / _SLOPE_M), _MOST_KEPT)),
    ]
    return sparse.vstack([rows for rows, _ in chains], "csr"), np.concatenate(
        [wanted for _, wanted in chains]
    )


def _kept(step: float, sigma: float) -> float:
    return float(np.sqrt(1 - (step / sigma) ** 2))


def _chain(count: int, which: int, mean: Any, sigma: Any, kept: Any) -> tuple[Any, Floats]:
    """For one unknown, whose error keeps a share of the last view's. A view whose mean is NaN has no row."""
    mean, kept = np.broadcast_to(mean, count), np.append(0, np.broadcast_to(kept, count - 1))
    kept = np.where(np.isnan(np.roll(mean, 1)), 0, np.minimum(kept, 1 - 1e-7))
    weights = np.isfinite(mean) / (sigma * np.sqrt(1 - kept**2))
    rows = sparse.diags([weights, -(weights * kept)[1:]], [0, -1])
    return sparse.kron(rows, np.eye(1, len(UNKNOWNS), which), "csr"), rows @ np.nan_to_num(mean)
