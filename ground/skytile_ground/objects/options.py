"""A count's options. They are kept with it, and hold for each later count until they are changed."""

import json
import os
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from skytile_edge.formats.files import read_manifest
from skytile_edge.formats.log_index import fingerprint
from skytile_edge.formats.runlog import RunLog
from skytile_ground.objects.census import saved_facts
from skytile_ground.outputs import FOLDER, OPTIONS
from skytile_ground.pose_options import PoseOptions, with_rivals

OF_THE_SOURCE = {"pose", "pose_offset_s", "camera_delay_ms", "follow_course"}
"""The pose options that need the poses to be read again."""
_FORMAT = 1


@dataclass(frozen=True)
class CountOptions:
    pose: dict[str, Any] = field(default_factory=dict)
    """The pose options that were given to a count. They replace the run's."""
    min_sightings: int | None = None
    source: str | None = None

    @classmethod
    def of(cls, pose: PoseOptions, min_sightings: int | None, source: Path | None) -> "CountOptions":
        return cls(pose.lasting_settings, min_sightings, str(source.absolute()) if source else None)

    @classmethod
    def kept(cls, log: RunLog) -> "CountOptions":
        path = log.folder / FOLDER / OPTIONS
        if not path.is_file():  # a count in format 1 has its pose options in its census
            return cls(known_options(saved_facts(log.folder).get("options", {})))
        stored = read_manifest(path, _Stored, _FORMAT)
        pose = known_options(stored.pose)
        if stored.run != fingerprint(log.folder):  # what a newer run was given is the later word
            pose = without_replaced(pose, log.info.settings.pose)
        return cls(pose, stored.min_sightings, stored.source)

    def updated(self, new: "CountOptions") -> "CountOptions":
        return replace(
            self,
            pose=without_replaced(self.pose, new.pose) | new.pose,
            min_sightings=new.min_sightings or self.min_sightings,
            source=new.source or self.source,
        )

    def source_of(self, log: RunLog) -> Path | None:
        """The place that was given for the run's pictures, unless they are back where they were."""
        is_there = self.source and (os.path.exists(self.source) or not os.path.exists(log.info.source_now))  # noqa: PTH110
        return Path(self.source) if self.source and is_there else None

    def to_bytes(self, run: str) -> bytes:
        return json.dumps({"format": _FORMAT, "run": run, **vars(self)}, indent=2).encode() + b"\n"


class _Stored(BaseModel):
    format: int
    run: str = ""
    pose: dict[str, Any] = {}
    min_sightings: int | None = None
    source: str | None = None


def known_options(settings: dict[str, Any]) -> dict[str, Any]:
    """A later release may have stored pose options that this one lacks."""
    return {each.name: settings[each.name] for each in fields(PoseOptions) if each.name in settings}


def without_replaced(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    """An option replaces itself and its rivals; and another file of poses, the last one's offsets."""
    replaced = with_rivals(new)
    if "pose" in new and new["pose"] != old.get("pose"):
        replaced |= OF_THE_SOURCE - {"follow_course"}
    return {name: value for name, value in old.items() if name not in replaced}
