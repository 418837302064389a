"""What the simulated camera sees: toy vehicles and an occluder on textured ground, and their true boxes.

The world is in centimetres from the takeoff point: x ahead, y to the right, z up.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np

from skytile_edge.boxes import Floats, Image
from skytile_flightcards.camera import FOCAL_PX, FRAME_SIZE, LENS_HEIGHT_CM, PITCH_DOWN_DEG
from skytile_flightcards.occluder import Occluder
from skytile_flightcards.sticks import LocalPose

LENS = np.array([[FOCAL_PX, 0, FRAME_SIZE[0] / 2], [0, FOCAL_PX, FRAME_SIZE[1] / 2], [0, 0, 1]])
CLASSES = ("rc_car", "atv_sherp", "truck_peterbilt")

_SKY = (226, 208, 190)
_GROUND_PX, _CM_PER_TEXEL = 2048, 1.5
_NEAREST_CM = 15.0
_HAZE_ROWS = 90
_SUBPIXEL_BITS = 4
_SUPERSAMPLE = 4
_DARK, _GLASS, _CARDBOARD = (35, 35, 35), (70, 55, 45), (105, 150, 185)

Colour = tuple[int, int, int]


class Block(NamedTuple):
    """A cuboid of a solid, centred across it."""

    rear: float
    front: float
    width: float
    bottom: float
    top: float
    colour: Colour


_VEHICLES = (
    (
        Block(-9.5, 9.5, 9, 0, 1.5, _DARK),
        Block(-10.8, 10.8, 9, 1.5, 4, (40, 40, 205)),
        Block(-6, 3, 7.5, 4, 6, _GLASS),
    ),
    (Block(-7.5, 7.5, 11, 0, 4.5, _DARK), Block(-7, 7, 8, 4.5, 9, (30, 190, 225))),
    (
        Block(-13, 13, 8.5, 0, 2, _DARK),
        Block(-14, 14, 8.5, 2, 6, (190, 90, 35)),
        Block(4, 11, 8, 6, 10, (230, 225, 220)),
    ),
)
_FACES = ((0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (1, 5, 7, 3))  # rear, front, sides, top
_SHADES = (0.7, 0.8, 0.65, 0.85, 1.0)


@dataclass(frozen=True)
class Solid:
    x_cm: float
    y_cm: float
    heading_deg: float
    blocks: tuple[Block, ...]
    class_id: int | None = None

    def corners(self) -> Floats:
        """blocks × 8 × 3, in the world."""
        spans = (((b.rear, b.front), (-b.width / 2, b.width / 2), (b.bottom, b.top)) for b in self.blocks)
        local = np.array([list(product(*span)) for span in spans])
        return local @ yaw(self.heading_deg).T + (self.x_cm, self.y_cm, 0)


class TrueBox(NamedTuple):
    """The visible extent of a vehicle, in frame pixels."""

    x1: float
    y1: float
    x2: float
    y2: float
    class_id: int
    occluded: float
    """The share of its outline's area that other solids hide."""
    track_id: int
    """The vehicle's place among the scene's solids, from 1."""


def vehicle(class_id: int, x_cm: float, y_cm: float, heading_deg: float) -> Solid:
    return Solid(x_cm, y_cm, heading_deg, _VEHICLES[class_id], class_id)


