"""From a run log to its objects: by their places where the frames have poses, and else by their pictures."""

import re
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

import numpy as np

from skytile_edge.boxes import Floats, Ints
from skytile_edge.errors import InputError
from skytile_edge.formats.predictions import Predictions
from skytile_edge.formats.runlog import RunLog
from skytile_edge.frame import Frame
from skytile_edge.garbage import gc_paused
from skytile_edge.phrases import counted, some
from skytile_edge.pose import Pose
from skytile_edge.sources.images import is_stills
from skytile_edge.tracking.tracker import LOST_S
from skytile_ground.alignment.features import Images, Matcher, Matches
from skytile_ground.alignment.survey import Survey
from skytile_ground.geometry.datum import Anchors
from skytile_ground.geometry.terrain import Terrain
from skytile_ground.objects.count import Count
from skytile_ground.objects.coverage import coverage, flight_path
from skytile_ground.objects.mosaic import count_mosaic
from skytile_ground.objects.options import KeptOptions
from skytile_ground.objects.pieces import piece_owners, with_pieces_joined
from skytile_ground.objects.placing import place
from skytile_ground.objects.poses import Poses, Reading, poses_of
from skytile_ground.objects.retrack import seconds, with_ids
from skytile_ground.objects.sightings import Sightings
from skytile_ground.objects.stills import shared_ids
from skytile_ground.objects.summary import TrackedObject, summarise
from skytile_ground.objects.views import Views, views_of
from skytile_ground.options import CONFIRMED
from skytile_ground.orientation.key_frames import Motions
from skytile_ground.orientation.orienting import Orienter
from skytile_ground.pose import advice
from skytile_ground.pose_options import PoseOptions
from skytile_ground.series import known

_VIDEO_WIDTHS, _CROSSING_WIDTHS = 0.1, 0.7
_LEVEL = (
    "No overlap between frames showed how high the ground lies. The radii allow for that. The coverage is "
    "drawn at the take-off point's level, and is smaller where the ground is higher."
)


@dataclass
class Learnt:
    """What counts have learnt from the card, so that the next one can do without it. Each adds to this."""

    matches: Matches = field(default_factory=dict)
    reading: Reading | None = None
    motions: Motions = field(default_factory=dict)


def count_objects(
    log: RunLog, run: Predictions, options: KeptOptions, images: Images, learnt: Learnt
) -> Count:
    """`run` is the log's boxes, without the carried ones."""
    frames, windows = _frames_and_windows(log, len(run.frames))
    if run.info.mosaic:
        count = count_mosaic(run, windows, (log.info.settings.pose | options.pose).get("gps_error_m"))
        count = replace(count, warnings=run.warnings)
    else:
        count = _count_frames(log, run, frames, windows, options, images, learnt)
    if needed := options.min_sightings:
        objects = [replace(each, confirmed=each.sightings >= needed) for each in count.objects]
        count = replace(count, objects=objects)
    return count


def _count_frames(
    log: RunLog,
    run: Predictions,
    frames: list[Frame],
    windows: Floats,
    options: KeptOptions,
    images: Images,
    learnt: Learnt,
) -> Count:
    are_stills = _are_stills(run)
    if are_stills and run.boxes.track_id is not None and not run.info.settings.track_asked:
        run = replace(run, boxes=replace(run.boxes, track_id=None)[run.boxes.score >= run.conf])
    poses = poses_of(log, frames, options.pose, images.source, are_stills, learnt.reading)
    learnt.reading = poses.reading or learnt.reading
    matcher = Matcher(run.frames, run.sizes, images, learnt.matches)
    motions = {at: frame.motion for at, frame in enumerate(frames) if frame.motion is not None}
    t = None if are_stills else seconds(run, are_stills)
    were_searched = [each == "ok" for each in run.statuses]
    orienter = Orienter(matcher, t, motions or learnt.motions, bool(motions), were_searched)
    terrain = Terrain(poses.terrain) if poses.terrain else None
    completed, refutations = orienter.completed(poses.each), []
    survey = _survey(poses.options, completed, run.sizes, terrain)
    if viewed := _views(run, are_stills, survey, matcher):
        views = viewed[0]
        for wrong, how in list(orienter.refuted(views.survey.poses, views.frames, views.matches)):
            completed = orienter.completed(orienter.without_angles(completed, wrong))
            refutations.append(advice.refuted(how))
    if refutations:
        survey = _survey(poses.options, completed, run.sizes, terrain)
        viewed = _views(run, are_stills, survey, matcher)
    count = _mapped(run, survey, *viewed, windows, orienter) if viewed else None
    count = count or _unmapped(run, are_stills, survey, poses, matcher)
    if run.info.settings.sweep:
        count = replace(count, objects=_on_their_evidence(count, run))
    earlier = _earlier_warnings(run, frames, poses, bool(options.pose))
    return replace(count, warnings=list(dict.fromkeys(earlier + refutations + count.warnings)))


