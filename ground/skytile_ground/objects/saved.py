"""What a count leaves in the run's folder. With that, the next one needs no images: the card may be out."""

import io
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from skytile_edge.formats.output import Output
from skytile_edge.formats.ownership import is_file_within
from skytile_ground.alignment.features import FrameMatches, Images
from skytile_ground.objects.census import Census, log_state, saved_census
from skytile_ground.objects.count import Count
from skytile_ground.objects.summary import TrackedObject
from skytile_ground.outputs import CENSUS, FOLDER, MAP, MATCHES, TABLE, crop_name, spare_crop_name
from skytile_ground.outputs.crops import crops
from skytile_ground.outputs.maps import Map, geojson
from skytile_ground.outputs.tables import objects_csv


class SavedCount:
    """`census` and `matches` are the last count's, if that was of the log as it is now.

    Open it before the log is read, since that may grow.
    """

    def __init__(self, run: Path) -> None:
        self._folder, self.census = run / FOLDER, saved_census(run)
        self._log_state = log_state(run)
        self.matches: FrameMatches = {}
        if self.census:
            with suppress(OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile):
                self.matches = _read_matches(self._folder / MATCHES)

    def replace(
        self, count: Count, census: Census, found: list[TrackedObject], chart: Map, images: Images
    ) -> list[TrackedObject]:
        """Returns `found`, with the crops that there are."""
        cropped = dict[int, str]()

        def within(parent: Path) -> list[TrackedObject]:
            return [
                replace(each, crop=parent / cropped[each.id]) if each.id in cropped else each
                for each in found
            ]

        def files() -> Iterator[tuple[str, bytes]]:
            for object_id, jpeg in crops(count.seen, found, images):
                yield cropped.setdefault(object_id, crop_name(object_id)), jpeg
            listed = {each.id for each in found}
            for object_id, path in self._crops_of(census):
                if object_id not in listed:
                    yield spare_crop_name(object_id), path.read_bytes()
                elif object_id not in cropped:
                    yield cropped.setdefault(object_id, crop_name(object_id)), path.read_bytes()
            if not count.unmapped:
                yield MAP, geojson(chart)
            if matches := self.matches | count.matches:
                yield MATCHES, _matches_bytes(matches)
            yield CENSUS, census.to_bytes(self._log_state)
            yield TABLE, objects_csv(within(Path()))

        with Output(self._folder, "objects") as output:
            output.replace(files(), force=True, sync=False)
        return within(self._folder)

    def _crops_of(self, census: Census) -> Iterator[tuple[int, Path]]:
        """The last count's, for those of the new one's objects whose best view is the same."""
        last = dict(zip(self.census.views, self.census.objects, strict=True)) if self.census else {}
        for view, each in zip(census.views, census.objects, strict=True):
            if view in last and (path := saved_crop(self._folder.parent, last[view].id)):
                yield each.id, path


def saved_crop(run: Path, object_id: int) -> Path | None:
    paths = (run / FOLDER / name(object_id) for name in (crop_name, spare_crop_name))
    return next((path for path in paths if is_file_within(run, path)), None)


def _matches_bytes(matches: FrameMatches) -> bytes:
    content, counts = io.BytesIO(), [pixels.shape[1] for pixels in matches.values()]
    np.savez(content, frames=list(matches), counts=counts, pixels=np.concatenate([*matches.values()], axis=1))
    return content.getvalue()


def _read_matches(path: Path) -> FrameMatches:
    with np.load(path) as file:
        pixels = np.split(file["pixels"], file["counts"].cumsum()[:-1], axis=1)
        return dict(zip(map(tuple, file["frames"].tolist()), pixels, strict=True))
