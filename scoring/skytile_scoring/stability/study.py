"""The study's figures for one model: over scenes, by persistence and by class, and under perturbation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import mean
from typing import Any

import cv2
import numpy as np

from skytile_edge.boxes import Bools
from skytile_edge.errors import InputError
from skytile_edge.formats.files import natural
from skytile_edge.formats.output import Output
from skytile_edge.formats.runlog import MANIFEST
from skytile_scoring.masks.predicted import read_predicted, vocabulary_of
from skytile_scoring.masks.vocabulary import VOID, Vocabulary, load_merge
from skytile_scoring.options import StabilityOptions, StrPaths, as_paths
from skytile_scoring.stability.fusion import RECURRENT, Voxels, fuse
from skytile_scoring.stability.pictures import picture_files, picture_stems
from skytile_scoring.stability.scene import Sample, Scene, read_scene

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


def stability(masks: StrPaths, scenes: StrPaths, **options: Any) -> Stability:
    """Fuse each folder of masks with its scene. `options` are the command's."""
    asked = StabilityOptions(**options)
    places = as_paths(scenes)
    stems = picture_stems(len(places))
    output = Output(Path(asked.out), "stability") if asked.out else None
    if output:
        output.check((f"{stem}.{suffix}" for stem in stems for suffix in ("ply", "png")), asked.force)
    result = _measure(as_paths(masks), places, asked)
    if asked.against:
        vocabulary = asked.against_vocabulary or asked.vocabulary
        theirs = replace(asked, classes=result.figures["classes"], vocabulary=vocabulary, sweep=False)
        other = _measure(as_paths(asked.against), places, theirs)
        if other.names and result.names and other.names != result.names:
            raise InputError("The two models have different classes. Give --merge-classes, such as tess-uav.")
        result.figures["against"] = other.figures
    if output is None:
        return result
    with output:
        output.replace(picture_files(list(result.voxels.values()), asked.voxel), asked.force)
    return replace(result, written=tuple(output.folder / stem for stem in stems))


def _measure(folders: list[Path], places: list[Path], how: StabilityOptions) -> Stability:
    if len(folders) != len(places) or not folders:
        raise InputError(
            f"There are {len(folders)} folders of masks and {len(places)} of --scene. Give one for each."
        )
    merge = load_merge(how.merge_classes) if how.merge_classes else None
    have_own_names = len({place.resolve().name for place in places}) == len(places)
    read = {}
    for folder, place in zip(folders, places, strict=True):
        files, known = _mask_files(folder, how.vocabulary)
        names = known.names if known else []
        table = None
        if merge:
            if known is None or how.ignore_label:
                raise InputError(
                    f"--merge-classes needs --ignore-label 0, and names for {folder}: see --vocabulary."
                )
            names = ["ignored", *merge.names]
            merged = [0 if index == VOID else index + 1 for index in merge.table(known)]
            table = np.pad(merged, (0, 256 - len(merged)))
        scene = read_scene(files, place, known, table, how)
        if not any(len(sample.labels) for sample in scene.samples):
            raise InputError(
                f"{place} is empty: no pixel of {folder} has a label other than {how.ignore_label} and a "
                f"depth from {how.near_m:g} to {how.far_m:g} m. See --depth and --ignore-label."
            )
        read[place.resolve().name if have_own_names else f"{folder} in {place}"] = scene

    samples = [sample for scene in read.values() for sample in scene.samples]
    used = {label for sample in samples for label in np.unique(sample.labels).tolist()}
    count = how.classes or (max(2, len(merge.names)) if merge else max(CLASSES, len(names), max(used) + 1))
    if len(used) > count:
        raise InputError(
            f"--classes is {count}, and the masks have {len(used)} labels. Give the number of classes."
        )
    voxels = {
        name: fuse(map(Sample.in_world, scene.samples), how.voxel, count) for name, scene in read.items()
    }
    by_scene = {
        name: _figures(each) | {"flicker": _mean(read[name].flicker), "frames": len(read[name].samples)}
        for name, each in voxels.items()
    }
    figures = _headline(list(by_scene.values())) | _breakdown(list(voxels.values()), names)
    figures |= {"flicker": _mean([each["flicker"] for each in by_scene.values()]), "scenes": by_scene}
    figures |= {"voxel_m": how.voxel, "classes": count, "points": sum(len(each.labels) for each in samples)}
    if how.sweep:
        figures["sweep"] = list(_sweep(list(read.values()), how.voxel, count))
    return Stability(figures, voxels, names)


def _mask_files(folder: Path, vocabulary: str | None) -> tuple[list[Path], Vocabulary | None]:
    """Soft scores may stand alone, with no picture beside them."""
    soft = sorted(folder.glob("[!.]*.npy"), key=lambda path: natural(path.name))
    if soft and not (folder / MANIFEST).exists():
        return soft, vocabulary_of(folder, vocabulary)
    predicted = read_predicted(folder, vocabulary)
    if not predicted.masks:
        raise InputError(f"{folder} holds no masks.")
    return [mask.file for mask in predicted.masks], predicted.vocabulary


def _mean(values: Sequence[float | None]) -> float | None:
    return mean(known) if (known := [value for value in values if value is not None]) else None


def _means(parts: Sequence[tuple[Voxels, Bools]]) -> Json:
    """Pooled over the voxels chosen in each scene."""
    count = sum(int(among.sum()) for _, among in parts)
    figures: Json = {"voxels": count, "share": count / sum(len(among) for _, among in parts)}
    for key in _MEANS:
        values = np.concatenate([getattr(voxels, key)[among] for voxels, among in parts])
        known = values[~np.isnan(values)]
        figures[key] = float(known.mean()) if len(known) else None
    return figures


def _figures(voxels: Voxels) -> Json:
    return _means([(voxels, voxels.op > 0)]) | {"recurrent": _means([(voxels, voxels.op >= RECURRENT)])}


def _headline(scenes: Sequence[Json]) -> Json:
    """The mean over scenes, so that a large one does not drown the others."""
    figures = {"voxels": sum(each["voxels"] for each in scenes)}
    figures |= {key: _mean([each[key] for each in scenes]) for key in ("share", *_MEANS)}
    if "recurrent" in scenes[0]:
        figures["recurrent"] = _headline([each["recurrent"] for each in scenes])
    return figures


def _breakdown(scenes: Sequence[Voxels], names: Sequence[str]) -> Json:
    by_persistence, by_class = {}, {}
    for name, (low, high) in STRATA.items():
        by_persistence[name] = _means([(each, (each.op >= low) & (each.op <= high)) for each in scenes])
    for label in np.unique(np.concatenate([each.label for each in scenes])).tolist():
        name = names[label] if label < len(names) else str(label)
        by_class[name] = _means([(each, each.label == label) for each in scenes])
    return {"by_persistence": by_persistence, "by_class": by_class}


def _sweep(scenes: Sequence[Scene], voxel: float, classes: int) -> Iterator[Json]:
    """One thing changes at a time. The noise is seeded."""
    random = np.random.default_rng(0)

    def row(what: str, value: float, changed: Sequence[Sequence[Sample]], size: float = voxel) -> Json:
        kept = [samples for samples in changed if any(len(sample.labels) for sample in samples)]
        fused = [_figures(fuse(map(Sample.in_world, samples), size, classes)) for samples in kept]
        return {"what": what, "value": value} | (_headline(fused) if fused else {})

    def deeper(sample: Sample, share: float) -> Sample:
        return replace(sample, xyz=sample.xyz * random.normal(1, share, (len(sample.xyz), 1)))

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
