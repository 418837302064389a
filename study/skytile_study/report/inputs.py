"""Tells a report's inputs apart, and reads them."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from skytile_capture.recording.reader import Recording, recording_of, recordings_in
from skytile_edge.errors import InputError
from skytile_edge.formats.predictions import Predictions, read_predictions
from skytile_edge.formats.runlog import MANIFEST, PREDICTIONS, RunLog, numbered_runs
from skytile_edge.formats.text import read_text
from skytile_edge.phrases import short_names
from skytile_ground.search.folder import is_search

_JSON_KINDS = {"latency_ms": "benchmarks", "miou": "mask_scores", "vss": "stabilities"}


@dataclass
class Inputs:
    """Each by the shortest end of its path that tells it from the others."""

    runs: dict[str, Predictions] = field(default_factory=dict)
    empty_runs: list[str] = field(default_factory=list)
    searches: dict[str, Path] = field(default_factory=dict)
    recordings: dict[str, Recording] = field(default_factory=dict)
    ledgers: list[Path] = field(default_factory=list)
    benchmarks: dict[str, dict[str, Any]] = field(default_factory=dict)
    mask_scores: dict[str, dict[str, Any]] = field(default_factory=dict)
    stabilities: dict[str, dict[str, Any]] = field(default_factory=dict)


def read_inputs(paths: Sequence[Path]) -> Inputs:
    inputs = Inputs()
    folders = (path.parent if path.name in (MANIFEST, PREDICTIONS) else path for path in paths)
    paths = list(dict.fromkeys(each for path in folders for each in numbered_runs(path) or [path]))
    for path, name in zip(paths, short_names(paths), strict=True):
        if (path / MANIFEST).is_file() and len(paths) > 1 and RunLog(path).is_empty:
            inputs.empty_runs.append(name)
        elif (path / MANIFEST).is_file():
            inputs.runs[name] = read_predictions(path)
        elif is_search(path):
            inputs.searches[name] = path
        elif path.is_dir() and (stems := recordings_in(path)):
            inputs.recordings |= {stem.name: Recording(stem) for stem in stems}
        elif stem := recording_of(path):
            inputs.recordings[stem.name] = Recording(stem)
        elif path.is_file() and path.suffix.lower() == ".json":
            kind, content = _read_json(path)
            getattr(inputs, kind)[name] = content
        elif path.is_file() and path.suffix.lower() in (".csv", ".tsv", ".txt"):
            inputs.ledgers.append(path)
        else:
            raise InputError(
                f"{path} {'is nothing that a report shows' if path.exists() else 'does not exist'}. Give run "
                "logs, searches, recordings, ledgers, or the --json of bench, stability or a score of masks."
            )
    return inputs


def _read_json(path: Path) -> tuple[str, dict[str, Any]]:
    try:
        content = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: it is not JSON ({error.msg}).") from None
    for key, kind in _JSON_KINDS.items():
        if isinstance(content, dict) and key in content:
            return kind, content
    raise InputError(
        f"{path} is not the --json output of bench, stability or a score of masks. For boxes, give the run "
        "log itself, with --labels."
    )
