"""`fly`: joins a card, an aircraft or the simulator, a pipeline and the simulator's labels."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from skytile.loading import load_detector
from skytile.running import build_pipeline
from skytile.viewing import reserve
from skytile_capture.control.flight import Unattended
from skytile_capture.control.heat import HeatLimits
from skytile_capture.control.mission import LABELS, TRUTH, FlightResult, fly_mission
from skytile_capture.control.request import FlightRequest
from skytile_capture.processes.system import has_keyboard
from skytile_capture.processes.watchers import LiveDetection
from skytile_capture.recording.reader import Recording
from skytile_capture.recording.writer import part
from skytile_capture.sim import scene
from skytile_capture.sim.truth import true_boxes
from skytile_edge.declaration import StrPath, flag
from skytile_edge.errors import InputError
from skytile_edge.planning.choice import planner_for
from skytile_edge.sizes import format_size
from skytile_flightcards.camera import FRAME_SIZE
from skytile_ground.run_options import RunOptions
from skytile_scoring.boxes.exports import write_coco_labels


def fly(
    card: StrPath,
    out: StrPath = "flights",
    *,
    sim: bool = False,
    host: str | None = None,
    port: int | None = None,
    state_port: int | None = None,
    video_port: int | None = None,
    settings: Mapping[str, Any] | None = None,
    gains: StrPath | None = None,
    room_cm: float | None = None,
    prefix: str = "",
    detect: StrPath | None = None,
    conf: float | None = RunOptions.conf,
    tiles: str | None = None,
    deadline_ms: float | None = None,
    target_cm: float | None = None,
    track: bool = False,
    serve: str | int | None = None,
    window: bool = False,
    yes: bool = False,
    faults: Iterable[str] = (),
    moving: bool = False,
    time_scale: float = 1.0,
    max_takeoff_c: int = HeatLimits.takeoff_c,
    max_flight_c: int = HeatLimits.landing_c,
    quiet: bool = False,
) -> FlightResult:
    """Fly a card and record it. The arguments are the command's options; `settings` is `--set`.

    Call it from the main thread, since it takes over Ctrl-C. With neither `sim` nor `host`, it flies the
    real Tello whose Wi-Fi this machine has joined. Unless it is `quiet`, the terminal is its cockpit.
    """
    request = FlightRequest(
        card=Path(card),
        sim=sim,
        host=host,
        ports=(port, state_port, video_port),
        settings=settings,
        gains=Path(gains) if gains else None,
        room_cm=room_cm,
        window=window,
        yes=yes,
        faults=tuple(faults),
        moving=moving,
        time_scale=time_scale,
        heat=HeatLimits(max_takeoff_c, max_flight_c),
        is_attended=has_keyboard() and not quiet,
    )
    options = RunOptions(
        conf=conf, tiles=tiles, deadline_ms=deadline_ms, target_cm=target_cm, track=track, serve=serve
    )
    detection, notes = _live_detection(detect, options)
    mission = request.mission(Path(out), prefix, detection)
    if quiet:
        result = fly_mission(mission, Unattended())
    else:
        from skytile.cli.cockpit import cockpit

        with cockpit(mission.plan, notes) as operator:
            result = fly_mission(mission, operator)
    if sim:
        _write_labels(Recording(mission.stem))
    return result


def _live_detection(model: StrPath | None, options: RunOptions) -> tuple[LiveDetection | None, list[str]]:
    """The model is opened here first, so that a mistake or a slow export comes before anything is sent."""
    if not model:
        for name in ("deadline_ms", "target_cm", "track", "serve"):
            if getattr(options, name) is not getattr(RunOptions, name):
                raise InputError(f"{flag(name)} is for the live detector. Add --detect BUNDLE.")
        return None, []
    notes: list[str] = []
    if options.serve is not None:
        options = replace(options, serve=reserve(options.serve))
        notes += [f"Live page: {url}" for url in options.serve.urls]
    with load_detector(model, options, format_size(FRAME_SIZE)) as detector:
        notes += planner_for(detector, options).warnings
        return LiveDetection(partial(build_pipeline, detector.bundle.folder.absolute()), options), notes


def _write_labels(recording: Recording) -> None:
    """The simulator's true boxes, as COCO labels beside the recording."""
    frames = (
        (name, [[*box[:4], 1.0, box.class_id, box.track_id] for box in boxes])
        for name, boxes in true_boxes(recording, part(recording.stem, TRUTH))
    )
    write_coco_labels(part(recording.stem, LABELS), frames, FRAME_SIZE, scene.CLASSES)
