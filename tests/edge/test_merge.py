from itertools import combinations

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skytile_edge.boxes import area, iou
from skytile_edge.tiling.merge import MERGES, merge_nms, merge_seams, suppress
from skytile_edge.tiling.plan import Window, grid_windows
from tests.edge import plain_merge

WINDOWS = grid_windows((960, 720), (2, 2), 0.15)


def clipped(rows, window):
    parts = np.array(rows, dtype=float).reshape(-1, 6)
    parts[:, 0:4:2] = parts[:, 0:4:2].clip(window[0], window[2])
    parts[:, 1:4:2] = parts[:, 1:4:2].clip(window[1], window[3])
    return parts[area(parts) > 0]


def perfect_detector(objects, windows, random=None):
    """What each tile sees of each object, after the tile's own suppression."""
    tiles = [clipped(objects, window) for window in windows]
    for tile in tiles if random else ():
        tile[:, 4] = random.uniform(0.3, 1, len(tile))
    return [suppress(tile, MERGES["seam"].tile_iou) for tile in tiles]


def random_scene(random, frame, windows):
    """Objects on seams and corners, large and small, side by side and overlapping, no two above IoU 0.3."""
    strips = [
        (max(a.x1, b.x1), max(a.y1, b.y1), min(a.x2, b.x2), min(a.y2, b.y2))
        for a, b in combinations(windows, 2)
        if a.x1 == b.x1 or a.y1 == b.y1
    ]
    views = [
        (0, 0, *frame),
        *windows,
        *(strip for strip in strips if strip[0] < strip[2] and strip[1] < strip[3]),
    ]
    edges = np.array(windows).reshape(-1, 2)
    objects = []
    for _ in range(40):
        size = 2 ** random.uniform(1.5, 9, 2) if random.random() < 0.3 else random.uniform(3, 40, 2)
        centre = np.where(
            random.random(2) < 0.7, edges[random.integers(len(edges))], random.random(2) * frame
        )
        centre = centre + random.uniform(-0.6, 0.6, 2) * size
        if objects and random.random() < 0.4:  # touching the last one, or a little over it
            last = objects[-1]
            size = last[2:4] - last[:2]
            centre = last[:2] + size / 2 + size * random.permutation([0, random.choice([1, 0.6, -0.6, -1])])
        trial = clipped([[*(centre - size / 2), *(centre + size / 2), 1, random.random() < 0.2]], views[0])
        trial = trial[
            (trial[:, 2:4] - trial[:, :2]).min(axis=1) > 1e-6
        ]  # not one that only touches the frame
        if len(trial) and all(
            (iou(clipped(trial, view), clipped(objects, view)) <= 0.3).all() for view in views
        ):
            objects.append(trial[0])
    return np.array(objects)


@settings(max_examples=120)
@given(
    st.integers(0, 2**32),
    st.sampled_from([(960, 720), (641, 513), (720, 1280), (3840, 2160)]),
    st.sampled_from([(2, 2), (3, 2), (1, 2), (3, 3), (4, 4)]),
    st.sampled_from([0.05, 0.15, 0.3, 0.5]),
)
def test_a_perfect_detector_gets_each_object_once(seed, frame, grid, overlap):
    random, windows = np.random.default_rng(seed), grid_windows(frame, grid, overlap)
    objects = random_scene(random, frame, windows)
    merged = merge_seams(perfect_detector(objects, windows, random), windows)
    error_px = np.abs(merged[:, None, :4] - objects[None, :, :4]).max(axis=2)
    matches = (error_px <= 1) & (merged[:, None, 5] == objects[None, :, 5])
    assert len(merged) == len(objects)
    assert matches.any(axis=0).all()
    assert matches.any(axis=1).all()


