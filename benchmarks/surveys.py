"""Made-up surveys with known answers: a camera model and ground of their own, apart from skytile's."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from skytile_edge.boxes import Floats, Ints
from skytile_edge.libraries import library

ORIGIN = 47.0, 8.0
_A, _F = 6_378_137.0, 1 / 298.257223563
_BOX_PX = 8


@dataclass(frozen=True)
class Shot:
    """Metres are from the origin, on the plane that touches the Earth there."""

    east: float
    north: float
    up: float = 40.0
    yaw: float = 0.0
    down: float = 90.0
    roll: float = 0.0
    size: tuple[int, int] = (1024, 576)
    lens: tuple[float, ...] = (592, 592, 512, 288, 0, 0, 0, 0, 0)

    def project(self, points: Floats) -> tuple[Floats, Ints]:
        """From east, north and up: the pixels of those in view, and which they are. OpenCV's own model."""
        ned = (points - (self.east, self.north, self.up))[:, [1, 0, 2]] * (1, 1, -1)
        ahead, right, below = (
            ned @ Rotation.from_euler("ZYX", [self.yaw, -self.down, self.roll], degrees=True).as_matrix()
        ).T
        (near,) = np.nonzero(np.hypot(right, below) < 1.25 * ahead)
        if not len(near):
            return np.zeros((0, 2)), near
        (fx, fy, cx, cy, *bend), rays = self.lens, np.column_stack([right, below, ahead])[near]
        matrix = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1.0]])
        pixels = cv2.projectPoints(rays, np.zeros(3), np.zeros(3), matrix, np.array(bend, float))[0].reshape(
            -1, 2
        )
        is_inside = ((pixels > _BOX_PX) & (pixels < np.subtract(self.size, _BOX_PX))).all(axis=1)
        return np.asarray(pixels[is_inside]), near[is_inside]

    def misread(self, error: Iterable[float]) -> "Shot":
        """With errors of east, north, up, yaw, down and roll."""
        names = "east", "north", "up", "yaw", "down", "roll"
        changed: dict[str, Any] = {
            name: getattr(self, name) + by for name, by in zip(names, error, strict=True)
        }
        return replace(self, **changed)

    def pose(self, origin: tuple[float, float] = ORIGIN) -> dict[str, Any]:
        """As a run log has it."""
        ((lat, lon),) = degrees(np.array([[self.east, self.north]]), origin).tolist()
        lens = dict(zip(("fx", "fy", "cx", "cy"), self.lens, strict=False)) | {"distortion": [*self.lens[4:]]}
        angles = {
            "yaw_deg": float(self.yaw % 360),
            "pitch_deg": float(self.down),
            "roll_deg": float(self.roll),
        }
        return {"lat": lat, "lon": lon, "height_m": self.up, **angles, "altitude_m": self.up, "lens": lens}


def degrees(points: Floats, origin: tuple[float, float] = ORIGIN) -> Floats:
    """Latitude and longitude, by way of the Earth's centre."""
    (sin_lat, sin_lon), (cos_lat, cos_lon), e2 = (
        np.sin(np.radians(origin)),
        np.cos(np.radians(origin)),
        _F * (2 - _F),
    )
    centre = (
        _A
        / np.sqrt(1 - e2 * sin_lat**2)
        * np.array([cos_lat * cos_lon, cos_lat * sin_lon, (1 - e2) * sin_lat])
    )
    axes = np.array([[-sin_lon, cos_lon, 0], [-sin_lat * cos_lon, -sin_lat * sin_lon, cos_lat]])
    x, y, z = (centre + points[:, :2] @ axes).T
    return np.degrees(np.column_stack([np.arctan2(z, (1 - e2) * np.hypot(x, y)), np.arctan2(y, x)]))


def hills(east: Any, north: Any) -> Floats:
    return 25 * np.sin(east / 90) * np.cos(north / 120) + 8 * np.sin((east + north) / 35)


