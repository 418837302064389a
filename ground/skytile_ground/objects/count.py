"""A count: what `objects`, the page and the report show, and what the map files are written from."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import shapely

from skytile_ground.objects.coverage import Coverage
from skytile_ground.objects.sightings import Sighting, Sightings
from skytile_ground.objects.summary import TrackedObject


@dataclass(frozen=True, eq=False)
class Count:
    """It is made and saved with no review. A `Reviewer` gives a copy that has them."""

    objects: list[TrackedObject]
    views: dict[int, Sighting]
    """Each object's best, by its id."""
    sightings: Sightings
    owners: dict[int, int] | None
    """From a track's id to its object's, where they differ. None for photos, which are not tracked."""
    warnings: list[str]
    unmapped: str | None = None
    """Why there is no map."""
    coverage: list[Coverage] = field(default_factory=list)
    flight: Any = field(default_factory=shapely.MultiLineString)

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

    def kept(self, only_accepted: bool = False) -> "Count":
        """Without the objects that a review rejected."""
        wanted = ["accepted"] if only_accepted else ["accepted", None]
        return replace(self, objects=[each for each in self.objects if each.review in wanted])

    def with_crops(self, paths: Mapping[int, Path]) -> "Count":
        return replace(self, objects=[replace(each, crop=paths.get(each.id)) for each in self.objects])
