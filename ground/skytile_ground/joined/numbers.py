"""Each object's number. Crews say it over the radio, so in a search it is written down, and never changes.

A number names boxes of run logs, as a review does, since ids change when a run is counted again.
"""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

from skytile_edge.formats.files import append_lines
from skytile_edge.formats.output import Output
from skytile_ground.joined.matching import matched
from skytile_ground.joined.part import Part
from skytile_ground.objects.sightings import Sighting

NUMBERS = "numbers.jsonl"

Numbers = dict[int, int]
"""Of one run's objects, by their ids."""


class _Line(BaseModel):
    run: str
    """The name of its folder."""
    numbers: list[tuple[int, Sighting]]


def numbered(parts: Sequence[Part], search: Path | None = None) -> list[Numbers]:
    """Each part's. Finds that have no number yet join an object or get the next, the likeliest first."""
    with ExitStack() as stack:
        path = None
        with suppress(OSError):  # a folder that cannot be written is still shown
            if search:
                path = stack.enter_context(Output(search, "numbers", waits=True)).folder / NUMBERS
        lines = _read(search / NUMBERS) if search else []
        last = max((number for line in lines for number, _ in line.numbers), default=0)
        every = [_resolved(part, lines) for part in parts]
        for part, numbers in zip(parts, every, strict=True):
            count = part.reviewer.reviewed
            if not (new := [each for each in count.objects if each.id not in numbers]):
                continue
            others = [each for each in zip(parts, every, strict=True) if each[0] is not part and each[1]]
            numbers |= matched(part, [each for each in new if not each.marked], others, set(numbers.values()))
            for each in sorted(new, key=lambda each: (each.marked, not each.confirmed, -each.score, each.id)):
                if each.id not in numbers:
                    last = numbers[each.id] = last + 1
            if path:
                own = [(numbers[each.id], count.views[each.id]) for each in new]
                append_lines(path, [_Line(run=part.log.folder.name, numbers=own).model_dump_json()])
    return every


def _read(path: Path) -> list[_Line]:
    """A line that a power cut tore is made again."""
    lines = []
    for text in path.read_bytes().splitlines() if path.exists() else ():
        with suppress(ValidationError):
            lines.append(_Line.model_validate_json(text))
    return lines


def _resolved(part: Part, lines: list[_Line]) -> Numbers:
    """Where a new count has made one object of two, it has the lower number."""
    ids = {view: object_id for object_id, view in part.reviewer.reviewed.views.items()}
    own = (each for line in lines if line.run == part.log.folder.name for each in line.numbers)
    found = (
        (ids.get(view) or part.reviewer.id_of(view), number) for number, view in sorted(own, reverse=True)
    )
    return {object_id: number for object_id, number in found if object_id is not None}
