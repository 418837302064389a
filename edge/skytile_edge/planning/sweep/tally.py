"""How well a sweep kept its promise, measured at random points of each sample."""

import numpy as np

from skytile_edge.boxes import Bools, Floats
from skytile_edge.formats.runlog import SweepReport
from skytile_edge.planning.sweep.revisits import APART_S, Needs
from skytile_edge.warps import warped

POINTS = 128
_KEPT_SHARE, _LATE_S = 0.95, 3.0


class Tally:
    """Ground is judged as it leaves the picture."""

    STATE = "_samples", "_points", "_pending", "_counts", "_longest_s", "_blind_s"

    def __init__(self) -> None:
        self._samples, self._longest_s, self._blind_s = 0, 0.0, 0.0
        self._points = np.zeros((0, 2))
        self._pending = np.zeros((4, 0), bool)
        """Of the last sample's points: those in view, unseen, promised, and with their two looks."""
        self._counts = np.zeros(4, int)

    def advance(self, warp: Floats | None) -> Floats:
        """Gives the next sample's points, as 2 × N. With no `warp`, all of the last one's leave."""
        stays = np.zeros(len(self._points), bool)
        if warp is not None:
            stays = (np.abs(warped(self._points, warp) - 0.5) <= 0.5).all(axis=1)
        self._counts = self._counts + self._pending[:, ~stays].sum(axis=1)
        self._samples += 1
        self._points = np.random.default_rng(self._samples).random((POINTS, 2))
        self._pending = np.zeros((4, POINTS), bool)
        return self._points.T

    def add(self, needs: Needs, is_looked_at: Bools, blind_s: float) -> None:
        """The last of `needs` are of its points."""
        own = Needs._make(each[-POINTS:] for each in needs)
        looks = own.looks + (is_looked_at & ((own.looks == 0) | (own.first_s >= APART_S / 2)))
        self._pending = own.is_inner & np.array(
            [own.is_inner, looks == 0, own.is_promised, own.is_promised & (looks >= 2)]
        )
        self._longest_s = max(self._longest_s, float(own.waited_s.max()))
        self._blind_s += blind_s

    @property
    def report(self) -> SweepReport:
        shown, unseen, promised, kept = (self._counts + self._pending.sum(axis=1)).tolist()
        return SweepReport(
            looked_twice=round(kept / promised, 3) if promised else None,
            unseen=round(unseen / shown, 3) if shown else None,
            longest_wait_s=round(self._longest_s, 1),
            blind_s=round(self._blind_s, 1),
        )


def shortfalls(report: SweepReport) -> list[str]:
    """As warnings."""
    faults = []
    if report.unseen is not None and report.unseen > 1 - _KEPT_SHARE:
        faults.append(
            f"{report.unseen:.0%} of the ground in view got no look, and the coverage leaves it out"
        )
    if report.looked_twice is not None and report.looked_twice < _KEPT_SHARE:
        share = 1 - report.looked_twice
        faults.append(f"{share:.0%} of the ground that was in view for a second got fewer than two looks")
    if report.longest_wait_s > _LATE_S:
        faults.append(f"some ground waited at least {report.longest_wait_s:g} s for a look")
    return [f"The sweep fell short: {'; '.join(faults)}."] if faults else []
