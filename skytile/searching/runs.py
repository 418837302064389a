"""One run of a search: detects in its files, keeps their excerpts, and counts its objects."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from skytile.building import build_pipeline
from skytile.recounting import count_run
from skytile.searching.plan import Job
from skytile_capture.recording.run_images import RunImages
from skytile_edge.errors import LOG, DamagedSourceError, InputError
from skytile_edge.formats.excerpts import Excerpt
from skytile_edge.formats.runlog import RunLog
from skytile_edge.frame import Frame
from skytile_edge.sinks.excerpts import Excerpts
from skytile_edge.sinks.sink import BaseSink, Finished
from skytile_edge.sources.photo_folder import PhotoFolder
from skytile_ground.alignment.features import Features, Matches, features_of
from skytile_ground.objects.counting import Learnt
from skytile_ground.options import RunOptions
from skytile_ground.orientation.orienting import is_whole
from skytile_ground.pose_options import AUTO_POSE
from skytile_ground.saved.folder import CountFolder
from skytile_ground.search.folder import SearchFolder, SearchRun
from skytile_ground.search.media import digest_of

Progress = Callable[[str, int | None, int], AbstractContextManager[Callable[[], None]]]
"""From a title, the number of steps and those that are done, to the call that counts one more."""


class Detected(NamedTuple):
    job: Job
    problem: str | None
    """What was wrong with its files."""
    features: dict[int, Features]


def detect_files(search: SearchFolder, job: Job, progress: Progress) -> Detected:
    run, problem, features = job.run, None, dict[int, Features]()
    is_first = next(each for each in search.info.runs if each.pictures == run.pictures) is run

    def prepare(frame: Frame, excerpt: Excerpt) -> None:
        """On the sink's thread, while the next photo is decoded. A video's count needs few of its frames."""
        if run.kind == "photos" and len(job.files) > 1 and is_first:
            features[frame.index] = features_of(excerpt, bool(frame.pose and is_whole(frame.pose)))

    with Excerpts(search.folder_of(run), prepare) as excerpts:
        if not (log := search.log_of(run)) or log.info.ended != "complete":
            problem = _detect(search.folder_of(run), job, excerpts, progress)
        if log := search.log_of(run):
            _keep_the_rest(log, RunImages(log.folder, Path(run.card, run.file)), excerpts)
    return Detected(job, problem, features)


def finish(search: SearchFolder, detected: Detected) -> str | None:
    """Counts it, and returns what was wrong. If its card was taken out, the run is not done."""
    (job, problem, features), run = detected, detected.job.run
    if problem and not _are_at_hand(job):
        return f"The card was taken out before the search of {run.title} had ended."
    if log := search.log_of(run):
        count_run(search, run, log, learnt=Learnt(_known_matches(search, run), features=features))
    run.is_done, run.warnings = True, [] if log else [f"It was not searched. {problem}"]
    return problem


def _detect(folder: Path, job: Job, excerpts: Excerpts, progress: Progress) -> str | None:
    run, files = job
    source = (
        PhotoFolder(files[0].root, [each.name for each in files]) if run.kind == "photos" else files[0].path
    )
    options = RunOptions(
        out=folder,
        resume=True,
        sweep=run.kind == "video",
        colour=run.detector.colour,
        pose=Path(run.card, run.flight_log) if run.flight_log else AUTO_POSE,
        sinks=[excerpts],
    )
    with _quiet():
        try:
            pipeline = build_pipeline(run.detector.model, source, options)
        except DamagedSourceError as error:
            return str(error)
        try:
            with progress(
                f"{run.title}, {run.detector.name}", pipeline.source.count, pipeline.first
            ) as advance:
                pipeline.sinks.append(_Counter(advance))
                pipeline.run()
        except (DamagedSourceError, InputError) as error:
            return str(error)
    return None


class _Counter(BaseSink[bool]):
    name, policy, backlog = "progress", "newest-wins", 10_000

    def __init__(self, advance: Callable[[], None]) -> None:
        self._advance = advance

    def select(self, finished: Finished) -> bool:
        return True

    def consume(self, item: bool) -> None:
        self._advance()


@contextmanager
def _quiet() -> Iterator[None]:
    """A run's warnings are in its log. Those that still hold after its count are told at the end."""

    def is_news(record: logging.LogRecord) -> bool:
        return record.funcName != "warn"

    LOG.addFilter(is_news)
    try:
        yield
    finally:
        LOG.removeFilter(is_news)


def _keep_the_rest(log: RunLog, images: RunImages, excerpts: Excerpts) -> None:
    """A run that was killed has logged a few frames more than it has kept."""
    lacking = {line.frame: line for line in log if line.status == "ok" and not excerpts.has(line)}
    for name, image in images(lacking):
        excerpts.keep(lacking[name], image)


def _known_matches(search: SearchFolder, run: SearchRun) -> Matches:
    """From another detector's run on the same pictures."""
    for other in search.info.runs:
        if other.is_done and other.pictures == run.pictures and (log := search.log_of(other)):
            return CountFolder(log).learnt.matches
    return {}


def _are_at_hand(job: Job) -> bool:
    with suppress(OSError):
        return all(digest_of(each.path) == each.digest for each in job.files)
    return False
