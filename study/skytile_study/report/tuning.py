"""The plot of what `tune` measured."""

from pathlib import Path

from skytile_edge.formats.bundle import TUNING_PLOT, bundle_output
from skytile_export.tune.record import Tuning, front, small_targets
from skytile_study.report.figures import to_bytes
from skytile_study.report.plots import Point, cost_against_recall


def plot_tuning(result: Tuning, bundle: Path) -> None:
    best = front(result.trials)
    trials = sorted(result.trials, key=lambda trial: trial.p90_ms)
    points = [Point(trial.title, trial.p90_ms, trial.recall, trial in best) for trial in trials]
    y = f"recall of targets {small_targets(best[0].counts)}"
    figure = cost_against_recall(points, "p90 ms a frame", y, result.budget_ms).figure
    with bundle_output(bundle) as output:
        output.append(TUNING_PLOT, to_bytes(figure, "png"))
