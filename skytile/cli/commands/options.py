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
DeadlineMs = Annotated[
    float | None,
    typer.Option(metavar="MS", help="Run only the tiles that fit in this time, and track through the rest."),
]
TargetCm = Annotated[
    float | None, typer.Option(metavar="CM", help="The targets' size: the grid then follows the height.")
]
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
MovedSource = Annotated[
    Path | None, typer.Option(metavar="PATH", help="The run's images or video, if they have moved.")
]
Serve = Annotated[
    str | None,
    typer.Option(metavar="[HOST:]PORT", help="Serve the page here. 0.0.0.0:8750 lets in other devices."),
]
Track = Annotated[bool, typer.Option("--track", help="Give each object one id over the frames.")]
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
