"""A search at the terminal: its plan, its progress, the signals that stop it, and its result."""

import shlex
import signal
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from skytile.cli.console import progress, say, show_json, status, warn
from skytile.cli.serving import serve_until_stopped
from skytile.cli.show.search import show_finds, show_plan
from skytile.searching.search import Search
from skytile_ground.options import SearchOptions

_INTERRUPTED = 130


def search_at_terminal(cards: Sequence[Path], out: Path, options: SearchOptions, as_json: bool) -> None:
    with ExitStack() as stack:
        stack.callback(
            signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, signal.default_int_handler)
        )
        try:
            with Search(out, cards, options) as search:
                with status("Sorting the files"):
                    plan = search.plan()
                show_plan(plan, stderr=as_json)
                for url in (urls := stack.enter_context(search.served())):
                    say(f"To review the finds as they come, open {url}", as_json)
                found = search.run(progress)
        except KeyboardInterrupt:
            warn("Stopped. To go on, give the same command again.")
            sys.exit(_INTERRUPTED)
        warn(
            *found.warnings,
            *(text for text in search.failures if not any(text in each for each in found.warnings)),
        )
        if as_json:
            show_json(found.to_dict())
            sys.stdout.flush()
        else:
            show_finds(found)
        if urls:
            serve_until_stopped(urls, as_json)
        elif not as_json:
            say(f"To review the finds: skytile view {shlex.quote(str(out))}")
    if search.failures:
        sys.exit(1)
