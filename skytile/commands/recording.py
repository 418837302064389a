from pathlib import Path
from typing import Annotated

import typer

from skytile.commands import options


def recording(
    path: Annotated[
        Path, typer.Argument(metavar="RECORDING", help="Any file of a recording, or their stem.")
    ],
    json: options.Json = False,
) -> None:
    """Summarise a recording, or one of SOCC-Bench's published flight logs."""
    from capture.recording import Recording
    from capture.summary import summarise
    from skytile.console import show_json
    from skytile.describe_flight import show_summary

    (show_json if json else show_summary)(summarise(Recording(path)))
