"""A count by places: from the frames' poses to each object's position, and the coverage."""

from dataclasses import replace

import numpy as np

from skytile_edge.boxes import Floats, Ints
from skytile_edge.errors import InputError
from skytile_edge.formats.predictions import Predictions
from skytile_edge.phrases import counted, some
from skytile_edge.pose import Pose
from skytile_ground.alignment.survey import Survey
from skytile_ground.geometry.datum import Anchors
from skytile_ground.geometry.terrain import Terrain
from skytile_ground.objects.count import Count
from skytile_ground.objects.coverage import coverage, flight_path
from skytile_ground.objects.evidence import detected, with_confirmed
from skytile_ground.objects.placing import place
from skytile_ground.objects.poses import Poses
from skytile_ground.objects.projection import Projection, widened
from skytile_ground.objects.retrack import seconds, tracked, with_track_ids
from skytile_ground.objects.sightings import Sightings
from skytile_ground.objects.summary import TrackedObject, summarise
from skytile_ground.objects.views import Views, views_of
from skytile_ground.orientation.orienting import Orienter
from skytile_ground.pose import advice
from skytile_ground.pose_options import PoseOptions
from skytile_ground.series import known

_VIDEO_WIDTHS, _CROSSING_WIDTHS = 0.1, 0.7
_LEVEL = (
    "No overlap between frames showed how high the ground lies. The radii allow for that. The coverage is "
    "drawn at the take-off point's level, and is smaller where the ground is higher."
)


class OffTerrainError(InputError):
    pass


def mapped(
    run: Predictions, are_stills: bool, poses: Poses, windows: Floats, orienter: Orienter
) -> tuple[Count | None, Survey, list[str]]:
    """None if no frame shows the ground. With the poses that were used, and warnings of any that were not."""
    terrain = Terrain(poses.terrain) if poses.terrain else None
    completed, refutations = orienter.completed(poses.each), []
    survey = _survey(poses.options, completed, run.sizes, terrain)
    if viewed := _views(run, are_stills, survey, orienter):
        views = viewed[0]
        for wrong, how in list(orienter.refuted(views.survey.poses, views.frames, views.matches)):
            completed = orienter.completed(orienter.without_angles(completed, wrong))
            refutations.append(advice.refuted(how))
    if refutations:
        survey = _survey(poses.options, completed, run.sizes, terrain)
        viewed = _views(run, are_stills, survey, orienter)
    return _count(run, survey, *viewed, windows, orienter) if viewed else None, survey, refutations


def _survey(options: PoseOptions, poses: list[Pose | None], sizes: Ints, terrain: Terrain | None) -> Survey:
    if not terrain:
        return Survey(poses, sizes, None)
    places = np.array([(pose.lat, pose.lon) for pose in poses if pose], float).reshape(-1, 2)
    if np.isfinite(places).any() and np.isnan(terrain.heights_at(*places.T)).all():
        raise OffTerrainError(
            f"{terrain.path} has no heights under this flight. Give another --terrain, or --terrain none."
        )
    anchors = Anchors(terrain, options)
    tied = [anchors.tied(pose) if pose else (None, 0.0) for pose in poses]
    return Survey([pose for pose, _ in tied], sizes, terrain, np.array([error_m for _, error_m in tied]))


def _views(
    run: Predictions, are_stills: bool, survey: Survey, orienter: Orienter
) -> tuple[Views, dict[int, int]] | None:
    """And the pieces of tracks that were joined. None if no frame shows the ground."""
    widest = survey.lowered or survey
    if not survey.is_aimed or not widest.shows_ground.any():
        return None
    ran = detected(run)
    steps = widest.steps(ran[widest.shows_ground[ran]])
    is_smooth = len(steps) > 0 and np.median(steps) < _VIDEO_WIDTHS
    # It takes two of three signs: photos that lie close are still photos, and far leaps cannot be tracked.
    if sum([not are_stills, is_smooth, run.boxes.track_id is not None]) >= 2:
        seen, pieces = tracked(run, orienter.fitted(survey.poses))
        return views_of(seen, survey, seconds(run, are_stills), orienter.matcher), pieces
    return views_of(with_track_ids(run, np.arange(len(run.boxes))), survey, None, orienter.matcher), {}


def _count(
    run: Predictions,
    survey: Survey,
    views: Views,
    pieces: dict[int, int],
    windows: Floats,
    orienter: Orienter,
) -> Count | None:
    seen, ran, is_video = views.run, detected(run), views.t is not None
    aligned = views.survey
    if not aligned.shows_ground.any():
        return None
    ids, places, disagreements = place(views)

    placed = with_track_ids(seen, ids)
    objects, best = summarise(placed, has_voted=False)
    objects = [replace(each, **places[each.id]._asdict()) if each.id in places else each for each in objects]
    if orienter.doubts.any():
        objects = _widened(objects, run, aligned, orienter)
    owners = None
    if is_video:
        owners = dict(zip(np.asarray(seen.boxes.track_id).tolist(), ids.tolist(), strict=True))
        owners |= {piece: owners.get(owner, owner) for piece, owner in pieces.items()}
        travel = np.append(0, aligned.steps(ran, unknown=0).cumsum())[: len(ran)]
        objects = with_confirmed(objects, run, travel / _CROSSING_WIDTHS)

    unplaced = ran[~aligned.shows_ground[ran]]
    _, is_located = views.marks
    warnings = problems(survey, np.union1d(seen.boxes.frame[~is_located], unplaced))
    if names := [run.frames[at] for at in unplaced]:
        warnings.append(f"The coverage lacks {counted(len(names), 'frame')} with no position: {some(names)}.")
    if not (aligned.terrain or aligned.surface):
        warnings.append(_LEVEL)
    return Count(
        objects,
        best,
        Sightings.of(placed),
        owners,
        Projection.of_survey(aligned, orienter.doubts, run),
        warnings=[*warnings, *views.warnings, *disagreements],
        coverage=coverage(aligned, windows),
        flight=flight_path(survey),
    )


def _widened(
    objects: list[TrackedObject], run: Predictions, survey: Survey, orienter: Orienter
) -> list[TrackedObject]:
    frame_of = {name: at for at, name in enumerate(run.frames)}
    frames = np.array([frame_of[each.frame] for each in objects], int)
    centres = np.reshape([each.box for each in objects], (-1, 2, 2)).mean(axis=1)
    radii_m, ground = np.array([each.radius_m for each in objects], float), survey.terrain or survey.surface
    radii_m = widened(radii_m, survey.cameras, orienter.doubts, frames, centres, ground)
    return [
        replace(each, radius_m=known(radius_m))
        for each, radius_m in zip(objects, radii_m.round(2).tolist(), strict=True)
    ]


def problems(survey: Survey, unlocated: Ints) -> list[str]:
    """Each cause once, for these frames."""
    poses, terrain = survey.poses, survey.terrain
    causes = (advice.unfound(poses[at], terrain) or advice.unmet(poses[at], terrain) for at in unlocated)
    return list(dict.fromkeys(causes))
