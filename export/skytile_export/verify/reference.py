"""A few tiles and each variant's candidates on them, against which another device checks its engine."""

import io
from collections.abc import Iterable, Mapping
from zipfile import BadZipFile

import numpy as np

from skytile_edge.backends.base import Backend
from skytile_edge.boxes import Floats, Image, class_iou, iou
from skytile_edge.errors import CheckFailedError, InputError
from skytile_edge.formats.bundle import REFERENCE, Bundle
from skytile_edge.formats.manifest import EXACT, Role
from skytile_export.draft import Draft
from skytile_export.verify.trial import open_graph

_TILES, _ROWS = 2, 1000
_CONFIDENT, _BEST_FEW = 0.25, 20
TOLERANCES = {"fp32": (0.9, 0.02, 0.95), "fp16": (0.8, 0.05, 0.9), "int8": (0.5, 0.2, 0.8)}
"""The least IoU and the most difference in score between twins, and the share of boxes that must have one.
FP32 is not exact on a GPU, which multiplies in TF32."""
_PIXELS_NEEDED = {"fp32": 0.99, "fp16": 0.97, "int8": 0.9}


def write_reference(draft: Draft, offered: Mapping[Role, Iterable[Image]]) -> bytes:
    """Of the inputs offered for each role, those with most in them."""
    arrays = {}
    for role, images in offered.items():
        tiles, is_first = np.stack(list(images)), True
        for name, variant in draft.manifest.variants.items():
            if not variant.runs_on("tensorrt") or role not in variant.graphs:
                continue
            with open_graph(draft, name, role) as backend:
                if draft.manifest.task == "segment":
                    tiles = tiles[:_TILES]
                    arrays[_key(name, role)] = _classes(backend, tiles)
                    continue
                rows = _best_rows(backend, tiles)
            if is_first:
                chosen = np.argsort(-rows[:, :_BEST_FEW, 4].sum(axis=1), kind="stable")[:_TILES]
                tiles, rows, is_first = tiles[chosen], rows[chosen], False
            arrays[_key(name, role)] = rows[:, :_ROWS]
        arrays[_inputs_key(role)] = tiles
    file = io.BytesIO()
    np.savez_compressed(file, **arrays)  # type: ignore[arg-type]
    return file.getvalue()


def check_against_reference(backend: Backend) -> float:
    """The share of boxes that agree both ways, or of pixels. Raises CheckFailedError where it is too low."""
    role = backend.config.role
    tiles, expected = _stored(backend.bundle, _inputs_key(role), _key(backend.variant, role))
    if backend.bundle.manifest.task == "segment":
        what, needed = "pixels", _PIXELS_NEEDED[backend.precision]
        share = float(np.mean(_classes(backend, tiles) == expected))
    else:
        what, needed = "boxes", TOLERANCES[backend.precision][2]
        share = _twinned(backend, tiles, expected)
    if share < needed:
        raise CheckFailedError(
            f"The {backend.variant} engine does not agree with the bundle's reference outputs: "
            f"{share:.0%} of {what} match, and {needed:.0%} must. It was not kept. Try a higher --precision, "
            "and send us the file that `skytile doctor --self-test` writes."
        )
    return share


def _classes(backend: Backend, tiles: Image) -> np.ndarray:
    return np.stack([backend.infer(tile[None], None)[0][0].argmax(axis=0).astype(np.uint8) for tile in tiles])


def _twinned(backend: Backend, tiles: Image, expected: Floats) -> float:
    least_iou, max_difference, _ = TOLERANCES[backend.precision]
    twins = []
    for theirs, ours in zip(expected, _best_rows(backend, tiles), strict=True):
        for these, among in ((theirs, ours), (ours, theirs)):
            best = these[: min(_ROWS // 2, max(_BEST_FEW, int((these[:, 4] > _CONFIDENT).sum())))]
            # Lower down, the classes are all but tied.
            overlap = np.where(best[:, 4, None] > _CONFIDENT, class_iou(best, among), iou(best, among))
            is_near = np.abs(best[:, None, :4] - among[:, :4]).max(axis=2) < 1  # a box may have no area
            is_placed = (overlap >= least_iou) | (is_near & (best[:, 4, None] <= _CONFIDENT))
            is_scored = np.abs(best[:, 4, None] - among[:, 4]) <= max_difference
            twins.append((is_placed & is_scored).any(axis=1))
        # Copies of one box would all find the same twin.
        extra = (ours[:_ROWS, 4] > _CONFIDENT + max_difference).sum() - (theirs[:, 4] > _CONFIDENT).sum()
        twins.append(np.zeros(max(0, extra), bool))
    return float(np.concatenate(twins).mean())


def _best_rows(backend: Backend, tiles: Image) -> Floats:
    mask, step = np.ones(len(backend.bundle.manifest.classes), np.float32), backend.capacity
    rows = np.concatenate([backend.infer(tiles[i : i + step], mask)[0] for i in range(0, len(tiles), step)])
    return np.take_along_axis(rows, np.argsort(-rows[:, :, 4:5], axis=1, kind="stable"), axis=1)


def reference_tiles(bundle: Bundle) -> Image:
    return _stored(bundle, _inputs_key("tile"))[0]


def _stored(bundle: Bundle, *keys: str) -> list[np.ndarray]:
    try:
        with np.load(bundle.folder / REFERENCE) as stored:
            return [stored[key] for key in keys]
    except (OSError, ValueError, KeyError, EOFError, BadZipFile):
        raise InputError(
            f"{bundle.folder / REFERENCE} is missing or damaged. Copy the bundle again."
        ) from None


def _inputs_key(role: Role) -> str:
    return f"{role}s"


def _key(variant: str, role: Role) -> str:
    key = "candidates" if variant == EXACT else f"candidates.{variant}"
    return key if role == "tile" else f"{key}.{role}"
