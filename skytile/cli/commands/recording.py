from pathlib import Path
from typing import Annotated

import typer

from skytile.cli.flags import Json


def recording(
    path: Annotated[
        Path, typer.Argument(metavar="RECORDING", help="Any file of a recording, or their stem.")
    ],
    json: Json = False,
) -> None:
    """Summarise a recording, or one of SOCC-Bench's published flight logs."""
    from skytile.cli.console import show_json
    from skytile.cli.show.flight import show_summary
    from skytile_capture.recording.reader import Recording
    from skytile_capture.recording.summary import summarise

    (show_json if json else show_summary)(summarise(Recording(path)))
