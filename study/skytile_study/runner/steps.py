"""Turns a plan into steps. A step's key is a digest of its inputs, so equal work is one step."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from skytile_edge.formats.bundle import MANIFEST
from skytile_edge.options import USUAL_CONF, ModelOptions
from skytile_edge.sizes import format_size
from skytile_scoring.tables import Json
from skytile_study.runner.data import Data, check_tables, read_bench
from skytile_study.runner.digests import digest_of
from skytile_study.runner.options import changed
from skytile_study.runner.plan import Arm, Split

_KEY_LENGTH = 12
_NOT_IN_A_KEY = ("workers", "device", "resume")  # they differ from machine to machine
_MODEL_OPTIONS = ModelOptions.declared()
_NOT_BENCHED = ("track", "deadline_ms", "target_cm")
_ONLY_OF_THE_TEST = ("conf", "occlusion", "manifest")


@dataclass(frozen=True)
class Input:
    """A path to the step that reads it, and a digest to the key."""

    path: Path
    digest: str


@dataclass(frozen=True)
class Step:
    kind: str
    task: dict[str, Any]
    """The arguments of the function of that name, with paths."""
    inputs: dict[str, Any]
    """The same with digests, and with the place of the step that it needs."""
    needs: "Step | None"

    @property
    def place(self) -> str:
        """Its folder, within the study's."""
        return f"{self.kind}/{digest_of([self.kind, self.inputs])[:_KEY_LENGTH]}"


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


def cells_of(data: Data) -> Iterator[Cell]:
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
            steps = _to_a_bundle(data, arm, seed, train, export)
            made = steps.get("export")
            bundle = {} if made else {"source": Input(arm.weights[seed], data.digests.of(arm.weights[seed]))}
            steps["run"] = _step("run", made, bundle | run | {"images": test["images"]})
            steps["score"] = _step("score", steps["run"], score | {"labels": test["labels"]})
            if plan.val and plan.false_per_frame is not None:
                task = {
                    "false_per_frame": plan.false_per_frame,
                    "val": _inputs_of(data, plan.val),
                    "test": test,
                    "running": {name: run[name] for name in run.keys() - {"conf", "annotate", "record"}},
                    "scoring": {name: score[name] for name in score.keys() - _ONLY_OF_THE_TEST},
                }
                steps["budget"] = _step("budget", made, bundle | task)
            bench = read_bench(arm.bench[seed]) if arm.bench else None
            if bench:
                data.digests.of(arm.bench[seed].value)
            elif run.keys().isdisjoint(_NOT_BENCHED):
                timed = {name: run[name] for name in run.keys() & {*_MODEL_OPTIONS, "stretch"}}
                steps["time"] = _step("time", made, bundle | timed | {"images": test["images"]})
            yield Cell(arm, seed, steps, bench)


def _to_a_bundle(data: Data, arm: Arm, seed: int, train: Json, export: Json) -> dict[str, Step]:
    if arm.architecture and data.plan.data:
        model = arm.architecture.value
        task = {
            "data": Input(data.plan.data.value, data.training),
            "arm": Input(model, digest_of([model.stem, data.digests.of(model)]))
            if isinstance(model, Path)
            else model,
            "seed": seed,
        }
        trained = _step("train", None, {name: train[name] for name in train.keys() - {"from_scratch"}} | task)
        return {"train": trained, "export": _step("export", trained, export)}
    if ((weights := arm.weights[seed]) / MANIFEST).is_file():
        return {}
    return {"export": _step("export", None, {**export, "source": Input(weights, data.digests.of(weights))})}


def _inputs_of(data: Data, split: Split) -> dict[str, Input]:
    images, labels = split.images.value, data.labels(split.labels)
    return {
        "images": Input(images, data.digests.of_source(images)),
        "labels": Input(split.labels.value, data.digests.of_labels(labels)),
    }


def _options(data: Data, arm: Arm, command: str) -> dict[str, Any]:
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


def _step(kind: str, needs: Step | None, task: Json) -> Step:
    keyed = {name: value for name, value in task.items() if name not in _NOT_IN_A_KEY}
    inputs = _plain(keyed, "digest") | ({"source": needs.place} if needs else {})
    return Step(kind, _plain(task, "path"), inputs, needs)


def _plain(value: Any, part: str) -> Any:
    if isinstance(value, dict):
        return {name: _plain(each, part) for name, each in value.items()}
    if isinstance(value, list):
        return [_plain(each, part) for each in value]
    return str(getattr(value, part)) if isinstance(value, Input) else value
