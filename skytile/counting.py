"""`objects`: joins a run log, its poses and its images into one row for each object, and a map."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from skytile.labelling import DATA, write_yolo_dataset, yolo_output
from skytile_capture.recording.run_images import check_source, logged_source, run_images
from skytile_edge.declaration import StrPath
from skytile_edge.errors import InputError
from skytile_edge.formats.files import refuse_overwrite, write_atomic
from skytile_edge.formats.predictions import Predictions, read_predictions
from skytile_edge.formats.runlog import MANIFEST, PREDICTIONS, RunLog
from skytile_edge.phrases import counted
from skytile_edge.sources.identity import is_another_source
from skytile_ground.objects.count import Count, count_objects
from skytile_ground.objects.options import CountOptions
from skytile_ground.objects.pieces import with_pieces_joined
from skytile_ground.objects.retrack import with_ids
from skytile_ground.objects.saved import SavedCount
from skytile_ground.objects.sightings import Sightings
from skytile_ground.objects.summary import Objects
from skytile_ground.outputs import FOLDER, MAP, TABLE
from skytile_ground.outputs.maps import WRITERS, Map
from skytile_ground.outputs.tables import mot_text, objects_csv
from skytile_ground.pose_options import PoseOptions
from skytile_ground.review.labels import reviewed_frames
from skytile_ground.review.reviews import REVIEWS, read_reviews
from skytile_scoring.boxes.exports import write_coco


def objects(
    run: StrPath | RunLog,
    *,
    min_sightings: int | None = None,
    out: StrPath | Sequence[StrPath] = (),
    mot_out: StrPath | None = None,
    coco_out: StrPath | None = None,
    yolo_out: StrPath | None = None,
    accepted: bool = False,
    source: StrPath | None = None,
    reset: bool = False,
    force: bool = False,
    **pose_options: Any,
) -> Objects:
    """One row for each object of a run, with its position where the frames have poses.

    The rows, the crops and the map go into `objects/` in the run's folder. The arguments are the command's
    options. Those of an earlier count hold until they are changed, and so does what was said in `view`.
    """
    log, given = run if isinstance(run, RunLog) else RunLog(run), PoseOptions(**pose_options)
    named = list(map(Path, [out] if isinstance(out, str | PathLike) else out))
    _check(log, min_sightings, named, [Path(path) for path in (mot_out, coco_out) if path], source, force)
    if yolo_out:
        yolo_output(Path(yolo_out)).check([DATA], force)
    options = CountOptions() if reset else CountOptions.kept(log)
    options = options.updated(CountOptions.of(given, min_sightings, Path(source) if source else None))
    origin, saved = options.source_of(log) or logged_source(log), SavedCount(log.folder)
    images = partial(run_images, log.folder, origin)
    count = count_objects(log, options, origin, images, saved.earlier)
    if count.unmapped and (path := next((path for path in named if path.suffix.lower() in WRITERS), None)):
        raise InputError(f"There is no map to write to {path}. {count.unmapped}")
    reviewed = read_reviews(log.folder, Sightings.of(count.seen))
    judged, warnings = list(reviewed(count.objects)), [*reviewed.warnings, *count.warnings]
    labelled, remarks = reviewed_frames(count.seen, judged) if coco_out or yolo_out else (None, [])
    kept = [each for each in judged if each.review == "accepted" or not (each.review or accepted)]
    found = [each for each in kept if each.confirmed]
    placed, written = [each for each in found if each.lat is not None], []
    if not count.unmapped and (unplaced := len(found) - len(placed)):
        warnings.append(
            f"The map lacks {counted(unplaced, 'object')} that had no position. The table has all."
        )
    chart = Map(placed, count.coverage, count.flight, tuple(warnings))
    try:
        crops = saved.replace(count, options, found, chart, images)
        kept = [replace(each, crop=crops.get(each.id)) for each in kept]
        found = [each for each in kept if each.confirmed]
        names = (TABLE,) if count.unmapped else (TABLE, MAP)
        written += [log.folder / FOLDER / name for name in names if name not in saved.edited]
        for path in (log.folder / FOLDER / name for name in saved.edited):
            warnings.append(f"{path} was edited, so it was kept, and is not of this count. Move it away.")
        if missing := sum(each.crop is None for each in kept):
            warnings.append(f"There is no crop of {counted(missing, 'object')}: {_why_no_crops(log, origin)}")
    except (OSError, InputError) as error:
        warnings.append(f"The count, its options and its crops were not saved in the run's folder: {error}")
    files = {
        path: WRITERS[suffix](chart) if (suffix := path.suffix.lower()) in WRITERS else objects_csv(found)
        for path in named
    }
    if mot_out:
        files[Path(mot_out)] = mot_text(_with_carried(log, count), {each.id for each in found})
    for path, content in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomic(path, content)
    written += files
    if labelled and coco_out:
        write_coco(Path(coco_out), labelled, has_scores=False)
    if labelled and yolo_out:
        remarks += write_yolo_dataset(Path(yolo_out), labelled, images, force)
    return Objects(
        tuple(found),
        tuple(each for each in kept if not each.confirmed),
        (*written, *(Path(path) for path in (coco_out, yolo_out) if path)),
        (*warnings, *remarks),
        tuple(count.coverage),
        sum(each.review == "rejected" for each in judged),
        sum(not each.review for each in judged) if accepted else 0,
        count.is_tracked,
        count.min_sightings,
    )


def _with_carried(log: RunLog, count: Count) -> Predictions:
    if getattr(log.info.settings, "deadline_ms", None) is None or not count.is_tracked:
        return count.seen
    return with_pieces_joined(with_ids(read_predictions(log.folder)), count.owners)


def _check(
    log: RunLog,
    min_sightings: int | None,
    named: list[Path],
    others: list[Path],
    source: StrPath | None,
    force: bool,
) -> None:
    if log.info.task != "detect":
        raise InputError(f"{log.folder} holds masks, and objects are counted from a detector's boxes.")
    if min_sightings is not None and min_sightings < 1:
        raise InputError(f"--min-sightings is {min_sightings}. Give 1 or more.")
    check_source(log, source)
    for path in named:
        if path.suffix.lower() not in (*WRITERS, ".csv"):
            raise InputError(f"--out is {path}. Give a file that ends in {', '.join(WRITERS)} or .csv.")
    taken = {(log.folder / name).resolve() for name in (MANIFEST, PREDICTIONS, REVIEWS)}
    for path in (*named, *others):
        if path.resolve() in taken:
            raise InputError(f"{path} is the run's own log, or is given twice. Choose another name.")
        taken.add(path.resolve())
        refuse_overwrite(path, force)


def _why_no_crops(log: RunLog, source: Path | None) -> str:
    if source is None:
        return "the run kept neither crops nor frames of its camera."
    if is_another_source(log, source):
        return f"{source} now has other pictures than the run's. Give those with --source."
    return f"the frames are not at {source}. If they have moved, give --source."
