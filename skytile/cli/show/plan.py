"""The line that `export`, `run` and `bench` all print about a bundle and its tiles."""

from skytile.cli.console import say
from skytile_edge.sizes import Size, format_size
from skytile_edge.tiling.plan import TilePlan


def show_plan(frame: Size, plan: TilePlan, input_size: Size, stderr: bool = False) -> None:
    say(
        f"{format_size(frame)} frames: {format_size(plan.grid)} tiles of {format_size(plan.windows[0].size)} "
        f"into a {format_size(input_size)} input, magnification {plan.magnification:.2f}x",
        stderr,
    )
