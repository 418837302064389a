"""What each kind of a study's steps does. `source` is the product of the step before.

Each step starts a process of its own, so each imports only what it needs.
"""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import Any

import skytile
from skytile_edge.builtin import builtin_name
from skytile_edge.errors import LOG, PROGRESS, InputError, SkytileError

Json = Mapping[str, Any]

LOWEST_CONF = 0.05
"""A budget's threshold is sought from here up."""
_TIMED_FRAMES, _TIMED_BYTES = 64, 512 << 20
_BUSY_SHARE = 0.2


def train(folder: Path, seed: int, resume: bool = False, weights: str | None = None, **options: Any) -> Json:
    """A run that was stopped starts again, since one that is resumed ends with other weights."""
    from skytile_study.training import driver
    from skytile_study.training.recipe import best_of

    ended = [done.parent for done in folder.glob(f"*/{driver.DONE}")]
    goes_on = any((run / best_of(run)).is_file() for run in ended) if ended else resume
    statuses = driver.train(out=folder, seeds=[seed], weights=weights, force=not goes_on, **options)
    ((name, status),) = statuses.items()
    if status != driver.COMPLETED:
        raise SkytileError(f"The training {status.removeprefix('TRUNCATED: ')}.")
    product = f"{name}/{best_of(folder / name)}"
    return {"product": product, "files": [product]}


def export(folder: Path, source: str, **options: Any) -> Json:
    from skytile_edge.formats.bundle import MANIFEST

    manifest = skytile.export(source, folder, force=True, report=PROGRESS.info, **options).manifest
    return {"files": [MANIFEST, *sorted(manifest.files)], "warnings": manifest.notes}


def run(folder: Path, source: str, images: str, **options: Any) -> Json:
    from skytile.building import build_pipeline
    from skytile_edge.formats import runlog
    from skytile_edge.formats.predictions import read_predictions
    from skytile_edge.sizes import format_size
    from skytile_scoring.boxes.cost import cost_of_run, describe_settings

    if not builtin_name(source) and skytile.Bundle.open(source).manifest.task != "detect":
        raise InputError("It is a segmenter, and a study compares detectors.")
    pipeline = build_pipeline(source, images, skytile.RunOptions(out=folder, force=True, **options))
    pipeline.run()
    info, logged = pipeline.info, read_predictions(folder)
    width, height = logged.sizes[logged.statuses.index("ok")].tolist()
    cost = cost_of_run(logged)
    result = {
        "settings": describe_settings(logged),
        "cost": asdict(cost) if cost else None,
        "bundle_hash": info.bundle_hash,
        "tiles": format_size(pipeline.model.plan((width, height)).grid),  # as `bench` names it
    }
    return {
        "files": [runlog.MANIFEST, runlog.PREDICTIONS],
        "warnings": info.warnings,
        "result": result | info.settings.model_dump(include={"precision", "zoom"}),
    }


def score(folder: Path, source: str, labels: str, **options: Any) -> Json:
    from skytile_scoring.boxes.ledger import ledger_rows

    scored = skytile.score(source, labels, **options)
    result = {"score": scored.to_dict(), "ledger": list(map(asdict, ledger_rows(scored, "")))}
    return {"warnings": scored.warnings, "result": result}


def budget(folder: Path, source: str, false_per_frame: float, val: Json, test: Json, **options: Json) -> Json:
    def scored(name: str, split: Json, conf: float) -> Any:
        skytile.run(source, split["images"], folder / name, force=True, conf=conf, **options["running"])
        return skytile.score(
            folder / name, split["labels"], false_per_frame=false_per_frame, **options["scoring"]
        )

    point = scored("val", val, LOWEST_CONF).operating_point
    result = {"conf": point.conf, "val_false_per_frame": point.false_per_frame}
    if point.conf is None:
        LOG.warning("No threshold keeps to the budget of false boxes, since too many of them score 1.")
        return {"result": result | {"val_false_per_frame": None, "test_false_per_frame": None, "recall": {}}}
    tested = scored("test", test, point.conf)
    result["test_false_per_frame"] = tested.false_positives / tested.coverage.frames_scored
    return {"result": result | {"recall": {name: row.recall for name, row in tested.slices.items()}}}


def time(folder: Path, source: str, images: str, stretch: str | None = None, **options: Any) -> Json:
    """On test frames that are in memory, spread over the split. The result is `bench`'s."""
    from skytile.loading import load_model
    from skytile.sources import open_frames
    from skytile_edge.options import BENCH_FRAMES, ModelOptions
    from skytile_edge.sensors.device import OtherLoad
    from skytile_edge.sizes import parse_range
    from skytile_edge.sources import sample_frames
    from skytile_edge.timing import time_detector

    with closing(open_frames(images)) as frames:
        width, height = frames.first_size()
    count = max(1, min(_TIMED_FRAMES, _TIMED_BYTES // (3 * width * height)))
    sample = sample_frames(open_frames(images, count, stretch=parse_range(stretch)), count)
    with closing(load_model(source, ModelOptions(**options))) as model:
        others = OtherLoad()
        result = time_detector(model, sample, len(sample) * -(-BENCH_FRAMES // len(sample)), None, alone=True)
    if others.share() > _BUSY_SHARE:
        LOG.warning(
            "Other programs were busy while it was timed. To time again, delete the study's `time` folder."
        )
    return {"result": result}


WORK: dict[str, Any] = {function.__name__: function for function in (train, export, run, score, budget, time)}
