"""A count as the viewer needs it, before any review. `objects` saves it, with the pose options applied."""

import io
import json
import zipfile
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from skytile_edge.formats.log_index import fingerprint
from skytile_edge.formats.runlog import PREDICTIONS
from skytile_ground.objects.count import Count
from skytile_ground.objects.sightings import Sighting, Sightings, sighting_of
from skytile_ground.objects.summary import TrackedObject, best_views
from skytile_ground.outputs import CENSUS, FOLDER
from skytile_ground.outputs.maps import Map, geojson

_FORMAT = 1
_FACTS = "objects", "views", "owners", "ground", "unmapped", "warnings", "options"


@dataclass(frozen=True, eq=False)
class Census:
    objects: list[TrackedObject]
    views: list[Sighting]
    """Each object's best."""
    sightings: Sightings
    owners: dict[int, int] | None
    """From a track's id to its object's, where they differ. None if the objects were not found by tracks."""
    ground: dict[str, Any]
    """The flight and the coverage, as GeoJSON."""
    unmapped: str | None
    warnings: list[str]
    options: dict[str, Any] = field(default_factory=dict)
    """The pose options that `objects` was given."""
    is_saved: bool = False
    """So the crops beside it are its own."""

    @classmethod
    def of(cls, count: Count) -> "Census":
        seen = count.seen
        assert seen.lines is not None
        best = seen.boxes[best_views(seen)]
        rows = np.column_stack([best.xyxy, best.score, best.class_id]).tolist()
        return cls(
            count.objects,
            list(map(sighting_of, seen.lines[best.frame].tolist(), rows)),
            Sightings.of(seen),
            count.owners if count.is_tracked else None,
            json.loads(geojson(Map([], count.coverage, count.flight))),
            count.unmapped,
            count.warnings,
        )

    @cached_property
    def positions(self) -> dict[int, int]:
        """In `objects`, by id."""
        return {each.id: at for at, each in enumerate(self.objects)}

    def to_bytes(self, state: list[object]) -> bytes:
        """`state` is the log's, from before it was read."""
        facts = vars(self) | {
            "objects": list(map(vars, self.objects)),
            "owners": None if self.owners is None else list(self.owners.items()),
        }
        kept = {name: value for name, value in facts.items() if name in _FACTS}
        content = io.BytesIO()
        text = json.dumps({"format": _FORMAT, "log": state, **kept}).encode()
        np.savez(content, facts=np.frombuffer(text, np.uint8), **vars(self.sightings))
        return content.getvalue()


def log_state(folder: Path) -> list[object]:
    """It changes when the log grows or is replaced."""
    path = folder / PREDICTIONS
    return [fingerprint(folder), path.stat().st_size if path.exists() else 0]


def saved_census(folder: Path) -> Census | None:
    """None unless it is of the log as that is now. It can always be made again."""
    with (
        suppress(OSError, EOFError, ValueError, KeyError, TypeError, zipfile.BadZipFile),
        np.load(folder / FOLDER / CENSUS) as file,
    ):
        facts = json.loads(file["facts"].tobytes())
        if (facts.pop("format"), facts.pop("log")) == (_FORMAT, log_state(folder)):
            census = Census(**facts, sightings=Sightings(file["line"], file["rows"], file["object_id"]))
            return replace(
                census,
                objects=[TrackedObject(**each) for each in facts["objects"]],
                views=list(map(tuple, facts["views"])),
                owners=None if facts["owners"] is None else dict(facts["owners"]),
                is_saved=True,
            )
    return None
