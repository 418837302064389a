"""The kernels against the CPU path: compiled for the host, and on a real GPU where there is one."""

from contextlib import closing, contextmanager
from types import SimpleNamespace

import av
import cv2
import numpy as np
import pytest

from skytile_edge.errors import NotInstalledError
from skytile_edge.gpu.context import Gpu
from skytile_edge.gpu.kernels import MAX_BOXES, NAMES, Kernels
from skytile_edge.gpu.lane import Lane
from skytile_edge.gpu.nvcc import find_nvcc
from skytile_edge.gpu.uploads import Uploads
from skytile_edge.picture import Picture
from skytile_edge.sources.decoded import DecodedPictures
from skytile_edge.tiling.packing import pack
from skytile_edge.tiling.pixels import write_slot
from skytile_edge.tiling.plan import plan_tiles
from skytile_edge.tiling.selection import Selection, select
from skytile_export import engine
from skytile_export.models.adapter import rows_of
from tests.paths import lacking


@pytest.mark.parametrize("capability", [(8, 7), (9, 0)])
def test_nvcc_compiles_every_kernel(capability):
    try:
        find_nvcc()
    except NotInstalledError:
        lacking("nvcc is not installed")
    cubin = engine.compile_kernels(capability)
    assert cubin.startswith(b"\x7fELF")
    for name in NAMES:
        assert f".text.{name}".encode() in cubin


@contextmanager
def launched(picture, slots, size, per_slot, row_width=6):
    with closing(Gpu()) as gpu, gpu.current(), closing(Uploads(gpu)) as uploads:
        stream = gpu.cuda.Stream()
        kernels = Kernels(
            gpu, engine.compile_kernels(gpu.capability), stream, size, per_slot, len(slots), row_width
        )
        lane = Lane(gpu, kernels.max_boxes, row_width)
        with uploads.on_device(picture, stream) as frame:
            yield gpu, stream, kernels, lane, lambda: lane.send(frame, slots, stream)


def pixel_errors(picture, slots, size):
    expected = np.empty((len(slots), *size[::-1], 3), np.uint8)
    for jobs, slot in zip(slots, expected, strict=True):
        write_slot(picture.bgr(), jobs, slot)
    ours = np.empty_like(expected)
    with launched(picture, slots, size, 32) as (gpu, stream, kernels, lane, send):
        tiles = gpu.allocate(expected.size)
        send()
        kernels.cut(lane, range(len(slots)), tiles)
        stream.synchronize()
        gpu.cuda.memcpy_dtoh(ours, tiles.address)
    return np.abs(ours.astype(int) - expected)


def noise(*shape):
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8)


def sheets(size):
    """Of an 852×480 frame."""
    corners = np.random.default_rng(0).uniform(0, (840, 470), (25, 2))
    slots = pack(np.hstack([corners, corners + 8]), (852, 480), (1.74, 1.74), size, 24, 10)
    assert len(slots) > 1
    return slots


@pytest.mark.parametrize(
    ("frame", "grid", "size", "resize"),
    [
        ((960, 720), (2, 2), (1280, 960), "letterbox"),
        ((853, 479), (3, 2), (320, 256), "letterbox"),
        ((479, 853), (2, 3), (224, 224), "stretch"),
        ((3840, 2160), (4, 4), (160, 96), "letterbox"),
        ((640, 480), (1, 1), (320, 240), "letterbox"),
        ((641, 17), (2, 2), (100, 70), "letterbox"),
        ((1, 1), (2, 2), (64, 64), "letterbox"),
    ],
)
def test_pixels_are_within_one_level_of_opencv(any_cuda, frame, grid, size, resize):
    slots = plan_tiles(frame, grid, 0.15, size, resize).slots
    assert pixel_errors(Picture.of(noise(*frame[::-1], 3)), slots, size).max() <= 1


@pytest.mark.parametrize("form", ["bgr", "bgrx", "nv12", "i420"])
def test_sheets_are_cut_from_each_pixel_format(any_cuda, form):
    if form.startswith("bgr"):
        picture = Picture.of(noise(480, 852, len(form)), form)
    else:
        picture = Picture.of(noise(720, 852).clip(16, 235), form)
    errors = pixel_errors(picture, sheets((320, 192)), (320, 192))
    assert (errors.max() <= 2, errors.mean() < 0.3) == (True, True)  # one level each: colour, and resizing


@pytest.mark.parametrize("form", ["yuv420p", "nv12"])
@pytest.mark.parametrize(("colorspace", "color_range"), [(1, 1), (1, 2), (2, 0), (6, 2)])
def test_a_decoders_planes_are_read_with_their_padding_and_colorimetry(
    any_cuda, form, colorspace, color_range
):
    smooth = cv2.resize(noise(6, 8, 3), (338, 250), interpolation=cv2.INTER_CUBIC)
    frame = av.VideoFrame.from_ndarray(smooth, "bgr24").reformat(format=form)
    frame.colorspace, frame.color_range = colorspace, color_range
    picture = DecodedPictures(SimpleNamespace(codec_context=SimpleNamespace(name="h264")))(frame)
    assert picture.planes[0].shape[1] > 338
    errors = pixel_errors(
        picture, plan_tiles((338, 250), (2, 2), 0.15, (256, 192), "letterbox").slots, (256, 192)
    )
    assert errors.mean() < 1.5  # FFmpeg truncates; a wrong matrix or range is off by 5 or more


