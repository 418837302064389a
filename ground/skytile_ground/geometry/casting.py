"""Casts pixels onto the ground, and says how each error of the pose would move them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from skytile_edge.boxes import Floats, Ints
from skytile_edge.parallel_arrays import ParallelArrays
from skytile_ground.geometry import errors
from skytile_ground.geometry.cameras import Cameras
from skytile_ground.geometry.earth import metres_per_degree, wrapped
from skytile_ground.geometry.terrain import REACH_M, Terrain

if TYPE_CHECKING:  # it loads scipy, which a run may not need
    from skytile_ground.geometry.surface import Surface

MIN_DIP_DEG, MIN_HEIGHT_M = 5.0, 1.0
_MAX_SLOPE = 1 / np.tan(np.radians(MIN_DIP_DEG))


@dataclass(frozen=True, eq=False)
class Hits(ParallelArrays):
    """Where rays meet the ground. All is NaN for one that does not, or that is too near the horizon."""

    lat: Floats
    lon: Floats
    drop_m: Floats
    """From the camera's height."""
    slope: Floats
    """N × 2: metres east and north that the ray goes for each metre down."""
    effects: Floats
    """N × 2 × 9: metres east and north, for one standard deviation of each of `errors.PARAMETERS`."""
    relief_m: Floats
    """How far the target may be above or below the ground about it."""
    doubt_m: Floats
    """And that ground, from where it was taken to be."""
    pixel_m: Floats
    """The side of a square as large as the ground under one pixel."""

    @property
    def radius_m(self) -> Floats:
        lift = (self.slope * np.hypot(self.relief_m, self.doubt_m)[:, None])[:, :, None]
        effects = np.concatenate([self.effects, lift, np.eye(2) * self.pixel_m[:, None, None]], axis=2)
        return errors.radius_m(effects @ effects.swapaxes(1, 2))


def cast(
    cameras: Cameras,
    frame: Ints,
    pixels: Floats,
    ground: "Terrain | Surface | None",
    datum_m: Floats | float = 0.0,
) -> Hits:
    """With no `ground`, it is level with the take-off point. `datum_m` is each camera's error against it."""
    rays = cameras.rays(frame, pixels)
    down = np.where(rays[:, 2] > 0, rays[:, 2], np.nan)
    slope = rays[:, 1::-1] / down[:, None]
    run = np.hypot(slope[:, 0], slope[:, 1])
    slope[~(run <= _MAX_SLOPE)] = np.nan
    lat, lon = cameras.lat[frame], cameras.lon[frame]
    drop, cell_m = cameras.height_m[frame], None
    if isinstance(ground, Terrain):
        drop, closing = ground.meet(lat, lon, cameras.altitude_m[frame], slope)
        doubt_m, datum_m, cell_m = np.zeros_like(drop), datum_m / closing, ground.cell_m
    elif ground:
        drop, closing, doubt_m = ground.meet(lat, lon, drop, slope, REACH_M)
    else:
        doubt_m = errors.unseen_ground_m(drop, slope)
    drop = np.where((drop >= MIN_HEIGHT_M) & (drop * run <= REACH_M) & (run <= _MAX_SLOPE), drop, np.nan)
    offset = slope * drop[:, None]
    effects = _effects(cameras.axes[frame], slope, drop, down) * cameras.sigmas[frame][:, None]
    if ground:  # ground that falls away from the camera stretches every error along the ray
        along = slope / np.maximum(run, 0.3)[:, None]
        effects += (1 / closing - 1)[:, None, None] * along[:, :, None] * (along[:, None] @ effects)
    east_m, north_m = metres_per_degree(lat)
    return Hits(
        lat + offset[:, 1] / north_m,
        wrapped(lon + offset[:, 0] / east_m),
        drop,
        slope,
        effects,
        errors.relief_m(drop, cell_m),
        np.hypot(doubt_m, datum_m),
        drop / down**1.5 / cameras.lens[frame, 0],
    )


def _effects(axes: Floats, slope: Floats, drop: Floats, down: Floats) -> Floats:
    effects, offset = np.zeros((len(slope), 2, len(errors.PARAMETERS))), slope * drop[:, None]
    effects[:, 0, errors.EAST] = effects[:, 0, errors.EAST_BIAS] = 1
    effects[:, 1, errors.NORTH] = effects[:, 1, errors.NORTH_BIAS] = 1
    effects[:, :, errors.HEIGHT] = slope
    effects[:, :, errors.YAW] = offset[:, ::-1] * (1, -1)
    bearing = np.arctan2(axes[:, 1, 1], axes[:, 0, 1])  # of the picture's right side
    sin, cos = np.sin(bearing), np.cos(bearing)
    for parameter, way in ((errors.PITCH, (-cos, sin)), (errors.ROLL, (sin, cos))):
        along = slope[:, 0] * way[0] + slope[:, 1] * way[1]
        effects[:, :, parameter] = np.column_stack(way) * drop[:, None] + offset * along[:, None]
    effects[:, :, errors.FOCAL] = (axes[:, 1::-1, 0] - slope * axes[:, 2:, 0]) * (drop / down)[:, None]
    return effects
