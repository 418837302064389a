from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.recipe import recipe_tiles
from skytile_edge.errors import InputError
from skytile_edge.sizes import parse_grid
from skytile_edge.tiling.pixels import PAD_LEVEL, to_frame, write_slot
from skytile_edge.tiling.plan import Window, grid_windows, input_for, place, plan_tiles, spans


def test_the_published_grid():
    assert grid_windows((960, 720), (2, 2), 0.15) == (
        (0, 0, 552, 414),
        (408, 0, 960, 414),
        (0, 306, 552, 720),
        (408, 306, 960, 720),
    )


@pytest.mark.parametrize("overlap", [0.0, 0.1, 0.15, 0.2, 0.25])
def test_two_tiles_follow_the_published_rule_to_the_pixel(overlap):
    for side in range(2, 4100):
        assert list(grid_windows((side, side), (2, 2), overlap)) == recipe_tiles(side, side, 2, overlap), side


@given(st.integers(1, 5000), st.integers(1, 32), st.floats(0, 0.5))
def test_spans_cover_the_side_with_equal_tiles(length, count, overlap):
    cut = spans(length, count, overlap)
    lengths = [end - start for start, end in cut]
    assert (cut[0][0], cut[-1][1]) == (0, length)
    assert all(following[0] <= span[1] for span, following in pairwise(cut))
    assert min(lengths) >= 1
    assert max(lengths) - min(lengths) <= 1


@pytest.mark.parametrize(
    ("frame", "grid", "long_side", "expected"),
    [
        ((960, 720), (2, 2), 1280, (1280, 960)),
        ((640, 512), (2, 2), 640, (640, 512)),
        ((720, 960), (2, 2), 1280, (960, 1280)),
        ((1920, 1080), (1, 1), 640, (640, 352)),
        ((640, 360), None, 640, (640, 384)),  # 352 is nearer, but would shrink the frame
        ((4000, 10), (1, 1), 640, (640, 32)),
    ],
)
def test_the_input_is_shaped_like_the_tile(frame, grid, long_side, expected):
    assert input_for(frame, grid, 0.15, long_side, 32) == expected


@pytest.mark.parametrize(
    ("frame", "grid"),
    [
        ((960, 720), (1, 1)),
        ((1280, 960), (1, 1)),
        ((1281, 960), (2, 1)),
        ((3840, 2160), (4, 3)),
        ((720, 1280), (1, 2)),
    ],
)
def test_auto_takes_the_smallest_grid_that_does_not_shrink(frame, grid):
    plan = plan_tiles(frame, None, 0.15, (1280, 960), "letterbox")
    assert plan.grid == grid
    assert plan.magnification >= 1


@pytest.mark.parametrize("text", ["3x2", "3X2", " 3 × 2 ", "3,2"])
def test_a_grid_as_people_type_it(text):
    assert parse_grid(text) == (3, 2)


@pytest.mark.parametrize("text", ["", "2", "0x2", "2x-1", "33x1", "2x2x2", "twoxtwo"])
def test_an_impossible_grid_is_quoted(text):
    with pytest.raises(InputError, match=f"--tiles is '{text}'"):
        parse_grid(text)


def test_a_tile_is_centred_with_the_odd_pixel_below():
    frame = np.full((20, 40, 3), 7, np.uint8)
    window, out = Window(0, 0, 32, 13), np.zeros((32, 32, 3), np.uint8)
    write_slot(frame, [(window, place(window.size, (32, 32), "letterbox"))], out)
    assert out[:, 0, 0].tolist() == [PAD_LEVEL] * 9 + [7] * 13 + [PAD_LEVEL] * 10


def test_a_tile_is_written_between_side_margins():
    window, out = Window(0, 0, 8, 16), np.zeros((32, 32, 3), np.uint8)
    write_slot(np.full((20, 40, 3), 7, np.uint8), [(window, place(window.size, (32, 32), "letterbox"))], out)
    assert out[0, :, 0].tolist() == [PAD_LEVEL] * 8 + [7] * 16 + [PAD_LEVEL] * 8


def test_boxes_return_to_the_frame_clipped_and_those_in_the_padding_go():
    window = Window(100, 50, 132, 66)
    rows = np.array([[8, 20, 80, 30, 0.9, 1], [8, 0, 20, 10, 0.8, 0]], np.float32)
    moved = to_frame(rows, window, place(window.size, (64, 64), "letterbox"))
    np.testing.assert_allclose(moved, [[104, 52, 132, 57, 0.9, 1]])
