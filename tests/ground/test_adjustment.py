"""Aligning views whose ties are not all true."""

from itertools import combinations

import numpy as np
import pytest

from benchmarks.surveys import Shot
from skytile_edge.formats.pose_record import pose_from_json
from skytile_ground.alignment.adjustment import adjust
from skytile_ground.alignment.survey import Survey
from skytile_ground.alignment.ties import ties_of

SHOTS = [Shot(0, 12 * at) for at in range(5)]


@pytest.mark.parametrize("pair", [(0, 1), (0, 2), (2, 4)])
@pytest.mark.parametrize("moved_px", [-200, 3, 100])
def test_one_false_tie_moves_no_view(pair, moved_px):
    """It shows little parallax, so no height of the ground can excuse it, as one could the true ties."""
    random = np.random.default_rng(0)
    points, matches = np.column_stack([random.uniform((-30, -15), (30, 60), (150, 2)), np.zeros(150)]), {}
    for a, b in (each for each in combinations(range(len(SHOTS)), 2) if each[1] - each[0] < 3):
        (ours, in_ours), (theirs, in_theirs) = SHOTS[a].project(points), SHOTS[b].project(points)
        matches[a, b] = np.array([ours[np.isin(in_ours, in_theirs)], theirs[np.isin(in_theirs, in_ours)]])
    matches[pair][:, 0] = (500, 300), (500, 300 + moved_px)
    survey = Survey([pose_from_json(each.pose()) for each in SHOTS], np.tile(SHOTS[0].size, (5, 1)), None)
    marks, others = ties_of(survey, np.arange(len(SHOTS)), matches)
    assert np.abs(adjust((marks, others), len(SHOTS)).applied(marks).xy - marks.xy).max() < 0.5
