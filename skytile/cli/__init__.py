"""The `skytile` command: the table of subcommands, and the one place where errors become exit codes."""

import sys
from importlib import import_module
from typing import Annotated

import typer

from skytile.cli.commands import dataset
from skytile.cli.flags import GroupedCommand
from skytile.cli.warnings import printing_warnings
from skytile_edge.errors import explain

_COMMANDS = (
    *("search", "demo", "cards", "fly", "sim", "recording"),
    *("export", "run", "view", "objects", "learn", "bench", "tune"),
    *("score", "compare", "stability", "report", "train", "study", "doctor"),
)
"""In the order of `--help`. Each is a function in the module of its name."""

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for name in _COMMANDS:
    app.command(cls=GroupedCommand)(getattr(import_module(f"skytile.cli.commands.{name}"), name))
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
