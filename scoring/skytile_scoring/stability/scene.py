"""Reads a scene's masks, depth maps and poses into the samples that each frame contributes."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from skytile_edge.boxes import Floats, Ints
from skytile_edge.errors import InputError, gist
from skytile_edge.formats.text import read_text
from skytile_scoring.masks.decoding import Decoder, Mask, read_pixels, vocabulary_by_colours
from skytile_scoring.masks.vocabulary import VOID, Vocabulary
from skytile_scoring.options import StabilityOptions
from skytile_scoring.stability.fusion import Points

INTRINSICS, DEPTH, POSE = "camera-intrinsics.txt", ".depth.png", ".pose.txt"
_RIGID, _SAME_SHAPE = 0.01, 0.02
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?")

DEPTHS: dict[str, Callable[[Ints], Floats]] = {
    "mm": lambda values: np.where(values == 65535, 0, values) / 1000,
    "cm": lambda values: np.where(values == 65535, 0, values) / 100,
    "syndrone": lambda values: values * (1000 / 65535),
    "carla": lambda values: values @ np.array([1, 256, 65536.0]) * (1000 / (2**24 - 1)),
}


@dataclass(frozen=True)
class Sample(Points):
    """One frame's points, in its camera's axes."""

    pose: Floats = field(kw_only=True)

    def in_world(self) -> Points:
        return Points(self.xyz @ self.pose[:3, :3].T + self.pose[:3, 3], self.labels, self.soft)


@dataclass(frozen=True)
class Scene:
    samples: list[Sample]
    flicker: list[float]
    """For each pair of successive masks, in per cent."""


def read_scene(
    files: list[Path], folder: Path, vocabulary: Vocabulary | None, table: Ints | None, how: StabilityOptions
) -> Scene:
    """`table` takes each class to its merged label."""
    if not (folder / INTRINSICS).is_file():
        raise InputError(
            f"{folder / INTRINSICS} is missing. A scene has it, and a depth map and a pose for each mask."
        )
    lens = _matrix(folder / INTRINSICS, 3)
    if not (lens[0, 0] > 0 and lens[1, 1] > 0 and np.allclose(lens[2], (0, 0, 1))):
        raise InputError(f"{folder / INTRINSICS} is not a camera matrix: expected fx 0 cx, 0 fy cy, 0 0 1.")
    scene, last = Scene([], []), None
    for file, mask, soft in _predictions(files, vocabulary, table, how.ignore_label):
        if last is not None and last.shape == mask.shape:
            valid = np.count_nonzero((last != how.ignore_label) | (mask != how.ignore_label))
            if valid:
                scene.flicker.append(100 * np.count_nonzero(last != mask) / valid)
        scene.samples.append(_sample(file, mask, soft, folder, lens, how))
        last = mask
    return scene


def _predictions(
    files: list[Path], vocabulary: Vocabulary | None, table: Ints | None, ignored: int
) -> Iterator[tuple[Path, Mask, Floats | None]]:
    pictures = [file for file in files if file.suffix != ".npy"]
    vocabulary = vocabulary or (vocabulary_by_colours(pictures[0]) if pictures else None)
    decode = Decoder(vocabulary or Vocabulary.of([str(index) for index in range(VOID)]))
    for file in files:
        soft = _soft(file.with_suffix(".npy")) if file.with_suffix(".npy").exists() else None
        mask = decode(file) if soft is None else soft.argmax(axis=2).astype(np.uint8)
        if decode.unknown:
            raise InputError(
                f"{file} has values of no class, such as {next(iter(decode.unknown))}. See --vocabulary."
            )
        if table is not None:
            mask = table.astype(np.uint8)[mask]
            if soft is not None:
                soft = soft @ np.eye(table.max() + 1, dtype=np.float32)[table[: soft.shape[2]]]
        yield file, np.where(mask == VOID, ignored % 256, mask).astype(np.uint8), soft


def _soft(path: Path) -> Floats:
    try:
        soft = np.load(path).astype(np.float32)
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"{path} is not an array that can be read ({gist(error)}).") from None
    if soft.ndim != 3 or soft.shape[2] >= VOID or not (np.isfinite(soft) & (soft >= 0)).all():
        raise InputError(
            f"{path} has shape {soft.shape}. Expected height × width × classes, and no score under 0."
        )
    return soft


def _sample(
    file: Path, mask: Mask, soft: Floats | None, folder: Path, lens: Floats, how: StabilityOptions
) -> Sample:
    depth_file = _beside(folder, file, DEPTH)
    pose = _pose(_beside(folder, file, POSE), how.world_to_camera)
    values = read_pixels(depth_file)[0]
    if (values.ndim == 3) != (how.depth == "carla") or (values.ndim == 2 and values.itemsize == 1):
        raise InputError(
            f"{depth_file} is not in the encoding {how.depth}. Only carla is RGB; the others are "
            "16-bit grey. See --depth."
        )
    shape = np.array(values.shape[:2])
    scale = shape / mask.shape
    if abs(scale[0] / scale[1] - 1) > _SAME_SHAPE:
        raise InputError(
            f"{depth_file} is {shape[1]}x{shape[0]}, and {file} is {mask.shape[1]}x{mask.shape[0]}: "
            "they are not of one view."
        )
    # The camera matrix is for whichever of the two sizes has its centre nearer the principal point.
    if abs(lens[0, 2] - mask.shape[1] / 2) < abs(lens[0, 2] - shape[1] / 2):
        lens = np.diag([scale[1], scale[0], 1]) @ lens
    rows, columns = np.mgrid[: shape[0] : how.stride, : shape[1] : how.stride]
    at = (rows * mask.shape[0] // shape[0], columns * mask.shape[1] // shape[1])
    z = DEPTHS[how.depth](values[:: how.stride, :: how.stride])
    labels = mask[at]
    kept = (z > how.near_m) & (z < how.far_m) & (labels != how.ignore_label % 256)
    pixels = np.column_stack([columns[kept], rows[kept], np.ones(kept.sum())])
    rays = pixels @ np.linalg.inv(lens).T * z[kept, None]
    if soft is not None:
        soft = soft[at][kept] * (np.arange(soft.shape[2]) != how.ignore_label)
    return Sample(rays, labels[kept], soft, pose=pose)


def _beside(folder: Path, mask: Path, suffix: str) -> Path:
    path = folder / (mask.stem.removesuffix(".color") + suffix)
    if not path.is_file():
        raise InputError(f"{path} is missing, and {mask} needs it. Add it, or remove that mask.")
    return path


def _pose(path: Path, world_to_camera: bool) -> Floats:
    pose = _matrix(path, 4)
    turn = pose[:3, :3]
    error = max(np.abs(turn @ turn.T - np.eye(3)).max(), np.abs(pose[3] - (0, 0, 0, 1)).max())
    if error > _RIGID or np.linalg.det(turn) < 0:
        raise InputError(
            f"{path} is not a rigid pose: it scales, shears or mirrors, or is transposed. "
            "Give a rotation and a shift in metres."
        )
    return np.linalg.inv(pose) if world_to_camera else pose


def _matrix(path: Path, side: int) -> Floats:
    """Lines with words in them are titles. Where the count tells that commas are decimal marks, they are."""
    text = re.sub(r"#.*", "", read_text(path, 1 << 16)).replace("\N{MINUS SIGN}", "-")
    text = "\n".join(
        line
        for line in text.splitlines()
        if not re.search(r"(?i)[a-df-z]{2}", line) or re.search(r"(?i)\b(nan|inf)\b", line)
    )
    for spelling in (text, re.sub(r"(?<=\d),(?=\d)", ".", text)):
        cells = re.findall(r"[^\s,;|\[\]\"]+", spelling)
        if len(cells) == side**2 and all(map(_NUMBER.fullmatch, cells)):
            return np.array(cells, float).reshape(side, side)
    raise InputError(f"{path} is not a {side}×{side} matrix of finite numbers.")
