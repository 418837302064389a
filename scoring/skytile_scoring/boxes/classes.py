"""Which of the model's classes is which of the labels': by name, by id, or as the user maps them."""

import re
import shlex
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from skytile_edge.boxes import Ints
from skytile_edge.errors import InputError
from skytile_edge.formats.runlog import RunInfo
from skytile_edge.phrases import counted, some
from skytile_edge.run_boxes import Boxes, overlaps
from skytile_scoring.boxes.matching import UNSCORED
from skytile_scoring.labels.labelset import EVERY_CLASS, LabelSet
from skytile_scoring.labels.pairing import fold
from skytile_scoring.options import ClassMap

_REGION_NAMES = re.compile(r"don'?t.?care|ignored?(.?regions?)?")
_LISTED = 100
_ENOUGH_OVERLAPS = 5


@dataclass(frozen=True)
class ClassMatch:
    names: list[str]
    """The classes that are scored. The two tables hold indices into this, or a negative code."""
    of_model: dict[int, int]
    of_labels: dict[int, int]
    links: dict[int, list[int]]
    """The label class ids of each model class id that has any."""
    warnings: list[str]


def translate(class_ids: Ints, table: Mapping[int, int]) -> Ints:
    present, position = np.unique(class_ids, return_inverse=True)
    return np.array([table.get(class_id, UNSCORED) for class_id in present.tolist()], dtype=int)[position]


def match_classes(
    info: RunInfo,
    predictions: Boxes,
    labels: LabelSet,
    truth: Boxes,
    class_map: ClassMap,
    ignore: Sequence[str],
) -> ClassMatch:
    """`truth` holds the labels, without ignored regions, of the frames that `predictions` come from."""
    model = dict(enumerate(info.classes))
    if not labels.has_classes:
        if class_map or ignore:
            raise InputError(f"{labels.path} names no classes, so --map and --ignore do not apply.")
        of_labels = {0: 0, EVERY_CLASS: EVERY_CLASS}
        return ClassMatch([labels.names[0]], dict.fromkeys(model, 0), of_labels, {i: [0] for i in model}, [])
    used = set(np.unique(labels.boxes.class_id[~labels.ignored]).tolist())
    only_regions = set(np.unique(labels.boxes.class_id[labels.ignored]).tolist()) - used - {EVERY_CLASS}
    # Bare ids are taken as the model's own, so a class with no label in them still has false positives.
    theirs = labels.names or {i: str(i) for i in sorted(used | only_regions | set(model))}
    by_name = _has_names(model) and _has_names(theirs)
    shown = theirs if _has_names(theirs) else {i: model.get(i, name) for i, name in theirs.items()}

    regions = {i for name in ignore for i in _find(name, shown, f"--ignore {name}", "label")}
    regions |= {i for i in only_regions if _REGION_NAMES.fullmatch(fold(theirs[i]))}
    ids_of: dict[str, list[int]] = {}
    # Roboflow adds an unused parent of the same name, and an export must take the other.
    for j, name in sorted(theirs.items(), key=lambda item: item[0] not in used):
        ids_of.setdefault(_spelling(name) if by_name else str(j), []).append(j)
    chosen = _parse_map(class_map, model, shown)
    mapped = {j for ids in chosen.values() for j in ids}
    regions |= {j for j in used - mapped if _REGION_NAMES.fullmatch(fold(theirs.get(j, "")))}
    links = {i: ids_of.get(_spelling(name) if by_name else str(i), []) for i, name in model.items()} | chosen
    links = {i: kept for i, ids in links.items() if (kept := [j for j in ids if j not in regions])}
    linked = {j for ids in links.values() for j in ids}
    regions |= only_regions - linked  # a class with no other boxes, which the model lacks, covers every class

    if not by_name and not chosen:
        _refuse_shifted_ids(model, theirs, used - regions)
    if not links or (used - regions and not used & linked):
        present = [theirs[j] for j in sorted(used - regions)] or list(theirs.values())
        example = _map_options([(model.get(0, "MODEL_CLASS"), present[0])])
        raise InputError(
            "The model and the labels have no class in common. "
            f"The model has {some(model.values(), _LISTED)}; the labels have {some(present, _LISTED)}. "
            "Rename the model's with `export --names`, or tell `score` which is which, for example: "
            f"{example}"
        )
    warnings = _check_agreement(predictions, truth, links, regions, model, theirs, not by_name and not chosen)

    if info.settings.classes:
        wanted = {fold(name) for name in info.settings.classes}
        links = {i: ids for i, ids in links.items() if fold(model[i]) in wanted or str(i) in wanted}
    groups = _groups(links)
    of_labels = {j: n for n, group in enumerate(groups) for j in group}
    of_model = {i: of_labels[ids[0]] for i, ids in links.items()}
    if not links or (used - regions and not used & set(of_labels)):
        raise InputError(
            f"The run was limited to {some(info.settings.classes or [], _LISTED)}, and the labels have only "
            f"{some((shown[j] for j in sorted(used)), _LISTED)}. Run with other --classes, or use --map."
        )

    for j in sorted(only_regions & set(of_labels)):
        if not any(other in used for other in groups[of_labels[j]]):
            warnings.append(
                f"Every label of {theirs[j]} is marked `iscrowd`, `ignore` or `difficult`, so none is "
                "scored. Some tools mark every mask so: if these are single objects, set the mark to 0."
            )
    fix = " Pair classes with --map MODEL_CLASS=LABEL_CLASS."
    if left := _tally(truth, set(theirs) - linked - regions, theirs):
        warnings.append(f"Left out labels of classes that the model lacks: {left}.{fix}")
    if left := _tally(truth, linked - set(of_labels), shown):
        warnings.append(f"Left out labels of classes that the run's --classes filtered out: {left}.")
    if left := _tally(predictions, set(model) - set(links), model):
        warnings.append(f"Left out predictions of classes that the labels lack: {left}.{fix}")

    if not _has_names(theirs):  # a bare id is called after the model class that it was paired with
        shown = shown | {j: model[i] for i, ids in reversed(links.items()) for j in ids if _has_names(model)}
    titles = ["+".join(dict.fromkeys(shown[j] for j in group)) for group in groups]
    titles = [t if titles.count(t) == 1 else f"{t} ({g[0]})" for t, g in zip(titles, groups, strict=True)]
    return ClassMatch(
        titles, of_model, of_labels | dict.fromkeys({*regions, EVERY_CLASS}, EVERY_CLASS), links, warnings
    )


