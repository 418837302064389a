from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from skytile.cli.commands import options

if TYPE_CHECKING:
    from skytile_export.tune.record import Tuning

_PLOT = "tuning.png"


def tune(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A .pt checkpoint or a .onnx file.")],
    frames: Annotated[str, typer.Argument(metavar="SOURCE", help="Images or a video; 100 frames or more.")],
    out: Annotated[Path, typer.Option(metavar="BUNDLE", help="The folder to write.")],
    budget_ms: Annotated[float | None, typer.Option(metavar="MS", help="The most that p90 may be.")] = None,
    fps: Annotated[float | None, typer.Option(help="The same budget, as frames a second.")] = None,
    labels: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Default: the model's own confident boxes.")
    ] = None,
    calib: Annotated[
        str | None, typer.Option(metavar="SOURCE", help="Frames to calibrate on. Default: some of SOURCE.")
    ] = None,
    force: options.Force = False,
    json: options.Json = False,
) -> None:
    """Find the bundle that sees most small targets within a time budget, on this device."""
    from skytile.cli.console import say, show_json, status, warn
    from skytile_edge.errors import InputError, NotInstalledError
    from skytile_export.tune import search
    from skytile_export.tune.record import RECORD

    if (budget_ms is None) == (fps is None):
        raise InputError("Give the budget, as --budget-ms or as --fps.")
    if fps is not None and not 0 < fps < 1e6:
        raise InputError(f"--fps is {fps:g}. Give a rate above 0, such as 10.")
    with status("Tuning") as report:
        result = search.tune(
            model,
            frames,
            out,
            budget_ms=1000 / fps if fps else budget_ms or 0,
            labels=labels,
            calib=calib,
            force=force,
            report=report,
        )
    for note in result.notes:
        warn(note)
    if json:
        show_json(result.model_dump())
    else:
        _show(result)
    try:
        _plot(result, out / _PLOT)
    except NotInstalledError as error:
        warn(f"No plot was drawn: {error}")
    say(f"Wrote {out}; every trial is in its {RECORD}", stderr=json)


def _plot(result: "Tuning", path: Path) -> None:
    from skytile_export.tune.record import front, small_targets
    from skytile_study.report.plots import Point, cost_against_recall, save_png

    best = front(result.trials)
    trials = sorted(result.trials, key=lambda trial: trial.p90_ms)
    points = [Point(trial.title, trial.p90_ms, trial.recall, trial in best) for trial in trials]
    y = f"recall of targets {small_targets(best[0].counts)}"
    save_png(cost_against_recall(points, "p90 ms a frame", y, result.budget_ms), path)


def _show(result: "Tuning") -> None:
    from skytile.cli.console import say, show_table
    from skytile_export.tune.record import front, small_recall, small_targets

    assert result.winner
    what = "the labels" if result.labelled else "model-labelled targets"
    sizes = small_targets(result.winner.counts)
    say(f"The front of {len(result.trials)} trials. Recall is of {what} {sizes},")
    say("on the frames that chose the winner, so it flatters the best of them.\n")
    show_table(
        ["", "magnification", "p50 ms", "p90 ms", "recall", "boxes a frame"],
        (
            [
                t.title,
                t.magnification,
                f"{t.p50_ms:.1f}",
                f"{t.p90_ms:.1f}",
                f"{t.recall:.3f}",
                t.boxes_per_frame,
            ]
            for t in front(result.trials)
        ),
    )
    say(f"\nBest within {result.budget_ms:g} ms: {result.winner.title}")
    say(
        f"On {result.held_out_frames} frames that took no part in choosing it: "
        f"p90 {result.held_out_p90_ms:.1f} ms, "
        f"recall {small_recall(result.held_out):.3f} {small_targets(result.held_out)}"
    )
    rows = ([name, n, f"{found / n:.3f}"] for name, (found, n) in result.held_out.items() if n)
    show_table(["slice", "targets", "recall"], rows)
