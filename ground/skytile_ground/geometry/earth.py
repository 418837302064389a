"""Metres east and north, and degrees on WGS 84."""

from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from skytile_edge.boxes import Floats

_RADIUS_M, _ECCENTRICITY_2 = 6_378_137.0, 6.69437999014e-3
_Degrees = TypeVar("_Degrees", float, Floats)


def metres_per_degree(lat: ArrayLike) -> tuple[Floats, Floats]:
    """East, and north."""
    sin_2 = np.sin(np.radians(lat)) ** 2
    w_2 = 1 - _ECCENTRICITY_2 * sin_2
    across = _RADIUS_M * np.pi / 180 / np.sqrt(w_2)
    return across * np.sqrt(1 - sin_2), across * (1 - _ECCENTRICITY_2) / w_2


def wrapped(degrees: _Degrees) -> _Degrees:
    """From -180 up to 180."""
    return (degrees + 180) % 360 - 180


def compass(degrees: float | None) -> float | None:
    """From 0 up to 360, if it is known."""
    return None if degrees is None else degrees % 360


@dataclass(frozen=True)
class Plane:
    """A flat map about one place. North is up everywhere on it, and it goes across 180° with no seam."""

    lat: float
    lon: float

    def to_xy(self, lat: ArrayLike, lon: ArrayLike) -> Floats:
        east, north = metres_per_degree(self.lat)
        return np.stack([wrapped(np.subtract(lon, self.lon)) * east, np.subtract(lat, self.lat) * north], -1)

    def to_lon_lat(self, xy: Floats) -> Floats:
        """Longitude may pass 180."""
        return xy / metres_per_degree(self.lat) + (self.lon, self.lat)

    def to_lat_lon(self, xy: Floats) -> Floats:
        lon, lat = self.to_lon_lat(xy).T
        return np.stack([lat, wrapped(lon)], -1)