def line_up(count: int, target_cm: float) -> tuple[Solid, ...]:
    """The first vehicle stands side-on at the target point, and the others to either side of it."""
    return tuple(
        vehicle(
            index % 3, target_cm + 25 * (index % 3), 55 * ((index + 1) // 2) * (-1) ** index, 90 + 40 * index
        )
        for index in range(count)
    )


def traffic(count: int, target_cm: float, t: float) -> tuple[Solid, ...]:
    """Vehicles on rings about the target point, in both directions, and a board that they pass behind."""
    vehicles = []
    for index in range(count):
        radius_cm, way = 50 + 20 * index, (-1) ** index
        angle = 2.4 * index + way * t * (25 + 5 * (index % 3)) / radius_cm
        x_cm, y_cm = target_cm + radius_cm * math.cos(angle), radius_cm * math.sin(angle)
        vehicles.append(vehicle(index % 3, x_cm, y_cm, math.degrees(angle) + way * 90))
    return *vehicles, Solid(target_cm - 15, 0, 0, (Block(-0.5, 0.5, 40, 0, 55, _CARDBOARD),))


def strip(occluder: Occluder, target_cm: float) -> Solid:
    """On the takeoff side of the first vehicle, and flush with one end: across the middle, it would leave
    the vehicle's box as it was.
    """
    card = Block(-0.2, 0.2, occluder.width_mm / 10, 0, occluder.height_mm / 10, _CARDBOARD)
    aside_mm = (occluder.target_length_mm - occluder.width_mm) / 2
    return Solid(target_cm - occluder.gap_mm / 10, aside_mm / 10, 0, (card,))


def render(
    pose: LocalPose, solids: tuple[Solid, ...], ground_seed: int = 0, pitch_deg: float = PITCH_DOWN_DEG
) -> tuple[Image, list[TrueBox]]:
    eye, axes = eye_of(pose), camera_axes(pose.heading_deg, pitch_deg)
    camera = LENS @ np.column_stack([axes, -axes @ eye])
    image = _ground_view(camera, ground_seed, pitch_deg)
    seen: list[tuple[Solid, Floats]] = []
    for solid in sorted(solids, key=lambda solid: -math.hypot(solid.x_cm - eye[0], solid.y_cm - eye[1])):
        corners = solid.corners()
        projected = corners @ camera[:, :3].T + camera[:, 3]
        if projected[..., 2].min() > _NEAREST_CM:
            points = projected[..., :2] / projected[..., 2:]
            _paint(image, solid, corners, points, eye)
            seen.append((solid, points))
    boxes = (
        _true_box(solid, solids.index(solid) + 1, points, [nearer for _, nearer in seen[at + 1 :]])
        for at, (solid, points) in enumerate(seen)
    )
    return image, [box for box in boxes if box]


def climbing_views(count: int) -> list[Image]:
    """Seven vehicles, from ever higher up."""
    poses = (LocalPose(height_cm=60 + 8 * index, heading_deg=index - 8) for index in range(count))
    return [render(pose, line_up(7, 500))[0] for pose in poses]


def yaw(heading_deg: float) -> Floats:
    cos, sin = math.cos(math.radians(heading_deg)), math.sin(math.radians(heading_deg))
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])


def eye_of(pose: LocalPose) -> Floats:
    return np.array([pose.x_cm, pose.y_cm, pose.height_cm + LENS_HEIGHT_CM])


def camera_axes(heading_deg: float, pitch_deg: float = PITCH_DOWN_DEG) -> Floats:
    """Right, down and ahead, as rows."""
    cos, sin = math.cos(math.radians(pitch_deg)), math.sin(math.radians(pitch_deg))
    return np.array([[0, 1, 0], [-sin, 0, -cos], [cos, 0, -sin]]) @ yaw(heading_deg).T


def _ground_view(camera: Floats, seed: int, pitch_deg: float) -> Image:
    width, height = FRAME_SIZE
    first_row = max(math.ceil(height / 2 - FOCAL_PX * math.tan(math.radians(pitch_deg))) + 4, 0)
    from_texture = camera[:, [0, 1, 3]] @ np.diag([_CM_PER_TEXEL, _CM_PER_TEXEL, 1])
    to_rows = np.array([[1, 0, -0.5], [0, 1, -0.5 - first_row], [0, 0, 1]]) @ from_texture
    image = np.empty((height, width, 3), np.uint8)
    image[:first_row] = np.full((width, 3), _SKY, np.uint8)
    cv2.warpPerspective(
        _ground_texture(seed),
        to_rows,
        (width, height - first_row),
        image[first_row:],
        borderMode=cv2.BORDER_REFLECT,
    )
    if first_row:
        far = image[first_row : first_row + _HAZE_ROWS]
        far[:] = cv2.blendLinear(far, *_haze(seed))
    return image


@lru_cache(maxsize=8)
def _haze(seed: int) -> tuple[Image, Floats, Floats]:
    """Hides the shimmer where many texels share a pixel: its colour, the ground's weight, and its own."""
    colour = _ground_texture(seed)[::64, ::64].mean(axis=(0, 1)).astype(np.uint8)
    clear = np.linspace(0, 1, _HAZE_ROWS, dtype=np.float32)[:, None].repeat(FRAME_SIZE[0], 1)
    return np.tile(colour, (*clear.shape, 1)), clear, 1 - clear


