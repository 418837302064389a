"""`sim` at the terminal."""

import queue
import shlex
from pathlib import Path

from skytile.cli.console import progress, say
from skytile_capture.options import SceneOptions
from skytile_capture.processes.clock import Clock
from skytile_capture.processes.system import stop_signals_go_to
from skytile_capture.sim import lawnmower, rehearsal
from skytile_capture.sim.server import Simulator
from skytile_capture.tello.endpoint import LOOPBACK, Endpoint
from skytile_edge.formats.files import refuse_overwrite


def serve(world: SceneOptions, force: bool) -> None:
    if world.truth:
        refuse_overwrite(Path(world.truth), force)
    endpoint = Endpoint.with_defaults(LOOPBACK, world)
    lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()

    def heard(t: float, command: str) -> None:
        if not command.startswith("rc "):
            lines.put(f"{t:8.2f} s  {command!r}")

    with (
        stop_signals_go_to(lambda name: lines.put(None)),
        Simulator(endpoint, Clock(world.time_scale), world, heard),
    ):
        say(
            f"A simulated Tello is at {LOOPBACK}:{endpoint.port}. "
            f"State goes to {endpoint.state_port}, and video to {endpoint.video_port}."
        )
        for line in iter(lines.get, None):
            say(line)


def write_village(folder: Path, force: bool) -> None:
    from skytile_study.dataset.simulated_scene import FRAMES, write_scene

    with progress("Rendering", FRAMES) as advance:
        write_scene(folder, force, advance)
    say(f"Wrote a simulated scene. Try: skytile stability {folder / 'masks'} --scene {folder}")


def survey(folder: Path, is_live: bool, world: SceneOptions, force: bool) -> None:
    from skytile.demo import MODEL

    if force or not is_live or not (folder / rehearsal.VIDEO).exists():
        with progress("Rendering", lawnmower.FRAMES) as advance:
            rehearsal.write_survey(folder, MODEL, force, advance)
        say(f"Wrote a simulated survey. Its targets' true positions are in {folder / rehearsal.TARGETS}.")
    if not is_live:
        _suggest(folder, folder / rehearsal.VIDEO, folder / rehearsal.LOG)
        return
    port, video_port = world.port or rehearsal.MAVLINK_PORT, world.video_port or rehearsal.VIDEO_PORT
    flight = rehearsal.Rehearsal(
        folder, port, video_port, world.faults, lambda text: say(f"Status text: {text}")
    )
    say(f"The aircraft hovers until its video is opened. Then it flies for {lawnmower.DURATION_S:.0f} s.")
    _suggest(folder, flight.video_address, f"udpin:{LOOPBACK}:{port}", "--notify")
    with stop_signals_go_to(lambda name: flight.stop.set()):
        flight.play()


def _suggest(folder: Path, source: Path | str, pose: Path | str, *more: str) -> None:
    words = [folder / rehearsal.DETECTOR, source, "--pose", pose]
    words += ["--tiles", "1x1"]  # the vehicles are large enough, and a laptop then keeps up
    words += ["--fov-deg", f"{lawnmower.FOV_DEG:.1f}", *more, "--out", folder / "run"]
    say(f"Try: skytile run {shlex.join(map(str, words))}")
