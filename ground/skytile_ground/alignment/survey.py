"""A run's frames over the ground: where each one looks, and which of them overlap."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from skytile_edge.boxes import Bools, Floats, Ints
from skytile_edge.pose import Pose
from skytile_ground.geometry.cameras import Cameras
from skytile_ground.geometry.casting import Hits, cast
from skytile_ground.geometry.earth import Plane
from skytile_ground.geometry.surface import Surface
from skytile_ground.geometry.terrain import Terrain

_PROBES = np.array([(x, y) for y in (1, 3, 5) for x in (1, 3, 5)]) / 6
_PROBES_TO_EDGE, _LEAP_WIDTHS = 1.6, 0.3
_NEAREST, _ALWAYS, _SECTORS, _OVERLAP = 32, 2, 6, 0.85
_RAYS_AT_ONCE = 200_000
_LOW_M, USUAL_HEIGHT_M = 25.0, 45.0


@dataclass(eq=False)
class Survey:
    poses: list[Pose | None]
    sizes: Ints
    terrain: Terrain | None
    datum_m: Floats | float = 0.0
    """The error of each frame's level: against the terrain, or against the other flights."""
    surface: Surface | None = None
    """With no terrain: the ground, where overlapping frames have shown it."""

    @cached_property
    def cameras(self) -> Cameras:
        return Cameras.of(self.poses)

    @cached_property
    def plane(self) -> Plane:
        """About a frame from the middle of the flight."""
        (known,) = np.nonzero(np.isfinite(self.cameras.lat))
        middle = known[len(known) // 2]
        return Plane(float(self.cameras.lat[middle]), float(self.cameras.lon[middle]))

    @property
    def is_aimed(self) -> bool:
        return bool(np.isfinite(self.cameras.lat).any())

    def cast(self, frame: Ints, pixels: Floats) -> Hits:
        datum_m = np.broadcast_to(self.datum_m, len(self.poses))[frame]
        return cast(self.cameras, frame, pixels, self.terrain or self.surface, datum_m)

    def raised(self, lift_m: Floats) -> "Survey":
        """With each camera so much higher."""
        if not lift_m.any():
            return self
        name, poses = "altitude_m" if self.terrain else "height_m", list(self.poses)
        for at, (pose, by_m) in enumerate(zip(poses, lift_m.tolist(), strict=True)):
            if pose and by_m and (level_m := getattr(pose, name)) is not None:
                poses[at] = replace(pose, **{name: level_m + by_m})
        return replace(self, poses=poses)

    @cached_property
    def lowered(self) -> "Survey | None":
        """What a flight that stays low by its own account may be: one from a ridge, out over the valley."""
        heights_m = self.cameras.height_m[np.isfinite(self.cameras.height_m)]
        if self.terrain or not len(heights_m) or np.percentile(heights_m, 90) >= _LOW_M:
            return None
        return self.raised(np.full(len(self.poses), USUAL_HEIGHT_M - np.median(heights_m)))

    @property
    def top_m(self) -> Floats:
        """Each camera's height, on the scale that the ground's is on."""
        return self.cameras.altitude_m if self.terrain else self.cameras.height_m

    @cached_property
    def probes(self) -> Floats:
        """The same nine places of each frame, on the map: frames × 9 × 2."""
        xy, frames = [], np.arange(len(self.poses))
        for part in np.array_split(frames, len(frames) * len(_PROBES) // _RAYS_AT_ONCE + 1):
            hits = self.cast(part.repeat(len(_PROBES)), (self.sizes[part, None] * _PROBES).reshape(-1, 2))
            xy.append(self.plane.to_xy(hits.lat, hits.lon).reshape(len(part), len(_PROBES), 2))
        return np.concatenate(xy)

    @cached_property
    def footprints(self) -> Floats:
        """Each as a circle: its centre and radius. NaN for a frame that shows no ground."""
        centre = _mean(self.probes)
        spread = np.sqrt(_mean(((self.probes - centre[:, None]) ** 2).sum(axis=2)))
        return np.column_stack([centre, _PROBES_TO_EDGE * np.maximum(spread, 0.1)])

    @property
    def shows_ground(self) -> Bools:
        return np.isfinite(self.footprints[:, 0])

    def steps(self, frames: Ints, unknown: float = 1.0) -> Floats:
        """How far the picture moves from each of these frames to the next, in its footprint's widths."""
        moved = _mean(np.linalg.norm(np.diff(self.probes[frames], axis=0), axis=2))
        return np.nan_to_num(moved / (2 * self.footprints[frames[1:], 2]), nan=unknown)

    def leaps(self) -> Ints:
        """For each frame: how often, up to it, the picture has moved too far at once for a tracker."""
        shown, leaps = np.flatnonzero(self.shows_ground), np.zeros(len(self.poses), int)
        leaps[shown[1:]] = self.steps(shown) > _LEAP_WIDTHS
        return leaps.cumsum()

    def moments(self, frames: Ints, t: Floats, widths: float, seconds: float) -> Ints:
        """Numbers these frames so that a new number starts once the picture has moved or aged so much."""
        numbers, first = np.zeros(len(frames), int), 0
        probes = self.probes[frames] @ (1, 1j)
        limits = 2 * widths * self.footprints[frames, 2]
        for at in range(1, len(frames)):
            moved = [step for step in np.abs(probes[at] - probes[first]).tolist() if not math.isnan(step)]
            is_near = len(moved) > 0 and sum(moved) / len(moved) <= limits[first]
            if not is_near or abs(t[frames[at]] - t[frames[first]]) > seconds:
                first, numbers[at] = at, 1
        return numbers.cumsum()

    def overlaps(self, frames: Ints, apart: float = 0.0) -> Ints:
        """Pairs of places in `frames`. Each has its nearest, and the nearest in every direction.

        Those within `apart` times its footprint's radius are passed over.
        """
        shown = np.flatnonzero(self.shows_ground[frames])
        centre, radius = self.footprints[frames[shown], :2], self.footprints[frames[shown], 2]
        if len(shown) < 2:
            return np.zeros((0, 2), int)
        distance, other = KDTree(centre).query(centre, min(_NEAREST + 1, len(shown)))
        own, rank = np.indices(other.shape)
        bearing = np.angle((centre[other] - centre[own]) @ (1, 1j))
        sector = np.where(rank <= _ALWAYS, -1 - rank, (bearing / (2 * np.pi) * _SECTORS) % _SECTORS // 1)
        is_near = (distance < _OVERLAP * (radius[own] + radius[other])) & (own != other)
        is_near &= distance >= apart * radius[own]
        own, other, sector = own[is_near], other[is_near], sector[is_near]
        first = np.unique(own * 4 * _SECTORS + sector, return_index=True)[1]
        return shown[np.unique(np.sort(np.column_stack([own, other])[first], axis=1), axis=0)]


def _mean(values: Floats) -> Floats:
    """Along the second axis, of those that are known."""
    count = np.isfinite(values).sum(axis=1)
    return np.nansum(values, axis=1) / np.where(count, count, np.nan)
