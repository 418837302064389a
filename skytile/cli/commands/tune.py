from pathlib import Path
from typing import Annotated, Any

import typer

from skytile.cli.commands import options
from skytile.cli.flags import with_flags
from skytile_export.options import ModelFacts


@with_flags(ModelFacts.declared())
def tune(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A .pt, a .onnx or a transformers folder.")],
    frames: Annotated[str, typer.Argument(metavar="SOURCE", help="Images or a video; 100 frames or more.")],
    out: Annotated[Path, typer.Option(metavar="BUNDLE", help="The folder to write.")],
    budget_ms: Annotated[float | None, typer.Option(metavar="MS", help="The most that p90 may be.")] = None,
    fps: Annotated[float | None, typer.Option(help="The same budget, as frames a second.")] = None,
    labels: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Default: the model's own confident boxes.")
    ] = None,
    calib: Annotated[
        str | None, typer.Option(metavar="SOURCE", help="Frames to calibrate on. Default: some of SOURCE.")
    ] = None,
    force: options.Force = False,
    json: options.Json = False,
    **facts: Any,
) -> None:
    """Find the bundle that sees most small targets within a time budget, on this device."""
    from skytile.cli.console import say, show_json, status, warn
    from skytile.cli.show.tuning import show_tuning
    from skytile_edge.errors import InputError, NotInstalledError
    from skytile_edge.formats.bundle import TUNING
    from skytile_export.tune import search
    from skytile_study.report.tuning import plot_tuning

    if (budget_ms is None) == (fps is None):
        raise InputError("Give the budget, as --budget-ms or as --fps.")
    if fps is not None and not 0 < fps < 1e6:
        raise InputError(f"--fps is {fps:g}. Give a rate above 0, such as 10.")
    with status("Tuning") as report:
        result = search.tune(
            model,
            frames,
            out,
            budget_ms=1000 / fps if fps else budget_ms or 0,
            labels=labels,
            calib=calib,
            force=force,
            report=report,
            **facts,
        )
    for note in result.notes:
        warn(note)
    if json:
        show_json(result.model_dump())
    else:
        show_tuning(result)
    try:
        plot_tuning(result, out)
    except NotInstalledError as error:
        warn(f"No plot was drawn: {error}")
    say(f"Wrote {out}; every trial is in its {TUNING}", stderr=json)
