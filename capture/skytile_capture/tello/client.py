"""The aircraft's command and state ports. The only module that touches djitellopy.

Its waiting calls resend a slow command and mix up replies, and its state thread dies on one odd packet.
So it is used to send and to collect replies, nothing waits, and the state port is read here.
"""

import logging
from contextlib import suppress

from skytile_capture.tello.endpoint import Endpoint, bound_socket, datagrams
from skytile_edge.libraries import library


class TelloClient:
    def __init__(self, endpoint: Endpoint) -> None:
        Tello = library("djitellopy").Tello
        self._host = endpoint.host
        self.state_socket = bound_socket(endpoint.local_host, endpoint.state_port)
        Tello.LOGGER.setLevel(logging.CRITICAL)
        Tello.CONTROL_UDP_PORT, Tello.STATE_UDP_PORT = endpoint.local_port, 0
        self._tello = Tello(host=endpoint.host, retry_count=1)
        self._tello.address = (endpoint.host, endpoint.port)

    def send(self, command: str) -> None:
        with suppress(OSError):  # with the Wi-Fi gone there is no route; the state's silence reports that
            self._tello.send_command_without_return(command)

    def replies(self) -> list[str]:
        """The text that arrived since the last call. Binary packets are passed over."""
        queue = self._tello.get_own_udp_object()["responses"]
        packets = [queue.pop(0) for _ in range(len(queue))]
        return [packet.decode().strip() for packet in packets if packet.isascii()]

    def state_packets(self) -> list[bytes]:
        return [data for data, sender in datagrams(self.state_socket) if sender == self._host]
