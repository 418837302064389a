"""DJI's subtitles, in a file of their own or inside the video."""

import math
import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import NamedTuple

import av

from skytile_edge.errors import InputError
from skytile_edge.formats.text import read_text
from skytile_edge.frame import Frame
from skytile_edge.pose import Pose
from skytile_edge.sources.video import open_container
from skytile_ground.geometry.earth import compass, wrapped
from skytile_ground.geometry.errors import GPS_M
from skytile_ground.pose.lenses import focal_px, is_prime, pinhole
from skytile_ground.pose_options import PoseOptions
from skytile_ground.pose_source import COURSE_ERROR_DEG, PoseSource
from skytile_ground.series import Series, course_deg, is_place, known

MAX_BYTES = 256 << 20
_TIME = r"(\d+):(\d\d):(\d\d)[,.](\d{1,3})"
_TIMING = re.compile(rf"^[ \t]*{_TIME}\s*-->\s*{_TIME}", re.M)
_N = r"([-+]?\d+(?:\.\d+)?)"
_END = r"(?=[^\d.])"  # a cue that was cut in the middle of a number must not give a wrong one
_NAMED = re.compile(rf"\b([a-z_]+) *: *{_N}{_END}")
_GPS = re.compile(rf"\b(?:gps|rtk) *\( *{_N}, *{_N}, *[-+\d.n/a]*(m?) *\)")
_HEIGHT = re.compile(rf"\bh +{_N}m")
_ZOOM = re.compile(rf"\bdzoom +{_N}{_END}")
_GIMBAL = re.compile(rf"\bg\.pry *\({_N}[^,]*, *{_N}[^,]*, *{_N}[^,)]*\)")
_NOSE = re.compile(rf"\b(?:drone(?:_|: *)yaw *: *|f\.pry *\([^,]*,[^,]*, *){_N}{_END}")
_IS_DJI = re.compile(r"\b(iso|framecnt|srtcnt|barometer|latitude|gps *\()", re.I)
_DEGREE_M, _REPEATS_S = 111_000, 0.3
_CROP_ERROR = 0.08  # video may use less of the sensor than its focal length says
_NOSE_ERROR_DEG = 5.0  # the gimbal follows the aircraft's heading, with a lag
_SAME_PLACE_DEG = 2e-4
_NO_PLACE = math.nan, math.nan


class Cue(NamedTuple):
    start: float
    end: float
    text: str


class SubtitlePoses(PoseSource):
    def __init__(self, name: Path, cues: list[Cue], options: PoseOptions) -> None:
        super().__init__()
        self._offset_s = (options.pose_offset_s or 0) - (options.camera_delay_ms or 0) / 1000
        self._follows_course = options.follow_course
        length_s = min(median(cue.end - cue.start for cue in cues), 1.0)
        self._places = Series({1}, reach_s=max(length_s, _REPEATS_S))
        self._rest = Series({2, 4, 5}, reach_s=length_s)
        decimals, has_datum = 0, True
        for cue in sorted(cues):
            values = _values(cue.text)
            lat, lon, height, altitude, *camera = (float(values.get(name, "nan")) for name in _COLUMNS)
            if "lon" not in values and cue is cues[-1] and len(cues) > 1:
                break  # it was cut short
            self._add_place(cue.start, (lat, lon) if is_place(lat, lon) else _NO_PLACE)
            self._rest.add(cue.start, height, altitude, *camera, *_focal_35mm_and_zoom(values))
            decimals = max(decimals, len(values.get("lat", "").partition(".")[2]))
            has_datum &= "altitude" not in values or "abs_alt" in values
        self._rounding_m = _DEGREE_M / 10**decimals
        # Some aircraft write three zeros whatever the gimbal does.
        self._has_gimbal = any(known(angle) for row in self._rest.rows for angle in row[2:5])
        if all(math.isnan(lat) for lat, _ in self._places.rows):
            self.warn(f"The subtitles of {name} hold no position, so no box gets one. Give another --pose.")
        if not has_datum:
            self.warn(
                f"The subtitles of {name} do not say what their altitude is above. --takeoff-altitude-m "
                "gives its value on the ground at take-off, which is 0 if it counts from there."
            )

    def pose_of(self, frame: Frame) -> Pose | None:
        t, size = frame.t + self._offset_s, frame.size
        if not (rest := self._rest.at(t)):
            return None
        height, altitude, yaw, pitch, roll, nose, focal, zoom = map(known, rest)
        lat, lon = map(known, self._places.at(t) or _NO_PLACE)
        yaw_error = None
        if not self._has_gimbal:
            yaw = pitch = roll = None
        if self._follows_course:
            yaw, yaw_error = course_deg(self._places, t, self._rounding_m), COURSE_ERROR_DEG
        elif yaw is None and nose is not None:
            yaw, yaw_error = nose, _NOSE_ERROR_DEG
        rounding_m = self._rounding_m / math.sqrt(12)
        return Pose(
            lat=lat,
            lon=None if lon is None else wrapped(lon),
            height_m=height,
            altitude_m=altitude,
            yaw_deg=compass(yaw),
            pitch_deg=-pitch if pitch else pitch,
            roll_deg=roll,
            lens=pinhole(focal_px(focal, size), size, _CROP_ERROR) if focal and size else None,
            position_error_m=math.hypot(GPS_M, rounding_m) if lat and rounding_m > 0.1 else None,
            yaw_error_deg=yaw_error,
            zoom=zoom if zoom and zoom > 1 else None,
        )

    def _add_place(self, t: float, place: tuple[float, float]) -> None:
        """A fix is repeated for some frames, and is true at the first."""
        places = self._places
        if not places.rows or places.rows[-1] != place or t - places.times[-1] >= _REPEATS_S:
            places.add(t, *place)


