"""`view`: the server of a run log's page or a search's, and its routes for frames."""

from contextlib import ExitStack, closing, suppress
from typing import Annotated, Any

from pydantic import Field, Json

from skytile_edge.boxes import Image
from skytile_edge.errors import SkytileError
from skytile_edge.formats.runlog import RunLog
from skytile_edge.sources.identity import is_another_source
from skytile_viewer.access import Address
from skytile_viewer.analysis import Task
from skytile_viewer.backdrop import backdrop
from skytile_viewer.basemap import Basemap, Bounds, basemap_route
from skytile_viewer.finds import Finds
from skytile_viewer.opened import OpenedRun
from skytile_viewer.payloads import Line
from skytile_viewer.refresher import Refresher
from skytile_viewer.server import Server, get_route
from skytile_viewer.shown import Shown
from skytile_viewer.timeline import Sought

_Step = Annotated[int, Field(ge=-1, le=1)]
_Bins = Annotated[int, Field(ge=1, le=4000)]
_Conf = Annotated[float, Field(ge=0, le=1)]
_Hidden = Json[tuple[Annotated[int, Field(ge=0, lt=1 << 20)], ...]]


class Viewer:
    """Serves a run's page until it is closed. Use it in a `with` block."""

    def __init__(
        self,
        shown: Shown,
        address: Address,
        basemap: Basemap | None,
        files: Refresher | None,
        owned: ExitStack,
    ) -> None:
        """It takes over `owned`, which closes those."""
        self._shown, self._basemap, self._files = shown, basemap, files
        routes = [
            get_route("/api/state", self._state),
            get_route("/api/frame", self._frame),
            get_route("/api/timeline", self._timeline),
            get_route("/api/next", self._next),
            basemap.route if basemap else basemap_route(self._backdrop),
            *Finds(shown, files.ask if files else lambda: None).routes,
        ]
        self.urls = owned.enter_context(closing(Server(address, routes))).address.urls
        """The page's address on each network that it listens on, with the token where one is needed."""
        self._owned = owned.pop_all()

    @property
    def url(self) -> str:
        return self.urls[0]

    def close(self) -> None:
        self._owned.close()

    def __enter__(self) -> "Viewer":
        return self

    def __exit__(self, *failure: object) -> None:
        self.close()

    def _state(self, run: int | None = None) -> dict[str, Any]:
        state = self._shown.state(run)
        state["basemap"] = self._basemap.bounds if self._basemap else None
        if self._files and state["run"]:
            state["run"]["warnings"] = [*self._files.warnings, *state["run"]["warnings"]]
        return state

    def _frame(self, line: Line = 0, step: _Step = 0, run: int | None = None) -> dict[str, Any] | None:
        """Its objects go by their numbers, and its classes are those of all the runs."""
        opened = self._shown.run(run)
        if not (payload := opened.frame(line, step)) or not run:
            return payload
        joined, classes = self._shown.joined, self._class_ids(opened)
        every = zip(joined.parts, joined.numbers, strict=True) if joined else ()
        numbers = next((own for part, own in every if part.reviewer is opened.reviewer), {})
        return payload | {
            "run": run,
            "objects": [numbers.get(each) for each in payload["objects"]],
            "boxes": [[*row[:5], classes.get(row[5], row[5])] for row in payload["boxes"]],
            "views": [each and (*each, run) for each in payload.get("views", ())],
        }

    def _timeline(
        self, bins: _Bins = 1, conf: _Conf = 0, hidden: _Hidden = (), run: int | None = None
    ) -> object:
        opened = self._shown.run(run)
        timeline = opened.timeline
        return timeline.counts(len(opened.index), bins, conf, self._own(opened, hidden)) if timeline else None

    def _next(
        self,
        of: Sought = "boxes",
        line: Line = 0,
        step: _Step = 0,
        conf: _Conf = 0,
        hidden: _Hidden = (),
        run: int | None = None,
    ) -> int | None:
        opened = self._shown.run(run)
        return (
            opened.timeline.next(of, line, step, conf, self._own(opened, hidden)) if opened.timeline else None
        )

    def _backdrop(self, bounds: Bounds, width: int, height: int) -> Image:
        """Colour lies over thermal, and a newer flight over an older. Each flight's pictures come once."""
        parts = list(reversed(joined.parts)) if (joined := self._shown.joined) else []
        parts = sorted(
            {part.pictures: part for part in parts}.values(), key=lambda part: part.camera == "thermal"
        )
        runs = (
            (part.reviewer.count.projection, self._shown.run(self._shown.number_of(part))) for part in parts
        )
        return backdrop(((each, run.preview) for each, run in runs if each), bounds, width, height)

    def _class_ids(self, run: OpenedRun) -> dict[int, int]:
        """From its own to the page's."""
        own, every = run.log.info.classes, self._shown.classes
        return {at: at if own == every else every.index(name) for at, name in enumerate(own)}

    def _own(self, run: OpenedRun, class_ids: tuple[int, ...]) -> list[int]:
        return [own for own, shown in self._class_ids(run).items() if shown in class_ids]


def own_basemap(task: Task) -> Basemap | None:
    """A run on a mosaic has that, if it is at hand."""
    log, source = RunLog(task.folder), task.images.source
    if log.info.mosaic and source and not is_another_source(log, source):
        with suppress(SkytileError):
            return Basemap.of(source)
    return None
