"""`objects`: joins a run log, the tracker and the run's images into one row for each object."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path

from skytile_capture.recording.run_images import run_images
from skytile_edge.errors import InputError
from skytile_edge.formats.files import StrPath, refuse_overwrite, write_atomic
from skytile_edge.formats.output import Output
from skytile_edge.formats.runlog import MANIFEST, PREDICTIONS, RunLog
from skytile_ground.objects.pieces import piece_owners, with_pieces_joined
from skytile_ground.objects.retrack import with_ids
from skytile_ground.objects.summary import Objects, TrackedObject, summarise
from skytile_ground.outputs.crops import crops
from skytile_ground.outputs.tables import mot_text, objects_csv
from skytile_scoring.boxes.predictions import Predictions, read_predictions
from skytile_scoring.phrases import counted

FOLDER, TABLE = "objects", "objects.csv"


def objects(
    run: StrPath | RunLog,
    *,
    min_sightings: int = 1,
    out: StrPath | Sequence[StrPath] = (),
    mot_out: StrPath | None = None,
    source: StrPath | None = None,
    force: bool = False,
) -> Objects:
    """One row for each object of a run, which is tracked first if it has no ids.

    The rows and the crops go into `objects/` in the run's folder. The arguments are the command's options.
    """
    log = run if isinstance(run, RunLog) else RunLog(run)
    tables = list(map(Path, [out] if isinstance(out, str | PathLike) else out))
    _check(log, min_sightings, tables, [Path(mot_out)] if mot_out else [], source, force)
    seen = with_ids(read_predictions(log.folder, carried=False))
    seen = with_pieces_joined(seen, owners := piece_owners(seen.boxes))
    every, warnings = summarise(seen), list(seen.warnings)
    found, written = [each for each in every if each.sightings >= min_sightings], []
    try:
        found = _save(seen, found, Path(source or log.info.source))
        written.append(log.folder / FOLDER / TABLE)
        if missing := sum(each.crop is None for each in found):
            warnings.append(
                f"There is no crop of {counted(missing, 'object')}: the frames are not at "
                f"{source or log.info.source or 'hand'}. If they have moved, give --source."
            )
    except (OSError, InputError) as error:
        warnings.append(f"The table and the crops were not saved in the run's folder: {error}")
    files = dict.fromkeys(tables, objects_csv(found))
    if mot_out:
        has_carried = getattr(log.info.settings, "deadline_ms", None) is not None
        logged = with_pieces_joined(with_ids(read_predictions(log.folder)), owners) if has_carried else seen
        files[Path(mot_out)] = mot_text(logged, {each.id for each in found})
    for path, content in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomic(path, content)
    return Objects(tuple(found), len(every) - len(found), (*written, *files), tuple(warnings))


def _check(
    log: RunLog,
    min_sightings: int,
    tables: list[Path],
    others: list[Path],
    source: StrPath | None,
    force: bool,
) -> None:
    if log.info.task != "detect":
        raise InputError(f"{log.folder} holds masks, and objects are counted from a detector's boxes.")
    if min_sightings < 1:
        raise InputError(f"--min-sightings is {min_sightings}. Give 1 or more.")
    if source and not Path(source).exists():
        raise InputError(f"--source is {source}, which does not exist. Give the run's images or its video.")
    for path in tables:
        if path.suffix.lower() != ".csv":
            raise InputError(f"--out is {path}. Give a file that ends in .csv.")
    taken = {(log.folder / name).resolve() for name in (MANIFEST, PREDICTIONS)}
    for path in (*tables, *others):
        if path.resolve() in taken:
            raise InputError(f"{path} is the run's own log, or is given twice. Choose another name.")
        taken.add(path.resolve())
        refuse_overwrite(path, force)


def _save(run: Predictions, found: list[TrackedObject], source: Path) -> list[TrackedObject]:
    """In the place of an earlier count's files, since all of them can be made again."""
    folder, cropped = run.folder / FOLDER, dict[int, str]()

    def within(parent: Path) -> list[TrackedObject]:
        return [
            replace(each, crop=parent / cropped[each.id]) if each.id in cropped else each for each in found
        ]

    def files() -> Iterator[tuple[str, bytes]]:
        for object_id, jpeg in crops(run, found, partial(run_images, run.folder, source)):
            yield cropped.setdefault(object_id, f"crops/{object_id}.jpg"), jpeg
        yield TABLE, objects_csv(within(Path()))

    with Output(folder, "objects") as output:
        output.replace(files(), force=True, sync=False)
    return within(folder)
