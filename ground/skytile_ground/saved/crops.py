"""The crops that a run's folder holds: a live run's, and those of every count of it."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import closing

from skytile_edge.formats.excerpts import size_of
from skytile_edge.formats.log_index import LogIndex
from skytile_edge.formats.ownership import is_file_within
from skytile_edge.formats.runlog import RunLog
from skytile_edge.sinks.destination import OBJECTS
from skytile_edge.sinks.finds import FINDS, crop_jpeg, crop_key
from skytile_ground.alignment.features import Images
from skytile_ground.objects.count import Count
from skytile_ground.saved.census import Census

LISTED, LEFT_OUT, SPARE = "crops", "left-out", "spare"
"""The folders for the table's objects, for the others, and for boxes that are no object's best now."""


class KeptCrops:
    def __init__(self, log: RunLog, census: Census) -> None:
        self._log, folder = log, log.folder / OBJECTS
        paths = {path.stem: path for path in (log.folder / FINDS).glob("*.jpg")}
        if census:
            paths |= {path.stem: path for path in (folder / SPARE).glob("*.jpg")}
            paths |= {key: folder / name for name, key in _keys(census) if (folder / name).is_file()}
        self.paths = {key: path for key, path in paths.items() if is_file_within(log.folder, path)}
        """By the box that each shows."""

    def best(self, count: Count) -> dict[int, str]:
        """For each object that has one: its best view's, or else its best-scored."""
        choices = defaultdict[int, list[tuple[bool, float, str]]](list)
        starts = {key.partition("_")[0] for key in self.paths}
        for line in map(int, filter(str.isdecimal, starts)):
            for row, object_id in count.sightings.owned_rows(line):
                if (key := crop_key(line, row)) in self.paths:
                    choices[object_id].append((key == _view_key(count, object_id), row[4], key))
        return {object_id: max(own)[2] for object_id, own in choices.items()}

    def jpegs(self, count: Count, ids: Collection[int], images: Images) -> Iterator[tuple[int, str, bytes]]:
        """Each id, key and picture that can be had. A best view that is not kept is cut from its frame."""
        best = self.best(count)
        for object_id, jpeg in self._cut(count, ids, images):
            best.pop(object_id, None)
            yield object_id, _view_key(count, object_id), jpeg
        for object_id in sorted(best.keys() & ids):
            yield object_id, best[object_id], self.paths[best[object_id]].read_bytes()

    def _cut(self, count: Count, ids: Collection[int], images: Images) -> Iterator[tuple[int, bytes]]:
        in_frame = defaultdict(list)
        for object_id in ids:
            if _view_key(count, object_id) not in self.paths:
                in_frame[count.by_id[object_id].frame].append(object_id)
        if not in_frame:
            return
        with closing(LogIndex(self._log)) as index:
            for name, image in images.quickest(list(in_frame)):
                record = index.record(count.views[in_frame[name][0]][0])
                if not record or size_of(image) != record.size:  # then it is not that frame
                    continue
                for object_id in in_frame[name]:
                    if jpeg := crop_jpeg(image, count.by_id[object_id].box):
                        yield object_id, jpeg


def _view_key(count: Count, object_id: int) -> str:
    line, *corners = count.views[object_id]
    return crop_key(line, corners)


def _keys(census: Census) -> Iterator[tuple[str, str]]:
    """Each file's name, and the key of its box. In format 1, that is always its object's best view."""
    if "crops" in census:
        yield from census["crops"].items()
        return
    for each, (line, *corners) in zip(census["objects"], census["views"], strict=True):
        for folder in (LISTED, LEFT_OUT):
            yield f"{folder}/{each['id']}.jpg", crop_key(line, corners)
