"""Text files as people save them."""

import math
import os
from pathlib import Path

from charset_normalizer import CharsetMatch, from_bytes

from skytile_edge.errors import InputError

MAX_TEXT_BYTES = 64 << 20
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read_text(path: Path | str, max_bytes: int = MAX_TEXT_BYTES) -> str:
    """The file's text, with one kind of newline."""
    return str(read_encoded(path, max_bytes)).replace("\r\n", "\n").replace("\r", "\n")


def read_encoded(path: Path | str, max_bytes: int) -> CharsetMatch:
    """`str` of the result is the text. It also has the `encoding`, and whether there was a `bom`."""
    with open(path, "rb") as file:  # noqa: PTH123 - Path is slow
        if os.fstat(file.fileno()).st_size > max_bytes:
            raise InputError(f"{path} is over {max_bytes >> 20} MiB, the most that is read. Split it.")
        content = file.read()
    # A table is not prose, so the sample that is judged as language is kept to nothing, and the first
    # encoding that fits every byte is taken.
    text = from_bytes(
        content,
        steps=1,
        chunk_size=1,
        threshold=math.inf,
        cp_isolation=_ENCODINGS,
        preemptive_behaviour=False,
    ).best()
    if text is None:
        raise InputError(
            f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8: from a spreadsheet, "
            "as CSV UTF-8."
        )
    return text
