"""Opens what `--pose` names."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from skytile_edge.errors import InputError
from skytile_edge.formats.recorded import TLOG, recorded_run
from skytile_edge.frame import Frame
from skytile_edge.sources.photo_folder import PhotoFolder
from skytile_ground.mavlink.kept import KeptPoses
from skytile_ground.pose import subtitles
from skytile_ground.pose.footage import Footage
from skytile_ground.pose.logs import READERS
from skytile_ground.pose.photos import PhotoPoses
from skytile_ground.pose.subtitles import SubtitlePoses
from skytile_ground.pose.table import NamedPoses, read_table
from skytile_ground.pose.timed import TimedPoses
from skytile_ground.pose.unread import unread_telemetry
from skytile_ground.pose_options import AUTO_POSE, NO_POSE, PoseOptions
from skytile_ground.pose_source import PoseSource


def is_address(pose: str | os.PathLike[str]) -> bool:
    text = os.fspath(pose)
    if re.match(r"(?i)(udp\w*|tcp\w*|serial):|com\d+(,\d+)?$|/.*,\d+$", text):
        return True
    return os.path.realpath(text).startswith("/dev/") and not os.path.isfile(text)  # noqa: PTH113


def open_poses(
    options: PoseOptions,
    source: Path | PhotoFolder | None,
    is_stills: bool,
    logged: Sequence[Frame] = (),
    are_logged_own: bool = False,
) -> PoseSource | None:
    """From files, and not from a live `Link`. None where there is no pose to be had.

    `source` is the video or the photos, if they are files at hand. `logged` are the frames of a finished
    run, which stand in for them: `is_stills` then tells of that run. `are_logged_own` says that their
    poses came from the camera or a live link, and not from a file.
    """
    if options.pose == NO_POSE:
        return None
    run = recorded_run(source) if isinstance(source, Path) else None
    if run and options.pose == AUTO_POSE:
        return _kept_poses(run, options)
    if run and Path(options.pose).resolve() == (run / TLOG).resolve() and (run / TLOG).exists():
        return KeptPoses(run, options)
    if options.pose == AUTO_POSE:
        return _own_poses(source, is_stills, options)
    path = Path(options.pose)
    suffix = path.suffix.lower()
    if not os.path.isfile(path):  # noqa: PTH113 - Path raises on a name that is too long
        raise InputError(
            f"--pose is {path}, which is not a file. Give auto, none, a .srt, a flight's log, or an address "
            "such as udpin:127.0.0.1:14550."
        )
    if suffix == ".srt":
        if is_stills:
            raise InputError(f"{path} goes with a video, and these are still images. Leave --pose out.")
        return SubtitlePoses(path, subtitles.read_cues(path), options)
    if suffix == ".dat" or (suffix == ".txt" and "flightrecord" in path.name.lower()):
        raise InputError(
            f"{path} is in DJI's own form, which is not read. Turn the flight record into a .csv, with "
            "TXTlogToCSVtool or Airdata, and give that."
        )
    if suffix == ".ass":
        raise InputError(f"{path} may hold Autel's telemetry, which is not read. Give a table of poses.")
    own = _own_poses(source, is_stills, PoseOptions())
    footage = Footage(source, is_stills, own, logged, are_logged_own)
    log = READERS[suffix](path, options) if suffix in READERS else read_table(path, options, footage)
    return log if isinstance(log, NamedPoses) else TimedPoses(path, log, options, footage)


def _kept_poses(run: Path, options: PoseOptions) -> PoseSource | None:
    try:
        return KeptPoses(run, options) if (run / TLOG).is_file() else None
    except InputError as error:
        return PoseSource([f"{error} The frames have no pose."])


def _own_poses(source: Path | PhotoFolder | None, is_stills: bool, options: PoseOptions) -> PoseSource | None:
    """From the photos' tags, or the video's subtitles. Nobody named those, so their faults stop nothing."""
    if source and is_stills:
        return PhotoPoses(Path(source))
    if not isinstance(source, Path) or not source.is_file():
        return None
    path = subtitles.beside(source)
    try:
        cues = subtitles.read_cues(path) if path else []
    except InputError as error:
        return PoseSource([f"{error} The frames have no pose."])
    if not path or not subtitles.are_djis(cues):
        path, cues = source, subtitles.embedded_cues(source)
    if cues:
        return SubtitlePoses(path, cues, options)
    return PoseSource([unread]) if (unread := unread_telemetry(source)) else None
