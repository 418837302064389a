"""What a variant is made of, apart from its size: so that zoom's graphs can be made as the tile's was."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Literal

import onnx

from skytile_edge.boxes import Image
from skytile_edge.formats.manifest import Variant
from skytile_export.draft import Draft
from skytile_export.graphs.heads import Screen
from skytile_export.precision import int8
from skytile_export.precision.half import to_half
from skytile_export.precision.transformer import too_large_for_half
from skytile_export.rewrite.assemble import BodyStyle
from skytile_export.rewrite.base import Rebuild

HeadKind = Literal["screened", "sparse", "dense"]
"""Sparse is the exact graph's own head, which for some models is dense too."""


@dataclass(frozen=True)
class Recipe:
    precision: str
    head: HeadKind
    backend: str | None = None
    """The one that it is made for."""
    float_layers: tuple[str, ...] = ()

    @property
    def style(self) -> BodyStyle:
        """bf16 is the FP32 file, which OpenVINO rounds as it loads."""
        return "tuned" if self.precision in ("fp32", "bf16") and self.backend != "tensorrt" else "plain"


class GraphFactory:
    """Makes any recipe at one input size. `calibration` gives inputs of that size."""

    def __init__(
        self, rebuild: Rebuild, screens: Mapping[int, Screen], calibration: Callable[[], Iterable[Image]]
    ) -> None:
        self.fp32 = cache(
            lambda style, head: rebuild(style, screens if head == "screened" else {}, head == "dense")
        )
        self._ranges = cache(lambda head: int8.calibrate(self.fp32("plain", head), calibration()))
        self._too_large = cache(lambda head: too_large_for_half(self.fp32("plain", head), calibration()))

    def add_variant(self, draft: Draft, name: str, recipe: Recipe) -> Draft:
        draft, graph = draft.with_graph(name, self.make(recipe))
        variant = Variant(
            **dict(graph),
            precision=recipe.precision,
            backends=[recipe.backend] if recipe.backend else [],
            screened=recipe.head == "screened",
            float_layers=len(recipe.float_layers),
        )
        return draft.with_variant(name, variant)

    def make(self, recipe: Recipe) -> onnx.ModelProto:
        model = self.fp32(recipe.style, recipe.head)
        if recipe.precision == "int8":
            scheme = int8.SCHEMES[recipe.backend or ""]
            model = int8.to_int8(model, self._ranges(recipe.head), scheme, recipe.float_layers)
            return to_half(model, (), self._too_large(recipe.head)) if scheme.rest_in_half else model
        if recipe.precision == "fp16":
            return to_half(model, recipe.float_layers, self._too_large(recipe.head))
        return model
