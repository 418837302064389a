"""Trains until a deadline, and hands over each network that is the best so far."""

import time
from collections.abc import Callable

from skytile_edge.errors import PROGRESS
from skytile_edge.phrases import duration
from skytile_study.speck.layers import Weights
from skytile_study.speck.trainer import Trainer
from skytile_study.speck.validation import Validation

_FEWEST_STEPS = 20
_FIRST_CHECK_S, _CHECKS, _CHECKS_SHARE = 20.0, 8, 0.05


def fit(
    trainer: Trainer,
    check: Callable[[], Validation],
    keep: Callable[[Weights, Validation], None],
    seconds: float,
) -> Validation:
    """The time includes the checks. After Ctrl-C there is one more, and then the interrupt goes on."""
    start, check_s, wait_s = time.monotonic(), 0.0, min(_FIRST_CHECK_S, seconds / 2)
    best: list[Validation] = []

    def judge() -> float:
        began, result = time.monotonic(), check()
        if not best or result.map50 >= best[0].map50:
            keep(trainer.network.folded(), result)
            best[:] = [result]
        return time.monotonic() - began

    try:
        due = start + wait_s
        while (
            progress := (time.monotonic() - start + check_s) / seconds
        ) < 1 or trainer.steps < _FEWEST_STEPS:
            trainer.step(min(progress, 0.99))
            so_far = "".join(
                f" Best so far: recall {b.recall:.2f}, precision {b.precision:.2f}." for b in best
            )
            PROGRESS.info(f"Learning: {duration(max(0, 1 - progress) * seconds)} to go.{so_far}")
            if time.monotonic() >= due and trainer.steps >= _FEWEST_STEPS and progress < 0.9:
                check_s = judge()
                due = time.monotonic() + max(seconds / _CHECKS, check_s / _CHECKS_SHARE)
    except KeyboardInterrupt:
        if trainer.steps >= _FEWEST_STEPS:
            judge()
        raise
    judge()
    return best[0]
