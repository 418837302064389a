"""Keeps the test suite's traffic on loopback.

conftest.py loads this file and puts its folder on PYTHONPATH, so every Python subprocess loads it too.
A refused destination is also written to a file, which fails the test even if the error was swallowed.
"""

import ipaddress
import os
import sys
from pathlib import Path

_HOST_OF = {
    "socket.connect": lambda args: args[1],
    "socket.sendto": lambda args: args[1],
    "socket.sendmsg": lambda args: args[1],
    "socket.getaddrinfo": lambda args: (args[0],),
    "socket.gethostbyname": lambda args: (args[0],),
}


def _is_loopback(host):
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _refuse_other_destinations(event, args):
    address = _HOST_OF[event](args) if event in _HOST_OF else None
    if not isinstance(address, tuple) or address[0] is None or _is_loopback(address[0]):
        return  # also a Unix socket's path, or a socket that is already connected
    with Path(os.environ["SKYTILE_TEST_TRAFFIC_LOG"]).open("a") as log:
        log.write(f"{event} {address[0]}\n")
    raise PermissionError(f"tests may only talk to loopback, not {address[0]}")


sys.addaudithook(_refuse_other_destinations)
