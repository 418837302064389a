"""Prints what the stages log, for as long as a command runs."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

from skytile_edge.errors import LOG, PROGRESS

_PROGRESS_EVERY_S = 10.0


class _Printer(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._progress_at = time.monotonic()

    def emit(self, record: logging.LogRecord) -> None:
        from skytile.cli.console import say, warn

        if record.levelno >= logging.WARNING:
            warn(record.getMessage())
        elif record.name != PROGRESS.name:
            say(record.getMessage())
        elif time.monotonic() - self._progress_at >= _PROGRESS_EVERY_S:
            self._progress_at = time.monotonic()
            say(record.getMessage(), stderr=True)


@contextmanager
def printing_warnings() -> Iterator[None]:
    printer, level, propagates = _Printer(), LOG.level, LOG.propagate
    LOG.addHandler(printer)
    LOG.setLevel(logging.INFO)
    LOG.propagate = False  # some libraries give the root logger a handler of its own
    try:
        yield
    finally:
        LOG.removeHandler(printer)
        LOG.setLevel(level)
        LOG.propagate = propagates
