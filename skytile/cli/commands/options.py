"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

BundlePath = Annotated[Path, typer.Argument(metavar="BUNDLE", help="A bundle, or a bare .onnx or .pt model.")]
Conf = Annotated[
    float | None, typer.Option(help="Keep boxes that score above this. Default: the bundle's, usually 0.25.")
]
Tiles = Annotated[
    str | None,
    typer.Option(
        metavar="NxM|auto", help="Columns x rows. Default: the bundle's choice, or one that shrinks nothing."
    ),
]
Overlap = Annotated[
    float | None, typer.Option(help="How far a tile reaches into each neighbour. Default: the bundle's.")
]
Merge = Annotated[
    str, typer.Option(metavar="seam|nms", help="seam joins cut objects; nms is SOCC-Bench's merge.")
]
Classes = Annotated[str | None, typer.Option(metavar="A,B", help="Keep only these classes, by name or id.")]
Backend = Annotated[
    str, typer.Option(metavar="NAME", help="auto, tensorrt, onnxruntime-cuda, openvino or onnxruntime.")
]
Screen = Annotated[
    bool, typer.Option(" /--no-screen", show_default=False, help="Do without the screened head.")
]
Zoom = Annotated[
    bool, typer.Option(" /--no-zoom", show_default=False, help="Run every tile of a bundle that has zoom.")
]
Precision = Annotated[
    str | None, typer.Option(metavar="fp32|bf16|fp16|int8", help="One that the bundle holds.")
]
Batch = Annotated[int | None, typer.Option(metavar="N", help="Tiles in one call of the network.")]
DeadlineMs = Annotated[
    float | None,
    typer.Option(metavar="MS", help="Run only the tiles that fit in this time, and track through the rest."),
]
TargetCm = Annotated[
    float | None, typer.Option(metavar="CM", help="The targets' size: the grid then follows the height.")
]
BareImgsz = Annotated[int | None, typer.Option(metavar="PX", help="For a bare model: the input's long side.")]
Occlusion = Annotated[
    list[Path] | None,
    typer.Option(metavar="CSV", help="An occlusion partition, or a list of fully hidden frames. Repeatable."),
]
Split = Annotated[str | None, typer.Option(metavar="train|val|test", help="Score only this split.")]
Manifests = Annotated[
    list[Path] | None, typer.Option(metavar="CSV", help="A frames manifest, to slice by height. Repeatable.")
]
Vocabulary = Annotated[
    str | None,
    typer.Option(metavar="NAME|FILE", help="The masks' classes, such as uavid. Default: recognised."),
]
MergeClasses = Annotated[
    str | None,
    typer.Option(metavar="NAME|FILE", help="Merge classes: syndrone-shared, tess-uav, or a YAML file."),
]
Slice = Annotated[str, typer.Option("--slice", metavar="NAME", help="The slice whose recall is compared.")]
RunStatus = Annotated[
    Path | None, typer.Option("--runs", metavar="RUN_STATUS.csv", help="Says which training runs completed.")
]
Normalise = Annotated[
    str | None,
    typer.Option(
        metavar="HOW", help="The model's pixels: imagenet, clip, unit (0-1), none (0-255) or MEANS/STDS."
    ),
]
Bgr = Annotated[
    bool | None, typer.Option("--bgr/--rgb", help="The model's order of colours. Default: its family's.")
]
Names = Annotated[
    str | None,
    typer.Option(metavar="A,B", help="The model's classes: a list, a file, coco, or one such as uavid."),
]
Prompts = Annotated[
    str | None,
    typer.Option(
        metavar="WORDS", help='For OWL-ViT, YOLO-World or CLIP: "car,boat", or "vehicle=car|truck,boat".'
    ),
]
TextEncoder = Annotated[
    Path | None, typer.Option(metavar="FOLDER", help="CLIP ViT-B/32, to encode YOLO-World's prompts.")
]
Trust = Annotated[bool, typer.Option("--trust", help="Let a .pt run whatever code it holds as it loads.")]
MovedSource = Annotated[
    Path | None, typer.Option(metavar="PATH", help="The run's images or video, if they have moved.")
]
Serve = Annotated[
    str | None,
    typer.Option(metavar="[HOST:]PORT", help="Serve the page here. 0.0.0.0:8750 lets in other devices."),
]
Basemap = Annotated[
    Path | None, typer.Option(metavar="FILE.tif", help="A GeoTIFF to lie under the page's map.")
]
Track = Annotated[bool, typer.Option("--track", help="Give each object one id over the frames.")]
ClassMap = Annotated[
    list[str] | None,
    typer.Option("--map", metavar="MODEL_CLASS=LABEL_CLASS", help="Pair two classes. Repeatable."),
]
Ignore = Annotated[
    list[str] | None,
    typer.Option(metavar="CLASS", help="This label class marks ignored regions. Repeatable."),
]
MissingAsNegative = Annotated[
    bool, typer.Option("--missing-as-negative", help="Score frames that have no labels as holding nothing.")
]
RescaleLabels = Annotated[
    bool, typer.Option("--rescale-labels", help="Scale COCO labels made at another image size.")
]
FirstFrame = Annotated[
    int | None,
    typer.Option(metavar="0|1", help="The number that labels such as frame_0001 give a video's first frame."),
]
Force = Annotated[bool, typer.Option("--force", help="Replace earlier results.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
Settings = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Set a card's parameter. Repeatable.")
]
Gains = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Stick gains. Default: those that calibrate saved.")
]
Port = Annotated[int | None, typer.Option(metavar="N", help="The aircraft's command port. Default: 8889.")]
StatePort = Annotated[int | None, typer.Option(metavar="N", help="Where its state arrives. Default: 8890.")]
VideoPort = Annotated[int | None, typer.Option(metavar="N", help="Where its video arrives. Default: 11111.")]
Faults = Annotated[
    list[str] | None,
    typer.Option("--fault", metavar="NAME[@S]", help="Make the simulator fail, such as wind or lost-link."),
]
Moving = Annotated[
    bool, typer.Option("--moving", help="The simulator's vehicles drive, cross, and pass behind a board.")
]
TimeScale = Annotated[
    float, typer.Option(metavar="N", help="Run the simulator N times as fast as real time.")
]


def given(context: typer.Context) -> dict[str, str]:
    """The parameters that the user set, each with its flag."""
    parameters = (
        each
        for each in context.command.params
        if context.params[each.name or ""] not in (each.default, (), [])
    )
    return {each.name or "": (each.secondary_opts or each.opts)[0] for each in parameters}
