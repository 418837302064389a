"""How a model wants its pixels: their colour order and their scale, for numpy and for a graph."""

import re
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from skytile_edge.boxes import Image
from skytile_edge.errors import InputError
from skytile_export.graphs.graph import Array, Graph

Colours = Literal["rgb", "bgr", "grey"]
_GREY = 0.114, 0.587, 0.299  # OpenCV's, from BGR


@dataclass(frozen=True)
class Pixels:
    """The model gets (pixel / 255 - mean) / std. Both are in its own order of colours."""

    mean: tuple[float, ...] = (0, 0, 0)
    std: tuple[float, ...] = (1, 1, 1)
    colours: Colours = "rgb"

    @property
    def matrix(self) -> Array:
        """The model's channels × a tile's blue, green and red."""
        mixing = {"rgb": np.eye(3)[::-1], "bgr": np.eye(3), "grey": np.array([_GREY])}[self.colours]
        return mixing / (255 * np.array(self.std))[:, None]

    @property
    def offset(self) -> Array:
        return -np.array(self.mean, float) / self.std

    def __call__(self, image: Image, batch: int = 1) -> Array:
        """NCHW."""
        matrix, offset = self.matrix.astype(np.float32), self.offset.astype(np.float32)
        planes = matrix @ image.reshape(-1, 3).T + offset[:, None]
        return np.repeat(planes.reshape(1, -1, *image.shape[:2]), batch, axis=0)

    def write(self, graph: Graph, bgr: str, axis: int = 1) -> str:
        """The same as nodes, on floats from 0 to 255 whose colours are along `axis`."""
        shape, matrix = (-1, *[1] * (3 - axis)), self.matrix
        if self.colours == "grey":
            values = graph.op("ReduceSum", graph.op("Mul", bgr, matrix.reshape(shape)), [axis])
        else:
            values = graph.op("Gather", bgr, [2, 1, 0], axis=axis) if self.colours == "rgb" else bgr
            values = graph.op("Mul", values, matrix.sum(axis=1).reshape(shape))
        return graph.op("Add", values, self.offset.reshape(shape)) if self.offset.any() else values

    def in_colours(self, colours: Colours) -> "Pixels":
        if colours == self.colours:
            return self
        if colours == "grey":
            return Pixels((float(np.mean(self.mean)),), (float(np.mean(self.std)),), colours)
        return Pixels(self.mean[::-1], self.std[::-1], colours)


PRESETS = {
    "imagenet": Pixels((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
    "clip": Pixels((0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)),
    "unit": Pixels(),
    "none": Pixels(std=(1 / 255,) * 3),
}
UNIT, IMAGENET = PRESETS["unit"], PRESETS["imagenet"]


def choose_pixels(usual: Pixels, normalise: str | None, bgr: bool | None, channels: int) -> Pixels:
    """What the options say, and else `usual`."""
    colours = usual.colours
    if channels == 1:
        colours = "grey"
    elif bgr is not None:
        colours = "bgr" if bgr else "rgb"
    if normalise is None:
        return usual.in_colours(colours)
    if preset := PRESETS.get(normalise.strip().lower()):
        return preset.in_colours(colours)
    if not (typed := _from_numbers(normalise)):
        raise InputError(
            f"--normalise is {normalise!r}. Give {', '.join(PRESETS)}, or the means and the deviations in "
            "the model's order of colours, such as 0.5,0.5,0.5/0.25,0.25,0.25."
        )
    return typed.in_colours(colours) if channels == 1 else replace(typed, colours=colours)


def stated_pixels(metadata: dict[str, Any], processor: dict[str, Any]) -> Pixels | None:
    """From an ONNX file's metadata, or a transformers image processor's settings."""
    if {"mean", "std"} <= metadata.keys():
        return _from_numbers(f"{metadata['mean']} {metadata['std']}")
    if processor.get("do_normalize") is False:
        return PRESETS["unit" if processor.get("do_rescale", True) else "none"]
    return _from_numbers(f"{processor.get('image_mean', '')} {processor.get('image_std', '')}")


def _from_numbers(text: str) -> Pixels | None:
    numbers = list(map(float, re.findall(r"-?\d*\.?\d+(?:e-?\d+)?", text)))
    numbers = np.repeat(numbers, 3).tolist() if len(numbers) == 2 else numbers
    if len(numbers) != 6 or not all(numbers[3:]):
        return None
    scale = 255 if max(numbers) > 5 else 1  # some frameworks state them in grey levels
    return Pixels(tuple(n / scale for n in numbers[:3]), tuple(n / scale for n in numbers[3:]))
