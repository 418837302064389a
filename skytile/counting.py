"""`objects`: joins a run log, its poses and its images into one row for each object, and a map."""

import os
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from skytile.labelling import DATA, write_yolo_dataset, yolo_output
from skytile_capture.recording.run_images import RunImages, check_source
from skytile_edge.declaration import StrPath, flag
from skytile_edge.errors import BusyError, InputError
from skytile_edge.formats.files import refuse_overwrite, write_atomic
from skytile_edge.formats.predictions import Predictions, read_predictions
from skytile_edge.formats.runlog import EMPTY, MANIFEST, PREDICTIONS, RunLog, numbered_runs
from skytile_edge.phrases import counted, short_names
from skytile_ground.joined.joined import joined_runs
from skytile_ground.objects.area_files import area_wkt
from skytile_ground.objects.count import Count, Findings
from skytile_ground.objects.pieces import with_pieces_joined
from skytile_ground.objects.results import objects_of, shown
from skytile_ground.objects.retrack import with_ids
from skytile_ground.objects.summary import Objects
from skytile_ground.options import CONFIRMED, ObjectsOptions, SearchOptions
from skytile_ground.outputs.maps import WRITERS
from skytile_ground.outputs.tables import mot_text, objects_csv
from skytile_ground.review.labels import reviewed_frames
from skytile_ground.review.reviewer import Reviewer
from skytile_ground.review.reviews import REVIEWS
from skytile_ground.saved.folder import MAP, TABLE, CountFolder
from skytile_ground.search.folder import RUNS, is_search
from skytile_scoring.boxes.exports import write_coco


def objects(run: StrPath | RunLog | Sequence[StrPath | RunLog], **options: Any) -> Objects:
    """One row for each object of a run, with its position where the frames have poses.

    The rows, the crops and the map go into `objects/` in the run's folder. The keywords are the command's
    options. Those of an earlier count hold until they are changed, and so does what was said in `view`.
    Several runs, a folder of numbered ones, or a search, give one map.
    """
    runs = [run] if isinstance(run, str | os.PathLike | RunLog) else list(run)
    asked = ObjectsOptions(**options)
    searches = [Path(each) for each in runs if not isinstance(each, RunLog) and is_search(each)]
    if not runs or (searches and len(runs) > 1):
        raise InputError("Give one run or several, or one search. `skytile search` adds cards to a search.")
    every = () if searches else (log for each in runs for log in _logs(each))
    logs = list({log.folder.resolve(): log for log in every}.values())
    _check(logs, asked)
    if len(logs) == 1:
        return _of_a_run(logs[0], asked)
    reviewed, written, warnings = _of_a_search(searches[0], asked) if searches else _of_several(logs, asked)
    written += _write(_files(shown(reviewed, asked.accepted), asked))
    return objects_of(reviewed, written, warnings, asked.accepted, asked.min_sightings)


def _logs(run: StrPath | RunLog) -> list[RunLog]:
    return [run] if isinstance(run, RunLog) else list(map(RunLog, numbered_runs(Path(run)) or [Path(run)]))


def _of_a_run(log: RunLog, asked: ObjectsOptions) -> Objects:
    folder = CountFolder(log, asked)
    images = RunImages.of(log, folder.options.source)
    count = folder.current(images, checks_files=True)
    _check_map(count, asked)
    reviewed = Reviewer(log.folder, count).reviewed
    labelled, remarks = None, list[str]()
    if asked.coco_out or asked.yolo_out:
        labelled, remarks = reviewed_frames(_searched_whole(folder, reviewed), reviewed.objects)

    kept, written, problems = _save(folder, count, shown(reviewed, asked.accepted), images)
    files = _files(kept, asked)
    if asked.mot_out:
        ids = [each.id for each in kept.confirmed]
        files[Path(asked.mot_out)] = mot_text(_with_carried(folder, count), ids)
    written += _write(files)
    if labelled and asked.coco_out:
        write_coco(Path(asked.coco_out), labelled, has_scores=False)
        written.append(Path(asked.coco_out))
    if labelled and asked.yolo_out:
        remarks += write_yolo_dataset(Path(asked.yolo_out), labelled, images, asked.force)
        written.append(Path(asked.yolo_out))

    needed = folder.options.min_sightings or (None if log.info.settings.sweep else CONFIRMED)
    reviewed = reviewed.with_crops({each.id: each.crop for each in kept.objects if each.crop})
    return objects_of(reviewed, written, [*problems, *remarks], asked.accepted, needed)