@settings(max_examples=150)
@given(
    st.integers(0, 2**32),
    st.sampled_from([(1, 1), (2, 2), (3, 2), (1, 2), (6, 4), (10, 9)]),
    st.sampled_from([0, 0.002, 0.05, 0.15, 0.5]),
    st.sampled_from([0, 3, 40, 300]),
)
def test_the_merge_equals_plain_loops_on_a_jumble(seed, grid, overlap, count):
    random, windows = np.random.default_rng(seed), grid_windows((960, 720), grid, overlap)
    if seed % 4 == 0:  # a scheduler's windows lie anywhere
        windows = [Window(x, y, x + 400, y + 300) for x, y in random.integers(0, 420, (5, 2)).tolist()]
    corner, size = random.uniform(-20, 900, (count, 2)), 2 ** random.uniform(2, 7, (count, 2))
    objects, tiles = np.column_stack([corner, corner + size, np.zeros(count), random.random(count) < 0.2]), []
    for window in windows:
        seen = objects + np.column_stack([random.normal(0, 0.15, (count, 4)) * np.tile(size, 2), size * 0])
        seen[:, 4] = random.uniform(0.3, 1, count)
        seen = clipped(seen[random.random(count) < 0.9], window)
        tiles.append(seen[seen[:, 2] > seen[:, 0]])
    np.testing.assert_allclose(
        merge_seams(tiles, windows), plain_merge.merge_seams(tiles, windows), atol=1e-9
    )


def outline(random, box):
    """An ellipse, a diamond, a wedge or a slanted bar that touches all four sides of a box."""
    turn, slant = np.linspace(0, 2 * np.pi, 32, endpoint=False), random.uniform(0.15, 0.5)
    shapes = (
        np.column_stack([np.cos(turn), np.sin(turn)]) / 2 + 0.5,
        [(0.5, 0), (1, 0.5), (0.5, 1), (0, 0.5)],
        [(0, 0), (1, 0), (random.random(), 1)],
        [(slant, 0), (1, 1 - slant), (1 - slant, 1), (0, slant)],
    )
    points = np.array(shapes[random.integers(len(shapes))])[:, :: random.choice([1, -1])]
    points = np.where(random.random(2) < 0.5, points, 1 - points)
    return box[:2] + points * (box[2:4] - box[:2])


def part_within(points, window):
    """A convex outline, cut at each of the window's sides in turn."""
    for side, edge in enumerate(window):
        depth = (points[:, side % 2] - edge) * (1 if side < 2 else -1)
        kept = []
        for here, there in zip(range(-1, len(points) - 1), range(len(points)), strict=True):
            if depth[here] * depth[there] < 0:
                share = depth[here] / (depth[here] - depth[there])
                kept.append(points[here] + share * (points[there] - points[here]))
            if depth[there] >= 0:
                kept.append(points[there])
        points = np.reshape(kept, (-1, 2))
    return points


def seen_parts(random, objects, outlines, window):
    rows = []
    for row, shape in zip(objects, outlines, strict=True):
        points = part_within(shape, window)
        if len(points) and cv2.contourArea(points.astype(np.float32)) > 0.5:
            rows.append([*points.min(axis=0), *points.max(axis=0), random.uniform(0.3, 1), row[5]])
    return np.array(rows).reshape(-1, 6)


@settings(max_examples=150)
@given(
    st.integers(0, 2**32),
    st.sampled_from([(960, 720), (641, 513), (3840, 2160)]),
    st.sampled_from([(2, 2), (3, 2), (1, 2), (4, 4)]),
    st.sampled_from([0.05, 0.15, 0.3]),
)
def test_objects_whose_pieces_are_narrower_are_neither_split_nor_fused(seed, frame, grid, overlap):
    random, windows = np.random.default_rng(seed), grid_windows(frame, grid, overlap)
    objects = random_scene(random, frame, windows)
    objects = objects[(objects[:, 2:4] - objects[:, :2]).min(axis=1) >= 3]
    objects = objects[~np.triu(iou(objects, objects) > 1e-9, 1).any(axis=0)]  # they may still touch
    outlines = [outline(random, box) for box in objects]
    merged = merge_seams([seen_parts(random, objects, outlines, window) for window in windows], windows)
    error_px = np.abs(merged[:, None, :4] - objects[None, :, :4]).max(axis=2)
    assert len(merged) == len(objects)
    assert (error_px.min(axis=0) <= 3).all()


