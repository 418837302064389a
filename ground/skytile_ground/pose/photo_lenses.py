"""A photo's lens, from the best that its tags say of it."""

import math
import re
from collections.abc import Iterator

from skytile_edge.pose import Lens
from skytile_edge.sizes import Size
from skytile_ground.pose import makers
from skytile_ground.pose.lenses import agrees, focal_px, is_prime, pinhole, scaled, zoomed
from skytile_ground.pose.tags import Tags, text

_UNIT_MM = {2: 25.4, 3: 10.0, 4: 1.0, 5: 0.001}  # by EXIF's FocalPlaneResolutionUnit
_LARGEST_PIXEL_MM = 0.03  # FLIR puts a sensor's size where its resolution belongs
_FISHEYE_35MM = 10


def zoom_of(tags: Tags) -> float:
    return max(tags.number("DigitalZoomRatio") or 1, 1)


def is_pinhole(tags: Tags) -> bool:
    """Neither a fisheye's picture nor a panorama."""
    is_fisheye = text(tags.get("Camera:ModelType")).lower() == "fisheye"
    is_fisheye |= 0 < (tags.number("FocalLengthIn35mmFilm") or 0) < _FISHEYE_35MM
    return not is_fisheye and text(tags.get("GPano:ProjectionType")).lower() in ("", "rectilinear")


def stated_lens(tags: Tags, size: Size) -> Lens | None:
    """For the picture as it is stored. The 35 mm figure is rough, but it outlasts a change of size."""
    zoom, nominal = zoom_of(tags), None
    if focal_35mm := tags.number("FocalLengthIn35mmFilm"):
        if not is_prime(focal_35mm) and is_prime(focal_35mm / zoom):
            focal_35mm /= zoom
        aspect = 1.5 if re.search(makers.THREE_BY_TWO, f"{tags.make} {tags.model}", re.I) else None
        nominal = pinhole(focal_px(focal_35mm, size, aspect), size)
    measured = (*_djis(tags, size, nominal), *_skydios(tags, size), *_of_the_focal_plane(tags, size))
    plausible = (each for each in measured if each.fx > 0 and (not nominal or agrees(each, nominal)))
    lens = next(plausible, nominal)
    return zoomed(lens, zoom, size) if lens else None


def thermal_lens(tags: Tags, size: Size) -> Lens | None:
    focal_mm = tags.number("FocalLength")
    is_tau = size in makers.TAU_SIZES and re.search(makers.FLIR_TAU, f"{tags.make} {tags.model}", re.I)
    if focal_mm and is_tau:
        return pinhole(focal_mm / makers.TAU_PIXEL_MM * zoom_of(tags), size)
    return None


def _scales(tags: Tags, size: Size, full_width: float | None) -> list[float]:
    """Lens data is in pixels of the full size, which may be gone. The likeliest comes first."""
    return [size[0] / width for width in (full_width, tags.number("ExifImageWidth"), size[0]) if width]


def _djis(tags: Tags, size: Size, nominal: Lens | None) -> Iterator[Lens]:
    dewarp = None if tags.number("drone-dji:DewarpFlag") else tags.numbers("drone-dji:DewarpData", 9)
    if not (focal := dewarp[0] if dewarp else tags.number("drone-dji:CalibratedFocalLength")):
        return
    scales = _scales(tags, size, 2 * (tags.number("drone-dji:CalibratedOpticalCenterX") or 0))
    for scale in [*scales, nominal.fx / focal] if nominal else scales:
        fx, fy, dx, dy = (each * scale for each in (dewarp[:4] if dewarp else (focal, focal, 0, 0)))
        yield Lens(fx, fy, size[0] / 2 + dx, size[1] / 2 + dy, tuple(dewarp[4:]) if dewarp else ())


def _skydios(tags: Tags, size: Size) -> Iterator[Lens]:
    names = "drone-skydio:CalibratedFocalLength", "drone-skydio:CalibratedOpticalCenter"
    fx, fy, cx, cy = (tags.number(f"{name}/{axis}") for name in names for axis in "XY")
    if not (fx and fy and cx and cy):
        return
    is_raw = text(tags.get("drone-skydio:PhotoDewarpResult")) == "PHOTO_DEWARP_NONE"
    radial = tags.numbers("drone-skydio:DewarpData", 3) if is_raw else None
    lens = Lens(fx, fy, cx, cy, (*radial[:2], 0, 0, radial[2]) if radial else ())
    # The centre tells of the size that was calibrated, and so whether it is this camera's at all.
    for scale in [*_scales(tags, size, None), size[0] / 2 / cx]:
        if math.dist((cx * scale, cy * scale), (size[0] / 2, size[1] / 2)) < 0.02 * size[0]:
            yield scaled(lens, scale, scale)


def _of_the_focal_plane(tags: Tags, size: Size) -> Iterator[Lens]:
    """Pix4D's calibration, in millimetres; or else EXIF's focal length."""
    unit_mm = _UNIT_MM.get(int(tags.number("FocalPlaneResolutionUnit") or 2), math.inf)
    per_mm = (tags.number("FocalPlaneXResolution") or 0) / unit_mm
    if per_mm * _LARGEST_PIXEL_MM < 1:
        return
    calibrated_mm = tags.number("Camera:PerspectiveFocalLength")
    centre = tags.numbers("Camera:PrincipalPoint", 2)
    k1, k2, k3, p1, p2 = tags.numbers("Camera:PerspectiveDistortion", 5) or (0,) * 5
    if text(tags.get("Camera:PerspectiveFocalLengthUnits")) != "mm" and calibrated_mm:
        calibrated_mm /= per_mm
    for scale in _scales(tags, size, None):
        px = per_mm * scale
        if calibrated_mm and centre and math.dist([2 * px * each for each in centre], size) < 0.2 * size[0]:
            bend = (k1, k2, p1, p2, k3) if k1 else ()
            yield Lens(calibrated_mm * px, calibrated_mm * px, centre[0] * px, centre[1] * px, bend)
        if focal_mm := tags.number("FocalLength"):
            yield pinhole(focal_mm * px, size)
