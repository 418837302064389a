"""One row for each object, from the sightings of its track."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from skytile_edge.boxes import at_edge
from skytile_edge.formats.predictions import Predictions
from skytile_ground.objects.coverage import Coverage
from skytile_ground.objects.gaps import Area
from skytile_ground.objects.sightings import Sighting, sighting_of


@dataclass(frozen=True)
class TrackedObject:
    id: int
    class_name: str
    """The class that its sightings' scores favour."""
    first_t: float
    last_t: float
    sightings: int
    score: float
    """Its best. In a sweep, the mean of its looks."""
    frame: str
    """This, `index` and `box` are those of its best view."""
    index: int
    box: tuple[float, ...]
    crop: Path | None = None
    lat: float | None = None
    lon: float | None = None
    radius_m: float | None = None
    """The object is expected within this distance of its position, 19 times in 20."""
    path: tuple[tuple[float, ...], ...] = ()
    """If it moved: the log's time, latitude and longitude, about once a second. Its position is the last."""
    review: str | None = None
    """`accepted` or `rejected`, if somebody has judged it in `view`."""
    confirmed: bool = True
    """False for a find that a video showed too briefly to be counted, until a review accepts it."""
    length_m: float | None = None
    width_m: float | None = None
    """On a mosaic: the sides of its box."""
    taken: str | None = None
    """The date and time of its best view, where the camera states them. With no zone, by its own clock."""
    note: str | None = None
    marked: bool = False
    """Somebody marked it in `view`, and no detector found it."""
    pinned: bool = False
    """Somebody moved it to its position."""
    found_by: tuple[str, ...] = ()
    """On a map of several runs: the camera and the detector, or the run, of each."""

    @property
    def name(self) -> str:
        """A find in a run that a search has not finished has no number yet."""
        return f"{self.class_name} {self.id if self.id >= 0 else '(new)'}"

    def place_texts(self) -> tuple[str, str, str]:
        """Its latitude, longitude and radius, for a table that people read."""
        if self.lat is None:
            return "-", "-", "-"
        radius = f"moving, {self.radius_m:.1f}" if self.path else f"{self.radius_m:.1f}"
        return f"{self.lat:.6f}", f"{self.lon:.6f}", radius

    def to_dict(self) -> dict[str, Any]:
        values = vars(self) | {"box": list(self.box), "crop": str(self.crop) if self.crop else None}
        values["path"] = list(map(list, self.path))
        values["found_by"] = list(self.found_by)
        if self.length_m is None:
            del values["length_m"], values["width_m"]
        return {key.removesuffix("_name"): value for key, value in values.items()}


@dataclass(frozen=True)
class Objects:
    """What `skytile.objects` found. Iterate over it for each `TrackedObject`."""

    objects: tuple[TrackedObject, ...]
    unconfirmed: tuple[TrackedObject, ...]
    """Finds that were left out for want of evidence. The gallery of `view` has them."""
    written: tuple[Path, ...]
    warnings: tuple[str, ...]
    coverage: tuple[Coverage, ...] = ()
    """The ground that the detector saw, from the finest band to the coarsest."""
    rejected: int = 0
    """Objects that were left out because a review rejected them."""
    unreviewed: int = 0
    """Objects that were left out because only accepted ones were asked for."""
    min_sightings: int | None = 1
    """What it took to confirm an object. None in a sweep, where its looks' mean score decides."""

    area: Area | None = None
    """The one that was assigned, if any, with its gaps."""

    @property
    def searched_share(self) -> float | None:
        """Of the assigned area, from 0 to 1. It is no probability of detection."""
        return self.area.searched_share if self.area else None

    @property
    def flickers(self) -> int:
        return len(self.unconfirmed)

    def __iter__(self) -> Iterator[TrackedObject]:
        return iter(self.objects)

    def __len__(self) -> int:
        return len(self.objects)

    @property
    def counts(self) -> dict[str, int]:
        """By class, the commonest first."""
        return dict(Counter(each.class_name for each in self.objects).most_common())

    def to_dict(self) -> dict[str, Any]:
        """Plain values that JSON can hold."""
        return {
            "count": len(self),
            "counts": self.counts,
            "flickers": self.flickers,
            "rejected": self.rejected,
            "unreviewed": self.unreviewed,
            "objects": [each.to_dict() for each in self.objects],
            "unconfirmed": [each.to_dict() for each in self.unconfirmed],
            "covered_m2": sum(band.area_m2 for band in self.coverage),
            "coverage": [{"cm_per_px": band.cm_per_px, "area_m2": band.area_m2} for band in self.coverage],
            **(self.area.to_dict() if self.area else {}),
            "written": list(map(str, self.written)),
            "warnings": list(self.warnings),
        }


def time_text(when: datetime | None) -> str | None:
    return when.isoformat(" ", "seconds") if when else None


def summarise(run: Predictions, has_voted: bool) -> tuple[list[TrackedObject], dict[int, Sighting]]:
    """By id, with their best views. A run that tracked `has_voted`: each box has its track's class so far."""
    boxes = run.boxes
    assert boxes.track_id is not None and run.t is not None and run.indices is not None
    ids, owner, sightings = np.unique(boxes.track_id, return_inverse=True, return_counts=True)
    starts = np.cumsum(sightings) - sightings
    in_time = np.argsort(owner, kind="stable")
    first, last = in_time[starts], in_time[starts + sightings - 1]
    scores, votes = np.zeros(len(ids)), np.zeros((len(ids), len(run.info.classes)))
    np.maximum.at(scores, owner, boxes.score)
    np.add.at(votes, (owner, boxes.class_id), boxes.score)
    class_ids = boxes.class_id[last] if has_voted else votes.argmax(axis=1)
    # The best view has the best score, of those that the frame's edge does not cut.
    is_cut = at_edge(boxes.xyxy, run.sizes[boxes.frame])
    best = np.lexsort((-boxes.score, is_cut, owner))[starts]
    objects = [
        TrackedObject(
            id=int(ids[each]),
            class_name=run.info.classes[class_ids[each]],
            first_t=float(run.t[boxes.frame[first[each]]]),
            last_t=float(run.t[boxes.frame[last[each]]]),
            sightings=int(sightings[each]),
            score=float(scores[each]),
            frame=run.frames[boxes.frame[view]],
            index=int(run.indices[boxes.frame[view]]),
            box=tuple(boxes.xyxy[view].tolist()),
        )
        for each, view in enumerate(best)
    ]
    lines = np.asarray(run.lines)[boxes.frame[best]].tolist()
    return objects, dict(zip(ids.tolist(), map(sighting_of, lines, boxes[best].rows.tolist()), strict=True))
