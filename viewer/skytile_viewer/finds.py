"""The page's routes for objects: their pictures and places, and the one that writes, which adds a review."""

import asyncio
import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache
from importlib.resources import files
from typing import Annotated, Any

import numpy as np
from aiohttp import web
from pydantic import Field, Json

from skytile_edge.errors import InputError
from skytile_edge.formats.excerpts import EXCERPTS
from skytile_ground.joined.joined import Joined, Member, merged
from skytile_ground.joined.part import Part
from skytile_ground.objects.colours import colour_of
from skytile_ground.objects.gaps import SEARCHED_MEANS
from skytile_ground.objects.results import shown as in_files
from skytile_ground.objects.sightings import Sighting, sighting_of
from skytile_ground.outputs.coordinates import coordinates
from skytile_ground.outputs.maps import RADIUS_MEANS, geojson, gpx
from skytile_ground.review.reviews import Box, Change, Place
from skytile_viewer.payloads import Line
from skytile_viewer.server import get_route, json_response
from skytile_viewer.shown import Shown

View = Sighting | tuple[Line, float, float, float, float, int, int]
"""In a search, a sighting ends with its run's number."""

_ReviewId = Annotated[str, Field(pattern=r"^\w{1,64}$")]
_MOST_VIEWS, _MOST_COLOURS = 8, 100_000
_NOT_COUNTED = "The objects have not been counted yet."


class _Request(Change):
    id: _ReviewId | None = None
    log: str | None = None
    """Of what the page showed."""
    view: View | None = None
    views: tuple[View, ...] = ()
    undoes: _ReviewId | None = None
    mark: tuple[int, Line, Box] | None = None
    """A run, a line and a box."""
    mark_at: Place | None = None
    """On a mosaic."""


