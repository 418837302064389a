"""What `tune` prints."""

from skytile.cli.console import say, show_table
from skytile_export.tune.record import Tuning, front, small_recall, small_targets


def show_tuning(result: Tuning) -> None:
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
