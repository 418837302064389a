"""Calls a function in a process of its own, which ends when its parent does. A flight has its own way.

`multiprocessing` would import the user's script again, and run it.
"""

import inspect
import os
import pickle
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

import psutil

from skytile_edge.errors import InputError, SkytileError, explain

# The parent's path is set before any import, since the child's folder may hold a user's own select.py.
_PROGRAM = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"
_INTERRUPTED = 130


class ChildDiedError(SkytileError):
    def __init__(self, code: int, last_words: str) -> None:
        memory = ", perhaps for want of memory" if code == -9 else ""
        super().__init__(
            f"Its process ended with code {code}{memory}" + (f": {last_words}" if last_words else ".")
        )


class Child:
    """Iterating gives what the function yields, or the one thing that it returns, and raises its errors."""

    def __init__(
        self, function: Callable[..., Any], *arguments: Any, cwd: Path | None = None, log: Path | None = None
    ) -> None:
        """`log` gets all that it prints."""
        self._task = pickle.dumps((function, arguments))
        self._log = log.open("w+b") if log else tempfile.TemporaryFile()  # noqa: SIM115 - iterating closes it
        command = [sys.executable, "-u", "-c", _PROGRAM, *(str(Path(at).absolute()) for at in sys.path if at)]
        self._process = subprocess.Popen(
            command, cwd=cwd, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._log
        )

    def __iter__(self) -> Iterator[Any]:
        process = self._process
        assert process.stdin and process.stdout
        with self._log:
            # A child that died at once breaks the pipe, and its exit code says more.
            with suppress(BrokenPipeError, EOFError, pickle.UnpicklingError), process:
                process.stdin.write(self._task)
                process.stdin.flush()
                while process.stdout.peek(1):  # type: ignore[attr-defined]
                    result = pickle.load(process.stdout)
                    if isinstance(result, SkytileError):
                        raise result
                    yield result
                process.wait()
            if process.wait() == _INTERRUPTED:
                raise KeyboardInterrupt
            if process.returncode:
                self._log.seek(0)
                last_line = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
                raise ChildDiedError(process.returncode, last_line[:200])

    def result(self) -> Any:
        (result,) = self
        return result

    def kill(self) -> None:
        self._process.kill()


def serve() -> NoReturn:
    """The child's side. It reads its task from standard input, and ends if that closes."""
    # On Windows, importing numpy hangs while a thread waits on standard input (numpy issue 24290).
    tasks, results = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    try:
        function, arguments = pickle.load(tasks)
        threading.Thread(target=lambda: (tasks.read(), _end(1)), daemon=True).start()
        for result in _results(function, arguments):
            pickle.dump(result, results)
            results.flush()
    except KeyboardInterrupt:
        _end(_INTERRUPTED)
    except BaseException:
        sys.excepthook(*sys.exc_info())
        _end(1)
    _end(0)


def _results(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Iterator[Any]:
    try:
        result = function(*arguments)
        yield from result if inspect.isgenerator(result) else [result]
    except SkytileError as error:
        yield error
    except Exception as error:
        if not (explained := explain(error)):
            raise
        text, code = explained
        yield InputError(text) if code == InputError.exit_code else SkytileError(text)


def _end(code: int) -> NoReturn:
    """With its own children. A normal exit would wait for the thread that reads standard input."""
    with suppress(psutil.Error):
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                child.kill()
    os._exit(code)
