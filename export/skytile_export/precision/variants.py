"""Makes a bundle's cheaper variants, and lets in only those that pass the accuracy gate."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np

from skytile_edge.backends.open_vino import OpenVino
from skytile_edge.errors import CheckFailedError, InputError
from skytile_edge.formats.manifest import EXACT, Gate
from skytile_export.draft import Draft
from skytile_export.precision import int8
from skytile_export.precision.network import Network
from skytile_export.precision.recipes import GraphFactory, HeadKind, Recipe
from skytile_export.verify.gates import AccuracyGate, is_blind

PRECISIONS = ("fp32", "bf16", "fp16", "int8")
_BLOCKS, _BLOCKS_IN_FLOAT = 10, (1, 2, 4, 6)


@dataclass
class Variants:
    draft: Draft
    """With the variants that have passed so far."""
    factory: GraphFactory
    accuracy_gate: AccuracyGate
    recipes: dict[str, Recipe] = field(default_factory=lambda: {EXACT: Recipe("fp32", "sparse")})
    _heads: tuple[HeadKind, ...] = ("sparse",)
    """To try, in this order."""

    def add_all(self, precisions: Sequence[str], has_screens: bool, for_tensorrt: bool) -> Draft:
        if has_screens:
            self._add_screen()
        if for_tensorrt and "fp32" in precisions:
            self._add_tensorrt_fp32()
        for precision in precisions:
            self._add(precision)
            if for_tensorrt:
                self._add_tensorrt_rivals(precision)
        return self.draft

    def _add_screen(self) -> None:
        gate = self._try("fp32-screened", Recipe("fp32", "screened"))
        if gate.passed:
            self._heads = ("screened", "sparse")
            return
        why = "; ".join(gate.problems)
        note = f"The screened head did not pass the accuracy gate, so it is left out: {why}."
        self.draft = self.draft.with_note(note)

    def _add_tensorrt_fp32(self) -> None:
        """The same arithmetic as the CPU's FP32, without the rewrites that were tuned for a CPU."""
        name, recipe = "fp32-tensorrt", Recipe("fp32", self._heads[0], "tensorrt")
        twin = self.draft.manifest.variants["fp32-screened" if recipe.head == "screened" else EXACT]
        self._keep(self.factory.add_variant(self.draft, name, recipe), name, recipe, gate=twin.gate)

    def _add(self, precision: str) -> None:
        if precision in ("fp16", "bf16"):
            self._lower(precision, precision, "openvino" if precision == "bf16" else None)
        elif precision == "int8":
            for backend in int8.SCHEMES:
                if backend != "openvino" or OpenVino.is_available():
                    self._lower(f"int8-{backend}", precision, backend)

    def _add_tensorrt_rivals(self, precision: str) -> None:
        """The other heads, so that a board can time them all. One that fails the gate is left out."""
        names = {"fp32": "fp32-tensorrt", "fp16": "fp16", "int8": "int8-tensorrt"}
        if precision not in names or self.draft.manifest.head == "dense":
            return
        first = self.recipes[names[precision]]
        heads: tuple[HeadKind, ...] = ("dense",) if first.head == "sparse" else ("sparse", "dense")
        for head in heads:
            self._try(
                f"{precision}-tensorrt-{head}", replace(first, head=head, backend="tensorrt"), head=head
            )

    def _lower(self, name: str, precision: str, backend: str | None) -> None:
        """Ever more layers stay in float until it passes; and failing that, the same with no screen."""
        for head in self._heads:
            for recipe in self._float_fallbacks(name, Recipe(precision, head, backend)):
                gate = self._try(name, recipe)
                if gate.passed:
                    return
                if is_blind(gate):
                    raise CheckFailedError(
                        f"{name} cannot pass the accuracy gate: {gate.problems[0]}. No bundle was written. "
                        "Export with --check and frames that have targets in them."
                    )
        count = len(recipe.float_layers)
        despite = f", even with its {count} most sensitive layers in float" if count else ""
        raise CheckFailedError(
            f"{name} does not pass the accuracy gate{despite}: {'; '.join(gate.problems)}. No bundle was "
            "written. Give more varied --calib frames or more --check frames, or accept the loss with "
            "--tolerance."
        )

    def _float_fallbacks(self, name: str, recipe: Recipe) -> Iterator[Recipe]:
        """No layer, and then more and more blocks of layers, the most sensitive first."""
        yield recipe
        if recipe.precision == "bf16":
            return
        network = Network(self.factory.fp32("plain", recipe.head))
        lowered = network.layers + network.linears if recipe.precision == "fp16" else network.layers
        layers = [layer.output[0] for layer in lowered]
        blocks = [block.tolist() for block in np.array_split(layers, min(_BLOCKS, len(layers)) or 1)]

        def sensitivity(block: list[str]) -> float:
            self.accuracy_gate.report(f"{name}: measuring each block of layers' sensitivity")
            alone = replace(recipe, float_layers=tuple(set(layers) - set(block)))
            return self.accuracy_gate.sensitivity(self.factory.add_variant(self.draft, name, alone), name)

        blocks.sort(key=sensitivity, reverse=True)
        for count in _BLOCKS_IN_FLOAT:
            if count < len(blocks):
                yield replace(recipe, float_layers=tuple(chain.from_iterable(blocks[:count])))

    def _try(self, name: str, recipe: Recipe, head: HeadKind | None = None) -> Gate:
        """Make it, and keep it if it passes. `head` marks a rival for TensorRT."""
        self.accuracy_gate.report(f"Making {name}")
        trial = self.factory.add_variant(self.draft, name, recipe)
        gate = self.accuracy_gate.judge(trial, name)
        if gate.passed:
            self._keep(trial, name, recipe, gate=gate, head=head)
        elif head and recipe.precision == "fp32" and is_blind(gate):
            self._keep(trial, name, recipe, head=head)  # the exact graph's own arithmetic needs no gate
        return gate

    def _keep(self, trial: Draft, name: str, recipe: Recipe, **fields: object) -> None:
        self.draft = trial.with_variant(name, trial.manifest.variants[name], **fields)
        self.recipes[name] = recipe


def parse_precisions(text: str, has_calibration: bool) -> list[str]:
    """`int8`, or `int8,fp16`: the first runs by default."""
    precisions = list(dict.fromkeys(part.strip().lower() for part in text.split(",")))
    if not set(precisions) <= set(PRECISIONS):
        raise InputError(f"--precision is {text!r}. Give one or more of: {', '.join(PRECISIONS)}.")
    if "int8" in precisions and not has_calibration:
        raise InputError("--precision int8 needs --calib: 16 or more frames like those that it will see.")
    if "bf16" in precisions:
        OpenVino.require()
    return precisions
