"""Writes a search's files again after a review, on a thread of its own."""

import threading
from collections.abc import Callable

from skytile_edge.errors import explain, gist

Write = Callable[[Callable[[], bool]], list[str]]
"""It gives warnings. It calls its argument once the GPX file is written, and goes on if that says so."""

_PATIENCE_S = 3.0


class Refresher:
    def __init__(self, write: Write) -> None:
        self._write, self._changed = write, threading.Condition()
        self._asked = self._begun = self._in_gpx = 0
        self._is_closing = False
        self.warnings: list[str] = []
        self._thread = threading.Thread(target=self._work, name="files", daemon=True)
        self._thread.start()

    def ask(self, waits: bool = True) -> None:
        """It `waits` for the GPX file, unless that takes seconds."""
        with self._changed:
            mine = self._asked = self._asked + 1
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._in_gpx >= mine, _PATIENCE_S if waits else 0)

    def close(self) -> None:
        with self._changed:
            self._is_closing = True
            self._changed.notify_all()
        self._thread.join()

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._asked > self._begun or self._is_closing)
                if self._asked == self._begun:
                    return
                self._begun = self._asked
            try:
                self.warnings = self._write(self._is_last)
            except Exception as error:  # the reviews themselves are safe
                why = explained[0] if (explained := explain(error)) else gist(error)
                self.warnings = [f"The search's map files lack the newest reviews: {why}"]
                self._is_last()

    def _is_last(self) -> bool:
        with self._changed:
            self._in_gpx = self._begun
            self._changed.notify_all()
            return self._asked == self._begun
