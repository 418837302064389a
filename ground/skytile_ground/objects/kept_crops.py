"""The crops that a run's folder holds: a live run's, and those of every count of it."""

from collections import defaultdict
from pathlib import Path

from skytile_edge.formats.ownership import is_file_within
from skytile_edge.sinks.finds import FINDS, crop_key
from skytile_ground.objects.census import Census, saved_facts
from skytile_ground.outputs import FOLDER, SPARE, crop_name, left_out_crop_name


class KeptCrops:
    def __init__(self, run: Path) -> None:
        paths = {path.stem: path for path in (run / FINDS).glob("*.jpg")}
        if facts := saved_facts(run):
            paths |= {path.stem: path for path in (run / FOLDER / SPARE).glob("*.jpg")}
            keys = (
                facts.get("crops")
                or {  # in format 1, each is of its object's best view
                    name(each["id"]): crop_key(view[0], view[1:])
                    for each, view in zip(facts["objects"], facts["views"], strict=True)
                    for name in (crop_name, left_out_crop_name)
                }
            )
            paths |= {key: path for name, key in keys.items() if (path := run / FOLDER / name).is_file()}
        self.paths = {key: path for key, path in paths.items() if is_file_within(run, path)}
        """By the box that each shows."""

    def best(self, census: Census) -> dict[int, str]:
        """For each object that has one: its best view's, or else its best-scored."""

        choices = defaultdict[int, list[tuple[bool, float, str]]](list)
        for line in {int(first) for key in self.paths if (first := key.partition("_")[0]).isdecimal()}:
            pairs = zip(census.sightings.rows_in(line).tolist(), census.sightings.ids_in(line), strict=True)
            for row, object_id in pairs:
                if (key := crop_key(line, row)) in self.paths:
                    choices[object_id].append((key == census.view_keys[object_id], row[4], key))
        return {object_id: max(own)[2] for object_id, own in choices.items()}

    def best_paths(self, census: Census) -> dict[int, Path]:
        return {object_id: self.paths[key] for object_id, key in self.best(census).items()}
