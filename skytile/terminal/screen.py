"""Printing text that came from users' files, so that it stays text."""

import re

from rich.console import Console

# All but tab and newline; and the marks that reverse text, and a file name's bytes that are not UTF-8.
_CONTROL = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """A name from a file must not be able to move the cursor, or retitle the window."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def console(stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)
