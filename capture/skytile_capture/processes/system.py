"""All that differs between Linux, macOS and Windows. Only the Linux branches have been run."""

import os
import select
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psutil

_STOP_SIGNALS = tuple(
    getattr(signal, name)
    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGTSTP", "SIGBREAK")
    if hasattr(signal, name)
)


def detached() -> dict[str, Any]:
    """`Popen` options for a child that Ctrl-C, Ctrl-Z and a closed terminal do not reach."""
    if sys.platform == "win32":
        return {"creationflags": subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP}
    return {"start_new_session": True}


@contextmanager
def stop_signals_go_to(handler: Callable[[str], None]) -> Iterator[None]:
    """Calls `handler` with the name of any signal that would end or suspend this process."""
    earlier = {
        kind: signal.signal(kind, lambda number, _: handler(signal.Signals(number).name))
        for kind in _STOP_SIGNALS
    }
    try:
        yield
    finally:
        for kind, previous in earlier.items():
            signal.signal(kind, previous)


def resume(process: "subprocess.Popen[bytes]") -> None:
    """Wake a child, in case it was suspended."""
    with suppress(psutil.Error):
        psutil.Process(process.pid).resume()


def lower_priority() -> None:
    """For the detector, which would otherwise take the cores that the sticks and the recording need."""
    if sys.platform == "win32":
        psutil.Process().nice(psutil.BELOW_NORMAL_PRIORITY_CLASS)
    else:
        os.nice(10)


@contextmanager
def awake() -> Iterator[None]:
    """Keeps the laptop from going to sleep when idle, for as long as this process is in the block."""
    if sys.platform == "win32":
        import ctypes

        continuous, system_required = 0x80000000, 0x1
        ctypes.windll.kernel32.SetThreadExecutionState(continuous | system_required)
        yield
        ctypes.windll.kernel32.SetThreadExecutionState(continuous)
        return
    inhibit = ["systemd-inhibit", "--what=idle:sleep:handle-lid-switch", "--why=A flight is in progress"]
    command = ["caffeinate", "-i"] if sys.platform == "darwin" else inhibit
    if not shutil.which(command[0]):
        yield
        return
    # `cat` holds the inhibitor until its input closes, which also happens if this process is killed.
    with subprocess.Popen(
        [*command, "cat"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ):
        yield


def firewall_advice(port: int) -> str:
    if sys.platform == "win32":
        return (
            "Windows counts the Tello's Wi-Fi as a public network. Allow Python there in Windows Defender "
            f"Firewall, for incoming UDP {port}. WSL2 cannot receive it."
        )
    if sys.platform == "darwin":
        return (
            "In System Settings, allow Python under Network > Firewall, and the terminal under "
            "Privacy & Security > Local Network."
        )
    return f"Allow incoming UDP {port} in the firewall (sudo ufw allow {port}/udp). WSL2 cannot receive it."


def has_keyboard() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def has_display() -> bool:
    return sys.platform != "linux" or bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))


@contextmanager
def raw_keys() -> Iterator[Callable[[], str | None]]:
    """Yields a call that gives the keys pressed since the last one, or None once the terminal has gone."""
    if sys.platform == "win32":
        import msvcrt

        def read_console() -> str:
            keys = ""
            while msvcrt.kbhit():
                key = msvcrt.getwch()
                arrows = {"H": "\x1b[A", "P": "\x1b[B", "M": "\x1b[C", "K": "\x1b[D"}
                keys += arrows.get(msvcrt.getwch(), "") if key in "\0\xe0" else key
            return keys

        yield read_console
        return
    import termios
    import tty

    terminal = sys.stdin.fileno()

    def read_terminal() -> str | None:
        if not select.select([terminal], [], [], 0)[0]:
            return ""
        with suppress(OSError):
            return os.read(terminal, 256).decode(errors="ignore") or None
        return None

    earlier = termios.tcgetattr(terminal)
    tty.setcbreak(terminal)
    mode = termios.tcgetattr(terminal)
    mode[tty.IFLAG] &= ~termios.IXON  # or Ctrl-S, next to the stick keys, would freeze the screen
    termios.tcsetattr(terminal, termios.TCSANOW, mode)
    try:
        yield read_terminal
    finally:
        with suppress(termios.error):
            termios.tcsetattr(terminal, termios.TCSAFLUSH, earlier)
