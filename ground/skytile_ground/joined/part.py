"""One run, as a part of a map of several."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path

from skytile_edge.boxes import Floats
from skytile_edge.formats.excerpts import Excerpt
from skytile_edge.formats.runlog import RunLog
from skytile_edge.sinks.destination import OBJECTS
from skytile_edge.sinks.finds import crop_jpeg
from skytile_ground.objects.colours import colour_of
from skytile_ground.objects.summary import TrackedObject
from skytile_ground.review.reviewer import Reviewer
from skytile_ground.saved.crops import LEFT_OUT, LISTED


@dataclass(frozen=True, eq=False)
class Part:
    log: RunLog
    reviewer: Reviewer
    title: str = ""
    """What its warnings begin with."""
    camera: str = ""
    found_by: str = ""
    pictures: str = ""
    """Runs that have the same show the same picture in each line."""
    began: datetime | None = None
    """A video's first frame, by the camera's clock."""
    shows_people: bool = True
    """Its coverage counts towards an area's share."""
    _colours: dict[int, Floats | None] = field(default_factory=dict)

    @property
    def detector(self) -> tuple[str, tuple[str, ...]]:
        """Equal for two runs of one detector. A rule's hash changes with each release."""
        return "" if self.is_rule else self.log.info.bundle_hash, tuple(self.log.info.classes)

    @property
    def is_rule(self) -> bool:
        """Its detector has no network, and cannot say what a find is."""
        return self.log.info.settings.backend == "opencv"

    def time_of(self, found: TrackedObject) -> datetime | None:
        """By the camera's clock."""
        if found.taken:
            return datetime.fromisoformat(found.taken[:19])
        return self.began and self.began + timedelta(seconds=found.last_t)

    def crop(self, object_id: int) -> Path | None:
        """As its count was saved."""
        paths = (self.log.folder / OBJECTS / folder / f"{object_id}.jpg" for folder in (LISTED, LEFT_OUT))
        return next(filter(Path.is_file, paths), None)

    def colour(self, object_id: int) -> Floats | None:
        if object_id not in self._colours:
            content = path.read_bytes() if (path := self.crop(object_id)) else self._excerpted(object_id)
            self._colours[object_id] = colour_of(content) if content else None
        return self._colours[object_id]

    def _excerpted(self, object_id: int) -> bytes | None:
        line, *box, _ = self.reviewer.reviewed.views[object_id]
        excerpt = (
            Excerpt.read(self.log.folder, record) if (record := self.reviewer.pictures.record(line)) else None
        )
        return crop_jpeg(excerpt, box) if excerpt else None
