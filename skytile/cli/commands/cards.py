from pathlib import Path
from typing import Annotated

import typer

from skytile.cli.commands import options


def cards(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[CARD...]", help="Shipped cards or YAML files to check and draw."),
    ] = None,
    settings: options.Settings = None,
    gains: options.Gains = None,
    yaml: Annotated[
        bool, typer.Option("--yaml", help="Print the cards' own text, to start a new one from.")
    ] = False,
    json: options.Json = False,
) -> None:
    """List flight cards, or check and draw some."""
    from skytile.cli.console import say, show_json, show_table
    from skytile.cli.show.flight import parse_settings, plan_figures, show_briefing, show_forecast
    from skytile_capture.control.calibration import saved_gains
    from skytile_capture.control.mission import load_plan
    from skytile_flightcards.card import shipped_cards
    from skytile_flightcards.picture import draw_plan

    plans = [
        load_plan(Path(name), parse_settings(settings), gains or saved_gains())
        for name in names or shipped_cards()
    ]
    figures = [plan_figures(plan) for plan in plans]
    if json:
        show_json({"cards": figures})
    elif yaml:
        print("---\n".join(plan.card.path.read_text(encoding="utf-8-sig") for plan in plans), end="")
    elif not names:
        columns = ("name", "seconds", "battery_pct", "ceiling_cm", "reach_cm")
        show_table(
            ["card", "time s", "battery %", "ceiling cm", "reach cm"],
            [[row[key] for key in columns] for row in figures],
        )
        say("`skytile cards NAME` shows a card's parameters and draws its path.")
    else:
        for plan in plans:
            show_briefing(plan)
            say(plan.card.setup.about)
            for name, value in plan.card.parameters.items():
                say(f"  --set {name}={','.join(map(str, value)) if isinstance(value, list) else value}")
            say(f"\n{draw_plan(plan)}\n")
            show_forecast(plan)
