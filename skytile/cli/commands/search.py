from pathlib import Path
from typing import Annotated, Any

import typer

from skytile.cli.flags import Json, with_flags
from skytile_ground.options import SearchOptions


@with_flags(SearchOptions.declared())
def search(
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="The search's folder. Give it again to add to it.")
    ],
    cards: Annotated[
        list[Path] | None,
        typer.Argument(metavar="CARD...", help="A drone's card, or any folder of photos and videos."),
    ] = None,
    as_json: Json = False,
    **given: Any,
) -> None:
    """Search a drone's card, and write the finds for a map or a handheld GPS. It needs no model."""
    from skytile.cli.searching import search_at_terminal

    search_at_terminal(cards or [], out, SearchOptions(**given), as_json)
