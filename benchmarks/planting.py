"""Patches of clothing colours, painted on real ground as a camera would show them in sun and in shade."""

from typing import Any, NamedTuple

import cv2
import numpy as np

from skytile_edge.boxes import Floats, Image

BRIGHT = {
    "red": (190, 35, 40),
    "orange": (235, 115, 35),
    "yellow": (230, 200, 50),
    "blue": (40, 80, 170),
    "light blue": (90, 160, 210),
    "turquoise": (40, 160, 165),
    "pink": (225, 110, 160),
    "purple": (115, 60, 150),
    "burgundy": (125, 35, 55),
}
DULL = {
    "white": (235, 235, 235),
    "black": (30, 30, 32),
    "navy": (35, 45, 85),
    "grey": (125, 125, 128),
    "khaki": (165, 145, 105),
    "olive": (90, 95, 50),
}
"""In RGB, as they look in the sun."""
_SHADE = np.array([0.24, 0.18, 0.15])
"""The share of the sun's light, in BGR: the sky's is blue."""
_GAMMA, _APART = 2.2, 8


class Patch(NamedTuple):
    colour: str
    is_shaded: bool
    xyxy: Floats


def planted(
    ground: Image, colours: dict[str, tuple[int, int, int]], size_px: float, random: np.random.Generator
) -> tuple[Image, list[Patch]]:
    """One ellipse of each colour, `size_px` by 0.7 of that. Half are in the frame's darkest places."""
    image, patches = ground.astype(np.float32), list[Patch]()
    light = cv2.blur(cv2.cvtColor(ground, cv2.COLOR_BGR2GRAY), (int(2 * size_px),) * 2)
    dark, bright = np.percentile(light, (15, 50))
    reach = int(size_px)
    for name, rgb in colours.items():
        is_shaded = bool(random.random() < 0.5)
        while True:
            y, x = (int(random.integers(reach, side - reach)) for side in ground.shape[:2])
            is_free = all(np.abs(each.xyxy[:2] - (x, y)).max() > _APART * size_px for each in patches)
            if is_free and (light[y, x] <= dark if is_shaded else light[y, x] >= bright):
                break
        fine = np.zeros((8 * reach, 8 * reach), np.float32)
        cv2.ellipse(fine, ((4 * reach,) * 2, (4 * size_px, 2.8 * size_px), random.uniform(0, 180)), (1,), -1)
        cover = cv2.GaussianBlur(
            cv2.resize(fine, (2 * reach,) * 2, interpolation=cv2.INTER_AREA), (0, 0), 0.6
        )
        folds = 1 + 0.25 * cv2.GaussianBlur(random.standard_normal((2 * reach, 2 * reach)), (0, 0), 1)
        cloth = np.array(rgb[::-1]) * (_SHADE ** (1 / _GAMMA) if is_shaded else 1) * folds[..., None]
        part = image[y - reach : y + reach, x - reach : x + reach]
        part += cover[..., None] * (cloth - part)
        patches.append(
            Patch(name, is_shaded, np.array([x, y, x, y]) + size_px * np.array([-0.5, -0.5, 0.5, 0.5]))
        )
    jpeg = cv2.imencode(".jpg", image.clip(0, 255).astype(np.uint8), [cv2.IMWRITE_JPEG_QUALITY, 90])[1]
    return np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR), np.uint8), patches


def holds_centre(boxes: Floats, found: Floats) -> Any:
    """Boxes × finds: whether the find's middle lies in the box."""
    centres = (found[:, :2] + found[:, 2:4]) / 2
    return ((centres >= boxes[:, None, :2]) & (centres <= boxes[:, None, 2:])).all(axis=2)
