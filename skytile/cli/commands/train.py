from pathlib import Path
from typing import Annotated, Any

import typer

from skytile.cli.flags import with_flags
from skytile_study.training.recipe import TrainOptions, best_of


@with_flags(TrainOptions.declared())
def train(
    data: Annotated[Path, typer.Argument(metavar="DATA.yaml", help="As `dataset split` writes it.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the runs and RUN_STATUS.csv.")],
    **given: Any,
) -> None:
    """Train an arm on three seeds. Run it again to go on after a stop."""
    from skytile.cli.console import say
    from skytile_edge.errors import SkytileError
    from skytile_study.training import driver

    statuses = driver.train(data, out, **given)
    for name, status in statuses.items():
        model = f", {out / name / best_of(out / name)}" if status == driver.COMPLETED else ""
        say(f"{name}: {status}{model}")
    if set(statuses.values()) != {driver.COMPLETED}:
        raise SkytileError("Not every run completed. Mend the cause, and give the same command to go on.")
