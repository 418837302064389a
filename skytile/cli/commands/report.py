from pathlib import Path
from typing import Annotated, Any

import typer

import skytile
from skytile.cli.flags import with_flags
from skytile_study.options import ReportOptions


@with_flags(ReportOptions.declared())
def report(
    inputs: Annotated[
        list[Path],
        typer.Argument(
            metavar="INPUT...",
            help="Runs, searches, recordings, ledgers, and the --json of bench, stability or a mask score.",
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="FILE.html")] = Path("report.html"),
    **given: Any,
) -> None:
    """Write one HTML file that opens offline."""
    from skytile.cli.console import say, status

    with status("Writing the report"):
        titles = skytile.report(inputs, out, **given)
    places = f"{out} and {given['paper_out']}" if "paper_out" in given else out
    say(f"Wrote {places}: {'; '.join(titles)}")
