"""Chooses zoom's setting on the calibration frames, and holds each variant's zoom to the accuracy gate."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from skytile_edge.backends import BACKENDS
from skytile_edge.errors import CheckFailedError, InputError
from skytile_edge.formats.manifest import EXACT, Gate
from skytile_edge.formats.predictions import Predictions
from skytile_edge.sizes import Size, format_size
from skytile_export.draft import Draft
from skytile_export.precision.recipes import Recipe
from skytile_export.verify.gates import BoxGate
from skytile_export.zoom.graphs import ZoomGraphMaker
from skytile_export.zoom.settings import DEFAULT, LADDER, SMALL_IN_SCOUT_PX, Setting, affordable, plan_zoom
from skytile_scoring.boxes.bands import size_px
from skytile_scoring.boxes.gate import FALSE_SHARE, judge

_SMALL_SHARE = 0.2
_FEWEST_BOXES = 40
"""With fewer confident boxes, nothing shows that a cheaper setting is safe."""
_FEWEST_JUDGED = 100
_OF_THE_TILES, _OF_THE_CAREFUL, _OF_THE_DEFAULT = 0.85, 0.8, 0.98
"""Of their weight. At 0.9 of the tiles', zoom lost no true find on HIT-UAV; at 0.67, a sixth on cars."""


def check_pays(maker: ZoomGraphMaker) -> None:
    manifest = maker.manifest
    plan = plan_zoom(LADDER[DEFAULT], manifest, manifest.plan, maker.stride)
    if not plan.can_pay:
        raise InputError(
            f"--zoom cannot pay here: a scout of {format_size(plan.zoom.scout_size)} and one sheet cost as "
            f"much as the frame's {format_size(plan.tiles.grid)} tiles. Use more --tiles, or leave it out."
        )


