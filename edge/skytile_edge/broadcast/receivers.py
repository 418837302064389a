"""Where the RTP packets go: to a UDP port, or to an RTSP server.

FFmpeg would do both, but PyAV holds Python's lock while it connects, and the detector would wait with it.
"""

import math
import select
import socket
import time
from base64 import b64encode
from http.client import HTTPException, parse_headers
from typing import Any
from urllib.parse import unquote, urlsplit

from skytile_edge.broadcast.encoders import CLOCK_HZ, PAYLOAD_TYPE
from skytile_edge.errors import InputError, gist
from skytile_edge.sources.live import without_secrets

_RTSP_PORT, _TIMEOUT_S, _RETRY_S, _BUFFER_BYTES = 554, 1.0, 1.0, 64 << 10
_SDP = (
    "v=0\r\no=- 0 0 IN IP4 0.0.0.0\r\ns=skytile\r\nc=IN IP4 0.0.0.0\r\nt=0 0\r\n"
    f"m=video 0 RTP/AVP {PAYLOAD_TYPE}\r\na=rtpmap:{PAYLOAD_TYPE} H264/{CLOCK_HZ}\r\n"
    f"a=fmtp:{PAYLOAD_TYPE} packetization-mode=1\r\na=control:track\r\n"
)


class Receiver:
    """One that is gone costs only the packets for it."""

    def __init__(self, url: str) -> None:
        self.url = without_secrets(url)
        try:
            self._parts = parts = urlsplit(url)
            self.is_rtsp = parts.scheme == "rtsp"
            self.port, host = parts.port or _RTSP_PORT * self.is_rtsp, parts.hostname or ""
            is_plain = url.isascii() and url.isprintable() and " " not in url and host.encode("idna")
        except ValueError:
            is_plain = False
        if not is_plain or not self.port or parts.scheme not in ("rtp", "rtsp"):
            raise InputError(
                f"--video-out is {self.url}. Give rtp://HOST:PORT, such as rtp://192.168.1.10:5600; or a "
                "server's rtsp://HOST:PORT/NAME."
            )
        self._place, self._failed_t = (host, self.port), -math.inf
        self._address: Any = None
        self._socket: socket.socket | None = None
        self.problem: str | None = None
        """The last one, until somebody clears it."""

    def send(self, packets: list[bytes]) -> None:
        if time.monotonic() - self._failed_t < _RETRY_S:
            return
        try:
            (self._push if self.is_rtsp else self._post)(packets)
        except (OSError, HTTPException) as error:
            self.close()
            self._failed_t, self.problem = time.monotonic(), getattr(error, "strerror", None) or gist(error)

    def close(self) -> None:
        if self._socket:
            self._socket.close()
        self._socket = None

    def _post(self, packets: list[bytes]) -> None:
        """The socket is not connected, so that a port which nobody has opened yet is no fault."""
        if not self._socket:
            family, kind, _, _, self._address = min(socket.getaddrinfo(*self._place, type=socket.SOCK_DGRAM))
            self._socket = socket.socket(family, kind)
            self._socket.settimeout(_TIMEOUT_S)
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
        for packet in packets:
            self._socket.sendto(packet, self._address)

    def _push(self, packets: list[bytes]) -> None:
        if not self._socket:
            self._socket = socket.create_connection(self._place, _TIMEOUT_S)
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _BUFFER_BYTES)  # old video is no use
            self._announce(self._socket)
        if select.select([self._socket], [], [], 0)[0] and not self._socket.recv(
            _BUFFER_BYTES
        ):  # its reports
            raise ConnectionResetError("it closed the connection")
        self._socket.sendall(b"".join(b"$\0" + len(each).to_bytes(2, "big") + each for each in packets))

    def _announce(self, server: socket.socket) -> None:
        parts, headers = self._parts, dict[str, str]()
        url = parts._replace(netloc=parts.netloc.rpartition("@")[2], fragment="").geturl()
        if parts.username:
            user = unquote(f"{parts.username}:{parts.password or ''}")
            headers["Authorization"] = f"Basic {b64encode(user.encode()).decode()}"
        requests: list[tuple[str, dict[str, object], str]] = [
            (f"ANNOUNCE {url}", {"Content-Type": "application/sdp", "Content-Length": len(_SDP)}, _SDP),
            (f"SETUP {url}/track", {"Transport": "RTP/AVP/TCP;unicast;interleaved=0-1;mode=record"}, ""),
            (f"RECORD {url}", {}, ""),
        ]
        with server.makefile("rb") as answers:
            for number, (request, own, body) in enumerate(requests, 1):
                lines = "".join(
                    f"{name}: {value}\r\n" for name, value in {"CSeq": number, **headers, **own}.items()
                )
                server.sendall(f"{request} RTSP/1.0\r\n{lines}\r\n{body}".encode())
                status = answers.readline(200).decode(errors="replace").partition(" ")[2].strip()
                if not status.startswith("200"):
                    raise ConnectionRefusedError(f"it answered {status or 'nothing'}")
                if session := parse_headers(answers).get("Session"):
                    headers["Session"] = session.partition(";")[0].strip()
