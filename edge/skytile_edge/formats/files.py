"""Writing results without ever losing earlier ones, and reading the JSON manifests that describe them."""

import json
import os
import re
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

import platformdirs
from pydantic import BaseModel, ValidationError

from skytile_edge.errors import InputError, first_problem

M = TypeVar("M", bound=BaseModel)


class _Versioned(BaseModel):
    format: int


def cache_folder() -> Path:
    """For what can be made again: exports of bare models, and engines."""
    return Path(os.environ.get("SKYTILE_CACHE") or platformdirs.user_cache_dir("skytile")).absolute()


def natural(name: str) -> tuple[str, str]:
    """frame2 before frame10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), name.casefold()), name


def refuse_overwrite(path: Path, force: bool) -> None:
    """For a single file that the user names. A folder of results is an `Output`."""
    if path.is_dir():
        raise InputError(f"{path} is a folder, and this option takes a file. Choose another name.")
    if path.exists() and not force:
        raise InputError(f"{path} already exists. Choose another name, or add --force to replace it.")


def remove(path: Path) -> None:
    """Delete a file or a folder, if it is there. Only for skytile's own scratch space."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def write_file(path: Path | str, data: bytes, sync: bool) -> None:
    with open(path, "wb") as file:  # noqa: PTH123 - Path is slow
        file.write(data)
        if sync:
            file.flush()
            os.fsync(file.fileno())


def write_atomic(
    path: Path, data: bytes, when_ready: Callable[[Path], None] = lambda partial: None, sync: bool = True
) -> None:
    """After a power cut or a full disk, `path` holds the old content or the new, never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        write_file(partial, data, sync)
        when_ready(partial)
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


def append_lines(path: Path, lines: Iterable[str]) -> None:
    """In one write, so that two processes cannot mix their lines; and they are on the disk on return."""
    content = "".join(f"{line}\n" for line in lines).encode()
    with path.open("a+b", buffering=0) as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - 1))
        if file.read(1) not in (b"", b"\n"):  # the last line was torn
            content = b"\n" + content
        while content:
            content = content[file.write(content) :]
        os.fsync(file.fileno())


def read_manifest(path: Path, model: type[M], newest_format: int) -> M:
    """Parse a JSON file that has a `format` number, refusing one from a later release."""
    try:
        # Pydantic's own parser refuses a file's name that is not Unicode.
        content = json.loads(path.read_text(encoding="utf-8-sig", errors="replace"))
        found = _Versioned.model_validate(content).format
        if found > newest_format:
            raise InputError(
                f"{path} has format {found}, and this skytile reads up to {newest_format}. Upgrade skytile."
            )
        return model.model_validate(content)
    except ValidationError as error:
        raise InputError(f"{path} is damaged ({first_problem(error)}).") from None
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{path} is damaged (Invalid JSON: {error}).") from None
