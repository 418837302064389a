"""A socket to a receiver that may be gone. After a failure it rests for a second, and then opens again."""

import math
import socket
import time
from collections.abc import Callable
from http.client import HTTPException
from typing import Any

from skytile_edge.errors import gist

_TIMEOUT_S = _RETRY_S = 1.0
Talk = Callable[[socket.socket], object]


class Outlet:
    def __init__(self, place: tuple[str, int], is_tcp: bool, on_open: Talk) -> None:
        self._place, self.is_tcp, self._on_open = place, is_tcp, on_open
        self._failed_t = -math.inf
        self.socket: socket.socket | None = None
        self.address: Any = None
        """For UDP, whose socket is not connected."""
        self.problem: str | None = None
        """The last one, until somebody clears it."""

    def attempt(self, talk: Talk) -> bool:
        if time.monotonic() - self._failed_t < _RETRY_S:
            return False
        try:
            if not self.socket:
                self.socket = self._opened()
                self._on_open(self.socket)
            talk(self.socket)
        except (OSError, HTTPException) as error:
            self.close()
            self._failed_t, self.problem = time.monotonic(), getattr(error, "strerror", None) or gist(error)
            return False
        return True

    def close(self) -> None:
        if self.socket:
            self.socket.close()
        self.socket = None

    def _opened(self) -> "socket.socket":
        if self.is_tcp:
            return socket.create_connection(self._place, _TIMEOUT_S)
        choices = socket.getaddrinfo(*self._place, type=socket.SOCK_DGRAM)
        family, kind, _, _, self.address = min(choices)  # IPv4 first
        opened = socket.socket(family, kind)
        opened.settimeout(_TIMEOUT_S)
        opened.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
        return opened
