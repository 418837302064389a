"""What a user asks of a flight, checked before anything is sent."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from skytile_capture.control.calibration import saved_gains
from skytile_capture.control.flight import Mission
from skytile_capture.control.heat import HeatLimits
from skytile_capture.control.mission import TRUTH, load_plan, new_stem
from skytile_capture.processes import system
from skytile_capture.processes.clock import Clock
from skytile_capture.processes.watchers import LiveDetection
from skytile_capture.recording.reader import as_input_error
from skytile_capture.recording.writer import part
from skytile_capture.sim.faults import Faults
from skytile_capture.sim.server import World
from skytile_capture.tello.endpoint import LOOPBACK, TELLO_HOST, Endpoint
from skytile_edge.errors import InputError
from skytile_flightcards.plan import cleared


@dataclass(kw_only=True)
class FlightRequest:
    card: Path
    sim: bool
    host: str | None
    ports: tuple[int | None, int | None, int | None]
    settings: Mapping[str, Any] | None
    gains: Path | None
    room_cm: float | None
    window: bool
    yes: bool
    faults: tuple[str, ...]
    moving: bool
    time_scale: float
    heat: HeatLimits
    is_attended: bool
    """Somebody is at a keyboard."""

    def __post_init__(self) -> None:
        Faults(self.faults)
        Clock(self.time_scale)
        if self.sim and self.host is not None:
            raise InputError("Give --sim or --host, not both.")
        host = TELLO_HOST if self.host is None else self.host
        host = LOOPBACK if self.sim or host == "localhost" else host
        self._endpoint = Endpoint.with_defaults(host, self.ports, any_free=self.sim)
        if (self.faults or self.moving) and not self.sim:
            option = "--fault" if self.faults else "--moving"
            raise InputError(f"{option} is for the simulator. Add --sim, or give it to `skytile sim`.")
        if self.time_scale != 1 and not self._endpoint.is_loopback:
            raise InputError("--time-scale is for the simulator. Leave it out.")
        gains = self.gains or (None if self._endpoint.is_loopback else saved_gains())
        with as_input_error():
            self._plan = cleared(load_plan(self.card, self.settings, gains), self.room_cm)
        if not (self.is_attended or self.yes or self.sim):
            raise InputError(
                "There is no terminal to confirm the takeoff and to stop the flight. Add --yes to fly "
                "unattended."
            )
        if self.window and not system.has_display():
            raise InputError("--window needs a screen, and there is none. Leave it out.")

    def mission(self, out: Path, prefix: str, detection: LiveDetection | None) -> Mission:
        """This starts the recording's clock, so call it once any slow export is done."""
        stem, card = new_stem(out, prefix, self._plan), self._plan.card
        world = World(
            self.faults,
            card.setup.targets,
            card.setup.target_cm,
            card.occluder,
            occluder_placed=False,
            truth=part(stem, TRUTH),
            moving=self.moving,
        )
        return Mission(
            self._plan,
            self._endpoint,
            Clock(self.time_scale),
            stem,
            confirms_takeoff=not (self.yes or self.sim),
            confirms_waits=self.is_attended and not self.yes,
            world=world if self.sim else None,
            detection=detection,
            window=self.window,
            heat=self.heat,
        )
