"""`--notify`: each new object as status text, which a ground station shows and may speak."""

import math
import unicodedata
from collections.abc import Iterable

from skytile_edge.formats.runlog import RunInfo
from skytile_edge.sinks.sink import BaseSink, Finished
from skytile_ground.alerts.finds import Find, Finds, Seen
from skytile_ground.mavlink.link import TEXT_BYTES, Link


class Notifier(BaseSink[Seen]):
    policy, backlog = "newest-wins", 1000
    tells_the_crew = True

    def __init__(self, link: Link, link_goes_on: bool = False) -> None:
        self._link, self._link_goes_on, self._finds, self._unsent = link, link_goes_on, Finds(), 0

    def select(self, finished: Finished) -> Seen | None:
        return Seen.of(finished)

    def consume(self, item: Seen) -> None:
        self._say(self._finds.update(item))

    def close(self) -> None:
        self._say(self._finds.lost())
        self._unsent += 0 if self._link_goes_on else self._link.flush()

    def report(self, info: RunInfo) -> list[str]:
        unsent = f"--notify did not get to tell of {self._unsent} of the objects. The run log has them all."
        return [unsent] if self._unsent else []

    def _say(self, finds: Iterable[Find]) -> None:
        self._unsent += sum(not self._link.say(status_text(find)) for find in finds if find.is_new)


def status_text(find: Find) -> str:
    """The class gives way, so that the position is never cut."""
    rest = f" {find.id} no position"
    if find.ground:
        lat, lon, radius_m = find.ground
        rest = f" {find.id} {lat:.5f},{lon:.5f} +-{math.ceil(radius_m)}m"
    letters = (
        each for each in unicodedata.normalize("NFKD", find.class_name) if not unicodedata.combining(each)
    )
    name = "".join(each if " " <= each <= "~" else "?" for each in letters)
    return name[: TEXT_BYTES - len(rest)] + rest
