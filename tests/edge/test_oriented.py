"""The geometry of oriented boxes, and their merge across seams."""

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from skytile_edge.detections import Detections
from skytile_edge.formats.frame_record import FrameRecord
from skytile_edge.frame import Frame
from skytile_edge.polygons import clip, polygon_area, polygons_of, probiou
from skytile_edge.sinks.drawing import draw_record
from skytile_edge.tiling.merge import TILE_PROBIOU, merge_nms, suppress
from skytile_edge.tiling.plan import grid_windows
from skytile_edge.tiling.seams import merge_seams
from tests.oriented import corners, polygon_iou, polygons, rectangle


def rows_of(shapes, window=(-np.inf, -np.inf, np.inf, np.inf), scores=0.9):
    hulls = np.reshape(shapely.bounds(shapes), (-1, 4)).clip(window[:2] * 2, window[2:] * 2)
    rest = np.broadcast_to(scores, len(shapes)), np.zeros(len(shapes))
    return np.column_stack([hulls, *rest, np.reshape(list(map(corners, shapes)), (-1, 8))])


def test_shared_areas_are_shapelys_even_where_edges_are_collinear():
    random = np.random.default_rng(0)
    a, b = ([rectangle(*random.uniform(5, 30, 5)) for _ in range(600)] for _ in range(2))
    expected = shapely.area(shapely.intersection(a, b))
    for index in range(300):  # slid along its own length, where shapely itself may fail
        x, y, length, width, angle, slide = random.uniform(5, 30, 6)
        a[index] = rectangle(x, y, length, width, angle)
        b[index] = rectangle(x + slide * np.cos(angle), y + slide * np.sin(angle), length, width, angle)
        expected[index] = max(0, length - slide) * width
    ours, theirs = (polygons_of(rows_of(each)[:, 6:]) for each in (a, b))
    for partner in (theirs, theirs[:, ::-1]):
        np.testing.assert_allclose(polygon_area(clip(ours, partner)), expected, atol=1e-6)


@pytest.mark.torch
@pytest.mark.slow
def test_probiou_is_ultralytics_own():
    from ultralytics.utils.metrics import batch_probiou

    a, b = np.random.default_rng(0).uniform(5, 30, (2, 200, 5))
    ours = probiou(*(polygons_of(rows_of([rectangle(*box) for box in each])[:, 6:]) for each in (a, b)))
    np.testing.assert_allclose(ours, batch_probiou(a, b).diagonal(), atol=1e-5)


def test_boats_side_by_side_survive_and_a_copy_does_not():
    boats = [rectangle(100 + 9 * at, 100 - 9 * at, 120, 12, np.pi / 4) for at in (0, 1, 2, 0.1)]
    rows = rows_of(boats, scores=[0.9, 0.8, 0.7, 0.6])
    for kept in (suppress(rows, TILE_PROBIOU), merge_nms([rows], [])):
        assert kept[:, 4].tolist() == [0.9, 0.8, 0.7]


def long_objects(random, frame, windows):
    """Ships and trains over the seams and their crossings, some moored side by side. None overlap."""
    edges, objects = np.array(windows).reshape(-1, 2), []
    for _ in range(40):
        length, angle = 2 ** random.uniform(4.5, 9), random.uniform(0, np.pi)
        width, angle = (
            max(5, length / random.uniform(3, 12)),
            random.choice([angle, 0, np.pi / 2], p=[0.8, 0.1, 0.1]),
        )
        centre = np.where(
            random.random(2) < 0.7, edges[random.integers(len(edges))], random.random(2) * frame
        )
        centre = centre + random.uniform(-0.4, 0.4, 2) * length
        for berth in range(random.integers(1, 4)):
            beside = berth * 1.1 * width * np.array([-np.sin(angle), np.cos(angle)])
            trial = rectangle(*(centre + beside), length, width, angle)
            if shapely.box(0, 0, *frame).contains(trial) and not shapely.intersects(trial, objects).any():
                objects.append(trial)
    return objects


def along_its_axis(whole, seen):
    (x, y), (x2, y2) = whole.exterior.coords[:2]
    angle, turn = np.arctan2(y2 - y, x2 - x), shapely.affinity.rotate
    return turn(turn(seen, -angle, (0, 0), use_radians=True).envelope, angle, (0, 0), use_radians=True)


VIEWS = {
    "the least rectangle around what it sees": lambda whole, seen: shapely.oriented_envelope(seen),
    "what it sees, at the object's angle": along_its_axis,
    "the whole object": lambda whole, seen: whole,
}


@pytest.mark.parametrize("view", VIEWS)
@settings(max_examples=40)
@given(
    st.integers(0, 2**32),
    st.sampled_from([(960, 720), (720, 1280), (1920, 1080)]),
    st.sampled_from([(2, 2), (3, 2), (3, 3), (4, 4)]),
    st.sampled_from([0.05, 0.15, 0.3]),
)
def test_each_long_turned_object_comes_once(view, seed, frame, grid, overlap):
    random, windows = np.random.default_rng(seed), grid_windows(frame, grid, overlap)
    objects, tiles = long_objects(random, frame, windows), []
    for window in windows:
        parts = zip(objects, shapely.intersection(objects, shapely.box(*window)), strict=True)
        shapes = [VIEWS[view](whole, seen) for whole, seen in parts if seen.area > 1]
        tiles.append(suppress(rows_of(shapes, window, random.uniform(0.3, 1, len(shapes))), TILE_PROBIOU))
    found = Detections.from_rows(merge_seams(tiles, windows), ("ship",), False, {})
    assert len(found) == len(objects)
    assert (polygon_iou(objects, polygons(found.corners)).max(axis=1, initial=0) >= 0.8).all()
    np.testing.assert_allclose(found.xyxy, shapely.bounds(polygons(found.corners)), atol=1e-3)


def test_an_oriented_box_is_drawn_by_its_corners():
    found = Detections.from_rows(rows_of([rectangle(120, 120, 28, 28, np.pi / 4)]), ("a",), False, {})
    frame = Frame(0, "a.jpg", 0, np.zeros((200, 200, 3), np.uint8))
    picture = draw_record(frame.image, FrameRecord.of(frame, found))
    assert (picture[110, 110].any(), picture[138:142, 138:142].any()) == (True, False)
