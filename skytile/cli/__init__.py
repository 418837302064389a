"""The `skytile` command: the table of subcommands, and the one place where errors become exit codes."""

import sys
from typing import Annotated

import typer

from skytile.cli.commands import (
    bench,
    cards,
    compare,
    dataset,
    demo,
    doctor,
    export,
    fly,
    objects,
    recording,
    report,
    run,
    score,
    sim,
    stability,
    study,
    train,
    tune,
    view,
)
from skytile.cli.flags import GroupedCommand
from skytile.cli.warnings import printing_warnings
from skytile_edge.errors import explain

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    demo.demo,
    cards.cards,
    fly.fly,
    sim.sim,
    recording.recording,
    export.export,
    run.run,
    view.view,
    objects.objects,
    bench.bench,
    tune.tune,
    score.score,
    compare.compare,
    stability.stability,
    report.report,
    train.train,
    study.study,
    doctor.doctor,
):
    app.command(cls=GroupedCommand)(command)
app.add_typer(dataset.app, name="dataset")


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"skytile {version('skytile')}")
        raise typer.Exit


@app.callback()
def _skytile(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Fast tiled detection of small targets from a UAV."""
    context.with_resource(printing_warnings())


def main(arguments: list[str] | None = None) -> None:
    try:
        app(arguments, prog_name="skytile")
    except Exception as error:
        explained = explain(error)
        if explained is None:
            raise
        from skytile.terminal.screen import printable

        print(f"error: {printable(explained[0])}", file=sys.stderr)
        sys.exit(explained[1])
