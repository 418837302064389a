from pathlib import Path
from typing import Annotated, Any

import typer

from skytile.cli.flags import with_flags
from skytile_edge.options import ModelOptions
from skytile_export.options import ExportOptions

_FOR_AN_ENGINE = ("target", "precision", "batch", "screen", "force")


@with_flags(ExportOptions.declared(), ModelOptions.pick("batch"))
def export(
    model: Annotated[
        Path,
        typer.Argument(
            metavar="MODEL", help="A .pt, a .onnx or a transformers folder; or a bundle, to build its engine."
        ),
    ],
    out: Annotated[Path | None, typer.Option(metavar="BUNDLE", help="The folder to write.")] = None,
    **given: Any,
) -> None:
    """Turn a trained detector or segmenter into a checked bundle."""
    from skytile.cli.console import say, status
    from skytile.cli.engines import build_engines, build_engines_if_possible
    from skytile.cli.show.bundle import show_bundle
    from skytile_edge.errors import InputError
    from skytile_edge.formats.bundle import MANIFEST, Bundle
    from skytile_export.build import export as export_bundle

    batch = ModelOptions(batch=given.pop("batch", None)).batch
    asked = ExportOptions(**given)
    if (model / MANIFEST).is_file():
        fixed = [ExportOptions.declared()[name].flag for name in given if name not in _FOR_AN_ENGINE]
        if out:
            fixed.append("--out")
        if fixed:
            raise InputError(
                f"{model} is a bundle already. {fixed[0]} cannot change it. Export the model again."
            )
        if asked.target != "tensorrt":
            raise InputError(f"{model} is a bundle already. Add --target tensorrt to build its engine.")
        build_engines(Bundle.open(model), asked.precision, batch, asked.screen, asked.force)
        return
    if out is None:
        raise InputError("Say where the bundle goes, with --out FOLDER.")
    if batch is not None and asked.target != "tensorrt":
        raise InputError("--batch is for an engine. Add --target tensorrt, or give it to `run`.")
    with status("Exporting") as report:
        bundle = export_bundle(model, out, report=report, **given)
    show_bundle(bundle.manifest)
    say(f"Wrote {out}")
    if asked.target == "tensorrt":
        build_engines_if_possible(bundle, asked.precision, batch)
