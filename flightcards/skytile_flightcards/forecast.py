"""What a plan will collect: the target's size in pixels at each step, and where it is out of view."""

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass
from itertools import pairwise, product

from skytile_flightcards import steps
from skytile_flightcards.camera import FRAME_SIZE, nearest_ground_cm, project
from skytile_flightcards.card import CAR_CM, Card
from skytile_flightcards.plan import Plan
from skytile_flightcards.sticks import LocalPose

BANDS, EDGES_PX = ("<12", "12-20", "20-32", "32+"), (12, 20, 32)
_SAMPLE_S = 0.25
_ON_THE_WAY = steps.Takeoff, steps.Land, steps.Climb, steps.Turn


@dataclass(frozen=True)
class StepForecast:
    step: str
    seconds: float
    unseen_s: float
    min_px: float | None
    """√(w·h) of the target's box. None where it is never in view, or the card gives no size."""
    max_px: float | None


def target_sides_cm(card: Card) -> tuple[float, float, float] | None:
    """A card's occluder describes its target too."""
    if card.setup.target_size_cm or not card.occluder:
        return card.setup.target_size_cm
    length = card.occluder.target_length_mm / 10
    return length, length * CAR_CM[1] / CAR_CM[0], card.occluder.target_height_mm / 10


def target_px(card: Card, pose: LocalPose) -> float | None:
    """Of a cuboid that stands side-on to the takeoff point; 0 with no size. None if its middle is unseen."""
    (length, width, height), ahead = target_sides_cm(card) or (0, 0, 0), card.setup.target_cm
    middle = project(pose, ahead, 0, height / 2)
    if not middle or not all(0 <= at <= side for at, side in zip(middle, FRAME_SIZE, strict=True)):
        return None
    corners = product((ahead - width / 2, ahead + width / 2), (-length / 2, length / 2), (0, height))
    pixels = filter(None, (project(pose, *corner) for corner in corners))
    spans = zip(zip(*pixels, strict=True), FRAME_SIZE, strict=True)
    return math.sqrt(math.prod(min(max(ends), side) - max(min(ends), 0) for ends, side in spans))


def forecast(plan: Plan) -> list[StepForecast]:
    """For each of the plan's steps; nothing for a card with no target."""
    if not plan.card.setup.targets:
        return []
    results = []
    for step, _, poses in plan.legs():
        samples = list(_samples(plan.card, poses))
        unseen_s = sum(seconds for seconds, px in samples if px is None)
        sizes = [round(px, 1) for _, px in samples if px]
        ends = min(sizes, default=None), max(sizes, default=None)
        results.append(StepForecast(str(step), round(poses[-1].t - poses[0].t, 1), round(unseen_s, 1), *ends))
    return results


def seconds_by_size(plan: Plan) -> dict[str, float] | None:
    if not plan.card.setup.targets or not target_sides_cm(plan.card):
        return None
    totals = dict.fromkeys(BANDS, 0.0)
    for seconds, px in _samples(plan.card, plan.path):
        if px:
            totals[BANDS[bisect_right(EDGES_PX, px)]] += seconds
    return {band: round(seconds, 1) for band, seconds in totals.items()}


def briefing(plan: Plan) -> Iterator[str]:
    """What the operator must know and set up before it is flown."""
    setup, occluder = plan.card.setup, plan.card.occluder
    yield (
        f"{setup.name}: about {plan.seconds:.0f} s, needs {plan.battery_pct}% of a battery, "
        f"ceiling {plan.ceiling_cm:.0f} cm, reach {plan.reach_cm:.0f} cm."
    )
    if setup.targets:
        targets = "targets" if setup.targets > 1 else "target"
        yield f"Put the {targets} {setup.target_cm:g} cm ahead of the aircraft."
    if plan.past_usual_limits:
        yield (
            f"It is past the usual limits, and needs room: {plan.needed_room_cm} cm of clear ground all "
            "round the takeoff point. `fly` must be told so, with --room-cm."
        )
    if occluder:
        yield (
            f"The occluder is {occluder.width_mm:g} mm wide and {occluder.height_mm:g} mm tall, "
            f"{occluder.gap_mm:g} mm from the target's middle. "
            f"Minimum standoff at {plan.top_cm:.0f} cm up: {occluder.min_standoff_cm(plan.top_cm):.0f} cm."
        )


def warnings_of(plan: Plan) -> Iterator[str]:
    """An orbit should never lose its target. Other steps may be on their way to it."""
    blind: dict[str, str] = {}
    for (step, line, poses), seen in zip(plan.legs(), forecast(plan), strict=False):
        is_blind = isinstance(step, steps.Orbit) or seen.unseen_s >= seen.seconds - 0.1
        if seen.unseen_s and is_blind and not isinstance(step, _ON_THE_WAY):
            cause = _cause(plan.card, next((p for p in poses if target_px(plan.card, p) is None), poses[-1]))
            blind.setdefault(line.where, f"{seen.unseen_s:.0f} of its {seen.seconds:.0f} s. {cause}")
    yield from (f"{where}: the target is out of view for {text}" for where, text in blind.items())
    if plan.past_the_battery:
        yield plan.past_the_battery


def _cause(card: Card, pose: LocalPose) -> str:
    away, nearest = math.hypot(card.setup.target_cm - pose.x_cm, pose.y_cm), nearest_ground_cm(pose.height_cm)
    if away >= nearest:
        return "The aircraft does not face it."
    return (
        f"From {pose.height_cm:.0f} cm up, the camera sees the ground from {nearest:.0f} cm ahead, and the "
        f"target is {away:.0f} cm away. Fly lower, or stand further off."
    )


def _samples(card: Card, poses: Sequence[LocalPose]) -> Iterator[tuple[float, float | None]]:
    """Short spans of time, each with the target's size in it."""
    for start, end in pairwise(poses):
        count = math.ceil((end.t - start.t) / _SAMPLE_S)
        ends = list(zip(astuple(start), astuple(end), strict=True))
        for index in range(count):
            pose = LocalPose(*(a + (b - a) * (index + 0.5) / count for a, b in ends))
            yield (end.t - start.t) / count, target_px(card, pose)
