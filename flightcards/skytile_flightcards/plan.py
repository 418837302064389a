"""Flies a card on paper: its path, time and battery, and the limits that no single step shows."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from skytile_flightcards import limits, steps
from skytile_flightcards.card import Card, StepLine
from skytile_flightcards.errors import CardError
from skytile_flightcards.steps import Step
from skytile_flightcards.sticks import Gains, LocalPose, ReadLog, Sticks, read_stick_log, rotated

TAKEOFF_S = 8.0
SETTLE_S = 1.0
"""The pause after each motion, in which the aircraft comes to rest."""
GAUGE_STICKS = tuple(Sticks(**{axis: limits.CRUISE_STICK}) for axis in ("fb", "lr", "ud", "yaw"))
_LANDING_CM_S, _TOUCHDOWN_S = 50.0, 3.0
_USUAL_WAIT_S = 20.0


class StickRuns(steps.Step):
    """A replay, read from its file."""

    runs: tuple[tuple[float, Sticks], ...]

    def __str__(self) -> str:
        return f"replay, {sum(seconds for seconds, _ in self.runs):.0f} s"


@dataclass(frozen=True)
class Plan:
    card: Card
    gains: Gains
    steps: tuple[steps.Step, ...]
    """What the pilot flies: each standoff has become moves, and each replay its sticks."""
    path: tuple[LocalPose, ...]
    origins: tuple[tuple[StepLine, int], ...]
    """For each of `steps`: its line of the card, and the index in `path` at which it ends."""
    room_cm: float | None = None
    """The clear distance all round the takeoff point, where the operator has stated it."""

    @property
    def seconds(self) -> float:
        return self.path[-1].t

    @property
    def battery_pct(self) -> int:
        """The charge needed at takeoff, the reserve included."""
        return math.ceil(self.seconds / limits.SECONDS_PER_BATTERY_PCT) + limits.RESERVE_BATTERY_PCT

    @property
    def top_cm(self) -> float:
        return max(pose.height_cm for pose in self.path)

    @property
    def ceiling_cm(self) -> float:
        return self.card.setup.ceiling_cm or self.top_cm + limits.CEILING_MARGIN_CM

    @property
    def reach_cm(self) -> float:
        return max(pose.reach_cm for pose in self.path)

    @property
    def needed_room_cm(self) -> int:
        return 100 * math.ceil(round(self.reach_cm) * limits.ROOM_PER_REACH / 100)

    @property
    def abort_reach_cm(self) -> float:
        usual = limits.ABORT_PER_REACH * max(limits.USUAL_REACH_CM, self.reach_cm)
        return min(usual, self.room_cm or math.inf)

    @property
    def past_usual_limits(self) -> str | None:
        """Where it first goes past one."""
        for step, line, poses in self.legs():
            if isinstance(step, steps.Orbit) and step.radius_cm > limits.USUAL_RADIUS_CM:
                return f"{line.where}: its radius is over {limits.USUAL_RADIUS_CM} cm, the usual limit"
            if any(pose.reach_cm > limits.USUAL_REACH_CM + 0.01 for pose in poses):
                return f"{line.where}: it goes over {limits.USUAL_REACH_CM} cm from takeoff, the usual limit"
        return None

    @property
    def past_the_battery(self) -> str | None:
        if self.battery_pct <= 100:
            return None
        longest_s = (100 - limits.RESERVE_BATTERY_PCT) * limits.SECONDS_PER_BATTERY_PCT
        too_long = f"{self.card.path} takes about {self.seconds:.0f} s, and a battery gives {longest_s:.0f}."
        return f"{too_long} Shorten or split it."

    def legs(self) -> Iterator[tuple[Step, StepLine, tuple[LocalPose, ...]]]:
        """Each step with its line, and its poses from the one that it starts at."""
        start = 0
        for step, (line, end) in zip(self.steps, self.origins, strict=True):
            yield step, line, self.path[start : end + 1]
            start = end


def cruise_cm_s(gains: Gains) -> float:
    """One speed in every direction, with neither stick past the cruise size."""
    return limits.CRUISE_STICK * min(gains.forward_cm_s, gains.right_cm_s)


def orbit_cm_s(orbit: steps.Orbit, gains: Gains) -> float:
    """Slow enough for the nose to keep up."""
    return min(cruise_cm_s(gains), orbit.radius_cm * math.radians(limits.CRUISE_STICK * gains.yaw_deg_s))


def plan_flight(card: Card, gains: Gains, read_log: ReadLog) -> Plan:
    """A card that is past the usual limits is planned in any case, to show its size. `cleared` refuses it."""
    flown: list[steps.Step] = []
    path, origins = [LocalPose()], []
    for line in card.lines:
        for step in _resolved(line, card, path[-1], read_log):
            flown.append(step)
            for pose in _poses(step, path[-1], gains):
                _check(line, card, pose)
                path.append(pose)
            origins.append((line, len(path) - 1))
    plan = Plan(card, gains, tuple(flown), tuple(path), tuple(origins))
    if plan.past_the_battery and not plan.past_usual_limits:
        raise CardError(plan.past_the_battery)
    return plan


def cleared(plan: Plan, room_cm: float | None) -> Plan:
    """The plan to fly, if the field's room and a battery are enough for it."""
    need = f"{plan.needed_room_cm} cm of clear ground all round the takeoff point"
    if room_cm is None and plan.past_usual_limits:
        raise CardError(
            f"{plan.past_usual_limits}. It needs {need}. If the field has that room, state it with --room-cm."
        )
    if room_cm is not None and not max(plan.needed_room_cm, 1) <= room_cm < math.inf:
        raise CardError(f"--room-cm is {room_cm:g}, and {plan.card.path} needs {need}. Fly a smaller card.")
    if plan.past_the_battery:
        raise CardError(plan.past_the_battery)
    return replace(plan, room_cm=room_cm)


