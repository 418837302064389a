"""Scores the inputs, and lays the sections out on one page."""

from importlib.metadata import version
from pathlib import Path

from skytile_edge.errors import InputError
from skytile_edge.formats.files import StrPath, refuse_overwrite, write_atomic
from skytile_edge.libraries import library
from skytile_scoring.boxes.alignment import align
from skytile_scoring.boxes.score import in_split, score_aligned
from skytile_scoring.compare.arms import PRIMARY
from skytile_scoring.labels import read_labels
from skytile_scoring.labels.metadata import StrPaths, as_paths, read_metadata
from skytile_scoring.masks.score import score_masks
from skytile_study.report import sections
from skytile_study.report.inputs import read_inputs
from skytile_study.report.maps import map_section
from skytile_study.report.misses import missed_targets

_TEMPLATE = Path(__file__).with_name("page.html")


def write_report(
    inputs: StrPaths,
    out: StrPath,
    *,
    labels: StrPath | None = None,
    split: str | None = None,
    occlusion: StrPaths = (),
    manifest: StrPaths = (),
    baseline: str | None = None,
    slice: str = PRIMARY,
    runs: StrPath | None = None,
    title: str = "skytile report",
    force: bool = False,
) -> list[str]:
    """Write one HTML file, and return its sections' titles. The arguments are the command's options."""
    path, jinja = Path(out), library("jinja2")
    library("matplotlib")
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--out is {path}. Give a name that ends in .html.")
    refuse_overwrite(path, force)
    given, metadata = read_inputs(as_paths(inputs)), read_metadata(occlusion, manifest)
    scores, misses, label_set = {}, [], None
    for name, run in given.runs.items() if labels else ():
        assert labels
        if run.info.task == "segment":
            given.mask_scores[name] = score_masks(run.folder, labels, split=split).to_dict()
            continue
        label_set = label_set or read_labels(labels)
        aligned = align(in_split(run, label_set, split, None), label_set)
        scores[name] = score_aligned(aligned, metadata)
        misses.append(missed_targets(name, aligned))
    try:
        from_json = [
            sections.latency(given.runs, given.benchmarks),
            *sections.masks(given.mask_scores),
            *sections.stability(given.stabilities),
        ]
    except (KeyError, TypeError, AttributeError) as error:
        files = ", ".join([*given.benchmarks, *given.mask_scores, *given.stabilities])
        raise InputError(f"One of {files} is not as skytile's --json wrote it ({error!r}).") from None
    parts = [
        *(map_section(name, run) for name, run in given.runs.items()),
        sections.recall(scores),
        sections.ledger(given.ledgers, baseline, slice, Path(runs) if runs else None),
        *from_json,
        sections.cost(given.runs, scores, slice),
        sections.flights(given.recordings),
        *misses,
    ]
    shown = [part for part in parts if part]
    if not shown:
        raise InputError("These inputs hold nothing to show: their runs have no timed frame. Add --labels.")
    template = jinja.Environment(autoescape=True, trim_blocks=True).from_string(_TEMPLATE.read_text("utf-8"))
    path.parent.mkdir(parents=True, exist_ok=True)
    page = template.render(title=title, sections=shown, version=version("skytile"))
    write_atomic(path, page.encode(errors="replace"))
    return [part.title for part in shown]