@lru_cache(maxsize=8)
def _ground_texture(seed: int) -> Image:
    """Grass with bare patches, stones and leaves."""
    random = np.random.default_rng(seed)
    texture = np.full((_GROUND_PX, _GROUND_PX, 3), random.normal((85, 120, 105), 12), np.float32)
    for cells, strength in ((12, 9), (64, 7), (300, 6), (900, 6)):
        shade = random.normal(0, strength, (cells, cells, 1))
        mottle = shade + random.normal(0, strength / 3, (cells, cells, 3))
        texture += cv2.resize(mottle.astype(np.float32), texture.shape[:2])
    ground = texture.clip(0, 255).astype(np.uint8)
    litter = ((150, 150, 150), (60, 65, 65), (60, 110, 160), (70, 160, 170))
    pieces = random.integers(0, (_GROUND_PX, _GROUND_PX, 5, 3, 180, 4), (2500, 6))
    for x, y, long, short, angle, kind in pieces.tolist():
        cv2.ellipse(
            ground, (x, y), (long + 1, short + 1), angle, 0, 360, litter[kind], cv2.FILLED, cv2.LINE_AA
        )
    return ground


def _paint(image: Image, solid: Solid, corners: Floats, points: Floats, eye: Floats) -> None:
    """Draws larger and shrinks: OpenCV's own smoothing would fatten a speck by a pixel."""
    if not (area := _clipped_area(points)):
        return
    x1, y1, x2, y2 = area
    large = cv2.resize(
        image[y1:y2, x1:x2], None, fx=_SUPERSAMPLE, fy=_SUPERSAMPLE, interpolation=cv2.INTER_NEAREST
    )
    middles = corners[:, _FACES].mean(axis=2)
    outwards = middles - corners.mean(axis=1, keepdims=True)
    faces = _fixed_point(points, x1, y1)[:, _FACES]
    for block, face in np.argwhere((outwards * (eye - middles)).sum(axis=2) > 0):
        colour = [_SHADES[face] * part for part in solid.blocks[block].colour]
        cv2.fillConvexPoly(large, np.ascontiguousarray(faces[block, face]), colour, shift=_SUBPIXEL_BITS)
    image[y1:y2, x1:x2] = cv2.resize(large, (x2 - x1, y2 - y1), interpolation=cv2.INTER_AREA)


def _true_box(solid: Solid, track_id: int, points: Floats, nearer: list[Floats]) -> TrueBox | None:
    if solid.class_id is None or not (area := _clipped_area(points)):
        return None
    x1, y1, x2, y2 = area
    mask = np.zeros(((y2 - y1) * _SUPERSAMPLE, (x2 - x1) * _SUPERSAMPLE), np.uint8)

    def fill(outline: Floats, value: int) -> int:
        for block in _fixed_point(outline, x1, y1):
            cv2.fillConvexPoly(mask, cv2.convexHull(block), (value,), shift=_SUBPIXEL_BITS)
        return cv2.countNonZero(mask)

    whole = visible = fill(points, 1)
    for outline in nearer:
        visible = fill(outline, 0)
    if visible < 2 * _SUPERSAMPLE**2:
        return None
    left, top, width, height = (value / _SUPERSAMPLE for value in cv2.boundingRect(mask))
    xyxy = x1 + left, y1 + top, x1 + left + width, y1 + top + height
    return TrueBox(*xyxy, solid.class_id, round(1 - visible / whole, 3), track_id)


def _clipped_area(points: Floats) -> tuple[int, int, int, int] | None:
    x1, y1 = np.floor(points.min(axis=(0, 1))).clip(0, FRAME_SIZE).astype(int).tolist()
    x2, y2 = np.ceil(points.max(axis=(0, 1))).clip(0, FRAME_SIZE).astype(int).tolist()
    return (x1, y1, x2, y2) if x1 < x2 and y1 < y2 else None


def _fixed_point(points: Floats, x1: int, y1: int) -> np.ndarray:
    return (((points - (x1, y1)) * _SUPERSAMPLE - 0.5) * (1 << _SUBPIXEL_BITS)).round().astype(np.int32)
