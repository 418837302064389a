"""A trained speck network as an ONNX file. It is the only file: training can go on from it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper

from skytile_edge.boxes import Floats
from skytile_edge.errors import InputError
from skytile_edge.options import USUAL_CONF
from skytile_export.graphs.graph import MIN_OPSET, Graph
from skytile_export.models.families.speck import FAMILY, LONGEST_SIDE, OUTPUTS
from skytile_export.models.onnx_file import open_onnx
from skytile_study.speck.layers import CLASSES, IMAGE, LAYERS, SIDES, Weights

OWN_LICENCE = "yours to choose: it learnt from no other model"
_NAMES = (*(layer.name for layer in LAYERS), CLASSES, SIDES)
_STEEPNESS = 3
"""The loss counts the ground by its score squared, which draws every score towards a half. This undoes that,
so that tracking, zoom and the sweep can read a faint score as they do any model's."""


@dataclass(frozen=True)
class SpeckModel:
    weights: Weights
    classes: list[str]
    threshold: float
    """The best for these weights. In the file, the scores are moved so that it becomes the usual one."""
    licence: str
    description: str
    scale: float = 1.0
    """Frames are resized by this before it sees them."""
    is_thermal: bool = False
    """It learnt from grey pictures, and colour would mean nothing to it."""

    def to_bytes(self) -> bytes:
        graph = Graph(
            helper.make_model(onnx.GraphProto(), opset_imports=[helper.make_opsetid("", MIN_OPSET)])
        )

        def convolve(name: str, source: str, stride: int = 1) -> str:
            kernel, bias = self.weights[name]
            if name == CLASSES:
                kernel, bias = kernel * _STEEPNESS, bias * _STEEPNESS + _shift(self.threshold)
            graph.constants |= {f"{name}.kernel": kernel, f"{name}.bias": bias}
            shape: dict[str, Any] = {"kernel_shape": kernel.shape[2:], "pads": [kernel.shape[2] // 2] * 4}
            return graph.op("Conv", source, f"{name}.kernel", f"{name}.bias", strides=[stride] * 2, **shape)

        for name, source, _, _, stride, coarser in LAYERS:
            if coarser:
                rule = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
                source = graph.op("Add", source, graph.op("Resize", coarser, "", [1.0, 1, 2, 2], **rule))
            graph.op("Relu", convolve(name, source, stride), out=name)
        logits, sides = (
            graph.op("DepthToSpace", convolve(name, LAYERS[-1].name), blocksize=2, mode="CRD")
            for name in (CLASSES, SIDES)
        )
        graph.op("Sigmoid", logits, out=OUTPUTS[0])
        graph.op("Exp", graph.op("Min", sides, LONGEST_SIDE), out=OUTPUTS[1])

        def maps(name: str, channels: int, *size: str) -> onnx.ValueInfoProto:
            return helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", channels, *size])

        outputs = [
            maps(name, n, "rows", "columns") for name, n in zip(OUTPUTS, (len(self.classes), 4), strict=True)
        ]
        model = graph.to_model([maps(IMAGE, 3, "height", "width")], outputs)
        told = {
            "family": FAMILY,
            "names": dict(enumerate(self.classes)),
            "threshold": self.threshold,
            "scale": self.scale,
            "thermal": self.is_thermal,
            "license": self.licence,
            "description": self.description,
        }
        helper.set_model_props(model, {key: str(value) for key, value in told.items()})
        return model.SerializeToString()


def read_speck(path: Path) -> SpeckModel:
    file = open_onnx(path, path.name)
    told, constants = file.metadata, file.graph.constants
    if told.get("family") != FAMILY or not all(f"{name}.kernel" in constants for name in _NAMES):
        raise InputError(
            f"{path} is not a speck network. Start from builtin:thermal, or from a file that `skytile learn` "
            "wrote. Any other model can teach one: give it as --teacher."
        )
    weights = {
        name: (np.array(constants[f"{name}.kernel"]), np.array(constants[f"{name}.bias"])) for name in _NAMES
    }
    kernel, bias = weights[CLASSES]
    weights[CLASSES] = kernel / _STEEPNESS, (bias - _shift(told["threshold"])) / _STEEPNESS
    about = told["threshold"], file.licence, str(told["description"]), told["scale"], told["thermal"]
    return SpeckModel(weights, list(told["names"].values()), *about)


def _shift(threshold: float) -> float:
    usual, own = (math.log(score / (1 - score)) for score in (USUAL_CONF, threshold))
    return usual - _STEEPNESS * own


def head_for(start: SpeckModel, classes: Sequence[str]) -> Weights:
    """Its weights, for other classes. One that it knows by name keeps its own; a new one gets the mean."""
    known = [name.casefold() for name in start.classes]

    def rows(values: Floats) -> Floats:
        by_class = values.reshape(len(known), -1, *values.shape[1:])
        own = (
            by_class[known.index(n)] if n in known else by_class.mean(axis=0)
            for n in map(str.casefold, classes)
        )
        return np.concatenate(list(own))

    kernel, bias = start.weights[CLASSES]
    return start.weights | {CLASSES: (rows(kernel), rows(bias))}
