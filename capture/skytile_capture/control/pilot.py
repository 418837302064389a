"""Flies a plan: sticks out, with closed loops on height and heading. It does no I/O and reads no clock.

Each step is a generator that yields its sticks once a tick.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from skytile_flightcards import limits, steps
from skytile_flightcards.plan import GAUGE_STICKS, SETTLE_S, Plan, StickRuns, cruise_cm_s, orbit_cm_s
from skytile_flightcards.sticks import LocalPose, Sticks, rotated

StickStream = Iterator[Sticks]
"""A step's sticks. A `ud` or `yaw` of zero leaves that axis to its closed loop."""

_MIN_STICK = 12  # a real aircraft ignores about ten units
_HEIGHT_SLACK_CM, _HEIGHT_GAIN, _AT_HEIGHT_CM = 7.0, 0.6, 15.0
_HEADING_SLACK_DEG, _HEADING_GAIN, _ON_HEADING_DEG = 1.5, 1.8, 4.0
_TAKEOFF_S, _TAKEOFF_DONE_S, _AIRBORNE_CM = 15.0, 7.0, 40.0
_CLEAR_OF_GROUND_CM = 40.0


class AbortError(Exception):
    """The card cannot be flown any further. The text says why."""


@dataclass(frozen=True)
class StateEstimate:
    t: float
    height_cm: float
    yaw_deg: float
    motors_run: bool
    takeoff_acknowledged: bool


