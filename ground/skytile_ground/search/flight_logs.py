"""Finds the flight log on a card that gives a run the poses which its own files lack."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

import numpy as np

from skytile_edge.boxes import Bools
from skytile_edge.errors import SkytileError
from skytile_edge.frame import Frame
from skytile_edge.pose import Pose
from skytile_edge.sources.photo_folder import PhotoFolder
from skytile_ground.pose.choice import open_poses
from skytile_ground.pose.timed import TimedPoses
from skytile_ground.pose_options import PoseOptions
from skytile_ground.search.card import Card
from skytile_ground.search.media import Media

_PROBES = 20


def log_for(card: Card, files: Sequence[Media]) -> str | None:
    """One that states more of the poses than the files do, for nearly all of the frames that they place."""
    if not card.logs or files[0].kind == "mosaic":
        return None
    own = _stated(_poses(files, None))
    best, stem = None, PurePosixPath(files[0].name).with_suffix("")
    for name in sorted(card.logs, key=lambda name: PurePosixPath(name).with_suffix("") != stem):
        if own.all():
            break
        with suppress(SkytileError, OSError):
            # A table whose seconds start at 0 fits any video. So it must have the video's name, or its GPS.
            is_tied = (
                files[0].kind == "photos" or own[:, 0].any() or PurePosixPath(name).with_suffix("") == stem
            )
            logged = _stated(_poses(files, card.root / name, bool(is_tied)))
            if logged.sum() > own.sum() and logged[:, 0].sum() >= 0.9 * own[:, 0].sum():
                best, own = name, logged
    return best


def _poses(files: Sequence[Media], log: Path | None, is_tied: bool = True) -> list[Pose | None]:
    """Of some frames, from all through the run."""
    first, are_stills = files[0], files[0].kind == "photos"
    source = PhotoFolder(first.root, [each.name for each in files]) if are_stills else first.path
    poses = open_poses(PoseOptions(pose=log) if log else PoseOptions(), source, are_stills)
    shares = (np.arange(_PROBES) + 0.5) / _PROBES
    if not poses or (not is_tied and not (isinstance(poses, TimedPoses) and poses.has_found_its_time)):
        return [None] * _PROBES
    if are_stills:
        chosen = (files[int(share * len(files))] for share in shares)
        return [poses.pose_of(Frame(0, each.name, 0, None, size=each.size)) for each in chosen]
    return [poses.pose_of(Frame(0, "", share * first.seconds, None, size=first.size)) for share in shares]


def _stated(poses: list[Pose | None]) -> Bools:
    """For each: whether it has a place; and with that a height, a heading and a pitch."""
    placed = (pose if pose and pose.place else Pose() for pose in poses)
    return ~np.isnan(
        np.array([(each.lat, each.height_m, each.yaw_deg, each.pitch_deg) for each in placed], float)
    )
