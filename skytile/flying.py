"""`fly`: joins a card, an aircraft or the simulator, a pipeline and the simulator's labels."""

from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from skytile.building import build_pipeline
from skytile.loading import load_detector
from skytile.terminal.cockpit import cockpit
from skytile.viewing import reserve
from skytile_capture.control.flight import Operator, fly_mission
from skytile_capture.control.mission import LABELS, TRUTH, FlightResult, Mission, check_request, new_stem
from skytile_capture.control.watchers import LiveDetection
from skytile_capture.options import LIVE_OPTIONS, FlightOptions
from skytile_capture.processes.clock import Clock
from skytile_capture.processes.system import has_keyboard
from skytile_capture.recording.reader import Recording
from skytile_capture.recording.writer import part
from skytile_capture.sim import scene
from skytile_capture.sim.truth import true_boxes
from skytile_edge.declaration import StrPath, flag
from skytile_edge.detectors.detector import Detector
from skytile_edge.errors import InputError
from skytile_edge.planning.choice import planner_for
from skytile_edge.sizes import format_size
from skytile_flightcards.camera import FRAME_SIZE
from skytile_ground.options import RunOptions
from skytile_scoring.boxes.exports import write_coco_labels


def fly(card: StrPath, out: StrPath = "flights", *, quiet: bool = False, **options: Any) -> FlightResult:
    """Fly a card and record it. `options` are the command's; `--set` is `settings`, and `--fault` `faults`.

    Call it from the main thread, since it takes over Ctrl-C. With neither `sim` nor `host`, it flies the
    real Tello whose Wi-Fi this machine has joined. Unless it is `quiet`, the terminal is its cockpit.
    """
    live = RunOptions(**{name: options.pop(name) for name in LIVE_OPTIONS if name in options})
    asked = FlightOptions(**options)
    is_attended = has_keyboard() and not quiet
    plan, endpoint = check_request(Path(card), asked, is_attended)
    detection, notes = _live_detection(asked.detect, live)
    # The recording's name and clock date from here, after any slow export.
    stem = new_stem(Path(out), asked.prefix, plan)
    mission = Mission(asked, plan, endpoint, Clock(asked.time_scale), stem, is_attended, detection)
    with nullcontext(Operator()) if quiet else cockpit(plan, notes) as operator:
        result = fly_mission(mission, operator)
    if asked.sim:
        _write_labels(Recording(stem))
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
        opened = detector.bundle.folder.absolute() if isinstance(detector, Detector) else model
        return LiveDetection(partial(build_pipeline, opened), options), notes


def _write_labels(recording: Recording) -> None:
    """The simulator's true boxes, as COCO labels beside the recording."""
    frames = (
        (name, [[*box[:4], 1.0, box.class_id, box.track_id] for box in boxes])
        for name, boxes in true_boxes(recording, part(recording.stem, TRUTH))
    )
    write_coco_labels(part(recording.stem, LABELS), frames, FRAME_SIZE, scene.CLASSES)
