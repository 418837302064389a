"""An object's position and radius, from its adjusted marks."""

from typing import NamedTuple

import numpy as np

from skytile_edge.boxes import Floats, Ints
from skytile_ground.alignment.marks import OWN, Marks, numbered, outer, sums
from skytile_ground.geometry import errors
from skytile_ground.geometry.earth import Plane
from skytile_ground.objects.clusters import Clusters

_MAX_SPELLS, _PATH_STEP_S = 6, 1.0
_LEVEL_SHARE = 0.04  # of the height: what aligned views may all have wrong of the ground's level


class Place(NamedTuple):
    lat: float
    lon: float
    radius_m: float
    path: tuple[tuple[float, ...], ...] = ()
    """Of one that moves: time, latitude and longitude."""


def standing(clusters: Clusters, spell: Ints, excess: float, plane: Plane, is_video: bool) -> list[Place]:
    """Marks of one `spell` have the same errors, and each further spell averages them down.

    What all frames share stays in the radius. So does what aligning them removed, since a flight that
    agrees with itself may still be wrong as a whole.
    """
    marks, label = clusters.marks, clusters.label
    xyz, doubt = clusters.estimates()
    mean, spell = marks.means(label), numbered(label, spell)
    weight = 1 / marks.variance
    weight /= sums(label, weight)[label]
    left = np.bincount(label[np.unique(spell, return_index=True)[1]], sums(spell, weight) ** 2)
    own = excess**2 * marks.covariance(OWN) + marks.noise_m[:, None, None] ** 2 * np.eye(2)
    # In a video, what looks like ground at another height may be an object that moves along the lane.
    height_m = xyz[label, 2] * ((marks.relief_m / marks.rise_m) ** 2 if is_video else 1)
    own += outer(marks.xy - xyz[label, :2] - marks.slope * height_m[:, None])
    covariance = np.maximum(left, 1 / _MAX_SPELLS)[:, None, None] * sums(label, own, weight)
    height_variance = doubt[:, 2, 2] + np.minimum(mean.doubt_m, _LEVEL_SHARE * mean.drop_m) ** 2
    covariance += mean.covariance(errors.SHARED) + outer(mean.slope) * height_variance[:, None, None]
    lat_lon, radius_m = plane.to_lat_lon(xyz[:, :2]).round(7), errors.radius_m(covariance).round(2)
    return [Place(*row) for row in np.column_stack([lat_lon, radius_m]).tolist()]


def moving(sightings: Marks, t: Floats, last_xy: Floats, excess: float, plane: Plane) -> Place:
    step, last = numbered((t // _PATH_STEP_S).astype(int)), sightings[[t.argmax()]]
    means = sums(step, np.column_stack([t, sightings.xy])) / np.bincount(step)[:, None]
    between = means[(means[:, 0] > t.min()) & (means[:, 0] < t.max())]
    points = np.vstack([[t.min(), *sightings.xy[t.argmin()]], between, [t.max(), *last_xy]])
    path = np.column_stack([points[:, 0].round(3), plane.to_lat_lon(points[:, 1:]).round(7)]).tolist()
    covariance = last.covariance(excess**2) + outer(last.slope * last.rise_m) + last.noise_m**2 * np.eye(2)
    radius_m = round(float(errors.radius_m(covariance)[0]), 2)
    return Place(path[-1][1], path[-1][2], radius_m, tuple(map(tuple, path)))
