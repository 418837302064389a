"""Opens rasters through GDAL, from this machine's own disks alone."""

import warnings
from functools import cache
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from numpy.typing import ArrayLike

from skytile_edge.boxes import Floats
from skytile_edge.errors import InputError, gist
from skytile_edge.libraries import library
from skytile_edge.warps import warped

WGS_84, _GEOCENTRIC = "EPSG:4326", "EPSG:4978"
_HEADER_BYTES, _VRT_SOURCES = 4096, ("sourcefilename", "sourcedataset")
_ONLINE = {
    *("DAAS", "EEDA", "EEDAI", "GTI", "HTTP", "KMLSUPEROVERLAY", "NGW", "OGCAPI", "PLMOSAIC", "PLSCENES"),
    *("PostGISRaster", "STACIT", "STACTA", "WCS", "WMS", "WMTS"),
}


def open_raster(path: Path, depth: int = 3) -> Any:
    """A rasterio dataset. `depth` is how many times a VRT may name another."""
    rasterio = library("rasterio")
    try:
        for part in _parts(path):
            if not depth or not part.is_file():
                raise InputError(f"{path} names {part}, which is not a file on this machine.")
            open_raster(part, depth - 1).close()
        with warnings.catch_warnings(), rasterio.Env():
            warnings.simplefilter("ignore")  # that it has no CRS, which the caller says
            return rasterio.io.DatasetReader(str(path.absolute()), driver=_offline_drivers())
    except (rasterio.errors.RasterioError, OSError, ElementTree.ParseError) as error:
        raise InputError(f"{path} is not a raster that can be read ({gist(error)}).") from None


def _parts(path: Path) -> set[Path]:
    """The files that a VRT is made of. GDAL would fetch any that is an address."""
    with path.open("rb") as file:
        if b"<VRTDataset" not in file.read(_HEADER_BYTES):
            return set()
    sources = [each for each in ElementTree.parse(path).iter() if each.tag.lower() in _VRT_SOURCES]
    return {
        Path(path.parent if each.get("relativeToVRT") == "1" else "", each.text or "") for each in sources
    }


def is_on_earth(file: Any) -> bool:
    has_crs = file.crs and (file.crs.is_geographic or file.crs.is_projected)
    return bool(has_crs and not file.transform.is_identity and file.transform.determinant)


def corners_of(matrix: Floats, size: tuple[float, float]) -> Floats:
    """Clockwise in the picture, from its top left."""
    return warped(np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * size, matrix)


def reprojected(source: Any, target: Any, x: ArrayLike, y: ArrayLike) -> tuple[Floats, Floats]:
    """From one CRS to another. Longitude is x."""
    xs, ys = library("rasterio.warp").transform(source, target, np.ravel(x).tolist(), np.ravel(y).tolist())
    return np.array(xs), np.array(ys)


def metres_between(crs: Any, starts: Floats, ends: Floats) -> Floats:
    """On the ground, for points that lie near each other. Few projections have metres that are true."""
    points = np.vstack([starts, ends])
    around_the_centre = library("rasterio.warp").transform(
        crs, _GEOCENTRIC, *points.T.tolist(), [0] * len(points)
    )
    start, end = np.split(np.transpose(around_the_centre), 2)
    return np.linalg.norm(end - start, axis=1)


@cache
def _offline_drivers() -> list[str]:
    with library("rasterio").Env() as gdal:
        return [name for name in gdal.drivers() if name not in _ONLINE]
