from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer

from skytile.cli.flags import Json


def _show_example(wanted: bool) -> None:
    if wanted:
        print((files("skytile_study.runner") / "example.yaml").read_text("utf-8"), end="")
        raise typer.Exit


def study(
    plan: Annotated[Path, typer.Argument(metavar="PLAN.yaml", help="The data, the arms and the seeds.")],
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="The study's folder.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check the plan, and list the work.")] = False,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="ARM:SEED", help="Run this cell, or this arm, alone. Repeatable."),
    ] = None,
    example: Annotated[
        bool,
        typer.Option("--example", callback=_show_example, is_eager=True, help="Print SOCC-Bench's plan."),
    ] = False,
    json: Json = False,
) -> None:
    """Train, export, run, score and time every arm of a plan. Run it again to go on."""
    from skytile import studying
    from skytile.cli.console import say, show_json, warn
    from skytile.cli.show.study import show_study, show_work
    from skytile_edge.errors import SkytileError
    from skytile_edge.phrases import some
    from skytile_study.runner.schedule import is_chosen

    result = studying.study(plan, out, dry_run=dry_run, only=only or (), report=lambda text: say(text, True))
    if json:
        show_json(result.to_dict())
    elif dry_run:
        show_work(result)
    else:
        show_study(result)
        say(f"In {out}: {', '.join(result.written)}")
    if dry_run:
        return
    warn(*result.warnings)
    if failed := [cell for cell in result.failed if is_chosen(cell.arm, cell.seed, only or ())]:
        by_error = {cell.error: cell for cell in failed}
        errors = "".join(f"\n  {cell.name}: {cell.error}" for cell in by_error.values())
        raise SkytileError(
            f"{some(cell.name for cell in failed)} failed. Mend the cause, and give the same command.{errors}"
        )
