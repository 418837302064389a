"""A lap over a model village, with the true mask, depth and pose of each frame."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from skytile_capture.sim import scene
from skytile_capture.sim.scene import Block, Solid
from skytile_edge.boxes import Floats, Image
from skytile_flightcards.camera import FRAME_SIZE
from skytile_flightcards.sticks import LocalPose

CLASSES = ("sky", "ground", "building", "hedge", "vehicle")
_RADIUS_CM, _HEIGHT_CM = 900, 260
_FARTHEST_M = 14.0  # beyond it, successive rows of samples lie more than a voxel apart
_GROUND_M = 0.07  # on a boundary between voxels, rounding would split every patch of ground in two
_RIGHT_HANDED = np.diag([1, -1, 1])

_HOUSE = (Block(-90, 90, 140, 0, 110, (170, 190, 205)), Block(-95, 95, 150, 110, 130, (60, 70, 150)))
_HEDGE = (Block(-150, 150, 45, 0, 60, (45, 95, 50)),)
_VILLAGE = {
    Solid(180, 170, 20, _HOUSE): 2,
    Solid(-220, -140, 100, _HOUSE): 2,
    Solid(-160, 240, 45, _HEDGE): 3,
    Solid(200, -230, 150, _HEDGE): 3,
    **dict.fromkeys(scene.line_up(5, 0), 4),
}


@dataclass(frozen=True)
class View:
    image: Image
    mask: Image
    depth_m: Floats
    """0 where there is none."""
    pose: Floats
    """Camera to world."""


def survey(frames: int) -> Iterator[View]:
    for heading in np.linspace(0, 360, frames, endpoint=False).tolist():
        x, y = (-_RADIUS_CM * along(math.radians(heading)) for along in (math.cos, math.sin))
        pose = LocalPose(x_cm=x, y_cm=y, height_cm=_HEIGHT_CM, heading_deg=heading)
        eye, turn = scene.eye_of(pose), scene.camera_axes(heading)
        mask, depth_cm = _cast(eye, turn)
        to_world = np.eye(4)
        to_world[:3, :3] = _RIGHT_HANDED @ turn.T
        to_world[:3, 3] = _RIGHT_HANDED @ eye / 100 + (0, 0, _GROUND_M)
        depth_m = np.where(depth_cm < 100 * _FARTHEST_M, depth_cm / 100, 0)
        yield View(scene.render(pose, tuple(_VILLAGE))[0], mask, depth_m, to_world)


def _cast(eye: Floats, turn: Floats) -> tuple[Image, Floats]:
    """Each pixel's ray is one unit long on the optical axis, so the distance along it is the depth."""
    rows, columns = np.mgrid[: FRAME_SIZE[1], : FRAME_SIZE[0]]
    rays = np.dstack([columns, rows, np.ones_like(rows)]) @ np.linalg.inv(scene.LENS).T @ turn
    depth = np.where(rays[..., 2] < 0, eye[2] / np.maximum(-rays[..., 2], 1e-9), np.inf)
    mask = np.isfinite(depth).astype(np.uint8)
    for solid, label in _VILLAGE.items():
        seen = (solid.corners().reshape(-1, 3) - eye) @ turn.T @ scene.LENS.T
        pixels = (seen[:, :2] / seen[:, 2:]).clip(0).astype(int)
        (x1, y1), (x2, y2) = pixels.min(axis=0), pixels.max(axis=0)
        area, own = np.s_[y1 : y2 + 2, x1 : x2 + 2], scene.yaw(solid.heading_deg)
        start, steps = (eye - (solid.x_cm, solid.y_cm, 0)) @ own, rays[area] @ own + 1e-12
        for block in solid.blocks:
            ends = [(block.rear, -block.width / 2, block.bottom), (block.front, block.width / 2, block.top)]
            crossings = (np.array(ends) - start)[:, None, None] / steps
            enters, leaves = crossings.min(axis=0).max(axis=2), crossings.max(axis=0).min(axis=2)
            is_hit = (enters < leaves) & (enters < depth[area])
            depth[area][is_hit], mask[area][is_hit] = enters[is_hit], label
    return mask, depth
