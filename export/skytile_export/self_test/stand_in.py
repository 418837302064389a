"""YOLOv8n-P2's layers with random weights, as Ultralytics would export them: its cost, and no weights."""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper

from skytile_export.graphs.graph import MIN_OPSET, Graph
from skytile_export.graphs.heads import grid_of

_SIDE_PX, _CLASSES, _BINS = 128, 4, 16
_STRIDES = 4, 8, 16, 32
_QUIET = -9.0  # the class logits' bias, so that it finds nothing

Map = tuple[str, int]
"""A tensor, and its channels."""


def write_stand_in(path: Path) -> Path:
    net = _Layers()
    levels = net.neck(net.backbone(("images", 3)))
    output = net.decode([net.head(level) for level in levels])
    model = net.graph.to_model(
        [helper.make_tensor_value_info("images", TensorProto.FLOAT, [1, 3, _SIDE_PX, _SIDE_PX])],
        [helper.make_tensor_value_info(output, TensorProto.FLOAT, [None] * 3)],
    )
    names = {index: str(index) for index in range(_CLASSES)}
    helper.set_model_props(model, {"task": "detect", "head": "Detect", "stride": "32", "names": str(names)})
    path.write_bytes(model.SerializeToString().replace(b"skytile/", b"standin/"))  # a rewrite's own prefix
    return path


class _Layers:
    def __init__(self) -> None:
        self.graph = Graph(onnx.ModelProto(opset_import=[helper.make_opsetid("", MIN_OPSET)]))
        self._op, self._random = self.graph.op, np.random.default_rng(0)

    def backbone(self, x: Map) -> list[Map]:
        x, maps = self._conv(x, 16, 3, 2), []
        for channels, repeats in ((32, 1), (64, 2), (128, 2), (256, 1)):
            x = self._c2f(self._conv(x, channels, 3, 2), channels, repeats, adds=True)
            maps.append(x)
        pooled = [self._conv(x, 128)]
        for _ in range(3):
            pooled.append((self._op("MaxPool", pooled[-1][0], kernel_shape=[5, 5], pads=[2] * 4), 128))
        return [*maps[:-1], self._conv(self._concat(*pooled), 256)]

    def neck(self, maps: list[Map]) -> list[Map]:
        for level in (2, 1, 0):
            coarse, channels = maps[level + 1]
            doubled = self._op(
                "Resize",
                coarse,
                "",
                [1.0, 1, 2, 2],
                coordinate_transformation_mode="asymmetric",
                nearest_mode="floor",
            )
            maps[level] = self._c2f(self._concat((doubled, channels), maps[level]), maps[level][1])
        for level in (1, 2, 3):
            halved = self._conv(maps[level - 1], maps[level - 1][1], 3, 2)
            maps[level] = self._c2f(self._concat(halved, maps[level]), maps[level][1])
        return maps

    def head(self, x: Map) -> tuple[str, ...]:
        """The box branch and the class branch, each by cell."""
        branches = []
        for width, outputs, bias in ((64, 4 * _BINS, 0.0), (80, _CLASSES, _QUIET)):
            last = self._linear(self._conv(self._conv(x, width, 3), width, 3), outputs, bias=bias)
            branches.append(self._op("Reshape", last, [1, outputs, -1]))
        return tuple(branches)

    def decode(self, levels: list[tuple[str, ...]]) -> str:
        op = self._op
        grids = [grid_of((_SIDE_PX, _SIDE_PX), stride).T for stride in _STRIDES]
        sides, logits = (op("Concat", *branch, axis=2) for branch in zip(*levels, strict=True))
        shares = op(
            "Softmax", op("Transpose", op("Reshape", sides, [1, 4, _BINS, -1]), perm=[0, 2, 1, 3]), axis=1
        )
        sides = op("Reshape", op("Conv", shares, np.arange(float(_BINS)).reshape(1, -1, 1, 1)), [1, 4, -1])
        centres = np.hstack(grids)[None] + 0.5
        low = op("Sub", centres, self.graph.slice(sides, 1, 0, 2))
        high = op("Add", centres, self.graph.slice(sides, 1, 2, 4))
        xywh = op("Concat", op("Mul", op("Add", low, high), 0.5), op("Sub", high, low), axis=1)
        strides = np.repeat(np.array(_STRIDES, float), [grid.shape[1] for grid in grids])
        return op("Concat", op("Mul", xywh, strides), op("Sigmoid", logits), axis=1)

    def _c2f(self, x: Map, channels: int, repeats: int = 1, adds: bool = False) -> Map:
        both, half = self._conv(x, channels)[0], channels // 2
        parts = [(self.graph.slice(both, 1, start, start + half), half) for start in (0, half)]
        for _ in range(repeats):
            y = self._conv(self._conv(parts[-1], half, 3), half, 3)[0]
            parts.append((self._op("Add", parts[-1][0], y) if adds else y, half))
        return self._conv(self._concat(*parts), channels)

    def _concat(self, *maps: Map) -> Map:
        return self._op("Concat", *(name for name, _ in maps), axis=1), sum(channels for _, channels in maps)

    def _conv(self, x: Map, channels: int, kernel: int = 1, stride: int = 1) -> Map:
        y = self._linear(x, channels, kernel, stride)
        return self._op("Mul", y, self._op("Sigmoid", y)), channels

    def _linear(self, x: Map, channels: int, kernel: int = 1, stride: int = 1, bias: float = 0.0) -> str:
        weight = self._random.normal(0, 1.4 / (x[1] * kernel**2) ** 0.5, (channels, x[1], kernel, kernel))
        biases = self._random.normal(bias, 0.2, channels)
        return self._op("Conv", x[0], weight, biases, strides=[stride] * 2, pads=[kernel // 2] * 4)
