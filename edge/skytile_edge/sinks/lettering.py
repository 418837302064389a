"""Writes a class's name on a picture, in any script. OpenCV 4's own font has only ASCII."""

from contextlib import suppress
from functools import lru_cache

import cv2
import numpy as np
import PIL.Image
import PIL.ImageDraw
from PIL import ImageFont

from skytile_edge.boxes import Image

FONT = cv2.FONT_HERSHEY_SIMPLEX
_SYSTEM_FONTS = (
    *("DejaVuSans.ttf", "NotoSans-Regular.ttf", "NotoSansCJK-Regular.ttc", "wqy-microhei.ttc"),  # Linux
    *("Arial Unicode.ttf", "Helvetica.ttc"),  # macOS
    *("segoeui.ttf", "msyh.ttc", "malgun.ttf", "Nirmala.ttf"),  # Windows
)
_NO_GLYPH = "\uffff"


def caption(name: str, class_id: int, rest: str, weight: int) -> Image:
    """White on black, in one channel. A name that no installed font can write gives way to its id."""
    height, margin = 16 * weight, 4 * weight
    if not name.isascii() and (font := _font_for(name, 12 * weight)):
        picture = PIL.Image.new("L", (round(font.getlength(name + rest)) + 2 * margin, height))
        PIL.ImageDraw.Draw(picture).text((margin, 12 * weight), name + rest, 255, font, anchor="ls")
        return np.asarray(picture)
    text = (name if name.isascii() and name.isprintable() else f"class {class_id}") + rest
    strip = np.zeros((height, cv2.getTextSize(text, FONT, 0.4 * weight, weight)[0][0] + 2 * margin), np.uint8)
    cv2.putText(strip, text, (margin, 12 * weight), FONT, 0.4 * weight, (255,), weight, cv2.LINE_AA)
    return strip


@lru_cache(maxsize=1024)
def _font_for(text: str, size: int) -> ImageFont.FreeTypeFont | None:
    for font in _installed(size):
        missing = list(font.getmask(_NO_GLYPH))
        if all(letter.isspace() or list(font.getmask(letter)) != missing for letter in text):
            return font
    return None


@lru_cache
def _installed(size: int) -> list[ImageFont.FreeTypeFont]:
    fonts = []
    for name in _SYSTEM_FONTS:
        with suppress(OSError):
            fonts.append(ImageFont.truetype(name, size))
    return fonts
