"""What is to be flown, checked before anything is sent; and how it ended."""

import os
import re
import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from datetime import datetime, timezone
from importlib.metadata import version
from pathlib import Path
from typing import Any

import platformdirs

from skytile_capture.control.watchers import COMPLETE, LiveDetection
from skytile_capture.options import FlightOptions
from skytile_capture.processes import system
from skytile_capture.processes.clock import Clock
from skytile_capture.recording.reader import as_input_error
from skytile_capture.sim.faults import Faults
from skytile_capture.tello.endpoint import LOOPBACK, TELLO_HOST, VIDEO_FPS, Endpoint
from skytile_edge.declaration import StrPath
from skytile_edge.errors import InputError
from skytile_edge.formats.spreadsheets import read_flight_log
from skytile_edge.sensors.device import describe_device
from skytile_flightcards.card import read_card
from skytile_flightcards.plan import Plan, cleared, plan_flight
from skytile_flightcards.sticks import Gains

TRUTH = "sim.jsonl"
LABELS = "labels.json"
RUN = "run"


@dataclass(frozen=True)
class Mission:
    options: FlightOptions
    plan: Plan
    endpoint: Endpoint
    clock: Clock
    stem: Path
    """The recording's path, without a suffix."""
    is_attended: bool
    """Somebody is at a keyboard."""
    detection: LiveDetection | None

    @property
    def fps(self) -> float:
        return VIDEO_FPS / self.clock.scale


@dataclass(frozen=True)
class FlightResult:
    """How a flight ended, and where its files are."""

    recording: Path
    run: Path | None
    """The live detector's run log, if there was one."""
    reason: str
    landed: bool
    """False means "landing unconfirmed": go and look."""
    measured_gains: dict[str, float]
    lost_video: bool = False
    """No picture was coming when the flight ended."""
    warnings: tuple[str, ...] = ()

    @property
    def completed(self) -> bool:
        return self.landed and self.reason == COMPLETE and not self.lost_video


def gains_file() -> Path:
    return Path(os.environ.get("SKYTILE_GAINS") or platformdirs.user_config_path("skytile") / "gains.yaml")


def saved_gains() -> Path | None:
    return gains_file() if gains_file().is_file() else None


def load_plan(
    card: str | Path, settings: Mapping[str, Any] | None = None, gains: StrPath | None = None
) -> Plan:
    with as_input_error():
        return plan_flight(
            read_card(card, settings), Gains.read(Path(gains)) if gains else Gains(), read_flight_log
        )


def check_request(card: Path, options: FlightOptions, is_attended: bool) -> tuple[Plan, Endpoint]:
    Faults(options.faults)
    host = TELLO_HOST if options.host is None else options.host
    if options.sim or host == "localhost":
        host = LOOPBACK
    endpoint = Endpoint.with_defaults(host, options, any_free=options.sim)
    if options.time_scale != 1 and not endpoint.is_loopback:
        raise InputError("--time-scale is for the simulator. Leave it out.")
    gains = options.gains or (None if endpoint.is_loopback else saved_gains())
    with as_input_error():
        plan = cleared(load_plan(card, options.settings, gains), options.room_cm)
    if not (is_attended or options.yes or options.sim):
        raise InputError(
            "There is no terminal to confirm the takeoff and to stop the flight. Add --yes to fly unattended."
        )
    if options.window and not system.has_display():
        raise InputError("--window needs a screen, and there is none. Leave it out.")
    return plan, endpoint


def new_stem(folder: Path, prefix: str, plan: Plan) -> Path:
    """SOCC-Bench's form of name, `<prefix>_<card>_<date>_<time>`, never one that is taken."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, and recordings go in a folder. Choose another --out.")
    folder.mkdir(parents=True, exist_ok=True)
    words = [re.sub(r"[^\w-]+", "-", text).strip("-")[:60] for text in (prefix, plan.card.setup.name)]
    while True:
        stem = folder.absolute() / "_".join(filter(None, [*words, datetime.now().strftime("%Y%m%d_%H%M%S")]))
        if not any(folder.glob(f"{stem.name}.*")):
            return stem
        time.sleep(0.2)


def describe(mission: Mission) -> dict[str, Any]:
    """For the recording's manifest."""
    plan, card = mission.plan, mission.plan.card
    return {
        "card": {
            **card.setup.model_dump(),
            "ceiling_cm": plan.ceiling_cm,
            "room_cm": plan.room_cm,
            "parameters": card.parameters,
            "occluder": card.occluder.model_dump() if card.occluder else None,
            "steps": [str(step) for step in plan.steps],
            "yaml": card.text,
        },
        "aircraft": {
            **asdict(mission.endpoint),
            "simulated": mission.endpoint.is_loopback,
            "time_scale": mission.clock.scale,
            "gains": plan.gains.model_dump(),
        },
        "versions": {name: version(name) for name in ("skytile", "av")},
        "device": describe_device(),
        "started_utc": datetime.now(timezone.utc).isoformat(timespec="seconds"),
        "fps": mission.fps,
    }
