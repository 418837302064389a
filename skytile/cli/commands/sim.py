from pathlib import Path
from typing import Annotated

import typer

from skytile.cli.commands import options


def sim(
    port: options.Port = None,
    state_port: options.StatePort = None,
    video_port: options.VideoPort = None,
    faults: options.Faults = None,
    moving: options.Moving = False,
    targets: Annotated[int, typer.Option(metavar="N", min=0, max=9, help="Vehicles in the scene.")] = 3,
    target_cm: Annotated[
        int, typer.Option(metavar="CM", min=50, max=5000, help="How far ahead they stand.")
    ] = 300,
    occluder: Annotated[
        int | None,
        typer.Option(metavar="PCT", min=5, max=100, help="A strip that hides this much of the first."),
    ] = None,
    battery: Annotated[
        int, typer.Option(metavar="PCT", min=0, max=100, help="The charge at the start.")
    ] = 100,
    auto_land: Annotated[bool, typer.Option(help="Land after 15 s with no command, as a Tello does.")] = True,
    truth: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write each frame's true pose and boxes.")
    ] = None,
    scene: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Only write frames with true masks, depth and poses.")
    ] = None,
    survey: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Only write a search flight: video, .tlog, true places."),
    ] = None,
    live: Annotated[
        bool, typer.Option("--live", help="With --survey: play it, with MAVLink to --port (14550).")
    ] = False,
    time_scale: options.TimeScale = 1.0,
    force: options.Force = False,
) -> None:
    """Be a Tello on 127.0.0.1, until Ctrl-C; or fly a survey."""
    import queue

    from skytile.cli.console import progress, say
    from skytile_capture.processes.clock import Clock
    from skytile_capture.processes.system import stop_signals_go_to
    from skytile_capture.sim.server import Simulator, World
    from skytile_capture.tello.endpoint import LOOPBACK, Endpoint
    from skytile_edge.errors import InputError
    from skytile_edge.formats.files import refuse_overwrite
    from skytile_flightcards.occluder import Occluder

    if survey:
        from skytile.cli import surveying

        if faults and not live:
            raise InputError("A survey's faults are those of its live link. Add --live.")
        surveying.survey(survey, live, (port, video_port), faults or (), force)
        return
    if live:
        raise InputError("--live plays a survey. Add --survey DIR.")
    if scene:
        from skytile_study.dataset.simulated_scene import FRAMES, write_scene

        with progress("Rendering", FRAMES) as advance:
            write_scene(scene, force, advance)
        say(f"Wrote a simulated scene. Try: skytile stability {scene / 'masks'} --scene {scene}")
        return
    if truth:
        refuse_overwrite(truth, force)
    endpoint = Endpoint.with_defaults(LOOPBACK, (port, state_port, video_port))
    strip = Occluder(percent=occluder) if occluder else None
    world = World(
        tuple(faults or ()),
        targets,
        target_cm,
        strip,
        auto_land=auto_land,
        battery_pct=battery,
        truth=truth,
        moving=moving,
    )
    lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()

    def heard(t: float, command: str) -> None:
        if not command.startswith("rc "):
            lines.put(f"{t:8.2f} s  {command!r}")

    with (
        stop_signals_go_to(lambda name: lines.put(None)),
        Simulator(endpoint, Clock(time_scale), world, heard),
    ):
        say(
            f"A simulated Tello is at {LOOPBACK}:{endpoint.port}. "
            f"State goes to {endpoint.state_port}, and video to {endpoint.video_port}."
        )
        for line in iter(lines.get, None):
            say(line)
