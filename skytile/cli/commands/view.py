from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from skytile.cli.flags import with_flags
from skytile_viewer.options import ViewOptions


@with_flags(ViewOptions.declared())
def view(
    run: Annotated[Path, Argument(metavar="RUN", help="A run log, finished or still being written.")],
    **given: Any,
) -> None:
    """Look through a run in a browser, and review its objects. It serves until Ctrl-C."""
    import threading

    from skytile import viewing
    from skytile.cli.console import say
    from skytile_capture.processes.system import stop_signals_go_to

    with viewing.view(run, **given) as viewer:
        stop = threading.Event()
        with stop_signals_go_to(lambda name: stop.set()):
            for url in viewer.urls:
                say(f"Open {url}")
            say("Ctrl-C stops it. Each review is saved as it is made.")
            while not stop.wait(0.5):  # on Windows, a wait without end hears no Ctrl-C
                pass
