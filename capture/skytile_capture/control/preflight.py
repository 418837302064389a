"""Whether the laptop is ready for a flight, and what to do when the aircraft is not heard or seen."""

import shutil
from pathlib import Path

from skytile_capture.control.failsafe import Failsafe
from skytile_capture.control.video_watch import VideoWatch
from skytile_capture.processes import system
from skytile_capture.tello.endpoint import Endpoint, bound_socket
from skytile_edge.errors import CheckFailedError
from skytile_flightcards.plan import Plan

_RECORDING_BYTES_S = 500_000  # the video is about 310 kB a second
_SPARE_BYTES = 100_000_000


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


def no_state(failsafe: Failsafe, endpoint: Endpoint) -> str:
    if failsafe.monitor.latest:
        return "The aircraft's state is frozen. Switch it off and on."
    if failsafe.has_replied:
        advice = system.firewall_advice(endpoint.state_port)
        return f"The aircraft answers, but its state does not arrive. {advice}"
    advice = "Switch it on, and join its TELLO Wi-Fi"
    if endpoint.is_loopback:
        advice = "Start `skytile sim`, or use --sim"
    return f"No aircraft answers at {endpoint.host}:{endpoint.port}. {advice}."


def no_picture(video: VideoWatch, endpoint: Endpoint) -> str:
    if video.datagrams:
        return "Video arrives, but no frame decodes. Move nearer to the aircraft, away from other Wi-Fi."
    return f"No video arrives. {system.firewall_advice(endpoint.video_port)}"
