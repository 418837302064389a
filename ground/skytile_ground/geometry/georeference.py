"""From the pixels of a mosaic's grid to places on the Earth."""

import time

import numpy as np

from skytile_edge.boxes import Floats
from skytile_edge.detections import Detections, Found, with_step
from skytile_edge.formats.runlog import MosaicGrid, matrix_of
from skytile_edge.frame import Frame
from skytile_edge.libraries import library
from skytile_edge.polygons import CORNERS, is_oriented, upright_corners
from skytile_edge.sources.rasters import WGS_84, metres_between, reprojected
from skytile_edge.warps import warped
from skytile_ground.geometry import errors
from skytile_ground.geometry.earth import wrapped


class Georeference:
    """It is a run's locator too. A mosaic does not say how true it is, so it is held to be as its GPS was."""

    def __init__(self, grid: MosaicGrid, gps_error_m: float | None = None) -> None:
        self._crs, self._to_crs = library("rasterio.crs").CRS.from_wkt(grid.crs), matrix_of(grid.to_crs)
        variance = (gps_error_m or errors.GPS_M) ** 2 + grid.own_px_m**2
        self.radius_m = round(float(errors.radius_m(variance * np.eye(2)[None])[0]), 2)
        self.warnings: list[str] = []

    def lon_lat(self, pixels: Floats) -> Floats:
        lon, lat = reprojected(self._crs, WGS_84, *warped(pixels, self._to_crs).T)
        return np.column_stack([wrapped(lon), lat])

    def pixel_of(self, lat: float, lon: float) -> Floats:
        place = np.column_stack(reprojected(WGS_84, self._crs, np.array([lon]), np.array([lat])))
        return warped(place, np.linalg.inv(self._to_crs))[0]

    def of_boxes(self, rows: Floats) -> tuple[Floats, Floats]:
        """Each one's latitude, longitude and radius; and its length and width in metres."""
        if not len(rows):
            return np.zeros((0, 3)), np.zeros((0, 2))
        corners = (rows[:, CORNERS] if is_oriented(rows) else upright_corners(rows[:, :4])).reshape(-1, 4, 2)
        a, b, c = (warped(corners[:, at], self._to_crs) for at in range(3))
        sides_m = metres_between(self._crs, np.vstack([a, b]), np.vstack([b, c])).reshape(2, -1).T
        places = self.lon_lat(corners.mean(axis=1))[:, ::-1]
        return np.column_stack([places, np.full(len(rows), self.radius_m)]), -np.sort(-sides_m, axis=1)

    def __call__(self, frame: Frame, found: Found | None) -> Found | None:
        if not isinstance(found, Detections) or not frame.chip:
            return found
        start = time.perf_counter()
        ground, size_m = self.of_boxes(in_grid(found.rows_with_corners, np.array(frame.chip.window[:2])))
        return with_step(found.with_columns(ground=ground, size_m=size_m.round(3)), "locate", start)


def in_grid(rows: Floats, origins: Floats) -> Floats:
    """From the pixels of chips whose top left corners are there."""
    moved = rows.copy()
    moved[:, :4] += np.tile(origins, 2)
    if is_oriented(rows):
        moved[:, CORNERS] += np.tile(origins, 4)
    return moved
