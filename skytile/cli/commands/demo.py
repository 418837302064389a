from pathlib import Path
from typing import Annotated

import typer

from skytile.cli.flags import Force


def demo(
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Default: a new folder under demo/.")
    ] = None,
    force: Force = False,
) -> None:
    """In the simulator: find specks by the whole frame, by tiles and by zoom, and then search a card."""
    from datetime import datetime

    from skytile.cli.console import progress, say
    from skytile.cli.show.demo import show_survey, show_ways
    from skytile.demo import Demo

    with Demo(out or Path("demo") / datetime.now().strftime("%Y%m%d_%H%M%S"), force, say, progress) as steps:
        show_ways(steps.specks(), steps.picture)
        show_survey(steps.survey())
