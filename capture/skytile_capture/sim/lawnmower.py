"""A search flight over the simulator's scene, taken as 20 times its size, so that its toys are cars."""

import math
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import av

from skytile_capture.sim import scene
from skytile_edge.formats.spreadsheets import to_csv
from skytile_flightcards.camera import FOCAL_PX, FRAME_SIZE
from skytile_flightcards.sticks import LocalPose

FPS, HEIGHT_M, PITCH_DEG = 10, 60.0, 40.0
FOV_DEG = math.degrees(2 * math.atan(FRAME_SIZE[0] / 2 / FOCAL_PX))
HOME = 47.0, 8.0, 450.0
"""Latitude, longitude and altitude."""

_M_PER_CM, _CORNER_CM = 0.2, 1000  # the ground's texture mirrors itself at 0
_LANES, _LANE_M, _APART_M, _SPEED_M_S, _HOVER_S, _SPEED_UP_S = 3, 170.0, 60.0, 13.0, 2.0, 3.0
_TARGETS = (
    # North and east of home, in metres; heading; and class. Two pairs are parked side by side.
    (70, -12, 20, 0),
    (105, 28, 100, 1),
    (120, 70, 75, 0),
    (126, 71, 80, 0),
    (45, 55, 150, 2),
    (85, 100, 60, 1),
    (87, 108, 300, 1),
    (150, 135, 120, 2),
)
_LENGTH_M = _LANES * _LANE_M + (_LANES - 1) * math.pi * _APART_M / 2
DURATION_S = _HOVER_S + _SPEED_UP_S / 2 + _LENGTH_M / _SPEED_M_S
FRAMES = int(DURATION_S * FPS)


class TruePose(NamedTuple):
    north_m: float
    east_m: float
    heading_deg: float
    speed_m_s: float
    bank_deg: float


def true_pose(t: float) -> TruePose:
    """A hover, then lanes to the north and south that are joined by half circles."""
    moving_s, radius = max(min(t, DURATION_S) - _HOVER_S, 0), _APART_M / 2
    speed = _SPEED_M_S * min(moving_s / _SPEED_UP_S, 1)
    flown = speed * (moving_s - min(moving_s, _SPEED_UP_S) / 2)
    lane, along = divmod(min(flown, _LENGTH_M - 1e-6), _LANE_M + math.pi * radius)
    way, turned = (-1) ** int(lane), max(along - _LANE_M, 0) / radius
    ahead = min(along, _LANE_M) + radius * math.sin(turned)
    bank = way * math.degrees(math.atan(speed**2 / radius / 9.81)) if turned else 0.0
    return TruePose(
        ahead if way > 0 else _LANE_M - ahead,
        lane * _APART_M + radius * (1 - math.cos(turned)),
        90 - way * (90 - math.degrees(turned)),
        speed,
        bank,
    )


def degrees(north_m: float, east_m: float) -> tuple[float, float]:
    """By the textbook's series for a degree's length, and not by the code that the flight is to test."""
    phi = math.radians(HOME[0])
    per_lat = 111_132.92 - 559.82 * math.cos(2 * phi) + 1.175 * math.cos(4 * phi)
    per_lon = 111_412.84 * math.cos(phi) - 93.5 * math.cos(3 * phi)
    return HOME[0] + north_m / per_lat, HOME[1] + east_m / per_lon


def target_places() -> list[tuple[float, float]]:
    return [degrees(north, east) for north, east, _, _ in _TARGETS]


def targets_csv() -> bytes:
    rows = (
        {"id": number, "class": scene.CLASSES[class_id], "lat": round(lat, 7), "lon": round(lon, 7)}
        for number, ((*_, class_id), (lat, lon)) in enumerate(zip(_TARGETS, target_places(), strict=True), 1)
    )
    return to_csv(("id", "class", "lat", "lon"), rows)


def video(advance: Callable[[], None]) -> bytes:
    """From a gimbal that follows the nose. Its index comes first, so that it can be streamed."""
    solids = tuple(
        scene.vehicle(kind, _cm(north), _cm(east), heading) for north, east, heading, kind in _TARGETS
    )
    lens_cm = scene.eye_of(LocalPose())[2]
    with TemporaryDirectory() as scratch:
        path = Path(scratch, "survey.mp4")
        with av.open(f"file:{path}", "w", options={"movflags": "faststart"}) as container:
            stream = container.add_stream(
                "libx264", FPS, {"preset": "ultrafast", "tune": "zerolatency", "g": "20"}
            )
            stream.codec_context.width, stream.codec_context.height = FRAME_SIZE
            for north, east, heading, _, _ in (true_pose(index / FPS) for index in range(FRAMES)):
                pose = LocalPose(0, _cm(north), _cm(east), HEIGHT_M / _M_PER_CM - lens_cm, heading)
                image, _ = scene.render(pose, solids, pitch_deg=PITCH_DEG)
                container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="bgr24")))
                advance()
            container.mux(stream.encode(None))
        return path.read_bytes()


def _cm(metres: float) -> float:
    return _CORNER_CM + metres / _M_PER_CM
