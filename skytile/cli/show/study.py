"""What `study` prints."""

from collections import Counter

from skytile.cli.console import say, show_table, show_tables
from skytile.cli.show.comparison import show_arms
from skytile_edge.phrases import counted, some
from skytile_study.runner.results import Study
from skytile_study.runner.tables import budget_table, cells_table


def show_work(study: Study) -> None:
    done = sum(cell.status == "done" for cell in study.cells)
    say(f"The plan is sound. It has {counted(len(study.cells), 'cell')}, of which {done} are done.")
    if study.work:
        say("")
        show_table(["step", "for"], ([place, some(cells, 4)] for place, cells in study.work.items()))
        kinds = Counter(place.partition("/")[0] for place in study.work)
        say(f"\nTo run: {', '.join(f'{count} {kind}' for kind, count in kinds.items())}.")


def show_study(study: Study) -> None:
    say("")
    show_tables(cells_table(study.cells, study.slice), budget_table(study.cells, study.slice))
    if study.comparisons:
        show_arms(study.comparisons)
