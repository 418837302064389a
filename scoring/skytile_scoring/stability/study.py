"""The study's figures for one model: over scenes, by persistence and by class, and under perturbation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import mean
from typing import Any

import cv2
import numpy as np

from skytile_edge.boxes import Bools
from skytile_edge.declaration import StrPath
from skytile_edge.errors import InputError
from skytile_edge.formats.files import natural
from skytile_edge.formats.runlog import MANIFEST
from skytile_scoring.labels.metadata import StrPaths, as_paths
from skytile_scoring.masks.predicted import read_predicted, vocabulary_beside
from skytile_scoring.masks.vocabulary import VOID, Vocabulary, load_merge, load_vocabulary
from skytile_scoring.stability.fusion import RECURRENT, Points, Voxels, fuse
from skytile_scoring.stability.pictures import picture_stems, pictures_output, write_pictures
from skytile_scoring.stability.scene import DEPTHS, Sample, Scene, SceneOptions, read_scene

Json = dict[str, Any]

CLASSES = 8
STRATA = {"1": (1, 1), "2": (2, 2), "3-5": (3, 5), ">5": (6, np.inf)}
_MEANS = ("vss", "sbd", "op", "entropy")


@dataclass(frozen=True)
class Stability:
    """`figures` is what `skytile stability --json` prints."""

    figures: Json
    voxels: dict[str, Voxels]
    """By scene."""
    names: list[str]
    """By label; empty where the masks have bare ids."""
    written: tuple[Path, ...] = ()
    """With `out`: each scene's PLY file and picture, without their suffix."""


def stability(
    masks: StrPaths,
    scenes: StrPaths,
    *,
    voxel: float = 0.2,
    classes: int | None = None,
    vocabulary: str | None = None,
    merge_classes: str | None = None,
    stride: int = SceneOptions.stride,
    near_m: float = SceneOptions.near_m,
    far_m: float = SceneOptions.far_m,
    ignore_label: int = SceneOptions.ignored,
    depth: str = SceneOptions.depth,
    world_to_camera: bool = False,
    sweep: bool = False,
    against: StrPaths = (),
    against_vocabulary: str | None = None,
    out: StrPath | None = None,
    force: bool = False,
) -> Stability:
    """Fuse each folder of masks with its scene. The arguments are the command's options."""
    places, how = as_paths(scenes), SceneOptions(stride, near_m, far_m, ignore_label, depth, world_to_camera)
    output = pictures_output(Path(out), len(places), force) if out else None
    result = _measure(as_paths(masks), places, how, voxel, classes, vocabulary, merge_classes, sweep)
    if others := as_paths(against):
        count, names = result.figures["classes"], against_vocabulary or vocabulary
        other = _measure(others, places, how, voxel, count, names, merge_classes, sweep=False)
        if other.names and result.names and other.names != result.names:
            raise InputError("The two models have different classes. Give --merge-classes, such as tess-uav.")
        result.figures["against"] = other.figures
    if output is None:
        return result
    write_pictures(output, list(result.voxels.values()), voxel, force)
    return replace(result, written=tuple(output.folder / stem for stem in picture_stems(len(places))))


def _measure(
    folders: list[Path],
    places: list[Path],
    how: SceneOptions,
    voxel: float,
    classes: int | None,
    vocabulary: str | None,
    merge_classes: str | None,
    sweep: bool,
) -> Stability:
    _check(folders, places, voxel, classes, how)
    merge, read, names = load_merge(merge_classes) if merge_classes else None, {}, list[str]()
    for folder, place in zip(folders, places, strict=True):
        files, known = _mask_files(folder, vocabulary)
        table, names = None, known.names if known else []
        if merge:
            if known is None or how.ignored:
                raise InputError(
                    f"--merge-classes needs --ignore-label 0, and names for {folder}: see --vocabulary."
                )
            table = np.array([0 if index == VOID else index + 1 for index in merge.table(known)])
            table, names = np.pad(table, (0, 256 - len(table))), ["ignored", *merge.names]
        scene = read_scene(files, place, known, table, how)
        if not any(len(sample.labels) for sample in scene.samples):
            raise InputError(
                f"{place} is empty: no pixel of {folder} has a label other than {how.ignored} and a depth "
                f"from {how.near_m:g} to {how.far_m:g} m. See --depth and --ignore-label."
            )
        read[
            place.resolve().name
            if len({p.resolve().name for p in places}) == len(places)
            else f"{folder} in {place}"
        ] = scene

    used = {label for scene in read.values() for s in scene.samples for label in np.unique(s.labels).tolist()}
    count = classes or (max(2, len(merge.names)) if merge else max(CLASSES, len(names), max(used) + 1))
    if len(used) > count:
        raise InputError(
            f"--classes is {count}, and the masks have {len(used)} labels. Give the number of classes."
        )
    voxels = {name: fuse(list(map(_in_world, scene.samples)), voxel, count) for name, scene in read.items()}
    by_scene = {
        name: _figures(each) | {"flicker": _mean(read[name].flicker), "frames": len(read[name].samples)}
        for name, each in voxels.items()
    }
    figures = _headline(list(by_scene.values())) | _breakdown(list(voxels.values()), names)
    figures |= {"flicker": _mean([each["flicker"] for each in by_scene.values()]), "scenes": by_scene}
    figures |= {
        "voxel_m": voxel,
        "classes": count,
        "points": sum(len(s.labels) for e in read.values() for s in e.samples),
    }
    if sweep:
        figures["sweep"] = list(_sweep(list(read.values()), voxel, count))
    return Stability(figures, voxels, names)


