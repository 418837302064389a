"""Joins a run's frames to their poses, and to whoever is to be told of its finds."""

import os
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

from skytile_edge.errors import InputError
from skytile_edge.sources.source import FrameSource
from skytile_ground.alerts.notify import Notifier
from skytile_ground.alerts.send import CotSender, sender_for
from skytile_ground.locating import Locator
from skytile_ground.mavlink.link import Link
from skytile_ground.pose.choice import is_address, open_poses
from skytile_ground.pose_options import NO_POSE
from skytile_ground.run_options import RunOptions


class Positions:
    """What a run's pose options, `notify` and `send` ask for. `owned` closes what is opened."""

    def __init__(self, options: RunOptions, owned: ExitStack) -> None:
        """A link is opened now, so that the autopilot has been heard by the time the model has loaded."""
        if options.notify and not is_address(options.pose):
            raise InputError("--notify sends over the autopilot's link. Add --pose with its address.")
        self._options, self._owned = options, owned
        self._sinks = list(map(sender_for, options.send))
        self._link = open_poses(options, None, False) if is_address(options.pose) else None
        if isinstance(self._link, Link):
            owned.callback(self._link.close)
            if options.notify:
                self._sinks.append(Notifier(self._link))
        self.link = self._link if isinstance(self._link, Link) else None
        self._tells_finds = any(isinstance(sink, Notifier | CotSender) for sink in self._sinks)
        self.options = replace(
            options, track=options.track or self._tells_finds, sinks=[*self._sinks, *options.sinks]
        )

    def join(self, frames: FrameSource) -> tuple[FrameSource, Locator | None]:
        options = self._options
        if options.pose == NO_POSE:
            return frames, None
        is_file = os.path.exists(frames.name) and not frames.has_pose  # noqa: PTH110 - Path raises on a pipeline
        if self._link and is_file and not frames.is_live:
            raise InputError(
                f"{options.pose} tells where the aircraft is now, and {frames.name} was recorded earlier. "
                "Give --pose that flight's .tlog, or add --realtime to replay a video as a camera."
            )
        poses = self._link or open_poses(options, Path(frames.name) if is_file else None, frames.is_stills)
        locator = self._owned.enter_context(closing(Locator(poses, options, self._tells_finds)))
        has_height = frames.has_pose or poses is not None
        return replace(locator.posed(frames), has_pose=has_height), locator
