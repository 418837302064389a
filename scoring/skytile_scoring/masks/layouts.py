"""Finds the masks of the aerial data sets as their authors lay them out, and pairs predictions with them."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from skytile_edge.errors import InputError
from skytile_edge.formats.text import read_text
from skytile_edge.phrases import some
from skytile_scoring.labels.pairing import SPLITS, fold
from skytile_scoring.labels.textfiles import files_under

MASK_SUFFIXES = (".png", ".tif", ".tiff", ".bmp")
FACETS = ("height", "pitch", "weather", "town")
# The first that any file matches says where the masks are. Where a data set has both forms, ids come first.
_MASK_PATHS = (
    ("aeroscapes", r"/segmentationclass/[^/]+$"),
    ("aeroscapes", r"/visualizations/[^/]+$"),
    ("icg", r"/label_images_semantic/[^/]+$"),
    ("icg", r"/(label_images|rgb_color_image_masks)/[^/]+$"),
    ("skyscenes", r"_semseg[^/]+$|/segment/h_\d+_p_\d+/"),
    ("syndrone", r"/height\d+m/semantic/[^/]+$"),
    ("uavid", r"/seq\d+/labels/[^/]+$"),
    ("", r"/(labels|masks|annotations)/(?!.*\.depth\.png$)"),
    ("", r"^(?!.*\.depth\.png$)"),
)
_PLACES = {
    "height": r"/h_(\d+)_p_\d+(?=/)|/height(\d+)m(?=/)",
    "pitch": r"/h_\d+_p_(\d+)(?=/)",
    "weather": r"/((?:clear|cloudy|wet|wetcloudy|midrainy?|softrain|hardrain)(?:noon|sunset|night))(?=/)",
    "town": r"/(town\d+(?:hd)?)(?=[/_])",
    "sequence": r"/(seq\d+)(?=/)",
}
_SPLIT = re.compile(r"/(?:uavid_)?(train|val|valid|validation|test)(?:ing_set)?(?=/)")


@dataclass(frozen=True)
class MaskFile:
    file: Path
    where: str
    """The path, with slashes, that says which frame it is of."""

    @cached_property
    def places(self) -> dict[str, str]:
        """Where a path names a place twice, the last counts."""
        found = {
            name: list(re.finditer(pattern, self.where, re.IGNORECASE)) for name, pattern in _PLACES.items()
        }
        return {name: each[-1][each[-1].lastindex or 0] for name, each in found.items() if each}

    @cached_property
    def stem(self) -> str:
        """SkyScenes adds a kind and a weather to each frame's number."""
        stem = fold(self.where.rpartition("/")[2].rpartition(".")[0])
        numbered = re.match(r"(\d+)_", stem) if "pitch" in self.places or "_semseg" in stem else None
        return numbered[1] if numbered else stem


def find_masks(root: Path, split: str | None = None) -> tuple[list[MaskFile], str]:
    """The masks under a folder, and the name of the vocabulary that its layout implies, if any."""
    if not root.is_dir():
        raise InputError(
            f"{root} {'is not a folder' if root.exists() else 'does not exist'}. Give a folder of masks."
        )
    base = root.resolve().as_posix()
    names = [name for name in files_under(root) if name.lower().endswith(MASK_SUFFIXES)]
    for vocabulary, pattern in _MASK_PATHS:
        above = base if vocabulary else ""
        if found := [name for name in names if re.search(pattern, f"{above}/{name}", re.IGNORECASE)]:
            masks = [MaskFile(root / name, f"{base}/{name}") for name in found]
            return masks if split is None else _in_split(masks, root, split), vocabulary
    raise InputError(f"{root} holds no masks ({', '.join(MASK_SUFFIXES)}).")


def pair_masks(
    predicted: Sequence[MaskFile], labels: Sequence[MaskFile], any_weather: bool
) -> list[tuple[MaskFile, MaskFile]]:
    """By stem, among the labels whose path names no other place. One label may serve several weathers."""
    by_stem, pairs = defaultdict(list), []
    for label in labels:
        by_stem[label.stem].append(label)

    def shared(ours: MaskFile, label: MaskFile) -> int:
        return len(set(fold(ours.where).split("/")[:-1]) & set(fold(label.where).split("/")[:-1]))

    for ours in predicted:
        places = {
            name: fold(value) for name, value in ours.places.items() if name != "weather" or not any_weather
        }
        candidates = [
            label
            for label in by_stem[ours.stem] or by_stem[ours.stem.partition("_")[0] if any_weather else ""]
            if all(fold(label.places.get(name, value)) == value for name, value in places.items())
        ]
        max_shared = max((shared(ours, label) for label in candidates), default=0)
        if len(best := [label for label in candidates if shared(ours, label) == max_shared]) > 1:
            raise InputError(
                f"It is ambiguous which mask labels {ours.where}: {some(label.file for label in best)}. Keep "
                "the data set's folders in the predictions' paths, or give --labels the one folder."
            )
        pairs += [(ours, label) for label in best]
    return pairs


def _in_split(masks: list[MaskFile], root: Path, split: str) -> list[MaskFile]:
    if (wanted := SPLITS.get(split.lower().replace("trn", "train"))) is None:
        raise InputError(f"--split is {split!r}. Give train, val or test.")
    name = f"ImageSets/{wanted.replace('train', 'trn')}.txt"
    if listed := next((path for path in (root / name, root.resolve().parent / name) if path.exists()), None):
        stems = set(fold(read_text(listed)).split())
        masks = [mask for mask in masks if mask.stem in stems]
    else:
        masks = [m for m in masks if (named := _SPLIT.findall(fold(m.where))) and SPLITS[named[-1]] == wanted]
    if not masks:
        raise InputError(f"{root} has no mask in the split {wanted}, by its folders or its ImageSets.")
    return masks
