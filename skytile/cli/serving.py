"""Keeps a command alive while its page is served."""

import threading
from collections.abc import Sequence

from skytile.cli.console import say
from skytile_capture.processes.system import stop_signals_go_to


def serve_until_stopped(urls: Sequence[str], stderr: bool = False) -> None:
    stop = threading.Event()
    with stop_signals_go_to(lambda name: stop.set()):
        for url in urls:
            say(f"Open {url}", stderr)
        say("Ctrl-C stops it. Each review is saved as it is made.", stderr)
        while not stop.wait(0.5):  # on Windows, a wait without end hears no Ctrl-C
            pass
