"""The lines that `export`, `run` and `bench` all print about a bundle and its tiles."""

from skytile.cli.console import say, warn
from skytile_edge.formats.runlog import RunSettings
from skytile_edge.tiling.plan import Size, TilePlan, format_size


def show_plan(frame: Size, plan: TilePlan, input_size: Size, stderr: bool = False) -> None:
    say(
        f"{format_size(frame)} frames: {format_size(plan.grid)} tiles of {format_size(plan.windows[0].size)} "
        f"into a {format_size(input_size)} input, magnification {plan.magnification:.2f}x",
        stderr,
    )
    if plan.shrinks:
        warn("The magnification is under 1, so small targets shrink. Use --tiles auto, or a larger --imgsz.")


def warn_saturated(count: int, frames: int, settings: RunSettings) -> None:
    if count and settings.screened:
        warn(
            f"{count} of {frames} frames were too crowded for the screened head, so boxes may be missing. "
            "Add --no-screen, raise --conf, or export with more --candidates."
        )
    elif count:
        warn(
            f"{count} of {frames} frames were saturated: a tile had more cells above {settings.conf} "
            "than the bundle has candidates, so boxes may be missing. Raise --conf, or export with more "
            "--candidates."
        )
