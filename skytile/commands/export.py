from pathlib import Path
from typing import Annotated

import typer

from skytile.commands import options


def export(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A .pt checkpoint or a .onnx file.")],
    out: Annotated[Path, typer.Option(metavar="BUNDLE", help="The folder to write.")],
    frame: Annotated[
        str, typer.Option(metavar="WxH", help="The frame size to shape the input for.")
    ] = "960x720",
    tiles: Annotated[
        str, typer.Option(metavar="NxM|auto", help="Columns x rows; 1x1 is the whole frame.")
    ] = "2x2",
    overlap: Annotated[float, typer.Option(help="How far a tile reaches into each neighbour.")] = 0.15,
    imgsz: Annotated[
        int | None, typer.Option(metavar="PX", help="The input's long side. Default: the model's own.")
    ] = None,
    precision: Annotated[
        str, typer.Option(metavar="fp32", help="The precision that runs by default.")
    ] = "fp32",
    check: Annotated[
        str | None, typer.Option(metavar="SOURCE", help="Images or a video to check the export on.")
    ] = None,
    candidates: Annotated[
        str | None,
        typer.Option(metavar="K|all", help="Cells decoded on each level of the head; all keeps it dense."),
    ] = None,
    classes: options.Classes = None,
    force: options.Force = False,
) -> None:
    """Turn a trained detector into a checked bundle."""
    from edge.tiles import parse_grid, plan_tiles
    from export.build import export as export_bundle
    from skytile.console import console, say, warn
    from skytile.describe import show_plan

    with console(stderr=True).status("Exporting and checking"):
        bundle = export_bundle(
            model,
            out,
            frame=frame,
            tiles=tiles,
            overlap=overlap,
            imgsz=imgsz,
            precision=precision,
            check=check,
            candidates=candidates,
            classes=classes,
            force=force,
        )
    manifest, tiling = bundle.manifest, bundle.manifest.tiling
    say(
        f"{model.name}: {len(manifest.classes)} classes, {manifest.head} head, "
        f"{sum(manifest.candidates)} candidates a tile"
    )
    plan = plan_tiles(
        tiling.frame, parse_grid(tiling.tiles), tiling.overlap, manifest.input_size, manifest.resize
    )
    show_plan(tiling.frame, plan, manifest.input_size)
    for note in manifest.notes:
        warn(note)
    parity = manifest.variants[manifest.precision].parity
    frames = (
        f"{parity.frames} frames" if parity.real_frames else "a drawn pattern (give --check for real frames)"
    )
    if parity.boxes:
        say(
            f"Agreement with the source model on {frames}: {parity.agreement:.1%} of {parity.boxes} boxes, "
            f"within {parity.max_box_error_px:.3f} px and {parity.max_score_error:.5f} of score"
        )
    else:
        warn(f"No agreement could be measured on {frames}: the model gives every box the same score.")
    say(f"Wrote {out}")
