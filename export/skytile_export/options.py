"""The options of `export` and `tune`."""

from collections.abc import Sequence
from typing import Literal

from skytile_edge.declaration import Options, StrPath, option
from skytile_edge.errors import InputError
from skytile_edge.options import TileOptions
from skytile_edge.sizes import format_size, parse_frame

MAX_CANDIDATES = 3839  # TensorRT's TopK stops at 3840, and one more is taken to detect a crowd


def parse_keep(candidates: int | str | None) -> int | Literal["all"] | None:
    if candidates is None:
        return None
    text = str(candidates).strip().lower()
    if text == "all":
        return "all"
    if not (text.isdecimal() and 1 <= int(text) <= MAX_CANDIDATES):
        raise InputError(f"--candidates is {candidates!r}. Give a number from 1 to {MAX_CANDIDATES}, or all.")
    return int(text)


class ModelFacts(Options, heading="What the model's file does not say"):
    """What the user says of a model where its file does not."""

    names: str | Sequence[str] | None = option(
        None, "The model's classes: a list, a file, coco, or one such as uavid.", "A,B"
    )
    normalise: str | None = option(
        None, "The model's pixels: imagenet, clip, unit (0-1), none (0-255) or MEANS/STDS.", "HOW"
    )
    bgr: bool | None = option(
        None, "The model's order of colours. Default: its family's.", spelling="--bgr/--rgb"
    )
    prompts: str | Sequence[str] | None = option(
        None, 'For OWL-ViT, YOLO-World or CLIP: "car,boat", or "vehicle=car|truck,boat".', "WORDS"
    )
    text_encoder: StrPath | None = option(None, "CLIP ViT-B/32, to encode YOLO-World's prompts.", "FOLDER")
    trust: bool = option(False, "Let a .pt run whatever code it holds as it loads.")

    @property
    def say_pixels(self) -> bool:
        return (self.normalise, self.bgr) != (None, None)


class ExportOptions(TileOptions, ModelFacts, heading="The graph and its checks"):
    frame: str | None = option(
        None,
        "The frame size to shape the input for. Default: 960x720.",
        "WxH",
        canonical=lambda text: format_size(parse_frame(text)),
        everyday=True,
    )
    calib: StrPath | None = option(
        None, "16 or more frames, for INT8, the screened head and zoom.", "SOURCE", everyday=True
    )
    precision: str | None = option(
        None,
        "One, or a list such as int8,fp16. The first runs. Default: fp32.",
        "fp32|bf16|fp16|int8",
        canonical=lambda text: text.lower().replace(" ", ""),
        everyday=True,
    )
    zoom: bool = option(
        False, "Scout each frame cheaply, and look closely only where it hints.", everyday=True
    )
    target: str = option(
        "onnx", "tensorrt also builds the engine, where it can.", choices=("onnx", "tensorrt"), everyday=True
    )
    force: bool = option(False, "Replace an earlier bundle.", everyday=True)
    check: StrPath | None = option(None, "Other images, or a video, to check the export on.", "SOURCE")
    labels: StrPath | None = option(None, "Their labels: the accuracy gate then compares recall.", "PATH")
    tolerance: float = option(
        0.02, "The recall that a variant may lose; twice as much in a band or a class.", gt=0, le=0.5
    )
    candidates: int | str | None = option(
        None, "Cells decoded on each level of the head; all keeps it dense.", "K|all", check=parse_keep
    )
    screen: bool = option(True, "Do without the screened head.")
    task: str = option("auto", "For an ONNX file.", choices=("auto", "detect", "segment"))


class TuneOptions(ModelFacts):
    budget_ms: float | None = option(None, "The most that p90 may be.", "MS", gt=0, everyday=True)
    fps: float | None = option(None, "The same budget, as frames a second.", gt=0, le=1e6, everyday=True)
    labels: StrPath | None = option(None, "Default: the model's own confident boxes.", "PATH", everyday=True)
    calib: StrPath | None = option(
        None, "Frames to calibrate on. Default: some of SOURCE.", "SOURCE", everyday=True
    )
    force: bool = option(False, "Replace an earlier bundle.", everyday=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.budget_ms is None) == (self.fps is None):
            raise InputError("Give the budget, as --budget-ms or as --fps.")

    @property
    def limit_ms(self) -> float:
        return 1000 / self.fps if self.fps else self.budget_ms or 0.0
