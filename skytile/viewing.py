"""`view` and `--serve`: joins the page to a run. The web framework is loaded only when one is asked for."""

from contextlib import ExitStack, suppress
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
    from skytile_viewer.live import LiveView
    from skytile_viewer.viewer import Viewer

USUAL_PORT = 8750


def view(run: StrPath | RunLog, **options: Any) -> "Viewer":
    """Serve a run's page, until what this returns is closed. Its `url` is the address to open.

    The keywords are the command's options.
    """
    log = run if isinstance(run, RunLog) else RunLog(run)
    asked = ViewOptions(**options)
    check_source(log, asked.source)
    if asked.labels and log.info.task != "detect":
        raise InputError(f"{log.folder} holds masks, and --labels shows the errors of boxes. Use `score`.")
    address = _usual_address() if asked.serve is None else reserve(asked.serve)
    from skytile_ground.saved.folder import CountFolder
    from skytile_viewer.analysis import Task
    from skytile_viewer.viewer import Viewer

    images = RunImages.of(log, asked.source or CountFolder(log).options.source)
    return Viewer(Task(log.folder, images, open_seeker, asked), address)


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
