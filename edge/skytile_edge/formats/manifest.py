"""What a bundle's `bundle.json` holds, and the contract that its graphs keep.

A graph takes `tiles` (uint8, B × H × W × 3, BGR) and, optionally, `class_mask` (1 for a wanted class).
It gives `candidates` (B × K rows in input pixels, with corners if they are oriented) and `cutoff` (B: the
best score that was left out). A segmenter's takes `tiles` alone, and gives `scores` (B × classes × h × w
logits).
"""

import re
from collections.abc import Callable
from typing import Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, model_serializer

from skytile_edge.options import USUAL_CONF
from skytile_edge.polygons import ORIENTED_ROW, ROW
from skytile_edge.sizes import MAX_OVERLAP, Size, format_grid, parse_grid
from skytile_edge.tiling.plan import USUAL_GRID, Resize, TilePlan, plan_tiles

FORMAT = 1
EXACT = "fp32"
"""The variant that `model.onnx` is."""
TILES, CLASS_MASK, BATCH = "tiles", "class_mask", "batch"
CANDIDATES, CUTOFF, SCORES = "candidates", "cutoff", "scores"
Role = Literal["tile", "scout", "sheet", "unlimited"]
"""What a graph's input is shaped for. The last takes a tile, and keeps every cell as a candidate."""


class _Record(BaseModel):
    model_config = ConfigDict(extra="allow", frozen=True)
    _SINCE_RELEASE: ClassVar[tuple[str, ...]] = ()
    """Keys that are left out while they are None, so that a release's bundle keeps its hash."""

    @model_serializer(mode="wrap")
    def _dump(self, dump: Callable[[BaseModel], dict[str, Any]]) -> dict[str, Any]:
        return {k: v for k, v in dump(self).items() if v is not None or k not in self._SINCE_RELEASE}


class Tiling(_Record):
    """The plan that the input was shaped for, and a run's default."""

    _SINCE_RELEASE = ("chosen", "scale")

    frame: tuple[PositiveInt, PositiveInt]
    tiles: str
    overlap: float = Field(ge=0, le=MAX_OVERLAP)
    chosen: Literal[True] | None = None
    """The grid was asked for. A 2x2 that was not gives way to `auto` on a frame that it would shrink."""
    scale: float | None = Field(default=None, gt=0, le=16)
    """The magnification that the model learnt at. Its `auto` grid keeps to that."""

    def with_grid(self, tiles: str | None) -> "Tiling":
        if tiles is None:
            return self
        return self.model_copy(update={"tiles": format_grid(parse_grid(tiles)), "chosen": True})

    def plan(self, frame: Size, input_size: Size, resize: Resize) -> TilePlan:
        plan = plan_tiles(frame, parse_grid(self.tiles), self.overlap, input_size, resize, self.scale)
        if plan.shrinks and self.tiles == USUAL_GRID and not self.chosen:
            return plan_tiles(frame, None, self.overlap, input_size, resize)
        return plan


class Origin(_Record):
    name: str
    sha256: str
    licence: str
    layout: str


class Parity(_Record):
    """How a graph's candidates compared with those of the model that it came from."""

    frames: int
    real_frames: bool
    """False where no frames were given, and a drawn pattern stood in."""
    boxes: int
    agreed: int
    max_box_error_px: float
    max_score_error: float

    @property
    def agreement(self) -> float:
        return self.agreed / self.boxes if self.boxes else 0.0


class GateRow(_Record):
    n: int
    reference: int
    """How many of the `n` boxes the exact model found."""
    found: int
    verdict: Literal["ok", "lost", "thin"]


class Gate(_Record):
    """How an inexact variant compared with the exact one, on frames that its calibration did not see."""

    frames: int
    labelled: bool
    """False where the exact model's confident boxes stood in for labels."""
    slices: dict[str, GateRow]
    reference_boxes: int
    boxes: int
    problems: list[str]

    @property
    def passed(self) -> bool:
        return not self.problems

    @property
    def saw_nothing(self) -> bool:
        return not self.slices["all"].reference


class GraphFile(_Record):
    file: str = Field(pattern=r"^[\w.-]+$")
    sha256: str


class Zoom(_Record):
    """How a zoomed bundle looks at a frame. Its pixels are those of a tile's input."""

    scout_size: tuple[PositiveInt, PositiveInt]
    sheet_size: tuple[PositiveInt, PositiveInt]
    scale: float = Field(gt=0, le=1)
    """The scout's magnification over the tiles'."""
    hint_conf: float = Field(gt=0, le=1)
    """Every hint from this score up gets a patch. Fainter ones are ranked."""
    margin_px: PositiveInt
    """The least context around a hint."""
    large_px: PositiveInt
    """From this size up, the scout's own box is kept."""

    def size_for(self, role: Role) -> Size:
        return self.scout_size if role == "scout" else self.sheet_size


