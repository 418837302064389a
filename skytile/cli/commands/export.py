from pathlib import Path
from typing import Annotated

import typer

from skytile.cli.commands import options

_FOR_AN_ENGINE = ("model", "target", "precision", "batch", "screen", "force")


def export(
    context: typer.Context,
    model: Annotated[
        Path,
        typer.Argument(
            metavar="MODEL", help="A .pt, a .onnx or a transformers folder; or a bundle, to build its engine."
        ),
    ],
    out: Annotated[Path | None, typer.Option(metavar="BUNDLE", help="The folder to write.")] = None,
    frame: Annotated[
        str | None,
        typer.Option(metavar="WxH", help="The frame size to shape the input for. Default: 960x720."),
    ] = None,
    tiles: Annotated[
        str | None,
        typer.Option(
            metavar="NxM|auto", help="Columns x rows. Default: 2x2, or more where that shrinks a frame."
        ),
    ] = None,
    overlap: Annotated[float, typer.Option(help="How far a tile reaches into each neighbour.")] = 0.15,
    imgsz: Annotated[
        int | None, typer.Option(metavar="PX", help="The input's long side. Default: the model's own.")
    ] = None,
    precision: Annotated[
        str | None,
        typer.Option(metavar="fp32|bf16|fp16|int8", help="One, or a list such as int8,fp16. The first runs."),
    ] = None,
    calib: Annotated[
        str | None, typer.Option(metavar="SOURCE", help="16 or more frames, for INT8 and the screened head.")
    ] = None,
    check: Annotated[
        str | None, typer.Option(metavar="SOURCE", help="Other images, or a video, to check the export on.")
    ] = None,
    labels: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="Their labels: the accuracy gate then compares recall."),
    ] = None,
    tolerance: Annotated[
        float, typer.Option(help="The recall that a variant may lose; twice as much in a band or a class.")
    ] = 0.02,
    candidates: Annotated[
        str | None,
        typer.Option(metavar="K|all", help="Cells decoded on each level of the head; all keeps it dense."),
    ] = None,
    screen: options.Screen = True,
    zoom: Annotated[
        bool, typer.Option("--zoom", help="Scout each frame cheaply, and look closely only where it hints.")
    ] = False,
    classes: options.Classes = None,
    target: Annotated[
        str, typer.Option(metavar="onnx|tensorrt", help="tensorrt also builds the engine, where it can.")
    ] = "onnx",
    task: Annotated[str, typer.Option(metavar="auto|detect|segment", help="For an ONNX file.")] = "auto",
    normalise: options.Normalise = None,
    bgr: options.Bgr = None,
    names: options.Names = None,
    prompts: options.Prompts = None,
    text_encoder: options.TextEncoder = None,
    trust: options.Trust = False,
    batch: options.Batch = None,
    force: options.Force = False,
) -> None:
    """Turn a trained detector or segmenter into a checked bundle."""
    from skytile.cli.console import say, status
    from skytile.cli.engines import build_engines, build_engines_if_possible
    from skytile.cli.show.bundle import show_bundle
    from skytile_edge.errors import InputError
    from skytile_edge.formats.bundle import MANIFEST, Bundle
    from skytile_export.build import check_target
    from skytile_export.build import export as export_bundle

    check_target(target)
    if (model / MANIFEST).is_file():
        given = [flag for name, flag in options.given(context).items() if name not in _FOR_AN_ENGINE]
        if target != "tensorrt" or given:
            problem = (
                f"{given[0]} cannot change it. Export the model again"
                if given
                else "Add --target tensorrt to build its engine"
            )
            raise InputError(f"{model} is a bundle already. {problem}.")
        build_engines(Bundle.open(model), precision, batch, screen, force)
        return
    if out is None:
        raise InputError("Say where the bundle goes, with --out FOLDER.")
    if batch is not None and target != "tensorrt":
        raise InputError("--batch is for an engine. Add --target tensorrt, or give it to `run`.")
    with status("Exporting") as report:
        bundle = export_bundle(
            model,
            out,
            frame=frame,
            tiles=tiles,
            overlap=overlap,
            imgsz=imgsz,
            precision=precision or "fp32",
            calib=calib,
            check=check,
            labels=labels,
            tolerance=tolerance,
            candidates=candidates,
            screen=screen,
            zoom=zoom,
            classes=classes,
            target=target,
            task=task,
            normalise=normalise,
            bgr=bgr,
            names=names,
            prompts=prompts,
            text_encoder=text_encoder,
            trust=trust,
            force=force,
            report=report,
        )
    show_bundle(bundle.manifest)
    say(f"Wrote {out}")
    if target == "tensorrt":
        build_engines_if_possible(bundle, precision, batch)
