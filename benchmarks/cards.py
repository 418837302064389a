"""A drone's card, drawn from some ground: wide and thermal photos in pairs, with people in known places."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

import cv2
import numpy as np

from benchmarks.photos import attributes, write_photo
from benchmarks.surveys import Shot, degrees, pose_errors
from skytile_edge.boxes import Floats, Image

JACKET_BGR = (30, 30, 220), (220, 60, 200), (20, 140, 250), (230, 90, 20)
_FOCAL_35MM, _PERSON_M, _EVERY_S = {"W": 24, "T": 30}, 0.7, 2


def meadow(seed: int = 0, side_px: int = 1500) -> Image:
    """Made-up ground of one hue, with detail of every size."""
    random = np.random.default_rng(seed)
    layers = [cv2.resize(random.standard_normal((side, side)), (side_px,) * 2) for side in (12, 50, 150, 400)]
    return (
        np.asarray((100 + 14 * np.sum(layers, axis=0))[..., None] * (0.6, 1, 0.75))
        .clip(0, 255)
        .astype(np.uint8)
    )


def shot_of(
    east: float, north: float, yaw: float, size: tuple[int, int], camera: str = "W", up: float = 40
) -> Shot:
    focal = _FOCAL_35MM[camera] * 1.25 * size[0] / 43.27
    return Shot(east, north, up, yaw, size=size, lens=(focal, focal, size[0] / 2, size[1] / 2, 0, 0, 0, 0, 0))


@dataclass(frozen=True, eq=False)
class Sortie:
    """Straight down, over level ground that repeats."""

    ground: Image
    places: Sequence[tuple[float, float, float]]
    """Of the photos: east, north and heading."""
    people: Floats
    """East and north."""
    began: datetime = datetime(2026, 5, 1, 10)
    size: tuple[int, int] = (1000, 750)
    px_a_m: float = 10.0
    up: float = 40.0
    error: float = 1.0
    """Of the poses, as a share of a consumer aircraft's."""
    noise: float = 0.0
    """The sensor's, in levels."""
    seed: int = 0

    def write(self, folder: Path, cameras: str = "WT") -> list[Path]:
        """As DJI names them."""
        random, paths = np.random.default_rng(self.seed), []
        errors = pose_errors(random, len(self.places), 0.8) + np.append(random.normal(0, 1.5, 2), np.zeros(4))
        for at, (place, error) in enumerate(zip(self.places, self.error * errors, strict=True)):
            taken = self.began + timedelta(seconds=_EVERY_S * at)
            for camera in cameras:
                shot = shot_of(*place, (640, 512) if camera == "T" else self.size, camera, self.up)
                path = folder / f"DJI_{taken:%Y%m%d%H%M%S}_{at + 1:04d}_{camera}.JPG"
                paths.append(_save(path, self._picture(shot, camera), shot.misread(error), camera, taken))
        return paths

    def _picture(self, shot: Shot, camera: str) -> Image:
        square = np.array([(shot.east + x, shot.north + y, 0) for x in (-3, 3) for y in (-3, 3)])
        texture = (square[:, :2] * (1, -1) * self.px_a_m).astype(np.float32)
        warp = cv2.getPerspectiveTransform(shot.project(square)[0].astype(np.float32) - 0.5, texture)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        image = np.asarray(
            cv2.warpAffine(self.ground, warp[:2], shot.size, None, flags, cv2.BORDER_WRAP), np.uint8
        )
        if camera == "T":
            image = np.asarray(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) // 2 + 20, np.uint8)
        pixels, which = shot.project(np.pad(self.people, [(0, 0), (0, 1)]))
        for pixel, person in zip(pixels - 0.5, which.tolist(), strict=True):
            colour = (240,) if camera == "T" else JACKET_BGR[person % len(JACKET_BGR)]
            radius = round(8 * _PERSON_M * shot.lens[0] / shot.up)
            cv2.circle(image, (16 * pixel).round().astype(int).tolist(), radius, colour, -1, cv2.LINE_AA, 4)
        if self.noise:
            grain = cv2.randn(np.empty(image.size, np.int8), np.zeros(1), np.full(1, self.noise))
            image = np.asarray(cv2.add(image, grain.reshape(image.shape), dtype=cv2.CV_8U), np.uint8)
        return image


def in_lanes(easts: Sequence[float], length_m: float, step_m: float) -> list[tuple[float, float, float]]:
    along = np.arange(0, length_m + 1e-6, step_m).tolist()
    return [
        (east, north, 180.0 * (at % 2)) for at, east in enumerate(easts) for north in along[:: (-1) ** at]
    ]


def _save(path: Path, image: Image, stated: Shot, camera: str, taken: datetime) -> Path:
    angles = {
        "GimbalYawDegree": stated.yaw,
        "GimbalPitchDegree": -stated.down,
        "GimbalRollDegree": stated.roll,
    }
    xmp = attributes(
        "drone-dji", angles | {"RelativeAltitude": stated.up, "AbsoluteAltitude": stated.up + 400}
    )
    ((lat, lon),) = degrees(np.array([[stated.east, stated.north]])).tolist()
    return write_photo(
        path,
        xmp,
        (lat, lon),
        image if camera == "T" else image[..., ::-1],
        quality=92,
        Make="DJI",
        Model="M30T",
        FocalLengthIn35mmFilm=_FOCAL_35MM[camera],
        DateTimeOriginal=f"{taken:%Y:%m:%d %H:%M:%S}",
    )