@gc_paused()
def _frames_and_windows(log: RunLog, count: int) -> tuple[list[Frame], Floats]:
    """The frames have no pixels. The windows are those of undamaged frames, as `coverage` takes them."""
    frames, windows = list[Frame](), list[tuple[float, ...]]()
    for at, line in enumerate(islice(log, count)):
        frame = Frame(line.index, line.frame, line.t, None, line.status, line.size, pose=line.pose)
        frame.utc, frame.taken, frame.damaged = line.utc, line.taken, line.damaged
        frame.time_unknown, frame.motion = line.time_unknown, line.motion
        frames.append(frame)
        if not frame.damaged:
            windows += [(at, *window, magnification) for window, magnification in line.views]
    return frames, np.array(windows, float).reshape(-1, 6)


def _survey(options: PoseOptions, poses: list[Pose | None], sizes: Ints, terrain: Terrain | None) -> Survey:
    if not terrain:
        return Survey(poses, sizes, None)
    places = np.array([(pose.lat, pose.lon) for pose in poses if pose], float).reshape(-1, 2)
    if np.isfinite(places).any() and np.isnan(terrain.heights_at(*places.T)).all():
        raise InputError(
            f"{terrain.path} has no heights under this flight. Give another --terrain, or --terrain none."
        )
    anchors = Anchors(terrain, options)
    tied = [anchors.tied(pose) if pose else (None, 0.0) for pose in poses]
    return Survey([pose for pose, _ in tied], sizes, terrain, np.array([error_m for _, error_m in tied]))


def _views(
    run: Predictions, are_stills: bool, survey: Survey, matcher: Matcher
) -> tuple[Views, dict[int, int]] | None:
    """And the pieces of tracks that were joined. None if no frame shows the ground."""
    widest = survey.lowered or survey
    if not survey.is_aimed or not widest.shows_ground.any():
        return None
    ran = _detected(run)
    steps = widest.steps(ran[widest.shows_ground[ran]])
    is_smooth = len(steps) > 0 and np.median(steps) < _VIDEO_WIDTHS
    # It takes two of three signs: photos that lie close are still photos, and far leaps cannot be tracked.
    if sum([not are_stills, is_smooth, run.boxes.track_id is not None]) >= 2:
        seen, pieces = _tracked(run)
        return views_of(seen, survey, seconds(run, are_stills), matcher), pieces
    return views_of(_with_track_ids(run, np.arange(len(run.boxes))), survey, None, matcher), {}


def _mapped(
    run: Predictions,
    survey: Survey,
    views: Views,
    pieces: dict[int, int],
    windows: Floats,
    orienter: Orienter,
) -> Count | None:
    seen, ran, is_video = views.run, _detected(run), views.t is not None
    aligned = views.survey
    if not aligned.shows_ground.any():
        return None
    ids, places, disagreements = place(views)

    placed = _with_track_ids(seen, ids)
    objects, best = summarise(placed, has_voted=False)
    objects = [replace(each, **places[each.id]._asdict()) if each.id in places else each for each in objects]
    if orienter.doubts.any():
        objects = _widened(objects, run, aligned, orienter)
    owners = None
    if is_video:
        owners = dict(zip(np.asarray(seen.boxes.track_id).tolist(), ids.tolist(), strict=True))
        owners |= {piece: owners.get(owner, owner) for piece, owner in pieces.items()}
        travel = np.append(0, aligned.steps(ran, unknown=0).cumsum())
        objects = _with_confirmed(objects, run, travel / _CROSSING_WIDTHS)

    unplaced = ran[~aligned.shows_ground[ran]]
    _, is_located = views.marks
    warnings = _problems(survey, np.union1d(seen.boxes.frame[~is_located], unplaced))
    if names := [run.frames[at] for at in unplaced]:
        warnings.append(f"The coverage lacks {counted(len(names), 'frame')} with no position: {some(names)}.")
    if not (aligned.terrain or aligned.surface):
        warnings.append(_LEVEL)
    return Count(
        objects,
        best,
        Sightings.of(placed),
        owners,
        [*warnings, *views.warnings, *disagreements],
        coverage=coverage(aligned, windows),
        flight=flight_path(survey),
    )


