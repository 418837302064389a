"""A run's `objects` folder: its one count, and all that the next one needs to do without the card."""

import glob
import gzip
import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from hashlib import sha256
from importlib.metadata import version
from itertools import chain
from pathlib import Path

from skytile_edge.formats.files import read_manifest
from skytile_edge.formats.log_index import fingerprint
from skytile_edge.formats.output import Output
from skytile_edge.formats.predictions import Predictions, read_predictions
from skytile_edge.formats.recorded import FRAMES, SEGMENTS, TLOG, recorded_run
from skytile_edge.formats.runlog import MANIFEST, PREDICTIONS, RunLog
from skytile_edge.sinks.destination import COUNT_OPTIONS, OBJECTS
from skytile_ground.alignment.features import Images
from skytile_ground.objects.count import Count
from skytile_ground.objects.counting import Learnt, count_objects
from skytile_ground.objects.gaps import Area
from skytile_ground.objects.options import FORMAT, KeptOptions, known_options, without_replaced
from skytile_ground.objects.poses import Reading
from skytile_ground.options import ObjectsOptions
from skytile_ground.outputs.maps import geojson
from skytile_ground.outputs.tables import objects_csv
from skytile_ground.saved import census
from skytile_ground.saved.crops import LEFT_OUT, LISTED, SPARE, KeptCrops

TABLE, MAP, CENSUS = "objects.csv", "map.geojson", "census.npz"
_MATCHES, _MOTIONS, _POSES = "matches.npz", "motions.npz", "poses.json.gz"


