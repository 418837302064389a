"""Where an aircraft is, and the sockets that reach it."""

import errno
import ipaddress
import itertools
import secrets
import socket
from contextlib import suppress
from dataclasses import dataclass

from skytile_capture.options import PortOptions
from skytile_edge.errors import InputError

TELLO_HOST = "192.168.10.1"
LOOPBACK = "127.0.0.1"
COMMAND_PORT, STATE_PORT, VIDEO_PORT = 8889, 8890, 11111
VIDEO_FPS = 30.0
_OWN_PORTS = range(20_000, 32_768)  # Linux, macOS and Windows hand out only higher ones
_turns = itertools.count(secrets.randbelow(len(_OWN_PORTS)))


@dataclass(frozen=True)
class Endpoint:
    host: str
    port: int
    state_port: int
    video_port: int

    def __post_init__(self) -> None:
        try:
            ipaddress.IPv4Address(self.host)
        except ValueError:
            raise InputError(
                f"--host is {self.host!r}. Give an IPv4 address: {TELLO_HOST}, or {LOOPBACK}."
            ) from None
        ports = self.port, self.state_port, self.video_port
        if len(set(ports)) < 3:
            raise InputError(f"The ports are {ports}. Give three different ones.")

    @classmethod
    def with_defaults(cls, host: str, given: PortOptions, any_free: bool = False) -> "Endpoint":
        """A port left as None is a Tello's own, or else any free one."""
        port, state_port, video_port = free_ports(3) if any_free else (COMMAND_PORT, STATE_PORT, VIDEO_PORT)
        return cls(host, given.port or port, given.state_port or state_port, given.video_port or video_port)

    @property
    def is_loopback(self) -> bool:
        return ipaddress.IPv4Address(self.host).is_loopback

    @property
    def local_host(self) -> str:
        return LOOPBACK if self.is_loopback else ""

    @property
    def local_port(self) -> int:
        """A real aircraft's replies are lost on any other port; a simulator here may hold that one itself."""
        return 0 if self.is_loopback else COMMAND_PORT


def bound_socket(host: str, port: int) -> socket.socket:
    """A non-blocking UDP socket, with as much buffer as the system gives."""
    udp = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    try:
        udp.bind((host, port))
    except OSError as error:
        udp.close()
        why = "is in use" if error.errno == errno.EADDRINUSE else f"cannot be used ({error.strerror})"
        raise InputError(
            f"UDP port {port} {why}. Close the other program that talks to the Tello, or wait for an earlier "
            "flight to finish landing."
        ) from None
    udp.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 << 20)
    udp.setblocking(False)
    return udp


def datagrams(udp: socket.socket, max_count: int = 2000) -> list[tuple[bytes, str]]:
    """Whatever is waiting, with each sender's address."""
    received = []
    for _ in range(max_count):
        try:
            data, sender = udp.recvfrom(65536)
        except BlockingIOError:
            break
        except ConnectionError:  # how Windows reports that an earlier datagram found no one
            continue
        received.append((data, sender[0]))
    return received


def free_ports(count: int, kind: int = socket.SOCK_DGRAM) -> list[int]:
    """To be bound later. Any program's next socket could get one that the system had chosen."""
    candidates = (_OWN_PORTS[next(_turns) % len(_OWN_PORTS)] for _ in _OWN_PORTS)
    ports = list(itertools.islice((port for port in candidates if _is_free(port, kind)), count))
    if len(ports) < count:
        raise InputError(f"No port from {_OWN_PORTS[0]} to {_OWN_PORTS[-1]} can be opened on {LOOPBACK}.")
    return ports


def _is_free(port: int, kind: int) -> bool:
    with socket.socket(type=kind) as probe, suppress(OSError):
        probe.bind((LOOPBACK, port))
        return True
    return False