def write_hills(
    path: Path, crs: str, reach_m: float, cells: int, origin: tuple[float, float] = ORIGIN, base_m: float = 0
) -> Path:
    """`hills` as a GeoTIFF in this CRS."""
    rasterio, warp = library("rasterio"), library("rasterio.warp")
    lat, lon = degrees(np.array([[0, 0], [100, 0], [0, 100]], float), origin).T
    x, y = map(np.array, warp.transform("EPSG:4326", crs, lon, lat))
    x = np.unwrap(x, period=360) if rasterio.crs.CRS.from_user_input(crs).is_geographic else x
    steps = np.column_stack([x[1:] - x[0], y[1:] - y[0]]) / 100
    half, shares = reach_m * np.abs(steps).max(axis=0), (np.arange(cells) + 0.5) / cells * 2 - 1
    east, north = np.moveaxis(
        np.dstack(np.meshgrid(shares * half[0], -shares * half[1])) @ np.linalg.inv(steps), 2, 0
    )
    place = rasterio.Affine(2 * half[0] / cells, 0, x[0] - half[0], 0, -2 * half[1] / cells, y[0] + half[1])
    with rasterio.open(path, "w", "GTiff", cells, cells, 1, crs, place, "float32", -9999) as file:
        file.write((base_m + hills(east, north)).astype(np.float32), 1)
    return path


def lanes(count: int, length_m: float, step_m: float, apart_m: float, **camera: Any) -> list[Shot]:
    """To the north and back."""
    along = np.arange(0, length_m, step_m).tolist()
    return [
        Shot(lane * apart_m, north, yaw=180.0 * (lane % 2), **camera)
        for lane in range(count)
        for north in along[:: (-1) ** lane]
    ]


def scattered(random: np.random.Generator, count: int, low: Any, high: Any, apart_m: float = 2.5) -> Floats:
    """On flat ground. A third stand in rows, 3 m apart, as parked cars do."""
    starts, turns = random.uniform(low, high, (count // 18, 2)), random.uniform(0, np.pi, count // 18)
    rows = (
        starts[:, None] + 3 * np.arange(6)[:, None] * np.column_stack([np.cos(turns), np.sin(turns)])[:, None]
    )
    points = np.vstack([rows.reshape(-1, 2), random.uniform(low, high, (count - 6 * len(rows), 2))])
    points = np.delete(points, KDTree(points).query_pairs(apart_m, output_type="ndarray")[:, 1], axis=0)
    return np.column_stack([points, np.zeros(len(points))])


def pose_errors(random: np.random.Generator, count: int, kept: float = 0.0) -> Floats:
    """A consumer aircraft's. Each frame keeps this share of the last one's."""
    errors = random.normal(0, (0.6, 0.6, 0.6, 2.0, 0.7, 0.7), (count, 6))
    for at in range(1, count):
        errors[at] = kept * errors[at - 1] + np.sqrt(1 - kept**2) * errors[at]
    return errors


def write_run(
    folder: Path,
    shots: Sequence[Shot],
    errors: Floats,
    targets: Floats | Callable[[float], Floats],
    random: np.random.Generator,
    origin: tuple[float, float] = ORIGIN,
    fps: float | None = None,
    missed: float = 0.0,
    classes: Sequence[str] = ("car",),
) -> list[Ints]:
    """A log with no ids: of a video at `fps`, or else of photos. Returns the targets of each frame."""
    folder.mkdir(parents=True)
    source, shown = "gone.mp4" if fps else "gone", []
    manifest = {"format": 1, "classes": classes, "source": source, "ended": "complete"}
    (folder / "run.json").write_text(json.dumps(manifest))
    with (folder / "predictions.jsonl").open("w") as file:
        for index, (shot, error) in enumerate(zip(shots, errors.tolist(), strict=True)):
            t = index / (fps or 10)
            pixels, which = shot.project(targets(t) if callable(targets) else targets)
            is_found = random.random(len(which)) >= missed
            pixels, which = (pixels + random.normal(0, 1, pixels.shape))[is_found], which[is_found]
            corners = np.hstack([pixels - _BOX_PX, pixels + _BOX_PX]).round(2).tolist()
            boxes = [
                [*box, 0.9, each % len(classes)] for box, each in zip(corners, which.tolist(), strict=True)
            ]
            line = {"index": index, "frame": f"gone_f{index:06d}.jpg" if fps else f"{index}.jpg", "t": t}
            line |= {
                "status": "ok",
                "size": shot.size,
                "boxes": boxes,
                "pose": shot.misread(error).pose(origin),
            }
            print(json.dumps(line), file=file)
            shown.append(which)
    return shown
