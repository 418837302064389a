"""Makes a bundle's cheaper variants, and lets in only those that pass the accuracy gate."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from skytile_edge.backends.open_vino import OpenVino
from skytile_edge.errors import CheckFailedError, InputError, UnavailableError
from skytile_edge.formats.bundle import sha256
from skytile_edge.formats.manifest import EXACT, Gate, GraphFile, Manifest, Variant
from skytile_export.precision import int8
from skytile_export.precision.network import Network
from skytile_export.precision.recipes import GraphFactory, HeadKind, Recipe
from skytile_export.verify.gates import AccuracyGate, is_blind

PRECISIONS = ("fp32", "bf16", "fp16", "int8")
_BLOCKS, _BLOCKS_IN_FLOAT = 10, (1, 2, 4, 6)


@dataclass
class Variants:
    manifest: Manifest
    """It holds the exact variant."""
    files: dict[str, bytes]
    factory: GraphFactory
    accuracy_gate: AccuracyGate
    report: Callable[[str], None]
    made: dict[str, Variant] = field(default_factory=dict)
    recipes: dict[str, Recipe] = field(default_factory=lambda: {EXACT: Recipe("fp32", "sparse")})
    notes: list[str] = field(default_factory=list)
    _heads: tuple[HeadKind, ...] = ("sparse",)
    """To try, in this order."""

    def add_all(self, precisions: Sequence[str], has_screens: bool, for_tensorrt: bool) -> Manifest:
        """The manifest with them. Their graphs are then in `files`."""
        if has_screens:
            self._add_screen()
        if for_tensorrt and "fp32" in precisions:
            self._add_tensorrt_fp32()
        for precision in precisions:
            self._add(precision)
            if for_tensorrt:
                self._add_tensorrt_rivals(precision)
        variants, notes = self.manifest.variants | self.made, self.manifest.notes + self.notes
        return self.manifest.model_copy(update={"variants": variants, "notes": notes})

    def _add_screen(self) -> None:
        name, recipe = "fp32-screened", Recipe("fp32", "screened")
        gate = self._judge(name, recipe)
        if gate.passed:
            self._heads = ("screened", "sparse")
            self._keep(name, recipe, gate)
        else:
            why = "; ".join(gate.problems)
            self.notes.append(f"The screened head did not pass the accuracy gate, so it is left out: {why}.")

    def _add_tensorrt_fp32(self) -> None:
        """The same arithmetic as the CPU's FP32, without the rewrites that were tuned for a CPU."""
        twin = self.made.get("fp32-screened", self.manifest.variants[EXACT])
        self._keep("fp32-tensorrt", Recipe("fp32", self._heads[0], "tensorrt"), twin.gate)

    def _add(self, precision: str) -> None:
        if precision in ("fp16", "bf16"):
            self._lower(precision, precision, "openvino" if precision == "bf16" else None)
        for backend in int8.SCHEMES if precision == "int8" else ():
            if backend != "openvino" or _has_openvino():
                self._lower(f"int8-{backend}", precision, backend)

    def _add_tensorrt_rivals(self, precision: str) -> None:
        """The other heads, so that a board can time them all. One that fails the gate is left out."""
        names = {"fp32": "fp32-tensorrt", "fp16": "fp16", "int8": "int8-tensorrt"}
        if precision not in names or self.manifest.head == "dense":
            return
        first = self.recipes[names[precision]]
        heads: tuple[HeadKind, ...] = ("sparse", "dense")
        for head in heads[first.head == "sparse" :]:
            name, recipe = f"{precision}-tensorrt-{head}", replace(first, head=head, backend="tensorrt")
            if (gate := self._judge(name, recipe)).passed:
                self._keep(name, recipe, gate, head=head)
            elif precision == "fp32" and is_blind(gate):  # the exact graph's own arithmetic needs no gate
                self._keep(name, recipe, None, head=head)

    def _lower(self, name: str, precision: str, backend: str | None) -> None:
        """Ever more layers stay in float until it passes; and failing that, the same with no screen."""
        for head in self._heads:
            for recipe in self._float_fallbacks(name, Recipe(precision, head, backend)):
                if (gate := self._judge(name, recipe)).passed:
                    self._keep(name, recipe, gate)
                    return
                if is_blind(gate):
                    raise CheckFailedError(
                        f"{name} cannot pass the accuracy gate: {gate.problems[0]}. No bundle was written. "
                        "Export with --check and frames that have targets in them."
                    )
        count = len(recipe.float_layers)
        raise _failed(name, gate, f", even with its {count} most sensitive layers in float" * bool(count))

    def _float_fallbacks(self, name: str, recipe: Recipe) -> Iterator[Recipe]:
        """No layer, and then more and more blocks of layers, the most sensitive first."""
        yield recipe
        if recipe.precision == "bf16":
            return
        network = Network(self.factory.fp32("plain", recipe.head))
        lowered = network.layers + network.linears * (recipe.precision == "fp16")
        layers = [layer.output[0] for layer in lowered]
        blocks: list[list[str]] = [
            block.tolist() for block in np.array_split(layers, min(_BLOCKS, len(layers)) or 1)
        ]

        def sensitivity(block: list[str]) -> float:
            self.report(f"{name}: measuring each block of layers' sensitivity")
            alone = replace(recipe, float_layers=tuple(set(layers) - set(block)))
            return self.accuracy_gate.sensitivity(*self._build(name, alone))

        blocks.sort(key=sensitivity, reverse=True)
        for count in _BLOCKS_IN_FLOAT:
            if count < len(blocks):
                yield replace(
                    recipe, float_layers=tuple(layer for block in blocks[:count] for layer in block)
                )

    def _judge(self, name: str, recipe: Recipe) -> Gate:
        self.report(f"Making {name}")
        return self.accuracy_gate.judge(name, *self._build(name, recipe))

    def _build(self, name: str, recipe: Recipe) -> tuple[Variant, dict[str, bytes]]:
        content = self.factory.make(recipe).SerializeToString()
        graph = graph_file(name, content, self.files)
        variant = Variant(
            **dict(graph),
            precision=recipe.precision,
            backends=[recipe.backend] if recipe.backend else [],
            screened=recipe.head == "screened",
            float_layers=len(recipe.float_layers),
        )
        return variant, {graph.file: content}

    def _keep(self, name: str, recipe: Recipe, gate: Gate | None, **more: object) -> None:
        variant, files = self._build(name, recipe)
        self.made[name], self.recipes[name] = variant.model_copy(update={"gate": gate, **more}), recipe
        self.files |= files


