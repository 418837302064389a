"""`view` and `--serve`: joins the page to a run. The web framework is loaded only when one is asked for."""

from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from skytile_capture.recording.run_images import RunImages, check_source, open_seeker
from skytile_edge.declaration import StrPath
from skytile_edge.errors import InputError
from skytile_edge.formats.runlog import RunLog
from skytile_ground.mavlink.link import Link
from skytile_ground.options import RunOptions
from skytile_viewer.access import Address
from skytile_viewer.options import ViewOptions

if TYPE_CHECKING:
    from skytile_ground.search.folder import SearchRun
    from skytile_viewer.analysis import Task
    from skytile_viewer.basemap import Basemap
    from skytile_viewer.live import LiveView
    from skytile_viewer.refresher import Refresher
    from skytile_viewer.shown import Shown
    from skytile_viewer.viewer import Viewer

USUAL_PORT = 8750


def view(run: StrPath | RunLog, **options: Any) -> "Viewer":
    """Serve the page of a run or of a search, until what this returns is closed. Open its `url`.

    The keywords are the command's options.
    """
    from skytile_ground.search.folder import is_search
    from skytile_viewer.basemap import Basemap
    from skytile_viewer.viewer import Viewer

    asked = ViewOptions(**options)
    address = _usual_address() if asked.serve is None else reserve(asked.serve)
    with ExitStack() as owned:
        basemap = owned.enter_context(closing(Basemap.of(Path(asked.basemap)))) if asked.basemap else None
        if not isinstance(run, RunLog) and is_search(run):
            shown, files = _search(Path(run), asked, owned)
            return Viewer(shown, address, basemap, files, owned)
        shown, basemap = _run(run if isinstance(run, RunLog) else RunLog(run), asked, basemap, owned)
        return Viewer(shown, address, basemap, None, owned)


def _run(
    log: RunLog, asked: ViewOptions, basemap: "Basemap | None", owned: ExitStack
) -> "tuple[Shown, Basemap | None]":
    from skytile_viewer.shown import ShownRun
    from skytile_viewer.viewer import own_basemap

    check_source(log, asked.source)
    if asked.labels and log.info.task != "detect":
        raise InputError(f"{log.folder} holds masks, and --labels shows the errors of boxes. Use `score`.")
    task = _task(log, asked.source, asked)
    if not basemap and (basemap := own_basemap(task)):
        owned.callback(basemap.close)
    return owned.enter_context(closing(ShownRun(task))), basemap


def _search(path: Path, asked: ViewOptions, owned: ExitStack) -> "tuple[Shown, Refresher]":
    from skytile.handover import hand_over, is_behind
    from skytile.recounting import count_unfinished
    from skytile_viewer.refresher import Refresher
    from skytile_viewer.shown import ShownSearch

    if asked.labels:
        raise InputError(f"--labels is for one run. Give one of those in {path / 'runs'}.")

    def task_of(run: "SearchRun", log: RunLog) -> "Task":
        return _task(log, run.source_on(asked.source, log) if asked.source else None, asked)

    has_counted = count_unfinished(path)
    shown = owned.enter_context(closing(ShownSearch(path, task_of)))
    files = owned.enter_context(closing(Refresher(lambda goes_on: hand_over(path, goes_on).warnings)))
    if has_counted or is_behind(path):
        files.ask(waits=False)
    return shown, files


def _task(log: RunLog, source: StrPath | None, asked: ViewOptions) -> "Task":
    from skytile_ground.saved.folder import CountFolder
    from skytile_viewer.analysis import Task

    return Task(log.folder, RunImages.of(log, source or CountFolder(log).options.source), open_seeker, asked)


def live_view(options: RunOptions, link: Link | None, owned: ExitStack) -> "LiveView":
    from skytile_viewer.live import LiveView

    live = LiveView(options, link)
    owned.callback(live.shut_down)
    return live


def keep_reviews(folder: Path) -> None:
    """Before a run takes the folder of another: reviews that name only lines of the old log get pictures."""
    if (folder / "reviews.jsonl").is_file():
        from skytile_ground.review.reviews import anchor_reviews

        with suppress(InputError, FileNotFoundError):  # there is no log left for them to name
            anchor_reviews(folder)


def reserve(serve: str | int) -> Address:
    """An address that has been tried, for a page that will be served in a moment."""
    address = Address.of(serve)
    listener, address = address.listen()
    listener.close()
    return address


def _usual_address() -> Address:
    with suppress(InputError):
        return reserve(USUAL_PORT)
    return reserve(0)
