from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from skytile.cli.flags import with_flags
from skytile_viewer.options import ViewOptions


@with_flags(ViewOptions.declared())
def view(
    run: Annotated[
        Path, Argument(metavar="RUN", help="A run log or a search, finished or still being written.")
    ],
    **given: Any,
) -> None:
    """Look through a run in a browser, and review its objects. It serves until Ctrl-C."""
    from skytile import viewing
    from skytile.cli.serving import serve_until_stopped

    with viewing.view(run, **given) as viewer:
        serve_until_stopped(viewer.urls)
