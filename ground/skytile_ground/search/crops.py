"""The picture of each find in a search's folder: its box, marked at the corners, and the ground about it."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np

from skytile_edge.boxes import Image
from skytile_edge.formats.excerpts import SURE_MARGIN_PX, Excerpt, part_of, size_of
from skytile_edge.formats.log_index import LogIndex
from skytile_edge.formats.output import Output
from skytile_edge.formats.runlog import RunLog
from skytile_edge.sinks.excerpts import Excerpts
from skytile_ground.alignment.features import Images
from skytile_ground.joined.joined import Joined, Member
from skytile_ground.joined.part import Part

CROPS = "crops"
_CLEAR_PX, _TICK_PX, _TICK_BGR = 6, 6, (0, 255, 255)


def save_crops(search: Path, joined: Joined, images_of: Callable[[RunLog], Images]) -> dict[int, list[Path]]:
    """By number, one for each camera that saw it. A crop that is there already never changes."""
    folder = search / CROPS
    there = {path.name for path in folder.glob("*.jpg")}
    wanted = {
        number: dict(_named(number, own)) for number, own in joined.members.items() if own[0].found.confirmed
    }
    lacking = defaultdict[Part, list[tuple[str, Member]]](list)
    for name, member in (each for own in wanted.values() for each in own.items() if each[0] not in there):
        lacking[member.part].append((name, member))
    for part, own in lacking.items():
        with Output(folder, CROPS, waits=True) as output:
            for name, jpeg in _cut(part.log, own, images_of(part.log)):
                output.append(name, jpeg, sync=False)
                there.add(name)
    return {number: [folder / name for name in own if name in there] for number, own in wanted.items()}


def _named(number: int, members: Sequence[Member]) -> Iterator[tuple[str, Member]]:
    firsts = {each.part.camera: each for each in reversed(members)}
    yield f"{number}.jpg", firsts.pop(members[0].part.camera)
    yield from ((f"{number}-{camera}.jpg", each) for camera, each in firsts.items())


def _cut(log: RunLog, named: list[tuple[str, Member]], images: Images) -> Iterator[tuple[str, bytes]]:
    in_frame = defaultdict[str, list[tuple[str, Member]]](list)
    for name, member in named:
        in_frame[member.found.frame].append((name, member))
    _keep_marks(log, [member for _, member in named if member.found.marked], images)
    for frame, picture in images.quickest(list(in_frame)):
        for name, member in in_frame[frame]:
            yield name, cv2.imencode(".jpg", _with_ticks(picture, member.found.box))[1].tobytes()


def _keep_marks(log: RunLog, marks: list[Member], images: Images) -> None:
    """While the card is at hand, the ground about a mark is kept as any find's is."""
    for frame, image in images({each.found.frame for each in marks}):
        own = [each for each in marks if each.found.frame == frame]
        with closing(LogIndex(log)) as index, Excerpts(log.folder) as excerpts:
            if record := index.record(own[0].view[0]):
                excerpts.keep(record, image, [each.found.box for each in own])


def _with_ticks(picture: Excerpt | Image, box: Sequence[float]) -> Image:
    outwards = np.array([-1, -1, 1, 1])
    window = (box + SURE_MARGIN_PX * outwards).round().clip(0, size_of(picture) * 2).astype(int)
    image = part_of(picture, window.tolist()).copy()
    x1, y1, x2, y2 = (box + _CLEAR_PX * outwards - np.tile(window[:2], 2)).round().astype(int).tolist()
    corners = ((x, y, across, down) for x, across in ((x1, 1), (x2, -1)) for y, down in ((y1, 1), (y2, -1)))
    ticks = [
        np.array([(x + a * _TICK_PX, y), (x, y), (x, y + d * _TICK_PX)], np.int32) for x, y, a, d in corners
    ]
    cv2.polylines(image, ticks, False, _TICK_BGR)
    return image
