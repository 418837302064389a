"""Which files in a folder skytile wrote, and whether anybody has changed them since."""

import json
import os
import sys
import zlib
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple


class Stamp(NamedTuple):
    """A file as it was written. One with no size is still being written, and matches any content."""

    name: str
    size: int | None = None
    mtime_ns: int | None = None
    crc32: int | None = None
    """It outlasts a copy, which the time does not."""

    @classmethod
    def of(cls, name: str, path: Path | str, crc32: int | None) -> "Stamp":
        found = os.stat(path)  # noqa: PTH116 - Path is slow
        return cls(name, found.st_size, found.st_mtime_ns, crc32)

    def to_line(self) -> bytes:
        return f"{json.dumps(self)}\n".encode()

    def matches(self, path: str) -> bool:
        try:
            found = os.lstat(path)
            if self.size is None or (found.st_size, found.st_mtime_ns) == (self.size, self.mtime_ns):
                return True
            return found.st_size == self.size and self.crc32 is not None and crc32_of(path) == self.crc32
        except OSError:
            return False


def crc32_of(path: Path | str) -> int:
    crc32 = 0
    with open(path, "rb") as file:  # noqa: PTH123
        while block := file.read(1 << 20):
            crc32 = zlib.crc32(block, crc32)
    return crc32


def read_stamps(path: Path) -> dict[str, Stamp]:
    """Each file's last. A line that is torn, or that leads out of the folder, owns nothing."""
    stamps = {}
    with suppress(FileNotFoundError, NotADirectoryError), path.open("rb") as file:
        for line in file:
            with suppress(ValueError, TypeError, AttributeError):
                if is_inside((stamp := Stamp(*json.loads(line))).name):
                    stamps[stamp.name] = stamp
    return stamps


def is_inside(name: str) -> bool:
    parts = name.replace("\\", "/").split("/")
    return all(parts) and ".." not in parts and not os.path.splitdrive(name)[0]


def is_file_within(folder: Path, path: Path) -> bool:
    """It is a file in the folder, and no link to one elsewhere."""
    return path.is_file() and path.resolve().is_relative_to(folder.resolve())


def try_lock(file: BinaryIO) -> bool:
    """The system frees the lock when its process ends, however that is."""
    try:
        if sys.platform == "win32":
            import msvcrt

            file.seek(1 << 30)  # a locked byte cannot be read
            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    return os.fstat(file.fileno()).st_nlink > 0  # or its last holder has just removed it
