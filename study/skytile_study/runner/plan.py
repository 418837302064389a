"""Reads a plan, and checks all that can be checked without opening its data."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from skytile_edge.builtin import builtin_name
from skytile_edge.declaration import read_number, read_whole
from skytile_edge.formats.bundle import MANIFEST, Bundle, class_ids
from skytile_edge.options import USUAL_CONF
from skytile_export.build import check_model_path
from skytile_export.precision.variants import parse_precisions
from skytile_flightcards.document import as_name, nearest
from skytile_ground.options import RunOptions
from skytile_scoring.boxes.bands import BANDS
from skytile_scoring.labels.metadata import VERDICTS
from skytile_scoring.labels.yolo_dataset import YAML_SUFFIXES, read_names, read_splits
from skytile_scoring.options import PRIMARY, ScoreOptions
from skytile_study.runner.entries import Entry
from skytile_study.runner.options import COMMANDS, Options, changed, misplaced, read_options
from skytile_study.training.driver import check_data
from skytile_study.training.recipe import TrainOptions, check_preset, is_speck, known_arm

MAX_ARMS, MAX_SEEDS, MAX_NAME = 100, 30, 60
_STRIDE = 32
_KEYS = ("title", "data", "val", "test", "baseline", "seeds", "slice", "false_per_frame", "arms", *COMMANDS)
_ARM_KEYS = ("recipe", "model", "weights", "bench", *COMMANDS)
_SLICES = [*(f"size:{band}" for band in BANDS), *(f"occ:{verdict}" for verdict in VERDICTS)]


@dataclass(frozen=True)
class Split:
    """Each entry's value is a path."""

    images: Entry
    labels: Entry


@dataclass(frozen=True)
class Arm:
    name: str
    entry: Entry
    architecture: Entry | None
    """A recipe's name or a model's path, if the arm trains."""
    weights: dict[int, Path]
    """By seed, if it does not."""
    bench: dict[int, Entry]
    options: dict[str, Options]
    """By command: the plan's, and over them the arm's own."""


@dataclass(frozen=True)
class Plan:
    path: Path
    title: str
    data: Entry | None
    val: Split | None
    test: Split
    baseline: str
    seeds: list[int]
    slice: str
    false_per_frame: float | None
    arms: list[Arm]


def read_plan(path: Path) -> Plan:
    root = Entry.read(path)
    top = _given(root, _KEYS)
    named = top["arms"].fields() if "arms" in top else {}
    if not 0 < len(named) <= MAX_ARMS:
        example = "whole: {weights: best.onnx}"
        raise top.get("arms", root).fault(f"expected `arms`, with 1 to {MAX_ARMS} such as `{example}`.")
    trains = any({"recipe", "model"} & entry.fields().keys() for entry in named.values())
    usual_seeds = TrainOptions().seeds if trains else TrainOptions().seeds[:1]
    seeds = _seeds(top["seeds"]) if "seeds" in top else usual_seeds
    shared = {command: read_options(command, top.get(command)) for command in COMMANDS}
    data = top["data"].existing() if "data" in top else None
    arms = [_arm(entry, shared, seeds, data) for entry in named.values()]
    val, test = (_split(top.get(name), data, name) for name in ("val", "test"))
    if test is None:
        raise (data or root).fault("there is no test split. Add `test: {images: FOLDER, labels: PATH}`.")
    budget = None
    if entry := top.get("false_per_frame"):
        with entry.blamed():
            budget = ScoreOptions(false_per_frame=read_number(entry.text())).false_per_frame
        if val is None:
            raise entry.fault("a threshold is never chosen on the test split. Add `val: {images, labels}`.")
    title = top["title"].text() if "title" in top else path.stem
    baseline = _baseline(top.get("baseline"), named, root)
    return Plan(path, title, data, val, test, baseline, seeds, _slice(top.get("slice")), budget, arms)


def _given(entry: Entry, known: tuple[str, ...]) -> dict[str, Entry]:
    for name, each in (fields := entry.fields()).items():
        if name not in known:
            raise misplaced(each, name, known)
    return {name: each for name, each in fields.items() if not each.is_empty}


