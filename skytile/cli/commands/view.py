from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from skytile.cli.commands import options


def view(
    run: Annotated[Path, Argument(metavar="RUN", help="A run log, finished or still being written.")],
    serve: options.Serve = None,
    source: options.MovedSource = None,
    basemap: options.Basemap = None,
    labels: Annotated[Path | None, Option(help="Show the misses and false boxes against these.")] = None,
    class_map: options.ClassMap = None,
    ignore: options.Ignore = None,
    missing_as_negative: options.MissingAsNegative = False,
    rescale_labels: options.RescaleLabels = False,
    first_frame: options.FirstFrame = None,
) -> None:
    """Look through a run in a browser, and review its objects. It serves until Ctrl-C."""
    import threading

    from skytile import viewing
    from skytile.cli.console import say
    from skytile_capture.processes.system import stop_signals_go_to

    with viewing.view(
        run,
        serve=serve,
        source=source,
        basemap=basemap,
        labels=labels,
        class_map=class_map or (),
        ignore=ignore or (),
        missing_as_negative=missing_as_negative,
        rescale_labels=rescale_labels,
        first_frame=first_frame,
    ) as viewer:
        stop = threading.Event()
        with stop_signals_go_to(lambda name: stop.set()):
            for url in viewer.urls:
                say(f"Open {url}")
            say("Ctrl-C stops it. Each review is saved as it is made.")
            while not stop.wait(0.5):  # on Windows, a wait without end hears no Ctrl-C
                pass
