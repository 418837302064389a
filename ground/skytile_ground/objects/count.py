"""From a run log to its objects: by their places where the frames have poses, and else by their pictures."""

import re
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import shapely

from skytile_edge.boxes import Floats, Ints
from skytile_edge.errors import InputError
from skytile_edge.formats.predictions import Predictions, read_predictions
from skytile_edge.formats.runlog import RunLog
from skytile_edge.phrases import counted, some
from skytile_edge.sources.images import is_stills
from skytile_edge.tracking.tracker import LOST_S
from skytile_ground.alignment.features import FrameMatches, Images
from skytile_ground.alignment.levels import with_lower_ground
from skytile_ground.alignment.survey import Survey
from skytile_ground.geometry.datum import Anchors
from skytile_ground.geometry.terrain import Terrain
from skytile_ground.objects.coverage import Coverage, coverage, flight_path
from skytile_ground.objects.lines import Lines
from skytile_ground.objects.options import CountOptions
from skytile_ground.objects.pieces import piece_owners, with_pieces_joined
from skytile_ground.objects.placing import Placed, place
from skytile_ground.objects.poses import Poses, Reading, poses_of
from skytile_ground.objects.retrack import seconds, with_ids
from skytile_ground.objects.stills import with_shared_boxes_joined
from skytile_ground.objects.summary import TrackedObject, summarise
from skytile_ground.pose import advice

CONFIRMED = 3
_VIDEO_WIDTHS, _CROSSING_WIDTHS = 0.1, 0.7
_LEVEL = (
    "No overlap between frames showed how high the ground lies. The radii allow for that. The coverage is "
    "drawn at the take-off point's level, and is smaller where the ground is higher."
)


class Earlier(NamedTuple):
    """What a count learnt from the card."""

    matches: FrameMatches
    reading: Reading | None


@dataclass(frozen=True, eq=False)
class Count:
    seen: Predictions
    """Each box has its object's id."""
    objects: list[TrackedObject]
    warnings: list[str]
    owners: dict[int, int]
    """From a track's id to its object's, where they differ."""
    learnt: Earlier
    is_tracked: bool
    """False for photos, whose boxes are joined by their places alone."""
    unmapped: str | None = None
    """Why there is no map."""
    coverage: list[Coverage] = field(default_factory=list)
    flight: Any = field(default_factory=shapely.MultiLineString)
    min_sightings: int = CONFIRMED
    """What is enough to confirm any object."""


def count_objects(
    log: RunLog,
    options: CountOptions,
    source: Path | None,
    images: Images,
    earlier: Earlier,
    run: Predictions | None = None,
) -> Count:
    """`run` is the log's boxes without the carried ones, if they have been read already."""
    run = run or read_predictions(log.folder, carried=False)
    if _are_stills(run) and run.boxes.track_id is not None and not run.info.settings.track_asked:
        run = replace(run, boxes=replace(run.boxes, track_id=None)[run.boxes.score >= run.conf])
    lines = Lines.of(log, len(run.frames))
    poses = poses_of(log, lines.frames, options.pose, source, _are_stills(run), earlier.reading)
    with ExitStack() as stack:
        terrain = stack.enter_context(closing(Terrain(path))) if (path := poses.terrain) else None
        survey = _survey(poses, run.sizes, terrain)
        count = _mapped(run, survey, lines.windows, images, earlier.matches) if survey.is_aimed else None
        count = count or _unmapped(run, survey, poses, images, earlier.matches)
    if needed := options.min_sightings:
        objects = [replace(each, confirmed=each.sightings >= needed) for each in count.objects]
        count = replace(count, objects=objects, min_sightings=needed)
    return replace(
        count,
        warnings=list(dict.fromkeys([*_before(run, lines, poses, bool(options.pose)), *count.warnings])),
        learnt=count.learnt._replace(reading=poses.reading),
    )


def _survey(poses: Poses, sizes: Ints, terrain: Terrain | None) -> Survey:
    if not terrain:
        return Survey(poses.each, sizes, None)
    places = np.array([(pose.lat, pose.lon) for pose in poses.each if pose], float).reshape(-1, 2)
    if np.isfinite(places).any() and np.isnan(terrain.heights_at(*places.T)).all():
        raise InputError(
            f"{terrain.path} has no heights under this flight. Give another --terrain, or --terrain none."
        )
    anchors = Anchors(terrain, poses.options)
    tied = [anchors.tied(pose) if pose else (None, 0.0) for pose in poses.each]
    return Survey([pose for pose, _ in tied], sizes, terrain, np.array([error_m for _, error_m in tied]))