def _seeds(entry: Entry) -> list[int]:
    with entry.blamed():
        seeds = [read_whole(part) for item in entry.items() for part in re.split(r"[\s,;]+", item.text())]
    if not 1 <= len(set(seeds)) == len(seeds) <= MAX_SEEDS or not all(0 <= seed < 2**32 for seed in seeds):
        raise entry.fault(f"give 1 to {MAX_SEEDS} different whole numbers, such as [42, 123, 456].")
    return seeds


def _baseline(entry: Entry | None, arms: dict[str, Entry], root: Entry) -> str:
    names = [arm.spelling for arm in arms.values()]
    if entry is None:
        if len(arms) > 1 and "baseline" not in arms:
            raise root.fault(
                f"`baseline` is missing. Name the arm to compare with, as in `baseline: {names[0]}`."
            )
        return arms["baseline"].spelling if "baseline" in arms else names[0]
    if as_name(entry.text()) not in arms:
        raise entry.fault(f"there is no arm {entry.value!r}. {nearest(entry.value, names)}")
    return arms[as_name(entry.value)].spelling


def _slice(entry: Entry | None) -> str:
    if entry is None:
        return PRIMARY
    kind, _, name = (part.strip() for part in entry.text().partition(":"))
    if kind.lower() == "class" and name:
        return f"class:{name}"
    typed = as_name(f"{kind}:{name}")
    if not (known := next((each for each in _SLICES if as_name(each) == typed), None)):
        raise entry.fault(f"it is {entry.value!r}. Give class:NAME, or one of: {', '.join(_SLICES)}.")
    return known


def _split(entry: Entry | None, data: Entry | None, name: str) -> Split | None:
    if entry:
        fields = _given(entry, ("images", "labels"))
        if missing := {"images", "labels"} - fields.keys():
            raise entry.fault(
                f"`{min(missing)}` is missing. Give `{name}: {{images: FOLDER, labels: PATH}}`."
            )
        return Split(fields["images"].existing(), fields["labels"].existing())
    if data is None:
        return None
    with data.blamed():
        places = read_splits(data.value)[1].get(name, [])
    return Split(replace(data, value=places[0]), data) if len(places) == 1 and places[0].is_dir() else None


def _arm(entry: Entry, shared: dict[str, Options], seeds: list[int], data: Entry | None) -> Arm:
    if not 0 < len(entry.spelling) <= MAX_NAME or not entry.spelling.isprintable():
        raise entry.fault(f"an arm's name is one line of up to {MAX_NAME} characters.")
    own = _given(entry, _ARM_KEYS)
    options = {command: read_options(command, own.get(command)) for command in COMMANDS}
    architecture, weights, bundle = _architecture(own), {}, None
    if architecture:
        if "weights" in own:
            options["train"]["weights"] = own["weights"].existing()
        options["train"] = _training(architecture, shared["train"], options["train"], data)
    elif "weights" not in own:
        raise entry.fault("give a `recipe` or a `model` to train, or ready `weights`.")
    elif "train" in own:
        raise own["train"].fault(
            "ready weights are not trained. Add a `recipe` or a `model`, or leave this out."
        )
    else:
        weights = {seed: own["weights"].existing(seed).value for seed in seeds}
        with own["weights"].blamed():
            for path in weights.values():
                bundle = Bundle.open(path) if (path / MANIFEST).is_file() else None
                if not (bundle or builtin_name(path)):
                    check_model_path(path)
    if bundle and "export" in own:
        raise own["export"].fault(f"{bundle.folder} is a bundle already. Give its model, or leave this out.")
    has_no_network = any(map(builtin_name, weights.values()))
    if has_no_network and "export" in own:
        raise own["export"].fault("this detector has no network to export. Leave this out.")
    options |= {command: shared[command] | options[command] for command in ("export", "run", "score")}
    options["export"] = {} if bundle or has_no_network else options["export"]
    _check_together(options, bundle)
    _check_classes(options, bundle, data.value if data and architecture else None)
    if architecture and (imgsz := options["export"].get("imgsz")) and (imgsz.value or 0) % _STRIDE:
        raise imgsz.fault(f"it is {imgsz.value}. Give a multiple of {_STRIDE}.")
    benches = {seed: own["bench"].existing(seed) for seed in seeds} if "bench" in own else {}
    return Arm(entry.spelling, entry, architecture, weights, benches, options)


