"""The `skytile` command: the table of subcommands, and the one place where errors become exit codes."""

import errno
import sys
from typing import Annotated

import typer

from skytile.commands import (
    bench,
    cards,
    compare,
    dataset,
    demo,
    doctor,
    export,
    fly,
    recording,
    report,
    run,
    score,
    sim,
    stability,
    train,
    tune,
)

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
    bench.bench,
    tune.tune,
    score.score,
    compare.compare,
    stability.stability,
    report.report,
    train.train,
    doctor.doctor,
):
    app.command()(command)
app.add_typer(dataset.app, name="dataset")

_DISK_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"skytile {version('skytile')}")
        raise typer.Exit


@app.callback()
def _skytile(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Fast tiled detection of small targets from a UAV."""


def _explain(error: Exception) -> tuple[str, int] | None:
    """The message and exit code for an error that is not a bug in skytile."""
    from edge.errors import SkytileError

    if isinstance(error, SkytileError):
        return str(error), error.exit_code
    if isinstance(error, OSError):
        where = f"{error.filename}: " if error.filename else ""
        if error.errno in _DISK_FAULTS:
            return f"{where}the disk is full ({error.strerror}). Free some space, or write elsewhere.", 1
        return f"{where}{error.strerror or error}.", 1 if error.errno == errno.EIO else 2
    if isinstance(error, ImportError):
        return f"A library did not load ({error}). `skytile doctor` gives the line that mends it.", 2
    return None


def main(arguments: list[str] | None = None) -> None:
    try:
        app(arguments, prog_name="skytile")
    except Exception as error:
        explained = _explain(error)
        if explained is None:
            raise
        print(f"error: {explained[0]}", file=sys.stderr)
        sys.exit(explained[1])
