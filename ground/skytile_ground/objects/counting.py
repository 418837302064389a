"""From a run log to its objects: by their places where the frames have poses, and else by their pictures."""

import re
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

import numpy as np

from skytile_edge.boxes import Floats
from skytile_edge.formats.predictions import Predictions
from skytile_edge.formats.runlog import RunLog
from skytile_edge.frame import Frame
from skytile_edge.garbage import gc_paused
from skytile_edge.phrases import counted, some
from skytile_edge.sources.images import is_stills
from skytile_edge.tracking.tracker import LOST_S
from skytile_ground.alignment.features import Features, Images, Matcher, Matches
from skytile_ground.alignment.survey import Survey
from skytile_ground.objects.count import Count
from skytile_ground.objects.evidence import detected, on_their_evidence, with_confirmed
from skytile_ground.objects.mapping import mapped, problems
from skytile_ground.objects.mosaic import count_mosaic
from skytile_ground.objects.options import KeptOptions
from skytile_ground.objects.poses import Poses, Reading, poses_of
from skytile_ground.objects.retrack import seconds, tracked, with_track_ids
from skytile_ground.objects.sightings import Sightings
from skytile_ground.objects.stills import shared_ids
from skytile_ground.objects.summary import summarise, time_text
from skytile_ground.orientation.key_frames import Motions
from skytile_ground.orientation.orienting import Orienter, is_whole
from skytile_ground.pose import advice


@dataclass
class Learnt:
    """What counts have learnt from the card, so that the next one can do without it. Each adds to this."""

    matches: Matches = field(default_factory=dict)
    reading: Reading | None = None
    motions: Motions = field(default_factory=dict)
    features: dict[int, Features] = field(default_factory=dict)
    """Of frames that were in hand a moment ago. These are not saved."""


def count_objects(
    log: RunLog, run: Predictions, options: KeptOptions, images: Images, learnt: Learnt
) -> Count:
    """`run` is the log's boxes, without the carried ones."""
    frames, windows, dark = _frames_and_windows(log, len(run.frames))
    if run.info.mosaic:
        count = count_mosaic(run, windows, (log.info.settings.pose | options.pose).get("gps_error_m"))
        count = replace(count, warnings=run.warnings)
    else:
        count = _count_frames(log, run, frames, windows, options, images, learnt)
    times = {frame.name: time_text(frame.utc or frame.taken) for frame in frames}
    objects = [replace(each, taken=times[each.frame]) for each in count.objects]
    if needed := options.min_sightings:
        objects = [replace(each, confirmed=each.sightings >= needed) for each in objects]
    unseen = f"{counted(len(dark), 'frame')} ({some(dark)}) showed too little to count as searched."
    return replace(count, objects=objects, warnings=[*count.warnings, *([unseen] if dark else [])])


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
    posed = {at for at, frame in enumerate(frames) if frame.pose and is_whole(frame.pose)}
    matcher = Matcher(run.frames, run.sizes, images, learnt.matches, posed, remembered=learnt.features)
    motions = {at: frame.motion for at, frame in enumerate(frames) if frame.motion is not None}
    t = None if are_stills else seconds(run, are_stills)
    were_searched = [each == "ok" for each in run.statuses]
    orienter = Orienter(matcher, t, motions or learnt.motions, bool(motions), were_searched)
    count, survey, refutations = mapped(run, are_stills, poses, windows, orienter)
    count = count or _unmapped(run, are_stills, survey, poses, matcher)
    if run.info.settings.sweep:
        count = replace(count, objects=on_their_evidence(count, run))
    earlier = _earlier_warnings(run, frames, poses, bool(options.pose))
    return replace(count, warnings=list(dict.fromkeys(earlier + refutations + count.warnings)))


@gc_paused()
def _frames_and_windows(log: RunLog, count: int) -> tuple[list[Frame], Floats, list[str]]:
    """Frames with no pixels; the undamaged ones' windows, as `coverage` takes them; and the blind ones."""
    frames, windows, dark = list[Frame](), list[tuple[float, ...]](), list[str]()
    for at, line in enumerate(islice(log, count)):
        frame = Frame(line.index, line.frame, line.t, None, line.status, line.size, pose=line.pose)
        frame.utc, frame.taken, frame.damaged = line.utc, line.taken, line.damaged
        frame.time_unknown, frame.motion = line.time_unknown, line.motion
        frame.link_t = line.link_t
        frames.append(frame)
        dark += [frame.name] if line.blind else []
        if not frame.damaged:
            windows += [(at, *window, magnification) for window, magnification in line.views]
    return frames, np.array(windows, float).reshape(-1, 6), dark


def _unmapped(run: Predictions, are_stills: bool, survey: Survey, poses: Poses, matcher: Matcher) -> Count:
    why, warnings = advice.NO_POSE, []
    if any(pose and pose.lat is not None for pose in poses.each):
        warnings = problems(survey, np.arange(len(run.frames)))
        why = next((each for each in warnings if each != advice.GAP), advice.GAP)
    elif poses.reading and poses.reading.notes:
        why = poses.reading.notes[-1]
    elif not poses.reading and (logged := [each.text for each in run.caveats if each.topic == "pose"]):
        why = logged[0]
    elif poses.options.pose_settings.keys() - {"pose"}:
        warnings = [why]
    if are_stills and run.boxes.track_id is None:
        seen, owners = with_track_ids(run, shared_ids(run, poses.each, matcher)), None
        objects, best = summarise(seen, has_voted=False)
    else:
        seen, owners = tracked(run)
        objects, best = summarise(seen, has_voted=run.info.settings.track)
        crossings = np.maximum.accumulate(seconds(run, are_stills)[detected(run)]) / LOST_S
        objects = with_confirmed(objects, run, crossings)
    return Count(objects, best, Sightings.of(seen), owners, warnings=warnings, unmapped=why)


def _are_stills(run: Predictions) -> bool:
    """A log that does not say its kind of source shows it in its frames' names."""
    if run.info.source_kind:
        return run.info.source_kind == "stills"
    named = re.fullmatch(r"(.*)_f\d+\.jpg", run.frames[0])
    if not named or is_stills(Path(run.info.source_now)):
        return True
    return bool(run.info.source_path) and not Path(run.info.source_path or "").name.startswith(named[1])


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
