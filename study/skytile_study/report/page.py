"""Scores the inputs, and lays the sections out on one page."""

from itertools import starmap
from pathlib import Path
from typing import Any

from skytile_edge.declaration import StrPath
from skytile_edge.errors import InputError
from skytile_edge.formats.files import refuse_overwrite, write_atomic
from skytile_edge.formats.output import Output
from skytile_edge.libraries import library
from skytile_ground.search.crops import save_crops
from skytile_ground.search.folder import SearchFolder
from skytile_scoring.boxes.score import align_split
from skytile_scoring.labels import read_labels
from skytile_scoring.labels.metadata import read_metadata
from skytile_scoring.masks.score import score_masks
from skytile_scoring.options import ScoreOptions, SliceOptions, StrPaths, as_paths
from skytile_study.options import ReportOptions
from skytile_study.report import accuracy, arms, latency, sections
from skytile_study.report.inputs import Inputs, read_inputs
from skytile_study.report.maps import images_of, runs_map, search_map
from skytile_study.report.paper import paper_files
from skytile_study.report.parts import Section, render


def report(inputs: StrPaths, out: StrPath, **options: Any) -> list[str]:
    """Write one HTML file, and return its sections' titles. `options` are the command's."""
    asked, path = ReportOptions(**options), Path(out)
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--out is {path}. Give a name that ends in .html.")
    refuse_overwrite(path, asked.force)
    paper = Output(Path(asked.paper_out), "paper") if asked.paper_out else None
    if paper:
        paper.check(paper.earlier(), asked.force)
    given = read_inputs(as_paths(inputs))
    if paper or len(given.searches) < len(as_paths(inputs)):  # a search's map needs no plots
        library("matplotlib")
    scored = _scored(given, asked)
    timed = [timing for name, run in given.runs.items() if (timing := latency.timing_of_run(name, run))]
    try:
        benched = [
            latency.timing_of_bench(*each, whole)
            for each in given.benchmarks.items()
            for whole in (False, True)
        ]
        from_json = [*sections.masks(given.mask_scores), *sections.stability(given.stabilities)]
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        files = ", ".join([*given.benchmarks, *given.mask_scores, *given.stabilities])
        raise InputError(f"One of {files} is not as skytile's --json wrote it ({error!r}).") from None
    parts = [
        *starmap(_of_a_search, given.searches.items()),
        *runs_map({name: run.folder for name, run in given.runs.items()}),
        accuracy.recall(scored),
        *arms.of_ledgers(given.ledgers, asked),
        *latency.latency([*timed, *benched]),
        *from_json,
        latency.cost(timed, {name: run.score for name, run in scored.items()}, asked.slice),
        accuracy.curves(scored),
        accuracy.confusions(scored),
        sections.flights(given.recordings),
        *(run.misses for run in scored.values()),
    ]
    if not (shown := [part for part in parts if part]):
        raise InputError("These inputs hold nothing to show: their runs have no timed frame. Add --labels.")
    if warnings := sections.warnings(given.runs, given.empty_runs):
        shown.insert(0, warnings)
    page = render(asked.title, shown)
    if paper:
        with paper:
            paper.replace(paper_files(shown), asked.force, sync=False)
    write_atomic(path, page)
    return [part.title for part in shown]


def _of_a_search(name: str, path: Path) -> Section:
    joined = SearchFolder(path).saved()
    return search_map(name, joined.findings, save_crops(path, joined, images_of))


def _scored(given: Inputs, asked: ReportOptions) -> dict[str, accuracy.ScoredRun]:
    """A segmenter's score joins those that were given."""
    metadata = read_metadata(asked.occlusion, asked.manifest)
    if not asked.labels:
        return {}
    scored, labels = {}, None
    for name, run in given.runs.items():
        if run.info.task == "segment":
            given.mask_scores[name] = score_masks(run.folder, asked.labels, split=asked.split).to_dict()
        else:
            labels = labels or read_labels(asked.labels)
            aligned = align_split(run, labels, ScoreOptions(**asked.changed(SliceOptions)))
            scored[name] = accuracy.ScoredRun.of(name, aligned, metadata)
    return scored
