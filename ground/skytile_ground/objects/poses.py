"""A run's poses once more: as it logged them, or from a file, under the options that are given now."""

from contextlib import suppress
from dataclasses import dataclass, fields, replace
from itertools import islice
from os.path import exists
from pathlib import Path

from skytile_edge.errors import InputError
from skytile_edge.formats.runlog import RunLog
from skytile_edge.frame import Frame
from skytile_edge.pose import Pose
from skytile_edge.pose_options import AUTO_POSE, NO_POSE, RIVALS, PoseOptions
from skytile_edge.sources.identity import is_another_source
from skytile_edge.sources.images import is_stills
from skytile_ground.pose.choice import is_address, open_poses
from skytile_ground.pose.corrections import Corrections

_OF_THE_SOURCE = {"pose", "pose_offset_s", "camera_delay_ms", "follow_course"}


@dataclass(frozen=True)
class Poses:
    each: list[Pose | None]
    terrain: Path | None
    notes: list[str]


def poses_of(log: RunLog, count: int, given: PoseOptions, source: Path | None) -> Poses:
    """Of the first `count` lines. An option that is not given again is the run's."""
    applied, notes = _applied(log), list[str]()
    options = _merged(applied, given)
    if options.pose == NO_POSE:
        return Poses([None] * count, None, [])
    frames = [
        Frame(
            line.index,
            line.frame,
            line.t,
            None,
            size=line.size,
            utc=line.utc,
            taken=line.taken,
            pose=line.pose,
        )
        for line in islice(log, count)
    ]
    has_fix = any(frame.pose and frame.pose.lat is not None for frame in frames)
    is_asked = bool(_OF_THE_SOURCE & given.pose_settings.keys())
    if is_asked and is_address(options.pose):
        raise InputError(f"{options.pose} is a live link, and the flight is over. Give --pose its .tlog.")
    at_hand = source if source and exists(source) else None  # noqa: PTH110
    if at_hand and is_another_source(log, at_hand):
        at_hand = None
    poses = [frame.pose for frame in frames]
    if is_asked or (not has_fix and options.pose == AUTO_POSE):
        if opened := open_poses(options, at_hand, bool(at_hand and is_stills(at_hand))):
            poses, applied = (
                [_with_lens(opened.pose_of(frame), frame.pose) for frame in frames],
                PoseOptions(),
            )
            notes = opened.notes
        elif is_asked:
            raise InputError(
                "These options need the run's own video or photos. Give --source, or --pose FILE."
            )
    if options.pose_settings != applied.pose_settings:
        correct = Corrections(options, applied)
        poses = [pose and correct(pose, frame.size) for pose, frame in zip(poses, frames, strict=True)]
    terrain = Path(options.terrain) if options.terrain else None
    if terrain and not given.terrain and not terrain.is_file():
        notes.append(
            f"The run's terrain, {terrain}, is not here, so the ground is taken as flat. Give --terrain."
        )
        terrain = None
    return Poses(poses, terrain, notes)


def _applied(log: RunLog) -> PoseOptions:
    """A later release may have logged options that this one lacks."""
    names = {each.name for each in fields(PoseOptions)}
    with suppress(InputError, TypeError):
        return PoseOptions(**{name: value for name, value in log.info.settings.pose.items() if name in names})
    return PoseOptions()


def _merged(applied: PoseOptions, given: PoseOptions) -> PoseOptions:
    new = given.pose_settings
    replaced = {name for rivals in RIVALS if new.keys() & set(rivals) for name in rivals}
    replaced |= _OF_THE_SOURCE - {"follow_course"} if "pose" in new else set()
    return PoseOptions(
        **{name: value for name, value in applied.pose_settings.items() if name not in replaced} | new
    )


def _with_lens(pose: Pose | None, logged: Pose | None) -> Pose | None:
    return replace(pose, lens=logged.lens) if pose and logged and not pose.lens else pose
