"""What `cards`, `fly` and `recording` print."""

from dataclasses import asdict
from typing import Any

from skytile.cli.console import say, show_table
from skytile_flightcards.forecast import forecast, seconds_by_size, target_sides_cm, warnings_of
from skytile_flightcards.plan import Plan
from skytile_flightcards.steps import Orbit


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


def show_forecast(plan: Plan) -> None:
    if not (seconds := seconds_by_size(plan)):
        if plan.card.setup.targets:
            say("Give the card a target_size_cm to learn the target's pixels.\n")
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
    name = f"{summary['name']} (simulated)" if summary["simulated"] else summary["name"]
    facts = [f"{summary['seconds']:.0f} s"]
    if summary["battery_pct"]:
        facts += [f"up to {summary['top_cm']} cm", "battery {}% to {}%".format(*summary["battery_pct"])]
    say(f"{name}: {', '.join(facts)}, {summary['marks']} marks.")
    say(
        f"Frames: {summary['frames_delivered']} delivered ({summary['frames_patched']} patched, "
        f"{summary['frames_undecodable']} undecodable), about {summary['frames_lost']} lost."
    )
    if summary["video_stopped_s"]:
        say(f"The video stopped {summary['video_stopped_s']:.0f} s before the end.")
    if summary["holds"]:
        heights = ("goal_cm", "mean_cm", "low_cm", "high_cm")
        rows = (
            [f"{hold['from_t']:.0f} to {hold['t']:.0f} s", *(hold[key] for key in heights)]
            for hold in summary["holds"]
        )
        show_table(["hold", "asked cm", "mean cm", "lowest", "highest"], rows)
    if summary["reason"]:
        landing = "confirmed" if summary["landing"] == "down" else "unconfirmed"
        say(f"It ended because {summary['reason']}. Landing {landing}.")
