"""What a muxer writes, held until its call has returned. An error within that is only printed."""


class Muxed:
    def __init__(self) -> None:
        self._parts: list[bytes] = []
        self.write = self._parts.append

    def taken(self) -> list[bytes]:
        parts = self._parts.copy()
        self._parts.clear()
        return parts
