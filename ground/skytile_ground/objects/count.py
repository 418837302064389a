"""From a run log to its objects: by their places where the frames have poses, and else by their tracks."""

import re
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from skytile_edge.boxes import Floats, Ints
from skytile_edge.formats.runlog import RunLog
from skytile_edge.pose_options import PoseOptions
from skytile_edge.sources.images import is_stills
from skytile_ground.alignment.features import FrameMatches, Images
from skytile_ground.alignment.survey import Survey
from skytile_ground.geometry.terrain import Terrain
from skytile_ground.objects.coverage import Coverage, coverage, flight_path
from skytile_ground.objects.pieces import piece_owners, with_pieces_joined
from skytile_ground.objects.placing import Placed, place
from skytile_ground.objects.poses import poses_of
from skytile_ground.objects.retrack import seconds, with_ids
from skytile_ground.objects.summary import TrackedObject, summarise
from skytile_ground.pose import advice
from skytile_scoring.boxes.predictions import Predictions, read_predictions
from skytile_scoring.phrases import counted

_VIDEO_WIDTHS, _TERRAIN_CHECKS = 0.1, 20


@dataclass(frozen=True, eq=False)
class Count:
    seen: Predictions
    """Each box has its object's id."""
    objects: list[TrackedObject]
    warnings: list[str]
    owners: dict[int, int]
    """From a track's id to its object's, where they differ."""
    unmapped: str | None = None
    """Why there is no map."""
    coverage: list[Coverage] = field(default_factory=list)
    flight: Any = field(default_factory=shapely.MultiLineString)
    is_tracked: bool = True
    """False for photos, whose boxes are joined by their places alone."""
    matches: FrameMatches = field(default_factory=dict)


def count_objects(
    log: RunLog,
    options: PoseOptions,
    source: Path | None,
    images: Images,
    run: Predictions | None = None,
    known: FrameMatches | None = None,
) -> Count:
    """`run` is the log's boxes without the carried ones, if they have been read already.

    `known` are an earlier count's matches.
    """
    run = run or read_predictions(log.folder, carried=False)
    poses = poses_of(log, len(run.frames), options, source)
    with ExitStack() as stack:
        terrain = stack.enter_context(closing(Terrain(poses.terrain))) if poses.terrain else None
        survey, warnings = Survey(poses.each, run.sizes, terrain), [*run.warnings, *poses.notes]
        if log.info.ended == "stopped" and log.info.source_path:  # a camera's run has no other way to end
            warnings.append(
                f"The run was stopped after {counted(len(run.frames), 'frame')}, so the rest of "
                f"{log.info.source} was not searched."
            )
        if not survey.is_aimed or not np.isfinite(survey.footprints).any():
            seen, owners = _tracked(run)
            problems = _problems(survey, np.arange(len(run.frames)))
            has_fix = any(pose and pose.lat is not None for pose in poses.each)
            why = (
                next((each for each in problems if each != advice.GAP), advice.GAP)
                if has_fix
                else advice.NO_POSE
            )
            warnings += (
                problems if has_fix else [why] * bool(options.pose_settings.keys() - {"pose"} or poses.notes)
            )
            return Count(seen, summarise(seen, log.info.settings.track), warnings, owners, why)
        return _mapped(run, survey, images, known or {}, warnings)


def _mapped(
    run: Predictions, survey: Survey, images: Images, known: FrameMatches, warnings: list[str]
) -> Count:
    (ran,) = np.nonzero(np.array(run.statuses) == "ok")
    is_video = _is_video(run, survey.steps(ran[np.isfinite(survey.footprints[ran, 0])]))
    alone = replace(run, boxes=replace(run.boxes, track_id=np.arange(len(run.boxes))))
    seen, owners = _tracked(run) if is_video else (alone, {})
    assert seen.boxes.track_id is not None
    placed = place(seen, survey, seconds(run) if is_video else None, images, known)
    if is_video:
        joined = dict(zip(seen.boxes.track_id.tolist(), placed.ids.tolist(), strict=True))
        owners = joined | {piece: joined.get(owner, owner) for piece, owner in owners.items()}
    else:
        placed = _renumbered(placed)
    seen = replace(seen, boxes=replace(seen.boxes, track_id=placed.ids))
    objects = [
        replace(each, **vars(placed.places[each.id])) if each.id in placed.places else each
        for each in summarise(seen, has_voted=False)
    ]
    warnings += _problems(survey, np.unique(seen.boxes.frame[~placed.is_located])) + placed.warnings
    covered = coverage(placed.survey, ran)
    return Count(
        seen, objects, warnings, owners, None, covered, flight_path(survey), is_video, placed.matches
    )


def _is_video(run: Predictions, steps: Floats) -> bool:
    """Whether to go by tracks. It takes two of three signs, since photos that lie close are still photos."""
    is_filmed = not is_stills(Path(run.info.source_now)) and bool(re.search(r"_f\d+\.jpg$", run.frames[0]))
    is_smooth = bool(len(steps) and np.median(steps) < _VIDEO_WIDTHS)
    return is_filmed + is_smooth + (run.boxes.track_id is not None) >= 2


def _tracked(run: Predictions) -> tuple[Predictions, dict[int, int]]:
    seen = with_ids(run)
    owners = piece_owners(seen.boxes)
    return with_pieces_joined(seen, owners), owners


def _renumbered(placed: Placed) -> Placed:
    names, ids = np.unique(placed.ids, return_inverse=True)
    places = {
        at: placed.places[name] for at, name in enumerate(names.tolist(), start=1) if name in placed.places
    }
    return replace(placed, ids=ids + 1, places=places)


def _problems(survey: Survey, unlocated: Ints) -> list[str]:
    """Each cause once, for these frames."""
    poses, terrain = survey.poses, survey.terrain
    spread = [pose for pose in poses[:: len(poses) // _TERRAIN_CHECKS + 1] if pose]
    datum = (
        next(filter(None, (advice.against_terrain(pose, terrain) for pose in spread)), None)
        if terrain
        else None
    )
    causes = (
        advice.lacking(poses[at], terrain) or advice.unmet(poses[at], terrain) for at in unlocated.tolist()
    )
    return [*filter(None, [datum]), *dict.fromkeys(causes)]
