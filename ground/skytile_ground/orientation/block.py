"""A block, as photogrammetry calls it: one camera's overlapping views, and the ties between them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from skytile_edge.boxes import Floats, Ints
from skytile_edge.pose import Pose
from skytile_ground.alignment.features import Matches
from skytile_ground.geometry import rotations
from skytile_ground.geometry.cameras import Cameras
from skytile_ground.geometry.earth import Plane

UNKNOWNS = NORTH, EAST, UP, YAW, PITCH, BANK, GROUND, SLOPE_NORTH, SLOPE_EAST = range(9)
"""Of a view: its GPS's error; its angles, in radians; and the ground's plane under it."""
PLACE, ANGLES, SLOPES = slice(NORTH, YAW), slice(YAW, GROUND), slice(SLOPE_NORTH, None)
_GIMBAL_ORDER = "ZXY"  # unlike yaw, pitch and roll, these stay apart when the camera looks straight down
LOWEST_M = 0.5


class LensError(NamedTuple):
    """How a block's true lens differs from the one that its poses state."""

    zoom: float = 1.0
    bend: float = 0.0
    """Above 0 for a barrel. Left out, it would curve a straight flight into a dome."""

    def straightened(self, flat: Floats) -> Floats:
        return flat * (1 + self.bend * (flat**2).sum(axis=-1, keepdims=True)) / self.zoom

    def distortion(self, farthest: float) -> tuple[float, ...]:
        """The same in OpenCV's terms, a little beyond so many stated focal lengths from the axis."""
        seen = np.linspace(0.05, 1.1, 20)[:, None] * farthest
        true = self.straightened(seen)
        k1, k2 = (
            np.linalg.lstsq(true ** np.array([3, 5]), seen / self.zoom - true, rcond=None)[0].ravel().tolist()
        )
        return k1, k2, 0.0, 0.0, 0.0


@dataclass(frozen=True, eq=False)
class Block:
    poses: Sequence[Pose]
    """Each has a place, a lens, and a height or an altitude."""
    t: Floats | None
    """None for photos."""
    width_px: int
    matches: Matches
    """By views, of those that share some ground."""

    @cached_property
    def has_heights(self) -> bool:
        """Without them, nothing says how far below its altitudes the ground lies."""
        return all(pose.height_m is not None for pose in self.poses)

    @cached_property
    def plane(self) -> Plane:
        return Plane(*self.poses[0].place or (0, 0))

    @cached_property
    def places(self) -> Floats:
        return self.places_of(self.poses)

    def places_of(self, poses: Sequence[Pose]) -> Floats:
        """Metres north, east and up."""
        lat, lon = np.array([pose.place for pose in poses], float).T
        top_m = np.array([pose.height_m if self.has_heights else pose.altitude_m for pose in poses], float)
        return np.column_stack([self.plane.to_xy(lat, lon)[:, ::-1], top_m])

    @cached_property
    def pairs(self) -> Ints:
        return np.array(list(self.matches), int).reshape(-1, 2)

    @cached_property
    def pair_of(self) -> Ints:
        """By tie."""
        return np.arange(len(self.pairs)).repeat([each.shape[1] for each in self.matches.values()])

    @cached_property
    def views(self) -> Ints:
        """2 × ties."""
        return self.pairs[self.pair_of].T

    @cached_property
    def seen(self) -> Floats:
        """2 × ties × 2: right and down from the optical axis, in focal lengths."""
        pixels = np.concatenate(list(self.matches.values()), axis=1)
        return np.array([off_axis(self.poses, *each) for each in zip(self.views, pixels, strict=True)])

    @cached_property
    def focal_widths(self) -> Floats:
        return np.array([pose.lens.fx if pose.lens else np.nan for pose in self.poses]) / self.width_px

    @cached_property
    def stated(self) -> Floats:
        """Each view's angles as its pose has them, and NaN where it has none."""
        angles = np.radians(np.array([(pose.yaw_deg, pose.pitch_deg, None) for pose in self.poses], float))
        for at, pose in enumerate(self.poses):
            if pose.yaw_deg is not None and pose.pitch_deg is not None:
                axes = rotations.matrix(pose.yaw_deg, pose.pitch_deg, _lean_deg(pose))
                yaw, bank, up = Rotation.from_matrix(axes).as_euler(_GIMBAL_ORDER)
                angles[at] = yaw, -up, bank
        return angles

    def misses(self, unknowns: Floats, lens: LensError, ours: Floats, theirs: Floats) -> Floats:
        """Ties × 2, in the frame's widths: how far from its match each point falls, by way of the ground.

        `ours` and `theirs` are added to the unknowns of a tie's views.
        """
        (a, b), first, second = self.views, unknowns + ours, unknowns + theirs
        start, end = self.places + first[:, PLACE], self.places + second[:, PLACE]
        rays = rays_of(axes_of(first[:, ANGLES])[a], lens.straightened(self.seen[0]))
        sights = seen_from(rays, first[a], start[a], end[b])
        ahead, *across = np.einsum("nij,ni->jn", axes_of(second[:, ANGLES])[b], sights)
        flat = np.column_stack(across) / np.maximum(ahead, 0.1)[:, None]
        stretch = np.maximum(1 + 2 * lens.bend * (self.seen**2).sum(axis=2).mean(axis=0), 0.3) / lens.zoom
        return (flat - lens.straightened(self.seen[1])) * (self.focal_widths[b] / stretch)[:, None]


def axes_of(angles: Floats) -> Floats:
    """From rows of yaw, pitch and bank."""
    return Rotation.from_euler(_GIMBAL_ORDER, angles[:, [0, 2, 1]] * (1, 1, -1)).as_matrix()


def rays_of(axes: Floats, flat: Floats) -> Floats:
    return axes[..., 0] + axes[..., 1] * flat[..., :1] + axes[..., 2] * flat[..., 1:]


def seen_from(rays: Floats, unknowns: Floats, start: Floats, end: Floats) -> Floats:
    """The direction from `end` to where rays from `start` meet its ground. It holds up to the horizon."""
    drop_m = np.maximum(start[:, UP] - unknowns[:, GROUND], LOWEST_M)
    nearness = (rays[:, 2] + (rays[:, :2] * unknowns[:, SLOPES]).sum(axis=1)) / drop_m
    return rays + nearness[:, None] * (start - end) * (1, 1, -1)


def off_axis(poses: Sequence[Pose], view: Ints, pixels: Floats) -> Floats:
    """Without the lens's distortion, and as the sensor had it before a viewer turned the picture."""
    level = [replace(pose, yaw_deg=0, pitch_deg=0, roll_deg=turn_deg(pose)) for pose in poses]
    return Cameras.of(level).rays(view, pixels)[:, 1:]


def turn_deg(pose: Pose) -> float:
    """The whole quarter turns of a photo that stands on its side."""
    return 90.0 * round((pose.roll_deg or 0) / 90)


def _lean_deg(pose: Pose) -> float:
    return (pose.roll_deg or 0) - turn_deg(pose)
