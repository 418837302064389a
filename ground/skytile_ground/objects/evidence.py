"""Which of a video's finds have been seen enough to be objects."""

from dataclasses import replace

import numpy as np

from skytile_edge.boxes import Floats, Ints
from skytile_edge.formats.predictions import Predictions
from skytile_ground.objects.count import Count
from skytile_ground.objects.summary import TrackedObject
from skytile_ground.options import CONFIRMED


def with_confirmed(objects: list[TrackedObject], run: Predictions, crossings: Floats) -> list[TrackedObject]:
    """One that was in few frames cannot be asked to show in three, so half of its looks are enough.

    `crossings` says for each detected frame how many times the picture has been renewed until then.
    """
    assert run.indices is not None
    looks = np.searchsorted(crossings, crossings + 0.5, "right") - np.searchsorted(crossings, crossings - 0.5)
    enough = (looks // 2).clip(1, CONFIRMED)
    needed = dict(zip(run.indices[detected(run)].tolist(), enough.tolist(), strict=True))
    return [replace(each, confirmed=each.sightings >= needed[each.index]) for each in objects]


def on_their_evidence(count: Count, run: Predictions) -> list[TrackedObject]:
    """A sweep's object has the mean score of its best track, and is confirmed if that stands."""
    logged = run.evidence.keys() & set(np.asarray(run.boxes.track_id).tolist())
    tracks = sorted(map(run.evidence.__getitem__, logged), key=lambda each: (each.stands, each.score))
    best = {(count.owners or {}).get(each.track_id, each.track_id): each for each in tracks}
    return [
        replace(each, score=own.score, confirmed=own.stands) if (own := best.get(each.id)) else each
        for each in count.objects
    ]


def detected(run: Predictions) -> Ints:
    return np.flatnonzero(np.array(run.statuses) == "ok")
