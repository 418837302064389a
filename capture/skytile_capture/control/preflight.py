"""What must hold before takeoff. The failsafe watches battery and temperature, to the last moment."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from skytile_capture.processes import system
from skytile_capture.tello.endpoint import Endpoint, bound_socket
from skytile_edge.errors import CheckFailedError
from skytile_flightcards.plan import Plan

if TYPE_CHECKING:
    from skytile_capture.control.flight import Flight

_RECORDING_BYTES_S = 500_000  # the video is about 310 kB a second
_SPARE_BYTES = 100_000_000
_WATCH_MOTORS_S = 1.5  # the motor time counts whole seconds


@dataclass(frozen=True)
class Check:
    passes: Callable[[], bool]
    within_s: float
    failure: Callable[[], str]


def check_laptop(plan: Plan, endpoint: Endpoint, folder: Path) -> None:
    """Before anything is started or sent."""
    for port in (endpoint.local_port, endpoint.state_port, endpoint.video_port):
        bound_socket(endpoint.local_host, port).close()
    needed, free = _SPARE_BYTES + 2 * plan.seconds * _RECORDING_BYTES_S, shutil.disk_usage(folder).free
    if free < needed:
        raise CheckFailedError(
            f"{folder} has {free / 1e6:.0f} MB free, and this flight needs {needed / 1e6:.0f}. "
            "Free some space, or choose another --out."
        )


def checks(flight: "Flight") -> list[Check]:
    """In order, once the link is up."""
    failsafe, endpoint, scale = flight.failsafe, flight.mission.endpoint, flight.clock.scale

    def no_state() -> str:
        if failsafe.monitor.latest:
            return "The aircraft's state is frozen. Switch it off and on."
        if failsafe.has_replied:
            advice = system.firewall_advice(endpoint.state_port)
            return f"The aircraft answers, but its state does not arrive. {advice}"
        start = (
            "Start `skytile sim`, or use --sim"
            if endpoint.is_loopback
            else "Switch it on, and join its TELLO Wi-Fi"
        )
        return f"No aircraft answers at {endpoint.host}:{endpoint.port}. {start}."

    def no_picture() -> str:
        if flight.latest.get("video", {}).get("datagrams"):
            return "Video arrives, but no frame decodes. Move nearer to the aircraft, away from other Wi-Fi."
        return f"No video arrives. {system.firewall_advice(endpoint.video_port)}"

    all_checks = [
        Check(lambda: failsafe.is_live(flight.now), 6 * min(scale, 4), no_state),
        Check(lambda: bool(flight.latest.get("video", {}).get("decoded")), 10 * min(scale, 4), no_picture),
        Check(
            lambda: failsafe.monitor.still_s > _WATCH_MOTORS_S or failsafe.monitor.motors_t > 0,
            10 * scale,
            lambda: "The aircraft's state keeps breaking off. Move nearer to it.",
        ),
    ]
    if flight.mission.detection:
        all_checks.append(
            Check(
                lambda: "detected" in flight.latest,
                120 * scale,
                lambda: "The detector gave no result in two minutes.",
            )
        )
    if flight.mission.window:
        all_checks.append(
            Check(
                lambda: "shown" in flight.latest,
                30 * scale,
                lambda: "The video window did not open. Leave out --window.",
            )
        )
    return all_checks
