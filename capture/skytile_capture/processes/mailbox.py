"""Messages between a flight's processes.

They are loopback datagrams. Unlike pipes and queues these share no lock and never block, so a process that
is killed or suspended cannot stall another, and one that is started again needs no new plumbing.
"""

import json
import secrets
import select
import socket
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from skytile_capture.tello.endpoint import LOOPBACK, bound_socket, datagrams, free_ports

Addressee = Literal["pilot", "link", "recorder"]
Message = dict[str, Any]


@dataclass(frozen=True)
class Addresses:
    ports: dict[str, int]
    password: bytes
    """Other programs on this machine can reach the ports, but cannot give orders."""

    @classmethod
    def new(cls) -> "Addresses":
        return cls(
            dict(zip(("pilot", "link", "recorder"), free_ports(3), strict=True)), secrets.token_bytes(16)
        )


class Mailbox:
    def __init__(self, addresses: Addresses, owner: str) -> None:
        self._addresses = addresses
        self.socket = bound_socket(LOOPBACK, addresses.ports.get(owner, 0))

    def send(self, to: Addressee, kind: str, **fields: Any) -> None:
        data = self._addresses.password + json.dumps({"kind": kind, **fields}).encode()
        with suppress(OSError):  # the other side may be gone, which its silence will show
            self.socket.sendto(data, (LOOPBACK, self._addresses.ports[to]))

    def receive(self) -> list[Message]:
        password = self._addresses.password
        return [
            json.loads(data[len(password) :])
            for data, _ in datagrams(self.socket)
            if data.startswith(password)
        ]

    def wait(self, real_s: float, *others: socket.socket) -> None:
        """Until something arrives here or on one of the other sockets."""
        select.select([self.socket, *others], [], [], real_s)
