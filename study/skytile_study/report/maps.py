"""The report's map: of a run, of several as one, or of a search. Each find then has a page of its own."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from skytile_capture.recording.run_images import RunImages
from skytile_edge.errors import InputError
from skytile_edge.formats.runlog import RunLog
from skytile_edge.phrases import counted, some
from skytile_ground.joined.joined import joined_runs
from skytile_ground.objects.count import Count, Findings
from skytile_ground.objects.gaps import SEARCHED_MEANS
from skytile_ground.objects.summary import TrackedObject
from skytile_ground.outputs.coordinates import coordinates
from skytile_ground.outputs.maps import RADIUS_MEANS
from skytile_ground.pose.advice import NO_POSE
from skytile_ground.review.reviewer import Reviewer
from skytile_ground.saved.folder import CENSUS, CountFolder
from skytile_study.report.map_chart import map_chart
from skytile_study.report.parts import FindPage, Section, embedded
from skytile_study.report.sketch import sketch

Crops = Callable[[list[int]], Mapping[int, Sequence[bytes]]]
"""From objects' ids to their JPEGs."""

_SHOWN, _GAPS_SHOWN = 200, 20


def runs_map(runs: Mapping[str, Path]) -> list[Section]:
    """One for all that have positions, by their current counts, with the reviews as they are now."""
    counts, notes = dict[str, tuple[CountFolder, Count]](), list[Section]()
    for name, folder in ((name, CountFolder(RunLog(path))) for name, path in runs.items()):
        if folder.log.info.task != "detect" or not _may_have_poses(folder):
            continue
        try:
            why = (count := folder.current(images_of(folder.log))).unmapped
        except InputError as error:
            why = str(error)
        if not why:
            counts[name] = folder, count
        elif why != NO_POSE:
            notes.append(Section(f"Map: {name}", notes=[f"There is no map. {why}"]))
    if len(counts) == 1:
        ((name, (folder, count)),) = counts.items()
        reviewed = Reviewer(folder.log.folder, count).reviewed
        return [map_section(name, reviewed, partial(_jpegs, folder.log, reviewed)), *notes]
    if not counts:
        return notes
    folders, own = zip(*counts.values(), strict=True)
    area = next((folder.options.area for folder in folders if folder.options.area), None)
    joined = joined_runs(list(counts), [folder.log for folder in folders], own, area)

    def crops(numbers: list[int]) -> dict[int, list[bytes]]:
        jpegs = {number: list[bytes]() for number in numbers}
        for part in joined.parts:
            ids = {each.found.id: at for at in numbers for each in joined.members[at] if each.part is part}
            for object_id, found in _jpegs(part.log, part.reviewer.reviewed, list(ids)).items():
                jpegs[ids[object_id]] += found
        return jpegs

    return [map_section(some(counts), joined.findings, crops), *notes]


def search_map(name: str, findings: Findings, crops: Mapping[int, Sequence[Path]]) -> Section:
    return map_section(
        name, findings, lambda ids: {at: [*map(Path.read_bytes, crops.get(at, ()))] for at in ids}
    )


def map_section(name: str, reviewed: Findings, crops: Crops) -> Section:
    section, kept = Section(f"Map: {name}" if name else "Map"), reviewed.kept()
    ranked = sorted(kept.confirmed, key=lambda each: (not each.review, not each.note, -each.score))
    best = [each for at, each in enumerate(ranked) if at < _SHOWN or each.review or each.note]
    total = counted(len(kept.mapped), "object")
    if len(best) < len(ranked):
        total += f"; the {len(best)} likeliest are listed"
    left_out = {
        "that a review rejected": len(reviewed.objects) - len(kept.objects),
        "seen too briefly to be confirmed": len(kept.objects) - len(kept.confirmed),
        "with no position": len(kept.confirmed) - len(kept.mapped),
    }
    section.lead = [f"{kept.area.summary} {SEARCHED_MEANS}"] if kept.area else []
    section.warnings = kept.warnings
    section.notes = [f"{total}. {RADIUS_MEANS}"]
    section.notes += [f"The map leaves out {number} {why}." for why, number in left_out.items() if number]
    if kept.mapped or kept.coverage or kept.area or not kept.flight.is_empty:
        placed = [each for each in best if each.lat is not None]
        section.sketch = sketch(kept, placed)
        section.for_a_paper = partial(map_chart, f"map {name}", kept, placed)
    section.tables = {f"{what} {name}": table for what, table in _tables(kept, best) if len(table) > 1}
    jpegs = crops([each.id for each in best])
    section.finds = [_page(each, jpegs.get(each.id, ())) for each in best]
    return section


def _tables(kept: Findings, best: list[TrackedObject]) -> Iterator[tuple[str, list[list[str]]]]:
    bands = ([f"up to {band.rounded_cm:g}", f"{band.area_m2 / 10_000:.2f}"] for band in kept.coverage)
    yield "coverage", [["cm a pixel", "hectares covered"], *bands]
    gaps = (
        (name, gap.outline.representative_point())
        for name, gap in (kept.area.named_gaps if kept.area else [])
    )
    yield (
        "gaps",
        [["gap", "a place in it"], *([name, f"{at.y:.6f}, {at.x:.6f}"] for name, at in gaps)][
            : _GAPS_SHOWN + 1
        ],
    )
    rows = (
        [each.class_name, str(each.id), *each.place_texts(), f"{each.score:.2f}", str(each.sightings)]
        for each in best
    )
    yield "objects", [["class", "id", "latitude", "longitude", "within m", "score", "sightings"], *rows]


def _page(each: TrackedObject, jpegs: Sequence[bytes]) -> FindPage:
    facts = {"Position": "none"}
    if each.lat is not None and each.lon is not None:
        how = (
            ", and was moving" if each.path else ", of a pin that was moved in review" if each.pinned else ""
        )
        facts = coordinates(each.lat, each.lon) | {"Radius": f"within {each.radius_m:.1f} m{how}"}
    facts["Time"] = each.taken or "not stated by the camera"
    facts["Picture"] = each.frame
    found = f"score {each.score:.2f}, in {counted(each.sightings, 'look')}"
    facts["Found"] = "marked in review" if each.marked else "; ".join([found, *each.found_by])
    facts["Review"] = each.review or "not reviewed"
    facts |= {"Note": each.note} if each.note else {}
    return FindPage(each.name, [embedded(jpeg, "jpeg", each.name) for jpeg in jpegs], facts)


def _jpegs(log: RunLog, count: Count, ids: list[int]) -> dict[int, list[bytes]]:
    return {each: [jpeg] for each, _, jpeg in CountFolder(log).crops().jpegs(count, ids, images_of(log))}


def images_of(log: RunLog) -> RunImages:
    return RunImages.of(log, CountFolder(log).options.source)


def _may_have_poses(folder: CountFolder) -> bool:
    """Counting takes time, and most runs of a study have no map."""
    if (folder.path / CENSUS).is_file() or folder.options.pose:
        return True
    return any(pose and pose.lat is not None for pose in (line.pose for line in folder.log))
