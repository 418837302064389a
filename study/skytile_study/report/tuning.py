"""The plot of what `tune` measured."""

from pathlib import Path

from skytile_export.tune.record import Tuning, front, small_targets
from skytile_study.report.plots import Point, cost_against_recall, save_png


def plot_tuning(result: Tuning, path: Path) -> None:
    best = front(result.trials)
    trials = sorted(result.trials, key=lambda trial: trial.p90_ms)
    points = [Point(trial.title, trial.p90_ms, trial.recall, trial in best) for trial in trials]
    y = f"recall of targets {small_targets(best[0].counts)}"
    save_png(cost_against_recall(points, "p90 ms a frame", y, result.budget_ms), path)
