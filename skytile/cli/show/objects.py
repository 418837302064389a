"""What `objects` prints."""

from skytile.cli.console import say, show_table
from skytile_edge.phrases import counted
from skytile_ground.objects.summary import Objects, TrackedObject
from skytile_ground.outputs.maps import RADIUS_MEANS

_ROWS_SHOWN = 30
_TIMES, _PLACE = ("first s", "last s"), ("latitude", "longitude", "within m")


def show_objects(found: Objects) -> None:
    shown = sorted(sorted(found, key=lambda each: -each.sightings)[:_ROWS_SHOWN], key=lambda each: each.id)
    if shown:
        is_mapped = any(each.lat is not None for each in found)
        show_table(
            ["class", "id", *(_PLACE if is_mapped else _TIMES), "sightings", "score", "best view"],
            (
                [
                    each.class_name,
                    each.id,
                    *(_place(each) if is_mapped else (f"{each.first_t:.1f}", f"{each.last_t:.1f}")),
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
    if found.rejected:
        say(f"Left out {found.rejected} that a review rejected")
    if found.unreviewed:
        say(f"Left out {found.unreviewed} that nobody has reviewed")
    if found.flickers:
        say(
            f"Left out {found.flickers} with fewer than {found.min_sightings} sightings. "
            "`skytile view` shows them, marked as brief"
        )
    if any(each.lat is not None for each in found):
        say(RADIUS_MEANS)
    if found.coverage:
        bands = (
            f"{band.area_m2 / 10_000:.2f} ha at up to {band.cm_per_px:g} cm a pixel"
            for band in found.coverage
        )
        say(f"Covered {', '.join(bands)}")
    for path in found.written:
        say(f"Wrote {path}")


def _place(each: TrackedObject) -> tuple[str, ...]:
    if each.lat is None:
        return ("-",) * len(_PLACE)
    return f"{each.lat:.6f}", f"{each.lon:.6f}", f"{'moving, ' * bool(each.path)}{each.radius_m:.1f}"
