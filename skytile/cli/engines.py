"""Builds a bundle's TensorRT engines at the terminal."""

from skytile.cli.console import say, status, warn
from skytile_edge.backends.tensor_rt import TensorRt
from skytile_edge.errors import UnavailableError
from skytile_edge.formats.bundle import Bundle
from skytile_export.engine import engine_variants, ensure_engine


def build_engines(
    bundle: Bundle, precisions: str | None, batch: int | None, screen: bool, force: bool
) -> None:
    for variant in engine_variants(bundle, precisions, batch, screen):
        with status(f"Building the {variant} engine") as report:
            built = ensure_engine(bundle, variant, batch, force, report)
        if built.agreement is None:
            say(f"The {variant} engine is up to date: {built.folder}")
        else:
            say(f"Built the {variant} engine; {built.agreement:.1%} of its outputs agree: {built.folder}")


def build_engines_if_possible(bundle: Bundle, precisions: str | None, batch: int | None) -> None:
    try:
        TensorRt.require()
    except UnavailableError as error:
        warn(f"No engine was built here: {error}")
        say(f"Copy the bundle to the board, and there: skytile export {bundle.folder.name} --target tensorrt")
        return
    wanted = [
        name for name in (precisions or "").lower().split(",") if bundle.variant_for("tensorrt", name.strip())
    ]
    build_engines(bundle, ",".join(wanted) or None, batch, screen=True, force=False)
