"""From a thermal camera's picture, in whatever palette, to one plane of heat. It may be black-hot."""

from functools import cache

import cv2
import numpy as np

from skytile_edge.boxes import Floats, Image
from skytile_edge.errors import InputError

_PUBLISHED = (
    *(cv2.COLORMAP_INFERNO, cv2.COLORMAP_MAGMA, cv2.COLORMAP_PLASMA, cv2.COLORMAP_VIRIDIS, cv2.COLORMAP_HOT),
    *(cv2.COLORMAP_JET, cv2.COLORMAP_TURBO, cv2.COLORMAP_RAINBOW, cv2.COLORMAP_HSV, cv2.COLORMAP_PARULA),
)
_SKETCHED = (
    "000000 20008c 91009d ce2c7a ee6408 fca000 ffdc28 ffffff",  # ironbow
    "000000 00008c 0050f0 3cc8ff 6e6e6e f09600 ffe628 ffffff",  # arctic
    "000000 c800c8 0000c8 00e6e6 007800 e6e600 c80000 ffffff",  # rainbow, with high contrast
    "000040 0050dc 00aa50 dcdc00 ff7800 ff1e50 ffffff",  # rainbow
    "000000 00ff00",  # green-hot
)
"""Makers do not publish theirs, and no two agree. These are some colours along each kind, in RGB."""
_SAMPLED, _BITS, _DARK_LEVEL = 24, 5, 30
_GREY_SHARE, _GREY_LEVELS, _BLANK_LEVELS = 0.8, 3, 2.0
_FIT, _VIVID, _CLOSE_FIT, _TINTED = 0.22, 90, 10.0, 20
_LUMA = np.array([0.114, 0.587, 0.299])


def heat_of(bgr: Image, is_damaged: bool = False, name: str = "") -> Image:
    """Raises InputError for an ordinary colour photo. A damaged frame may have any colour, and passes."""
    sample = _sample(bgr)
    saturation = np.ptp(sample, axis=1)
    if (saturation <= _GREY_LEVELS).mean() < _GREY_SHARE:
        colours = sample.astype(np.float32)
        if (palette := _palette_of(colours, float(np.median(saturation)))) is not None:
            return _unmapped(bgr, palette)
        if not is_damaged and colours.std(axis=0).max() > _BLANK_LEVELS:
            raise InputError(
                f"{name or 'The picture'} is an ordinary colour photo, and this detector is for thermal. "
                "For colour, use builtin:colour. If it is thermal, set the camera's palette to white-hot."
            )
    return np.asarray(cv2.extractChannel(bgr, 2), np.uint8)  # some cameras paint the hottest greys red


def is_thermal(bgr: Image) -> bool:
    """In a palette, or grey all over. Snow with one red jacket on it is not."""
    sample = _sample(bgr)
    if _palette_of(sample.astype(np.float32), float(np.median(np.ptp(sample, axis=1)))) is not None:
        return True
    blue, green, red = cv2.split(bgr)
    return bool(max(cv2.absdiff(blue, green).max(), cv2.absdiff(red, green).max()) <= _TINTED)


def is_dark(bgr: Image) -> bool:
    """As a colour camera's is at night. A thermal camera spreads whatever it sees over its levels."""
    return bool(np.percentile(_sample(bgr).max(axis=1), 90) < _DARK_LEVEL)


def is_blank(image: Image) -> bool:
    """As in a cloud, or with the lens covered. It takes BGR, or one plane."""
    return bool(_sample(image).std(axis=0).max() <= _BLANK_LEVELS)


def _sample(image: Image) -> Image:
    small = cv2.resize(image, (_SAMPLED,) * 2, interpolation=cv2.INTER_NEAREST)
    return np.asarray(small, np.uint8).reshape(_SAMPLED**2, -1)


@cache
def _palettes() -> Floats:
    """Palettes × 256 × BGR."""
    levels = np.arange(256, dtype=np.uint8)
    palettes = [cv2.applyColorMap(levels, each).reshape(256, 3) for each in _PUBLISHED]
    for sketch in _SKETCHED:
        stops = np.array([list(bytes.fromhex(each))[::-1] for each in sketch.split()])
        at = np.linspace(0, 255, len(stops))
        palettes.append(np.column_stack([np.interp(levels, at, channel) for channel in stops.T]))
    return np.array(palettes, np.float32)


def _palette_of(colours: Floats, saturation: float) -> int | None:
    """Real ground is dull, and lies far from every palette."""
    coarse = _palettes()[:, 1::3]
    squared = _squared_distances(coarse.reshape(-1, 3), colours[::5]).reshape(*coarse.shape[:2], -1)
    distances = np.sqrt(squared.min(axis=1).clip(0))
    misfit = np.sort(distances)[:, int(0.7 * distances.shape[1])]
    best = int(misfit.argmin())
    is_close = saturation >= _TINTED and misfit[best] <= _CLOSE_FIT  # a cold scene, at the dark end
    return best if is_close or (saturation >= _VIVID and misfit[best] <= _FIT * saturation) else None


def _unmapped(bgr: Image, palette: int) -> Image:
    if (np.diff(_palettes()[palette, ::8] @ _LUMA) > 0).all():  # JPEG keeps brightness finer than colour
        return np.asarray(cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY), np.uint8)
    packed = cv2.cvtColor(bgr, cv2.COLOR_BGR2BGR555).view(np.uint16)[..., 0]
    return _levels(palette).take(packed)


@cache
def _levels(palette: int) -> Image:
    """The nearest level of the palette, for each colour of 15 bits."""
    red, green, blue = np.indices((1 << _BITS,) * 3).reshape(3, -1)
    colours = (np.column_stack([blue, green, red]) + 0.5).astype(np.float32) * (256 >> _BITS)
    return _squared_distances(colours, _palettes()[palette]).argmin(axis=1).astype(np.uint8)


def _squared_distances(first: Floats, second: Floats) -> Floats:
    squared = first @ (-2 * second.T)
    squared += (first**2).sum(axis=1)[:, None]
    return np.add(squared, (second**2).sum(axis=1), out=squared)
