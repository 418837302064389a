from pathlib import Path
from typing import Annotated

import typer

from skytile.cli.commands import options


def report(
    inputs: Annotated[
        list[Path],
        typer.Argument(
            metavar="INPUT...",
            help="Run logs, recordings, ledgers, and the --json output of bench, stability or a mask score.",
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="FILE.html")] = Path("report.html"),
    labels: Annotated[Path | None, typer.Option(metavar="PATH", help="To score the run logs.")] = None,
    split: options.Split = None,
    occlusion: options.Occlusion = None,
    manifest: options.Manifests = None,
    baseline: Annotated[
        str | None, typer.Option(metavar="ARM", help="Default: the shortest name with `baseline` in it.")
    ] = None,
    slice_name: options.Slice = "size:<12",
    runs: options.RunStatus = None,
    title: Annotated[str, typer.Option(metavar="TEXT")] = "skytile report",
    paper_out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also write each table and plot, for a paper.")
    ] = None,
    force: options.Force = False,
) -> None:
    """Write one HTML file that opens offline."""
    from skytile.cli.console import say, status
    from skytile_study.report.page import write_report

    with status("Writing the report"):
        titles = write_report(
            inputs,
            out,
            labels=labels,
            split=split,
            occlusion=occlusion or (),
            manifest=manifest or (),
            baseline=baseline,
            slice=slice_name,
            runs=runs,
            title=title,
            paper_out=paper_out,
            force=force,
        )
    say(f"Wrote {out}{f' and {paper_out}' * bool(paper_out)}: {'; '.join(titles)}")
