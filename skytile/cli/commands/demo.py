from pathlib import Path
from typing import Annotated

import typer

from skytile.cli.commands import options


def demo(
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Default: a new folder under demo/.")
    ] = None,
    force: options.Force = False,
) -> None:
    """The whole loop in the simulator: fly, export, run, score."""
    from datetime import datetime

    from skytile.demo import run_demo

    run_demo(out or Path("demo") / datetime.now().strftime("%Y%m%d_%H%M%S"), force)
