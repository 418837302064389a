"""A count, and the findings that `objects`, the page, the report and the map files show of one or of many."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import shapely

from skytile_ground.objects.coverage import Coverage
from skytile_ground.objects.gaps import Area
from skytile_ground.objects.projection import Projection
from skytile_ground.objects.sightings import Sighting, Sightings
from skytile_ground.objects.summary import TrackedObject

F = TypeVar("F", bound="Findings")


@dataclass(frozen=True, eq=False)
class Findings:
    objects: list[TrackedObject]
    _: KW_ONLY
    warnings: list[str] = field(default_factory=list)
    unmapped: str | None = None
    """Why there is no map."""
    coverage: list[Coverage] = field(default_factory=list)
    flight: Any = field(default_factory=shapely.MultiLineString)
    area: Area | None = None
    """The one that was assigned, if any, with its gaps."""

    @cached_property
    def by_id(self) -> dict[int, TrackedObject]:
        return {each.id: each for each in self.objects}

    @property
    def confirmed(self) -> list[TrackedObject]:
        """Those that a table lists."""
        return [each for each in self.objects if each.confirmed]

    @property
    def mapped(self) -> list[TrackedObject]:
        return [each for each in self.confirmed if each.lat is not None]

    def kept(self: F, only_accepted: bool = False) -> F:
        """Without the objects that a review rejected."""
        wanted = ["accepted"] if only_accepted else ["accepted", None]
        return replace(self, objects=[each for each in self.objects if each.review in wanted])

    def with_crops(self: F, paths: Mapping[int, Path]) -> F:
        return replace(self, objects=[replace(each, crop=paths.get(each.id)) for each in self.objects])


@dataclass(frozen=True, eq=False)
class Count(Findings):
    """Of one run. It is made and saved with no review. A `Reviewer` gives a copy that has them."""

    views: dict[int, Sighting]
    """Each object's best, by its id."""
    sightings: Sightings
    owners: dict[int, int] | None
    """From a track's id to its object's, where they differ. None for photos, which are not tracked."""
    projection: Projection | None = None
