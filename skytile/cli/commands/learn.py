import signal
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from skytile.cli.flags import Json, with_flags
from skytile_study.options import PAIRING, LearnOptions

_INTERRUPTED = 130


@with_flags(LearnOptions.declared(), PAIRING)
def learn(
    sources: Annotated[
        list[Path], typer.Argument(metavar="SOURCE...", help="Images or videos; or runs that were reviewed.")
    ],
    out: Annotated[Path, typer.Option(metavar="MODEL.onnx", help="The file to write.")],
    json: Json = False,
    **given: Any,
) -> None:
    """Train a small, fast detector from labels, reviews or a slower model."""
    from skytile import learning
    from skytile.cli.console import show_json, warn
    from skytile.cli.show.learnt import show_learnt

    def state() -> int | None:
        return out.stat().st_mtime_ns if out.is_file() else None

    before, handler = state(), signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        learnt = learning.learn(sources, out, **given)
    except KeyboardInterrupt:
        warn("Stopped. " + ("Nothing was learnt yet." if state() == before else f"{out} is the best so far."))
        sys.exit(_INTERRUPTED)
    finally:
        signal.signal(signal.SIGTERM, handler)
    if json:
        show_json(learnt.to_dict())
    else:
        show_learnt(learnt)
