from pathlib import Path
from typing import Annotated, Any

import typer

from skytile.cli.flags import Json, with_flags
from skytile_capture.options import CardOptions


@with_flags(CardOptions.pick("settings", "gains"))
def cards(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[CARD...]", help="Shipped cards or YAML files to check and draw."),
    ] = None,
    yaml: Annotated[
        bool, typer.Option("--yaml", help="Print the cards' own text, to start a new one from.")
    ] = False,
    json: Json = False,
    **given: Any,
) -> None:
    """List flight cards, or check and draw some."""
    from skytile.cli.console import say, show_json, show_table, warn
    from skytile.cli.show.flight import plan_figures, show_forecast
    from skytile_capture.control.mission import load_plan, saved_gains
    from skytile_flightcards.card import shipped_cards
    from skytile_flightcards.forecast import briefing, warnings_of
    from skytile_flightcards.picture import draw_plan

    asked = CardOptions(**given)
    gains = asked.gains or saved_gains()
    plans = [load_plan(Path(name), asked.settings, gains) for name in names or shipped_cards()]
    if json:
        show_json({"cards": [plan_figures(plan) for plan in plans]})
    elif yaml:
        print("---\n".join(plan.card.text for plan in plans), end="")
    elif not names:
        columns = ("name", "seconds", "battery_pct", "ceiling_cm", "reach_cm")
        rows = ([figures[key] for key in columns] for figures in map(plan_figures, plans))
        show_table(["card", "time s", "battery %", "ceiling cm", "reach cm"], rows)
        say("`skytile cards NAME` shows a card's parameters and draws its path.")
    else:
        for plan in plans:
            say("\n".join(briefing(plan)))
            warn(*warnings_of(plan))
            say(plan.card.setup.about)
            for name, value in plan.card.parameters.items():
                say(f"  --set {name}={','.join(map(str, value)) if isinstance(value, list) else value}")
            say(f"\n{draw_plan(plan)}\n")
            show_forecast(plan)
