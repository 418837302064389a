"""What `score` prints for boxes."""

from skytile.cli.console import say, show_table
from skytile_scoring.boxes.result import OperatingPoint, Score
from skytile_scoring.tables import figure


def show_score(result: Score) -> None:
    counts = f"{result.true_positives} right, {result.false_positives} wrong"
    rows = (
        [name, s.n, s.found, figure(s.recall), figure(s.recall_any_class)]
        for name, s in result.slices.items()
    )
    show_table(["slice", "labels", "found", "recall", "any class"], rows)
    say(f"\nPrecision {figure(result.precision)} ({counts})")
    say(f"Boxes per image {result.boxes_per_image:.2f}")
    if hidden := result.ungrounded:
        say(
            f"Ungrounded: {hidden.boxes} boxes on {hidden.frames} fully hidden frames, "
            f"{hidden.per_frame:.3f} each"
        )
    say(
        f"mAP50 {figure(result.map50)}, mAP50-95 {figure(result.map50_95)}, "
        f"of boxes at conf >= {result.conf:g}"
    )
    if len(result.ap50) > 1:
        say("AP50: " + ", ".join(f"{name} {ap:.3f}" for name, ap in result.ap50.items()))
    if point := result.operating_point:
        say(_describe(point, result.conf))
    if oriented := result.oriented:
        by_class = ", ".join(f"{name} {ap:.3f}" for name, ap in oriented.ap.items())
        say(f"Oriented, by polygon IoU. DOTA's mAP {figure(oriented.map)} ({by_class})")
    if tracks := result.tracks:
        say(
            f"HOTA {tracks.hota:.3f} (detection {tracks.det_a:.3f}, association {tracks.ass_a:.3f}), "
            f"IDF1 {figure(tracks.idf1)}, id switches {tracks.id_switches}"
        )
        say(f"Objects {tracks.objects}, labelled {tracks.true_objects}: {tracks.count_error:+d}")
    coverage = result.coverage
    line = f"Coverage: {coverage.frames_labelled} of {coverage.frames_run} frames labelled"
    if coverage.frames_scored > coverage.frames_labelled:
        line += "; the others count as negatives"
    elif coverage.frames_labelled < coverage.frames_run:
        line += "; the others are not scored (--missing-as-negative counts them)"
    say(line)
    if coverage.labelled_not_run:
        say(f"Labelled frames that the run does not hold, and are not scored: {coverage.labelled_not_run}")


def _describe(point: OperatingPoint, lowest_conf: float) -> str:
    if point.conf is None:
        return f"No threshold keeps to {point.budget:g} false boxes a frame."
    lower = " A lower one may do too: run with a lower --conf." if point.conf == lowest_conf else ""
    return (
        f"For at most {point.budget:g} false boxes a frame, use --conf {point.conf:g}: it gives "
        f"{point.false_per_frame:.3f}, at a recall of {figure(point.recall)}.{lower} "
        "Choose it on frames that are not the test's."
    )
