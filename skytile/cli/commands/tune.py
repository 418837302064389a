from pathlib import Path
from typing import Annotated, Any

import typer

from skytile.cli.flags import Json, with_flags
from skytile_export.options import TuneOptions


@with_flags(TuneOptions.declared())
def tune(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A .pt, a .onnx or a transformers folder.")],
    frames: Annotated[str, typer.Argument(metavar="SOURCE", help="Images or a video; 100 frames or more.")],
    out: Annotated[Path, typer.Option(metavar="BUNDLE", help="The folder to write.")],
    json: Json = False,
    **given: Any,
) -> None:
    """Find the bundle that sees most small targets within a time budget, on this device."""
    from skytile.cli.console import say, show_json, status, warn
    from skytile.cli.show.tuning import show_tuning
    from skytile_edge.errors import NotInstalledError
    from skytile_edge.formats.bundle import TUNING
    from skytile_export.tune import search
    from skytile_study.report.tuning import plot_tuning

    with status("Tuning") as report:
        result = search.tune(model, frames, out, report=report, **given)
    warn(*result.notes)
    if json:
        show_json(result.model_dump())
    else:
        show_tuning(result)
    try:
        plot_tuning(result, out)
    except NotInstalledError as error:
        warn(f"No plot was drawn: {error}")
    say(f"Wrote {out}; every trial is in its {TUNING}", stderr=json)
