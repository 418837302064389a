"""What `cards`, `fly` and `recording` print."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from skytile.cli.console import say, show_table, warn
from skytile_edge.errors import InputError
from skytile_flightcards.forecast import forecast, seconds_by_size, target_sides_cm, warnings_of
from skytile_flightcards.plan import Plan
from skytile_flightcards.steps import Orbit


def parse_settings(assignments: Sequence[str] | None) -> dict[str, str]:
    """`--set NAME=VALUE`."""
    for assignment in assignments or ():
        if "=" not in assignment:
            raise InputError(f"--set is {assignment!r}. Give NAME=VALUE, such as heights_cm=150,250.")
    return dict(assignment.split("=", 1) for assignment in assignments or ())


def plan_figures(plan: Plan) -> dict[str, Any]:
    occluder = plan.card.occluder
    orbits = any(isinstance(step, Orbit) for step in plan.steps)
    return {
        "name": plan.card.setup.name,
        "about": plan.card.setup.about,
        "seconds": round(plan.seconds),
        "battery_pct": plan.battery_pct,
        "top_cm": round(plan.top_cm),
        "ceiling_cm": round(plan.ceiling_cm),
        "reach_cm": round(plan.reach_cm),
        "min_standoff_cm": round(occluder.min_standoff_cm(plan.top_cm)) if occluder and orbits else None,
        "room_cm": plan.needed_room_cm,
        "past_usual_limits": bool(plan.past_usual_limits),
        "parameters": plan.card.parameters,
        "steps": [str(step) for step in plan.steps],
        "target": [asdict(each) for each in forecast(plan)],
        "seconds_by_size": seconds_by_size(plan),
        "warnings": list(warnings_of(plan)),
    }


def show_briefing(plan: Plan, stderr: bool = False) -> None:
    setup, occluder = plan.card.setup, plan.card.occluder
    say(
        f"{setup.name}: about {plan.seconds:.0f} s, needs {plan.battery_pct}% of a battery, "
        f"ceiling {plan.ceiling_cm:.0f} cm, reach {plan.reach_cm:.0f} cm.",
        stderr,
    )
    if setup.targets:
        say(
            f"Put the target{'s' * (setup.targets > 1)} {setup.target_cm:g} cm ahead of the aircraft.", stderr
        )
    if plan.past_usual_limits:
        say(
            f"It is past the usual limits, and needs room: {plan.needed_room_cm} cm of clear ground all "
            "round the takeoff point. `fly` must be told so, with --room-cm.",
            stderr,
        )
    if occluder:
        say(
            f"The occluder is {occluder.width_mm:g} mm wide and {occluder.height_mm:g} mm tall, "
            f"{occluder.gap_mm:g} mm from the target's middle. "
            f"Minimum standoff at {plan.top_cm:.0f} cm up: {occluder.min_standoff_cm(plan.top_cm):.0f} cm.",
            stderr,
        )
    for warning in warnings_of(plan):
        warn(warning)


def show_forecast(plan: Plan) -> None:
    if not (seconds := seconds_by_size(plan)):
        say("Give the card a target_size_cm to learn the target's pixels.\n" * bool(plan.card.setup.targets))
        return
    rows = (
        [each.step, f"{each.seconds:.0f}", _range(each.min_px, each.max_px), f"{each.unseen_s:.0f}"]
        for each in forecast(plan)
        if each.seconds
    )
    show_table(["step", "seconds", "target px", "out of view s"], rows)
    sides = " x ".join(f"{side:.3g}" for side in target_sides_cm(plan.card) or ())
    by_size = ", ".join(f"{band} px {each:.0f} s" for band, each in seconds.items())
    say(f"\nPredicted for a target of {sides} cm, side-on to the takeoff point: {by_size}.\n")


def _range(low: float | None, high: float | None) -> str:
    return " to ".join(dict.fromkeys(f"{px:.0f}" for px in (low, high) if px is not None)) or "-"


def show_summary(summary: dict[str, Any]) -> None:
    battery = (
        f", battery {summary['battery_pct'][0]}% to {summary['battery_pct'][1]}%"
        if summary["battery_pct"]
        else ""
    )
    top = f", up to {summary['top_cm']} cm" if summary["top_cm"] is not None else ""
    say(
        f"{summary['name']}{' (simulated)' * summary['simulated']}: "
        f"{summary['seconds']:.0f} s{top}{battery}, {summary['marks']} marks."
    )
    say(
        f"Frames: {summary['frames_delivered']} delivered ({summary['frames_patched']} patched, "
        f"{summary['frames_undecodable']} undecodable), about {summary['frames_lost']} lost."
    )
    if summary["video_stopped_s"]:
        say(f"The video stopped {summary['video_stopped_s']:.0f} s before the end.")
    if summary["holds"]:
        show_table(
            ["hold", "asked cm", "mean cm", "lowest", "highest"],
            [
                [
                    f"{hold['from_t']:.0f} to {hold['t']:.0f} s",
                    *(hold[key] for key in ("goal_cm", "mean_cm", "low_cm", "high_cm")),
                ]
                for hold in summary["holds"]
            ],
        )
    if summary["reason"]:
        landing = "confirmed" if summary["landing"] == "down" else "unconfirmed"
        say(f"It ended because {summary['reason']}. Landing {landing}.")
