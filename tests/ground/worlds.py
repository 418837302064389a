"""Made-up land and flights over it, with the truth that a count is held to."""

import json
from dataclasses import replace
from hashlib import sha256

import numpy as np
import pytest
import shapely
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from benchmarks.positions import Errors
from benchmarks.surveys import ORIGIN, degrees, hills
from skytile_ground.alignment import features
from skytile_ground.geometry.earth import Plane

CAMERA = {"size": (960, 720), "lens": (930, 930, 480, 360, 0, 0, 0, 0, 0)}
LANDS = {
    "flat": lambda east, north: 0 * east,
    "valley": lambda east, north: 0 * east - 35,
    "falling": lambda east, north: -0.13 * north,
    "rising": lambda east, north: 0.06 * north + 0.03 * east,
    "hills": lambda east, north: hills(east, north) / 2,
}


def on_land(points, land):
    return np.column_stack([points[:, :2], land(points[:, 0], points[:, 1])])


def errors_of(found, targets, origin=ORIGIN):
    """Against the nearest target of each, and how many targets those are."""
    rows = np.array([(each.lat, each.lon, each.radius_m) for each in found if each.lat is not None])
    truth, plane = degrees(targets, origin), Plane(*origin)
    nearest = KDTree(plane.to_xy(*truth.T)).query(plane.to_xy(*rows[:, :2].T))[1]
    return Errors.of(rows, truth[nearest]), len(set(nearest))


def covered_m2(found):
    return sum(band.area_m2 for band in found.coverage)


def ground_under(shot, land, window=None):
    """The outline of a part of the frame, by marching each ray of its border down to the land."""
    x1, y1, x2, y2 = window or (0, 0, *shot.size)
    border = shapely.get_coordinates(shapely.segmentize(shapely.box(x1, y1, x2, y2), 100))
    rays = np.column_stack([np.ones(len(border)), (border - shot.lens[2:4]) / shot.lens[0]])
    rays = Rotation.from_euler("ZYX", [shot.yaw, -shot.down, shot.roll], degrees=True).apply(rays)
    drops = np.arange(0, 300, 0.25)
    points = (shot.east, shot.north) + (rays[:, 1::-1] / rays[:, 2:])[:, None] * drops[:, None]
    is_under = shot.up - drops <= land(points[..., 0], points[..., 1])
    is_under[:, -1] = True
    return shapely.make_valid(shapely.Polygon(points[np.arange(len(border)), is_under.argmax(axis=1)]))


def zoomed(shot, times):
    return replace(shot, lens=(shot.lens[0] * times, shot.lens[1] * times, *shot.lens[2:]))


def rewrite(run, change, **info):
    """`change` gets each line of the log, and gives the one to put in its place, or None."""
    log, manifest = run / "predictions.jsonl", run / "run.json"
    lines = (change(json.loads(line)) for line in log.read_text().splitlines())
    log.write_text("".join(f"{json.dumps(line)}\n" for line in lines if line))
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | info))
    return run


_FEATURES, _MATCHES = {}, {}


@pytest.fixture(autouse=True)
def each_photo_is_matched_once(monkeypatch):
    """Many tests count the same real photos. Equal pixels give equal features, and those equal matches."""
    find, match = features.features_of, features._matched

    def features_of(image, is_posed):
        key = sha256(getattr(image, "preview", None) or image.tobytes()).digest(), is_posed
        if key not in _FEATURES:
            _FEATURES[key] = find(image, is_posed)
        return _FEATURES[key]

    def matched(ours, theirs, *how):
        key = id(ours), id(theirs), *how
        if key not in _MATCHES:
            _MATCHES[key] = match(ours, theirs, *how)
        return _MATCHES[key]

    monkeypatch.setattr(features, "features_of", features_of)
    monkeypatch.setattr(features, "_matched", matched)
