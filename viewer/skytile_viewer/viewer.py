"""`view`: the routes of a run log's page. Only one of them writes, and it adds a review."""

import asyncio
import json
import threading
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from aiohttp import web
from pydantic import BaseModel, Field, Json

from skytile_edge.errors import InputError, SkytileError
from skytile_edge.formats.log_index import fingerprint
from skytile_edge.formats.runlog import RunLog
from skytile_edge.sources.identity import is_another_source
from skytile_ground.objects.sightings import Sighting
from skytile_ground.outputs.maps import RADIUS_MEANS, geojson, gpx
from skytile_ground.review.reviewer import Reviewer
from skytile_ground.review.reviews import ClassName, Verdict
from skytile_viewer.access import Address
from skytile_viewer.analysis import Task
from skytile_viewer.basemap import Basemap
from skytile_viewer.opened import OpenedRun
from skytile_viewer.server import Server, get_route, json_response
from skytile_viewer.timeline import Sought

_Line = Annotated[int, Field(ge=0, lt=1 << 40)]
_Step = Annotated[int, Field(ge=-1, le=1)]
_Bins = Annotated[int, Field(ge=1, le=4000)]
_Conf = Annotated[float, Field(ge=0, le=1)]
_Hidden = Json[tuple[Annotated[int, Field(ge=0, lt=1 << 20)], ...]]
_ReviewId = Annotated[str, Field(pattern=r"^\w{1,64}$")]


class _Judgement(BaseModel):
    view: Sighting
    verdict: Verdict | None
    class_name: ClassName | None = Field(None, alias="class")
    id: _ReviewId | None = None
    undoes: _ReviewId | None = None
    log: str | None = None
    """The fingerprint of the log that the page showed."""


class Viewer:
    """Serves a run's page until it is closed. Use it in a `with` block."""

    def __init__(self, task: Task, address: Address) -> None:
        self._task, self._lock = task, threading.Lock()
        with ExitStack() as owned:
            self._basemap = _basemap(task)
            if self._basemap:
                owned.callback(self._basemap.close)
            self._run = OpenedRun(task)
            owned.callback(lambda: self._run.close())
            routes = [
                get_route("/api/state", self._state),
                get_route("/api/frame", self._frame),
                get_route("/api/timeline", self._timeline),
                get_route("/api/next", self._next),
                get_route("/api/objects", self._objects),
                get_route("/api/reviews", self._reviews),
                get_route("/api/owner", self._owner),
                get_route("/api/sightings", self._sightings),
                get_route("/api/crop", self._crop),
                get_route("/objects.gpx", self._gpx),
                web.post("/api/reviews", self._judge),
            ]
            if self._basemap:
                routes.append(self._basemap.route)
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

    def _state(self) -> dict[str, Any]:
        with self._lock, suppress(InputError):  # the new run may not have begun yet
            if self._run.index.is_replaced:
                earlier, self._run = self._run, OpenedRun(self._task)
                earlier.close()
        return self._run.state() | {"basemap": self._basemap.bounds if self._basemap else None}

    def _frame(self, line: _Line = 0, step: _Step = 0) -> dict[str, Any] | None:
        return self._run.frame(line, step)

    def _timeline(self, bins: _Bins = 1, conf: _Conf = 0, hidden: _Hidden = ()) -> object:
        timeline = self._run.timeline
        return timeline.counts(len(self._run.index), bins, conf, hidden) if timeline else None

    def _next(
        self, of: Sought = "boxes", line: _Line = 0, step: _Step = 0, conf: _Conf = 0, hidden: _Hidden = ()
    ) -> int | None:
        timeline = self._run.timeline
        return timeline.next(of, line, step, conf, hidden) if timeline else None

    def _objects(self) -> dict[str, Any] | None:
        if not self._run.reviewer:
            return None
        count = self._run.reviewer.count
        return {
            "objects": [each.to_dict() | {"view": count.views[each.id]} for each in count.objects],
            "ground": json.loads(geojson(replace(count, objects=[]))),
            "note": count.unmapped or RADIUS_MEANS,
        }

    def _reviews(self) -> dict[int, tuple[str, str]]:
        """Each reviewed object's verdict and class."""
        if not (reviewer := self._run.reviewer):
            return {}
        return {each.id: (each.review, each.class_name) for each in reviewer.reviewed.objects if each.review}

    def _owner(self, view: Json[Sighting]) -> int | None:
        return self._reviewer().count.sightings.id_of(view)

    def _sightings(self, view: Json[Sighting]) -> list[int]:
        sightings = self._reviewer().count.sightings
        return np.unique(sightings.line[sightings.object_id == sightings.id_of(view)]).tolist()

    def _crop(self, view: Json[Sighting]) -> web.Response:
        if content := self._run.crop(view):
            return web.Response(body=content, content_type="image/jpeg")
        blank = files(__package__) / "page" / "no-picture.svg"
        return web.Response(body=blank.read_bytes(), content_type="image/svg+xml")

    def _gpx(self, accepted: bool = False) -> web.Response:
        self._state()  # there may be a newer count, or a newer run, than any page has asked about
        shown = self._reviewer().reviewed.kept(accepted)
        return web.Response(body=gpx(shown), content_type="application/gpx+xml")

    async def _judge(self, request: web.Request) -> web.Response:
        if request.content_type != "application/json":  # which no other site's form can send
            raise web.HTTPUnsupportedMediaType
        given = _Judgement.model_validate_json(await request.read())
        await asyncio.to_thread(self._save, given)
        return json_response(await asyncio.to_thread(self._reviews))

    def _save(self, given: _Judgement) -> None:
        """503 tells the page to keep the review, and to send it again."""
        if given.log not in (None, fingerprint(self._task.folder)):
            raise web.HTTPServiceUnavailable(text="skytile now shows another run.")
        try:
            if given.undoes:
                self._reviewer().undo(given.undoes)
            else:
                self._reviewer().judge(given.view, given.verdict, given.class_name, given.id)
        except OSError as error:
            raise web.HTTPServiceUnavailable(text=f"The run's folder refused it: {error.strerror}.") from None

    def _reviewer(self) -> Reviewer:
        if not self._run.reviewer:
            raise web.HTTPServiceUnavailable(text="The objects have not been counted yet.")
        return self._run.reviewer


def _basemap(task: Task) -> Basemap | None:
    """A run on a mosaic has that, if it is at hand."""
    if task.options.basemap:
        return Basemap.of(Path(task.options.basemap))
    log, source = RunLog(task.folder), task.images.source
    if log.info.mosaic and source and not is_another_source(log, source):
        with suppress(SkytileError):
            return Basemap.of(source)
    return None
