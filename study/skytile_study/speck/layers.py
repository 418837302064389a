"""The speck network's shape, as a table that torch and the ONNX file are both built from.

Its cells are 4 px wide, and yet it does next to no work at that stride: each cell of stride 8 answers for the
four in it. The coarse layers cost little, and give the context that tells a person from a warm stone.
"""

from typing import NamedTuple

from skytile_edge.boxes import Floats

IMAGE = "image"


class Layer(NamedTuple):
    """A convolution, a batch norm and a ReLU."""

    name: str
    source: str
    width: int
    kernel: int = 3
    stride: int = 1
    coarser: str = ""
    """A layer of twice the stride, which is enlarged and added to the source."""


LAYERS = (
    Layer("down2", IMAGE, 16, stride=2),
    Layer("down4", "down2", 16, stride=2),
    Layer("down8", "down4", 48, stride=2),
    Layer("body8", "down8", 48),
    Layer("down16", "body8", 64, stride=2),
    Layer("body16", "down16", 64),
    Layer("down32", "body16", 96, stride=2),
    Layer("body32", "down32", 96),
    Layer("up32", "body32", 64, kernel=1),
    Layer("up16", "body16", 48, coarser="up32"),
    Layer("up8", "body8", 48, coarser="up16"),
    Layer("neck", "up8", 48, kernel=1),
)
CLASSES, SIDES = "classes", "sides"
"""The head's two 1×1 convolutions. The second gives the logarithms of a box's distances, in cells."""

Weights = dict[str, tuple[Floats, Floats]]
"""Each convolution's kernel and bias, with its batch norm folded in, for BGR pixels from 0 to 255."""
