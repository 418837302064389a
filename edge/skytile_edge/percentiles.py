"""The percentiles by which every time is reported. Scoring uses them too, so this loads no detector."""

from collections.abc import Sequence

import numpy as np


def spread(samples_ms: Sequence[float]) -> dict[str, float]:
    """Percentiles that are real samples, not interpolated between two."""
    p50, p90, p99, top = np.percentile(samples_ms, [50, 90, 99, 100], method="inverted_cdf").round(3).tolist()
    return {"p50": p50, "p90": p90, "p99": p99, "max": top, "mean": round(float(np.mean(samples_ms)), 3)}
