from pathlib import Path
from typing import Annotated, Any

import typer

from skytile.cli.flags import Json, with_flags
from skytile_scoring.options import VerdictOptions


@with_flags(VerdictOptions.declared())
def compare(
    inputs: Annotated[
        list[Path], typer.Argument(metavar="LEDGER... | RUN_A RUN_B", help="Ledgers, or two run logs.")
    ],
    arm: Annotated[str | None, typer.Option(help="A tag without its seed. Default: every arm.")] = None,
    baseline: Annotated[str | None, typer.Option(metavar="ARM", help="The arm to compare with.")] = None,
    labels: Annotated[Path | None, typer.Option(metavar="PATH", help="For two run logs: labels.")] = None,
    json: Json = False,
    **given: Any,
) -> None:
    """Give the paired difference in recall, its interval and the verdict."""
    from dataclasses import asdict

    from skytile.cli.console import show_json, warn
    from skytile.cli.show.comparison import show_arms, show_runs
    from skytile_edge.errors import InputError
    from skytile_edge.phrases import some
    from skytile_scoring.compare.arms import compare_arms, read_arms
    from skytile_scoring.compare.runs import compare_runs

    if any(path.is_dir() for path in inputs):
        if len(inputs) != 2 or arm or baseline or "runs" in given:
            raise InputError(
                "Give two run logs, or else ledgers. --arm, --baseline and --runs are for ledgers."
            )
        result = compare_runs(inputs[0], inputs[1], labels, **given)
        warn(*result.warnings)
        if json:
            show_json(asdict(result))
        else:
            show_runs(result)
        return
    if labels:
        raise InputError("--labels is for two run logs. A ledger holds its counts already.")
    if baseline is None:
        arms = (name for path in inputs for name in read_arms(path))
        raise InputError(f"Name the arm to compare with, as --baseline. The arms are: {some(arms, 20)}.")
    results = compare_arms(inputs, baseline, arm, **given)
    if json:
        show_json(asdict(results[0]) if arm else {"comparisons": list(map(asdict, results))})
    else:
        show_arms(results)
