"""Where the page is served, and who may ask for it."""

import ipaddress
import os
import re
import secrets
import socket
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

import psutil

from skytile_edge.errors import InputError

TOKEN_VARIABLE = "SKYTILE_TOKEN"
_LOOPBACK = "127.0.0.1"
_HOST_AND_PORT = re.compile(r"(\[[\da-f:.]+\]|[\w.-]+)(?::\d{1,5})?", re.ASCII)
_SERVE = re.compile(r"(?:(?:\[([\da-f:.]+)\]|([\w.-]*)):)?(\d{1,5})/?", re.ASCII)


@dataclass(frozen=True)
class Address:
    host: str
    port: int
    token: str | None = field(repr=False)
    """None on loopback, which only this machine can reach."""

    @classmethod
    def of(cls, serve: "Address | str | int") -> "Address":
        """From `[HOST:]PORT`. Port 0 takes any that is free."""
        if isinstance(serve, Address):
            return serve
        parts = _SERVE.fullmatch(str(serve).strip().lower().removeprefix("http://"))
        if not parts or int(parts[3]) > 65_535:
            raise InputError(
                f"--serve is {serve}. Give a port, such as 8750; or 0.0.0.0:8750 to let in other devices."
            )
        host = parts[1] or parts[2] or _LOOPBACK
        if _is_loopback(host):
            return cls(_LOOPBACK if host == "localhost" else host, int(parts[3]), None)
        token = os.environ.get(TOKEN_VARIABLE) or secrets.token_urlsafe(12)
        if not re.fullmatch(r"[\w-]{16,200}", token, re.ASCII):
            raise InputError(f"${TOKEN_VARIABLE} must be 16 to 200 letters, digits, - and _.")
        return cls(host, int(parts[3]), token)

    def listen(self) -> "tuple[socket.socket, Address]":
        """And the address with the port that was taken."""
        family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
        try:
            listener = socket.create_server((self.host, self.port), family=family)
        except OSError as error:
            raise InputError(
                f"The page cannot be served at {self.host}:{self.port} "
                f"({str(error.strerror).partition(' (')[0]}). Give --serve a free port, on one of this "
                "machine's own addresses."
            ) from None
        return listener, replace(self, port=listener.getsockname()[1])

    @property
    def urls(self) -> list[str]:
        """One for each network that it listens on."""
        hosts = [self.host]
        if (number := _number(self.host)) and number.is_unspecified:
            own = (_number(each.address) for cards in psutil.net_if_addrs().values() for each in cards)
            usable = (each for each in own if each and each.version == number.version)
            hosts = sorted(
                (str(each) for each in usable if each.version == 4 or not each.is_link_local),
                key=_is_loopback,
            )
        query = f"?token={self.token}" if self.token else ""
        return [f"http://{f'[{host}]' if ':' in host else host}:{self.port}/{query}" for host in hosts]

    def foreign(self, headers: Mapping[str, str]) -> str | None:
        """Why a request seems to come from another site's page, which could else use the browser's access."""
        host = headers.get("Host", "").lower()
        if not (parts := _HOST_AND_PORT.fullmatch(host)) or not self._is_own(parts[1].strip("[]")):
            return "That Host is not this machine. Use the address that skytile printed."
        is_embedded = headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")
        if headers.get("Origin", f"http://{host}").lower() != f"http://{host}" or (
            is_embedded and headers.get("Sec-Fetch-Mode") != "navigate"
        ):
            return "A page of another origin may not use this one."
        return None

    def admits(self, token: str) -> bool:
        return self.token is None or (token.isascii() and secrets.compare_digest(token, self.token))

    def _is_own(self, host: str) -> bool:
        """Only a name can be rebound to this machine. A number may be a tunnel's, or a container's host's."""
        if self.token is None or _is_loopback(host):
            return _is_loopback(host)
        name = socket.gethostname().lower()
        return _number(host) is not None or host in (self.host, name, f"{name}.local")


def _number(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    with suppress(ValueError):
        return ipaddress.ip_address(host)
    return None


def _is_loopback(host: str) -> bool:
    return host == "localhost" or bool((number := _number(host)) and number.is_loopback)
