"""Where the RTP packets go: to a UDP port, or to an RTSP server.

FFmpeg would do both, but PyAV holds Python's lock while it connects, and the detector would wait with it.
"""

import select
import socket
from base64 import b64encode
from functools import partial
from http.client import parse_headers
from urllib.parse import unquote, urlsplit

from skytile_edge.broadcast.encoders import CLOCK_HZ, PAYLOAD_TYPE
from skytile_edge.errors import InputError
from skytile_edge.outlet import Outlet
from skytile_edge.sources.live import without_secrets

_RTSP_PORT, _BUFFER_BYTES = 554, 64 << 10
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
        self.outlet = Outlet((host, self.port), self.is_rtsp, self._begin)

    def send(self, packets: list[bytes]) -> None:
        self.outlet.attempt(partial(self._push if self.is_rtsp else self._post, packets))

    def _post(self, packets: list[bytes], receiver: socket.socket) -> None:
        """The socket is not connected, so that a port which nobody has opened yet is no fault."""
        for packet in packets:
            receiver.sendto(packet, self.outlet.address)

    def _push(self, packets: list[bytes], server: socket.socket) -> None:
        has_reported = select.select([server], [], [], 0)[0]
        if has_reported and not server.recv(_BUFFER_BYTES):
            raise ConnectionResetError("it closed the connection")
        server.sendall(b"".join(b"$\0" + len(each).to_bytes(2, "big") + each for each in packets))

    def _begin(self, server: socket.socket) -> None:
        if self.is_rtsp:
            server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            server.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _BUFFER_BYTES)  # old video is no use
            self._announce(server)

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