class Pilot:
    def __init__(self, plan: Plan, note: Callable[..., None], unattended: bool) -> None:
        """`note(kind, **fields)` reaches the recording. `unattended` confirms every wait."""
        self.plan, self._note, self._unattended = plan, note, unattended
        self.step: steps.Step = plan.steps[0]
        self.step_number = 1
        self.pose = LocalPose()
        """Dead-reckoned from the sticks, with the measured height and heading."""
        self.goal_height_cm: float | None = None
        self.held_since_t: float | None = None
        """When the operator paused the card, or took over from it."""
        self.is_taken_over = self.is_finished = False
        self.measured: dict[str, float] = {}
        """Gains that a gauge step could measure without a tape."""
        self._goal_heading_deg = self._dt = 0.0
        self._abort_reach_cm = plan.abort_reach_cm
        self._confirmed = False
        self._sticks = Sticks()
        self._estimate: StateEstimate | None = None
        self._flow = self._fly_plan()

    def confirm(self) -> None:
        self._confirmed = True

    def hold(self, take_over: bool) -> None:
        """Pause the card or take over from it; the same again resumes it."""
        if isinstance(self.step, steps.Takeoff):
            return
        if self.held_since_t is not None and (self.is_taken_over or not take_over):
            self.held_since_t, self.is_taken_over = None, False
            self._note("note", text="resumed")
        else:
            self.held_since_t, self.is_taken_over = self.pose.t, take_over
            self._note("note", text="taken over" if take_over else "paused")

    def tick(self, estimate: StateEstimate, keys: Sticks) -> Sticks:
        """The sticks to send now. The operator's `keys` win on any axis where they are not zero."""
        self._sense(estimate)
        if self.held_since_t is None:
            wanted = next(self._flow, Sticks())
        elif estimate.t - self.held_since_t > limits.MAX_WAIT_S:
            raise AbortError(f"the card was held for over {limits.MAX_WAIT_S} s")
        else:
            wanted = Sticks()
        if self.goal_height_cm is None:  # still taking off
            return Sticks()
        lr, fb, ud, yaw = (key or stick for key, stick in zip(keys, wanted, strict=True))
        if self.pose.reach_cm > self._abort_reach_cm and any(wanted[:2]):
            raise AbortError(
                f"it is over {self._abort_reach_cm:.0f} cm from the takeoff point, by dead reckoning"
            )
        height, heading = self.pose.height_cm, self.pose.heading_deg
        if ud:
            self.goal_height_cm = max(limits.MIN_HEIGHT_CM, height)
        if yaw:
            self._goal_heading_deg = heading
        if (ud < 0 and height <= _CLEAR_OF_GROUND_CM) or (ud > 0 and height >= self.plan.ceiling_cm - 40):
            ud = 0
        if self.is_taken_over and any(keys):
            self.held_since_t = estimate.t
        ud = ud or _steer(self.goal_height_cm - height, _HEIGHT_SLACK_CM, _HEIGHT_GAIN, limits.CLIMB_STICK)
        yaw = yaw or _steer(
            self._goal_heading_deg - heading, _HEADING_SLACK_DEG, _HEADING_GAIN, limits.TURN_STICK
        )
        self._sticks = Sticks(lr, fb, ud, yaw)
        return self._sticks

    def _sense(self, estimate: StateEstimate) -> None:
        before, self._estimate = self._estimate or estimate, estimate
        self._dt = estimate.t - before.t
        heading = self.pose.heading_deg + (estimate.yaw_deg - before.yaw_deg + 180) % 360 - 180
        flown = self.pose.flown(self._dt, self._sticks, self.plan.gains)
        self.pose = replace(flown, t=estimate.t, height_cm=estimate.height_cm, heading_deg=heading)

    def _fly_plan(self) -> StickStream:
        flows: dict[type[steps.Step], Callable[[Any], StickStream]] = {
            steps.Takeoff: self._takeoff,
            steps.Climb: self._climb,
            steps.Hover: self._hover,
            steps.Turn: self._turn,
            steps.Move: self._move,
            steps.Orbit: self._orbit,
            steps.Mark: self._mark,
            steps.Wait: self._wait,
            steps.Manual: self._manual,
            steps.Gauge: self._gauge,
            StickRuns: self._replay,
        }
        for number, step in enumerate(self.plan.steps, start=1):
            self.step_number, self.step = number, step
            self._note("step", number=number, text=str(step))
            if type(step) in flows:
                yield from flows[type(step)](step)
        self.is_finished = True

    def _ticks(self, seconds: float) -> Iterator[float]:
        """The time spent so far, once a tick. Time passes only while the step is being flown."""
        spent = 0.0
        while spent < seconds:
            yield spent
            spent += self._dt

    def _stay(self, seconds: float, sticks: Sticks = Sticks()) -> StickStream:  # noqa: B008 - a tuple
        return (sticks for _ in self._ticks(seconds))

    def _settle(self, is_there: Callable[[], bool], within_s: float, failure: str) -> StickStream:
        there_s = 0.0
        for _ in self._ticks(within_s):
            there_s = there_s + self._dt if is_there() else 0.0
            if there_s >= SETTLE_S:
                return
            yield Sticks()
        raise AbortError(failure)

    def _takeoff(self, step: steps.Takeoff) -> StickStream:
        """The state decides: a real aircraft may take off and never say ok."""
        for spent in self._ticks(_TAKEOFF_S):
            estimate = self._estimate
            assert estimate
            is_up = estimate.motors_run and estimate.height_cm > _AIRBORNE_CM
            if is_up and (estimate.takeoff_acknowledged or spent > _TAKEOFF_DONE_S):
                self.goal_height_cm = limits.TAKEOFF_HEIGHT_CM
                return
            yield Sticks()
        raise AbortError("the aircraft did not take off")

    def _climb(self, step: steps.Climb) -> StickStream:
        self.goal_height_cm = step.height_cm
        usual_s = abs(step.height_cm - self.pose.height_cm) / (
            limits.CLIMB_STICK * self.plan.gains.climb_cm_s
        )
        yield from self._settle(
            lambda: abs((self.goal_height_cm or 0) - self.pose.height_cm) <= _AT_HEIGHT_CM,
            2 * usual_s + 15,
            f"the height of {step.height_cm:g} cm was not reached",
        )

    def _turn(self, step: steps.Turn) -> StickStream:
        self._goal_heading_deg += step.degrees
        usual_s = abs(step.degrees) / (limits.TURN_STICK * self.plan.gains.yaw_deg_s)
        yield from self._settle(
            lambda: abs(self._goal_heading_deg - self.pose.heading_deg) <= _ON_HEADING_DEG,
            2 * usual_s + 10,
            f"the turn of {step.degrees:g} degrees was not completed",
        )

    def _hover(self, step: steps.Hover) -> StickStream:
        start_t, heights = self.pose.t, []
        for _ in self._ticks(step.seconds):
            heights.append(self.pose.height_cm)
            yield Sticks()
        self._note(
            "hold",
            from_t=round(start_t, 3),
            goal_cm=round(self.goal_height_cm or 0),
            mean_cm=round(sum(heights) / len(heights)),
            low_cm=round(min(heights)),
            high_cm=round(max(heights)),
        )

    def _glide(self, forward_cm_s: float, right_cm_s: float) -> Sticks:
        """A velocity along the wanted heading, whichever way the nose points just now."""
        forward, right = rotated(forward_cm_s, right_cm_s, self._goal_heading_deg - self.pose.heading_deg)
        return Sticks(
            lr=round(right / self.plan.gains.right_cm_s), fb=round(forward / self.plan.gains.forward_cm_s)
        )

    def _move(self, step: steps.Move) -> StickStream:
        seconds = math.hypot(step.forward_cm, step.right_cm) / cruise_cm_s(self.plan.gains)
        for _ in self._ticks(seconds):
            yield self._glide(step.forward_cm / seconds, step.right_cm / seconds)
        yield from self._stay(SETTLE_S)

    def _orbit(self, step: steps.Orbit) -> StickStream:
        right_cm_s = orbit_cm_s(step, self.plan.gains) * (1 if step.direction == "right" else -1)
        rate_deg_s = -math.degrees(right_cm_s / step.radius_cm)
        seconds, turned_s = 360 * step.laps / abs(rate_deg_s), 0.0
        for spent in self._ticks(seconds):
            self._goal_heading_deg += rate_deg_s * (spent - turned_s)
            turned_s = spent
            yield self._glide(0, right_cm_s)
        self._goal_heading_deg += rate_deg_s * (seconds - turned_s)
        yield from self._stay(SETTLE_S)

    def _mark(self, step: steps.Mark) -> StickStream:
        self._note("event", note="MARK", label=step.label)
        yield Sticks()

    def _until_confirmed(self, seconds: float) -> StickStream:
        self._confirmed = self._unattended  # an Enter from before the prompt does not count
        for _ in self._ticks(seconds):
            if self._confirmed:
                return
            yield Sticks()

    def _wait(self, step: steps.Wait) -> StickStream:
        yield from self._until_confirmed(step.seconds)
        if not self._confirmed:
            raise AbortError(f"nobody pressed Enter within {step.seconds:g} s")
        self._note("confirmed")

    def _manual(self, step: steps.Manual) -> StickStream:
        return self._until_confirmed(step.seconds)

    def _replay(self, step: StickRuns) -> StickStream:
        end_s = spent_s = 0.0
        for seconds, sticks in step.runs:
            end_s += seconds
            while spent_s < end_s:
                yield sticks
                spent_s += self._dt
        yield from self._stay(SETTLE_S)

    def _gauge(self, step: steps.Gauge) -> StickStream:
        """Rates are read over the last two thirds of each push, once the aircraft is up to speed."""
        for sticks in GAUGE_STICKS:
            start = self.pose
            for spent in self._ticks(step.seconds):
                start = self.pose if spent <= step.seconds / 3 else start
                yield sticks
            per_unit = max(sticks) * (self.pose.t - start.t)
            if sticks.ud:
                self.measured["climb_cm_s"] = (self.pose.height_cm - start.height_cm) / per_unit
            if sticks.yaw:
                self.measured["yaw_deg_s"] = (self.pose.heading_deg - start.heading_deg) / per_unit
            yield from self._stay(2 * SETTLE_S)


def _steer(error: float, slack: float, gain: float, max_stick: int) -> int:
    """Proportional, starting past the aircraft's dead band."""
    if abs(error) <= slack:
        return 0
    return round(math.copysign(min(max_stick, _MIN_STICK + gain * (abs(error) - slack)), error))
