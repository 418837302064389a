"""Any frame of a recording, decoded from the key frame before it."""

from bisect import bisect_left
from pathlib import Path

from skytile_capture.recording.reader import IndexEntry, Recording
from skytile_capture.recording.writer import VIDEO, part
from skytile_capture.tello.h264 import Decoder, has_parameter_sets
from skytile_edge.boxes import Image
from skytile_edge.sources.decoded import upright


class RecordingSeeker:
    def __init__(self, stem: Path) -> None:
        self._stem, self._entries = stem, list[IndexEntry]()
        self._decoder, self._next = Decoder(), 0

    def pixels(self, index: int, t: float) -> Image | None:
        if not self._entries or index > self._entries[-1].index:  # the flight may still be going
            self._entries = Recording(self._stem).index
        wanted = bisect_left(self._entries, index, key=lambda entry: entry.index)
        if wanted == len(self._entries) or self._entries[wanted].index != index:
            return None
        with part(self._stem, VIDEO).open("rb") as video:
            first = wanted
            while first not in (0, self._next) and not has_parameter_sets(self._entries[first].read(video)):
                first -= 1
            if first != self._next:
                self._decoder = Decoder()
            for at in range(first, wanted + 1):
                picture, _ = self._decoder.decode(self._entries[at].read(video))
                self._next = at + 1
        return upright(picture) if picture else None

    def close(self) -> None:
        pass