def _resolved(line: StepLine, card: Card, pose: LocalPose, read_log: ReadLog) -> list[steps.Step]:
    step = line.step
    if isinstance(step, steps.Standoff):
        ahead, _ = rotated(card.setup.target_cm - pose.x_cm, -pose.y_cm, -pose.heading_deg)
        forward = ahead - (step.distance_cm or (step.per_height or 0) * pose.height_cm)
        legs = math.ceil(abs(forward) / limits.MAX_MOVE_CM) if abs(forward) >= 10 else 0
        return [steps.Move(forward_cm=round(forward / legs)) for _ in range(legs)]
    if isinstance(step, steps.Replay):
        file = card.path.parent / step.file
        if not file.is_file():
            raise CardError(f"{line.where}: {file} does not exist. Give its path from the card's folder.")
        try:
            return [StickRuns(runs=read_stick_log(file, step.from_s, step.to_s, read_log))]
        except ValueError as error:
            raise CardError(f"{line.where}: {error}") from None
    return [step]


def _poses(step: steps.Step, pose: LocalPose, gains: Gains) -> Iterator[LocalPose]:
    match step:
        case steps.Takeoff():
            yield pose.moved(TAKEOFF_S, up_cm=limits.TAKEOFF_HEIGHT_CM)
        case steps.Land():
            yield pose.moved(pose.height_cm / _LANDING_CM_S + _TOUCHDOWN_S, up_cm=-pose.height_cm)
        case steps.Climb():
            up = step.height_cm - pose.height_cm
            yield pose.moved(abs(up) / (limits.CLIMB_STICK * gains.climb_cm_s) + 2 * SETTLE_S, up_cm=up)
        case steps.Turn():
            seconds = abs(step.degrees) / (limits.TURN_STICK * gains.yaw_deg_s)
            yield pose.moved(seconds + 2 * SETTLE_S, turn_deg=step.degrees)
        case steps.Move():
            seconds = math.hypot(step.forward_cm, step.right_cm) / cruise_cm_s(gains)
            yield pose.moved(seconds + SETTLE_S, step.forward_cm, step.right_cm)
        case steps.Orbit():
            legs = math.ceil(36 * step.laps)
            angle, side = math.tau * step.laps / legs, 1 if step.direction == "right" else -1
            seconds = angle * step.radius_cm / orbit_cm_s(step, gains) + SETTLE_S / legs
            forward, right = step.radius_cm * (1 - math.cos(angle)), side * step.radius_cm * math.sin(angle)
            for _ in range(legs):
                pose = pose.moved(seconds, forward, right, turn_deg=-side * math.degrees(angle))
                yield pose
        case steps.Hover() | steps.Manual():
            yield pose.moved(step.seconds)
        case steps.Wait():
            yield pose.moved(min(step.seconds, _USUAL_WAIT_S))
        case steps.Gauge():
            for sticks in GAUGE_STICKS:
                pose = pose.flown(step.seconds, sticks, gains).moved(2 * SETTLE_S)
                yield pose
        case StickRuns():
            for seconds, sticks in step.runs:
                parts = math.ceil(4 * seconds)  # sticks that turn and move at once fly a curve
                for _ in range(parts):
                    pose = pose.flown(seconds / parts, sticks, gains)
                    yield pose


def _check(line: StepLine, card: Card, pose: LocalPose) -> None:
    where, step = line.where, line.step
    if pose.reach_cm > limits.MAX_REACH_CM:
        raise CardError(
            f"{where}: it goes over {limits.MAX_REACH_CM} cm from the takeoff point, the limit. Stay nearer."
        )
    highest = min(limits.MAX_HEIGHT_CM, (card.setup.ceiling_cm or math.inf) - limits.CEILING_MARGIN_CM / 2)
    if pose.height_cm > highest + 0.01:
        raise CardError(
            f"{where}: it reaches {pose.height_cm:.0f} cm, and this card may go to {highest:.0f}. Fly lower, "
            f"or set ceiling_cm at least {limits.CEILING_MARGIN_CM // 2} cm above the highest step."
        )
    if pose.height_cm < limits.MIN_HEIGHT_CM - 0.01 and not isinstance(step, steps.Land):
        raise CardError(f"{where}: it sinks below {limits.MIN_HEIGHT_CM} cm. Climb higher before it.")
    if isinstance(step, steps.Orbit) and card.occluder:
        least = card.occluder.min_standoff_cm(pose.height_cm)
        if step.radius_cm < least:
            raise CardError(
                f"{where}: from {pose.height_cm:.0f} cm up and {step.radius_cm:.0f} cm away the camera "
                f"sees over the occluder. Make the radius at least {math.ceil(least)} cm, or fly lower."
            )
