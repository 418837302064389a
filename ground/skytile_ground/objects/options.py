"""A count's options. They are kept with it, and hold for each later count until they are changed."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel

from skytile_ground.objects.area_files import area_wkt
from skytile_ground.options import ObjectsOptions
from skytile_ground.pose_options import PoseOptions, with_rivals

OF_THE_SOURCE = {"pose", "pose_offset_s", "camera_delay_ms", "follow_course"}
"""The pose options that need the poses to be read again."""
FORMAT = 1


class KeptOptions(BaseModel):
    """The content of `options.json`."""

    format: int
    run: str = ""
    """The fingerprint of the log that they were given for."""
    pose: dict[str, Any] = {}
    """The pose options that were given to a count. They replace the run's."""
    min_sightings: int | None = None
    source: str | None = None
    area: str | None = None
    """Its outline as WKT, since its file may go."""

    def update(self, given: ObjectsOptions) -> None:
        pose = given.lasting_settings
        self.pose = without_replaced(self.pose, pose) | pose
        self.min_sightings = given.min_sightings or self.min_sightings
        if given.area:
            self.area = area_wkt(given.area)
        if given.source:
            self.source = str(Path(given.source).absolute())


def known_options(settings: dict[str, Any]) -> dict[str, Any]:
    """A later release may have stored pose options that this one lacks."""
    return {name: settings[name] for name in PoseOptions.declared() if name in settings}


def without_replaced(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    """An option replaces itself and its rivals; and another file of poses, the last one's offsets."""
    replaced = with_rivals(new)
    if "pose" in new and new["pose"] != old.get("pose"):
        replaced |= OF_THE_SOURCE - {"follow_course"}
    return {name: value for name, value in old.items() if name not in replaced}
