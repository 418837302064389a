"""The errors that are the user's to fix. Each message says what arrived, what was expected, and the fix."""

from pydantic import ValidationError


class SkytileError(Exception):
    """Base of every error that the command line shows without a traceback."""

    exit_code = 1


class InputError(SkytileError, ValueError):
    """A file or a setting cannot be used."""

    exit_code = 2


class UnavailableError(InputError):
    """A back end cannot run on this device."""


class NotInstalledError(UnavailableError):
    """A library is absent, as against broken."""


class GpuError(SkytileError):
    """CUDA or TensorRT failed."""


class NoEngineError(GpuError):
    """A TensorRT engine must be built before this variant of a bundle can run."""

    variant = ""


class CheckFailedError(SkytileError):
    """An export does not agree with its source model."""


class DamagedSourceError(SkytileError):
    """A video or a stream ended early or held broken frames. Every good frame was delivered first."""


def first_problem(error: ValidationError) -> str:
    """One line for what pydantic reports in many."""
    problem = error.errors()[0]
    where = ".".join(str(part) for part in problem["loc"])
    return f"{where}: {problem['msg']}" if where else problem["msg"]


def gist(error: BaseException) -> str:
    """Another library's message, cut to a clause of ours."""
    return " ".join(str(error).split())[:200] or type(error).__name__
