"""A plan's path in characters, from above and in height, so that it shows in any terminal."""

import math
from collections.abc import Sequence
from itertools import pairwise

from skytile_flightcards.plan import Plan

_ROWS, _COLUMNS = 13, 31
_CELL_ASPECT = 2.0  # a character is about twice as tall as it is wide

Point = tuple[float, float]
"""A column and a row."""


def draw_plan(plan: Plan) -> str:
    above, cm_per_row = _from_above(plan)
    heights = _traced(
        [
            ((_COLUMNS - 1) * p.t / plan.seconds, (_ROWS - 1) * (1 - p.height_cm / plan.top_cm))
            for p in plan.path
        ]
    )
    scale = {0: f"{plan.top_cm:.0f} cm", _ROWS - 1: "0"}
    lines = [f"{f'From above, {cm_per_row:.0f} cm a row':<{_COLUMNS + 12}}Height over {plan.seconds:.0f} s"]
    lines += [
        f"|{''.join(left)}|{scale.get(row, ''):>8} |{''.join(right)}".rstrip()
        for row, (left, right) in enumerate(zip(above, heights, strict=True))
    ]
    return "\n".join([*lines, "S takeoff, facing up the page   L landing   T targets"])


def _from_above(plan: Plan) -> tuple[list[list[str]], float]:
    setup, end = plan.card.setup, plan.path[-1]
    marks = [("L", end.x_cm, end.y_cm), ("S", 0.0, 0.0)]
    if setup.targets:
        marks.append(("T", setup.target_cm, 0.0))
    xs = [pose.x_cm for pose in plan.path] + [x for _, x, _ in marks]
    ys = [pose.y_cm for pose in plan.path]
    cm_per_row = max(
        10.0, (max(xs) - min(xs)) / (_ROWS - 1), (max(ys) - min(ys)) / (_COLUMNS - 1) * _CELL_ASPECT
    )
    middle_x, middle_y = (max(xs) + min(xs)) / 2, (max(ys) + min(ys)) / 2

    def point(x: float, y: float) -> Point:
        right, ahead = (y - middle_y) / cm_per_row * _CELL_ASPECT, (x - middle_x) / cm_per_row
        return (_COLUMNS - 1) / 2 + right, (_ROWS - 1) / 2 - ahead

    grid = _traced([point(pose.x_cm, pose.y_cm) for pose in plan.path])
    for letter, x, y in marks:
        column, row = point(x, y)
        grid[round(row)][round(column)] = letter
    return grid, cm_per_row


def _traced(points: Sequence[Point]) -> list[list[str]]:
    grid = [[" "] * _COLUMNS for _ in range(_ROWS)]
    for (column, row), (end_column, end_row) in pairwise(points):
        across, down = end_column - column, end_row - row
        count = max(1, math.ceil(max(abs(across), abs(down))))
        for index in range(count + 1):
            grid[round(row + down * index / count)][round(column + across * index / count)] = "*"
    return grid