@pytest.mark.parametrize("overlap", [0.0, 0.15])
@pytest.mark.parametrize(
    "objects",
    [
        pytest.param([[300, 100, 700, 200, 0.9, 0]], id="wider than the overlap"),
        pytest.param([[300, 200, 700, 500, 0.9, 0]], id="over the four-tile corner"),
        pytest.param([[545, 100, 565, 120, 0.9, 0]], id="a piece and a whole"),
        pytest.param([[470, 100, 490, 120, 0.9, 0], [470, 120, 490, 140, 0.8, 0]], id="side by side"),
        pytest.param([[470, 100, 490, 120, 0.9, 0], [470, 100, 490, 120, 0.8, 1]], id="two classes"),
    ],
)
def test_seam_cases(objects, overlap):
    windows = grid_windows((960, 720), (2, 2), overlap)
    assert merge_seams(perfect_detector(objects, windows), windows).tolist() == objects


def test_two_boxes_of_one_tile_are_not_joined_through_a_third():
    left = np.array([[420, 100, 440, 120, 0.9, 0], [430, 100, 450, 120, 0.8, 0]])
    right = np.array([[424, 100, 444, 120, 0.7, 0]])
    assert merge_seams([left, right], WINDOWS[:2]).tolist() == left.tolist()


def test_the_whole_box_beats_a_surer_piece_and_keeps_its_own_score():
    piece, whole = np.array([[540, 98, 551, 121, 0.9, 0]]), np.array([[541, 100, 570, 120, 0.5, 0]])
    assert merge_seams([piece, whole], WINDOWS[:2]).tolist() == whole.tolist()


def test_a_sliver_joins_its_object():
    windows = [Window(0, 0, 324, 432), Window(0, 324, 324, 756)]
    sliver, whole = np.array([[130, 400, 170, 432, 0.9, 0]]), np.array([[90, 400, 210, 700, 0.8, 0]])
    assert merge_seams([sliver, whole], windows).tolist() == whole.tolist()
    assert merge_seams([whole, sliver], windows[::-1]).tolist() == whole.tolist()
    beside = sliver - [0, 10, 0, 10, 0, 0]  # no edge cut this one
    assert len(merge_seams([beside, whole], windows)) == 2


def test_a_faint_box_over_several_cars_takes_no_piece_and_no_score():
    """The shared model's boxes on HIT-UAV's 1_70_50_0_04397.jpg."""
    windows = [Window(148, 118, 344, 275), Window(148, 236, 344, 393)]
    car, faint = [198.4, 233.3, 276.3, 275, 0.87, 0], [201.2, 188.9, 286.2, 275, 0.32, 0]
    piece = np.array([[202.2, 236, 280.6, 279, 0.79, 0]])
    joined, left = merge_seams([np.array([car, faint]), piece], windows).tolist()
    assert (joined[:4], left) == ([198.4, 233.3, 280.6, 279], faint)
    assert merge_seams([np.array([faint]), piece], windows)[0, 4] < 0.5


def test_plain_suppression_leaves_the_piece():
    assert len(merge_nms(perfect_detector([[545, 100, 565, 120, 0.9, 0]], WINDOWS), WINDOWS)) == 2


@pytest.mark.parametrize("merge", MERGES.values())
def test_no_boxes(merge):
    assert merge.across([np.empty((0, 6))] * 4, WINDOWS).shape == (0, 6)


@settings(max_examples=15)
@given(st.integers(0, 2**32), st.sampled_from([1, 30, 700]))
def test_suppression_equals_a_plain_loop(seed, count):
    random = np.random.default_rng(seed)
    corner = random.uniform(0, 100, (count, 2))
    rows = np.column_stack(
        [
            corner,
            corner + random.uniform(10, 30, (count, 2)),
            random.random(count),
            random.integers(0, 2, count),
        ]
    )
    kept = np.empty((0, 6))
    for row in sorted(rows, key=lambda row: -row[4]):
        if not (iou(row[None], kept[kept[:, 5] == row[5]]) >= 0.5).any():
            kept = np.vstack([kept, row])
    np.testing.assert_array_equal(suppress(rows, 0.5), kept)
