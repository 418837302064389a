"""A run's ways to the crew: the autopilot's link, the video, and the sinks that use them."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING, Any, NamedTuple

from skytile_edge.broadcast.broadcast import Broadcast
from skytile_edge.errors import InputError
from skytile_edge.formats.output import Output
from skytile_edge.sinks.sink import BaseSink
from skytile_edge.sources.source import FrameSource
from skytile_ground.alerts.health import Health
from skytile_ground.alerts.notify import Notifier
from skytile_ground.alerts.send import CotSender, sender_for
from skytile_ground.alerts.video import VideoOut
from skytile_ground.mavlink.kept import TelemetryRecorder
from skytile_ground.mavlink.link import Link
from skytile_ground.options import RunOptions
from skytile_ground.pose.choice import is_address

if TYPE_CHECKING:
    from skytile_edge.pipeline import Pipeline

STANDBY = "STANDBY"
"""Its finds get no numbers, since they are neither told nor kept."""


class Radio(NamedTuple):
    link: Link | None
    video: Broadcast | None
    outlasts_runs: bool = False
    title: str = ""
    """For the video's line of status, in place of the run's name."""

    @classmethod
    def of(cls, options: RunOptions, owned: ExitStack) -> "Radio":
        video = link = None
        if options.video_out:
            video = Broadcast(options.video_out, options.video_px, options.video_kbps)
            owned.callback(video.close)
        if is_address(options.pose):
            link = owned.enter_context(closing(Link(options, video, options.record)))
        elif options.notify:
            raise InputError("--notify sends over the autopilot's link. Add --pose with its address.")
        return cls(link, video)

    def alerts(self, options: RunOptions) -> list[BaseSink[Any]]:
        sinks = [sender_for(url) for url in options.send]
        return [*sinks, Notifier(self.link, self.outlasts_runs)] if options.notify and self.link else sinks

    def sinks(self, options: RunOptions, source: FrameSource, output: Output | None) -> list[BaseSink[Any]]:
        """Those that need the source."""
        sinks = list[BaseSink[Any]]()
        if self.link and source.is_live and (options.notify or self.outlasts_runs):
            sinks.append(Health(self.link))
        if self.link and self.link.heard and output:
            sinks.append(TelemetryRecorder(self.link.heard, output))
        if self.video:
            sinks.append(VideoOut(self.video, source, not self.outlasts_runs, self.title != STANDBY))
        return sinks

    def watch(self, pipeline: "Pipeline") -> None:
        title = self.title or (
            "skytile" if not pipeline.options.numbered or not pipeline.out else f"run {pipeline.out.name}"
        )
        for sink in pipeline.sinks:
            if isinstance(sink, Health):
                sink.alarms = lambda: pipeline.alarms
            elif isinstance(sink, VideoOut):
                sink.show_status(title, lambda: pipeline.alarms)


def tell_of_finds(alerts: Sequence[BaseSink[Any]]) -> bool:
    return any(isinstance(sink, Notifier | CotSender) for sink in alerts)
