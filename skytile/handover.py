"""The files that a crew takes from a search. They are written again after each card and each review."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from skytile_edge.formats.output import Output
from skytile_ground.objects.count import Findings
from skytile_ground.objects.results import shown
from skytile_ground.outputs.maps import WRITERS
from skytile_ground.outputs.tables import objects_csv
from skytile_ground.review.reviews import REVIEWS
from skytile_ground.search.crops import save_crops
from skytile_ground.search.folder import RUNS, SearchFolder
from skytile_study.report.maps import images_of, search_map
from skytile_study.report.parts import render

TABLE, REPORT = "finds.csv", "report.html"
FILES = *(f"finds{suffix}" for suffix in WRITERS), TABLE, REPORT


class Handover(NamedTuple):
    findings: Findings
    """With the rejected objects too."""
    written: list[Path]
    warnings: list[str]


def files_output(search: Path) -> Output:
    return Output(search, "finds", waits=True)


def hand_over(search: Path, goes_on: Callable[[], bool] = lambda: True) -> Handover:
    """Of the search as it is on the disk when its turn comes. A file that the user has changed is kept.

    `goes_on` is asked once the GPX file is written. The others take longer.
    """
    written, warnings = list[Path](), list[str]()
    with files_output(search) as output:

        def write(name: str, content: Callable[[], bytes]) -> None:
            if output.is_foreign(name):
                warnings.append(
                    f"{search / name} was edited, so it was kept, and is out of date. Move it away."
                )
            else:
                output.append(name, content())
                written.append(search / name)

        joined = SearchFolder(search).saved()
        write(FILES[0], lambda: WRITERS[".gpx"](shown(joined.findings)))
        if not goes_on():
            return Handover(joined.findings, written, warnings)
        crops = save_crops(search, joined, images_of)
        findings = joined.findings.with_crops({number: own[0] for number, own in crops.items() if own})
        kept = shown(findings)
        for name in FILES[1:-2]:
            write(name, partial(WRITERS[Path(name).suffix], kept))
        inside = {each.id: each.crop.relative_to(search) for each in kept.objects if each.crop}
        write(TABLE, lambda: objects_csv(kept.with_crops(inside)))
        write(REPORT, lambda: render("Search", [search_map("", findings, crops)]))
    return Handover(findings, written, warnings)


def is_behind(search: Path) -> bool:
    """As when a server was killed just after a review."""
    report, reviews = search / REPORT, search.glob(f"{RUNS}/*/{REVIEWS}")
    return report.exists() and any(each.stat().st_mtime >= report.stat().st_mtime for each in reviews)
