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

    from skytile.cli.console import progress, say, show_table
    from skytile.demo import run_demo

    result = run_demo(out or Path("demo") / datetime.now().strftime("%Y%m%d_%H%M%S"), force, say, progress)
    scores = result.scores.values()
    rows: list[list[object]] = [
        [
            f"recall, {name.removeprefix('size:')} px",
            row.n,
            *(f"{each.slices[name].recall:.2f}" for each in scores),
        ]
        for name, row in next(iter(scores)).slices.items()
        if name.startswith("size:") and row.n
    ]
    rows.append(["precision", "", *(f"{each.precision or 0:.2f}" for each in scores)])
    rows.append(["ms a frame, here", "", *(f"{ms:.1f}" for ms in result.p50_ms.values())])
    say("")
    show_table(["simulated", "targets", *result.scores], rows)
    say("\nThese figures are simulated. Its targets are easy, so they say nothing of recall in real scenes.")
    say(f"Picture: {result.picture}")
