"""What `compare` prints."""

from collections.abc import Sequence

from skytile.cli.console import say, show_table, show_tables
from skytile_scoring.compare.arms import Comparison
from skytile_scoring.compare.intervals import FEWEST_PAIRS
from skytile_scoring.compare.runs import RunComparison, RunSummary
from skytile_scoring.tables import NOMINAL, arms_table, costs_table, figure, scores_table, span


def show_arms(results: Sequence[Comparison]) -> None:
    say(f"Recall on {results[0].slice}, against {results[0].baseline} on the same seeds\n")
    show_tables(arms_table(results), costs_table(results))
    say(NOMINAL)


def show_runs(result: RunComparison) -> None:
    sides = dict(zip("AB", result.runs, strict=True))
    for letter, side in sides.items():
        device = f" on {side.device}" if side.device else ""
        say(f"{letter}: {side.run} ({side.settings}){device}")
    say(f"On {result.frames} frames\n")
    latencies = [side.latency_ms or {} for side in result.runs]
    if sides["A"].device == sides["B"].device:
        rows = [[p, *(figure(ms.get(p), ".1f") for ms in latencies)] for p in ("p50", "p90", "p99", "max")]
        show_tables([["ms a frame", *sides], *rows])
    if scores := {letter: side.score for letter, side in sides.items() if side.score}:
        show_tables(scores_table(scores))
    else:
        rows = [
            [name, *_shared(sides["A"], name), *_shared(sides["B"], name)] for name in sides["A"].agreement
        ]
        show_table(["boxes", "A", "also in B", "B", "also in A"], rows)
        say("\nAgreement is not recall: give --labels to learn which run is right.")
    if result.difference is not None:
        say(f"B less A on {result.slice}: {result.difference:+.4f}; {result.verdict}")
        if result.interval:
            say(
                f"95% interval, resampling {result.flights} whole flights: {span(result.interval)}\n{NOMINAL}"
            )
        elif result.flights < FEWEST_PAIRS:
            say(f"An interval needs {FEWEST_PAIRS} flights with such labels, and there are {result.flights}.")
            say("A frame's flight is its subfolder, or the start of a name such as park_f000012.jpg.")


def _shared(side: RunSummary, name: str) -> tuple[str, str]:
    shared, boxes = side.agreement[name]
    return str(boxes), figure(shared / boxes if boxes else None, ".1%")
