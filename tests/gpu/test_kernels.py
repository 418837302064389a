"""The kernels against the CPU path: compiled for the host, and on a real GPU where there is one."""

from contextlib import closing, contextmanager

import numpy as np
import pytest

from skytile_edge.errors import NotInstalledError
from skytile_edge.gpu.context import Gpu
from skytile_edge.gpu.kernels import MAX_BOXES, Kernels
from skytile_edge.gpu.nvcc import find_nvcc
from skytile_edge.gpu.uploads import Uploads
from skytile_edge.tiling.pixels import tile_images
from skytile_edge.tiling.plan import plan_tiles
from skytile_edge.tiling.selection import Selection, select
from skytile_export import engine
from tests.paths import lacking


@pytest.mark.parametrize("capability", [(8, 7), (9, 0)])
def test_nvcc_compiles_every_kernel(capability):
    try:
        find_nvcc()
    except NotInstalledError:
        lacking("nvcc is not installed")
    cubin = engine.compile_kernels(capability)
    assert cubin.startswith(b"\x7fELF")
    for name in (b"cut_tiles", b"rank_candidates", b"mark_overlaps", b"keep_boxes"):
        assert b".text." + name in cubin


@contextmanager
def launched(plan, size, per_tile):
    with closing(Gpu()) as gpu, gpu.current():
        stream, jobs = gpu.cuda.Stream(), list(zip(plan.windows, plan.placements, strict=True))
        kernels = Kernels(gpu, engine.compile_kernels(gpu.capability), stream, size, per_tile, len(jobs))
        kernels.plan(jobs)
        yield gpu, stream, kernels, jobs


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
    noise = np.random.default_rng(0).integers(0, 256, (*frame[::-1], 3), np.uint8)
    plan = plan_tiles(frame, grid, 0.15, size, resize)
    expected = np.stack(list(tile_images(noise, plan, size, len(plan.windows))))
    ours = np.empty_like(expected)
    with (
        launched(plan, size, 32) as (gpu, stream, kernels, jobs),
        Uploads(gpu).on_device(noise, stream) as pixels,
    ):
        tiles = gpu.allocate(expected.size)
        kernels.cut(pixels, frame[0], range(len(jobs)), tiles)
        stream.synchronize()
        gpu.cuda.memcpy_dtoh(ours, tiles.address)
    assert np.abs(ours.astype(int) - expected).max() <= 1


def crowd(seed, tiles, count, size):
    """Clusters of near copies, with tied scores, some in the padding or over the edge."""
    random = np.random.default_rng(seed)
    objects = random.uniform(-20, np.add(size, 20), (tiles, count // 6 + 1, 2))
    centres = np.repeat(objects, 6, axis=1)[:, :count] + random.normal(0, 2, (tiles, count, 2))
    half = random.uniform(4, 12, (tiles, count, 2))
    rest = random.uniform(0, 1, (tiles, count, 1)).round(2), random.integers(0, 3, (tiles, count, 1))
    return np.concatenate([centres - half, centres + half, *rest], axis=2).astype(np.float32)


def chosen(plan, size, candidates, cutoffs, selection):
    with launched(plan, size, candidates.shape[1]) as (gpu, stream, kernels, jobs):
        buffers = [gpu.allocate(values.nbytes) for values in (candidates, cutoffs)]
        for buffer, values in zip(buffers, (candidates, cutoffs), strict=True):
            gpu.cuda.memcpy_htod_async(buffer.address, values, stream)
        for _ in range(2):  # the first frame must leave nothing behind
            kernels.select(*buffers, range(len(jobs)), selection)
        kernels.download()
        stream.synchronize()
        return jobs, *kernels.boxes()


@pytest.mark.parametrize(
    ("count", "conf", "tile_iou"),
    [(1, 0.01, 0.5), (33, 1.0, 0.5), (301, 0.25, 0.7), (301, 0.5, None), (3839, 0.05, 0.5)],
)
def test_the_same_boxes_as_the_cpu(any_cuda, count, conf, tile_iou):
    size, selection = (416, 320), Selection(conf, np.ones(3), tile_iou)
    plan, candidates = plan_tiles((853, 479), (3, 2), 0.15, size, "letterbox"), crowd(count, 6, count, size)
    jobs, found, saturated = chosen(plan, size, candidates, np.zeros(6, np.float32), selection)
    assert not saturated
    for ours, rows, job in zip(found, candidates, jobs, strict=True):
        theirs = select(rows, job, selection)
        np.testing.assert_allclose(ours, theirs[np.argsort(-theirs[:, 4], kind="stable")], atol=1e-3)


@pytest.mark.parametrize(("count", "cutoff"), [(64, 0.3), (2 * MAX_BOXES, 0.0)])
def test_boxes_are_never_lost_in_silence(any_cuda, count, cutoff):
    size = (416, 320)
    plan, candidates = plan_tiles(size, (1, 1), 0, size, "letterbox"), crowd(0, 1, count, size)
    selection = Selection(0.25, np.ones(3), 0.5)
    jobs, (ours,), saturated = chosen(plan, size, candidates, np.float32([cutoff]), selection)
    assert saturated
    np.testing.assert_allclose(ours, select(candidates[0], jobs[0], selection)[: len(ours)], atol=1e-3)
