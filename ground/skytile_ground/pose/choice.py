"""Opens what `--pose` names."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from skytile_edge.errors import InputError
from skytile_edge.frame import Frame
from skytile_ground.mavlink.link import Link
from skytile_ground.mavlink.tlog import TelemetryLog
from skytile_ground.pose import subtitles
from skytile_ground.pose.footage import Footage
from skytile_ground.pose.photos import PhotoPoses
from skytile_ground.pose.source import PoseSource
from skytile_ground.pose.table import NamedPoses, read_table
from skytile_ground.pose.timed import TimedPoses
from skytile_ground.pose_options import AUTO_POSE, NO_POSE, PoseOptions


def is_address(pose: str | os.PathLike[str]) -> bool:
    text = os.fspath(pose)
    if re.match(r"(?i)(udp\w*|tcp\w*|serial):|com\d+(,\d+)?$|/.*,\d+$", text):
        return True
    return os.path.realpath(text).startswith("/dev/") and not os.path.isfile(text)  # noqa: PTH113


def open_poses(
    options: PoseOptions,
    source: Path | None,
    is_stills: bool,
    logged: Sequence[Frame] = (),
    are_logged_own: bool = False,
) -> PoseSource | None:
    """None where there is no pose to be had.

    `source` is the video or the photos, if they are files at hand. `logged` are the frames of a finished
    run, which stand in for them: `is_stills` then tells of that run. `are_logged_own` says that their
    poses came from the camera or a live link, and not from a file.
    """
    photos, delay_s = (
        PhotoPoses(source) if source and is_stills else None,
        (options.camera_delay_ms or 0) / 1000,
    )
    if options.pose == NO_POSE:
        return None
    if options.pose == AUTO_POSE:
        return photos or (_own_subtitles(source, options) if source and source.is_file() else None)
    if is_address(options.pose):
        return Link(os.fspath(options.pose), delay_s, options)
    path = Path(options.pose)
    if not os.path.isfile(path):  # noqa: PTH113 - Path raises on a name that is too long
        raise InputError(
            f"--pose is {path}, which is not a file. Give auto, none, a .srt, .tlog or .csv, or an address "
            "such as udpin:127.0.0.1:14550."
        )
    if path.suffix.lower() == ".srt":
        if is_stills:
            raise InputError(f"{path} goes with a video, and these are still images. Leave --pose out.")
        return _subtitles(path, subtitles.read_cues(path), options)
    if path.suffix.lower() in (".bin", ".ulg", ".dat"):
        raise InputError(
            f"{path} is an aircraft's own log, which is not read. Give a .tlog, or a .csv of it."
        )
    own = photos or (_own_subtitles(source, PoseOptions()) if source and source.is_file() else None)
    footage = Footage(source, is_stills, own, logged, are_logged_own)
    if path.suffix.lower() == ".tlog":
        return TimedPoses(path, TelemetryLog(path, options.follow_course, options), options, footage)
    table = read_table(path, options, footage)
    return table if isinstance(table, NamedPoses) else TimedPoses(path, table, options, footage)


def _own_subtitles(video: Path, options: PoseOptions) -> PoseSource | None:
    """Nobody asked for them by name, so a fault in them does not stop the run."""
    path = subtitles.beside(video)
    try:
        cues = subtitles.read_cues(path) if path else []
    except InputError as error:
        return _Unreadable(f"{error} The frames have no pose.")
    if not subtitles.are_djis(cues):
        path, cues = video, subtitles.embedded_cues(video)
    return _subtitles(path or video, cues, options) if cues else None


def _subtitles(path: Path, cues: list[subtitles.Cue], options: PoseOptions) -> PoseSource:
    offset_s = (options.pose_offset_s or 0) - (options.camera_delay_ms or 0) / 1000
    return subtitles.SubtitlePoses(path, cues, offset_s, options.follow_course)


class _Unreadable(PoseSource):
    def __init__(self, problem: str) -> None:
        super().__init__()
        self.warn(problem)

    def pose_of(self, frame: object) -> None:
        return None
