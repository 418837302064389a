"""`sim --survey` at the terminal."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from skytile.cli.console import progress, say
from skytile.demo import MODEL
from skytile_capture.processes.system import stop_signals_go_to
from skytile_capture.sim import lawnmower, rehearsal
from skytile_capture.tello.endpoint import LOOPBACK


def write(folder: Path, force: bool) -> None:
    with progress("Rendering", lawnmower.FRAMES) as advance:
        rehearsal.write_survey(folder, MODEL, force, advance)
    say(f"Wrote a simulated survey. Its targets' true positions are in {folder / rehearsal.TARGETS}.")


def suggest(folder: Path, source: Path | str, pose: Path | str, *more: str) -> None:
    words = (
        folder / rehearsal.DETECTOR,
        source,
        "--pose",
        pose,
        *("--tiles", "1x1"),  # the vehicles are large enough, and a laptop then keeps up
        "--fov-deg",
        f"{lawnmower.FOV_DEG:.1f}",
        *more,
    )
    say(f"Try: skytile run {shlex.join(map(str, (*words, '--out', folder / 'run')))}")


def play(folder: Path, port: int | None, video_port: int | None, faults: Sequence[str]) -> None:
    port = port or rehearsal.MAVLINK_PORT
    flight = rehearsal.Rehearsal(
        folder, port, video_port or rehearsal.VIDEO_PORT, faults, lambda text: say(f"Status text: {text}")
    )
    say(f"The aircraft hovers until its video is opened. Then it flies for {lawnmower.DURATION_S:.0f} s.")
    suggest(folder, flight.video_address, f"udpin:{LOOPBACK}:{port}", "--notify")
    with stop_signals_go_to(lambda name: flight.stop.set()):
        flight.play()


def survey(
    folder: Path, is_live: bool, ports: tuple[int | None, int | None], faults: Sequence[str], force: bool
) -> None:
    if force or not is_live or not (folder / rehearsal.VIDEO).exists():
        write(folder, force)
    if is_live:
        play(folder, *ports, faults)
    else:
        suggest(folder, folder / rehearsal.VIDEO, folder / rehearsal.LOG)
