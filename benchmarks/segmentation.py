"""Scores a 6000×4000 colour mask, and fuses the stability study's number of points and ten times as many."""

import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

from benchmarks.command import measure
from skytile_scoring.masks.vocabulary import load_vocabulary
from skytile_scoring.stability.fusion import Points, fuse

_POINTS, _VOXELS, _FRAMES, _VOXEL_M = 1_350_000, 700_000, 20, 0.2
_CELLS_A_VOXEL = 1.3  # points that fall at random leave some cells empty


def write_masks(folder: Path) -> None:
    colours = np.array([entry.colours[0] for entry in load_vocabulary("icg").classes.values()], np.uint8)
    patches = np.random.default_rng(0).integers(len(colours), size=(80, 120))
    mask = colours[patches].repeat(50, axis=0).repeat(50, axis=1)[:, :, ::-1]
    for name, shift in (("label_images", 0), ("predicted", 7)):
        (folder / name).mkdir()
        cv2.imwrite(str(folder / name / "0.png"), np.roll(mask, shift, axis=1))


def time_fusion(scale: int) -> float:
    """The points come in no order, which is the worst case for sorting them."""
    random, count = np.random.default_rng(0), scale * _POINTS // _FRAMES
    side_m = (_CELLS_A_VOXEL * scale * _VOXELS) ** 0.5 * _VOXEL_M
    frames = [
        Points(random.random((count, 3)) * (side_m, side_m, _VOXEL_M), random.integers(1, 8, count))
        for _ in range(_FRAMES)
    ]
    start = time.perf_counter()
    voxels = fuse(frames, _VOXEL_M, 8)
    seconds = time.perf_counter() - start
    print(f"{count * _FRAMES:,} points in {len(voxels.op):,} voxels: {seconds:.2f} s")
    return seconds


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_masks(folder)
        print(
            "A 6000×4000 mask:", measure("score", folder / "predicted", "--labels", folder / "label_images")
        )
    small, large = time_fusion(1), time_fusion(10)
    print(f"Ten times the points took {large / small:.1f} times as long.")


if __name__ == "__main__":
    main()
