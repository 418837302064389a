"""Bytes to and from an address in pymavlink's form: UDP, TCP or a serial port."""

import re
import socket
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from skytile_edge.errors import InputError
from skytile_edge.libraries import library

POLL_S = 0.05
_CONNECT_S, _USUAL_BAUD, _READ_BYTES = 1.0, 115_200, 65_535
_NETWORK = re.compile(
    r"(udpin|udpout|udp|tcpin|tcp):(?://)?([\w-]{1,63}(?:\.[\w-]{1,63})*):(\d{1,5})", re.I | re.A
)
_SERIAL = re.compile(r"(?:serial:(?://)?)?(/.+?|com\d+)(?:[,:](\d{3,8}))?", re.I)


class Transport(ABC):
    """Any call may raise OSError, and then it is closed and opened again."""

    @abstractmethod
    def read(self) -> bytes:
        """What came within `POLL_S`."""

    @abstractmethod
    def write(self, packet: bytes) -> None: ...

    @abstractmethod
    def close(self) -> None: ...

    def keep_peer(self) -> None:  # noqa: B027 - only a listening socket has a choice
        """The last read was the autopilot's, so answers go there."""


def opener(address: str) -> tuple[Callable[[], Transport], bool]:
    """The call that opens it; and whether it listens, in which case a failure will not mend itself."""
    if (network := _NETWORK.fullmatch(address)) and 0 < int(network[3]) < 65536:
        kind, place = network[1].lower(), (network[2], int(network[3]))
        listens = kind not in ("udpout", "tcp")
        return partial(_Udp if kind.startswith("udp") else _Tcp, place, listens), listens
    if serial := _SERIAL.fullmatch(address):
        return partial(_Serial, library("serial"), serial[1], int(serial[2] or _USUAL_BAUD)), False
    raise InputError(
        f"--pose is {address}. Give udpin:HOST:PORT, udpout:HOST:PORT, tcp:HOST:PORT, tcpin:HOST:PORT, or a "
        "serial port and its rate, as /dev/ttyTHS1,921600."
    )


class _Udp(Transport):
    def __init__(self, place: tuple[str, int], listens: bool) -> None:
        self._socket, self._listens = socket.socket(type=socket.SOCK_DGRAM), listens
        self._peer: Any = None
        try:
            self._socket.settimeout(POLL_S)
            (self._socket.bind if listens else self._socket.connect)(place)
        except OSError:
            self.close()
            raise

    def read(self) -> bytes:
        # Nobody listening at the other end is not a fault of this socket.
        with suppress(TimeoutError, ConnectionError):
            content, self._last = self._socket.recvfrom(_READ_BYTES)
            return content
        return b""

    def keep_peer(self) -> None:
        self._peer = self._last

    def write(self, packet: bytes) -> None:
        with suppress(ConnectionError):
            if not self._listens:
                self._socket.send(packet)
            elif self._peer:
                self._socket.sendto(packet, self._peer)

    def close(self) -> None:
        self._socket.close()


class _Tcp(Transport):
    def __init__(self, place: tuple[str, int], listens: bool) -> None:
        self._server = socket.create_server(place) if listens else None
        self._socket = None if listens else _prepared(socket.create_connection(place, _CONNECT_S))
        if self._server:
            self._server.settimeout(POLL_S)

    def read(self) -> bytes:
        with suppress(TimeoutError):
            if self._socket is None:
                assert self._server
                self._socket = _prepared(self._server.accept()[0])
            if not (content := self._socket.recv(_READ_BYTES)):
                raise ConnectionResetError("it closed the connection")
            return content
        return b""

    def write(self, packet: bytes) -> None:
        if self._socket:
            self._socket.sendall(packet)

    def close(self) -> None:
        for each in filter(None, (self._socket, self._server)):
            each.close()


def _prepared(connection: socket.socket) -> socket.socket:
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    connection.settimeout(POLL_S)
    return connection


class _Serial(Transport):
    def __init__(self, serial: Any, port: str, baud: int) -> None:
        try:
            self._port = serial.Serial(port, baud, timeout=POLL_S, write_timeout=_CONNECT_S, exclusive=True)
        except ValueError as error:  # a rate that the port does not have
            raise OSError(str(error)) from None

    def read(self) -> bytes:
        return self._port.read(self._port.in_waiting or 1)

    def write(self, packet: bytes) -> None:
        self._port.write(packet)

    def close(self) -> None:
        self._port.close()