class Finds:
    def __init__(self, shown: Shown, after_review: Callable[[], None]) -> None:
        self._shown, self._after_review = shown, after_review
        self._colour = lru_cache(_MOST_COLOURS)(self._colour_of)
        self.routes = [
            get_route("/api/objects", self._objects),
            get_route("/api/reviews", self._reviews),
            get_route("/api/owner", self._owner),
            get_route("/api/sightings", self._sightings),
            get_route("/api/views", self._views),
            get_route("/api/crop", self._crop),
            get_route("/api/colours", self._colours),
            get_route("/api/coordinates", self._coordinates),
            get_route("/objects.gpx", self._gpx),
            web.post("/api/reviews", self._review),
        ]

    def _objects(self) -> dict[str, Any] | None:
        """Without their reviews."""
        if not self._shown.joined:
            return None
        joined = replace(self._shown.joined, has_reviews=False)
        area = joined.ground.area
        return {
            "objects": [self._payload(number, members) for number, members in joined.members.items()],
            "ground": json.loads(geojson(joined.ground)),
            "note": joined.ground.unmapped or RADIUS_MEANS,
            "area": [area.summary, SEARCHED_MEANS] if area else None,
        }

    def _reviews(self) -> dict[int, list[Any]]:
        """The verdict and class of each object that a review has touched; and then whatever else differs."""
        reviews = {}
        for number, members in joined.members.items() if (joined := self._shown.joined) else ():
            counted = ((each, each.part.reviewer.count.by_id.get(each.found.id)) for each in members)
            before = [each._replace(found=found) for each, found in counted if found]
            if not before or any(
                old.found is not new.found for old, new in zip(before, members, strict=False)
            ):
                now = self._payload(number, members)
                old = self._payload(number, before) if before else {}
                said = [now.pop("review"), now.pop("class")]
                more = {key: value for key, value in now.items() if key not in old or old[key] != value}
                drawn = [box for each in members for box in each.part.reviewer.drawn(each.found.id)]
                more |= {"drawn": drawn} if drawn else {}
                reviews[number] = [*said, more] if more else said
        return reviews

    def _payload(self, number: int, members: list[Member]) -> dict[str, Any]:
        """`beside` is its best view from a camera of the other kind."""
        is_thermal = members[0].part.camera == "thermal"
        other = next((each for each in members if (each.part.camera == "thermal") != is_thermal), None)
        views = {"view": members[0], "beside": other}
        named = {key: self._view(each.part, each.view) for key, each in views.items() if each}
        return merged(number, members).to_dict() | named

    def _owner(self, view: Json[View]) -> int | None:
        joined, (number, sighting) = self._joined(), _split(view)
        for part, numbers in zip(joined.parts, joined.numbers, strict=True):
            if (
                self._shown.number_of(part) == number
                and (object_id := part.reviewer.id_of(sighting)) is not None
            ):
                return numbers.get(object_id)
        return None

    def _members(self, view: View) -> list[Member]:
        number = self._owner(view)
        return [] if number is None else self._joined().members.get(number, [])

    def _sightings(self, view: Json[View], run: int = 0) -> list[int]:
        """The lines of this run that show its object."""
        for part, found, _ in self._members(view):
            if self._shown.number_of(part) == run:
                sightings = part.reviewer.reviewed.sightings
                return np.unique(sightings.line[sightings.object_id == found.id]).tolist()
        return []

    def _views(self, view: Json[View]) -> list[dict[str, Any]]:
        """Each run's best, with a thermal one second; and then the next best."""
        members = self._members(view)
        first = {each.part.camera == "thermal": each for each in reversed(members)}
        members = [
            *(first[kind] for kind in sorted(first)),
            *(each for each in members if each not in first.values()),
        ]
        views = [(each.part, each.view) for each in members]
        views += [(each.part, other) for each in members for other in _other_views(each)]
        return [
            {
                "view": self._view(part, own),
                "camera": part.camera,
                "title": part.found_by,
                "exact": at >= len(members),
            }
            for at, (part, own) in enumerate(views[: max(_MOST_VIEWS, len(members))])
        ]

    def _crop(self, view: Json[View], exact: bool = False) -> web.Response:
        number, sighting = _split(view)
        if content := self._shown.run(number).crop(sighting, exact):
            return web.Response(body=content, content_type="image/jpeg")
        blank = files(__package__) / "page" / "no-picture.svg"
        return web.Response(body=blank.read_bytes(), content_type="image/svg+xml")

    def _colours(self) -> dict[int, list[int] | None]:
        """In Lab."""
        members = self._joined().members.items()
        firsts = (
            (number, min(own, key=lambda each: each.part.camera == "thermal")) for number, own in members
        )
        return {number: self._colour(self._view(each.part, each.view)) for number, each in firsts}

    def _colour_of(self, view: View) -> list[int] | None:
        number, sighting = _split(view)
        content = self._shown.run(number).crop(sighting)
        return colour_of(content).round().astype(int).tolist() if content else None

    def _coordinates(self, place: Json[Place]) -> dict[str, str]:
        return coordinates(*place)

    def _gpx(self, accepted: bool = False) -> web.Response:
        self._shown.state(None)  # there may be a newer count, or a newer run, than any page has asked about
        content = gpx(in_files(self._joined().findings, accepted))
        return web.Response(body=content, content_type="application/gpx+xml")

    async def _review(self, request: web.Request) -> web.Response:
        if request.content_type != "application/json":  # which no other site's form can send
            raise web.HTTPUnsupportedMediaType
        given = _Request.model_validate_json(await request.read())
        return json_response(await asyncio.to_thread(self._saved, given))

    def _saved(self, given: _Request) -> dict[int, list[Any]]:
        """503 tells the page to keep the review, and to send it again."""
        if given.log not in (None, self._shown.log):
            raise web.HTTPServiceUnavailable(text="skytile now shows another run.")
        try:
            if given.undoes:
                for part in self._joined().parts:
                    if part.reviewer.has(given.undoes):
                        part.reviewer.undo(given.undoes)
            elif given.mark or given.mark_at:
                self._mark(given)
            else:
                self._change(given)
        except OSError as error:
            raise web.HTTPServiceUnavailable(text=f"The run's folder refused it: {error.strerror}.") from None
        self._after_review()
        return self._reviews()

    def _mark(self, given: _Request) -> None:
        parts = {self._shown.number_of(part): part for part in self._joined().parts}
        mark = given.mark
        for number, part in parts.items() if given.mark_at else ():
            projection = part.reviewer.count.projection
            if given.mark_at and projection and (found := projection.in_mosaic(*given.mark_at)):
                mark = number, found[0], found[1:] * 2
        if not mark:
            raise InputError("That place is on no mosaic that was searched.")
        if mark[0] not in parts:
            raise web.HTTPServiceUnavailable(text=_NOT_COUNTED)
        parts[mark[0]].reviewer.mark(*mark[1:], given.class_name, given.id)

    def _change(self, given: _Request) -> None:
        """In every run that saw the object; but a box, only in its own."""
        by_part = defaultdict[Part, list[Sighting]](list)
        for view in [given.view] if given.view else given.views:
            if not (members := self._members(view)):
                raise InputError("The run has changed, and has no such object.")
            number, sighting = _split(view)
            for part, _, best in members:
                if self._shown.number_of(part) == number:
                    by_part[part].append(sighting)
                elif not given.box:
                    by_part[part].append(best)
        for part, views in by_part.items():
            part.reviewer.change(views, given, given.id)

    def _view(self, part: Part, sighting: Sighting) -> View:
        number = self._shown.number_of(part)
        return (*sighting, number) if number else sighting

    def _joined(self) -> Joined:
        if not (joined := self._shown.joined):
            raise web.HTTPServiceUnavailable(text=_NOT_COUNTED)
        return joined


def _split(view: View) -> tuple[int, Sighting]:
    return view[6] if len(view) > 6 else 0, view[:6]


def _other_views(member: Member) -> Iterator[Sighting]:
    """The best-scored first. A video that has no excerpts would have to be decoded for each."""
    log, sightings = member.part.log, member.part.reviewer.count.sightings
    if log.info.source_kind == "stills" or (log.folder / EXCERPTS).is_dir():
        (own,) = np.nonzero((sightings.object_id == member.found.id) & (sightings.line != member.view[0]))
        for at in own[np.argsort(-sightings.rows[own, 4])][:_MOST_VIEWS]:
            yield sighting_of(int(sightings.line[at]), sightings.rows[at].tolist())