def _architecture(own: dict[str, Entry]) -> Entry | None:
    if recipe := own.get("recipe"):
        if "model" in own:
            raise own["model"].fault("an arm has a `recipe` or a `model`, not both.")
        with recipe.blamed():
            return replace(recipe, value=known_arm(recipe.text(), "recipe"))
    if model := own.get("model"):
        if model.place().suffix.lower() not in YAML_SUFFIXES:
            raise model.fault("it takes an architecture's .yaml. A trained model goes in `weights`.")
        return model.existing()
    return None


def _training(architecture: Entry, shared: Options, own: Options, data: Entry | None) -> Options:
    starts = "weights", "from_scratch"
    # The plan's own weights are COCO's, which are of no use to a speck network.
    if is_speck(architecture.value) or any(name in own and own[name].value for name in starts):
        shared = {name: entry for name, entry in shared.items() if name not in starts}
    options = shared | own
    given = sum(name in changed("train", options) for name in starts)
    if given > 1 or not (given or is_speck(architecture.value)):
        raise architecture.fault(
            "under `train`, give either `weights`, a COCO checkpoint such as yolov8n.pt, or "
            "`from_scratch: true`. skytile downloads nothing."
        )
    if (preset := options.get("preset")) and preset.value:
        with preset.blamed():
            check_preset(preset.value, str(architecture.value))
    if data is None:
        raise architecture.fault("there is nothing to train on. Add `data: split/data.yaml` at the top.")
    with data.blamed():
        check_data(data.value)
    return options


def _check_classes(options: dict[str, Options], bundle: Bundle | None, data: Path | None) -> None:
    """Where they are known without opening a model. A training on `data` gives it that file's."""
    for entry in (options[command].get("classes") for command in ("export", "run")):
        if entry and entry.value:
            with entry.blamed():
                if bundle:
                    class_ids(entry.value, bundle.manifest.classes)
                elif data:
                    class_ids(entry.value, read_names(data))


def _check_together(options: dict[str, Options], bundle: Bundle | None) -> None:
    export, run, score = (changed(command, options[command]) for command in ("export", "run", "score"))
    precisions = [each.precision for each in bundle.manifest.variants.values()] if bundle else ["fp32"]
    if "precision" in export:
        with options["export"]["precision"].blamed():
            precisions += parse_precisions(export["precision"], "calib" in export)
    if "labels" in export and not {"calib", "check"} & export.keys():
        raise options["export"]["labels"].fault("these need their frames. Add `check`.")
    if run.get("precision", "fp32") not in precisions:
        holds = ", ".join(dict.fromkeys(precisions))
        raise options["run"]["precision"].fault(
            f"the bundle has only {holds}. Add it to the export's `precision`."
        )
    has_zoom = bundle.manifest.zoom if bundle else export.get("zoom")
    if (zoom := options["run"].get("zoom")) and zoom.value and not has_zoom:
        raise zoom.fault("the bundle has no zoom. Put `zoom: true` under `export`.")
    conf = run.get("conf") or (bundle.manifest.default_conf if bundle else USUAL_CONF)
    if score.get("conf", 1) < conf:
        raise options["score"]["conf"].fault(
            f"the run keeps no box under {conf:g}. Lower the run's `conf` too."
        )
    # One at a time, so that the fault is put at its own line. First come those that others need.
    so_far = {name: run[name] for name in run.keys() & {"deadline_ms", "serve"}}
    for name in run:
        with options["run"][name].blamed():
            so_far[name] = run[name]
            RunOptions(out=".", **so_far)
