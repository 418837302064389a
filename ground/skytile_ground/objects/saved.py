"""What a count leaves in the run's folder. With that, the next one needs no card."""

import gzip
import io
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from hashlib import sha256
from pathlib import Path

import numpy as np

from skytile_edge.formats.output import Output
from skytile_edge.formats.predictions import Predictions
from skytile_edge.formats.runlog import RunLog
from skytile_ground.alignment.features import FrameMatches, Images
from skytile_ground.objects.census import Census, log_state, saved_facts
from skytile_ground.objects.count import Count, Earlier, count_objects
from skytile_ground.objects.kept_crops import KeptCrops
from skytile_ground.objects.options import CountOptions
from skytile_ground.objects.poses import Reading
from skytile_ground.objects.summary import TrackedObject
from skytile_ground.outputs import (
    CENSUS,
    FOLDER,
    MAP,
    MATCHES,
    OPTIONS,
    POSES,
    SPARE,
    TABLE,
    crop_name,
    left_out_crop_name,
)
from skytile_ground.outputs.crops import crops
from skytile_ground.outputs.maps import Map, geojson
from skytile_ground.outputs.tables import objects_csv


class SavedCount:
    """Open it before the log is read, since that may grow."""

    def __init__(self, run: Path) -> None:
        self._folder, self._log_state = run / FOLDER, log_state(run)
        self.earlier = earlier_count(run)
        self.edited: list[str] = []
        """The files that `replace` left as they were, since the user has changed them."""

    def replace(
        self, count: Count, options: CountOptions, found: list[TrackedObject], chart: Map, images: Images
    ) -> dict[int, Path]:
        """`found` are those that the table lists. Returns each object's crop, where there is one."""
        census, listed, cropped = Census.of(count), {each.id for each in found}, dict[int, str]()

        def name_of(object_id: int) -> str:
            return crop_name(object_id) if object_id in listed else left_out_crop_name(object_id)

        def files() -> Iterator[tuple[str, bytes]]:
            kept, views = KeptCrops(self._folder.parent), census.view_keys
            uncut = (each for each in count.objects if views[each.id] not in kept.paths)
            for object_id, jpeg in crops(count.seen, uncut, images):
                cropped[object_id] = views[object_id]
                yield name_of(object_id), jpeg
            for object_id, key in kept.best(census).items():
                if object_id not in cropped:
                    cropped[object_id] = key
                    yield name_of(object_id), kept.paths[key].read_bytes()
            used = set(cropped.values())
            for key, path in kept.paths.items():
                if key not in used and path.is_relative_to(self._folder):
                    yield f"{SPARE}/{key}.jpg", path.read_bytes()
            # Without its census, nothing says which box a crop shows. It still cannot be made again.
            strays = {self._folder / name for name in output.earlier() if name.endswith(".jpg")}
            contents = {path.read_bytes() for path in strays - set(kept.paths.values())}
            yield from ((f"{SPARE}/unknown-{sha256(each).hexdigest()[:16]}.jpg", each) for each in contents)
            if not count.unmapped:
                yield MAP, geojson(chart)
            if matches := self.earlier.matches | count.learnt.matches:
                yield MATCHES, _matches_bytes(matches)
            if reading := count.learnt.reading or self.earlier.reading:
                yield POSES, gzip.compress(reading.model_dump_json().encode(), 1)
            yield OPTIONS, options.to_bytes(str(self._log_state[0]))
            yield CENSUS, census.to_bytes(self._log_state, {name_of(at): key for at, key in cropped.items()})
            yield (
                TABLE,
                objects_csv(
                    replace(each, crop=Path(name_of(each.id))) if each.id in cropped else each
                    for each in found
                ),
            )

        with Output(self._folder, "objects") as output:
            self.edited = [name for name in (TABLE, MAP, OPTIONS) if output.is_foreign(name)]
            output.replace((each for each in files() if each[0] not in self.edited), force=True, sync=False)
        return {object_id: self._folder / name_of(object_id) for object_id in cropped}


def count_as_kept(log: RunLog, source: Path | None, images: Images, run: Predictions | None = None) -> Count:
    """With the options of the last count, and what it learnt from the card. Nothing is saved."""
    return count_objects(log, CountOptions.kept(log), source, images, earlier_count(log.folder), run)


def earlier_count(run: Path) -> Earlier:
    """It still holds for a log that has grown."""
    matches, reading = FrameMatches(), None
    if saved_facts(run):
        with suppress(OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile):
            matches = _read_matches(run / FOLDER / MATCHES)
        with suppress(OSError, EOFError, ValueError):
            reading = Reading.model_validate_json(gzip.decompress((run / FOLDER / POSES).read_bytes()))
    return Earlier(matches, reading)


def _matches_bytes(matches: FrameMatches) -> bytes:
    content, counts = io.BytesIO(), [pixels.shape[1] for pixels in matches.values()]
    np.savez(content, frames=list(matches), counts=counts, pixels=np.concatenate([*matches.values()], axis=1))
    return content.getvalue()


def _read_matches(path: Path) -> FrameMatches:
    with np.load(path) as file:
        pixels = np.split(file["pixels"], file["counts"].cumsum()[:-1], axis=1)
        return dict(zip(map(tuple, file["frames"].tolist()), pixels, strict=True))
