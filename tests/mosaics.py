"""Made-up orthomosaics with red targets, and where GDAL itself puts those."""

import numpy as np
from scipy.spatial import KDTree

from benchmarks.positions import Errors
from skytile_ground.geometry.earth import Plane
from tests.swept import ground

TURN = np.radians(30)
GRIDS = {
    "projected": ("EPSG:32632", (0.05, 0, 424_000, 0, -0.05, 5_205_000)),
    "geographic": ("EPSG:4326", (5e-7, 0, 8.0, 0, -5e-7, 47.0)),
    "turned": (
        "EPSG:2263",
        (*(0.2 * np.array([np.cos(TURN), np.sin(TURN)])), 1e6, 0.2 * np.sin(TURN), -0.2 * np.cos(TURN), 2e5),
    ),
}


def scattered(size, apart=37, seed=0):
    """The middles of targets, so many that every seam cuts some."""
    grid = np.mgrid[12 : size[0] - 24 : apart, 12 : size[1] - 24 : apart].reshape(2, -1).T
    return grid + 2 * np.random.default_rng(seed).integers(0, 6, grid.shape)


def picture(size, targets):
    """In RGB."""
    pixels = np.tile(ground(), (size[1] // 2048 + 1, size[0] // 2048 + 1, 1))[: size[1], : size[0]].copy()
    for x, y in targets:
        pixels[y - 4 : y + 4, x - 4 : x + 4] = 255, 0, 0
    return pixels


def write_mosaic(path, pixels, grid="projected", corner=(0, 0), driver="GTiff", **more):
    import rasterio

    crs, (a, b, c, d, e, f) = GRIDS[grid]
    transform = rasterio.Affine(a, b, c + np.dot((a, b), corner), d, e, f + np.dot((d, e), corner))
    bands = np.moveaxis(np.atleast_3d(pixels), 2, 0)
    path.parent.mkdir(exist_ok=True)
    with rasterio.open(
        path, "w", driver, *bands.shape[:0:-1], len(bands), crs, transform, bands.dtype, **more
    ) as file:
        file.write(bands)
    return path


def write_chips(folder, pixels, grid="projected", side=300, step=300, suffix=".tif", **more):
    for y in range(0, len(pixels), step):
        for x in range(0, pixels.shape[1], step):
            write_mosaic(
                folder / f"{x}_{y}{suffix}", pixels[y : y + side, x : x + side], grid, (x, y), **more
            )
    return folder


def places(pixels, grid="projected"):
    """Latitude and longitude."""
    from rasterio.warp import transform

    crs, affine = GRIDS[grid]
    x, y = np.reshape(affine, (2, 3)) @ np.column_stack([pixels, np.ones(len(pixels))]).T
    return np.transpose(transform(crs, "EPSG:4326", x, y))[:, ::-1]


def misses_m(lat_lon, targets, grid="projected"):
    """Each against its nearest target, which must be no other's."""
    lat_lon, truth = np.array(lat_lon, float), places(targets, grid)
    plane = Plane(*truth[0])
    nearest = KDTree(plane.to_xy(*truth.T)).query(plane.to_xy(*lat_lon.T))[1]
    assert sorted(nearest) == list(range(len(targets)))
    return Errors.of(np.column_stack([lat_lon, lat_lon[:, 0]]), truth[nearest]).error_m
