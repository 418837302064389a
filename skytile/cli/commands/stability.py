from pathlib import Path
from typing import Annotated, Any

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
    from skytile_edge.errors import InputError
    from skytile_edge.formats.files import refuse_overwrite
    from skytile_scoring.stability import study
    from skytile_scoring.stability.pictures import write_ply, write_top_view

    stems = (
        [out / f"voxels{f'-{index + 1}' * (len(scene) > 1)}" for index in range(len(scene))] if out else []
    )
    refuse_overwrite((stem.with_suffix(suffix) for stem in stems for suffix in (".ply", ".png")), force)
    shared: dict[str, Any] = {
        "voxel": voxel,
        "merge_classes": merge_classes,
        "stride": stride,
        "depth": depth,
    }
    shared |= {
        "near_m": near_m,
        "far_m": far_m,
        "ignore_label": ignore_label,
        "world_to_camera": world_to_camera,
    }
    with status("Fusing"):
        result = study.stability(masks, scene, classes=classes, vocabulary=vocabulary, sweep=sweep, **shared)
        if against:
            other = study.stability(
                against,
                scene,
                classes=result.figures["classes"],
                vocabulary=against_vocabulary or vocabulary,
                **shared,
            )
            if other.names and result.names and other.names != result.names:
                raise InputError(
                    "The two models have different classes. Give --merge-classes, such as tess-uav."
                )
            result.figures["against"] = other.figures
    for stem, voxels in zip(stems, result.voxels.values(), strict=False):
        stem.parent.mkdir(parents=True, exist_ok=True)
        write_ply(stem.with_suffix(".ply"), voxels, voxel)
        write_top_view(stem.with_suffix(".png"), voxels)
        say(f"Wrote {stem}.ply and {stem}.png", stderr=json)
    (show_json if json else show_stability)(result.figures)
