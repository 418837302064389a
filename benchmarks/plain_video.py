"""A consumer drone's video, drawn from real ground. Its subtitles have a place and a height alone."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import av
import cv2
import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from benchmarks.surveys import Shot, degrees
from skytile_edge.boxes import Floats, Image

TARGET_BGR, _TARGET_M = (255, 0, 255), 0.55
_FOCAL_WIDTHS_A_MM = 1.25 / 43.27
_GRID_PX, _HAZE_M = 8, 700


class Leg(NamedTuple):
    """Rates are a second's."""

    seconds: float
    speed_m: float = 0.0
    turn_deg: float = 0.0
    tilt_deg: float = 0.0


PATROL = Leg(10, 8), Leg(4, 4, 22.5), Leg(6, 8), Leg(6), Leg(3, 0, 30), Leg(8, 8)
"""Out, a turn, a hover, a turn on the spot, and back."""


@dataclass(frozen=True, eq=False)
class PlainVideo:
    ground: Image | Callable[[float], Image]
    """It repeats, at `px_a_m`. A function gives it at each time."""
    legs: Sequence[Leg] = PATROL
    pitch_deg: float = 90.0
    crab_deg: float = 20.0
    """From the course to the camera's heading."""
    land: Callable[[Any, Any], Any] = lambda east, north: 0 * east
    size: tuple[int, int] = (1280, 720)
    fps: int = 15
    focal_35mm: float = 25.5
    px_a_m: float = 8.0
    seed: int = 0

    @cached_property
    def shots(self) -> list[Shot]:
        """The truth: 60 m up, and swaying."""
        random = np.random.default_rng(self.seed)
        rates = np.array([leg[1:] for leg in self.legs for _ in range(round(leg.seconds * self.fps))], float)
        speed, turn, tilt = gaussian_filter1d(rates, 0.6 * self.fps, axis=0).T / self.fps
        course = random.uniform(0, 360) + turn.cumsum()
        place = (speed * np.exp(1j * np.radians(course))).cumsum()
        steady = [
            place.imag,
            place.real,
            60 + 0 * tilt,
            course + self.crab_deg,
            self.pitch_deg + tilt.cumsum(),
        ]
        rows = np.column_stack([*steady, 0 * tilt]) + self._wander(
            random, 1.0, (0.2, 0.2, 0.3, 0.4, 0.1, 0.2)
        )
        focal = self.focal_35mm * _FOCAL_WIDTHS_A_MM * self.size[0]
        lens = focal, focal, self.size[0] / 2, self.size[1] / 2, 0, 0, 0, 0, 0
        return [replace(Shot(*row), size=self.size, lens=lens) for row in rows.tolist()]

    @cached_property
    def targets(self) -> Floats:
        """East, north and up: about one in each square of 25 m."""
        grid = np.mgrid[-300:300:25, -300:300:25].reshape(2, -1).T
        east, north = (grid + np.random.default_rng(self.seed).uniform(0, 15, grid.shape)).T
        return np.column_stack([east, north, self.land(east, north)])

    def write(self, path: Path, cue: str = "[focal_len: 24.00] {place} [rel_alt: {up:.3f}]") -> Path:
        """With its subtitles beside it. Their GPS has a steady error of 1.5 m an axis, and wanders."""
        random = np.random.default_rng([self.seed, 1])
        places = np.array([(shot.east, shot.north, shot.up) for shot in self.shots])
        places += self._wander(random, 5.0, (0.6, 0.6, 0.5)) + random.normal(0, (1.5, 1.5, 0.5))
        cues = []
        for at, ((lat, lon), up) in enumerate(zip(degrees(places).tolist(), places[:, 2], strict=True)):
            place = f"[latitude: {lat:.6f}] [longitude: {lon:.6f}]"
            timing = " --> ".join(_stamp(each / self.fps) for each in (at, at + 1))
            text = cue.format(place=place, lat=lat, lon=lon, up=up, shot=self.shots[at])
            cues.append(f"{at + 1}\n{timing}\n[iso: 100] {text}\n")
        path.with_suffix(".SRT").write_text("\n".join(cues))
        with av.open(f"file:{path}", "w") as container:
            options = {"preset": "superfast", "crf": "20", "g": str(self.fps), "bf": "0"}
            stream = container.add_stream("libx264", self.fps, options)
            stream.codec_context.width, stream.codec_context.height = self.size
            stream.codec_context.pix_fmt = "yuv420p"
            for index, image in enumerate(self.pictures()):
                picture = av.VideoFrame.from_ndarray(image, format="bgr24")
                picture.pts, picture.time_base = index, Fraction(1, self.fps)
                container.mux(stream.encode(picture))
            container.mux(stream.encode(None))
        return path

    def pictures(self) -> Iterator[Image]:
        width, height = self.size
        grid = np.dstack(np.meshgrid(*(np.arange(_GRID_PX / 2, side, _GRID_PX) for side in self.size)))
        for index, shot in enumerate(self.shots):
            ground = self.ground(index / self.fps) if callable(self.ground) else self.ground
            east, north = self._under(shot, grid)
            is_far = np.hypot(east - shot.east, north - shot.north) > _HAZE_M
            texture = np.dstack([east, -north]).astype(np.float32) * self.px_a_m
            wanted = cv2.resize(texture, (width, height)) + np.array(ground.shape[1::-1], np.float32) / 2
            image = cv2.remap(ground, wanted, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)  # type: ignore
            if is_far.any():
                image[cv2.resize(is_far.astype(np.uint8), self.size) > 0] = 200
            pixels, which = shot.project(self.targets)
            ranges_m = np.linalg.norm(self.targets[which] - (shot.east, shot.north, shot.up), axis=1)
            for pixel, radius in zip(pixels - 0.5, _TARGET_M * shot.lens[0] / ranges_m, strict=True):
                x, y = (16 * pixel).round().astype(int).tolist()
                cv2.circle(image, (x, y), round(16 * radius), TARGET_BGR, -1, cv2.LINE_AA, 4)
            yield np.asarray(image, np.uint8)

    def _under(self, shot: Shot, pixels: Floats) -> tuple[Floats, Floats]:
        axes = Rotation.from_euler("ZYX", [shot.yaw, -shot.down, shot.roll], degrees=True).as_matrix()
        rays = np.dstack([np.ones(pixels.shape[:2]), (pixels - shot.lens[2:4]) / shot.lens[0]]) @ axes.T
        slope = rays[..., :2] / np.maximum(rays[..., 2:], 0.02)
        drop = np.full(pixels.shape[:2], shot.up)
        for _ in range(12):
            east, north = shot.east + slope[..., 1] * drop, shot.north + slope[..., 0] * drop
            drop += 0.6 * (shot.up - self.land(east, north) - drop)
        return east, north

    def _wander(self, random: np.random.Generator, seconds: float, sigmas: Sequence[float]) -> Floats:
        count, width = sum(round(leg.seconds * self.fps) for leg in self.legs), seconds * self.fps
        smooth = gaussian_filter1d(random.standard_normal((count, len(sigmas))), width / 2, axis=0)
        return smooth * np.sqrt(np.sqrt(np.pi) * width) * sigmas


def _stamp(t: float) -> str:
    ms = round(1000 * t)
    return f"00:{ms // 60_000:02d}:{ms // 1000 % 60:02d},{ms % 1000:03d}"
