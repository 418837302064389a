"""What `objects` prints."""

from skytile.cli.console import say, show_table
from skytile_edge.phrases import counted
from skytile_ground.objects.gaps import SEARCHED_MEANS
from skytile_ground.objects.summary import Objects, TrackedObject
from skytile_ground.outputs.maps import RADIUS_MEANS

_ROWS_SHOWN = 30
_TIMES, _PLACE = ("first s", "last s"), ("latitude", "longitude", "within m")


def show_objects(found: Objects) -> None:
    are_ranked = any(each.found_by for each in found)
    most_seen = sorted(found, key=lambda each: (-each.sightings, -each.score))[:_ROWS_SHOWN]
    shown = found.objects[:_ROWS_SHOWN] if are_ranked else sorted(most_seen, key=lambda each: each.id)
    is_mapped = _is_mapped(found)
    if shown:
        header = ["class", "id", *(_PLACE if is_mapped else _TIMES), "sightings", "score", "best view"]
        show_table(header, (_row(each, is_mapped) for each in shown))
        which = "likeliest" if are_ranked else "that were seen most"
        say(f"These are the {len(shown)} {which}.\n" if len(shown) < len(found) else "")
    show_totals(found)


def show_totals(found: Objects) -> None:
    by_class = ", ".join(f"{count} {name}" for name, count in found.counts.items())
    say(f"{counted(len(found), 'object')}: {by_class}" if by_class else "0 objects")
    if found.rejected:
        say(f"Left out {found.rejected} that a review rejected")
    if found.unreviewed:
        say(f"Left out {found.unreviewed} that nobody has reviewed")
    if found.flickers:
        why = f"with fewer than {found.min_sightings} sightings"
        why = why if found.min_sightings else "that further looks did not bear out"
        say(f"Left out {found.flickers} {why}. `skytile view` shows them, marked as brief")
    if _is_mapped(found):
        say(RADIUS_MEANS)
    if found.coverage:
        bands = (
            f"{band.area_m2 / 10_000:.2f} ha at up to {band.rounded_cm:g} cm a pixel"
            for band in found.coverage
        )
        say(f"Covered {', '.join(bands)}")
    if found.area:
        say(f"{found.area.summary} {SEARCHED_MEANS}")
    for path in found.written:
        say(f"Wrote {path}")


def _is_mapped(found: Objects) -> bool:
    return any(each.lat is not None for each in found)


def _row(each: TrackedObject, is_mapped: bool) -> list[object]:
    where = each.place_texts() if is_mapped else (f"{each.first_t:.1f}", f"{each.last_t:.1f}")
    return [each.class_name, each.id, *where, each.sightings, f"{each.score:.2f}", each.frame]