def _check(
    folders: list[Path], places: list[Path], voxel: float, classes: int | None, how: SceneOptions
) -> None:
    if len(folders) != len(places) or not folders:
        raise InputError(
            f"There are {len(folders)} folders of masks and {len(places)} of --scene. Give one for each."
        )
    for is_right, problem in (
        (0.001 <= voxel <= 1000, f"--voxel is {voxel:g}. Give metres from 0.001 to 1000, such as 0.2"),
        (classes is None or 2 <= classes <= 256, f"--classes is {classes}. Give a number from 2 to 256"),
        (how.stride >= 1, f"--stride is {how.stride}. Give 1 or more"),
        (0 <= how.near_m < how.far_m, "--near-m must be 0 or more, and under --far-m"),
        (-1 <= how.ignored <= 255, f"--ignore-label is {how.ignored}. Give a label, or -1 for none"),
        (how.depth in DEPTHS, f"--depth is {how.depth!r}. Give one of: {', '.join(DEPTHS)}"),
    ):
        if not is_right:
            raise InputError(f"{problem}.")


def _mask_files(folder: Path, vocabulary: str | None) -> tuple[list[Path], Vocabulary | None]:
    """Soft scores may stand alone, with no picture beside them."""
    soft = sorted(folder.glob("[!.]*.npy"), key=lambda path: natural(path.name))
    if soft and not (folder / MANIFEST).exists():
        return soft, load_vocabulary(vocabulary) if vocabulary else vocabulary_beside(folder, "")
    predicted = read_predicted(folder, vocabulary)
    if not predicted.masks:
        raise InputError(f"{folder} holds no masks.")
    return [mask.file for mask in predicted.masks], predicted.vocabulary


def _in_world(sample: Sample) -> Points:
    return Points(sample.rays @ sample.pose[:3, :3].T + sample.pose[:3, 3], sample.labels, sample.soft)


def _mean(values: Sequence[float | None]) -> float | None:
    return mean(known) if (known := [value for value in values if value is not None]) else None


def _means(parts: Sequence[tuple[Voxels, Bools]]) -> Json:
    """Pooled over the voxels chosen in each scene."""
    columns = {
        key: np.concatenate([getattr(voxels, key)[among] for voxels, among in parts]) for key in _MEANS
    }
    count, total = len(columns["op"]), sum(len(among) for _, among in parts)
    known = {key: values[~np.isnan(values)] for key, values in columns.items()}
    return {"voxels": count, "share": count / total} | {
        k: float(v.mean()) if len(v) else None for k, v in known.items()
    }


def _figures(voxels: Voxels) -> Json:
    return _means([(voxels, voxels.op > 0)]) | {"recurrent": _means([(voxels, voxels.op >= RECURRENT)])}


def _headline(scenes: Sequence[Json]) -> Json:
    """The mean over scenes, so that a large one does not drown the others."""
    figures = {"voxels": sum(each["voxels"] for each in scenes)}
    figures |= {key: _mean([each[key] for each in scenes]) for key in ("share", *_MEANS)}
    return figures | (
        {"recurrent": _headline([each["recurrent"] for each in scenes])} if "recurrent" in scenes[0] else {}
    )


def _breakdown(scenes: Sequence[Voxels], names: Sequence[str]) -> Json:
    labels = sorted({label for voxels in scenes for label in np.unique(voxels.label).tolist()})
    return {
        "by_persistence": {
            name: _means([(each, (each.op >= low) & (each.op <= high)) for each in scenes])
            for name, (low, high) in STRATA.items()
        },
        "by_class": {
            names[label] if label < len(names) else str(label): _means(
                [(each, each.label == label) for each in scenes]
            )
            for label in labels
        },
    }


def _sweep(scenes: Sequence[Scene], voxel: float, classes: int) -> Iterator[Json]:
    """One thing changes at a time. The noise is seeded."""
    random = np.random.default_rng(0)

    def row(what: str, value: float, changed: Sequence[Sequence[Sample]], size: float = voxel) -> Json:
        kept = [samples for samples in changed if any(len(sample.labels) for sample in samples)]
        fused = [_figures(fuse(list(map(_in_world, samples)), size, classes)) for samples in kept]
        return {"what": what, "value": value} | (_headline(fused) if fused else {})

    def deeper(sample: Sample, share: float) -> Sample:
        return replace(sample, rays=sample.rays * random.normal(1, share, (len(sample.rays), 1)))

    def shaken(sample: Sample, metres: float) -> Sample:
        """And by a degree for each metre."""
        shake = np.eye(4)
        shake[:3, :3] = cv2.Rodrigues(random.normal(0, np.radians(metres), 3))[0]
        shake[:3, 3] = random.normal(0, metres, 3)
        return replace(sample, pose=sample.pose @ shake)

    given = [scene.samples for scene in scenes]
    for size in (voxel / 2, voxel, 2 * voxel):
        yield row("voxel_m", size, given, size)
    for share in (0.001, 0.003, 0.01, 0.03):
        yield row("depth_noise", share, [[deeper(sample, share) for sample in each] for each in given])
    for metres in (0.02, 0.05, 0.2):
        yield row("pose_noise_m", metres, [[shaken(sample, metres) for sample in each] for each in given])
    for every in (2, 4):
        yield row("frames", max(len(each[::every]) for each in given), [each[::every] for each in given])
