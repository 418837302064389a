"""Makes a bundle's cheaper variants, and lets in only those that pass the accuracy gate."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import onnx

from skytile_edge.backends.open_vino import OpenVino
from skytile_edge.boxes import Image
from skytile_edge.errors import CheckFailedError, InputError, UnavailableError
from skytile_edge.formats.bundle import EXACT, Gate, Manifest, Variant, sha256
from skytile_export.precision import int8
from skytile_export.precision.half import to_half
from skytile_export.precision.network import Network
from skytile_export.rewrite.assemble import BodyStyle
from skytile_export.verify.gates import AccuracyGate

PRECISIONS = ("fp32", "bf16", "fp16", "int8")
_BLOCKS, _BLOCKS_IN_FLOAT = 10, (1, 2, 4, 6)

Lowering = Callable[[Collection[str]], onnx.ModelProto]
"""The layers to leave in float, to the model."""


@dataclass
class Variants:
    manifest: Manifest
    """It holds the exact variant."""
    files: dict[str, bytes]
    graph: Callable[[BodyStyle, bool], onnx.ModelProto]
    """The FP32 graph with that body, screened or not."""
    calibration: Callable[[], Iterator[Image]]
    accuracy_gate: AccuracyGate
    report: Callable[[str], None]
    made: dict[str, Variant] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    is_screened: bool = False
    _ranges: dict[bool, int8.Ranges] = field(default_factory=dict)

    def add_screen(self) -> None:
        name, model = "fp32-screened", self.graph("tuned", True)
        gate = self._judge(name, model, self._describe(name, model, "fp32", [], True))
        if gate.passed and not gate.saw_nothing:
            self.is_screened = True
            self._keep(name, model, "fp32", [], True, gate)
        else:
            why = "; ".join(gate.problems) or "the model finds nothing in its frames"
            self.notes.append(f"The screened head did not pass the accuracy gate, so it is left out: {why}.")

    def add_tensorrt_fp32(self) -> None:
        """The same arithmetic as the CPU's FP32, without the rewrites that were tuned for a CPU."""
        twin = self.made["fp32-screened"] if self.is_screened else self.manifest.variants[EXACT]
        model = self.graph("plain", self.is_screened)
        self._keep("fp32-tensorrt", model, "fp32", ["tensorrt"], self.is_screened, twin.gate)

    def add(self, precision: str) -> None:
        if precision == "fp16":
            self._lower(
                "fp16", precision, [], lambda screened: partial(to_half, self.graph("plain", screened))
            )
        elif precision == "bf16":
            self._add_bf16()
        elif precision == "int8":
            self._add_int8()

    def _add_bf16(self) -> None:
        """OpenVINO rounds as it loads, so this variant is an FP32 file and a verdict."""
        for name, screened in (("fp32-screened", True), (EXACT, False))[not self.is_screened :]:
            twin = (self.made | self.manifest.variants)[name]
            variant = twin.model_copy(update={"precision": "bf16", "backends": ["openvino"], "parity": None})
            gate = self._judge("bf16", self.graph("tuned", screened), variant)
            if gate.passed:
                self.made["bf16"] = variant.model_copy(update={"gate": gate})
                return
        raise _failed("bf16", gate, "")

    def _add_int8(self) -> None:
        for backend, scheme in int8.SCHEMES.items():
            if backend == "openvino" and not _has_openvino():
                continue

            def lowering(screened: bool, scheme: int8.QuantisationScheme = scheme) -> Lowering:
                model = self.graph("plain", screened)
                if screened not in self._ranges:
                    self.report("Calibrating int8")
                    self._ranges[screened] = int8.calibrate(model, self.calibration())
                return partial(int8.to_int8, model, self._ranges[screened], scheme)

            self._lower(f"int8-{backend}", "int8", [backend], lowering)

    def _lower(
        self, name: str, precision: str, backends: list[str], lowering: Callable[[bool], Lowering]
    ) -> None:
        """Ever more layers stay in float until it passes; and failing that, the same with no screen."""
        for screened in (True, False)[not self.is_screened :]:
            lower = lowering(screened)
            describe = partial(
                self._describe, name, precision=precision, backends=backends, screened=screened
            )
            for float_layers in self._float_fallbacks(name, lower, describe, self.graph("plain", screened)):
                model = lower(float_layers)
                gate = self._judge(name, model, describe(model))
                if gate.passed:
                    self._keep(name, model, precision, backends, screened, gate, len(float_layers))
                    return
        raise _failed(name, gate, f", even with its {len(float_layers)} most sensitive layers in float")

    def _float_fallbacks(
        self, name: str, lower: Lowering, describe: Callable[..., Variant], model: onnx.ModelProto
    ) -> Iterator[list[str]]:
        """No layer, and then more and more blocks of layers, the most sensitive first."""
        yield []
        layers = [layer.output[0] for layer in Network(model).layers]
        blocks: list[list[str]] = [
            block.tolist() for block in np.array_split(layers, min(_BLOCKS, len(layers)))
        ]

        def sensitivity(block: list[str]) -> float:
            self.report(f"{name}: measuring each block of layers' sensitivity")
            alone = lower(set(layers) - set(block))
            return self.accuracy_gate.sensitivity(describe(alone), alone.SerializeToString())

        blocks.sort(key=sensitivity, reverse=True)
        for count in _BLOCKS_IN_FLOAT:
            if count < len(blocks):
                yield [layer for block in blocks[:count] for layer in block]

    def _judge(self, name: str, model: onnx.ModelProto, variant: Variant) -> Gate:
        return self.accuracy_gate.judge(name, variant, model.SerializeToString())

    @staticmethod
    def _describe(
        name: str, model: onnx.ModelProto, precision: str, backends: list[str], screened: bool
    ) -> Variant:
        digest = sha256(model.SerializeToString())
        return Variant(
            file=f"model.{name}.onnx",
            sha256=digest,
            precision=precision,
            backends=backends,
            screened=screened,
        )

    def _keep(
        self,
        name: str,
        model: onnx.ModelProto,
        precision: str,
        backends: list[str],
        screened: bool,
        gate: Gate | None,
        float_layers: int = 0,
    ) -> None:
        variant = self._describe(name, model, precision, backends, screened)
        self.made[name] = variant.model_copy(update={"gate": gate, "float_layers": float_layers})
        self.files[variant.file] = model.SerializeToString()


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
