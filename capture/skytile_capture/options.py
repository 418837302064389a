"""The options of `cards`, `fly` and `sim`."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from skytile_edge.declaration import Options, StrPath, option
from skytile_edge.errors import InputError

LIVE_OPTIONS = ("conf", "tiles", "deadline_ms", "target_cm", "track", "serve")
"""Those of `run` that `fly` takes for its live detector."""


def _by_name(settings: Mapping[str, Any] | Iterable[str]) -> Mapping[str, Any]:
    if isinstance(settings, Mapping):
        return settings
    for assignment in settings:
        if "=" not in assignment:
            raise InputError(f"--set is {assignment!r}. Give NAME=VALUE, such as heights_cm=150,250.")
    return dict(assignment.split("=", 1) for assignment in settings)


class CardOptions(Options, heading="The card"):
    settings: Mapping[str, Any] | None = option(
        None,
        "Set a card's parameter.",
        "NAME=VALUE",
        repeats=True,
        spelling="--set",
        canonical=_by_name,
        everyday=True,
    )
    gains: StrPath | None = option(None, "Stick gains. Default: those that calibrate saved.", "FILE")
    room_cm: float | None = option(None, "The clear ground all round the takeoff point.", "CM")


class PortOptions(Options, heading="The aircraft"):
    port: int | None = option(None, "Its command port. Default: 8889.", "N", ge=1, le=65535)
    state_port: int | None = option(None, "Where its state arrives. Default: 8890.", "N", ge=1, le=65535)
    video_port: int | None = option(None, "Where its video arrives. Default: 11111.", "N", ge=1, le=65535)


class SimOptions(Options, heading="The simulator"):
    faults: Sequence[str] = option(
        (),
        "Make it fail: wind, lost-link and so on.",
        "NAME[@S]",
        repeats=True,
        spelling="--fault",
        canonical=tuple,
    )
    moving: bool = option(False, "Its vehicles drive, cross, and pass behind a board.")
    time_scale: float = option(1.0, "Run it N times as fast as real time.", "N", ge=1, le=20)


class SceneOptions(PortOptions, SimOptions, heading="The simulated world"):
    targets: int = option(3, "Vehicles in the scene.", "N", ge=0, le=9)
    target_cm: float = option(300, "How far ahead they stand.", "CM", ge=50, le=5000)
    occluder: int | None = option(None, "A strip that hides this much of the first.", "PCT", ge=5, le=100)
    battery: int = option(100, "The aircraft's charge at the start.", "PCT", ge=0, le=100)
    auto_land: bool = option(True, "Do not land after 15 s with no command, as a Tello does.")
    truth: StrPath | None = option(None, "Write each frame's true pose and boxes, and each command.", "FILE")


class FlightOptions(CardOptions, PortOptions, SimOptions, heading="The aircraft"):
    sim: bool = option(False, "Start the simulator and fly that.", everyday=True)
    yes: bool = option(False, "Fly unattended: confirm the takeoff and every wait.", everyday=True)
    prefix: str = option("", "Starts the recording's name.", "S5_park", everyday=True)
    window: bool = option(False, "Show the video.", everyday=True)
    detect: StrPath | None = option(None, "Detect in the live video.", "BUNDLE", everyday=True)
    host: str | None = option(None, "Its address. Default: a Tello's, on its own Wi-Fi.", "IP")
    # The maker publishes no limit. Public logs of working Tellos reach 96 °C, mostly on the ground.
    max_takeoff_c: int = option(100, "Refuse to take off at this temperature.", "C", ge=40, le=150)
    max_flight_c: int = option(105, "Land at this temperature.", "C", ge=40, le=150)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.sim and self.host is not None:
            raise InputError("Give --sim or --host, not both.")
        if (self.faults or self.moving) and not self.sim:
            flag = "--fault" if self.faults else "--moving"
            raise InputError(f"{flag} is for the simulator. Add --sim, or give it to `skytile sim`.")