def crowd(seed, tiles, count, size):
    """Clusters of near copies, with tied scores, some in the padding or over the edge."""
    random = np.random.default_rng(seed)
    objects = random.uniform(-20, np.add(size, 20), (tiles, count // 6 + 1, 2))
    centres = np.repeat(objects, 6, axis=1)[:, :count] + random.normal(0, 2, (tiles, count, 2))
    half = random.uniform(4, 12, (tiles, count, 2))
    rest = random.uniform(0, 1, (tiles, count, 1)).round(2), random.integers(0, 3, (tiles, count, 1))
    return np.concatenate([centres - half, centres + half, *rest], axis=2).astype(np.float32)


def chosen(slots, size, candidates, cutoffs, selection):
    with launched(Picture.of(noise(1, 1, 3)), slots, size, *candidates.shape[1:]) as parts:
        gpu, stream, kernels, lane, send = parts
        buffers = [gpu.allocate(values.nbytes) for values in (candidates, cutoffs)]
        for buffer, values in zip(buffers, (candidates, cutoffs), strict=True):
            gpu.cuda.memcpy_htod_async(buffer.address, values, stream)
        for _ in range(2):  # the first frame must leave nothing behind
            send()
            kernels.select(lane, range(len(slots)), *buffers, selection)
            stream.synchronize()
        rows, cutoffs = lane.read()
        return rows, max(cutoffs)


def assert_as_on_the_cpu(slots, size, candidates, selection):
    found, cutoff = chosen(slots, size, candidates, np.zeros(len(slots), np.float32), selection)
    expected = [
        rows for each, jobs in zip(candidates, slots, strict=True) for rows in select(each, jobs, selection)
    ]
    assert cutoff == 0
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs[np.argsort(-theirs[:, 4], kind="stable")], atol=1e-3)
    return found


@pytest.mark.parametrize(
    ("count", "conf", "tile_iou"),
    [(1, 0.01, 0.5), (33, 1.0, 0.5), (301, 0.25, 0.7), (301, 0.5, None), (3839, 0.05, 0.5)],
)
def test_the_same_boxes_as_the_cpu(any_cuda, count, conf, tile_iou):
    size, selection = (416, 320), Selection(conf, np.ones(3), tile_iou)
    slots = plan_tiles((853, 479), (3, 2), 0.15, size, "letterbox").slots
    assert_as_on_the_cpu(slots, size, crowd(count, 6, count, size), selection)


def test_a_sheets_boxes_go_to_the_same_patches_as_on_the_cpu(any_cuda):
    size = 320, 192
    candidates = crowd(1, len(slots := sheets(size)), 600, size)
    assert_as_on_the_cpu(slots, size, candidates, Selection(0.1, np.ones(3), 0.5))


@pytest.mark.parametrize("are_sheets", [False, True])
def test_the_same_oriented_boxes_as_the_cpu(any_cuda, are_sheets):
    size = 320, 192
    slots = sheets(size) if are_sheets else plan_tiles((853, 479), (3, 2), 0.15, size, "letterbox").slots
    rows = crowd(2, len(slots), 600, size).reshape(-1, 6)
    xywh = np.hstack([(rows[:, :2] + rows[:, 2:4]) / 2, (rows[:, 2:4] - rows[:, :2]) * (2, 1)])
    angles = np.arange(len(rows)) // 6 + np.random.default_rng(0).normal(0, 0.2, len(rows))
    candidates = np.float32(rows_of(xywh, rows[:, 4], rows[:, 5], angles)).reshape(len(slots), -1, 14)
    kept, every = (
        sum(map(len, assert_as_on_the_cpu(slots, size, candidates, Selection(0.1, np.ones(3), probiou))))
        for probiou in (0.7, None)
    )
    assert 0.3 * every < kept < 0.9 * every


def test_a_long_chain_of_overlaps_keeps_every_second_box(any_cuda):
    left, size = np.arange(200.0) * 2, (416, 320)
    chain = np.column_stack([left, 0 * left, left + 8, 0 * left + 8, 1 - left / 1000, 0 * left])
    slots = plan_tiles(size, (1, 1), 0, size, "letterbox").slots
    (kept,) = assert_as_on_the_cpu(slots, size, np.float32([chain]), Selection(0.1, np.ones(3), 0.5))
    assert kept[:, 0].tolist() == left[::2].tolist()


@pytest.mark.parametrize(("count", "cutoff"), [(64, 0.3), (2 * MAX_BOXES, 0.0)])
def test_boxes_are_never_lost_in_silence(any_cuda, count, cutoff):
    size = (416, 320)
    plan, candidates = plan_tiles(size, (1, 1), 0, size, "letterbox"), crowd(0, 1, count, size)
    selection = Selection(0.25, np.ones(3), 0.5)
    (ours,), lost_under = chosen(plan.slots, size, candidates, np.float32([cutoff]), selection)
    assert lost_under > selection.conf
    np.testing.assert_allclose(
        ours, select(candidates[0], plan.slots[0], selection)[0][: len(ours)], atol=1e-3
    )
