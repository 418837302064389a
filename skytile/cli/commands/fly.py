from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from skytile.cli.flags import with_flags
from skytile_capture.options import LIVE_OPTIONS, FlightOptions
from skytile_edge.errors import SkytileError
from skytile_ground.options import RunOptions

_LIVE = {
    name: replace(each, heading="With --detect", everyday=False)
    for name, each in RunOptions.pick(*LIVE_OPTIONS).items()
}


@with_flags(FlightOptions.declared(), _LIVE)
def fly(
    card: Annotated[str, typer.Argument(metavar="CARD", help="A shipped card's name, or a YAML file.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the recording.")] = Path("flights"),
    **given: Any,
) -> None:
    """Fly a card and record it. It lands whatever goes wrong."""
    from skytile import flying
    from skytile.cli.console import ask_line, say
    from skytile.cli.show.flight import show_summary
    from skytile_capture.control.calibration import finish_calibration
    from skytile_capture.control.watchers import COMPLETE
    from skytile_capture.recording.reader import Recording
    from skytile_capture.recording.summary import summarise

    result = flying.fly(card, out, **given)
    try:
        show_summary(summarise(Recording(result.recording)) | {"reason": None})
        say(f"Recording: {result.recording}.*" + (f"\nRun log: {result.run}" if result.run else ""))
    finally:  # whatever became of the files, this must be said
        if not result.landed:
            raise SkytileError(
                f"landing unconfirmed. Go and look at the aircraft. The flight ended because {result.reason}."
            )
    if result.reason == COMPLETE and result.lost_video:
        raise SkytileError(
            "The video stopped before the card's end, and is missing from there. The aircraft is down."
        )
    if not result.completed:
        raise SkytileError(f"The flight ended early because {result.reason}. The aircraft is down.")
    say(f"It ended because {result.reason}. The aircraft is down.")
    if result.measured_gains:
        gains, places = finish_calibration(result, None if given.get("yes") else ask_line)
        say(f"{gains}Saved in {' and '.join(map(str, places))}")
