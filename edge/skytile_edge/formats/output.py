"""The one rule for output folders: replace or delete only what skytile wrote, and nobody changed since."""

import os
import shutil
import tempfile
import time
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

from skytile_edge.declaration import StrPath
from skytile_edge.errors import LOG, BusyError, InputError
from skytile_edge.formats.files import write_atomic, write_file
from skytile_edge.formats.ownership import Stamp, crc32_of, is_inside, read_stamps, try_lock

_RETRY_S = 0.2

Listed = Callable[[Path], Iterable[str]]
"""The files that an output's own manifest names. It may raise if there is no such output."""


class Output:
    """One kind of result in one folder, such as a run log. Names are relative, with POSIX slashes.

    A `with` block claims the folder against other commands, and is needed to change it. Each file's stamp
    goes into the hidden `.skytile-<kind>` before the file gets its name. One that `waits` takes its turn
    after another command, where the rest refuse. `listed` stands in for stamps that were lost.

    There are two ways to write: `replace` a whole result, or `append` one file. A file that other code
    writes lies between `begin` and `seal`.
    """

    def __init__(
        self, folder: Path, kind: str, listed: Listed = lambda folder: (), waits: bool = False
    ) -> None:
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder} is a file, and this command writes a folder. Choose another name.")
        self.folder, self._listed, self._waits = folder, listed, waits
        self._path = folder / f".skytile-{kind}"
        self._file: BinaryIO | None = None
        self._made: list[Path] = []
        self._adopted: list[Stamp] = []
        self._has_unread_stamps = False

    def __enter__(self) -> "Output":
        self._made = [path for path in (self.folder, *self.folder.parents) if not path.exists()]
        while True:
            self.folder.mkdir(parents=True, exist_ok=True)
            if try_lock(file := self._path.open("ab", buffering=0)):
                break
            file.close()
            if not self._waits:
                raise BusyError(f"Another skytile command is writing {self.folder}. Choose another folder.")
            time.sleep(_RETRY_S)
        self._file = file
        vars(self).pop("_stamps", None)  # they may have changed before the lock
        return self

    def __exit__(self, *failure: object) -> None:
        """A command that wrote nothing leaves nothing."""
        if self._file is None:
            return
        file, self._file = self._file, None
        with file, suppress(OSError):
            if os.fstat(file.fileno()).st_size:
                os.fsync(file.fileno())
                return
            self._path.unlink()
            for folder in self._made:
                folder.rmdir()

    def owns(self, name: str) -> bool:
        if name not in self._stamps and os.path.lexists(self._at(name)):
            self._read_new_stamps()
        return name in self._stamps and self._stamps[name].matches(self._at(name))

    def is_foreign(self, name: str) -> bool:
        """It is there, and is the user's: either never skytile's, or changed since."""
        return os.path.lexists(self._at(name)) and not self.owns(name)

    def earlier(self) -> list[str]:
        self._read_new_stamps()
        return [name for name in self._stamps if self.owns(name)]

    def check(self, names: Iterable[str], force: bool) -> None:
        """Raise unless all of `names` may be written."""
        present = [name for name in names if os.path.lexists(self._at(name))]
        for name in present:
            if not self.owns(name):
                why = "has changed since skytile wrote it" if name in self._stamps else "is not skytile's"
                raise InputError(
                    f"{self.folder / name} already exists, and {why}, so not even --force replaces it. "
                    "Move it away, or choose another folder."
                )
        if present and not force:
            raise InputError(
                f"{self.folder / present[0]} already exists. Choose another name, or add --force to "
                "replace it."
            )

    def clear(self, keep: Collection[str] = ()) -> None:
        """Delete the earlier result, but for `keep`."""
        self._read_new_stamps()
        names = [name for name in self._stamps if name not in keep]
        self.remove(names)
        if changed := [name for name in names if os.path.lexists(self._at(name))]:
            more = f" and {len(changed) - 1} more" if len(changed) > 1 else ""
            LOG.warning(
                f"Kept {self.folder / changed[0]}{more}, changed since skytile wrote it. "
                "It is no part of the new result."
            )
        assert self._file
        self._stamps = {name: self._stamps[name] for name in keep if name in self._stamps}
        self._adopted = list(self._stamps.values())
        self._file.truncate(0)
        self._record([])

    def remove(self, names: Iterable[str]) -> None:
        """Those of them that are skytile's own, and the folders that this leaves empty."""
        folders = set()
        for name in filter(self.owns, names):
            os.unlink(self._at(name))  # noqa: PTH108 - Path is slow
            folders.add(name.rpartition("/")[0])
        above = {parent for name in folders for parent in (Path(name), *Path(name).parents)} - {Path()}
        for folder in sorted(above, reverse=True):
            with suppress(OSError):
                (self.folder / folder).rmdir()

    def first_free(self, names: Sequence[str]) -> str:
        name = next((name for name in names if not os.path.lexists(self._at(name))), names[-1])
        self.check([name], force=False)
        return name

    def append(self, name: str, data: bytes, sync: bool = True) -> None:
        """Add one file to the result, or write one of its own again: whole, or not at all."""

        def record(partial: Path) -> None:
            stamp = Stamp.of(name, partial, zlib.crc32(data))
            if name in self._stamps:
                self._stamps[name] = stamp
            self._record([stamp])
            self._has_unread_stamps = True  # a long run's memory must not grow

        self.check([name], force=True)
        write_atomic(self.folder / name, data, record, sync)

    def replace(self, files: Iterable[tuple[str, bytes | StrPath]], force: bool, sync: bool = True) -> None:
        """Put these in the earlier result's place, once every one is on the disk. A path is linked to."""
        with self._staging() as staging:
            stamps = [
                _staged(name, content, f"{staging}/{index}", sync)
                for index, (name, content) in enumerate(files)
            ]
            self.check((stamp.name for stamp in stamps), force)
            self._make_folders(stamp.name for stamp in stamps)
            self._remember(stamps)
            for index, stamp in enumerate(stamps):
                os.replace(f"{staging}/{index}", self._at(stamp.name))  # noqa: PTH105 - Path is slow
        self.clear(keep={stamp.name for stamp in stamps})

    def begin(self, name: str) -> Path:
        """For a file that other code writes. It is skytile's whatever it holds, until it is sealed."""
        self.check([name], force=True)
        self._remember([Stamp(name)])
        return self.folder / name

    def seal(self, names: Iterable[str]) -> None:
        paths = {name: self.folder / name for name in names}
        self._remember([Stamp.of(name, at, crc32_of(at)) for name, at in paths.items() if at.is_file()])

    @cached_property
    def _stamps(self) -> dict[str, Stamp]:
        """After a power cut, the last stamps may be missing, and the manifest knows those files too."""
        stamps, self._adopted = read_stamps(self._path), []
        if not stamps or any(stamp.size is None for stamp in stamps.values()):
            with suppress(InputError, OSError, ValueError):
                for name in self._listed(self.folder):
                    if name not in stamps and is_inside(name) and (self.folder / name).is_file():
                        self._adopted.append(Stamp.of(name, self._at(name), None))
        return stamps | {stamp.name: stamp for stamp in self._adopted}

    def _at(self, name: str) -> str:
        return f"{self.folder}/{name}"

    def _read_new_stamps(self) -> None:
        if self._has_unread_stamps:
            self._stamps |= read_stamps(self._path)
            self._has_unread_stamps = False

    def _remember(self, stamps: Sequence[Stamp]) -> None:
        self._stamps.update((stamp.name, stamp) for stamp in stamps)
        self._record(stamps)

    def _record(self, stamps: Iterable[Stamp]) -> None:
        assert self._file, "the folder is not claimed"
        lines = b"".join(stamp.to_line() for stamp in (*self._adopted, *stamps))
        self._adopted = []
        while lines:
            lines = lines[self._file.write(lines) :]

    def _make_folders(self, names: Iterable[str]) -> None:
        for folder in {name.rpartition("/")[0] for name in names}:
            (self.folder / folder).mkdir(parents=True, exist_ok=True)

    @contextmanager
    def _staging(self) -> Iterator[Path]:
        staging = Path(tempfile.mkdtemp(prefix=".skytile-partial-", dir=self.folder))
        try:
            yield staging
        except OSError as error:
            if str(error.filename or staging).startswith(str(staging)) and error.errno:
                raise OSError(error.errno, error.strerror, str(self.folder)) from error
            raise
        finally:
            shutil.rmtree(staging, ignore_errors=True)


def _staged(name: str, content: bytes | StrPath, path: str, sync: bool) -> Stamp:
    if not isinstance(content, bytes):
        with suppress(OSError):  # another disk, or a card formatted as exFAT, gets a copy
            os.link(os.path.realpath(content), path)
            return Stamp.of(name, path, None)
        content = Path(content).read_bytes()
    write_file(path, content, sync)
    return Stamp.of(name, path, zlib.crc32(content))