def _tally(boxes: Boxes, class_ids: set[int], names: Mapping[int, str]) -> str:
    present, counts = np.unique(boxes.class_id, return_counts=True)
    pairs = zip(present.tolist(), counts.tolist(), strict=True)
    return some((f"{names[i]} ({counted(n, 'box')})" for i, n in pairs if i in class_ids), 20)


def _spelling(name: str) -> str:
    """DOTA's `small-vehicle` is `small vehicle` to the models that were trained on it."""
    return " ".join(re.sub(r"[-_]", " ", fold(name)).split()) or name


def _has_names(classes: Mapping[int, str]) -> bool:
    return any(name != str(class_id) for class_id, name in classes.items())


def _find(text: str, classes: Mapping[int, str], option: str, side: str) -> list[int]:
    """The ids of the class that the user called `text`: a name, or else an id."""
    wanted = fold(text).strip()
    ids = [i for i, name in classes.items() if fold(name) == wanted]
    ids = ids or [i for i in classes if str(i) == wanted]
    if not ids:
        raise InputError(
            f"{option}: {text!r} is no {side} class. Choose from {some(classes.values(), _LISTED)}."
        )
    return ids


def _parse_map(
    class_map: ClassMap, model: Mapping[int, str], theirs: Mapping[int, str]
) -> dict[int, list[int]]:
    if isinstance(class_map, Mapping):
        class_map = [f"{left}={right}" for left, right in class_map.items()]
    chosen: dict[int, list[int]] = {}
    for text in class_map:
        # A name may hold `=` itself, so cut where the left part is a class.
        cuts = [(text[:at], text[at + 1 :]) for at, character in enumerate(text) if character == "="]
        if not cuts:
            raise InputError(f"--map got {text!r}; expected MODEL_CLASS=LABEL_CLASS, such as van=car.")
        left, right = next((cut for cut in cuts if cut[0] in model.values()), cuts[0])
        for i in _find(left, model, f"--map {text}", "model"):
            chosen.setdefault(i, []).extend(_find(right, theirs, f"--map {text}", "label"))
    return chosen


def _groups(links: Mapping[int, list[int]]) -> list[list[int]]:
    """Label classes that share a model class are scored as one."""
    group_of: dict[int, frozenset[int]] = {}
    for ids in links.values():
        group = frozenset(ids).union(*(group_of.get(j, ()) for j in ids))
        group_of.update(dict.fromkeys(group, group))
    return sorted(sorted(group) for group in set(group_of.values()))


def _map_options(pairs: Iterable[tuple[str, str]]) -> str:
    return " ".join(f"--map {shlex.quote(f'{left}={right}')}" for left, right in pairs)


def _refuse_shifted_ids(model: Mapping[int, str], theirs: Mapping[int, str], used: set[int]) -> None:
    ids = set(theirs) if _has_names(theirs) else used
    if ids and min(ids) > 0 and max(ids) == len(model):
        shifted = [(name, theirs[i + 1]) for i, name in model.items() if i + 1 in theirs]
        raise InputError(
            f"The class ids look shifted by one: the model's run from 0 to {len(model) - 1}, and the labels' "
            f"from {min(ids)} to {max(ids)}. If so, add {_map_options(shifted)}. "
            "Any other --map confirms the ids that it leaves out."
        )


def _check_agreement(
    predictions: Boxes,
    truth: Boxes,
    links: Mapping[int, list[int]],
    regions: set[int],
    model: Mapping[int, str],
    theirs: Mapping[int, str],
    by_id_alone: bool,
) -> list[str]:
    """Boxes that sit on labels of another class, again and again, show a wrong pairing that names cannot."""
    i, j, _ = overlaps(predictions, truth)
    met = Counter(zip(predictions.class_id[i].tolist(), truth.class_id[j].tolist(), strict=True))
    # Between named classes, a box on a class that the other side lacks is only the model's mistake.
    linked = {b for ids in links.values() for b in ids}
    counts = {
        (a, b): n
        for (a, b), n in met.most_common()
        if b not in regions and (by_id_alone or (a in links and b in linked))
    }
    agreeing = sum(n for (a, b), n in counts.items() if b in links.get(a, ()))
    total = sum(counts.values())
    if 2 * agreeing >= total or (total < _ENOUGH_OVERLAPS and (agreeing or not by_id_alone)):
        return []
    likeliest = dict(reversed(counts.keys()))
    message = (
        f"Only {agreeing} of the {total} overlaps between a prediction and a label agree in class, "
        "so the classes may be shifted or in another order. The boxes suggest "
        f"{_map_options((model[a], theirs[b]) for a, b in sorted(likeliest.items()))}"
    )
    if by_id_alone and not agreeing and total >= _ENOUGH_OVERLAPS:
        raise InputError(message)
    return [message]
