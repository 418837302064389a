from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from skytile.cli.flags import Json, with_flags
from skytile_ground.options import ObjectsOptions


@with_flags(ObjectsOptions.declared())
def objects(
    runs: Annotated[
        list[Path], Argument(metavar="RUN...", help="A run log; several, for one map; or a search.")
    ],
    as_json: Json = False,
    **given: Any,
) -> None:
    """Count a run's objects, put each one on a map, and save its best view."""
    from skytile import counting
    from skytile.cli.console import show_json, status, warn
    from skytile.cli.show.objects import show_objects

    with status("Counting"):
        found = counting.objects(runs, **given)
    warn(*found.warnings)
    if as_json:
        show_json(found.to_dict())
    else:
        show_objects(found)
