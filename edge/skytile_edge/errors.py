"""The errors that are the user's to fix. Each message says what arrived, what was expected, and the fix."""

import errno
import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # `--help` imports this module, and must stay quick
    from pydantic import ValidationError

LOG = logging.getLogger("skytile")
"""Warnings that stop nothing. The command line prints them; a program sees them by configuring `logging`."""
LOG.addHandler(logging.NullHandler())
PROGRESS = LOG.getChild("progress")
"""What work that takes minutes is doing now, many times a second."""
_DISK_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class SkytileError(Exception):
    """Base of every error that the command line shows without a traceback."""

    exit_code = 1


class InputError(SkytileError, ValueError):
    """A file or a setting cannot be used."""

    exit_code = 2


class BusyError(InputError):
    """Another command is writing the folder."""


class UnavailableError(InputError):
    """A back end cannot run on this device."""


class NotInstalledError(UnavailableError):
    """A library is absent, as against broken."""


class GpuError(SkytileError):
    """CUDA or TensorRT failed."""


class NoEngineError(GpuError):
    """A TensorRT engine must be built before a bundle can run."""

    variants: Sequence[str] = ()
    """Several, where the fastest has yet to be found."""


class CheckFailedError(SkytileError):
    """An export does not agree with its source model."""


class DamagedSourceError(SkytileError):
    """A video or a stream ended early or held broken frames. Every good frame was delivered first."""


def first_problem(error: "ValidationError") -> str:
    """One line for what pydantic reports in many."""
    problem = error.errors()[0]
    where = ".".join(str(part) for part in problem["loc"])
    return f"{where}: {problem['msg']}" if where else problem["msg"]


def gist(error: BaseException) -> str:
    """Another library's message, cut to a clause of ours."""
    return " ".join(str(error).split())[:200] or type(error).__name__


def explain(error: Exception) -> tuple[str, int] | None:
    """The message and exit code for an error that is not a bug in skytile."""
    if isinstance(error, SkytileError):
        return str(error), error.exit_code
    if isinstance(error, OSError):
        where = f"{error.filename}: " if error.filename else ""
        if error.errno in _DISK_FAULTS:
            return f"{where}the disk is full ({error.strerror}). Free some space, or write elsewhere.", 1
        return f"{where}{error.strerror or error}.", 1 if error.errno == errno.EIO else 2
    if isinstance(error, ImportError):
        return f"A library did not load ({error}). `skytile doctor` gives the line that mends it.", 2
    return None
