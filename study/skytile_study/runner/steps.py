"""Turns a plan into steps. A step's key is a digest of its inputs, so equal work is one step."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from skytile_edge.builtin import builtin_name
from skytile_edge.formats.bundle import MANIFEST
from skytile_edge.options import USUAL_CONF, ModelOptions
from skytile_edge.sizes import format_size
from skytile_scoring.tables import Json
from skytile_study.runner.data import Data, check_tables, read_bench
from skytile_study.runner.digests import digest_of
from skytile_study.runner.options import changed
from skytile_study.runner.plan import Arm, Split
from skytile_study.runner.store import Step, Store

_NOT_IN_A_KEY = ("workers", "device", "resume")  # they differ from machine to machine
_FORMER_DEFAULTS = {"export": ("tiles", "2x2"), "run": ("conf", USUAL_CONF), "time": ("conf", USUAL_CONF)}
"""A step that was stored in the first format has no such value in its key."""
_NOT_BENCHED = ("track", "sweep", "deadline_ms", "target_cm")
_ONLY_OF_THE_TEST = ("conf", "occlusion", "manifest")

Task = dict[str, Any]


@dataclass(frozen=True)
class Input:
    """A path to the step that reads it, and a digest to the key."""

    path: Path
    digest: str


@dataclass(frozen=True)
class Cell:
    """One arm on one seed."""

    arm: Arm
    seed: int
    steps: dict[str, Step]
    """By kind, in order."""
    bench: Json | None

    @property
    def name(self) -> str:
        return f"{self.arm.name}:{self.seed}"

    @property
    def ends(self) -> list[Step]:
        """Those whose results are kept. The others are needed only to make these."""
        return [step for kind, step in self.steps.items() if kind not in ("train", "export")]

    @property
    def conf(self) -> float:
        return self.steps["score"].task.get("conf") or self.steps["run"].task.get("conf") or USUAL_CONF


def cells_of(data: Data, store: Store) -> Iterator[Cell]:
    plan = data.plan
    test = _inputs_of(data, plan.test)
    for arm in plan.arms:
        check_tables(arm.options["score"])
        train, export, run, score = (
            _options(data, arm, name) for name in ("train", "export", "run", "score")
        )
        if run.get("conf") == USUAL_CONF and not any(path.is_dir() for path in arm.weights.values()):
            del run["conf"]  # only a folder can have another of its own, so typing it changes no step's key
        export.setdefault("frame", format_size(data.frame))
        for seed in plan.seeds:
            steps = _to_a_bundle(data, store, arm, seed, train, export)
            made = steps.get("export")
            bundle = {} if made else {"source": Input(arm.weights[seed], data.digests.of(arm.weights[seed]))}
            steps["run"] = _step(store, "run", made, bundle | run | {"images": test["images"]})
            steps["score"] = _step(store, "score", steps["run"], score | {"labels": test["labels"]})
            if plan.val and plan.false_per_frame is not None:
                task = {
                    "false_per_frame": plan.false_per_frame,
                    "val": _inputs_of(data, plan.val),
                    "test": test,
                    "running": {name: run[name] for name in run.keys() - {"conf", "annotate", "record"}},
                    "scoring": {name: score[name] for name in score.keys() - _ONLY_OF_THE_TEST},
                }
                steps["budget"] = _step(store, "budget", made, bundle | task)
            bench = read_bench(arm.bench[seed]) if arm.bench else None
            if bench:
                data.digests.of(arm.bench[seed].value)
            elif run.keys().isdisjoint(_NOT_BENCHED):
                timed = {name: run[name] for name in run.keys() & {*ModelOptions.declared(), "stretch"}}
                steps["time"] = _step(store, "time", made, bundle | timed | {"images": test["images"]})
            yield Cell(arm, seed, steps, bench)


def _to_a_bundle(data: Data, store: Store, arm: Arm, seed: int, train: Task, export: Task) -> dict[str, Step]:
    if arm.architecture and data.plan.data:
        model = arm.architecture.value
        if isinstance(model, Path):
            model = Input(model, digest_of([model.stem, data.digests.of(model)]))
        task = train | {"data": Input(data.plan.data.value, data.training), "arm": model, "seed": seed}
        task.pop("from_scratch", None)
        trained = _step(store, "train", None, task)
        return {"train": trained, "export": _step(store, "export", trained, export)}
    weights = arm.weights[seed]
    if (weights / MANIFEST).is_file() or builtin_name(weights):
        return {}
    source = Input(weights, data.digests.of(weights))
    return {"export": _step(store, "export", None, export | {"source": source})}


def _inputs_of(data: Data, split: Split) -> dict[str, Input]:
    images, labels = split.images.value, data.labels(split.labels)
    return {
        "images": Input(images, data.digests.of_source(images)),
        "labels": Input(split.labels.value, data.digests.of_labels(labels)),
    }


def _options(data: Data, arm: Arm, command: str) -> Task:
    options = changed(command, entries := arm.options[command])
    for name, value in options.items():
        with entries[name].blamed():
            if name in ("calib", "check"):
                options[name] = Input(source := data.source(entries[name]), data.digests.of_source(source))
            elif name == "labels":
                options[name] = Input(value, data.digests.of_labels(data.labels(entries[name])))
            elif isinstance(value, Path):
                options[name] = Input(value, data.digests.of(value))
            elif isinstance(value, list):
                options[name] = [Input(v, data.digests.of(v)) if isinstance(v, Path) else v for v in value]
    return options


def _step(store: Store, kind: str, needs: Step | None, task: Task) -> Step:
    inputs = _plain({name: value for name, value in task.items() if name not in _NOT_IN_A_KEY}, "digest")
    if needs:
        inputs["source"] = needs.place
    step = Step(kind, _plain(task, "path"), inputs, needs)
    former = replace(step, inputs=dict(item for item in inputs.items() if item != _FORMER_DEFAULTS.get(kind)))
    return former if former != step and store.has_first_format(former) else step


def _plain(value: Any, part: str) -> Any:
    if isinstance(value, dict):
        return {name: _plain(each, part) for name, each in value.items()}
    if isinstance(value, list):
        return [_plain(each, part) for each in value]
    return str(getattr(value, part)) if isinstance(value, Input) else value
