"""Reviewed findings, as the map files hold them and as `skytile.objects` gives them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from skytile_edge.phrases import counted
from skytile_ground.objects.count import F, Findings
from skytile_ground.objects.summary import Objects


def shown(reviewed: F, only_accepted: bool = False) -> F:
    kept = reviewed.kept(only_accepted)
    if not kept.unmapped and (unplaced := len(kept.confirmed) - len(kept.mapped)):
        lack = f"The map lacks {counted(unplaced, 'object')} that had no position. The table has all."
        return replace(kept, warnings=[*kept.warnings, lack])
    return kept


def objects_of(
    reviewed: Findings,
    written: Sequence[Path],
    warnings: Sequence[str],
    only_accepted: bool = False,
    min_sightings: int | None = None,
) -> Objects:
    """`warnings` are more than the findings' own."""
    kept, verdicts = shown(reviewed, only_accepted), [each.review for each in reviewed.objects]
    return Objects(
        tuple(kept.confirmed),
        tuple(each for each in kept.objects if not each.confirmed),
        tuple(written),
        (*kept.warnings, *warnings),
        tuple(kept.coverage),
        rejected=verdicts.count("rejected"),
        unreviewed=verdicts.count(None) if only_accepted else 0,
        min_sightings=min_sightings,
        area=kept.area,
    )
