import numpy as np
import pytest

from skytile_edge.formats.predictions import predictions_of
from skytile_edge.formats.runlog import RunInfo
from skytile_export.options import ExportOptions
from skytile_scoring.boxes.gate import judge, verdict

TOLERANCE = ExportOptions.tolerance


def run_of(small, large, extra=0):
    """One box a frame: `small` of 100 frames with an 8 px one, and `large` of 900 with a 40 px one."""
    rows = [np.array([[0, 0, 8, 8, 0.9, 0]] * (i < small)).reshape(-1, 6) for i in range(100)]
    rows += [np.array([[0, 0, 40, 40, 0.9, 0]] * (i < large)).reshape(-1, 6) for i in range(900)]
    rows[0] = np.vstack([rows[0], np.tile([50, 50, 60, 60, 0.3, 0], (extra, 1))])
    return predictions_of(RunInfo(classes=["a"]), [(f"{i}.jpg", (99, 99)) for i in range(1000)], rows)


def test_a_lost_band_fails_though_the_overall_figure_holds():
    gate = judge(run_of(100, 900), run_of(90, 900), None, TOLERANCE)
    assert [gate.slices[name].verdict for name in ("size:<12", "size:32+", "all")] == ["lost", "ok", "ok"]
    assert gate.problems == ["size:<12 fell from 1.000 to 0.900 of 100 boxes"]


def test_a_loss_of_exactly_the_tolerance_passes():
    assert judge(run_of(100, 900), run_of(96, 884), None, TOLERANCE).passed
    assert not judge(run_of(100, 900), run_of(96, 883), None, TOLERANCE).passed


def test_boxes_everywhere_do_not_pass_for_recall():
    assert (
        "boxes where FP32 gave 1000"
        in judge(run_of(100, 900), run_of(100, 900, 400), None, TOLERANCE).problems[0]
    )


@pytest.mark.parametrize(
    ("n", "lost", "expected"),
    [(0, 0, "thin"), (10, 1, "thin"), (10, 2, "thin"), (10, 6, "lost"), (50, 3, "lost")],
)
def test_a_thin_band_fails_only_beyond_chance(n, lost, expected):
    assert verdict(n, lost, 0.04) == expected