def read_cues(path: Path) -> list[Cue]:
    """FFmpeg's reader and the `srt` package trim each cue, and so hide a last number that was cut short."""
    text = read_text(path, MAX_BYTES)
    timings = list(_TIMING.finditer(text))
    if not timings:
        raise InputError(f"{path} holds no subtitles: no line reads as 00:00:01,000 --> 00:00:02,000.")
    ends = [each.start() for each in timings[1:]] + [len(text)]
    cues = [
        Cue(_seconds(each.groups()[:4]), _seconds(each.groups()[4:]), text[each.end() : end])
        for each, end in zip(timings, ends, strict=True)
    ]
    if (at := _first_clash(cues)) is not None:
        raise InputError(
            f"{path} gives a second pose for {cues[at].start:g} s, in its subtitle {at + 1}. If it was "
            "joined from several clips' files, run each clip with its own."
        )
    return cues


def _first_clash(cues: list[Cue]) -> int | None:
    """The first cue that tells of an earlier one's time, and otherwise. Its neighbour may differ a little."""
    if all(a.start < b.start for a, b in pairwise(cues)):
        return None
    within_s, clashes = min(median(cue.end - cue.start for cue in cues), 1.0) / 2, []
    for a, b in pairwise(sorted(range(len(cues)), key=lambda at: cues[at].start)):
        if cues[b].start - cues[a].start <= within_s:
            first, second = _values(cues[a].text), _values(cues[b].text)
            names, apart = (("lat", "lon"), _SAME_PLACE_DEG) if abs(a - b) == 1 else (_COLUMNS, 0)
            shared = first.keys() & second.keys() & set(names)
            if any(abs(float(first[name]) - float(second[name])) > apart for name in shared):
                clashes.append(max(a, b))
    return min(clashes, default=None)


def embedded_cues(video: Path) -> list[Cue]:
    """Those before any damage, and before their time starts again."""
    cues: list[Cue] = []
    with suppress(av.FFmpegError), open_container(video) as container:
        if not container.streams.subtitles:
            return []
        # The gigabytes between the subtitles are then not read from the card. PyAV 15 cannot do this.
        if hasattr(av.stream, "Discard"):
            for pictures in container.streams.video:
                pictures.discard = av.stream.Discard.all
        stream = container.streams.subtitles[0]
        skipped = 2 if stream.codec_context.name == "mov_text" else 0  # its length
        for packet in container.demux(stream):
            if packet.pts is not None and packet.time_base and packet.size > skipped:
                start = float(packet.pts * packet.time_base)
                end = start + float((packet.duration or 0) * packet.time_base)
                cues.append(Cue(start, end, bytes(packet)[skipped:].decode(errors="replace") + "\n"))
                if not are_djis(cues[:1]):
                    return []
    return cues[: _first_clash(cues)]


def beside(video: Path) -> Path | None:
    paths = (video.with_suffix(suffix) for suffix in (".SRT", ".srt", ".Srt"))
    return next(filter(Path.is_file, paths), None)


def are_djis(cues: Iterable[Cue]) -> bool:
    return any(_IS_DJI.search(cue.text) for cue in cues)


_COLUMNS = "lat", "lon", "height", "altitude", "gb_yaw", "gb_pitch", "gb_roll", "nose"
_ALIASES = {
    **{"latitude": "lat", "longitude": "lon", "longtitude": "lon", "abs_alt": "altitude"},
    **dict.fromkeys(("rel_alt", "barometer", "hb"), "height"),
}


def _values(text: str) -> dict[str, str]:
    text = text.lower().replace("\N{NO-BREAK SPACE}", " ")
    values = dict(_NAMED.findall(text))
    values |= {_ALIASES[name]: value for name, value in values.items() if name in _ALIASES}
    if gps := _GPS.search(text):  # the Matrice 300 puts latitude first, and an M after the third number
        values["lat"], values["lon"] = gps.group(1, 2) if gps[3] else gps.group(2, 1)
    if height := _HEIGHT.search(text):
        values["height"] = height[1]
    if gimbal := _GIMBAL.search(text):
        values["gb_pitch"], values["gb_roll"], values["gb_yaw"] = gimbal.groups()
    if nose := _NOSE.search(text):
        values["nose"] = nose[1]
    if zoom := _ZOOM.search(text):
        values["dzoom"] = zoom[1]
    return values


def _focal_35mm_and_zoom(values: dict[str, str]) -> tuple[float, float]:
    """The focal length with the digital zoom in it, as those aircraft write it whose zoom has a point.

    The others count the zoom in ten thousandths, and some the focal length in tenths.
    """
    stated, ratio = values.get("focal_len", "nan"), values.get("dzoom_ratio", "")
    focal, zoom = float(stated), float(ratio or values.get("dzoom", 1))
    if stated.isdigit() and focal >= 100:
        focal /= 10
    zoom = max(zoom / 10_000 if zoom >= 1000 else zoom, 1)
    holds_zoom = "." in ratio and (is_prime(focal / zoom) or not is_prime(focal))
    return focal if holds_zoom else focal * zoom, zoom


def _seconds(parts: tuple[str, ...]) -> float:
    hours, minutes, seconds, fraction = parts
    return int(hours) * 3600 + int(minutes) * 60 + float(f"{seconds}.{fraction}")
