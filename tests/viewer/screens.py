"""What a page shows, at a desktop's size and a phone's."""

import cv2
import numpy as np
import pytest

from tests.viewer.runs import SIZE

DESKTOP = {"viewport": {"width": 1360, "height": 800}}
PHONE = {"viewport": {"width": 375, "height": 740}, "is_mobile": True, "has_touch": True}
both_widths = pytest.mark.parametrize("screen", [DESKTOP, PHONE], ids=["desktop", "phone"])


def says(page, selector, text):
    from playwright.sync_api import expect

    expect(page.locator(selector)).to_contain_text(text, timeout=30_000)


def drawn(page, selector):
    """In BGR."""
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
    return cv2.imdecode(np.frombuffer(page.locator(selector).screenshot(), np.uint8), cv2.IMREAD_COLOR)


def place_of(x, y, canvas):
    """Of a frame's pixel, while all of the frame is shown."""
    scale = min(canvas["width"] / SIZE[0], canvas["height"] / SIZE[1])
    return {
        "x": canvas["width"] / 2 + (x - SIZE[0] / 2) * scale,
        "y": canvas["height"] / 2 + (y - SIZE[1] / 2) * scale,
    }
