"""Chooses zoom's setting on the calibration frames, and holds each variant's zoom to the accuracy gate."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from skytile_edge.backends import BACKENDS
from skytile_edge.errors import CheckFailedError, InputError
from skytile_edge.formats.manifest import EXACT, Gate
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
    _tried: dict[Setting, Gate] = field(default_factory=dict)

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
            if evidence[0].slices["all"].reference < _FEWEST_JUDGED and self.choosing:
                evidence.append(self._on_calibration(setting, self.choosing))
            if not loses_little(evidence, tolerance):
                continue
            judged = sum(gate.slices["all"].reference for gate in evidence)
            if judged >= _FEWEST_JUDGED:
                return self._with_zoom(setting, gates)
            self.draft = self.draft.with_note(
                f"The frames gave {judged} boxes to judge zoom on, and {_FEWEST_JUDGED} are needed, so it "
                "has its careful setting, which is slower."
            )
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

    def _choose(self, ladder: list[Setting], frames: BoxGate) -> int:
        """From the default, towards the cheap end while next to nothing is lost, or else the other way.

        A few frames cannot show a small loss, so the targets' size sets the least scale.
        """

        def is_spotless(gate: Gate) -> bool:
            row = gate.slices["all"]
            lost_little = row.n - row.found <= row.n * frames.tolerance / 2
            return gate.passed and row.n >= _FEWEST_BOXES and lost_little

        least = min(self._least_scale(frames), ladder[-1].scale)
        cheapest = next(index for index, setting in enumerate(ladder) if setting.scale >= least)
        index = max(DEFAULT, cheapest)
        gate = self._on_calibration(ladder[index], frames)
        if is_spotless(gate):
            while index > cheapest and is_spotless(self._on_calibration(ladder[index - 1], frames)):
                index -= 1
        while not gate.passed and index + 1 < len(ladder):
            index += 1
            gate = self._on_calibration(ladder[index], frames)
        return index

    def _on_calibration(self, setting: Setting, frames: BoxGate) -> Gate:
        if setting not in self._tried:
            name = "fp32-screened" if "fp32-screened" in self.recipes else EXACT
            self._tried[setting] = self._try(name, setting, frames)
        return self._tried[setting]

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
        """The scout is shaped for these frames, so that they see the scale that the bundle's own will."""
        trial = self.maker.add_to(self._shaped(setting, frames.frames.size), name, self.recipes[name])
        return judge(
            frames.exact, frames.predict(trial, name), frames.labels, frames.tolerance, is_zoomed=True
        )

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


def loses_little(gates: Sequence[Gate], tolerance: float) -> bool:
    """Taken together, they passed on their evidence, and not for want of it."""
    lost, allowed = 0, 0.0
    for gate in gates:
        row = gate.slices["all"]
        lost += row.reference - row.found
        allowed += row.n * (tolerance if gate.labelled else tolerance + FALSE_SHARE)
    return all(gate.passed for gate in gates) and lost <= allowed
