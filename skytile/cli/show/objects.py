"""What `objects` prints."""

from skytile.cli.console import say, show_table
from skytile_ground.objects.summary import Objects
from skytile_scoring.phrases import counted

_ROWS_SHOWN, _FLICKER = 30, 3


def show_objects(found: Objects, min_sightings: int) -> None:
    shown = sorted(sorted(found, key=lambda each: -each.sightings)[:_ROWS_SHOWN], key=lambda each: each.id)
    if shown:
        show_table(
            ["class", "id", "first s", "last s", "sightings", "score", "best view"],
            (
                [
                    each.class_name,
                    each.id,
                    f"{each.first_t:.1f}",
                    f"{each.last_t:.1f}",
                    each.sightings,
                    f"{each.score:.2f}",
                    each.frame,
                ]
                for each in shown
            ),
        )
        say(f"These are the {len(shown)} that were seen most.\n" if len(shown) < len(found) else "")
    by_class = ", ".join(f"{count} {name}" for name, count in found.counts.items())
    say(counted(len(found), "object") + f": {by_class}" * bool(by_class))
    if found.flickers:
        say(f"Left out {found.flickers} with fewer than {min_sightings} sightings")
    elif 0 < (brief := sum(each.sightings < _FLICKER for each in found)) < len(found):
        say(f"Of them, {brief} had under {_FLICKER} sightings. --min-sightings {_FLICKER} leaves those out.")
    for path in found.written:
        say(f"Wrote {path}")
