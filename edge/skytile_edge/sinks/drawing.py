"""Draws boxes, their trails and masks on a frame."""

import colorsys
from collections import deque
from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from skytile_edge.boxes import Image, Ints
from skytile_edge.formats.frame_record import FrameRecord
from skytile_edge.sinks.lettering import FONT, caption

_INSET_ZOOM, _HEADING_PX = 4, 26
_LABELLED_FROM_PX = 32  # a caption on anything smaller would hide its neighbours
_TRAIL_S, _FEWEST_POINTS, _MAX_POINTS = 1.0, 4, 60
_DASH_PX = 4


class Trails:
    """Where each track has been in the last second."""

    def __init__(self) -> None:
        self._frames: deque[tuple[float, dict[int, list[float]]]] = deque(maxlen=_MAX_POINTS)

    def follow(self, record: FrameRecord) -> list[Ints]:
        """The trail of each of this line's boxes, in pixels. None has one in a run with no ids."""
        ids, centres = record.track_id, (record.boxes[:, :2] + record.boxes[:, 2:4]) / 2
        self._frames.append((record.t, dict(zip(ids, centres.tolist(), strict=False))))
        while len(self._frames) > _FEWEST_POINTS and self._frames[0][0] < record.t - _TRAIL_S:
            self._frames.popleft()
        return [
            np.array([at[each] for _, at in self._frames if each in at]).round().astype(np.int32)
            for each in ids
        ]


def draw_record(image: Image, record: FrameRecord, trails: Sequence[Ints] = ()) -> Image:
    """A copy of the image, tinted by its mask; or with its boxes, each one's id or score, and a key."""
    class_names, ids = record.class_names, record.track_id
    if record.mask is not None:
        colours = np.array([class_colour(class_id) for class_id in range(len(class_names))], np.uint8)
        return np.asarray(cv2.addWeighted(image, 0.5, colours[record.mask], 0.5, 0), np.uint8)
    canvas, rows, corners = image.copy(), record.boxes, record.corners
    weight = max(1, round(max(image.shape) / 1280))
    scale = 0.4 * weight
    for trail, class_id in zip(trails, rows[:, 5].tolist(), strict=False):
        cv2.polylines(canvas, [trail], False, class_colour(int(class_id)), weight, cv2.LINE_AA)
    for index, (x1, y1, x2, y2, score, class_id) in reversed(list(enumerate(rows.tolist()))):
        colour = class_colour(int(class_id))
        # The line goes outside the box: a speck would vanish under it.
        corner = round(x1) - weight, round(y1) - weight
        right, bottom = round(x2) + weight - 1, round(y2) + weight - 1
        outline = np.array([corner, (right, corner[1]), (right, bottom), (corner[0], bottom)])
        if corners is not None:
            outline = corners[index].reshape(4, 2).round().astype(np.int32)
            corner = tuple(outline[outline[:, 1].argmin()].tolist())
        if record.carried and record.carried[index]:
            cv2.polylines(canvas, _dashes(outline, _DASH_PX * weight), False, colour, weight)
        elif corners is not None:
            cv2.polylines(canvas, [outline], True, colour, weight, cv2.LINE_AA)
        else:
            cv2.rectangle(canvas, corner, (right, bottom), colour, weight)
        if ids or x2 - x1 >= _LABELLED_FROM_PX * weight:
            text = str(ids[index]) if ids else f"{score:.2f}"
            cv2.putText(canvas, text, (corner[0], corner[1] - 3), FONT, scale, colour, weight, cv2.LINE_AA)
    for line, class_id in enumerate(sorted({int(value) for value in rows[:, 5]})):
        letters = caption(class_names[class_id], class_id, f": {int((rows[:, 5] == class_id).sum())}", weight)
        key = canvas[line * len(letters) :][: len(letters), : letters.shape[1]]
        key[:] = letters[: key.shape[0], : key.shape[1], None] / 255 * class_colour(class_id)
    return canvas


def side_by_side(image: Image, panels: Mapping[str, FrameRecord], middle: Sequence[int]) -> Image:
    """A column for each run of one frame: its title, the windows that ran, and the boxes near `middle`."""
    (height, width), columns = image.shape[:2], []
    size = np.array([width // 3, height // 6]) // _INSET_ZOOM
    (x1, y1), (x2, y2) = (middle - size // 2).clip(0, (width, height) - size) + size * [[0], [1]]
    for title, record in panels.items():
        whole = image.copy()
        for window in record.tiles:
            cv2.rectangle(whole, window[:2], window[2:], (255, 255, 255), 2)
        cv2.rectangle(whole, (x1, y1), (x2, y2), (0, 200, 255), 2)
        inset = cv2.resize(image[y1:y2, x1:x2], None, None, _INSET_ZOOM, _INSET_ZOOM, cv2.INTER_NEAREST)
        for *box, _, class_id in record.boxes.tolist():
            ends = (np.reshape(box, (2, 2)) - (x1, y1)) * _INSET_ZOOM + [(-3, -3), (3, 3)]
            start, end = ends.round().astype(int).tolist()
            cv2.rectangle(inset, start, end, class_colour(int(class_id)), 2)
        side = inset.shape[1]
        heading = np.full((_HEADING_PX, side, 3), 255, np.uint8)
        cv2.putText(heading, title, (4, _HEADING_PX - 9), FONT, 0.45, (0, 0, 0), 1, cv2.LINE_AA)
        small = cv2.resize(whole, (side, side * height // width), interpolation=cv2.INTER_AREA)
        column = np.vstack([heading, small, inset])
        columns.append(np.pad(column, ((0, 0), (2, 2), (0, 0)), constant_values=255))
    return np.hstack(columns)


def _dashes(outline: Ints, dash_px: int) -> list[Ints]:
    """A carried box is an estimate, and must not pass for a sighting."""
    dashes = list[Ints]()
    for start, end in zip(outline, np.roll(outline, -1, axis=0), strict=True):
        count = 1 + max(1, round(float(np.hypot(*(end - start))) / dash_px / 2))
        dashes.extend(np.linspace(start, end, 2 * count).round().astype(np.int32).reshape(-1, 2, 2))
    return dashes


def class_colour(class_id: int) -> tuple[int, ...]:
    """BGR. Steps of the golden ratio keep neighbouring classes' hues apart."""
    rgb = colorsys.hsv_to_rgb((0.3 + class_id * 0.618) % 1, 0.75, 1.0)
    return tuple(round(255 * part) for part in rgb[::-1])
