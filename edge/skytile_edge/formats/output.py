"""The one rule for output folders: replace or delete only what skytile wrote, and nobody changed since."""

import os
import shutil
import tempfile
import time
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

from skytile_edge.errors import LOG, InputError
from skytile_edge.formats.files import write_atomic, write_synced
from skytile_edge.formats.ownership import (
    Stamp,
    crc32_of,
    is_inside,
    read_stamps,
    stamp_of,
    to_lines,
    try_lock,
)

_RETRY_S = 0.2

Released = Callable[[Path], Iterable[str]]
"""The files of an output that has no stamps, by its own manifest. It may raise if there is no such output."""


class Output:
    """One kind of result in one folder, such as a run log. Names are relative, with POSIX slashes.

    A `with` block claims the folder against other commands, and is needed to change it. Each file's stamp
    goes into the hidden `.skytile-<kind>` before the file gets its name. One that `waits` takes its turn
    after another command, where the rest refuse.
    """

    def __init__(
        self, folder: Path, kind: str, released: Released = lambda folder: (), waits: bool = False
    ) -> None:
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder} is a file, and this command writes a folder. Choose another name.")
        self.folder, self._released, self._waits = folder, released, waits
        self._path = folder / f".skytile-{kind}"
        self._file: BinaryIO | None = None
        self._made: list[Path] = []
        self._adopted: list[Stamp] = []

    def __enter__(self) -> "Output":
        self._made = [path for path in (self.folder, *self.folder.parents) if not path.exists()]
        while True:
            self.folder.mkdir(parents=True, exist_ok=True)
            if try_lock(file := self._path.open("ab", buffering=0)):
                break
            file.close()
            if not self._waits:
                raise InputError(f"Another skytile command is writing {self.folder}. Choose another folder.")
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
        return name in self._stamps and self._stamps[name].matches(self._at(name))

    def is_foreign(self, name: str) -> bool:
        """It is there, and is the user's: either never skytile's, or changed since."""
        return os.path.lexists(self._at(name)) and not self.owns(name)

    def earlier(self) -> list[str]:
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
        names = [name for name in self._stamps if name not in keep]
        self.remove(names)
        if changed := [name for name in names if os.path.lexists(self._at(name))]:
            LOG.warning(
                f"Kept {self.folder / changed[0]}{f' and {len(changed) - 1} more' * (len(changed) > 1)}, "
                "changed since skytile wrote it. It is no part of the new result."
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

    def write(self, name: str, data: bytes) -> None:
        """Whole or not at all."""
        self.check([name], force=True)
        self._stamps[name] = self._write(name, data)

    def add(self, names: Sequence[str], data: bytes, sync: bool = True) -> str:
        """Write under the first of `names` that is free, and return it. A long run's memory does not grow."""
        name = next((name for name in names if not os.path.lexists(self._at(name))), names[-1])
        self.check([name], force=False)
        return self._write(name, data, sync).name

    def replace(self, files: Iterable[tuple[str, bytes]], force: bool, sync: bool = True) -> None:
        """Put these in the earlier result's place, once every one of them is on the disk."""
        with self._staging() as staging:
            stamps = []
            for index, (name, data) in enumerate(files):
                (write_synced if sync else Path.write_bytes)(staging / str(index), data)
                stamps.append(stamp_of(name, staging / str(index), zlib.crc32(data)))
            self.check((stamp.name for stamp in stamps), force)
            self._make_folders(stamp.name for stamp in stamps)
            self._remember(stamps)
            for index, stamp in enumerate(stamps):
                (staging / str(index)).replace(self._at(stamp.name))
        self.clear(keep={stamp.name for stamp in stamps})

    def write_new(self, files: Mapping[str, bytes]) -> None:
        """Very many small files, quickly. Each name must be free."""
        self._make_folders(files)
        self._record(Stamp(name, len(data), None, zlib.crc32(data)) for name, data in files.items())
        for name, data in files.items():
            with open(self._at(name), "xb") as file:  # noqa: PTH123
                file.write(data)

    def link_new(self, sources: Mapping[str, str]) -> None:
        """As `write_new`, with hard links to other files."""
        self._make_folders(sources)
        self._record(stamp_of(name, source, None) for name, source in sources.items())
        for name, source in sources.items():
            try:
                os.link(os.path.realpath(source) if os.path.islink(source) else source, self._at(name))  # noqa: PTH114
            except FileExistsError:
                raise
            except OSError:  # another disk, or a card formatted as exFAT
                self._write(name, Path(source).read_bytes(), sync=False)

    def begin(self, name: str) -> Path:
        """For a file that other code writes. It is skytile's whatever it holds, until it is sealed."""
        self.check([name], force=True)
        self._remember([Stamp(name)])
        return self.folder / name

    def seal(self, names: Iterable[str]) -> None:
        paths = {name: self.folder / name for name in names}
        self._remember([stamp_of(name, at, crc32_of(at)) for name, at in paths.items() if at.is_file()])

    @contextmanager
    def set_aside(self, has_started: Callable[[], bool]) -> Iterator[None]:
        """Hide the earlier result while a new one is tried. It comes back if that could not start."""
        stamps = [self._stamps[name] for name in self.earlier()]
        with self._staging() as staging:
            for stamp in stamps:
                os.renames(self._at(stamp.name), staging / stamp.name)
            try:
                yield
            finally:
                if stamps and not has_started():
                    self.clear()
                    self._remember(stamps)
                    for stamp in stamps:
                        os.renames(staging / stamp.name, self._at(stamp.name))

    @cached_property
    def _stamps(self) -> dict[str, Stamp]:
        """After a power cut, the last stamps may be missing, and the manifest knows those files too."""
        stamps, self._adopted = read_stamps(self._path), []
        if not stamps or any(stamp.size is None for stamp in stamps.values()):
            with suppress(InputError, OSError, ValueError):
                for name in self._released(self.folder):
                    if name not in stamps and is_inside(name) and (self.folder / name).is_file():
                        self._adopted.append(stamp_of(name, self._at(name), None))
        return stamps | {stamp.name: stamp for stamp in self._adopted}

    def _at(self, name: str) -> str:
        return f"{self.folder}/{name}"

    def _write(self, name: str, data: bytes, sync: bool = True) -> Stamp:
        stamps = []

        def record(partial: Path) -> None:
            stamps.append(stamp_of(name, partial, zlib.crc32(data)))
            self._record(stamps)

        self._make_folders([name])
        write_atomic(self.folder / name, data, record, sync)
        return stamps[0]

    def _remember(self, stamps: Sequence[Stamp]) -> None:
        self._stamps.update((stamp.name, stamp) for stamp in stamps)
        self._record(stamps)

    def _record(self, stamps: Iterable[Stamp]) -> None:
        assert self._file, "the folder is not claimed"
        lines, self._adopted = to_lines([*self._adopted, *stamps]), []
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
