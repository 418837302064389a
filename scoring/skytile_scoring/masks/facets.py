"""A frame's height, pitch, weather and town, and the filter that keeps a viewpoint."""

from collections import defaultdict
from collections.abc import Iterable

from skytile_edge.errors import InputError
from skytile_edge.formats.spreadsheets import read_sheet
from skytile_edge.phrases import some
from skytile_scoring.labels.metadata import StrPaths, as_paths, frame_key
from skytile_scoring.masks.layouts import FACETS, MaskFile
from skytile_scoring.masks.predicted import PredictedMasks
from skytile_scoring.masks.vocabulary import plain


def facets_of(
    pairs: list[tuple[MaskFile, MaskFile]], predicted: PredictedMasks, manifests: StrPaths
) -> dict[MaskFile, dict[str, str]]:
    listed: dict[str, list[tuple[str, dict[str, str]]]] = defaultdict(list)
    for path in as_paths(manifests):
        for row in read_sheet(path, "a manifest of masks", *(("image", facet) for facet in FACETS)):
            numbers = {f: f"{value:g}" for f in FACETS[:2] if (value := row.number(f)) is not None}
            folder = row["image"].replace("\\", "/").rpartition("/")[0]
            listed[frame_key(row["image"])].append(
                (folder, {f: row[f] for f in FACETS[2:] if row[f]} | numbers)
            )
    facets = {}
    for mine, label in pairs:
        flown = (
            {"height": str(round(predicted.height_m[mine.where]))} if mine.where in predicted.height_m else {}
        )
        places = flown | label.places | mine.places
        for folder, row_facets in listed[frame_key(mine.where)]:
            places |= row_facets if f"/{folder}".rstrip("/") + "/" in mine.where + label.where else {}
        facets[mine] = {facet: places[facet] for facet in FACETS if facet in places}
    return facets


def keep_only(
    pairs: list[tuple[MaskFile, MaskFile]], facets: dict[MaskFile, dict[str, str]], only: Iterable[str]
) -> list[tuple[MaskFile, MaskFile]]:
    """Any of the values given for a facet, and all of the facets."""
    wanted: dict[str, set[str]] = defaultdict(set)
    for condition in (
        part for text in ([only] if isinstance(only, str) else only) for part in text.split(",")
    ):
        facet, _, value = (plain(part) for part in condition.partition("="))
        if facet not in FACETS or not value:
            raise InputError(
                f"--only is {condition!r}. Give one of {', '.join(FACETS)} and a value, as in height=35."
            )
        wanted[facet].add(value)
    kept = [
        pair
        for pair in pairs
        if all(plain(facets[pair[0]].get(f, "")) in values for f, values in wanted.items())
    ]
    if not kept:
        known = sorted({f"{facet}={value}" for each in facets.values() for facet, value in each.items()})
        raise InputError(
            f"No frame matches --only. The frames have: {some(known, 30) or 'no such facts; see --manifest'}."
        )
    return kept
