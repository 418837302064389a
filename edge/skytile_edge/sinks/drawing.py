"""Draws boxes and masks on a frame."""

import colorsys
from collections.abc import Sequence

import cv2
import numpy as np

from skytile_edge.boxes import Floats, Image, Ints
from skytile_edge.detections import Detections
from skytile_edge.formats.frame_record import FrameRecord
from skytile_edge.polygons import CORNERS, ROW, is_oriented
from skytile_edge.sinks.lettering import FONT, caption

_INSET_ZOOM = 4
_LABELLED_FROM_PX = 32  # a caption on anything smaller would hide its neighbours


def draw(
    image: Image,
    rows: Floats,
    class_names: Sequence[str],
    ids: Sequence[int] = (),
    trails: Sequence[Ints] = (),
) -> Image:
    """A copy of the image with its boxes, and a key to their colours. A box shows its id or its score."""
    canvas = image.copy()
    weight = max(1, round(max(image.shape) / 1280))
    scale = 0.4 * weight
    for trail, class_id in zip(trails, rows[:, 5].tolist(), strict=False):
        cv2.polylines(canvas, [trail], False, _colour(int(class_id)), weight, cv2.LINE_AA)
    for index, (x1, y1, x2, y2, score, class_id) in reversed(list(enumerate(rows[:, :ROW].tolist()))):
        colour = _colour(int(class_id))
        # The line goes outside the box: a speck would vanish under it.
        corner = round(x1) - weight, round(y1) - weight
        if is_oriented(rows):
            outline = rows[index, CORNERS].reshape(4, 2).round().astype(np.int32)
            cv2.polylines(canvas, [outline], True, colour, weight, cv2.LINE_AA)
            corner = tuple(outline[outline[:, 1].argmin()].tolist())
        else:
            cv2.rectangle(canvas, corner, (round(x2) + weight - 1, round(y2) + weight - 1), colour, weight)
        if ids or x2 - x1 >= _LABELLED_FROM_PX * weight:
            text = str(ids[index]) if ids else f"{score:.2f}"
            cv2.putText(canvas, text, (corner[0], corner[1] - 3), FONT, scale, colour, weight, cv2.LINE_AA)
    for line, class_id in enumerate(sorted({int(value) for value in rows[:, 5]})):
        letters = caption(class_names[class_id], class_id, f": {int((rows[:, 5] == class_id).sum())}", weight)
        key = canvas[line * len(letters) :][: len(letters), : letters.shape[1]]
        key[:] = letters[: key.shape[0], : key.shape[1], None] / 255 * _colour(class_id)
    return canvas


def draw_record(image: Image, record: FrameRecord, trails: Sequence[Ints] = ()) -> Image:
    """A copy of the image with its boxes, or tinted by its mask."""
    class_names = record.class_names
    if record.mask is None:
        rows = record.boxes if record.corners is None else np.hstack([record.boxes, record.corners])
        return draw(image, rows, class_names, record.extra.get("track_id", ()), trails)
    colours = np.array([_colour(class_id) for class_id in range(len(class_names))], np.uint8)
    return np.asarray(cv2.addWeighted(image, 0.5, colours[record.mask], 0.5, 0), np.uint8)


def draw_with_inset(image: Image, found: Detections) -> Image:
    """As `draw`, with the area around the boxes enlarged in a corner."""
    picture = draw(image, found.rows_with_corners, found.class_names)
    if len(found):
        size = np.array([140, 60])
        middle = np.median(found.xyxy.reshape(-1, 2), axis=0)
        x, y = (middle - size / 2).clip(0, image.shape[1::-1] - size).astype(int).tolist()
        inset = cv2.resize(
            picture[y : y + size[1], x : x + size[0]],
            None,
            fx=_INSET_ZOOM,
            fy=_INSET_ZOOM,
            interpolation=cv2.INTER_NEAREST,
        )
        cv2.rectangle(picture, (x, y), (x + size[0], y + size[1]), (255, 255, 255))
        framed = cv2.copyMakeBorder(inset, 2, 2, 2, 2, cv2.BORDER_CONSTANT, value=(255, 255, 255))
        picture[8 : 8 + framed.shape[0], -8 - framed.shape[1] : -8] = framed
    return picture


def _colour(class_id: int) -> tuple[int, ...]:
    """BGR. Steps of the golden ratio keep neighbouring classes' hues apart."""
    return tuple(
        round(255 * part) for part in colorsys.hsv_to_rgb((0.3 + class_id * 0.618) % 1, 0.75, 1.0)[::-1]
    )
