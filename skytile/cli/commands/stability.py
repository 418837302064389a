from pathlib import Path
from typing import Annotated

import typer

from skytile.cli.commands import options


def stability(
    masks: Annotated[list[Path], typer.Argument(metavar="MASKS...", help="Run logs, or folders of masks.")],
    scene: Annotated[list[Path], typer.Option(metavar="DIR", help="Depth and poses; one for each MASKS.")],
    voxel: Annotated[float, typer.Option(metavar="M", help="A voxel's side.")] = 0.2,
    classes: Annotated[
        int | None, typer.Option(metavar="K", help="For the entropy. Default: 8, or all.")
    ] = None,
    vocabulary: options.Vocabulary = None,
    merge_classes: options.MergeClasses = None,
    against: Annotated[
        list[Path] | None, typer.Option(metavar="MASKS", help="Another model's masks; one for each scene.")
    ] = None,
    against_vocabulary: options.Vocabulary = None,
    stride: Annotated[int, typer.Option(help="Take every Nth pixel.")] = 4,
    near_m: Annotated[float, typer.Option(metavar="M")] = 0.5,
    far_m: Annotated[float, typer.Option(metavar="M")] = 120.0,
    ignore_label: Annotated[int, typer.Option(metavar="N", help="-1 keeps every label.")] = 0,
    depth: Annotated[
        str, typer.Option(metavar="mm|cm|syndrone|carla", help="The depth maps' encoding.")
    ] = "mm",
    world_to_camera: Annotated[bool, typer.Option("--world-to-camera", help="Invert the poses.")] = False,
    sweep: Annotated[bool, typer.Option("--sweep", help="Vary the voxel, the noise and the frames.")] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write a PLY and a picture a scene.")
    ] = None,
    force: options.Force = False,
    json: options.Json = False,
) -> None:
    """Fuse masks, depth and poses into voxels, and say how still their labels hold."""
    from skytile.cli.console import say, show_json, status
    from skytile.cli.show.masks import show_stability
    from skytile_scoring.stability import study

    with status("Fusing"):
        result = study.stability(
            masks,
            scene,
            voxel=voxel,
            classes=classes,
            vocabulary=vocabulary,
            merge_classes=merge_classes,
            stride=stride,
            near_m=near_m,
            far_m=far_m,
            ignore_label=ignore_label,
            depth=depth,
            world_to_camera=world_to_camera,
            sweep=sweep,
            against_vocabulary=against_vocabulary,
            out=out,
            force=force,
            against=against or (),
        )
    for stem in result.written:
        say(f"Wrote {stem}.ply and {stem}.png", stderr=json)
    (show_json if json else show_stability)(result.figures)
