from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from skytile.cli.commands import options
from skytile_capture.control.heat import HeatLimits
from skytile_ground.run_options import RunOptions

if TYPE_CHECKING:
    from skytile_capture.control.mission import FlightResult


def fly(
    card: Annotated[str, typer.Argument(metavar="CARD", help="A shipped card's name, or a YAML file.")],
    sim: Annotated[bool, typer.Option("--sim", help="Start the simulator and fly that.")] = False,
    host: Annotated[
        str | None, typer.Option(metavar="IP", help="The aircraft. Default: a Tello's own Wi-Fi.")
    ] = None,
    port: options.Port = None,
    state_port: options.StatePort = None,
    video_port: options.VideoPort = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the recording.")] = Path("flights"),
    prefix: Annotated[str, typer.Option(metavar="S5_park", help="Starts the recording's name.")] = "",
    settings: options.Settings = None,
    gains: options.Gains = None,
    room_cm: Annotated[
        float | None, typer.Option(metavar="CM", help="The clear ground all round the takeoff point.")
    ] = None,
    detect: Annotated[Path | None, typer.Option(metavar="BUNDLE", help="Detect in the live video.")] = None,
    conf: options.Conf = RunOptions.conf,
    tiles: options.Tiles = None,
    deadline_ms: options.DeadlineMs = None,
    target_cm: options.TargetCm = None,
    window: Annotated[bool, typer.Option("--window", help="Show the video.")] = False,
    yes: Annotated[
        bool, typer.Option("--yes", help="Fly unattended: confirm the takeoff and every wait.")
    ] = False,
    max_takeoff_c: Annotated[
        int, typer.Option(metavar="C", help="Refuse to take off at this temperature.")
    ] = HeatLimits.takeoff_c,
    max_flight_c: Annotated[
        int, typer.Option(metavar="C", help="Land at this temperature.")
    ] = HeatLimits.landing_c,
    faults: options.Faults = None,
    moving: options.Moving = False,
    time_scale: options.TimeScale = 1.0,
    track: options.Track = False,
    serve: options.Serve = None,
) -> None:
    """Fly a card and record it. It lands whatever goes wrong."""
    from skytile import flying
    from skytile.cli.console import say
    from skytile.cli.show.flight import parse_settings, show_summary
    from skytile_capture.processes.watchers import COMPLETE
    from skytile_capture.recording.reader import Recording
    from skytile_capture.recording.summary import summarise
    from skytile_edge.errors import SkytileError

    result = flying.fly(
        card,
        out,
        sim=sim,
        host=host,
        port=port,
        state_port=state_port,
        video_port=video_port,
        settings=parse_settings(settings),
        gains=gains,
        room_cm=room_cm,
        prefix=prefix,
        detect=detect,
        conf=conf,
        tiles=tiles,
        deadline_ms=deadline_ms,
        target_cm=target_cm,
        track=track,
        serve=serve,
        window=window,
        yes=yes,
        faults=faults or (),
        moving=moving,
        time_scale=time_scale,
        max_takeoff_c=max_takeoff_c,
        max_flight_c=max_flight_c,
    )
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
        save_calibration(result, ask=not yes)


def save_calibration(result: "FlightResult", ask: bool) -> None:
    from skytile.cli.console import ask_line, say
    from skytile_capture.control.calibration import finish_calibration

    gains, places = finish_calibration(result, ask_line if ask else None)
    say(f"{gains}Saved in {' and '.join(map(str, places))}")