def _mapped(
    run: Predictions, survey: Survey, windows: Floats, images: Images, known: FrameMatches
) -> Count | None:
    """None if no frame shows the ground."""
    (ran,), widest = np.nonzero(np.array(run.statuses) == "ok"), with_lower_ground(survey) or survey
    if not np.isfinite(widest.footprints).any():
        return None
    steps = widest.steps(ran[np.isfinite(widest.footprints[ran, 0])])
    step = float(np.median(steps)) if len(steps) else 1.0
    # It takes two of three signs: photos that lie close are still photos, and far leaps cannot be tracked.
    is_video = sum([not _are_stills(run), step < _VIDEO_WIDTHS, run.boxes.track_id is not None]) >= 2
    alone = replace(run, boxes=replace(run.boxes, track_id=np.arange(len(run.boxes))))
    seen, owners = _tracked(run) if is_video else (alone, {})
    assert seen.boxes.track_id is not None
    placed = place(seen, survey, seconds(run, _are_stills(run)) if is_video else None, images, known)
    if not np.isfinite(placed.survey.footprints).any():
        return None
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
    if is_video:
        travel = np.append(0, placed.survey.steps(ran, unknown=0).cumsum())
        objects = _with_confirmed(objects, run, ran, travel / _CROSSING_WIDTHS)
    (unplaced,) = np.nonzero(np.isnan(placed.survey.footprints[ran, 0]))
    warnings = _problems(survey, np.union1d(seen.boxes.frame[~placed.is_located], ran[unplaced]))
    if len(unplaced):
        names = [run.frames[at] for at in ran[unplaced]]
        warnings.append(f"The coverage lacks {counted(len(names), 'frame')} with no position: {some(names)}.")
    if not (placed.survey.terrain or placed.survey.surface):
        warnings.append(_LEVEL)
    return Count(
        seen,
        objects,
        warnings + placed.warnings,
        owners,
        Earlier(placed.matches, None),
        is_video,
        coverage=coverage(placed.survey, windows),
        flight=flight_path(survey),
    )


def _unmapped(run: Predictions, survey: Survey, poses: Poses, images: Images, known: FrameMatches) -> Count:
    why, warnings = advice.NO_POSE, []
    if any(pose and pose.lat is not None for pose in poses.each):
        warnings = _problems(survey, np.arange(len(run.frames)))
        why = next((each for each in warnings if each != advice.GAP), advice.GAP)
    elif poses.reading and poses.reading.notes:
        why = poses.reading.notes[-1]
    elif not poses.reading and (logged := [each.text for each in run.caveats if each.topic == "pose"]):
        why = logged[0]
    elif poses.options.pose_settings.keys() - {"pose"}:
        warnings = [why]
    if _are_stills(run) and run.boxes.track_id is None:
        seen, matches = with_shared_boxes_joined(run, poses.each, images, known)
        return Count(seen, summarise(seen, False), warnings, {}, Earlier(matches, None), False, why)
    seen, owners = _tracked(run)
    (ran,) = np.nonzero(np.array(run.statuses) == "ok")
    crossings = np.maximum.accumulate(seconds(run, _are_stills(run))[ran]) / LOST_S
    objects = _with_confirmed(summarise(seen, run.info.settings.track), run, ran, crossings)
    return Count(seen, objects, warnings, owners, Earlier({}, None), True, why)


def _with_confirmed(
    objects: list[TrackedObject], run: Predictions, ran: Ints, crossings: Floats
) -> list[TrackedObject]:
    """One that was in few frames cannot be asked to show in three, so half of its looks are enough.

    `crossings` says for each frame that `ran` how many times the picture has been renewed until then.
    """
    assert run.indices is not None
    around = np.searchsorted(crossings, crossings + 0.5, "right") - np.searchsorted(
        crossings, crossings - 0.5
    )
    needed = dict(zip(run.indices[ran].tolist(), (around // 2).clip(1, CONFIRMED).tolist(), strict=True))
    return [replace(each, confirmed=each.sightings >= needed[each.index]) for each in objects]


def _are_stills(run: Predictions) -> bool:
    """A log that does not say its kind of source shows it in its frames' names."""
    if run.info.source_kind:
        return run.info.source_kind == "stills"
    named = re.fullmatch(r"(.*)_f\d+\.jpg", run.frames[0])
    if not named or is_stills(Path(run.info.source_now)):
        return True
    return bool(run.info.source_path) and not Path(run.info.source_path or "").name.startswith(named[1])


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


def _before(run: Predictions, lines: Lines, poses: Poses, has_options: bool) -> list[str]:
    """What went wrong before the count. What the run said of its poses goes when those are changed."""
    are_poses_new = has_options or poses.reading
    warnings = [each.text for each in run.caveats if not (are_poses_new and each.topic == "pose")]
    warnings += poses.notes
    if damaged := [frame.name for frame in lines.frames if frame.damaged and frame.status == "ok"]:
        warnings.append(
            f"{counted(len(damaged), 'damaged frame')} ({some(damaged)}) may hide targets, and "
            "no ground counts as searched by one."
        )
    return warnings


def _problems(survey: Survey, unlocated: Ints) -> list[str]:
    """Each cause once, for these frames."""
    poses, terrain = survey.poses, survey.terrain
    causes = (
        advice.lacking(poses[at], terrain) or advice.unmet(poses[at], terrain) for at in unlocated.tolist()
    )
    return list(dict.fromkeys(causes))