@dataclass
class ZoomSearch:
    draft: Draft
    """With every variant, and no zoom yet."""
    recipes: dict[str, Recipe]
    maker: ZoomGraphMaker
    choosing: BoxGate | None
    """On the calibration frames."""
    judging: BoxGate | None
    """On frames that took no part in the choice."""
    _tried: dict[tuple[str, Setting, bool], Predictions] = field(default_factory=dict)

    def run(self) -> Draft:
        ladder = affordable(self.draft.manifest, self.maker.stride)
        first = self._choose(ladder, self.choosing) if self.choosing else DEFAULT
        if self.judging is None:
            note = "No frames were given to judge zoom on, so it has its careful, slower setting."
            self.draft = self.draft.with_note(note)
            return self._with_zoom(ladder[first].careful, {})
        tolerance = self.judging.tolerance
        for setting in ladder[first:]:
            gates, failed = self._gates(setting, self.judging, lambda gate: loses_little([gate], tolerance))
            if failed:
                continue
            evidence = [next(iter(gates.values()))]
            if self.choosing and not (evidence[0].labelled and _judged(evidence) >= _FEWEST_JUDGED):
                evidence.append(self._on_calibration(setting, self.choosing))
            if not loses_little(evidence, tolerance):
                continue
            if not (doubt := self._doubt(setting, evidence)):
                return self._with_zoom(setting, gates)
            self.draft = self.draft.with_note(f"{doubt}, so zoom has its careful setting, which is slower.")
            break
        for setting in dict.fromkeys(each.careful for each in ladder[max(first, DEFAULT) :]):
            gates, failed = self._gates(setting, self.judging, lambda gate: gate.passed)
            if not failed:
                return self._with_zoom(setting, gates)
        why = "; ".join(gates[failed].problems)
        raise CheckFailedError(
            f"zoom does not pass the accuracy gate for {failed}, even at its most careful setting: "
            f"{why}. The targets may be too small for a scout to notice. No bundle was "
            "written. Raise --imgsz or --tiles, accept the loss with --tolerance, or leave --zoom out."
        )

    def _doubt(self, setting: Setting, evidence: Sequence[Gate]) -> str | None:
        """With no labels the gate counts only confident boxes, and it is the faint ones that zoom loses."""
        if (judged := _judged(evidence)) < _FEWEST_JUDGED:
            return (
                f"The frames gave {judged} boxes to judge on, too few to show a loss ({_FEWEST_JUDGED} would)"
            )
        if len(evidence) == 1 and evidence[0].labelled:
            return None
        every = [each for each in (self.judging, self.choosing) if each]
        ours = sum(_weight(self._found(self._plain, setting, each)) for each in every)
        if ours >= _OF_THE_TILES * sum(_weight(each.exact) for each in every):
            return None
        # Tiles also give false boxes that no scout hints at, so the closer zoom is the fairer measure.
        careful = sum(_weight(self._found(self._plain, setting.careful, each)) for each in every)
        return None if ours >= _OF_THE_CAREFUL * careful else "This model's hints are faint on these frames"

    def _choose(self, ladder: list[Setting], frames: BoxGate) -> int:
        """From the default, towards the cheap end while next to nothing is lost, or else the other way.

        A few frames cannot show a small loss, so the targets' size sets the least scale.
        """

        def is_spotless(setting: Setting) -> bool:
            row = (gate := self._on_calibration(setting, frames)).slices["all"]
            ours, usual = (
                _weight(self._found(self._plain, each, frames)) for each in (setting, ladder[DEFAULT])
            )
            lost_little = (
                row.n - row.found <= row.n * frames.tolerance / 2 and ours >= _OF_THE_DEFAULT * usual
            )
            return gate.passed and row.n >= _FEWEST_BOXES and lost_little

        least = min(self._least_scale(frames), ladder[-1].scale)
        cheapest = next(index for index, setting in enumerate(ladder) if setting.scale >= least)
        index = max(DEFAULT, cheapest)
        gate = self._on_calibration(ladder[index], frames)
        if index > cheapest and is_spotless(ladder[index]):
            while index > cheapest and is_spotless(ladder[index - 1]):
                index -= 1
        while not gate.passed and index + 1 < len(ladder):
            index += 1
            gate = self._on_calibration(ladder[index], frames)
        return index

    def _on_calibration(self, setting: Setting, frames: BoxGate) -> Gate:
        return self._try(self._plain, setting, frames)

    @property
    def _plain(self) -> str:
        return "fp32-screened" if "fp32-screened" in self.recipes else EXACT

    def _least_scale(self, frames: BoxGate) -> float:
        sizes = size_px(frames.exact.boxes.xyxy) * self.maker.tiles_for(frames.frames.size).magnification
        return SMALL_IN_SCOUT_PX / float(np.quantile(sizes, _SMALL_SHARE)) if len(sizes) else 0.0

    def _gates(
        self, setting: Setting, frames: BoxGate, will_do: Callable[[Gate], bool]
    ) -> tuple[dict[str, Gate], str]:
        """Each variant's. It stops where one that runs by default will not do, and gives that one's name."""
        needed = {self.draft.variant_for(backend, self.draft.manifest.precision) for backend in BACKENDS}
        gates = {}
        for name in sorted(self.recipes, key=lambda name: name not in needed):
            gates[name] = self._try(name, setting, frames)
            if name in needed and not will_do(gates[name]):
                return gates, name
        return gates, ""

    def _try(self, name: str, setting: Setting, frames: BoxGate) -> Gate:
        found = self._found(name, setting, frames)
        return judge(frames.exact, found, frames.labels, frames.tolerance, is_zoomed=True)

    def _found(self, name: str, setting: Setting, frames: BoxGate) -> Predictions:
        """The scout is shaped for these frames, so that they see the scale that the bundle's own will."""
        if (key := (name, setting, frames is self.judging)) not in self._tried:
            trial = self.maker.add_to(self._shaped(setting, frames.frames.size), name, self.recipes[name])
            self._tried[key] = frames.predict(trial, name)
        return self._tried[key]

    def _shaped(self, setting: Setting, frame: Size) -> Draft:
        plan = plan_zoom(setting, self.draft.manifest, self.maker.tiles_for(frame), self.maker.stride)
        return self.draft.changed(zoom=plan.zoom)

    def _with_zoom(self, setting: Setting, gates: Mapping[str, Gate]) -> Draft:
        draft = self._shaped(setting, self.draft.manifest.tiling.frame)
        for name, variant in self.draft.manifest.variants.items():
            gate = gates.get(name)
            if gate is None or gate.passed:
                draft = self.maker.add_to(draft, name, self.recipes[name], gate)
            elif not variant.head:
                why = "; ".join(gate.problems)
                note = f"{name} did not pass the accuracy gate with zoom, so it has none: {why}."
                draft = draft.with_note(note)
        return draft


def _judged(gates: Sequence[Gate]) -> int:
    return sum(gate.slices["all"].reference for gate in gates)


def _weight(found: Predictions) -> float:
    """It follows the true finds more closely than a count of boxes does, since most false ones are faint."""
    return float(np.square(found.boxes.score).sum())


def loses_little(gates: Sequence[Gate], tolerance: float) -> bool:
    """Taken together, they passed on their evidence, and not for want of it."""
    lost, allowed = 0, 0.0
    for gate in gates:
        row = gate.slices["all"]
        lost += row.reference - row.found
        allowed += row.n * (tolerance if gate.labelled else tolerance + FALSE_SHARE)
    return all(gate.passed for gate in gates) and lost <= allowed
