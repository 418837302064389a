"""Counts the runs of a search, under the options that it keeps."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from skytile_capture.recording.run_images import RunImages
from skytile_edge.errors import SkytileError
from skytile_edge.formats.output import Output
from skytile_edge.formats.runlog import RunLog
from skytile_ground.objects.counting import Learnt
from skytile_ground.objects.mapping import OffTerrainError
from skytile_ground.options import ObjectsOptions
from skytile_ground.pose_options import AUTO_POSE, NO_TERRAIN
from skytile_ground.saved.folder import CountFolder
from skytile_ground.search.folder import SearchFolder, SearchRun


def count_run(
    search: SearchFolder,
    run: SearchRun,
    log: RunLog,
    given: ObjectsOptions | None = None,
    learnt: Learnt | None = None,
) -> None:
    """Under the search's options, unless its saved count is that already."""
    given = given or ObjectsOptions()
    source = run.source_on(given.source, log) if given.source else None
    if not given.source and log.info.source_path != str(Path(run.card, run.file)):  # the card has moved
        source = run.source_on(run.card, log)
    pose = dict(search.info.pose)
    if run.flight_log and log.info.settings.pose.get("pose", AUTO_POSE) == AUTO_POSE:  # it was copied late
        pose["pose"] = Path(run.card, run.flight_log)
    kept = ObjectsOptions(**pose, min_sightings=given.min_sightings, reset=given.reset, source=source)
    folder = CountFolder(log, kept)
    images = RunImages.of(log, folder.options.source)
    if learnt:
        folder.learnt.matches |= learnt.matches
        folder.learnt.features |= learnt.features
    has_new_files = run.is_done and run.pose is None
    if not folder.saved() or (given.source and source) or has_new_files:
        try:
            count = folder.current(images, checks_files=has_new_files)
        except OffTerrainError:  # it may serve the search's other flights
            folder.options.pose["terrain"] = NO_TERRAIN
            count = folder.current(images)
            count = replace(count, warnings=[*count.warnings, "The terrain has no heights under it."])
        folder.save(count, count, None)
    run.pose = dict(search.info.pose)


def count_unfinished(path: Path) -> bool:
    """So that the finds of a search that was killed reach its files. Whether there were such."""
    if all(run.is_done for run in SearchFolder(path).info.runs):
        return False
    with suppress(SkytileError, OSError), Output(path, "search"):  # it may still be going
        search = SearchFolder(path)
        for run in search.info.runs:
            if not run.is_done and (log := search.log_of(run)):
                count_run(search, run, log)
        return True
    return False
