"""A run's poses once more: as it logged them, or from a file, under the options that are given now."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from os.path import exists, isfile
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from skytile_edge.errors import InputError
from skytile_edge.formats.ownership import crc32_of
from skytile_edge.formats.pose_record import pose_from_json, pose_to_json
from skytile_edge.formats.recorded import TLOG, recorded_run
from skytile_edge.formats.runlog import RunLog
from skytile_edge.frame import Frame
from skytile_edge.pose import Pose
from skytile_edge.sources.identity import is_another_source
from skytile_ground.objects.options import OF_THE_SOURCE, known_options, without_replaced
from skytile_ground.pose.choice import is_address, open_poses
from skytile_ground.pose.corrections import Corrections
from skytile_ground.pose_options import AUTO_POSE, BY_CAMERA, NO_POSE, NO_TERRAIN, PoseOptions

_OF_THE_CAMERA = {*BY_CAMERA, "stabilised", "yaw_offset_deg"}


class Reading(BaseModel):
    """Poses as a count read them from a file. It keeps them, since that file may be on the card."""

    options: dict[str, Any]
    crc32: int | None
    """Of the file that `--pose` names."""
    poses: list[dict[str, Any] | None]
    notes: list[str]


@dataclass(frozen=True)
class Poses:
    each: list[Pose | None]
    options: PoseOptions
    """The run's, and the count's over them."""
    reading: Reading | None = None
    """None where they are the log's own."""
    notes: Sequence[str] = ()

    @property
    def terrain(self) -> Path | None:
        path = None if self.options.pose == NO_POSE else self.options.terrain_file
        if path and not path.exists():
            raise InputError(
                f"The terrain, {path}, is not there. Give --terrain with its new place, or --terrain "
                f"{NO_TERRAIN} to count without one."
            )
        return path


def poses_of(
    log: RunLog,
    frames: list[Frame],
    given: dict[str, Any],
    source: Path | None,
    is_stills: bool,
    earlier: Reading | None,
) -> Poses:
    """An option that is not `given` is the run's."""
    applied = _applied(log)
    options = PoseOptions(**without_replaced(applied.pose_settings, given) | given)
    if options.pose == NO_POSE:
        return Poses([None] * len(frames), options)
    poses, reading = [frame.pose for frame in frames], None
    is_asked = bool(OF_THE_SOURCE & given.keys())
    if is_address(options.pose) and (log.folder / TLOG).is_file() and is_asked:
        options, source = replace(options, pose=log.folder / TLOG), source or log.folder
    if is_asked and is_address(options.pose):
        raise InputError(f"{options.pose} is a live link, and the flight is over. Give --pose its .tlog.")
    has_fix = any(pose and pose.lat is not None for pose in poses)
    # How a flight log is read rests on the camera too: its offset on the lens, a gimbal's part on the pitch.
    is_file = options.pose != AUTO_POSE and bool(earlier or isfile(options.pose))  # noqa: PTH113
    if is_asked or (options.pose == AUTO_POSE and not has_fix) or (is_file and given.keys() & _OF_THE_CAMERA):
        reading = _read(log, frames, options, source, is_stills, earlier)
        if is_asked and not reading:
            raise InputError(
                "These options need the run's own video or photos. Give --source, or --pose FILE."
            )
    notes = list(reading.notes) if reading else []
    if reading:
        if applied.fov_deg or applied.calibration:  # a lens that is not marked as the camera's own was given
            poses = [pose if pose and pose.supplied is not None else None for pose in poses]
        read = zip(map(pose_from_json, reading.poses), poses, strict=True)
        poses = [pose.with_camera_of(logged) if pose else None for pose, logged in read]
        applied = PoseOptions()
    if options.pose_settings != applied.pose_settings:
        correct = Corrections(options, applied)
        poses = [
            correct(pose, frame.size) if pose else None for pose, frame in zip(poses, frames, strict=True)
        ]
        notes += correct.unused()
    return Poses(poses, options, reading, notes)


def _read(
    log: RunLog,
    frames: list[Frame],
    options: PoseOptions,
    source: Path | None,
    is_stills: bool,
    earlier: Reading | None,
) -> Reading | None:
    if source and not _is_at_hand(log, frames, source):
        source = None
    settings = {name: value for name, value in options.pose_settings.items() if name in OF_THE_SOURCE}
    crc32 = crc32_of(Path(options.pose)) if options.pose != AUTO_POSE and isfile(options.pose) else None  # noqa: PTH113
    if earlier and (earlier.options, len(earlier.poses)) == (settings, len(frames)):
        has_gone = options.pose != AUTO_POSE and crc32 is None
        if has_gone or (not source and crc32 == earlier.crc32):
            return earlier
    logged = _applied(log).pose
    are_own = logged == AUTO_POSE or is_address(logged)
    if not (opened := open_poses(options, source, is_stills, frames, are_logged_own=are_own)):
        return None
    read = (None if frame.time_unknown else opened.pose_of(frame) for frame in frames)
    poses = [pose_to_json(pose) if pose else None for pose in read]
    return Reading(options=settings, crc32=crc32, poses=poses, notes=opened.warnings)


def _is_at_hand(log: RunLog, frames: list[Frame], source: Path) -> bool:
    if not exists(source) or is_another_source(log, source):  # noqa: PTH110
        return False
    if recorded_run(source):
        return True
    # A card that is out may leave its folder behind.
    return not source.is_dir() or all((source / frame.name).is_file() for frame in frames if frame.size)


def _applied(log: RunLog) -> PoseOptions:
    with suppress(InputError, TypeError):
        return PoseOptions(**known_options(log.info.settings.pose))
    return PoseOptions()
