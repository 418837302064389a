"""The findings of several runs as one: an object for each number, and the ground that any of them saw."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from hashlib import sha256
from typing import NamedTuple

import shapely

from skytile_edge.formats.runlog import RunLog
from skytile_edge.phrases import some
from skytile_ground.joined.numbers import Numbers, numbered
from skytile_ground.joined.part import Part
from skytile_ground.objects.count import Count, Findings
from skytile_ground.objects.coverage import joined_coverage
from skytile_ground.objects.gaps import Area
from skytile_ground.objects.sightings import Sighting
from skytile_ground.objects.summary import TrackedObject, time_text
from skytile_ground.review.applying import joined_notes
from skytile_ground.review.reviewer import Reviewer

_FAR = "No run looked anywhere in the assigned area. See that its file has the right place."


class Member(NamedTuple):
    """What one run saw of an object."""

    part: Part
    found: TrackedObject
    view: Sighting


@dataclass(frozen=True, eq=False)
class Joined:
    """With the reviews as they were when it was first asked."""

    parts: Sequence[Part]
    numbers: Sequence[Numbers]
    area_wkt: str | None = None
    warnings: Sequence[str] = ()
    has_reviews: bool = True

    @cached_property
    def members(self) -> dict[int, list[Member]]:
        """By number. The first has the object's picture."""
        members = defaultdict[int, list[Member]](list)
        for part, numbers in zip(self.parts, self.numbers, strict=True):
            count = part.reviewer.reviewed if self.has_reviews else part.reviewer.count
            for each in (each for each in count.objects if each.id in numbers):
                members[numbers[each.id]].append(Member(part, each, count.views[each.id]))
        return {
            number: sorted(own, key=lambda each: not each.found.confirmed) for number, own in members.items()
        }

    @cached_property
    def findings(self) -> Findings:
        """The likeliest first."""
        objects = [merged(number, own) for number, own in self.members.items()]
        objects.sort(key=lambda each: (not each.confirmed, each.review != "accepted", -each.score, each.id))
        return replace(self.ground, objects=objects)

    @cached_property
    def ground(self) -> Findings:
        """All but the objects."""
        ground = _ground(
            tuple((part.reviewer.count, part.shows_people) for part in self.parts), self.area_wkt
        )
        return replace(ground, warnings=[*self.warnings, *ground.warnings, *self._warnings()])

    def _warnings(self) -> list[str]:
        """Each once, after the titles of the runs that have it."""
        titles = defaultdict[str, dict[str, None]](dict)
        for part in self.parts:
            count = part.reviewer.reviewed
            unmapped = [f"It is not on the map. {count.unmapped}"] if count.unmapped and part.title else []
            for text in (
                *unmapped,
                *(each for each in count.warnings if not unmapped or each != count.unmapped),
            ):
                titles[text][part.title] = None
        return [f"{some(own)}: {text}" if any(own) else text for text, own in titles.items()]


def merged(number: int, members: Sequence[Member]) -> TrackedObject:
    """It has the position that is surest, and no better a radius: the runs may share their errors."""
    (part, first, _), every = members[0], [each.found for each in members]
    taken = first.taken or time_text(part.time_of(first))
    found_by = tuple(
        dict.fromkeys(each.part.found_by for each in members if each.part.found_by and not each.found.marked)
    )
    first = replace(first, id=number, taken=taken, found_by=found_by)
    if part.title and part.log.info.source_kind == "stills":  # their times are only when they were read
        first = replace(first, first_t=0.0, last_t=0.0)
    if len(members) == 1:
        return first
    placed = min(every, key=lambda each: (not each.pinned, not each.confirmed, each.radius_m or math.inf))
    named = max(
        members, key=lambda each: (each.found.review == "accepted", not each.part.is_rule, each.found.score)
    )
    best = {
        (each.part.camera, each.part.detector): each.found.score
        for each in sorted(members, key=lambda each: each.found.score)
    }
    looks = {
        each.part.pictures or each.part: each.found.sightings
        for each in sorted(members, key=lambda each: each.found.sightings)
    }
    verdicts = {each.review for each in every}
    return replace(
        first,
        class_name=named.found.class_name,
        sightings=sum(looks.values()),
        score=round(1 - math.prod(1 - score for score in best.values()), 5),
        review=next((each for each in ("accepted", "rejected") if each in verdicts), None),
        note=joined_notes(each.note for each in every),
        **{name: getattr(placed, name) for name in ("lat", "lon", "radius_m", "path", "pinned")},
    )


@lru_cache(maxsize=1)
def _ground(counts: tuple[tuple[Count, bool], ...], area_wkt: str | None) -> Findings:
    """A review changes none of it."""
    bands = [band for count, _ in counts for band in count.coverage]
    lines = {line.wkb: line for count, _ in counts for line in count.flight.geoms}
    area = None
    if area_wkt:
        area = Area.of(
            area_wkt, (band for count, counts_in in counts if counts_in for band in count.coverage)
        )
    is_far = area and bands and not any(band.outline.intersects(area.outline) for band in bands)
    return Findings(
        [],
        warnings=[_FAR] if is_far else [],
        unmapped=counts[0][0].unmapped if counts and all(count.unmapped for count, _ in counts) else None,
        coverage=joined_coverage(bands) if len(counts) > 1 else bands,
        flight=shapely.MultiLineString(list(lines.values())),
        area=area,
    )


def joined_runs(
    titles: Sequence[str], logs: Sequence[RunLog], counts: Sequence[Count], area_wkt: str | None
) -> Joined:
    """Runs that are no search's. Their objects are numbered afresh."""
    parts = [
        Part(log, Reviewer(log.folder, count), title, found_by=title, pictures=_pictures(log))
        for title, log, count in zip(titles, logs, counts, strict=True)
    ]
    return Joined(parts, numbered(parts), area_wkt)


def _pictures(log: RunLog) -> str:
    """By each frame's name, and each signature that the log has."""
    shown = [(line.frame, line.signature) for line in log]
    return sha256(ascii(shown).encode()).hexdigest() if shown and shown[0][1] else ""
