"""A frame's height, pitch, weather and town, and the filter that keeps a viewpoint."""

from collections import defaultdict
from collections.abc import Iterable

from skytile_edge.errors import InputError
from skytile_edge.formats.spreadsheets import read_sheet
from skytile_edge.phrases import some
from skytile_scoring.labels.metadata import frame_key
from skytile_scoring.masks.layouts import FACETS, MaskFile
from skytile_scoring.masks.predicted import PredictedMasks
from skytile_scoring.masks.vocabulary import plain
from skytile_scoring.options import StrPaths, as_paths


def facets_of(
    pairs: list[tuple[MaskFile, MaskFile]], predicted: PredictedMasks, manifests: StrPaths
) -> dict[MaskFile, dict[str, str]]:
    listed: dict[str, list[tuple[str, dict[str, str]]]] = defaultdict(list)
    for path in as_paths(manifests):
        for row in read_sheet(path, "a manifest of masks", *(("image", facet) for facet in FACETS)):
            numbers = {f: f"{value:g}" for f in FACETS[:2] if (value := row.number(f)) is not None}
            folder = row["image"].replace("\\", "/").rpartition("/")[0]
            words = {facet: row[facet] for facet in FACETS[2:] if row[facet]}
            listed[frame_key(row["image"])].append((folder, words | numbers))
    facets = {}
    for mine, label in pairs:
        places = label.places | mine.places
        if mine.where in predicted.height_m:
            places.setdefault("height", str(round(predicted.height_m[mine.where])))
        for folder, row_facets in listed[frame_key(mine.where)]:
            if f"/{folder}".rstrip("/") + "/" in mine.where + label.where:
                places |= row_facets
        facets[mine] = {facet: places[facet] for facet in FACETS if facet in places}
    return facets


def keep_only(
    pairs: list[tuple[MaskFile, MaskFile]], facets: dict[MaskFile, dict[str, str]], only: Iterable[str]
) -> list[tuple[MaskFile, MaskFile]]:
    """Any of the values given for a facet, and all of the facets."""
    wanted: dict[str, set[str]] = defaultdict(set)
    for condition in (part for text in only for part in text.split(",")):
        facet, _, value = (plain(part) for part in condition.partition("="))
        if facet not in FACETS or not value:
            raise InputError(
                f"--only is {condition!r}. Give one of {', '.join(FACETS)} and a value, as in height=35."
            )
        wanted[facet].add(value)
    kept = pairs
    for facet, values in wanted.items():
        kept = [(mine, label) for mine, label in kept if plain(facets[mine].get(facet, "")) in values]
    if not kept:
        known = sorted({f"{facet}={value}" for each in facets.values() for facet, value in each.items()})
        raise InputError(
            f"No frame matches --only. The frames have: {some(known, 30) or 'no such facts; see --manifest'}."
        )
    return kept
