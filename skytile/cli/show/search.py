"""What `search` prints."""

from collections import Counter, defaultdict

from skytile.cli.console import say, show_table, warn
from skytile.cli.show.objects import show_totals
from skytile.searching.forecast import forecast_s
from skytile.searching.plan import Plan
from skytile_edge.phrases import counted, duration, some
from skytile_ground.objects.summary import Objects
from skytile_ground.search.media import Media

_ROWS_SHOWN = 10


def show_plan(plan: Plan, stderr: bool) -> None:
    for card, listing in zip(plan.cards, plan.listings, strict=True):
        found = f"{card.root} has {_described(card.media) or 'no photo or video'}"
        others = f", and {counted(len(card.reasons), 'other file')}" if card.reasons else ""
        say(f"{found}{others}. {plan.search.path / listing} says what becomes of each file.", stderr)
    if before := plan.searched_before:
        say(f"{counted(before, 'file')} had been searched already.", stderr)
    by_detector = defaultdict[str, list[Media]](list)
    for run, files in plan.jobs:
        by_detector[run.detector.name] += files
    for name, files in by_detector.items():
        say(f"{name} will search {_described(files)}.", stderr)
    for name in dict.fromkeys(run.flight_log for run, _ in plan.jobs if run.flight_log):
        say(f"{name} will be read as a flight log.", stderr)
    kinds = {each.camera == "thermal" for card in plan.cards for each in card.media}
    for choice in (each for each in plan.choices if each.is_for_all):
        if len(kinds) > 1 and choice.detector.name in by_detector:
            warn(
                f"{choice.detector.name} does not say what it learnt from, so it will search colour and "
                "thermal pictures alike. If it is for one, give --model colour=MODEL or thermal=MODEL."
            )
    own = dict.fromkeys(run.detector.name for run, _ in plan.jobs if not run.detector.is_built_in)
    if seconds := forecast_s(plan.jobs):
        more = f", and then the time of {some(own)}" if own else ""
        say(f"This will take about {duration(seconds)}{more}.", stderr)


def show_finds(found: Objects) -> None:
    say("")
    if best := found.objects[:_ROWS_SHOWN]:
        rows = ([each.name, *each.place_texts(), f"{each.score:.2f}"] for each in best)
        show_table(["the likeliest finds", "latitude", "longitude", "within m", "score"], rows)
        say("")
    show_totals(found)


def _described(media: list[Media]) -> str:
    parts = []
    for (camera, kind), count in Counter((each.camera, each.kind) for each in media).items():
        seconds = sum(each.seconds for each in media if (each.camera, each.kind) == (camera, kind))
        length = f" ({seconds // 60:.0f}:{seconds % 60 // 1:02.0f})" if seconds else ""
        parts.append(counted(count, f"{camera} {kind.removesuffix('s')}") + length)
    return ", ".join(parts)
