"""Starting a flight's child processes, and the child's side of that: this module, run with its role.

A child reads its task from standard input. That pipe then closes when the parent lets it go, or dies.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from skytile_capture.processes import system
from skytile_capture.processes.mailbox import Addresses, Mailbox
from skytile_edge.errors import gist

_FAREWELL_CHARS = 500  # it fits any pipe, so the parent never waits for a child that has stalled


class ChildProcess:
    """What a child's task is given."""

    def __init__(self, role: str, addresses: Addresses) -> None:
        self.role, self.mail = role, Mailbox(addresses, role)
        self.released = threading.Event()
        self.farewell = ""
        """What the parent said as it let this child go. It says nothing if it dies."""

    def tell(self, kind: str, **fields: Any) -> None:
        """Any message also shows the parent that this child is running."""
        self.mail.send("pilot", kind, role=self.role, **fields)

    def keep_telling_alive(self) -> None:
        def beat() -> None:
            while not threading.Event().wait(0.1):
                self.tell("alive")

        threading.Thread(target=beat, daemon=True).start()


def spawn(
    role: str, addresses: Addresses, task: Callable[..., int | None], *arguments: Any
) -> "subprocess.Popen[bytes]":
    """Run `task(child, *arguments)` in a process of its own. What it returns is the exit code."""
    process = subprocess.Popen(
        [sys.executable, "-m", __name__, role],
        cwd=Path(__file__).parents[2],  # -m imports from here, and a user's folder may have a select.py
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        bufsize=0,
        **system.detached(),
    )
    assert process.stdin
    with suppress(BrokenPipeError):  # it died at once, which its exit code will show
        process.stdin.write(pickle.dumps(addresses) + pickle.dumps((task, arguments)))
    return process


def release(process: "subprocess.Popen[bytes]", farewell: str = "") -> None:
    if process.stdin:
        with suppress(OSError), process.stdin:  # it may have gone already
            process.stdin.write(farewell[:_FAREWELL_CHARS].encode(errors="replace"))


def _main() -> int:
    # On Windows, importing numpy hangs while a thread waits on standard input (numpy issue 24290).
    pipe = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    child = ChildProcess(sys.argv[1], pickle.load(pipe))
    try:
        task, arguments = pickle.load(pipe)

        def await_release() -> None:
            child.farewell = pipe.read().decode()
            child.released.set()

        threading.Thread(target=await_release, daemon=True).start()
        # A shutdown or `pkill` reaches every process at once, and the parent must get to end them in order.
        with system.stop_signals_go_to(lambda name: child.tell("signalled", name=name)):
            return task(child, *arguments) or 0
    except Exception as error:
        child.tell("failed", text=getattr(error, "strerror", None) or gist(error))
        return 1


if __name__ == "__main__":
    os._exit(_main())  # daemon threads may be blocked in reads that a normal exit would wait for
