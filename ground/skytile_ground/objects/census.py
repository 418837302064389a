"""A count as the viewer needs it, before any review. `objects` saves it, with the pose options applied."""

import io
import json
import zipfile
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from skytile_edge.formats.log_index import fingerprint
from skytile_edge.formats.runlog import PREDICTIONS
from skytile_edge.sinks.finds import crop_key
from skytile_ground.objects.sightings import Sighting, Sightings, sighting_of
from skytile_ground.objects.summary import TrackedObject, best_views
from skytile_ground.outputs import CENSUS, FOLDER
from skytile_ground.outputs.maps import Map, geojson

if TYPE_CHECKING:
    from skytile_ground.objects.count import Count

_FORMAT = 2
_DAMAGED = OSError, EOFError, ValueError, KeyError, TypeError, zipfile.BadZipFile
_FACTS = "objects", "views", "owners", "ground", "unmapped", "warnings"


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

    @classmethod
    def of(cls, count: "Count") -> "Census":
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

    @cached_property
    def view_keys(self) -> dict[int, str]:
        """Of each object's best view, by id."""
        pairs = zip(self.objects, self.views, strict=True)
        return {each.id: crop_key(view[0], view[1:]) for each, view in pairs}

    def to_bytes(self, state: list[object], crops: dict[str, str]) -> bytes:
        """`state` is the log's, from before it was read. `crops` has the key of each file's box."""
        facts = vars(self) | {
            "objects": list(map(vars, self.objects)),
            "owners": None if self.owners is None else list(self.owners.items()),
        }
        kept = {name: value for name, value in facts.items() if name in _FACTS}
        content = io.BytesIO()
        text = json.dumps({"format": _FORMAT, "log": state, "crops": crops, **kept}).encode()
        np.savez(content, facts=np.frombuffer(text, np.uint8), **vars(self.sightings))
        return content.getvalue()


def log_state(folder: Path) -> list[object]:
    """It changes when the log grows or is replaced."""
    path = folder / PREDICTIONS
    return [fingerprint(folder), path.stat().st_size if path.exists() else 0]


def saved_facts(folder: Path) -> dict[str, Any]:
    """Of a census in any format, if it is of this log, though that may have grown."""
    with suppress(*_DAMAGED), np.load(folder / FOLDER / CENSUS) as file:
        facts = json.loads(file["facts"].tobytes())
        if facts["log"][0] == fingerprint(folder):
            return facts
    return {}


def saved_census(folder: Path) -> Census | None:
    """None unless it is of the log as that is now, and by today's rules. It can always be made again."""
    facts = saved_facts(folder)
    with suppress(*_DAMAGED), np.load(folder / FOLDER / CENSUS) as file:
        if (facts["format"], facts["log"]) == (_FORMAT, log_state(folder)):
            return Census(
                [TrackedObject(**each) for each in facts["objects"]],
                list(map(tuple, facts["views"])),
                Sightings(file["line"], file["rows"], file["object_id"]),
                None if facts["owners"] is None else dict(facts["owners"]),
                facts["ground"],
                facts["unmapped"],
                facts["warnings"],
            )
    return None
