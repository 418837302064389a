"""`fly`: joins a card, an aircraft or the simulator, a detector and the simulator's labels."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from skytile.calibration import saved_gains
from skytile.cli.cockpit import cockpit, has_keyboard
from skytile.cli.console import warn
from skytile.cli.show.flight import show_briefing
from skytile.loading import load_detector
from skytile_capture.control.flight import Mission
from skytile_capture.control.mission import LABELS, TRUTH, FlightResult, fly_mission, load_plan, new_stem
from skytile_capture.processes import system
from skytile_capture.processes.clock import Clock
from skytile_capture.processes.watchers import scheduler_for
from skytile_capture.recording.reader import Recording
from skytile_capture.recording.writer import part
from skytile_capture.sim import scene
from skytile_capture.sim.faults import Faults
from skytile_capture.sim.server import World
from skytile_capture.sim.truth import true_boxes
from skytile_capture.tello.endpoint import LOOPBACK, TELLO_HOST, Endpoint
from skytile_edge.errors import InputError
from skytile_edge.tiling.plan import format_size
from skytile_scoring.boxes.exports import write_coco_labels


def fly(
    card: str | os.PathLike[str],
    out: str | os.PathLike[str] = "flights",
    *,
    sim: bool = False,
    host: str | None = None,
    port: int | None = None,
    state_port: int | None = None,
    video_port: int | None = None,
    settings: Mapping[str, Any] | None = None,
    gains: str | os.PathLike[str] | None = None,
    prefix: str = "",
    detect: str | os.PathLike[str] | None = None,
    conf: float = 0.25,
    tiles: str | None = None,
    deadline_ms: float | None = None,
    target_cm: float | None = None,
    window: bool = False,
    yes: bool = False,
    faults: Iterable[str] = (),
    time_scale: float = 1.0,
    quiet: bool = False,
) -> FlightResult:
    """Fly a card and record it. The arguments are the command's options; `settings` is `--set`.

    Call it from the main thread, since it takes over Ctrl-C. With neither `sim` nor `host`, it flies the
    real Tello whose Wi-Fi this machine has joined.
    """
    faults = tuple(faults)
    Faults(faults)
    if sim and host is not None:
        raise InputError("Give --sim or --host, not both.")
    host = LOOPBACK if sim or host == "localhost" else TELLO_HOST if host is None else host
    endpoint, clock = (
        Endpoint.with_defaults(host, (port, state_port, video_port), any_free=sim),
        Clock(time_scale),
    )
    if faults and not sim:
        raise InputError("--fault is for the simulator. Add --sim, or give it to `skytile sim`.")
    if time_scale != 1 and not endpoint.is_loopback:
        raise InputError("--time-scale is for the simulator. Leave it out.")
    plan = load_plan(
        Path(card), settings, Path(gains) if gains else None if endpoint.is_loopback else saved_gains()
    )
    is_attended = has_keyboard() and not quiet
    if not (is_attended or yes or sim):
        raise InputError(
            "There is no terminal to confirm the takeoff and to stop the flight. Add --yes to fly unattended."
        )
    if window and not system.has_display():
        raise InputError("--window needs a screen, and there is none. Leave it out.")
    options = {"conf": conf, "tiles": tiles, "deadline_ms": deadline_ms, "target_cm": target_cm}
    bundle = None
    if detect:
        with load_detector(detect, conf=conf, tiles=tiles, frame=format_size(scene.FRAME_SIZE)) as detector:
            bundle, scheduler = detector.bundle, scheduler_for(detector, deadline_ms, target_cm)
            for note in scheduler.notes if scheduler and not quiet else ():
                warn(note)
    elif (deadline_ms, target_cm) != (None, None):
        raise InputError("--deadline-ms and --target-cm are for the live detector. Add --detect BUNDLE.")

    stem, setup = new_stem(Path(out), prefix, plan), plan.card.setup
    world = World(
        faults,
        setup.targets,
        setup.target_cm,
        plan.card.occluder,
        occluder_placed=False,
        truth=part(stem, TRUTH),
    )
    mission = Mission(
        plan,
        endpoint,
        Clock(clock.scale),  # the recording's zero, now that any export is done
        stem,
        confirms_takeoff=not (yes or sim),
        confirms_waits=is_attended and not yes,
        world=world if sim else None,
        bundle=bundle.folder.absolute() if bundle else None,
        detector_options=options,
        window=window,
    )
    if not quiet:
        show_briefing(plan, stderr=True)
    with cockpit(quiet) as operator:
        result = fly_mission(mission, operator)
    if sim:
        write_labels(Recording(stem), part(stem, TRUTH))
    return result


def write_labels(recording: Recording, truth: Path) -> None:
    """The simulator's true boxes, as COCO labels beside the recording."""
    frames = (
        (name, [[*box[:4], 1.0, box.class_id] for box in boxes])
        for name, boxes in true_boxes(recording, truth)
    )
    write_coco_labels(part(recording.stem, LABELS), frames, scene.FRAME_SIZE, scene.CLASSES)