def _of_several(logs: list[RunLog], asked: ObjectsOptions) -> tuple[Findings, list[Path], list[str]]:
    """Each is counted and saved as if it were alone."""
    counts, empty = [], [log for log in logs if log.is_empty]
    logs = [log for log in logs if log not in empty] or logs
    warnings = [f"{log.folder} {EMPTY}" for log in empty]
    for log in logs:
        folder = CountFolder(log, replace(asked, area=None))
        images = RunImages.of(log, folder.options.source)
        counts.append(folder.current(images, checks_files=True))
        warnings += _save(folder, counts[-1], shown(Reviewer(log.folder, counts[-1]).reviewed), images)[2]
    titles = short_names([log.folder for log in logs])
    joined = joined_runs(titles, logs, counts, area_wkt(asked.area) if asked.area else None)
    crops = {number: own[0].part.crop(own[0].found.id) for number, own in joined.members.items()}
    _check_map(joined.findings, asked)
    return joined.findings.with_crops({number: path for number, path in crops.items() if path}), [], warnings


def _of_a_search(path: Path, asked: ObjectsOptions) -> tuple[Findings, list[Path], list[str]]:
    """One that is still going is shown as far as it has come, unless an option would change it."""
    from skytile.handover import hand_over
    from skytile.searching.search import Search

    changes = asked.changed().keys() - {"out", "accepted", "force"}
    with nullcontext() if changes else suppress(BusyError), Search(path, (), SearchOptions()) as search:
        search.keep(asked)
        search.recount(asked)
    handed = hand_over(path)
    _check_map(handed.findings, asked)
    return handed.findings, handed.written, handed.warnings


def _files(kept: Findings, asked: ObjectsOptions) -> dict[Path, bytes]:
    return {path: WRITERS.get(path.suffix.lower(), objects_csv)(kept) for path in map(Path, asked.out)}


def _write(files: dict[Path, bytes]) -> list[Path]:
    for path, content in files.items():
        write_atomic(path, content)
    return list(files)


def _check_map(findings: Findings, asked: ObjectsOptions) -> None:
    for path in map(Path, asked.out):
        if findings.unmapped and path.suffix.lower() in WRITERS:
            raise InputError(f"There is no map to write to {path}. {findings.unmapped}")


def _save(
    folder: CountFolder, count: Count, kept: Count, images: RunImages
) -> tuple[Count, list[Path], list[str]]:
    """Returns `kept` with its crops, the files for the user, and warnings. The folder may be read-only."""
    try:
        kept, edited = folder.save(count, kept, images)
    except (OSError, InputError) as error:
        unsaved = f"The count, its options and its crops were not saved in the run's folder: {error}"
        return kept, [], [unsaved]
    warnings = [
        f"{folder.path / name} was edited, so it was kept, and is not of this count. Move it away."
        for name in edited
    ]
    if missing := sum(each.crop is None for each in kept.objects):
        warnings.append(f"There is no crop of {counted(missing, 'object')}: {images.why_missing()}")
    names = [TABLE] if count.unmapped else [TABLE, MAP]
    return kept, [folder.path / name for name in names if name not in edited], warnings


def _searched_whole(folder: CountFolder, count: Count) -> Predictions:
    """In any other frame, a target outside the windows would be labelled as background."""
    seen = count.sightings.within(folder.run)
    if not seen.info.settings.carries:
        return seen
    lines = islice(folder.log, len(seen.frames))
    if not (whole := [at for at, line in enumerate(lines) if line.is_searched_whole]):
        raise InputError(f"No frame of {seen.folder} was searched whole, so there are no labels to write.")
    return seen.only(whole)


def _with_carried(folder: CountFolder, count: Count) -> Predictions:
    if not folder.log.info.settings.carries or count.owners is None:
        return count.sightings.within(folder.run)
    return with_pieces_joined(with_ids(read_predictions(folder.log.folder)), count.owners)


def _check(logs: list[RunLog], asked: ObjectsOptions) -> None:
    """There are no `logs` for a search."""
    named, of_one = list(map(Path, asked.out)), ["mot_out", "coco_out", "yolo_out"]
    of_one += ["source", "pose_offset_s"] if logs else []
    if len(logs) != 1 and (given := [name for name in of_one if name in asked.changed()]):
        raise InputError(f"{flag(given[0])} is for one run at a time. A search keeps its runs in `{RUNS}`.")
    for log in logs:
        if log.info.task != "detect":
            raise InputError(f"{log.folder} holds masks, and objects are counted from a detector's boxes.")
        check_source(log, asked.source)
    for path in named:
        if path.suffix.lower() not in (*WRITERS, ".csv"):
            raise InputError(f"--out is {path}. Give a file that ends in {', '.join(WRITERS)} or .csv.")
    taken = {(log.folder / name).resolve() for log in logs for name in (MANIFEST, PREDICTIONS, REVIEWS)}
    for path in [*named, *(Path(each) for each in (asked.mot_out, asked.coco_out) if each)]:
        if path.resolve() in taken:
            raise InputError(f"{path} is the run's own log, or is given twice. Choose another name.")
        taken.add(path.resolve())
        refuse_overwrite(path, asked.force)
    if asked.yolo_out:
        yolo_output(Path(asked.yolo_out)).check([DATA], asked.force)