class ZoomGraphs(_Record):
    """A variant at the scout's size and at a sheet's, and how the two together compared with the tiles."""

    scout: GraphFile
    sheet: GraphFile
    gate: Gate | None = None
    """None where there were no frames to judge on."""


class Variant(GraphFile):
    _SINCE_RELEASE = ("head", "zoom")

    precision: str
    backends: list[str] = []
    """The back ends that this form was made for; empty for any."""
    screened: bool = False
    parity: Parity | None = None
    pixel_agreement: float | None = None
    """A segmenter's parity: the share of pixels with the source model's class."""
    gate: Gate | None = None
    """An exact variant has `parity`, and any other has this."""
    float_layers: int = 0
    """Layers that were left in FP32 to pass the gate."""
    head: Literal["sparse", "dense"] | None = None
    """Set on a rival for TensorRT, which runs only on a GPU where it proves the fastest."""
    zoom: ZoomGraphs | None = None

    def runs_on(self, backend: str) -> bool:
        return not self.backends or backend in self.backends

    @property
    def graphs(self) -> dict[Role, GraphFile]:
        if self.zoom is None:
            return {"tile": self}
        return {"tile": self, "scout": self.zoom.scout, "sheet": self.zoom.sheet}


class Tuned(_Record):
    """On this device `tune` found this back end best, so `auto` tries it first there."""

    device: str
    backend: str


class Manifest(_Record):
    """The content of `bundle.json`."""

    _SINCE_RELEASE = ("zoom", "oriented", "unlimited", "conf", "thermal")

    format: int = FORMAT
    version: str
    task: Literal["detect", "segment"] = "detect"
    classes: list[str] = Field(min_length=1)
    default_classes: list[str] | None = None
    """The classes that a run keeps unless it names others; None keeps all."""
    conf: float | None = Field(default=None, gt=0, le=1)
    """The threshold that a run takes unless it is given one, where the usual one does not suit the model."""
    input_size: tuple[PositiveInt, PositiveInt]
    batch: PositiveInt | None = None
    """Tiles a call, where the graph fixes it."""
    resize: Resize
    colour_order: Literal["bgr"] = "bgr"
    tiling: Tiling
    head: Literal["sparse", "dense"]
    candidates: list[int]
    """Rows a tile, by level of the head, finest first."""
    nms_free: bool = False
    oriented: Literal[True] | None = None
    thermal: Literal[True] | None = None
    """The model takes heat as grey. A palette is undone first, and a colour photo is refused."""
    source: Origin
    precision: str = "fp32"
    """The precision that runs by default."""
    variants: dict[str, Variant] = Field(min_length=1)
    unlimited: GraphFile | None = None
    """For a tile whose candidates overflow."""
    tuned: Tuned | None = None
    zoom: Zoom | None = None
    notes: list[str] = []
    """What the export could not do for this graph."""

    @property
    def outputs(self) -> tuple[str, ...]:
        return (CANDIDATES, CUTOFF) if self.task == "detect" else (SCORES,)

    @property
    def row_width(self) -> int:
        return ORIENTED_ROW if self.oriented else ROW

    def graph(self, variant: str, role: Role) -> GraphFile:
        if role == "unlimited" and self.unlimited:
            return self.unlimited
        return self.variants[variant].graphs[role]

    def without_zoom(self) -> "Manifest":
        variants = {name: each.model_copy(update={"zoom": None}) for name, each in self.variants.items()}
        return self.model_copy(update={"zoom": None, "variants": variants})

    @property
    def graphs(self) -> list[GraphFile]:
        graphs = [graph for variant in self.variants.values() for graph in variant.graphs.values()]
        return [*graphs, self.unlimited] if self.unlimited else graphs

    @property
    def files(self) -> set[str]:
        return {graph.file for graph in self.graphs}

    @property
    def default_conf(self) -> float:
        """An OWL-ViT bundle of release 0.1.0 has its threshold in a note."""
        noted = (re.search(r"run it with --conf (0\.\d+)", note) for note in self.notes)
        return self.conf or next((float(match[1]) for match in noted if match), USUAL_CONF)

    @property
    def run_tiling(self) -> Tiling:
        """What `tune` measured is a choice too."""
        return self.tiling.with_grid(self.tiling.tiles) if self.tuned else self.tiling

    @property
    def plan(self) -> TilePlan:
        """The tiles of the frame that the input was shaped for."""
        return self.run_tiling.plan(self.tiling.frame, self.input_size, self.resize)