class CountFolder:
    """`objects`, the page and the report all get their count from `current`."""

    def __init__(self, log: RunLog, given: ObjectsOptions | None = None) -> None:
        """Open it before the log is read, since that may grow. What is `given` changes the kept options."""
        self.log, self.path = log, log.folder / OBJECTS
        lines = log.folder / PREDICTIONS
        self._fingerprint = fingerprint(log.folder)
        self._log_state = [self._fingerprint, lines.stat().st_size if lines.exists() else 0]
        self._files: str | None = None
        if given and given.reset:
            self.options = KeptOptions(format=FORMAT, run=self._fingerprint)
        if given:
            self.options.update(given)

    @cached_property
    def options(self) -> KeptOptions:
        if (self.path / COUNT_OPTIONS).is_file():
            options = read_manifest(self.path / COUNT_OPTIONS, KeptOptions, FORMAT)
        else:  # a count in format 1 has its pose options in its census
            options = KeptOptions(format=FORMAT, run=self._fingerprint, pose=self._census.get("options", {}))
        options.pose = known_options(options.pose)
        if options.run != self._fingerprint:  # what a newer run was given is the later word
            options.pose = without_replaced(options.pose, self.log.info.settings.pose)
            options.run = self._fingerprint
        return options

    @cached_property
    def run(self) -> Predictions:
        """The boxes that are counted."""
        return read_predictions(self.log.folder, carried=False)

    def current(self, images: Images, checks_files: bool = False) -> Count:
        """The saved count, or a new one if the log or the options have changed. It has no reviews yet.

        With `checks_files`, it is also made again if the pictures, or a file that an option names, have come,
        gone or changed. Without, it stands: the page must show the ids that the crew was given.
        """
        if checks_files:
            self._files = self._files_state(images.source)
        is_stale = checks_files and self._census.get("files") != self._files
        saved = None if is_stale else self.saved()
        return saved or self._with_area(count_objects(self.log, self.run, self.options, images, self.learnt))

    @property
    def is_saved(self) -> bool:
        stored = [self._census.get(key) for key in ("format", "log", "settings")]
        return stored == [census.FORMAT, self._log_state, self._settings]

    def saved(self) -> Count | None:
        with suppress(*census.DAMAGED):
            if self.is_saved:
                return self._with_area(census.count_of(self._census))
        return None

    def crops(self) -> KeptCrops:
        return KeptCrops(self.log, self._census)

    def save(self, count: Count, shown: Count, images: Images | None) -> tuple[Count, list[str]]:
        """The table and the map are of `shown`, which is the count after its reviews.

        Returns that with its crops, and the files that were left as they were because the user edited them.
        With no `images`, no crop is cut: a search has its own.
        """
        listed = {each.id for each in shown.confirmed}
        names: dict[int, str] = {}
        keys: dict[str, str] = {}

        def files() -> Iterator[tuple[str, bytes]]:
            kept = self.crops()
            marked = replace(shown, objects=[each for each in shown.objects if each.marked])
            cut = (kept.jpegs(own, own.by_id, images) for own in (count, marked) if images)
            for object_id, key, jpeg in chain.from_iterable(cut):
                names[object_id] = f"{LISTED if object_id in listed else LEFT_OUT}/{object_id}.jpg"
                keys[names[object_id]] = key
                yield names[object_id], jpeg
            yield from self._spare_crops(kept, set(keys.values()), output)
            if not count.unmapped:
                yield MAP, geojson(shown)
            if self.learnt.matches:
                yield _MATCHES, census.matches_bytes(self.learnt.matches)
            if self.learnt.motions:
                yield _MOTIONS, census.motions_bytes(self.learnt.motions)
            if self.learnt.reading:
                yield _POSES, gzip.compress(self.learnt.reading.model_dump_json().encode(), 1)
            yield COUNT_OPTIONS, json.dumps(vars(self.options), indent=2).encode() + b"\n"
            about = {"log": self._log_state, "settings": self._settings, "files": self._files, "crops": keys}
            yield CENSUS, census.census_bytes(count, **about)
            yield TABLE, objects_csv(shown.with_crops({each: Path(name) for each, name in names.items()}))

        with Output(self.path, "objects") as output:
            edited = [name for name in (TABLE, MAP, COUNT_OPTIONS) if output.is_foreign(name)]
            output.replace((each for each in files() if each[0] not in edited), force=True, sync=False)
        return shown.with_crops({each: self.path / name for each, name in names.items()}), edited

    def _with_area(self, count: Count) -> Count:
        return replace(count, area=Area.of(self.options.area, count.coverage)) if self.options.area else count

    def _spare_crops(self, kept: KeptCrops, used: set[str], output: Output) -> Iterator[tuple[str, bytes]]:
        """No crop is deleted, since its frame may not be at hand when it is wanted again."""
        for key, path in kept.paths.items():
            if key not in used and path.is_relative_to(self.path):
                yield f"{SPARE}/{key}.jpg", path.read_bytes()
        # Without its census, nothing says which box a crop shows.
        strays = {self.path / name for name in output.earlier() if name.endswith(".jpg")}
        for content in {path.read_bytes() for path in strays - set(kept.paths.values())}:
            yield f"{SPARE}/unknown-{sha256(content).hexdigest()[:16]}.jpg", content

    @cached_property
    def _census(self) -> census.Census:
        """Empty unless it is of this log, though that may have grown."""
        with suppress(*census.DAMAGED):
            found = census.read_census(self.path / CENSUS)
            if found["log"][0] == self._fingerprint:
                return found
        return {}

    @cached_property
    def learnt(self) -> Learnt:
        learnt = Learnt()
        if self._census:
            with suppress(*census.DAMAGED):
                learnt.matches = census.read_matches(self.path / _MATCHES)
            with suppress(*census.DAMAGED):
                learnt.motions = census.read_motions(self.path / _MOTIONS)
            with suppress(*census.DAMAGED):
                content = gzip.decompress((self.path / _POSES).read_bytes())
                learnt.reading = Reading.model_validate_json(content)
        return learnt

    @property
    def _settings(self) -> list[object]:
        """What a count rests on, beside the log's lines. The run's ending brings its last warnings."""
        return [self.options.pose, self.options.min_sightings, self.log.info.ended]

    def _files_state(self, source: Path | None) -> str:
        """A digest of the size and time of every file that a count may read, and of skytile's version."""
        paths = [str(self.log.folder / name) for name in (MANIFEST, PREDICTIONS)]
        settings = self.log.info.settings.pose | self.options.pose
        for value in map(str, settings.values()):
            paths += [value, *re.split(r"\s*[=,]\s*", value)]  # each camera may have its calibration
        roots = [source, settings.get("terrain")]
        if source and (recorded := recorded_run(source)):  # its folder holds its count too
            roots[:1], paths = [recorded / SEGMENTS, recorded / FRAMES], [*paths, str(recorded / TLOG)]
        for root in filter(None, roots):
            paths += [f"{folder}/{name}" for folder, _, names in os.walk(root) for name in names]
        if source and not os.path.isdir(source):  # noqa: PTH112 - Path raises on a name that is too long
            # Its subtitles, or the other parts of a recording.
            paths += glob.glob(f"{glob.escape(str(source.parent / source.stem))}*")  # noqa: PTH207
        stats = {path: os.stat(path) for path in sorted(filter(os.path.isfile, paths))}  # noqa: PTH116
        stamps = [(path, found.st_size, found.st_mtime_ns) for path, found in stats.items()]
        return sha256(json.dumps([version("skytile"), stamps]).encode()).hexdigest()
