"""A file of a run that grows as the flight goes. A power cut costs at most its last second."""

import os
import time

from skytile_edge.formats.output import Output
from skytile_edge.sinks.room import free_bytes

_SYNC_EVERY_S = 0.5


class NoRoomError(OSError):
    pass


class GrowingFile:
    """It cannot seek, so a muxer leaves it whole at every moment."""

    def __init__(self, output: Output, name: str, reserve_bytes: int) -> None:
        self._output, self._name, self._reserve_bytes = output, name, reserve_bytes
        self._check_room()
        (path := output.begin(name)).parent.mkdir(exist_ok=True)
        self._file, self._synced = path.open("wb", buffering=0), time.monotonic()

    def add(self, content: bytes) -> None:
        """Raises NoRoomError once the disk has less than the reserve."""
        while content:
            content = content[self._file.write(content) :]
        if time.monotonic() - self._synced >= _SYNC_EVERY_S:
            os.fsync(self._file.fileno())
            self._synced = time.monotonic()
            self._check_room()

    def close(self) -> None:
        with self._file:
            os.fsync(self._file.fileno())
        self._output.seal([self._name])

    def _check_room(self) -> None:
        if free_bytes(self._output.folder) < self._reserve_bytes:
            raise NoRoomError