def graph_file(name: str, content: bytes, files: Mapping[str, bytes]) -> GraphFile:
    """A graph that the bundle holds already is not stored twice."""
    file = next((file for file, held in files.items() if held == content), f"model.{name}.onnx")
    return GraphFile(file=file, sha256=sha256(content))


def parse_precisions(text: str, has_calibration: bool) -> Sequence[str]:
    """`int8`, or `int8,fp16`: the first runs by default."""
    precisions = list(dict.fromkeys(part.strip().lower() for part in text.split(",")))
    if not set(precisions) <= set(PRECISIONS):
        raise InputError(f"--precision is {text!r}. Give one or more of: {', '.join(PRECISIONS)}.")
    if "int8" in precisions and not has_calibration:
        raise InputError("--precision int8 needs --calib: 16 or more frames like those that it will see.")
    if "bf16" in precisions:
        OpenVino.require()
    return precisions


def _has_openvino() -> bool:
    try:
        OpenVino.require()
    except UnavailableError:
        return False
    return True


def _failed(name: str, gate: Gate, despite: str) -> CheckFailedError:
    return CheckFailedError(
        f"{name} does not pass the accuracy gate{despite}: {'; '.join(gate.problems)}. No bundle was "
        "written. Give more varied --calib frames or more --check frames, or accept the loss with "
        "--tolerance."
    )
