"""The files of a count, and of the frames' matches and motion. A damaged one is made again."""

import io
import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from pydantic import TypeAdapter

from skytile_ground.alignment.features import Matches
from skytile_ground.objects.count import Count
from skytile_ground.objects.coverage import Coverage
from skytile_ground.objects.projection import Projection
from skytile_ground.objects.sightings import Sightings
from skytile_ground.objects.summary import TrackedObject
from skytile_ground.orientation.key_frames import Motions

FORMAT, _PROJECTION = 4, "projection_"
DAMAGED = OSError, EOFError, ValueError, KeyError, TypeError, zipfile.BadZipFile, shapely.errors.ShapelyError
_OBJECTS = TypeAdapter(list[TrackedObject])

Census = dict[str, Any]
"""All that `census.npz` holds, in any format."""


def census_bytes(count: Count, **about: object) -> bytes:
    """`about` says what the count was made from, and which box each crop shows."""
    facts = {
        "format": FORMAT,
        "objects": list(map(vars, count.objects)),
        "views": list(count.views.items()),
        "owners": None if count.owners is None else list(count.owners.items()),
        "warnings": count.warnings,
        "unmapped": count.unmapped,
        "coverage": [(band.cm_per_px, band.area_m2, band.outline.wkb_hex) for band in count.coverage],
        "flight": count.flight.wkb_hex,
    }
    arrays = dict(vars(count.sightings))
    if count.projection:
        arrays |= {_PROJECTION + name: values for name, values in count.projection.arrays.items()}
    return _npz(facts=np.frombuffer(json.dumps(facts | about).encode(), np.uint8), **arrays)


def read_census(path: Path) -> Census:
    with np.load(path) as file:
        return dict(file) | json.loads(file["facts"].tobytes())


def count_of(census: Census) -> Count:
    arrays = {
        name.removeprefix(_PROJECTION): each for name, each in census.items() if name.startswith(_PROJECTION)
    }
    return Count(
        _OBJECTS.validate_python(census["objects"]),
        {object_id: tuple(view) for object_id, view in census["views"]},
        Sightings(census["line"], census["rows"], census["object_id"]),
        None if census["owners"] is None else dict(census["owners"]),
        Projection(arrays) if arrays else None,
        warnings=census["warnings"],
        unmapped=census["unmapped"],
        coverage=[
            Coverage(cm, area_m2, shapely.from_wkb(outline)) for cm, area_m2, outline in census["coverage"]
        ],
        flight=shapely.from_wkb(census["flight"]),
    )


def matches_bytes(matches: Matches) -> bytes:
    counts = [pixels.shape[1] for pixels in matches.values()]
    return _npz(frames=list(matches), counts=counts, pixels=np.concatenate([*matches.values()], axis=1))


def read_matches(path: Path) -> Matches:
    with np.load(path) as file:
        pixels = np.split(file["pixels"], file["counts"].cumsum()[:-1], axis=1)
        return dict(zip(map(tuple, file["frames"].tolist()), pixels, strict=True))


def motions_bytes(motions: Motions) -> bytes:
    return _npz(frames=list(motions), warps=np.array(list(motions.values())))


def read_motions(path: Path) -> Motions:
    with np.load(path) as file:
        return dict(zip(file["frames"].tolist(), file["warps"], strict=True))


def _npz(**arrays: Any) -> bytes:
    content = io.BytesIO()
    np.savez(content, **arrays)
    return content.getvalue()