def _widened(
    objects: list[TrackedObject], run: Predictions, survey: Survey, orienter: Orienter
) -> list[TrackedObject]:
    frame_of = {name: at for at, name in enumerate(run.frames)}
    frames = np.array([frame_of[each.frame] for each in objects], int)
    centres = np.reshape([each.box for each in objects], (-1, 2, 2)).mean(axis=1)
    radii_m = orienter.widened(survey, frames, centres, np.array([each.radius_m for each in objects], float))
    return [
        replace(each, radius_m=known(radius_m))
        for each, radius_m in zip(objects, radii_m.round(2).tolist(), strict=True)
    ]


def _unmapped(run: Predictions, are_stills: bool, survey: Survey, poses: Poses, matcher: Matcher) -> Count:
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
    if are_stills and run.boxes.track_id is None:
        seen, owners = _with_track_ids(run, shared_ids(run, poses.each, matcher)), None
        objects, best = summarise(seen, has_voted=False)
    else:
        seen, owners = _tracked(run)
        objects, best = summarise(seen, has_voted=run.info.settings.track)
        crossings = np.maximum.accumulate(seconds(run, are_stills)[_detected(run)]) / LOST_S
        objects = _with_confirmed(objects, run, crossings)
    return Count(objects, best, Sightings.of(seen), owners, warnings, why)


def _with_confirmed(objects: list[TrackedObject], run: Predictions, crossings: Floats) -> list[TrackedObject]:
    """One that was in few frames cannot be asked to show in three, so half of its looks are enough.

    `crossings` says for each detected frame how many times the picture has been renewed until then.
    """
    assert run.indices is not None
    looks = np.searchsorted(crossings, crossings + 0.5, "right") - np.searchsorted(crossings, crossings - 0.5)
    enough = (looks // 2).clip(1, CONFIRMED)
    needed = dict(zip(run.indices[_detected(run)].tolist(), enough.tolist(), strict=True))
    return [replace(each, confirmed=each.sightings >= needed[each.index]) for each in objects]


def _on_their_evidence(count: Count, run: Predictions) -> list[TrackedObject]:
    """A sweep's object has the mean score of its best track, and is confirmed if that stands."""
    logged = run.evidence.keys() & set(np.asarray(run.boxes.track_id).tolist())
    tracks = sorted(map(run.evidence.__getitem__, logged), key=lambda each: (each.stands, each.score))
    best = {(count.owners or {}).get(each.track_id, each.track_id): each for each in tracks}
    return [
        replace(each, score=own.score, confirmed=own.stands) if (own := best.get(each.id)) else each
        for each in count.objects
    ]


def _detected(run: Predictions) -> Ints:
    return np.flatnonzero(np.array(run.statuses) == "ok")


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


def _with_track_ids(run: Predictions, ids: Ints) -> Predictions:
    return replace(run, boxes=replace(run.boxes, track_id=ids))


def _earlier_warnings(run: Predictions, frames: list[Frame], poses: Poses, has_options: bool) -> list[str]:
    """What went wrong before the count. What the run said of its poses goes when those are changed."""
    are_poses_new = has_options or poses.reading
    warnings = [each.text for each in run.caveats if not (are_poses_new and each.topic == "pose")]
    warnings = [text for text in warnings if not advice.is_of_a_lack(text)]  # the count says what is left
    warnings += poses.notes
    if damaged := [frame.name for frame in frames if frame.damaged and frame.status == "ok"]:
        warnings.append(
            f"{counted(len(damaged), 'damaged frame')} ({some(damaged)}) may hide targets, and "
            "no ground counts as searched by one."
        )
    return warnings


def _problems(survey: Survey, unlocated: Ints) -> list[str]:
    """Each cause once, for these frames."""
    poses, terrain = survey.poses, survey.terrain
    causes = (advice.unfound(poses[at], terrain) or advice.unmet(poses[at], terrain) for at in unlocated)
    return list(dict.fromkeys(causes))
