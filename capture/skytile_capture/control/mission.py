"""Flies a mission, and gives its result."""

import re
import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from datetime import datetime, timezone
from importlib.metadata import version
from pathlib import Path
from typing import Any

from skytile_capture.control.flight import Flight, Mission, Operator
from skytile_capture.control.preflight import check_laptop
from skytile_capture.processes.watchers import COMPLETE
from skytile_capture.recording import writer
from skytile_capture.recording.reader import as_input_error
from skytile_edge.errors import CheckFailedError, InputError
from skytile_edge.formats.files import remove
from skytile_edge.formats.spreadsheets import read_flight_log
from skytile_edge.sensors.device import describe_device
from skytile_flightcards.card import read_card
from skytile_flightcards.plan import Plan, plan_flight
from skytile_flightcards.sticks import Gains

TRUTH = "sim.jsonl"
LABELS = "labels.json"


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


def load_plan(card: str | Path, settings: Mapping[str, Any] | None = None, gains: Path | None = None) -> Plan:
    with as_input_error():
        return plan_flight(
            read_card(card, settings), Gains.read(gains) if gains else Gains(), read_flight_log
        )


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


def fly_mission(mission: Mission, operator: Operator) -> FlightResult:
    """Raises CheckFailedError, and leaves no files, if the aircraft was never told to take off."""
    stem = mission.stem
    check_laptop(mission.plan, mission.endpoint, stem.parent)
    writer.part(stem, writer.MANIFEST).touch(exist_ok=False)  # two flights in one second cannot share it
    writer.write_manifest(stem, _describe(mission))
    flight = Flight(mission, operator)
    flight.fly()
    if flight.failsafe.takeoff_t is None:
        for path in (
            mission.run_folder,
            *(writer.part(stem, suffix) for suffix in (*writer.SUFFIXES, TRUTH)),
        ):
            remove(path)
        unconfirmed = " The landing is unconfirmed." if flight.ending == "unconfirmed" else ""
        raise CheckFailedError(f"No takeoff: {flight.reason.rstrip('.')}.{unconfirmed}")
    run = mission.run_folder if mission.detection else None
    landed, warnings = flight.ending == "down", tuple(flight.failsafe.warnings)
    return FlightResult(stem, run, flight.reason, landed, flight.pilot.measured, flight.lost_video, warnings)


def _describe(mission: Mission) -> dict[str, Any]:
    plan, card = mission.plan, mission.plan.card
    return {
        "card": {
            **card.setup.model_dump(),
            "ceiling_cm": plan.ceiling_cm,
            "room_cm": plan.room_cm,
            "parameters": card.parameters,
            "occluder": card.occluder.model_dump() if card.occluder else None,
            "steps": [str(step) for step in plan.steps],
            "yaml": card.path.read_text(encoding="utf-8-sig"),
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
