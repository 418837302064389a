"""The options of a model, of the pipeline that runs it, and of `bench`."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from skytile_edge.builtin import parse_colours
from skytile_edge.declaration import Options, StrPath, option
from skytile_edge.errors import InputError
from skytile_edge.sizes import MAX_INPUT_PX, MAX_OVERLAP, format_grid, parse_grid, parse_range

BENCH_FRAMES = 30
USUAL_CONF = 0.25


class TileOptions(Options, heading="Tiles"):
    """`export` keeps these in the bundle, and `run` may set others."""

    tiles: str | None = option(
        None,
        "Columns x rows. Default: the bundle's; or 2x2, and more where that would shrink a frame.",
        "NxM|auto",
        canonical=lambda text: format_grid(parse_grid(text)),
    )
    overlap: float | None = option(
        None,
        "How far a tile reaches into each neighbour. Default: the bundle's, or 0.15.",
        ge=0,
        le=MAX_OVERLAP,
    )
    imgsz: int | None = option(
        None,
        "The long side of the network's input, when it is exported. Default: the model's own.",
        "PX",
        ge=32,
        le=MAX_INPUT_PX,
    )
    classes: str | Iterable[str | int] | None = option(
        None, "Keep only these classes, by name or id.", "A,B", everyday=True
    )


class SpotOptions(Options, heading="builtin:colour and builtin:warm"):
    target_px: float | None = option(
        None, "A target's size. Default: a person's, from the pose or the frame's size.", "PX", ge=3, le=1000
    )
    colour: str | None = option(
        None, "What the target wears, such as orange. Those finds come first.", "NAME", check=parse_colours
    )


class ModelOptions(TileOptions, SpotOptions, heading="Model"):
    """How a bundle is run. A setting that is left as None is the bundle's own."""

    conf: float | None = option(
        None,
        "Keep boxes that score above this. Default: the bundle's, usually 0.25.",
        gt=0,
        le=1,
        everyday=True,
    )
    merge: str = option("seam", "seam joins cut objects; nms is SOCC-Bench's merge.", choices=("seam", "nms"))
    backend: str = option(
        "auto",
        "tensorrt, onnxruntime-cuda, openvino or onnxruntime. auto takes the first that works.",
        "NAME",
        choices=("auto", "tensorrt", "onnxruntime-cuda", "openvino", "onnxruntime"),
    )
    precision: str | None = option(
        None, "One that the bundle holds.", "fp32|bf16|fp16|int8", canonical=str.lower
    )
    batch: int | None = option(None, "Tiles in one call of the network.", "N", ge=1, le=64)
    screen: bool = option(True, "Do without the screened head.")
    zoom: bool = option(True, "Run every tile of a bundle that has zoom.")
    soft: bool = option(False, "For a segmenter: also save each class's scores.")


class PlanningOptions(Options, heading="Keeping up with a camera"):
    sweep: bool = option(
        False, "Look at each piece of ground a few times, not in every frame. It tracks too.", everyday=True
    )
    track: bool = option(False, "Give each object one id over the frames.", everyday=True)
    deadline_ms: float | None = option(
        None, "Run only the tiles that fit in this time, and track through the rest.", "MS", gt=0
    )
    revisit: int | None = option(
        None, "Under a deadline, look everywhere within N frames. Default: 2 x tiles.", "N", ge=1, le=10_000
    )
    target_cm: float | None = option(
        None, "The targets' size: the grid then follows the height.", "CM", gt=0, le=100_000
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.revisit is not None and self.deadline_ms is None:
            raise InputError("--revisit is for a run with a deadline. Add --deadline-ms.")
        if self.sweep and (self.revisit or self.target_cm):
            raise InputError("--sweep chooses its own looks. Leave out --revisit and --target-cm.")


class SourceOptions(Options, heading="Source"):
    frames: int | None = option(None, "Stop after this many frames.", "N", ge=1)
    realtime: bool = option(False, "Replay at the frames' own times, dropping as live.")
    reconnect_s: float = option(30.0, "How long to keep trying a live source that went silent.", "S", ge=0)
    stretch: str | tuple[int, int] | None = option(
        None, "The 16-bit counts of black and white. Default: each frame's.", "LOW,HIGH", check=parse_range
    )
    gsd_cm: float | None = option(
        None, "Resample a mosaic to the pixels that the model learnt on.", "CM", ge=0.01, le=100_000
    )


class OutputOptions(Options, heading="Run folder"):
    out: StrPath | None = None
    annotate: bool = option(
        False, "Also save the frames with their boxes: a video, or images.", everyday=True
    )
    record: bool = option(False, "Also keep the video, to look at, label or run again.")
    numbered: bool = option(False, "Write to the next free number inside --out, such as 0007.")
    each_flight: bool = option(False, "As --numbered, with a run from each arming to its disarming.")
    emit: str | None = option(None, "Also stream each frame's line to standard output.", choices=("-",))
    force: bool = option(False, "Replace an earlier run.")
    resume: bool = option(False, "Go on with an earlier run, from where it stopped.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.each_flight:
            object.__setattr__(self, "numbered", True)
        if self.resume and (self.force or self.numbered):
            raise InputError("--resume goes on with the run in --out. Leave out --force and --numbered.")
        for name in ("numbered", "annotate", "record", "resume"):
            if getattr(self, name) and self.out is None:
                raise InputError(f"{name} writes into the run's folder, and there is none. Give `out`.")


class PipelineOptions(ModelOptions, PlanningOptions, SourceOptions, OutputOptions):
    stages: Sequence[Callable[..., Any]] = ()
    sinks: Sequence[Any] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("stages", "sinks"):
            if not isinstance(given := getattr(self, name), Sequence):
                raise InputError(f"{name} is a {type(given).__name__}. Give a list, as in {name}=[mine].")


class BenchOptions(ModelOptions):
    frames: int | None = option(
        None, f"Time this many frames. Default: {BENCH_FRAMES}.", "N", ge=1, everyday=True
    )
    seconds: float | None = option(None, "Time for this long instead.", "N", gt=0, le=86400, everyday=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.frames and self.seconds:
            raise InputError("Give --frames or --seconds, not both.")

    @property
    def frames_to_time(self) -> int | None:
        return None if self.seconds else self.frames or BENCH_FRAMES
